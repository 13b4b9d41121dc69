package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/report"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

func TestAFailingRolloutShowsEverywhere(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1, 1)
	sh := newShell(t, w)
	address := rig.FreeAddress(t)
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	p := &rig.Pool{
		World:  w,
		T:      t,
		Plugin: w.StartPlugin("metrics_address", address),
		Target: w.Policy("replace_drifted", "true"),
	}
	file := sh.policy(p.Target)
	served := func(series ...string) (body string) {
		t.Helper()
		for _, one := range series {
			p.Until("the gauge "+one, func() bool {
				_, body = get(t, "http://"+address+"/metrics")
				return regexp.MustCompile("(?m)^aws_ec2_" + one + "$").MatchString(body)
			})
		}
		return body
	}

	p.Scale(3)
	p.SettleAt(1, 1, 1)
	assert.Len(t, p.Plugin.Log.Lines("cannot serve the gauges"), 1)
	require.NoError(t, taken.Close())
	served(
		`ready{pool="workers"} 1`,
		`instances{market="on-demand",pool="workers",state="serving",zone="us-east-1c"} 1`,
		`actions_total{action="launch",.*result="done"} 1`,
		`hourly_cost{currency="USD",.*} 0\.\d+`,
		`oldest_removal_seconds{.*} 0`,
	)
	status, _ := get(t, "http://"+address+"/debug/pprof/")
	assert.Equal(t, http.StatusNotFound, status)
	sh.run(0, "status", "-detailed-exitcode", file)

	p.Set("node_join_timeout", "2s")
	file = sh.policy(p.Target)
	w.HoldSuccessors()
	w.EC2.SetDefaultVersion(fakeec2.TemplateName, w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData()))
	w.Submit(rig.Service("huge", 2, 100, 1<<20))
	p.UntilLogged("terminated instance", "reason=successor-failed")
	body := served(
		`instances_due{pool="workers",reason="drifted"} 3`,
		`attention{pool="workers",reason="backing-off"} 1`,
		`waiting_allocations{.*} 2`,
	)
	assert.NotRegexp(t, `i-[0-9a-f]{8}|huge`, body, "no label is unbounded")
	logged := p.Plugin.Log.String()
	assert.Regexp(t,
		`due for replacement: pool=workers name=workers-\d instance=i-\S+ zone=\S+ node=\S+ detail=`,
		logged,
	)

	sh.run(0, "status", file)
	out := sh.run(2, "status", "-detailed-exitcode", file).stdout
	assert.Regexp(t, `(?s)Needs attention.*version 2.*job huge waits`, out)
	assert.Contains(t, sh.run(0, "plan", file).stdout, "no instance from version 2")
	assert.Contains(t, sh.run(0, "pools").stdout, "terminated as a successor that never joined: i-")

	// The operator rolls the default back.
	w.EC2.SetDefaultVersion(fakeec2.TemplateName, 1)
	assert.NotContains(t, sh.run(0, "check", file).stdout, "the latest is")

	w.EC2.Deny("DescribeInstances")
	served(`read_failing{pool="workers",read="pool"} 1`, `ready{pool="workers"} 0`)
}

func TestTheAgentsJSONLogHasEachFieldOfALine(t *testing.T) {
	ways := map[string]rig.AgentOptions{
		"flag":   {Flags: []string{"-log-json"}},
		"config": {Config: "log_json = true\n" + agentConfig},
	}
	for name, opts := range ways {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t, rig.WorldOptions{})
			node := w.Populate(1)[0]
			opts.Policies = map[string]string{"workers": rig.FixedPolicy(0, w.Policy())}
			agent := w.StartAgent(opts)
			rig.Wait(t, "the drain", func() bool { return agent.Log.Has(`"@message":"draining node"`) })

			type fields struct{ Pool, Instance, Node, Reason string }
			var line fields
			require.NoError(t, json.Unmarshal([]byte(agent.Log.Lines(`"@message":"draining node"`)[0]), &line))
			assert.Equal(t, fields{rig.PoolName, node.InstanceID, node.ID, "surplus"}, line)
		})
	}
}

func TestPoolsNeedsNeitherAPolicyNorNomad(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	sh := newShell(t, w)
	sh.env = append(sh.env, "NOMAD_ADDR=http://127.0.0.1:1")
	assert.Contains(t, sh.run(0, "pools").stdout, "No instance in us-east-1 has the tag")

	w.Retire(w.Populate(3, 1)[0])
	w.EC2.AddInstance(fakeec2.Instance{Market: fakeec2.Spot, Tags: map[string]string{cloud.TagPool: "batch"}})
	w.EC2.AddInstance(fakeec2.Instance{Tags: map[string]string{cloud.TagName: "bastion"}})
	ended := w.EC2.AddInstance(fakeec2.Instance{
		Tags: map[string]string{cloud.TagPool: "ended", cloud.TagReplaces: "i-1"},
	})
	w.EC2.Terminate(ended.ID)
	const table = `workers +us-east-1 +4 +a:3 b:1 +on-demand:4 +direct\n` +
		` +waiting to be retired: i-\w+\n` +
		` +its zones are uneven\n` +
		`batch +us-east-1 +1 +a:1 +spot:1 +direct\n$`
	assert.Regexp(t, table, sh.run(0, "pools").stdout)

	var document struct{ Pools []report.Pool }
	require.NoError(t, json.Unmarshal([]byte(sh.run(0, "pools", "-json").stdout), &document))
	assert.Equal(t, report.Pool{
		Name:     "batch",
		Region:   "us-east-1",
		View:     report.Direct,
		Size:     1,
		Zones:    map[string]int{"us-east-1a": 1},
		Markets:  map[string]int{"spot": 1},
		Warnings: []string{},
	}, document.Pools[1])
	assert.Empty(t, w.EC2.Writes())
}

func TestAWindowHoldsDriftBackButNotTheRetireTag(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(1, 1)
	w.EC2.SetDefaultVersion(fakeec2.TemplateName, w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData()))
	opens := time.Now().UTC().Add(3 * time.Hour).Truncate(time.Hour)
	p := w.Manage(
		"replace_drifted", "true",
		"replace_window", fmt.Sprintf("0 %d * * *", opens.Hour()),
		"replace_window_duration", "1h",
	)
	sh := newShell(t, w)

	w.Retire(nodes[0])
	p.UntilGone(nodes[0])
	p.UntilLogged("reason=outside-window")
	assert.Len(t, w.Successors(), 1)
	assert.Contains(t, sh.run(0, "status", "-detailed-exitcode", sh.policy(p.Target)).stdout, opens.Format("15:04"))

	p.Set("replace_window_duration", "23h")
	p.UntilGone(nodes[1])
}

func TestStatusShowsAStrangersLoadAndWhenANoticeEndsAWait(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	stranger := w.Add(fakeec2.Instance{
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName, "aws:autoscaling:groupName": "old"},
	})
	stranger.Host(rig.Service("db", 1, 1000, 4096))
	doomed := w.Add(fakeec2.Instance{
		Template: fakeec2.TemplateName,
		Market:   fakeec2.Spot,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName},
	})
	doomed.Host(rig.Batch("report", 1, 100, 100))
	p := w.Manage("aws_capacity_types", "spot")
	sh := newShell(t, w)
	w.EC2.Reclaim(doomed.InstanceID, 2*time.Minute)
	p.Until("the drain", func() bool { return len(w.Draining()) > 0 })

	out := sh.run(0, "status", sh.policy(p.Target)).stdout
	assert.Regexp(t, stranger.InstanceID+` .* foreign .* 25% +50%`, out)
	_, ofDoomed, _ := strings.Cut(out, doomed.InstanceID)
	ends, err := time.Parse(time.RFC3339, regexp.MustCompile(`20\S+Z`).FindString(ofDoomed))
	require.NoError(t, err)
	assert.WithinRange(t, ends, time.Now(), time.Now().Add(2*time.Minute))
}

func TestStatusCallsForAPersonWhenThePolicyIsInTheWay(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)
	w.Submit(rig.Service("web", 3, 100, 5000))
	sh := newShell(t, w)
	sh.write("agent.hcl", agentConfig)
	status := func(code int, policies string) result {
		sh.write("policies/a.hcl", policies)
		return sh.run(code, "status", "-detailed-exitcode", "-config", "agent.hcl", "policies")
	}
	sound := rig.PolicyFile(1, 9, rig.DemandCheck(rig.PoolName), w.Policy())

	status(0, sound)
	capped := strings.Replace(sound, "= 9", "= 1", 1)
	assert.Contains(t, status(2, capped).stdout, "work waits for 3 instances, and max = 1")
	badQuery := strings.Replace(cpuCheck, "percentage", "node_percentage", 1)
	assert.Contains(t, status(2, rig.PolicyFile(1, 9, badQuery, w.Policy())).stdout, "rejects the query")

	sh.write("policies/b.hcl", rig.FixedPolicy(1, w.Policy("min_count", "1")))
	assert.Contains(t, status(2, sound).stdout, "stops its upkeep")

	sh.write("policies/b.hcl", "scaling {")
	out := status(1, sound)
	assert.Contains(t, out.stdout, `Pool "workers" has 1 instance`)
	assert.Contains(t, out.stderr, "policies/b.hcl")
}

func TestEachCommandNamesAnotherClustersInstances(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)
	w.HoldSuccessors()
	theirs := w.EC2.AddInstance(fakeec2.Instance{
		Template: fakeec2.TemplateName,
		Tags: map[string]string{
			cloud.TagPool:    rig.PoolName,
			cloud.TagCluster: "0badc0de",
			cloud.TagNode:    "their-node",
		},
	})
	sh := newShell(t, w)
	file := sh.policy(w.Policy())

	for _, args := range [][]string{{"status", file}, {"check", file}, {"pools"}} {
		said := strings.Join(strings.Fields(sh.run(0, args...).stdout), " ")
		assert.Regexp(t, `another cluster[^:]*: `+theirs.ID, said, args[0])
	}
}
