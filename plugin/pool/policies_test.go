package pool

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/spec"
)

// upkeep plays one Status every ten seconds, with the template version that each
// letter names. It returns "+" where upkeep ran, "." where a change skipped it,
// and "!" where a clash stopped it.
func upkeep(versions string) string {
	var watch policyWatch
	var result []byte
	for i, version := range versions {
		now := start.Add(time.Duration(i) * 10 * time.Second)
		verdict := watch.note(spec.Spec{Version: string(version)}, now)
		switch {
		case len(verdict.clash) > 0:
			result = append(result, '!')
		case verdict.changed:
			result = append(result, '.')
		default:
			result = append(result, '+')
		}
	}
	return string(result)
}

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestAlternatingPoliciesAreToldFromEditedOnes(t *testing.T) {
	for versions, want := range map[string]string{
		"aaabbb":          "+++.++",
		"aaabbbaaabbbaaa": "+++.++.++.++.++",
		"aabaaaa":         "++..+++",
		"ababab":          "+..!!!",
		"ababbbbb":        "+..!!!++",
		"abcabc":          "+...!!",
		"aaabaaabaaabaaa": "+++..++.!!!!!!!",
	} {
		require.Equal(t, want, upkeep(versions), versions)
	}
}
