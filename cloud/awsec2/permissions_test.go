package awsec2_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

func TestDryRunsChangeNothingAndNameTheDeniedAction(t *testing.T) {
	ec2, client := setUp(t)
	ec2.EnforcePolicies(exampleDocument(t))
	id := addMember(ec2, fakeec2.Instance{})
	before := ec2.Instances()
	check := func() error {
		ctx := t.Context()
		return errors.Join(
			client.CanLaunch(ctx, launchOf(ec2, 1, "m5.large")),
			client.CanTag(ctx, id),
			client.CanReadNotices(ctx),
		)
	}

	require.NoError(t, check())
	actions := []string{
		"CreateFleet", "RunInstances", "CreateTags", "DescribeSpotInstanceRequests", "DescribeInstanceStatus",
	}
	for _, action := range actions {
		lift := ec2.Deny(action)
		err := check()
		lift()
		requireClass(t, cloud.Access, err)
		assert.ErrorContains(t, err, "ec2:"+action+": UnauthorizedOperation")
	}
	assert.Equal(t, before, ec2.Instances())
}

func TestATemplateWithItsOwnInterfacePassesTheDryRun(t *testing.T) {
	ec2, client := setUp(t)
	l := launchOf(ec2, 1, "m5.large")
	l.Source.Version = ec2.AddVersion(fakeec2.TemplateName, fakeec2.TemplateData{
		Image:      "ami-1",
		Interfaces: []fakeec2.Interface{{}},
	})

	assert.NoError(t, client.CanLaunch(t.Context(), l))
}

type statement struct {
	Sid       string
	Action    []string
	Condition map[string]map[string][]string
}

// exampleDocument is the policy that every pool needs.
func exampleDocument(t *testing.T) []byte { return readExample(t, "iam-policy.json") }

func readExample(t *testing.T, name string) []byte {
	text, err := os.ReadFile(filepath.Join("../../examples", name))
	require.NoError(t, err)
	return text
}

func examplePolicy(t *testing.T, name string) []statement {
	var policy struct{ Statement []statement }
	require.NoError(t, json.Unmarshal(readExample(t, name), &policy))
	return policy.Statement
}

// sdkCall matches a direct call and the making of a paginator.
var sdkCall = regexp.MustCompile(`\.api\.(\w+)\(ctx|ec2\.New(\w+)Paginator\(`)

func callsIn(t *testing.T, files ...string) (actions []string) {
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, call := range sdkCall.FindAllStringSubmatch(string(source), -1) {
			actions = append(actions, "ec2:"+call[1]+call[2])
		}
	}
	return actions
}

func TestTheExamplePolicyAllowsExactlyTheCallsThatAreMade(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	files = slices.DeleteFunc(files, func(file string) bool {
		return strings.HasSuffix(file, "_test.go") || file == "volumes.go"
	})
	needed := map[string][]string{
		// EC2 checks PassRole itself, when a template names an instance profile. Prices have a client of their own.
		"iam-policy.json": append(callsIn(t, files...), "iam:PassRole", "pricing:GetProducts"),
		// EC2 checks CreateTags itself, when a volume is created with tags.
		"iam-policy-stateful.json": append(callsIn(t, "volumes.go"), "ec2:CreateTags"),
	}

	for name, calls := range needed {
		var allowed []string
		for _, s := range examplePolicy(t, name) {
			allowed = append(allowed, s.Action...)
		}
		assert.ElementsMatch(t, lo.Uniq(calls), lo.Uniq(allowed), name)
	}
}

func TestTheExamplePolicyAllowsTheLaunchOfAStatefulMember(t *testing.T) {
	ec2, client := setUp(t)
	ec2.EnforcePolicies(exampleDocument(t))
	launch := launchOf(ec2, 1, "m5.large")
	launch.Tags = append(launch.Tags,
		cloud.Tag{Key: cloud.TagOrdinal, Value: "0"},
		cloud.Tag{Key: cloud.TagVolume, Value: "vol-0123456789abcdef0"},
		cloud.Tag{Key: "Name", Value: "db-0"})

	assert.NoError(t, client.CanLaunch(t.Context(), launch))
}

func TestTheExamplePolicyCannotTagOrTerminateOutsideAPool(t *testing.T) {
	for _, s := range slices.Concat(examplePolicy(t, "iam-policy.json"), examplePolicy(t, "iam-policy-stateful.json")) {
		onMembers := s.Condition["StringLike"]["aws:ResourceTag/"+cloud.TagPool] != nil
		atLaunch := s.Condition["StringEquals"]["ec2:CreateAction"] != nil

		assert.True(t, onMembers || !slices.Contains(s.Action, "ec2:TerminateInstances"), s.Sid)
		assert.True(t, onMembers || atLaunch || !slices.Contains(s.Action, "ec2:CreateTags"), s.Sid)
	}
}
