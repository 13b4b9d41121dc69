package pool

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// protectorsLife is how old a reading of the protectors may be for Status, in a cluster in which nothing changes.
const protectorsLife = time.Minute

// protectorsReading is what Nomad said of the work that keeps nodes.
type protectorsReading struct {
	protectors *nomad.Protectors
	jobs       map[nomad.JobID]nomad.JobStanding
	began      time.Time
}

// readProtectors is the first half of a reading. A pass makes it before it lists the nodes: a node
// that is up after its protected work was seen to be over has not merely lost that work.
func (p *Pool) readProtectors(ctx context.Context, maxAge time.Duration) (protectorsReading, error) {
	began := time.Now()
	protectors, err := p.shared.clients().Cluster.Protectors(ctx, maxAge)
	return protectorsReading{protectors: protectors, began: began}, err
}

// finishProtectors is the second half, which needs the instances and their nodes. Later snapshots have the result.
func (p *Pool) finishProtectors(ctx context.Context, read protectorsReading, seen *roster.Snapshot, maxAge time.Duration) protectorsReading {
	snap := p.snapshot(seen, read.began)
	snap.Protectors = read.protectors
	if jobs := roster.JobsInQuestion(snap); len(jobs) > 0 {
		read.jobs = p.shared.clients().Cluster.JobStandings(ctx, jobs, maxAge)
	}
	p.memory.noteProtectors(read)
	return read
}

// followProtectors is for each Status, so that what keeps a node is recorded while Nomad still
// shows it. The count does not depend on it, so a slow read is left to finish in the background.
func (p *Pool) followProtectors(ctx context.Context, seen *roster.Snapshot, notBefore time.Time) {
	_, err := p.protectors.get(ctx, p.shared, notBefore, func(ctx context.Context) (struct{}, error) {
		read, err := p.readProtectors(ctx, protectorsLife)
		if err == nil {
			p.finishProtectors(ctx, read, seen, protectorsLife)
		}
		return struct{}{}, err
	})
	if err != nil && !errors.Is(err, errPending) {
		p.log.once(p.log.Warn, "", "cannot read which work keeps its node, so that is not recorded", "error", err)
	}
}

func (m *memory) noteProtectors(read protectorsReading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !read.began.Before(m.protectors.began) {
		m.protectors = read
	}
}

// readTerminationProtection asks EC2 about the instances. A role that may not ask goes ahead without
// the answer. Any other failure holds the removal back, as a dry run with no answer does.
func (a *pass) readTerminationProtection(ctx context.Context, ids []string) {
	failures := a.shared.clients().Cloud.TerminationProtection(ctx, ids)
	causes := lo.SliceToMap(failures, func(f cloud.Failure) (string, cloud.Error) { return f.Instance, f.Cause })
	for _, id := range ids {
		a.askedProtection[id] = true
		read := roster.TerminationProtection{Known: true, At: time.Now()}
		switch cause, failed := causes[id]; {
		case !failed:
		case cause.Class == cloud.Protected:
			read.Evidence = cause.Message
		case cause.Code == cloud.CodeUnauthorized:
			read.Known = false
		default:
			a.dryRuns[id] = &cloud.Error{Class: cloud.Unknown, Code: cause.Code, Message: cause.Message}
			continue
		}
		a.memory.noteTerminationProtection(id, read)
	}
}

func (a *pass) unasked(ids []string) []string {
	return lo.Reject(ids, func(id string, _ int) bool { return a.askedProtection[id] })
}

func (m *memory) noteTerminationProtection(id string, read roster.TerminationProtection) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The map is replaced and never changed, so snapshots share it.
	recent := lo.PickBy(m.terminationProtection, func(_ string, old roster.TerminationProtection) bool {
		return time.Since(old.At) < roster.DenialMemory
	})
	recent[id] = read
	m.terminationProtection = recent
}
