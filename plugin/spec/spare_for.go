package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const (
	maxSpareGroups = 20
	maxSpareAllocs = 1000

	spareExample = `"default/web/app=3", for the namespace, the job, the task group and a count`
)

// SpareFor is room that the metric keeps for more allocations of a task group.
type SpareFor struct {
	Group nomad.TaskGroupID
	Count int
}

func (s SpareFor) String() string {
	return s.Group.Job.Namespace + "/" + s.Group.Job.Name + "/" + s.Group.Name
}

// spareEntry matches NAMESPACE/JOB/GROUP=COUNT. Any further slashes are part of the job's ID.
var spareEntry = regexp.MustCompile(`^([\w-]+)\s*/\s*(\S+?)\s*/\s*([^/=\pC]+?)\s*=\s*(\d{1,9})$`)

func spareFor(value string) (all []SpareFor, err error) {
	items := splitAtCommasAndLines(strings.Trim(value, "[]"))
	items = lo.Compact(lo.Map(items, func(item string, _ int) string { return tidy(item) }))
	switch {
	case len(items) == 0:
		return nil, errors.New("the list is empty; write it like " + spareExample)
	case len(items) > maxSpareGroups:
		return nil, fmt.Errorf("too many; list at most %d task groups", maxSpareGroups)
	}
	for _, item := range items {
		entry, err := readSpareEntry(item)
		if err != nil {
			return nil, err
		}
		if lo.ContainsBy(all, func(earlier SpareFor) bool { return earlier.Group == entry.Group }) {
			return nil, fmt.Errorf("%s is there twice; keep one", quote(entry.String()))
		}
		all = append(all, entry)
	}
	// A count of 0 switches an entry off.
	return lo.Filter(all, func(entry SpareFor, _ int) bool { return entry.Count > 0 }), nil
}

func readSpareEntry(item string) (SpareFor, error) {
	match := spareEntry.FindStringSubmatch(item)
	if match == nil || !isPrintable(item) || strings.Contains(match[2], "=") {
		return SpareFor{}, fmt.Errorf("%s is not valid here; write it like %s", quote(item), spareExample)
	}
	count, _ := strconv.Atoi(match[4]) // The pattern admits only digits.
	if count > maxSpareAllocs {
		return SpareFor{}, fmt.Errorf("%s asks for too many; write at most %d", quote(item), maxSpareAllocs)
	}
	job := nomad.JobID{Namespace: match[1], Name: match[2]}
	return SpareFor{Group: nomad.TaskGroupID{Job: job, Name: match[3]}, Count: count}, nil
}

// KeepsSpareRoom reports whether the metric keeps any room free.
func (s Spec) KeepsSpareRoom() bool { return s.Spare.Number > 0 || len(s.SpareFor) > 0 }
