package awsec2_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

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
		return errors.Join(client.CanLaunch(ctx, launchOf(ec2, 1, "m5.large")), client.CanTag(ctx, id), client.CanReadNotices(ctx))
	}

	require.NoError(t, check())
	for _, action := range []string{"CreateFleet", "RunInstances", "CreateTags", "DescribeSpotInstanceRequests", "DescribeInstanceStatus"} {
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
	l.Source.Version = ec2.AddVersion(fakeec2.TemplateName, fakeec2.TemplateData{Image: "ami-1", Interfaces: []fakeec2.Interface{{}}})

	assert.NoError(t, client.CanLaunch(t.Context(), l))
}

type statement struct {
	Sid       string
	Action    []string
	Condition map[string]map[string][]string
}

func exampleDocument(t *testing.T) []byte {
	text, err := os.ReadFile("../../examples/iam-policy.json")
	require.NoError(t, err)
	return text
}

func examplePolicy(t *testing.T) []statement {
	var policy struct{ Statement []statement }
	require.NoError(t, json.Unmarshal(exampleDocument(t), &policy))
	return policy.Statement
}

// sdkCall matches a direct call and the making of a paginator.
var sdkCall = regexp.MustCompile(`\.api\.(\w+)\(ctx|ec2\.New(\w+)Paginator\(`)

func TestTheExamplePolicyAllowsExactlyTheCallsThatAreMade(t *testing.T) {
	// EC2 checks PassRole itself, when a template names an instance profile. Prices have a client of their own.
	needed := map[string]bool{"iam:PassRole": true, "pricing:GetProducts": true}
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range slices.DeleteFunc(files, func(f string) bool { return strings.HasSuffix(f, "_test.go") }) {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, call := range sdkCall.FindAllStringSubmatch(string(source), -1) {
			needed["ec2:"+call[1]+call[2]] = true
		}
	}
	allowed := map[string]bool{}
	for _, s := range examplePolicy(t) {
		for _, action := range s.Action {
			allowed[action] = true
		}
	}

	assert.Equal(t, slices.Sorted(maps.Keys(needed)), slices.Sorted(maps.Keys(allowed)))
}

func TestTheExamplePolicyCannotTagOrTerminateOutsideAPool(t *testing.T) {
	for _, s := range examplePolicy(t) {
		onMembers := s.Condition["StringLike"]["aws:ResourceTag/"+cloud.TagPool] != nil
		atLaunch := s.Condition["StringEquals"]["ec2:CreateAction"] != nil

		assert.True(t, onMembers || !slices.Contains(s.Action, "ec2:TerminateInstances"), s.Sid)
		assert.True(t, onMembers || atLaunch || !slices.Contains(s.Action, "ec2:CreateTags"), s.Sid)
	}
}
