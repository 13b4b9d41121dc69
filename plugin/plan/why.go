package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// WhyStays says what keeps a member that serves, and that upkeep leaves alone. It tries a scale-in of that member.
// least is the policy's min.
func WhyStays(s spec.Spec, snap *roster.Snapshot, instanceID string, followsMetric bool, least int) reason.Note {
	pool := roster.New(s, snap)
	if unseen := pool.WorkUnseen(); unseen.Set() {
		return cmp.Or(pool.Pause(), unseen)
	}
	shapes := shape.New(pool)
	if followsMetric {
		return whyNeeded(pool, shapes, instanceID, least)
	}
	l := newLedger(pool, shapes, Goal{})
	finishRemovals(l)
	return cmp.Or(
		tryScaleIn(l, instanceID, least),
		reason.NotAsked.Note("nothing keeps it, but the policy's checks have not asked for fewer instances"),
	)
}

// tryScaleIn says why a scale-in by one could not take the member.
func tryScaleIn(l *ledger, instanceID string, least int) reason.Note {
	count := l.tally.Total()
	floor, atFloor := l.pool.Floor()
	switch {
	case l.pool.Pause().Set():
		return l.pool.Pause()
	case count <= floor:
		return atFloor
	case count <= least:
		return reason.Floor.Note("the pool is at the policy's min, which is %d", least)
	}
	if hold := holdOnScaleIn(l, count-1); hold.Set() {
		return hold
	}
	m := l.pool.First(func(m *roster.Member) bool { return m.ID() == instanceID })
	if !slices.Contains(candidates(l), m) {
		return l.step(m).Note
	}
	return newShrink(l, count-1).take(m)
}

// whyNeeded is WhyStays for a policy that scales on needed_nodes. The metric's trial is stricter than a scale-in.
func whyNeeded(pool *roster.Roster, shapes *shape.Shapes, instanceID string, least int) reason.Note {
	_, d := demandOn(pool, shapes, placement.New(pool), Command{})
	trial := newIdleTrial(pool, shapes, d)
	blocker := tryScaleIn(trial.newLedger(), instanceID, least)
	if blocker.Set() {
		return blocker
	}
	switch {
	case d.Unknown.Set():
		return d.Unknown
	case slices.Contains(d.OnTrial, instanceID):
		return reason.NotIdle.Note("it has just joined, and waiting work may yet take it")
	case d.Slack <= 0 && pool.Spec.Spare.Number > 0:
		return reason.SpareRoom.Note("spare_nodes keeps its room free")
	case !lo.HasKey(trial.idle(), instanceID):
		return reason.NotIdle.Note(
			"its work would fit elsewhere, but its room is needed once other nodes have gone, or waiting work has run")
	}

	idle := reason.Idle.Note("the work has no need of it")
	remembered, known := pool.Metric.Idle[instanceID]
	switch {
	case !known:
		idle.Detail += ", and the metric gives it up once that has lasted for node_idle_time, which is " +
			pool.Spec.IdleTime.String()
	case trial.idleLongEnough(remembered):
		idle.Detail += ", and the metric has given it up; it leaves when the agent next scales in"
	default:
		idle = idle.Ending(", and the metric gives it up at", remembered.Since.Add(pool.Spec.IdleTime))
	}
	return idle
}

// WhyElsewhere says why a waiting task group gets no new node from the pool.
func WhyElsewhere(s spec.Spec, snap *roster.Snapshot, group nomad.TaskGroupID) reason.Note {
	pool := roster.New(s, snap)
	if handover := awaitedHandover(pool, group); handover.Set() {
		return handover
	}
	menu := placement.New(pool).Menu()
	shapes := shape.New(pool)
	var newNodes []*fit.Shape
	for _, zone := range pool.Zones {
		for _, instanceType := range menu.Types() {
			newNodes = append(newNodes, shapes.Of(menu.Template.Source, cloud.Offer{Zone: zone, Type: instanceType}))
		}
	}

	queue := fit.NewQueue(pool.Nodes, pool.Work)
	line, queued := lo.Find(queue.Lines, func(line *fit.Line) bool { return line.Group == group })
	if !queued || len(newNodes) == 0 {
		return reason.OtherPool.Note("no new node of this pool would take it")
	}
	return reason.OtherPool.Note("%s", queue.Explain(line, newNodes).Detail)
}

// awaitedHandover says that a data volume which the task group asks for is between two instances.
func awaitedHandover(pool *roster.Roster, group nomad.TaskGroupID) reason.Note {
	for _, o := range pool.Ordinals {
		inService := o.User != nil && o.User.State == roster.Serving
		if inService || o.Volume == nil || !slices.Contains(o.WantedBy, group) {
			continue
		}
		successor := pool.First(func(m *roster.Member) bool {
			return m.Ordinal == o && !m.Joined && m.State != roster.Broken && !m.Instance.State.Halted()
		})
		switch {
		case successor == nil:
		case successor.HasVolume():
			return reason.AwaitsVolume.Note(
				"%s waits for the data volume of ordinal %d; %s has it, and has yet to join",
				group.Job, o.Number, successor.ID())
		default:
			return reason.AwaitsVolume.Note(
				"%s waits for the data volume of ordinal %d, which is moving to the successor %s",
				group.Job, o.Number, successor.ID())
		}
	}
	return reason.Note{}
}

// LeftRunning reports whether the instance's removal ends in a release, and not in a termination.
func (s *Step) LeftRunning() bool {
	if s.Action.Ends() {
		return s.Action == removal.Release
	}
	return s.ToRelease && !s.TakenByAWS
}
