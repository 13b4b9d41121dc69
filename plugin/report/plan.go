package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// Plan is a plan as the plan command shows it.
type Plan struct {
	Pool       string `json:"pool"`
	HasChanges bool   `json:"has_changes"`
	Before     int    `json:"count_before"`
	After      int    `json:"count_after"`
	// Requested is nil for a plan of upkeep alone.
	Requested *int         `json:"count_requested"`
	Diff      []Difference `json:"diff"`
	Zones     []ZoneChange `json:"zones"`
	Launches  []Launch     `json:"launches"`
	// Resize is how a group gets those launches, or nil. It chooses their zones and types itself.
	Resize  *Resize `json:"desired_capacity"`
	Changes []Step  `json:"changes"`
	// Waiting are removals that run on, and PassedOver those that do not begin.
	Waiting    []Step `json:"waiting"`
	PassedOver []Step `json:"passed_over"`
	// Staying are the instances that the plan had no need to consider.
	Staying   []Step   `json:"staying"`
	Totals    Totals   `json:"totals"`
	NotReady  *Note    `json:"not_ready"`
	Shortfall *Note    `json:"shortfall"`
	Warnings  []Note   `json:"warnings"`
	Cost      *Cost    `json:"cost"`
	Matches   *Matches `json:"matches"`
	// Attention is what will not mend without a person.
	Attention []Note `json:"attention"`
	// Pause is nil unless the pool is paused.
	Pause *Pause `json:"pause"`
	// Unevaluated names the policy's checks that may make the agent ask for another count.
	Unevaluated []string `json:"unevaluated_checks"`
	Queue
}

// Resize is a rise in a group's desired capacity.
type Resize struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// ZoneChange is a zone's count before and after a plan.
type ZoneChange struct {
	Name   string `json:"name"`
	Before int    `json:"before"`
	After  int    `json:"after"`
	// Listed is false for a zone in which the policy names no subnet.
	Listed bool `json:"listed"`
	Failed bool `json:"failed"`
}

// Launch is a request for new instances.
type Launch struct {
	Count           int      `json:"count"`
	Zone            string   `json:"zone"`
	Subnet          string   `json:"subnet_id"`
	Types           []string `json:"instance_types"`
	Market          string   `json:"capacity_type"`
	TemplateVersion int64    `json:"template_version"`
	// Replaces is the ID of the instance that the new one succeeds, or "".
	Replaces string `json:"replaces"`
	Canary   bool   `json:"canary"`
	// Ordinal is nil unless the pool is stateful. Volume is the ID of the one with its data, or "".
	Ordinal *int   `json:"ordinal"`
	Volume  string `json:"volume_id"`
	Note
}

// Step is what a plan does with one instance.
type Step struct {
	Identity
	Action string `json:"action"`
	Note
	// Due is why the instance should be replaced, or nil.
	Due   *Note  `json:"due"`
	Moves []Move `json:"moves"`
	// Ends is the batch work that a drain stops at its deadline, unless it finishes first.
	Ends []Allocation `json:"ends"`
	// Tags are those that the step sets.
	Tags []Tag `json:"tags"`
	// Register and Deregister are the target groups that it joins and leaves.
	Register   []TargetGroup `json:"register"`
	Deregister []TargetGroup `json:"deregister"`
	// VolumeWrites are what it does to the instance's data volume, in words.
	VolumeWrites []string `json:"volume_writes"`
}

// TargetGroup is one that a step changes.
type TargetGroup struct {
	ARN string `json:"arn"`
	// DelaySeconds is how long an instance takes to leave it.
	DelaySeconds int `json:"delay_seconds"`
}

func targetGroupOf(g cloud.TargetGroup) TargetGroup {
	return TargetGroup{ARN: g.ARN, DelaySeconds: int(g.Delay.Seconds())}
}

// The actions of steps that change no node.
const (
	actionTag      = "tag"
	actionRegister = "register"
	actionVolume   = "volume"
)

// Allocation says which allocation a line is about.
type Allocation struct {
	ID        string `json:"allocation_id"`
	Namespace string `json:"namespace"`
	Job       string `json:"job"`
	Group     string `json:"group"`
}

func allocationOf(a *nomad.Alloc) Allocation {
	return Allocation{ID: a.ID, Namespace: a.Group.Job.Namespace, Job: a.Group.Job.Name, Group: a.Group.Name}
}

// Move is where an allocation is expected to go.
type Move struct {
	Allocation
	// ToNode is "" for a node that has yet to join, and ToName is "" for one
	// outside the pool.
	ToNode string `json:"to_node_id"`
	ToName string `json:"to_name"`
}

// Tag is one tag of an instance.
type Tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Totals counts a plan in the terms of nomad job plan. Migrate counts
// allocations, and the others instances.
type Totals struct {
	Create        int `json:"create"`
	Destroy       int `json:"destroy"`
	Release       int `json:"release"`
	Migrate       int `json:"migrate"`
	Canary        int `json:"canary"`
	InPlace       int `json:"in_place_update"`
	CreateDestroy int `json:"create_destroy_update"`
	Ignore        int `json:"ignore"`
}

// NewPlan prepares a plan for showing.
func NewPlan(p *plan.Plan) *Plan {
	view := &Plan{
		Pool:        p.Pool,
		HasChanges:  p.Changes(),
		Before:      p.Count,
		After:       p.After,
		Zones:       each(p.Zones, func(z plan.Zone) ZoneChange { return ZoneChange(z) }),
		Launches:    each(p.Launches, func(l *plan.Launch) Launch { return launchOf(l, p.Stateful) }),
		Changes:     []Step{},
		Waiting:     []Step{},
		PassedOver:  []Step{},
		Staying:     []Step{},
		Totals:      totalsOf(p),
		NotReady:    optionalNote(p.NotReady),
		Shortfall:   optionalNote(p.Shortfall),
		Warnings:    each(p.Warnings, noteOf),
		Queue:       queueOf(p),
		Cost:        costOf(p),
		Attention:   each(p.Attention(), noteOf),
		Pause:       pauseOf(p.Orders, p.Pause.Set()),
		Unevaluated: []string{},
		Matches:     MatchesOf(p.Menu),
	}
	if p.Resize != nil {
		view.Resize = &Resize{From: p.Resize.From, To: p.Resize.To}
	}
	if p.Goal.Scale {
		view.Requested = new(p.Goal.Count)
	}
	slices.SortStableFunc(view.Launches, func(a, b Launch) int { return cmp.Compare(a.Zone, b.Zone) })
	view.Diff = diffOf(p, view.Totals)
	names := map[string]string{}
	for _, m := range p.Steps {
		id := identityOf(m)
		if id.Node != "" {
			names[id.Node] = cmp.Or(id.Name, id.Instance)
		}
	}
	for _, m := range p.Steps {
		view.add(m, names)
	}
	return view
}

// stepOf describes a step and its writes. The map names holds the members' names by node ID.
func stepOf(m *plan.Step, names map[string]string) Step {
	moveOf := func(move fit.Move) Move {
		return Move{Allocation: allocationOf(move.Alloc), ToNode: move.To, ToName: names[move.To]}
	}
	joins := func(o op.Register) TargetGroup { return targetGroupOf(o.TargetGroup) }
	leaves := func(o op.Deregister) TargetGroup { return targetGroupOf(o.TargetGroup) }
	volumeOps := lo.Filter(m.Ops, func(o op.Op, _ int) bool { return op.OnVolume(o) })
	step := Step{
		Identity:     identityOf(m),
		Action:       string(m.Action),
		Note:         noteOf(m.Note),
		Due:          optionalNote(m.Due),
		Ends:         each(m.StoppedBatch, allocationOf),
		Moves:        each(m.Moves, moveOf),
		Tags:         each(m.Tags(), func(t cloud.Tag) Tag { return Tag(t) }),
		Register:     each(op.All[op.Register](m.Ops), joins),
		Deregister:   each(op.All[op.Deregister](m.Ops), leaves),
		VolumeWrites: each(volumeOps, op.Op.String),
	}
	for _, standby := range op.All[op.Standby](m.Ops) {
		groups := each(standby.TargetGroups, targetGroupOf)
		if standby.Enter {
			step.Deregister = groups
		} else {
			step.Register = groups
		}
	}
	for _, record := range op.All[op.RecordRemoval](m.Ops) {
		step.Tags = append(step.Tags, Tag(record.Removal.Tag()))
	}
	for _, record := range op.All[op.RecordInMeta](m.Ops) {
		step.Tags = append(step.Tags, Tag{Key: nomad.ProtectedByMeta, Value: record.Text})
	}
	return step
}

// add files a member's step under each heading that it belongs to.
func (p *Plan) add(m *plan.Step, names map[string]string) {
	step := stepOf(m, names)
	switch {
	case m.Action.Changes() || m.Action == removal.Replace:
	case len(step.Deregister) > 0:
		step.Action = string(removal.Deregister)
	case len(step.Register) > 0:
		step.Action = actionRegister
		step.Note = noteOf(reason.InService.Note("its node takes work"))
	case len(step.VolumeWrites) > 0:
		step.Action = actionVolume
	default:
		p.addUnchanged(m, step)
		return
	}
	p.Changes = append(p.Changes, step)
}

func (p *Plan) addUnchanged(m *plan.Step, step Step) {
	if len(step.Tags) > 0 {
		tagging := step
		tagging.Action = actionTag
		tagging.Note = taggingNote(step.Tags)
		p.Changes = append(p.Changes, tagging)
		step.Tags = []Tag{}
	}
	switch {
	case m.Action == removal.Wait:
		p.Waiting = append(p.Waiting, step)
	case m.PassedOver:
		p.PassedOver = append(p.PassedOver, step)
	default:
		p.Staying = append(p.Staying, step)
	}
}

func taggingNote(tags []Tag) Note {
	pairs := each(tags, func(t Tag) string { return fmt.Sprintf("%s=%s", t.Key, t.Value) })
	return Note{Reason: string(reason.TagsDiffer), Detail: "sets " + strings.Join(pairs, ", ")}
}

func launchOf(l *plan.Launch, stateful bool) Launch {
	launch := Launch{
		Count:           l.Count,
		Zone:            l.Zone,
		Subnet:          l.Subnet,
		Types:           []string{},
		Market:          string(l.Market),
		TemplateVersion: l.Source.Version,
		Canary:          l.Canary,
		Note:            noteOf(l.Note),
	}
	ordinal, has := l.Tags.Ordinal()
	if has && stateful {
		launch.Ordinal = &ordinal
		launch.Volume = l.Tags.Get(cloud.TagVolume)
	}
	if l.Subnet == "" {
		launch.TemplateVersion = 0
	}
	for _, name := range l.Types {
		if name != "" {
			launch.Types = append(launch.Types, name)
		}
	}
	if l.Replaces != nil {
		launch.Replaces = l.Replaces.Instance.ID
	}
	return launch
}

func totalsOf(p *plan.Plan) Totals {
	var t Totals
	for _, l := range p.Launches {
		switch {
		case l.Canary:
			t.Canary += l.Count
		case l.Replaces != nil && !l.Replaces.ToRelease:
			t.CreateDestroy += l.Count
		default:
			t.Create += l.Count
		}
	}
	for _, m := range p.Steps {
		t.Migrate += len(m.Moves)
		removes := m.Action == removal.Deregister || m.Action == removal.Drain || m.Action.Ends()
		switch {
		case m.LeftRunning() && (removes || m.Action == removal.Replace):
			t.Release++
		case m.Action == removal.Replace:
			// Its successor's launch has counted it.
		case removes:
			t.Destroy++
		case m.Action.Changes() || len(m.Ops) > 0:
			t.InPlace++
		default:
			t.Ignore++
		}
	}
	return t
}
