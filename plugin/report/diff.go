package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// What a difference can force, in the words of nomad job plan.
const (
	forcesCreate        = "create"
	forcesDestroy       = "destroy"
	forcesInPlace       = "in-place update"
	forcesCreateDestroy = "create/destroy update"
)

// keyCount is the key of the difference in the pool's size.
const keyCount = "count"

// Difference is one way in which the pool is not as it was asked to be.
type Difference struct {
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
	// Forces is "" for drift that the policy tolerates.
	Forces    string `json:"forces"`
	Instances int    `json:"instances"`
}

// diffOf gives the change in count, and then the members' differences, with
// equal ones counted together.
func diffOf(p *plan.Plan, totals Totals) []Difference {
	instances := lo.CountValues(slices.Concat(each(p.Steps, differences)...))
	diff := []Difference{}
	if p.After != p.Count {
		diff = append(diff, countDifference(p, totals))
	}
	for _, d := range slices.SortedFunc(maps.Keys(instances), compareDifferences) {
		d.Instances = instances[d]
		diff = append(diff, d)
	}
	return diff
}

func compareDifferences(a, b Difference) int {
	return cmp.Or(
		cmp.Compare(a.Key, b.Key),
		cmp.Compare(a.From, b.From),
		cmp.Compare(a.To, b.To),
		cmp.Compare(a.Forces, b.Forces),
	)
}

func countDifference(p *plan.Plan, totals Totals) Difference {
	d := Difference{Key: keyCount, From: strconv.Itoa(p.Count), To: strconv.Itoa(p.After), Instances: p.After - p.Count}
	switch {
	case p.After < p.Count:
		d.Forces = forcesDestroy
		d.Instances = p.Count - p.After
	case totals.Create > 0:
		d.Forces = forcesCreate
	default:
		// Nodes that were leaving are taken back.
		d.Forces = forcesInPlace
	}
	return d
}

func differences(m *plan.Step) []Difference {
	var all []Difference
	for _, tag := range m.Tags() {
		// The tags that the plugin keeps for itself are no change of the policy.
		if !Tag(tag).own() {
			all = append(all, Difference{
				Key:    "aws_tags." + tag.Key,
				From:   m.Instance.Tags.Get(tag.Key),
				To:     tag.Value,
				Forces: forcesInPlace,
			})
		}
	}
	drifted := m.Due.Reason == reason.Drifted
	leaving := m.State == roster.Leaving || m.Action.Changes() || m.Due.Set()
	if leaving && !drifted {
		// The instance goes for some other reason, whatever its drift.
		return all
	}
	for _, change := range m.Drift {
		d := Difference{Key: change.Key, From: change.From, To: change.To}
		if drifted {
			d.Forces = forcesCreateDestroy
		}
		all = append(all, d)
	}
	return all
}
