package roster

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// maxPortsText leaves room in the removal tag for its other fields.
const maxPortsText = 60

// PortsText returns what a removal records of the targets that are not on their group's own
// port, so that an undo can register them as they were. It reads "1a2b3c4d-80-8080_5e6f7a8b-443".
func PortsText(targets []Target) string {
	var entries []string
	for _, t := range targets {
		if !t.Registered() || slices.Equal(t.Ports, []int{t.Group.Port}) {
			continue
		}
		ports := lo.Map(t.Ports, func(port, _ int) string { return strconv.Itoa(port) })
		entry := targetGroupKey(t.Group.ARN) + "-" + strings.Join(ports, "-")
		if len(strings.Join(entries, "_"))+len(entry) < maxPortsText {
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, "_")
}

// recordedPorts returns the ports that a text from PortsText holds for one target group.
func recordedPorts(text, arn string) (ports []int) {
	for entry := range strings.SplitSeq(text, "_") {
		list, found := strings.CutPrefix(entry, targetGroupKey(arn)+"-")
		if !found {
			continue
		}
		for number := range strings.SplitSeq(list, "-") {
			if port, err := strconv.Atoi(number); err == nil {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// targetGroupKey stands for a target group in a removal tag, which has no room for an ARN.
func targetGroupKey(arn string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(arn))) }
