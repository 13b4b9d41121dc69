package plan

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
)

// Attention returns the problems that only a person can mend. Instances that are held up alike share a note.
func (p *Plan) Attention() []reason.Note {
	notes := append([]reason.Note{p.NotReady}, p.Warnings...)
	notes = slices.DeleteFunc(notes, func(n reason.Note) bool { return !n.Set() || n.Reason.Has(reason.NeedsNoPerson) })

	stuck := lo.Filter(p.Steps, func(s *Step, _ int) bool { return needsPerson(s) })
	for _, alike := range lo.PartitionBy(stuck, holdUpOf) {
		notes = append(notes, holdUpNote(alike))
	}
	for _, s := range p.Steps {
		if s.Overdue {
			notes = append(notes, s.Reason.Note("the removal of %s does not end: %s", s.ID(), s.Detail))
		}
	}
	for _, w := range lo.FromPtr(p.Metric).Waiting {
		if !w.Served() && !w.Reason.Has(reason.NeedsNoPerson) {
			notes = append(notes, w.Reason.Note("job %s waits, and gets no node: %s", w.Group.Job, w.Detail))
		}
	}
	return lo.Uniq(notes)
}

// needsPerson reports whether a member is due or broken, and the plugin will not replace it without help.
func needsPerson(s *Step) bool {
	blocked := s.Blocked() && !s.Due.Reason.Has(reason.Optional)
	leftBroken := s.State == roster.Broken && !s.Due.Set() && !s.Action.Changes()
	return (blocked || leftBroken) && !s.Reason.Has(reason.NeedsNoPerson|reason.AwaitsRead)
}

// holdUpNote returns one note for steps that have the same holdUp.
func holdUpNote(alike []*Step) reason.Note {
	first := alike[0]
	ids := words.List(lo.Map(alike, func(s *Step, _ int) string { return s.ID() }), ", ")
	if first.Due.Set() {
		return first.Reason.Note("%s should be replaced (%s), and cannot be: %s", ids, first.Due.Reason, first.Detail)
	}
	return first.Reason.Note("nothing replaces %s: %s", ids, first.Detail)
}

// holdUp is what instances have in common if one note speaks for them all.
type holdUp struct {
	due, blocker reason.Reason
	until        time.Time
}

func holdUpOf(s *Step) holdUp { return holdUp{s.Due.Reason, s.Reason, s.Until} }
