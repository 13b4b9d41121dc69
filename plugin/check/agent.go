package check

import (
	"maps"
	"net"
	"slices"
	"strings"

	"aws-ec2/plugin/spec"
)

// judgeAgent judges the parts of the agent's config that lie outside the policy's target block.
// PolicyFaults leaves them out, since status may run on another host than the agent.
func judgeAgent(j *judge) {
	if !j.AgentGiven {
		return
	}
	if j.PluginDirError != nil {
		j.fault(topicAgent, "%v", j.PluginDirError)
	}
	judgeMetricsAddress(j)
	j.pass(topicAgent, "the keys of the target %q are sound", j.Target)
}

// judgeMetricsAddress finds other target blocks that want this block's port. Each block is a process of its own.
func judgeMetricsAddress(j *judge) {
	address := j.Connection.MetricsAddress
	for _, label := range slices.Sorted(maps.Keys(j.Targets)) {
		other := j.Targets[label]
		if label != j.Target && other.Driver == spec.Driver && samePort(address, spec.MetricsAddressIn(other.Config)) {
			j.fault(topicAgent, "metrics_address = %q: the target blocks %q and %q both use that port, "+
				"so only one of them serves its gauges; give each block its own port", address, j.Target, label)
		}
	}
}

// samePort reports whether two processes could not both listen, one at each address.
func samePort(a, b string) bool {
	hostA, portA, errA := net.SplitHostPort(a)
	hostB, portB, errB := net.SplitHostPort(b)
	if errA != nil || errB != nil || portA != portB {
		return false
	}
	return isEveryAddress(hostA) || isEveryAddress(hostB) || canonicalHost(hostA) == canonicalHost(hostB)
}

func isEveryAddress(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func canonicalHost(host string) string {
	if strings.EqualFold(host, "localhost") {
		return "127.0.0.1"
	}
	return strings.ToLower(host)
}
