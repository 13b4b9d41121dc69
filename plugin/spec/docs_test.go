package spec

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
)

// section returns the text under one second-level heading of docs/keys.md.
func section(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/keys.md")
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(page), "\n## "+heading+"\n")
	require.True(t, found, "no heading %q", heading)
	body, _, _ := strings.Cut(rest, "\n## ")
	return body
}

// rows maps the name in the first column of a section's tables to the second.
func rows(t *testing.T, heading string) map[string]string {
	t.Helper()
	all := map[string]string{}
	firstTwoColumns := regexp.MustCompile("(?m)^\\| `([^`]+)` \\| ([^|]*) \\|")
	for _, row := range firstTwoColumns.FindAllStringSubmatch(section(t, heading), -1) {
		all[row[1]] = row[2]
	}
	return all
}

func TestDocsListEveryKeyWithItsDefault(t *testing.T) {
	connection := Connection{Nomad: api.Config{TLSConfig: &api.TLSConfig{}}}
	for heading, table := range map[string][]key{"Policy": new(Spec).keys(), "Agent": connection.keys()} {
		documented := rows(t, heading)
		for _, k := range table {
			preset, listed := documented[k.name]
			delete(documented, k.name)
			assert.True(t, listed, "%s is not documented", k.name)
			switch {
			case k.required != "":
				assert.Equal(t, "required", preset, k.name)
			case k.preset != "":
				assert.Equal(t, "`"+k.preset+"`", preset, k.name)
			default:
				assert.Regexp(t, `^(none|the .*'s)$`, preset, k.name)
			}
		}
		assert.Empty(t, documented, "documented under %s, but not keys", heading)
	}
}

func TestDocsListEverySelectorAndLeftover(t *testing.T) {
	var selectors []scaleutils.Selector
	for name := range rows(t, "Selectors") {
		selectors = append(selectors, scaleutils.Selector(name))
	}
	assert.ElementsMatch(t, scaleutils.Selectors(), selectors)
	assert.Equal(t, slices.Sorted(maps.Keys(leftovers)), slices.Sorted(maps.Keys(rows(t, "Keys of aws-asg"))))
}

func TestDocsStateTheLimits(t *testing.T) {
	for _, limit := range []string{
		fmt.Sprintf("| %d days |", maxDuration/day),
		fmt.Sprintf("| %d |", MaxCount),
		fmt.Sprintf("| %d subnets, %d types, %d excluded types, %d target groups, %d volumes |",
			maxSubnets, maxTypes, maxExcludedTypes, maxTargetGroups, maxVolumes),
		fmt.Sprintf("| %d tags, with %d characters in a key and %d in a value |",
			maxTags, cloud.MaxTagKey, cloud.MaxTagValue),
		fmt.Sprintf("| %d characters |", maxPoolName),
	} {
		assert.Contains(t, section(t, "Values"), limit)
	}
}
