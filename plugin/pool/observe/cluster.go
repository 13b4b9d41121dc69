package observe

import (
	"context"
	"errors"
	"time"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

const (
	// hurriedWait outlasts the time after which one slow job is given up on, so that the others are known.
	hurriedWait = 3 * time.Second
	// protectorsLife is how old a reading of the protectors may be for Status, in a cluster in which nothing changes.
	protectorsLife = time.Minute
)

// clusterWork is a reading of the whole cluster. An outline has no nodes.
type clusterWork struct {
	nodes []*nomad.Node
	work  *nomad.Work
}

// clusterReading is a pass's own. err is set only if the nodes cannot be read.
type clusterReading struct {
	clusterWork
	protectors memory.ProtectorsRead
	workFault  string
	err        error
}

func (o *Observer) readCluster(ctx context.Context, withWork bool) (read clusterReading) {
	cluster := o.shared.clients().Cluster
	if withWork {
		var err error
		read.protectors.Began = time.Now()
		read.nodes, read.work, read.protectors.Protectors, err = cluster.WorkAndProtectors(ctx)
		if err == nil {
			return read
		}
		read.work, read.workFault = nil, err.Error()
	}
	read.nodes, read.err = o.shared.clients().Cluster.Nodes(ctx, 0)
	return read
}

func (o *Observer) readWorkOn(ctx context.Context, s spec.Spec, seen *roster.Observation, needs roster.Needs) {
	wait := readTimeout
	if needs.Hurried {
		wait = hurriedWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	var err error
	seen.Asked.WorkOn = true
	seen.Work, err = o.shared.clients().Cluster.WorkOn(ctx, needs.WorkOn)
	if err != nil {
		seen.WorkFault = err.Error()
	}
	if !needs.Hurried {
		// Status keeps them up to date. This waits for its first reading.
		o.followProtectors(ctx, s, *seen, time.Now().Add(-protectorsLife))
	}
}

// finishProtectors adds what has become of the jobs in question, which takes the instances and their nodes. Later snapshots have the result.
func (o *Observer) finishProtectors(ctx context.Context, s spec.Spec, read memory.ProtectorsRead, seen roster.Observation, maxAge time.Duration) memory.ProtectorsRead {
	seen.Protectors = read.Protectors
	if jobs := roster.JobsInQuestion(o.journal.View(seen, s.Owner())); len(jobs) > 0 {
		read.Jobs = o.shared.clients().Cluster.JobStandings(ctx, jobs, maxAge)
	}
	o.journal.Record(read)
	return read
}

// followProtectors is for each Status, so that what keeps a node is recorded while Nomad still
// shows it. The count does not depend on it, so a slow read is left to finish in the background.
func (o *Observer) followProtectors(ctx context.Context, s spec.Spec, seen roster.Observation, notBefore time.Time) {
	got := o.protectors.get(ctx, o.shared.tasks, notBefore, func(ctx context.Context) (struct{}, error) {
		began := time.Now()
		protectors, err := o.shared.clients().Cluster.Protectors(ctx, protectorsLife)
		if err == nil {
			o.finishProtectors(ctx, s, memory.ProtectorsRead{Protectors: protectors, Began: began}, seen, protectorsLife)
		}
		return struct{}{}, err
	})
	if got.err != nil && !errors.Is(got.err, errPending) {
		o.journal.Log.WarnOnce("", "cannot read which work keeps its node, so that is not recorded", "error", got.err)
	}
}

// readCluster fills the cluster's own caches.
func (s *Shared) readCluster() {
	defer s.warm.Store(true)
	ctx, cancel := context.WithTimeout(s.tasks.Life, readTimeout)
	defer cancel()
	if _, _, _, err := s.clients().Cluster.WorkAndProtectors(ctx); err != nil && s.tasks.Life.Err() == nil {
		s.log.Warn("cannot read the cluster's work, which scale-in needs", "error", err)
	}
}
