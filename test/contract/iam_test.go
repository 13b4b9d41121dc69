package contract

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ryanuber/go-glob"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

type statement struct {
	Sid              string
	Action, Resource []string
	Condition        map[string]map[string][]string
}

// action is what AWS's authorization data says of one IAM action.
type action struct {
	Name, AccessLevel string
	ConditionKeys     []string
	ResourceTypes     []struct {
		Name          string
		ConditionKeys []string
	}
}

func readJSON[T any](t *testing.T, path ...string) (value T) {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func exampleStatements(t *testing.T) (all []statement) {
	files, err := filepath.Glob(filepath.Join(root, "examples", "iam-policy*.json"))
	require.NoError(t, err)
	for _, file := range files {
		all = append(all, readJSON[struct{ Statement []statement }](t, file).Statement...)
	}
	require.NotEmpty(t, all)
	return all
}

// authorization is AWS's data on its actions, which "make test" fetches.
type authorization struct {
	t   *testing.T
	dir string
}

func loadAuthorization(t *testing.T) authorization {
	dir := os.Getenv("IAM_DATA")
	if dir == "" {
		require.Empty(t, os.Getenv("CI"), "CI must check the IAM policies: set IAM_DATA")
		t.Skip("the check of the IAM policies was left out: IAM_DATA is not set")
	}
	return authorization{t, dir}
}

func (a authorization) actions(pattern string) []action {
	service, name, _ := strings.Cut(pattern, ":")
	byName := readJSON[map[string]action](a.t, a.dir, "actions", service+".json")
	return lo.Filter(lo.Values(byName), func(known action, _ int) bool {
		return glob.Glob(name, known.Name)
	})
}

var placeholder = regexp.MustCompile(`\$\{\w+\}`)

// keysOn returns the condition keys that an action has on a resource, and whether it acts on such a resource at all.
func (a authorization) keysOn(service string, known action, resource string) (keys []string, acts bool) {
	if resource == "*" {
		return known.ConditionKeys, true
	}
	arns := readJSON[map[string]struct{ ARN string }](a.t, a.dir, "resourceTypes", service+".json")
	for _, kind := range known.ResourceTypes {
		if glob.Glob(placeholder.ReplaceAllString(arns[strings.ToLower(kind.Name)].ARN, "*"), resource) {
			return slices.Concat(known.ConditionKeys, kind.ConditionKeys), true
		}
	}
	return nil, false
}

func TestThePoliciesGrantOnlyWhatAWSAllowsTogether(t *testing.T) {
	data := loadAuthorization(t)
	for _, st := range exampleStatements(t) {
		conditions := lo.FlatMap(lo.Values(st.Condition), func(byKey map[string][]string, _ int) []string {
			return lo.Keys(byKey)
		})
		for _, pattern := range st.Action {
			service, _, _ := strings.Cut(pattern, ":")
			assert.NotEmpty(t, data.actions(pattern), "%s: there is no action %s", st.Sid, pattern)
			for _, known := range data.actions(pattern) {
				for _, resource := range st.Resource {
					keys, acts := data.keysOn(service, known, resource)
					assert.True(t, acts, "%s: %s does not act on %s", st.Sid, known.Name, resource)
					for _, condition := range conditions {
						offered := slices.ContainsFunc(keys, func(key string) bool {
							return glob.Glob(placeholder.ReplaceAllString(key, "*"), condition)
						})
						assert.True(t, offered || !acts,
							"%s: %s has no key %s on %s", st.Sid, known.Name, condition, resource)
					}
				}
			}
		}
	}
}

// owned matches the kinds of resource that a policy may write to only within its own pool or group.
var owned = regexp.MustCompile(`^\*$|:(instance|fleet)/\*$|:targetgroup/\*|autoScalingGroupName/\*`)

func TestThePoliciesGrantNoWriteOutsideAPoolOrGroup(t *testing.T) {
	data := loadAuthorization(t)
	for _, st := range exampleStatements(t) {
		actions := lo.FlatMap(st.Action, func(pattern string, _ int) []action { return data.actions(pattern) })
		writes := slices.ContainsFunc(actions, func(known action) bool {
			return known.AccessLevel != "List" && known.AccessLevel != "Read"
		})
		conditions := lo.Assign(lo.Values(st.Condition)...)
		scoped := slices.ContainsFunc(lo.Keys(conditions), func(key string) bool {
			return strings.HasSuffix(key, "Tag/nomad-autoscaler:pool") || key == "ec2:CreateAction"
		})
		if writes && !scoped {
			reachesAny := slices.ContainsFunc(st.Resource, owned.MatchString)
			assert.False(t, reachesAny, "%s writes to any resource of its kind", st.Sid)
		}
	}
}

func (st statement) allows(action string) bool {
	return slices.ContainsFunc(st.Action, func(pattern string) bool {
		return glob.Glob(strings.ToLower(pattern), strings.ToLower(action))
	})
}

func TestNoPolicyCanDeleteOrDetachAVolume(t *testing.T) {
	// ModifyInstanceAttribute can have a volume deleted with its instance.
	forbidden := []string{"ec2:DeleteVolume", "ec2:DetachVolume", "ec2:ModifyInstanceAttribute"}
	for _, st := range exampleStatements(t) {
		for _, action := range forbidden {
			assert.False(t, st.allows(action), "%s allows %s", st.Sid, action)
		}
	}
}

func TestThePoliciesReachOnlyTheDataVolumesOfAPool(t *testing.T) {
	tagsOf := map[string]string{
		"ec2:CreateVolume": "aws:RequestTag/",
		"ec2:AttachVolume": "aws:ResourceTag/",
		"ec2:ModifyVolume": "aws:ResourceTag/",
	}
	for action, prefix := range tagsOf {
		granting := lo.Filter(exampleStatements(t), func(st statement, _ int) bool { return st.allows(action) })
		require.NotEmpty(t, granting, action)
		for _, st := range granting {
			assert.Contains(t, st.Condition["StringLike"], prefix+"nomad-autoscaler:pool", st.Sid)
			// A root volume has the pool's tag, but no ordinal.
			if !slices.Equal(st.Resource, []string{"arn:*:ec2:*:*:instance/*"}) {
				assert.Contains(t, st.Condition["StringLike"], prefix+"nomad-autoscaler:ordinal", st.Sid)
			}
			if action == "ec2:CreateVolume" {
				assert.Equal(t, []string{"true"}, st.Condition["Bool"]["ec2:Encrypted"], st.Sid)
			}
		}
	}
}

// sdkInput finds the calls that a client makes, by the types of their inputs.
var sdkInput = regexp.MustCompile(`\b(ec2|elb|asg|pricing)\.(\w+)Input\b`)

func TestThePoliciesGrantEveryCallThatTheCodeMakes(t *testing.T) {
	services := map[string]string{
		"ec2":     "ec2",
		"elb":     "elasticloadbalancing",
		"asg":     "autoscaling",
		"pricing": "pricing",
	}
	var calls []string
	clients := os.DirFS(filepath.Join(root, "cloud"))
	require.NoError(t, fs.WalkDir(clients, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(clients, path)
		for _, match := range sdkInput.FindAllStringSubmatch(string(source), -1) {
			calls = append(calls, services[match[1]]+":"+match[2])
		}
		return err
	}))

	require.NotEmpty(t, calls)
	granted := lo.FlatMap(exampleStatements(t), func(st statement, _ int) []string { return st.Action })
	assert.Subset(t, granted, lo.Uniq(calls))
}
