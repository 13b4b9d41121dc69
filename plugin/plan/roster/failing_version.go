package roster

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// FailingVersion is a template version from which no instance has joined, although some were tried.
type FailingVersion struct {
	// Tried are the instances that failed, by ID.
	Tried []string
	// Serving is the newest other version that has a node in service. History is how the launches of Serving have
	// fared.
	Serving cloud.Template
	History History
	// Read is false if Serving has not been read from EC2, so that only its number is known.
	Read bool
}

func findFailingVersion(r *Roster) *FailingVersion {
	died := lo.Filter(r.History.Deaths, func(i cloud.Instance, _ int) bool { return i.Death.Class != cloud.Capacity })
	tried := slices.Concat(died, r.History.Failures, lo.Flatten(lo.Values(r.History.Stalls)))
	joinedFromVersion := func(i cloud.Instance) bool { return i.Source == r.Template.Source && r.joined(i) }
	if len(tried) == 0 || slices.ContainsFunc(r.Own, joinedFromVersion) {
		return nil
	}
	serving := r.Where(func(m *Member) bool {
		return m.State == Serving && m.Instance.Source.Template == r.Template.Template
	})
	if len(serving) == 0 {
		return nil
	}
	newest := slices.MaxFunc(serving, func(a, b *Member) int {
		return cmp.Or(
			cmp.Compare(a.Instance.Source.Version, b.Instance.Source.Version),
			a.Instance.Launched.Compare(b.Instance.Launched),
		)
	})
	template, read := r.TemplateOf(newest.Instance.Source)
	ids := lo.UniqMap(tried, func(i cloud.Instance, _ int) string { return i.ID })
	slices.Sort(ids)
	return &FailingVersion{Tried: ids, Serving: template, Read: read, History: HistoryOf(r, template)}
}
