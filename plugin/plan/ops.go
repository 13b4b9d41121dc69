package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
)

// actionLaunch is the action of a step that adds instances.
const actionLaunch = "launch"

// addOps turns what the plan has decided into writes.
func addOps(pool *roster.Roster, p *Plan) {
	for _, s := range p.Steps {
		s.Ops = slices.Concat(s.Ops, confirmOtherMembers(pool, s), actionOps(pool, s), tagOps(pool, s))
		if s.standby != nil {
			s.Ops = append(s.Ops, *s.standby)
		}
		for _, t := range s.Leave {
			s.Ops = append(s.Ops, op.Deregister(onPorts(t, s.ID(), t.Ports)))
		}
		slices.SortStableFunc(s.Ops, func(a, b op.Op) int { return cmp.Compare(op.PhaseOf(a), op.PhaseOf(b)) })
	}

	p.requests = requestsFor(pool, p.Launches)
	for n, r := range p.requests {
		r.Tags = r.Tags.With(clusterTag(pool)...)
		p.requests[n].Launch = r.WithID(pool.Launches.IDs.Of(n))
	}
	g := pool.ASG
	if g != nil && len(p.Launches) > 0 {
		p.Resize = &op.Resize{Group: g.Name, Listed: g.Listed, From: g.Desired, To: g.Desired + p.launched()}
	}
	if p.Goal.Upkeep || p.Goal.Scale {
		p.Repeats = pool.Launches.Repeats
	}
	// EC2 may answer these launches with the instances of earlier ones, so another plan has to look them up.
	inDoubt := len(p.Launches) > 0 && pool.Backend.ChoosesLaunches && pool.MayMeetOldAnswers()
	p.Partial = p.Partial || len(p.Repeats) > 0 || p.resizeWaits() || inDoubt
}

func actionOps(pool *roster.Roster, s *Step) []op.Op {
	switch s.Action {
	case removal.Deregister:
		return cordonOps(s)
	case removal.Drain, removal.Redrain:
		return []op.Op{op.ConfirmNode{Node: s.Node}, op.Drain{Node: s.Node.ID, Timeout: s.Timeout, Marker: s.Marker}}
	case removal.Restore:
		return restoreOps(s)
	case removal.Terminate:
		terminate := op.Terminate{Instance: s.Instance, Node: s.Node, Pool: pool.Instances}
		if s.AwaitsHook() {
			terminate.Hook = s.Notice.Code
		}
		inCapacity := !s.Instance.Standing.OnStandby() && !s.AwaitsHook() && !roster.CauseOf(s.Reason).KeepsCapacity
		terminate.Decrement = pool.ASG != nil && inCapacity
		return append(unlinkVolumeOps(s), terminate)
	case removal.Release:
		return []op.Op{op.Terminate{Instance: s.Instance, Node: s.Node, Pool: pool.Instances, LeavesRunning: true}}
	case removal.Cordon:
		return []op.Op{op.Cordon{Node: s.Node.ID}}
	case removal.Purge:
		return []op.Op{op.ConfirmNode{Node: s.Node}, op.Purge{Node: s.Node.ID}}
	default:
		return recordOps(s, true)
	}
}

// unlinkVolumeOps empty the volume tag of a member that a scale-in terminates.
// An operator may then delete the volume without the plugin reporting it as lost.
func unlinkVolumeOps(s *Step) []op.Op {
	if s.Reason != reason.Surplus || !s.HasVolume() || s.Instance.Tags.Get(cloud.TagVolume) == "" {
		return nil
	}
	return []op.Op{op.TagNow{Resource: s.ID(), Tags: cloud.Tags{{Key: cloud.TagVolume}}}}
}

// cordonOps begin a removal that has no drain yet to carry its marker. The tag comes first, so
// that a crash leaves no cordon without an owner.
func cordonOps(s *Step) []op.Op {
	ops := append([]op.Op{op.ConfirmNode{Node: s.Node}}, recordOps(s, false)...)
	if s.Marker.Cordoned {
		return ops
	}
	return append(ops, op.ConfirmNode{Node: s.Node}, op.Cordon{Node: s.Node.ID})
}

// restoreOps undo a removal. The first write records that in the drain's marker, so that a
// crash before the last is seen for what it is, and not as an operator's cordon.
func restoreOps(s *Step) []op.Op {
	node := s.Node
	ops := []op.Op{op.ConfirmNode{Node: node}}

	// The meta of a drain that has ended is frozen, so it takes a new drain to change it.
	reopens := !s.Deregistering && !node.Draining() && node.Drain.Marker.Undone == ""
	if reopens {
		ops = append(ops, op.Drain{Node: node.ID, Marker: s.Marker})
	}
	if reopens || !s.Deregistering && node.Draining() {
		// A drain that completed just before the cancel may be terminated by another
		// copy of the plugin, so its node must then take no work.
		ops = append(ops, op.CancelDrain{Node: node.ID, Marker: s.Marker}, op.ConfirmUndone{Node: node.ID})
	}
	if !s.Marker.Cordoned {
		ops = append(ops, op.MarkEligible{Node: node.ID})
	}
	// The removal tag is closed last, since it is what shows that the cordon is the plugin's.
	return append(ops, recordOps(s, false)...)
}

func recordOps(s *Step, optional bool) []op.Op {
	if s.record.Reason == "" {
		return nil
	}
	record := op.RecordRemoval{Instance: s.ID(), Removal: s.record, Optional: optional}
	if s.Instance.Standing.Lifecycle != "" {
		record.Node = s.Node.ID
	}
	return []op.Op{record}
}

// tagOps keep the plugin's own tags apart from the operator's, as one key that EC2 refuses fails a whole call.
func tagOps(pool *roster.Roster, s *Step) (ops []op.Op) {
	if len(s.tags) == 0 {
		return nil
	}
	operators, own := lo.FilterReject(s.tags, func(t cloud.Tag, _ int) bool {
		return !strings.HasPrefix(t.Key, cloud.TagPrefix) && slices.Contains(pool.Spec.Tags, t)
	})
	if len(own) > 0 {
		ops = append(ops, op.Tag{Tags: own})
	}
	if len(operators) > 0 {
		tag := op.Tag{Tags: operators, Operators: true}
		// An adopted instance's volumes lack the pool's tag, and so are not ours.
		if s.Instance.Tags.Get(cloud.TagLaunch) != "" {
			tag.Volumes = s.Instance.Volumes
		}
		ops = append(ops, tag)
	}
	return ops
}

func onPorts(t roster.Target, instanceID string, ports []int) op.Register {
	targets := lo.Map(ports, func(port, _ int) cloud.Target { return cloud.Target{Instance: instanceID, Port: port} })
	return op.Register{TargetGroup: t.Group.TargetGroup.TargetGroup, Targets: targets}
}

// resizeWaits reports whether the plan's resize has to wait for the next plan. A termination, or a move to or from
// standby, changes the desired capacity that the resize starts from.
func (p *Plan) resizeWaits() bool {
	return p.Resize != nil && slices.ContainsFunc(p.Steps, func(s *Step) bool {
		return s.Action.Ends() || s.standby != nil
	})
}

// Writes returns the steps that apply the plan.
func (p *Plan) Writes() (steps []op.Step) {
	for _, launch := range p.Repeats {
		steps = append(steps, op.Step{Ops: []op.Op{op.Launch{Launch: launch, Repeat: true}}})
	}
	if len(steps) > 0 {
		return steps
	}

	for _, s := range p.Steps {
		if len(s.Ops) == 0 {
			continue
		}
		step := op.Step{Subject: subjectOf(s.Member), Note: s.Note, Ops: s.Ops}
		step.Name = cmp.Or(s.tags.Get(cloud.TagName), step.Name)
		if s.Action.Changes() {
			step.Action = string(s.Action)
			step.Effect = s.Effect
		}
		steps = append(steps, step)
	}
	return append(steps, p.launchSteps()...)
}

func (p *Plan) launchSteps() []op.Step {
	switch {
	case p.resizeWaits():
		return nil
	case p.Resize != nil:
		resize := []op.Op{*p.Resize}
		return []op.Step{{Action: actionLaunch, Note: p.Launches[0].Note, Effect: p.launched(), Ops: resize}}
	}
	return lo.Map(p.requests, func(r request, _ int) op.Step {
		l := r.of
		launch := op.Launch{Launch: r.Launch, Canary: l.Canary}
		effect := r.Count
		if l.Replaces != nil {
			launch.Replaces = subjectOf(l.Replaces)
			effect = 0
		}
		return op.Step{Action: actionLaunch, Note: l.Note, Effect: effect, Ops: []op.Op{launch}}
	})
}

// Subject returns the step's instance, as the log names it.
func (s *Step) Subject() op.Subject { return subjectOf(s.Member) }

func subjectOf(m *roster.Member) op.Subject {
	subject := op.Subject{Instance: m.ID(), Name: m.Name(), Zone: m.Zone()}
	if m.Node != nil {
		subject.Node = m.Node.ID
	}
	return subject
}
