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
	// hurriedWait is longer than the wait for one slow job, so that a hurried read still learns of the other jobs.
	hurriedWait = 3 * time.Second
	// protectorsLife is how old a reading of the protectors may be for Status, in a cluster in which nothing changes.
	protectorsLife = time.Minute
)

// clusterWork is a reading of the whole cluster. An outline has no nodes.
type clusterWork struct {
	nodes []*nomad.Node
	work  *nomad.Work
}

// clusterReading is one pass's own reading of Nomad. err is set only if the nodes cannot be read.
type clusterReading struct {
	clusterWork
	protectors memory.ProtectorsRead
	workFault  string
	err        error
}

// readCluster reads the nodes, and with withWork their work too. If the work cannot be read, it reads the nodes alone.
func (o *Observer) readCluster(ctx context.Context, withWork bool) (read clusterReading) {
	cluster := o.shared.clients().Cluster
	if withWork {
		var err error
		read.protectors.Began = time.Now()
		read.nodes, read.work, read.protectors.Protectors, err = cluster.WorkAndProtectors(ctx)
		if err == nil {
			return read
		}
		read.work = nil
		read.workFault = err.Error()
	}
	read.nodes, read.err = o.shared.clients().Cluster.Nodes(ctx, 0)
	return read
}

// readWorkOn reads only the work that the removal of some nodes depends on.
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
		// Status keeps the protectors up to date, so this usually waits only for their first reading.
		o.followProtectors(ctx, s, *seen, time.Now().Add(-protectorsLife))
	}
}

// finishProtectors adds to a reading of the protectors what has become of the jobs in question, and records the
// result for later snapshots. It comes last, since the instances and their nodes say which jobs are in question.
func (o *Observer) finishProtectors(
	ctx context.Context, s spec.Spec, read memory.ProtectorsRead, seen roster.Observation, maxAge time.Duration,
) memory.ProtectorsRead {
	seen.Protectors = read.Protectors
	jobs := roster.JobsInQuestion(o.journal.View(seen, s.Owner()))
	if len(jobs) > 0 {
		read.Jobs = o.shared.clients().Cluster.JobStandings(ctx, jobs, maxAge)
	}
	o.journal.Record(read)
	return read
}

// followProtectors reads the protectors at each Status, so that what keeps a node is recorded while Nomad still
// shows it. The count does not depend on the protectors, so a slow read is left to finish in the background.
func (o *Observer) followProtectors(ctx context.Context, s spec.Spec, seen roster.Observation, notBefore time.Time) {
	got := o.protectors.get(ctx, o.shared.tasks, notBefore, func(ctx context.Context) (struct{}, error) {
		began := time.Now()
		protectors, err := o.shared.clients().Cluster.Protectors(ctx, protectorsLife)
		if err == nil {
			read := memory.ProtectorsRead{Protectors: protectors, Began: began}
			o.finishProtectors(ctx, s, read, seen, protectorsLife)
		}
		return struct{}{}, err
	})
	if got.err != nil && !errors.Is(got.err, errPending) {
		o.journal.Log.WarnOnce("", "cannot read which work keeps its node, so that is not recorded", "error", got.err)
	}
}

// WarmUp has the whole cluster read once, in the background.
func (s *Shared) WarmUp() { s.warmUp() }

// fillClusterCaches reads the whole cluster and drops the result. The Nomad client keeps the nodes and jobs.
func (s *Shared) fillClusterCaches() {
	defer s.warm.Store(true)
	ctx, cancel := context.WithTimeout(s.tasks.Life, readTimeout)
	defer cancel()
	_, _, _, err := s.clients().Cluster.WorkAndProtectors(ctx)
	if err != nil && s.tasks.Life.Err() == nil {
		s.log.Warn("cannot read the cluster's work, which scale-in needs", "error", err)
	}
}
