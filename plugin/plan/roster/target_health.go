package roster

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

const (
	// shortKey is how much of a target group's key a removal's tag holds. Two groups that share
	// it are both taken to have been healthy, which at worst undoes a removal.
	shortKey = 3
	// maxHealthyIn leaves room in that tag for its other fields.
	maxHealthyIn = 10
)

// WithHealth returns a removal that records in which target groups the member is healthy.
func (m *Member) WithHealth(record cloud.Removal) cloud.Removal {
	healthy := lo.Filter(m.Targets, func(t Target, _ int) bool { return t.Serves() })
	if len(healthy) == len(m.Targets) || len(healthy) > maxHealthyIn {
		record.Healthy = true
		return record
	}
	for _, t := range healthy {
		record.HealthyIn += targetGroupKey(t.Group.ARN)[:shortKey]
	}
	return record
}

// WasHealthyIn reports whether the member was healthy in a target group when its removal began.
func (m *Member) WasHealthyIn(g *UsableTargetGroup) bool {
	if m.Record.Healthy {
		return true
	}
	recorded := lo.ChunkString(m.Record.HealthyIn, shortKey)
	return slices.Contains(recorded, targetGroupKey(g.ARN)[:shortKey])
}
