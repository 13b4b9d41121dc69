package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/plugin/report"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// growingCheck finds any pool of the class too busy.
const growingCheck = `
    check "cpu" {
      query = "percentage-allocated_cpu"
      strategy "target-value" { target = 1 }
    }`

// Each policy has a pool of one instance that should grow to two. The test runs check on every policy, and then
// lets the real agent show which of them scale.
func TestCheckFaultsJustThePoliciesThatTheAgentNeverScales(t *testing.T) {
	const query, strategy = `"percentage-allocated_cpu"`, `strategy "target-value" { target = 1 }`
	// Each value lists the edits to a sound policy file, as pairs of old and new text.
	scaled := map[string][]string{
		"short-query": nil,
		"whole-query": {query, `"node_percentage-allocated_cpu/workers/class"`},
		"memory":      {query, `"percentage-allocated_memory"`},
		"fixed":       {"query = " + query, "", strategy, `strategy "fixed-value" { value = 2 }`},
		"threshold":   {strategy, "strategy \"threshold\" {\nlower_bound = 1\ndelta = 1\nwithin_bounds_trigger = 1\n}"},
		"crlf":        {"\n", "\r\n"},
		"up-and-down": nil,
	}
	stuck := map[string][]string{
		"half-a-query":     {query, `"node_percentage-allocated_cpu"`},
		"unknown-resource": {query, `"percentage-allocated_disk"`},
		"instant":          {"query =", "query_window = \"instant\"\nquery ="},
		"no-query":         {"query = " + query, ""},
		"unknown-source":   {"query =", "source = \"prometheus\"\nquery ="},
		"unknown-strategy": {`"target-value"`, `"target_value"`},
		"no-target-value":  {"target = 1", ""},
		"wordy-target":     {"target = 1", `target = "70%"`},
		"no-bounds":        {strategy, `strategy "threshold" { delta = 1 }`},
		"not-enabled":      {"enabled = true", ""},
		"min-above-max":    {"min     = 1", "min = 3"},
		"bad-cooldown":     {`cooldown            = "1s"`, `cooldown = "1d"`},
		"bad-on-error":     {"query =", "on_error = \"retry\"\nquery ="},
		"unknown-target":   {`target "aws-ec2"`, `target "aws_ec2"`},
		"no-class":         {`node_class = "workers"`, ""},
		"five-points":      {strategy, "strategy \"threshold\" {\nlower_bound = 1\ndelta = 1\n}"},
		"spaced-class":     {`node_class = "workers"`, `node_class = "workers "`},
		"unknown-class":    {query, `"node_percentage-allocated_cpu/worker/class"`},
		"unknown-type":     {"enabled = true", "enabled = true\ntype = \"Cluster\""},
		"bad-neighbour": {
			"scaling ",
			"scaling \"other\" {\nmax = 1\npolicy {\ncooldown = \"1d\"\ntarget \"nomad-target\" {}\n}\n}\nscaling ",
		},
		"misspelt-key": {"aws_subnet_ids", "aws_subnets"},
	}

	w := rig.NewWorld(t, rig.WorldOptions{})
	sh := newShell(t, w)
	files := map[string]string{}
	for name, edit := range lo.Assign(scaled, stuck) {
		w.Add(fakeec2.Instance{Template: fakeec2.TemplateName, Tags: map[string]string{cloud.TagPool: name}})
		sound := rig.PolicyFile(1, 2, growingCheck, w.Policy("aws_pool_name", name))
		files[name] = strings.NewReplacer(edit...).Replace(sound)
	}
	files["up-and-down"] += strings.Replace(files["up-and-down"], `scaling "up-and-down"`, `scaling "down"`, 1)
	w.Run(rig.System("load", 1000, 2000))
	w.HoldBack(func(fakeec2.Instance) bool { return true })
	sh.write("agent.hcl", agentConfig)
	for name, text := range files {
		faulted := sh.command("check", "-config", "agent.hcl", sh.write(name+".hcl", text)).Run() != nil
		assert.Equal(t, lo.HasKey(stuck, name), faulted, "whether check faults %s", name)
	}

	// The witness is a policy whose query fails at every evaluation, so the log has a line for each evaluation.
	witness := rig.PolicyFile(1, 2, growingCheck, w.Policy("aws_pool_name", "witness"))
	files["witness"] = strings.Replace(witness, query, `"witness"`, 1)
	// With this many policies, the first calls of Status need more time than the rig's interval gives them.
	files = lo.MapValues(files, func(text, _ string) string {
		return strings.ReplaceAll(text, `interval = "2s"`, `interval = "5s"`)
	})
	agent := w.StartAgent(rig.AgentOptions{Config: agentConfig, Policies: files})
	grown := func() []string {
		sizes := lo.CountValuesBy(w.EC2.Live(), func(i fakeec2.Instance) string { return i.Tags[cloud.TagPool] })
		return lo.Keys(lo.PickByValues(sizes, []int{2}))
	}
	rig.Wait(t, "the sound policies to scale", func() bool { return lo.Every(grown(), lo.Keys(scaled)) })
	evaluations := func() int { return len(agent.Log.Lines("witness", "query")) }
	before := evaluations()
	rig.Wait(t, "more evaluations", func() bool { return evaluations() >= before+3 })
	assert.ElementsMatch(t, lo.Keys(scaled), grown())
}

func TestTheCommandsFindThePoliciesWhereTheAgentDoes(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{Nomad: rig.NomadOptions{ACL: true}})
	w.Populate(1)
	block := func(label string, content map[string]any) []map[string]any {
		return []map[string]any{{label: []map[string]any{content}}}
	}
	job := rig.Service("holder", 1, 100, 100)
	target := lo.MapValues(w.Policy("aws_pool_name", "stored"), func(v, _ string) any { return v })
	strategy := block("fixed-value", map[string]any{"value": 1})
	job.TaskGroups[0].Scaling = &api.ScalingPolicy{
		Enabled: new(true),
		Min:     new(int64(1)),
		Max:     new(int64(2)),
		Policy: map[string]any{
			"evaluation_interval": "3s",
			"target":              block("aws-ec2", target),
			"check":               block("fixed", map[string]any{"strategy": strategy}),
		},
	}
	w.Run(job)
	sh := newShell(t, w)
	sh.write("policies/workers.hcl", rig.FixedPolicy(1, w.Policy()))
	pools := func(config string) []string {
		sh.write("agent.hcl", agentConfig+config)
		entries := sh.entries(0, "status", "-config", "agent.hcl")
		return lo.Map(entries, func(e report.Entry, _ int) string { return e.Status.Pool })
	}
	const folder = "policy {\ndir = \"policies\"\n%s\n}"

	assert.Equal(t, []string{"workers", "stored"}, pools(fmt.Sprintf(folder, "")))
	assert.Equal(t, []string{"workers"}, pools(fmt.Sprintf(folder, `source "nomad" { enabled = false }`)))
	assert.Equal(t, []string{"stored"}, pools(""))

	w.StartAgent(rig.AgentOptions{})
	rig.Wait(t, "the agent to run the job's policy", func() bool {
		return slices.ContainsFunc(w.EC2.Live(), func(i fakeec2.Instance) bool {
			return i.Tags[cloud.TagPool] == "stored"
		})
	})

	sh.env = append(sh.env, "NOMAD_TOKEN="+w.NewToken("files-only", mayDrain+mayReadJobs))
	assert.Equal(t, []string{"workers"}, pools(fmt.Sprintf(folder, "")))
	sh.env = append(sh.env, "NOMAD_TOKEN=")
	assert.Contains(t, sh.run(1, "status", "policies").stderr, "set NOMAD_TOKEN")
}

func TestAPausedPoolFinishesItsRemovalAndDoesNothingElse(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(1, 1)
	nodes[0].Host(rig.Service("db", 1, 100, 100))
	release := w.Misbehave(rig.SlowToStop, rig.OnNode(nodes[0].ID))
	policy := rig.FixedPolicy(1, w.Policy("node_selector_strategy", "oldest_create_index", "min_count", "1"))
	proxy := w.StartProxy()
	agent := w.StartAgent(rig.AgentOptions{
		Policies:     map[string]string{"workers": policy},
		PluginConfig: map[string]string{"nomad_address": proxy.Addr},
	})
	rig.Wait(t, "the drain", func() bool {
		return agent.Log.Has("external_plugin.aws-ec2: draining node: pool=workers name=")
	})

	agent.WritePolicy("workers", strings.Replace(policy, "enabled = true", "enabled = false", 1))
	agent.Reload()
	rig.Wait(t, "the agent to drop the policy", func() bool { return agent.Log.Has("stopping", "policy") })
	// The last evaluation asked for upkeep, which runs when the plugin next looks at the removal. Let that pass.
	proxy.Reset()
	rig.Wait(t, "further looks", func() bool { return proxy.Traffic().Count("/v1/nodes") >= 3 })
	w.Retire(nodes[1])
	release()
	rig.Wait(t, "the removal to finish", func() bool { return !w.Alive(nodes[0]) })
	assert.Empty(t, w.Fleets())
}
