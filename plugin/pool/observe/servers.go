package observe

import (
	"context"
	"time"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// readServers reads Nomad's servers, beside each reading of the nodes. Each address has a cache of its own,
// so that the servers of one cluster are never paired with the nodes of another.
func (s *Shared) readServers(ctx context.Context, policy spec.Spec, notBefore time.Time, seen *roster.Observation) {
	if !roster.AbilitiesOf(policy).Tags {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	cluster := s.clients().Cluster
	read := s.servers.of(cluster.Origin()).get(ctx, s.tasks, notBefore, cluster.Servers)
	seen.Servers = read.value
	seen.ServersFault = ""
	if read.err != nil {
		seen.ServersFault = read.err.Error()
	}
}
