package spec

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// policy returns the least that a policy needs, with the given keys and values.
func policy(pairs ...string) map[string]string {
	config := map[string]string{
		"aws_pool_name":       "workers",
		"aws_launch_template": "client",
		"aws_subnet_ids":      "subnet-a",
	}
	for i := 0; i < len(pairs); i += 2 {
		config[pairs[i]] = pairs[i+1]
	}
	return config
}

func mustParse(t *testing.T, config map[string]string) Spec {
	t.Helper()
	s, _, err := Parse(config)
	require.NoError(t, err)
	return s
}

// numbered returns n items made from format, with commas between them.
func numbered(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestDefaults(t *testing.T) {
	s, warnings, err := Parse(policy())
	require.NoError(t, err)
	assert.Empty(t, warnings)
	assert.Equal(t, Spec{
		Pool:           "workers",
		Template:       "client",
		Version:        "$Default",
		Subnets:        []string{"subnet-a"},
		Markets:        []cloud.Market{cloud.OnDemand},
		Selector:       scaleutils.LeastBusy,
		DrainDeadline:  15 * time.Minute,
		FitCheck:       true,
		ProtectBatch:   true,
		JoinTimeout:    10 * time.Minute,
		MaxSurge:       Amount{Number: 10, Percent: true},
		WindowTimeZone: "UTC",
		IdleTime:       5 * time.Minute, DataVolume: cloud.VolumeSettings{Type: "gp3", Device: "/dev/sdf"},
	}, s)
}

const webGroup = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/Web/73e2d6bc24d8a067"

// Each row changes one key from its default, and names the one field that follows.
var everyKey = []struct {
	key, value, field string
	want              any
}{
	{"aws_pool_name", "Büro 1", "Pool", "Büro 1"},
	{"aws_launch_template", "lt-0a1b2c3d4e5f6a7b8", "Template", "lt-0a1b2c3d4e5f6a7b8"},
	{"aws_launch_template_version", "3", "Version", "3"},
	{"aws_subnet_ids", "subnet-b,subnet-a", "Subnets", []string{"subnet-b", "subnet-a"}},
	{"aws_instance_types", "m7i-flex.large,c5.metal", "Types", []string{"m7i-flex.large", "c5.metal"}},
	{"aws_instance_vcpus", "2-16", "VCPUs", Range{2, 16}},
	{"aws_instance_memory_gib", "0.5", "MemoryGiB", Range{0.5, 0.5}},
	{"max_vcpus", "400", "MaxVCPUs", 400},
	{"max_hourly_cost", "12.50", "MaxHourlyCost", 12.5},
	{"min_job_priority", "40", "MinPriority", 40},
	{"aws_capacity_types", "spot,on-demand", "Markets", []cloud.Market{cloud.Spot, cloud.OnDemand}},
	{"aws_tags", "b=x=y,Name=,a=1", "Tags", cloud.Tags{
		{Key: "Name"},
		{Key: "a", Value: "1"},
		{Key: "b", Value: "x=y"},
	}},
	{"aws_target_group_arns", webGroup, "TargetGroups", []string{webGroup}},
	{"aws_data_volume_size", "100", "DataVolume", cloud.VolumeSettings{SizeGiB: 100, Type: "gp3", Device: "/dev/sdf"}},
	{"aws_allocation_strategy", "lowest-price", "LowestPrice", true},
	{"aws_on_demand_base", "2", "OnDemandBase", 2},
	{"consolidate", "true", "Consolidate", true},
	{"node_idle_time", "90s", "IdleTime", 90 * time.Second},
	{"spare_nodes", "20%", "Spare", Amount{Number: 20, Percent: true}},
	{"spare_for", "default/web/app=3", "SpareFor", []SpareFor{
		{nomad.TaskGroupID{Job: nomad.JobID{Namespace: "default", Name: "web"}, Name: "app"}, 3},
	}},
	{"node_finish_batch", "true", "FinishBatch", true},
	{"node_class", "Web", "NodeClass", "Web"},
	{"datacenter", "dc1", "Datacenter", "dc1"},
	{"node_pool", "gpu", "NodePool", "gpu"},
	{"node_selector_strategy", "highest_ordinal", "Selector", scaleutils.HighestOrdinal},
	{"node_drain_deadline", "1h30m", "DrainDeadline", 90 * time.Minute},
	{"node_drain_ignore_system_jobs", "true", "IgnoreSystemJobs", true},
	{"node_purge", "true", "Purge", true},
	{"node_filter_ignore_init", "true", "IgnoreInit", true},
	{"node_filter_ignore_drain", "true", "IgnoreDrain", true},
	{"node_filter_ignore_ineligible", "true", "IgnoreIneligible", true},
	{"node_fit_check", "false", "FitCheck", false},
	{"node_protect_batch", "false", "ProtectBatch", false},
	{"node_disposable_volumes", "cache, data[0]", "DisposableVolumes", VolumeNames{"cache", "data[0]"}},
	{"node_join_timeout", "0", "JoinTimeout", time.Duration(0)},
	{"min_count", "10000", "MinCount", 10000},
	{"min_per_zone", "2", "MinPerZone", 2},
	{"replace_drifted", "true", "ReplaceDrifted", true},
	{"node_max_age", "30d", "MaxAge", 720 * time.Hour},
	{"zone_rebalance", "true", "Rebalance", true},
	{"max_surge", "2", "MaxSurge", Amount{Number: 2}},
	{"dry-run", "true", "DryRun", true},
}

func TestEachKeySetsItsOwnFieldAndShowsInDiff(t *testing.T) {
	require.Len(t, everyKey, reflect.TypeFor[Spec]().NumField()-lo.CountBy(new(Spec).keys(), func(k key) bool {
		needsAnother := strings.HasPrefix(k.name, keyWindow) || k.name == keyExcludedTypes
		return k.groupOnly || needsAnother
	}))
	base := mustParse(t, policy())
	assert.Empty(t, base.Diff(mustParse(t, policy())))
	for _, row := range everyKey {
		want := base
		reflect.ValueOf(&want).Elem().FieldByName(row.field).Set(reflect.ValueOf(row.want))
		got := mustParse(t, policy(row.key, row.value))
		assert.Equal(t, want, got, row.key)
		assert.Equal(t, []string{row.key}, base.Diff(got))
	}
}

func TestPaddingAndQuotesChangeNoValue(t *testing.T) {
	for _, row := range everyKey {
		if row.key == "dry-run" {
			continue
		}
		for _, format := range []string{" %s\t", "%s\r\n", `"%s"`, "'%s'", "“%s”", "\ufeff%s\u00a0", ` " %s " `} {
			typed := fmt.Sprintf(format, row.value)
			want := mustParse(t, policy(row.key, row.value))
			assert.Equal(t, want, mustParse(t, policy(row.key, typed)), "%s = %q", row.key, typed)
		}
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for _, row := range []struct {
		key, plain string
		typed      []string
	}{
		{"node_purge", "true", []string{"True", "TRUE", "1", "yes", "on"}},
		{"node_fit_check", "false", []string{"False", "FALSE", "0", "no", "off"}},
		{"node_fit_check", "true", []string{"", " "}},
		{"dry-run", "false", []string{"", "False", "no"}},
		{"node_drain_deadline", "36h", []string{"1d12h", "1D 12H", "36 h", "2160m"}},
		{"aws_launch_template_version", "$Latest", []string{"$latest", "Latest", "$LATEST"}},
		{"aws_launch_template_version", "$Default", []string{"", "default"}},
		{"aws_launch_template_version", "3", []string{"03"}},
		{"aws_subnet_ids", "subnet-a,subnet-b", []string{
			"subnet-a, subnet-b", "subnet-a,subnet-b,", "subnet-a,subnet-b,subnet-a", "subnet-a subnet-b",
			"subnet-a,\r\nsubnet-b\r\n", "SUBNET-A,,subnet-b", "[subnet-a subnet-b]",
			`["subnet-a", "subnet-b"]`, `"subnet-a","subnet-b"`,
		}},
		{"aws_target_group_arns", webGroup, []string{webGroup + ",\r\n" + webGroup, `["` + webGroup + `"]`}},
		{"aws_capacity_types", "spot,on-demand", []string{
			"Spot, On-Demand", "spot,on_demand", "spot,ondemand", "spot, on demand",
		}},
		{"aws_tags", "a=1,b=two words", []string{
			"b = two words, a = 1,", "a=1\r\nb=two words\r\n", `a="1",b='two words',a=1`,
		}},
		{"node_selector_strategy", "empty_ignore_system", []string{"Empty_Ignore_System", "empty-ignore-system"}},
		{"max_surge", "25%", []string{"25 %"}},
	} {
		for _, typed := range row.typed {
			want := mustParse(t, policy(row.key, row.plain))
			assert.Equal(t, want, mustParse(t, policy(row.key, typed)), "%s = %q", row.key, typed)
		}
	}
}

func TestAMistakeNamesKeyValueAndFix(t *testing.T) {
	for _, row := range []struct {
		key, fix string
		values   []string
	}{
		{"aws_pool_name", "wildcards", []string{"web*", "web?", `web\1`}},
		{"aws_pool_name", "at most 200 characters", []string{strings.Repeat("é", 201)}},
		{"aws_pool_name", "invisible character", []string{"a\nb", "a\x1b[2J", "a\u200bb", "a\xffb"}},
		{"aws_launch_template", "its name", []string{"my template", "ab", "web*"}},
		{"aws_launch_template_version", `"$Latest"`, []string{"0", "-1", "v3", "3.5", "newest"}},
		{"aws_subnet_ids", "subnet-0a1b2c3d,", []string{",", "[]", "sg-123", "subnet-a;subnet-b", "subnet-*"}},
		{"aws_subnet_ids", "at most 50", []string{numbered("subnet-%d", 51)}},
		{"aws_target_group_arns", ":targetgroup/web/", []string{
			"web",
			"arn:aws:elasticloadbalancing:eu-west-1:123456789012:loadbalancer/app/web/73e2d6bc24d8a067",
		}},
		{"aws_target_group_arns", "at most 50", []string{numbered(webGroup[:len(webGroup)-2]+"%02d", 51)}},
		{"aws_instance_types", "m7i.large", []string{"large", "m5.?", "m5.large/m6.large"}},
		{"aws_instance_types", "at most 50", []string{numbered("m%d.large", 51)}},
		{"aws_capacity_types", `"spot,on-demand"`, []string{"reserved", "spot,cheap"}},
		{"aws_tags", "key=value", []string{"team", "=x", "team:data", "owners=a,b"}},
		{"aws_tags", "reserved", []string{"aws:x=1", "AWS:x=1", "nomad-autoscaler:pool=other"}},
		{"aws_tags", "two values", []string{"a=1,a=2"}},
		{"aws_tags", "too long", []string{strings.Repeat("k", 129) + "=v", "k=" + strings.Repeat("v", 257)}},
		{"aws_tags", "at most 37", []string{numbered("k%d=v", 38)}},
		{
			"node_selector_strategy",
			"least_busy, empty, empty_ignore_system, newest_create_index, oldest_create_index, highest_ordinal",
			[]string{"random"},
		},
		{"node_drain_deadline", `write "300s" for seconds`, []string{"300"}},
		{"node_drain_deadline", `"1h30m"`, []string{"5 min", "1 5m", "1.5d", "soon", "1,5h"}},
		{"node_drain_deadline", "out of range", []string{"-1s", "3651d", "1d-1h", "2000000h"}},
		{"node_max_age", "months or minutes", []string{"1M"}},
		{"node_purge", `"true" or "false"`, []string{"maybe", "2"}},
		{"min_count", "from 0 to 10000", []string{"-1", "1.5", "1,000", "10001", "three"}},
		{"max_surge", `"100%"`, []string{"101%", "-1", "0.5", "%"}},
		{"dry-run", `dry-run = "true"`, []string{"True", "TRUE", "1", "yes", " true", `"true"`, "ture"}},
	} {
		for _, value := range row.values {
			_, _, err := Parse(policy(row.key, value))
			assert.ErrorContains(t, err, row.key+" = "+quote(value)+": ")
			assert.ErrorContains(t, err, row.fix)
		}
	}
}

func TestValuesAtTheLimitsAreAccepted(t *testing.T) {
	s := mustParse(t, policy("aws_pool_name", strings.Repeat("é", 200), "aws_subnet_ids", numbered("subnet-%d", 50),
		"aws_tags", numbered("k%d=v", 36)+","+strings.Repeat("é", 128)+"="+strings.Repeat("é", 256),
		"node_max_age", "3650d", "max_surge", "100%"))
	assert.Len(t, s.Subnets, 50)
	assert.Len(t, s.Tags, 37)
}

func TestUnfilledValuesAreRefused(t *testing.T) {
	unfilled := []string{"", " ", `""`, "<no value>", "{{ .x }}", "[[ x ]]", "${var.x}", "prod-<no value>"}
	for _, name := range []string{"aws_pool_name", "aws_launch_template", "aws_subnet_ids"} {
		for _, value := range unfilled {
			_, _, err := Parse(policy(name, value))
			require.Error(t, err, "%s = %q", name, value)
			assert.Regexp(t, "^"+name+"( is missing or empty| = .* not filled in)", err.Error())
		}
	}
}

func TestAnUnknownKeySuggestsTheNearest(t *testing.T) {
	for typed, want := range map[string]string{
		"dry_run":                 `did you mean "dry-run"?`,
		"DryRun":                  `did you mean "dry-run"?`,
		"nomad_selector_strategy": `did you mean "node_selector_strategy"?`,
		"subnet_ids":              `did you mean "aws_subnet_ids"?`,
		"tags":                    `did you mean "aws_tags"?`,
		"aws_instance_type":       `did you mean "aws_instance_types"?`,
		"colour":                  "remove it",
		"aws_region":              "move it to the target block of the agent's config",
		"aws_secret_access_key":   "move it to the target block of the agent's config",
	} {
		_, _, err := Parse(policy(typed, "hunter2"))
		require.ErrorContains(t, err, typed)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestKeysThatTheAgentAddsAreAccepted(t *testing.T) {
	config := policy("_nomad_autoscaler_grpc_timeout", "3s",
		"Namespace", "default", "Job", "web", "Group", "app", "Task", "server")
	assert.Equal(t, mustParse(t, policy()), mustParse(t, config))
	assert.Equal(t, 3*time.Second, StatusTimeout(config))
	for _, useless := range []string{"", "0s", "soon"} {
		assert.Equal(t, 7500*time.Millisecond, StatusTimeout(policy("_nomad_autoscaler_grpc_timeout", useless)))
	}
}

func TestResemblesGoesByTheRequiredKeys(t *testing.T) {
	assert.True(t, HasRequiredKey(map[string]string{"aws_launch_template": "client"}))
	assert.False(t, HasRequiredKey(map[string]string{"aws_asg_name": "workers", "node_class": "workers"}))
}

func TestWarnings(t *testing.T) {
	for _, row := range []struct{ key, value, advice string }{
		{"aws_asg_name", "workers", "remove one of the two"},
		{"retry_attempts", "15", "remove it"},
		{"scale_in_protection", "true", "scale_in_protected"},
		{"ignore_asg_events", "true", "node_filter_ignore_init"},
		{"node_class", "web ", `write "web"`},
		{"node_max_age", "6m", "after only 6m0s"},
	} {
		_, warnings, err := Parse(policy(row.key, row.value))
		require.NoError(t, err)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], row.key)
		assert.Contains(t, warnings[0], row.advice)
	}
}

func TestCombineListsTenCausesOnOneLine(t *testing.T) {
	require.NoError(t, Combine(nil))
	require.NoError(t, Combine([]error{nil}))
	assert.Empty(t, Causes(nil))
	assert.EqualError(t, Combine([]error{nil, errors.New("a\nb")}), "a b")
	assert.EqualError(t, Combine([]error{errors.New("a"), errors.New("b")}), "2 errors: (1) a (2) b")

	var errs []error
	for i := range 13 {
		errs = append(errs, fmt.Errorf("cause-%d", i+1))
	}
	err := Combine([]error{Combine(errs[:5]), Combine(errs[5:])})
	assert.Regexp(t, `^13 errors: \(1\) cause-1 .* \(10\) cause-10 \(and 3 more\)$`, err.Error())
	assert.ErrorIs(t, err, errs[12])
	assert.Equal(t, errs, Causes(err))
}

func TestAnyInputGivesShortPrintableMessages(t *testing.T) {
	names := rapid.String()
	for _, row := range everyKey {
		names = rapid.OneOf(names, rapid.Just(row.key))
	}
	rapid.Check(t, func(t *rapid.T) {
		config := policy()
		values := rapid.OneOf(rapid.String(), rapid.StringN(500, 600, -1))
		maps.Copy(config, rapid.MapOf(names, values).Draw(t, "config"))
		_, messages, err := Parse(config)
		for _, cause := range Causes(err) {
			messages = append(messages, cause.Error())
		}
		for _, message := range messages {
			assert.Less(t, len(message), 3000)
			assert.False(t, strings.ContainsFunc(message, unicode.IsControl), "%q", message)
		}
	})
}

func TestSurgeRoundsAShareUp(t *testing.T) {
	assert.Equal(t, 1, Amount{Number: 10, Percent: true}.Of(10))
	assert.Equal(t, 2, Amount{Number: 10, Percent: true}.Of(11))
	assert.Equal(t, 0, Amount{Percent: true}.Of(11))
	assert.Equal(t, 3, Amount{Number: 3}.Of(100))
}
