package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFamilyWithAMatchIsLeftOutOnlyInPart(t *testing.T) {
	matches := Matches{
		Zones: []ZoneMatches{{Zone: "a", Types: []string{"m7i.large"}}},
		LeftOut: []LeftOut{{Why: "they are too large", Types: []string{
			"m7a.2xlarge", "m7a.4xlarge", "m7a.8xlarge", "m7a.12xlarge",
			"m7i.2xlarge", "m7i.4xlarge", "m7i.8xlarge", "m7i.12xlarge", "m7i.16xlarge",
		}}},
	}

	assert.Equal(t, []string{
		"a sells 1 matching type (m7i.large)",
		"left out, since they are too large: 9 types (m7a, part of m7i)",
	}, matches.Lines(Style{}))
}
