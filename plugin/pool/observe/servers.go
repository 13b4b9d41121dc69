package observe

import (
	"context"
	"time"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// readServers goes with each reading of the nodes. Each address has a cache of its own, so that the
// servers of one cluster are never taken with the nodes of another.
func (s *Shared) readServers(ctx context.Context, pool spec.Spec, notBefore time.Time, seen *roster.Observation) {
	if !roster.AbilitiesOf(pool).Tags {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	cluster := s.clients().Cluster
	read := s.servers.of(cluster.Origin()).get(ctx, s.tasks, notBefore, cluster.Servers)
	seen.Servers, seen.ServersFault = read.value, ""
	if read.err != nil {
		seen.ServersFault = read.err.Error()
	}
}
