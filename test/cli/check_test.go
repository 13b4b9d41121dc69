package cli_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/report"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const cpuCheck = `
    check "cpu" {
      query = "percentage-allocated_cpu"
      strategy "target-value" { target = 70 }
    }`

const (
	mayDrain    = `node { policy = "write" }` + "\n"
	mayReadJobs = `namespace "*" { capabilities = ["read-job"] }` + "\n"
)

// setup describes how one case differs from a set-up in which check finds nothing.
type setup struct {
	// keys are pairs of key and value for the target block.
	keys []string
	// edit holds pairs of old and new text. They apply to the policy file and to the agent's config.
	edit []string
	// rules are the ACL rules of the Nomad token.
	rules string
	// spoil changes EC2 until the function that it returns is called.
	spoil func() func()
	// want are the findings, each as "level topic: part of the message".
	want []string
}

func (c setup) check(t *testing.T, w *rig.World) {
	t.Helper()
	sh := newShell(t, w)
	caseName := strings.Split(t.Name(), "/")[1]
	token := w.NewToken(strings.ReplaceAll(caseName, "_", "-"), cmp.Or(c.rules, mayDrain+mayReadJobs))
	sh.env = append(sh.env, "NOMAD_TOKEN="+token)
	if c.spoil != nil {
		restore := c.spoil()
		defer restore()
	}
	edit := strings.NewReplacer(c.edit...)
	sh.write("agent.hcl", edit.Replace(agentConfig))
	targetBlock := rig.With(w.Policy("min_count", "1"), c.keys...)
	sh.write("workers.hcl", edit.Replace(rig.PolicyFile(1, 9, cpuCheck, targetBlock)))

	code := 0
	if slices.ContainsFunc(c.want, func(want string) bool { return strings.HasPrefix(want, "fault") }) {
		code = 2
	}
	findings := sh.entries(code, "check", "-config", "agent.hcl", "workers.hcl")[0].Findings
	if c.want == nil {
		assert.Len(t, findings, 10+lo.Count(c.keys, "aws_target_group_arns"), "one for each topic")
	}
	findings = slices.DeleteFunc(findings, func(f report.Finding) bool { return f.Level == report.OK })
	require.Len(t, findings, len(c.want))
	for i, f := range findings {
		kind, part, _ := strings.Cut(c.want[i], ": ")
		assert.Equal(t, kind, fmt.Sprintf("%s %s", f.Level, f.Topic))
		assert.Contains(t, f.Message, part)
	}
}

func TestCheck(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{Nomad: rig.NomadOptions{ACL: true}})
	w.Populate(1, 1, 1)
	w.Play(rig.NodeSpec{Class: "edge"})
	w.EC2.AddInstance(fakeec2.Instance{
		Tags: map[string]string{cloud.TagPool: "grouped", "aws:autoscaling:groupName": "old"},
	})

	template := func(name string, edit func(*fakeec2.TemplateData)) []string {
		data := fakeec2.DefaultTemplateData()
		edit(&data)
		w.EC2.AddTemplate(name, data)
		return []string{"aws_launch_template", name}
	}
	behind := template("behind", func(*fakeec2.TemplateData) {})
	w.EC2.AddVersion("behind", fakeec2.DefaultTemplateData())
	hibernating := template("hibernating", func(d *fakeec2.TemplateData) { d.Hibernation = true })
	ssm := template("ssm", func(d *fakeec2.TemplateData) { d.Image = "resolve:ssm:/nomad/client-image" })
	placed := template("placed", func(d *fakeec2.TemplateData) { d.PlacementGroup = "rack" })
	readsTags := template("reads-tags", func(d *fakeec2.TemplateData) { d.MetadataTags = true })
	optional := func() func() {
		w.Allow("iam-policy-optional.json")
		return func() { w.Allow() }
	}
	deny := func(action string) func() func() { return func() func() { return w.EC2.Deny(action) } }
	withdraw := func(zone, name string) func() func() { return func() func() { return w.EC2.Withdraw(zone, name) } }
	zoneC := w.EC2.Zones()[2]
	ownType := fakeec2.DefaultTemplateData().Type
	withDemandCheck := func(edits ...string) []string { return append(edits, cpuCheck, rig.DemandCheck(rig.PoolName)) }
	behindBalancer := func(g fakeec2.TargetGroup, want ...string) setup {
		g.Name = cmp.Or(g.Name, "web")
		return setup{keys: []string{"aws_target_group_arns", w.EC2.AddTargetGroup(g)}, spoil: optional, want: want}
	}
	ignoreInit := []string{"node_filter_ignore_init", "true"}
	const untested = "warning iam: launching could not be tested"

	cases := map[string]setup{
		"sound":           {},
		"sound with spot": {keys: []string{"aws_capacity_types", "spot,on-demand", "aws_tags", "team=data"}},
		"not enabled":     {edit: []string{"enabled = true", ""}, want: []string{"fault policy: enabled = true"}},
		"disabled": {
			edit: []string{"enabled = true", "enabled = false"},
			want: []string{"warning policy: enabled = true"},
		},
		"scheduled": {
			edit: []string{
				"evaluation_interval",
				"schedule {\nstart = \"0 8 * * *\"\nduration = \"8h\"\n}\nevaluation_interval",
			},
			want: []string{"warning policy: move the schedule block"},
		},
		"jsonencode": {
			edit: []string{`"team=data"`, `jsonencode({ team = "data" })`},
			keys: []string{"aws_tags", "team=data"},
			want: []string{"warning policy: calls jsonencode"},
		},
		"max_count": {keys: []string{"max_count", "5"}, want: []string{"fault policy: set max"}},
		"misspelt pool": {
			keys: []string{"aws_pool_name", "wrokers"},
			want: []string{"warning iam: once it has one", `warning pool: in the pool "workers"`},
		},
		"dry run":      {keys: []string{"dry-run", "true"}, want: []string{"warning policy: only logs plans"}},
		"leftover key": {keys: []string{"aws_asg_name", "old"}, want: []string{"warning policy: aws_asg_name"}},
		"bad cooldown": {
			edit: []string{`cooldown            = "1s"`, `cooldown = "1d"`},
			want: []string{`fault policy: cooldown = "1d"`},
		},
		"no target block": {
			edit: []string{`target "aws-ec2" { driver = "aws-ec2" }`, ""},
			want: []string{"fault agent: has no target"},
		},
		"missing CA file": {
			edit: []string{
				`{ driver = "aws-ec2" }`,
				"{\ndriver = \"aws-ec2\"\nconfig = { nomad_ca-cert = \"ca.pem\" }\n}",
			},
			want: []string{"fault agent: ca.pem"},
		},
		"unknown source": {
			edit: []string{"query =", "source = \"prometheus\"\nquery ="},
			want: []string{"fault metrics: no such apm block"},
		},
		"apm fails in drain": {
			edit: []string{`node_filter_ignore_drain = "true"`, ""},
			keys: []string{"node_filter_ignore_drain", "false"},
			want: []string{"fault metrics: node_filter_ignore_drain"},
		},
		"query needs class": {keys: []string{"node_class", ""}, want: []string{"fault metrics: set node_class"}},
		"query other class": {
			edit: []string{"percentage-allocated_cpu", "node_percentage-allocated_cpu/edge/class"},
			want: []string{`warning metrics: the class "edge"`},
		},
		"query no class": {
			edit: []string{"percentage-allocated_cpu", "node_percentage-allocated_cpu/web/class"},
			want: []string{`fault metrics: no node has the class "web"`},
		},
		"min of zero": {
			edit: []string{"min     = 1", "min = 0"},
			keys: []string{"min_count", ""},
			want: []string{"fault metrics: fails on an empty pool"},
		},
		"min of zero held": {edit: []string{"min     = 1", "min = 0"}},
		"boots unseen": {
			keys: []string{"node_filter_ignore_init", "true"},
			want: []string{"warning metrics: runs the pool to max"},
		},
		"own metric": {
			edit: withDemandCheck("min     = 1", "min = 0"),
			keys: []string{"min_count", "", "node_filter_ignore_init", "true"},
		},
		"default cooldown": {
			keys: ignoreInit,
			edit: withDemandCheck(`cooldown            = "1s"`, `cooldown_on_scale_up = "1s"`),
			want: []string{
				`warning metrics: the agent's default cooldown of 5m0s also holds growth back after each scale-in; ` +
					`write cooldown = "1s"`,
			},
		},
		"slow pace": {
			edit: withDemandCheck(
				`"2s"`, `"1m"`,
				`cooldown            = "1s"`, "cooldown = \"2m\"\ncooldown_on_scale_up = \"30s\"",
			),
			want: []string{
				`warning metrics: write evaluation_interval = "10s"`,
				`warning metrics: cooldown = "2m0s" also holds growth back`,
				`warning metrics: cooldown_on_scale_up = "30s"`,
				`warning metrics: write node_filter_ignore_init = "true"`,
			},
		},
		"no apm block": {
			keys: ignoreInit,
			edit: withDemandCheck(`apm "aws-ec2"`, `apm "other"`),
			want: []string{`fault metrics: add one, with driver = "aws-ec2" and args = ["apm"]`},
		},
		"no apm argument": {
			keys: ignoreInit,
			edit: withDemandCheck(`args   = ["apm"]`, ""),
			want: []string{`fault metrics: add args = ["apm"]`},
		},
		"apm elsewhere": {
			keys: ignoreInit,
			edit: withDemandCheck(`args   = ["apm"]`, "args = [\"apm\"]\nconfig = { aws_region = \"eu-west-1\" }"),
			want: []string{"fault metrics: the pool is in us-east-1"},
		},
		"needs of another": {
			edit: []string{cpuCheck, rig.DemandCheck("batch")},
			want: []string{`fault metrics: write query = "needed_nodes/workers"`},
		},
		"needs of nomad-apm": {
			edit: []string{"percentage-allocated_cpu", "needed_nodes/workers"},
			want: []string{"fault metrics: set its source"},
		},
		"needs multiplied": {
			keys: ignoreInit,
			edit: []string{
				`query = "percentage-allocated_cpu"`,
				"source = \"aws-ec2\"\nquery = \"needed_nodes/workers\"",
			},
			want: []string{"fault metrics: pass-through"},
		},
		"sizes unknown": {
			keys:  ignoreInit,
			edit:  withDemandCheck(),
			spoil: deny("DescribeInstanceTypes"),
			want:  []string{"warning iam: ec2:DescribeInstanceTypes"},
		},
		"sizes not needed": {spoil: deny("DescribeInstanceTypes")},
		"floor above max": {
			keys: []string{"min_count", "10"},
			want: []string{"fault floors: min_count = 10 is above max = 9"},
		},
		"zones above max":   {keys: []string{"min_per_zone", "4"}, want: []string{"fault floors: needs 12 instances"}},
		"min without floor": {keys: []string{"min_count", ""}, want: []string{"warning floors: set min_count = 1"}},

		"target group":       behindBalancer(fakeec2.TargetGroup{}),
		"targets by address": behindBalancer(fakeec2.TargetGroup{Type: "ip"}, `fault targets: its target type is "ip"`),
		"targets of QUIC":    behindBalancer(fakeec2.TargetGroup{Protocol: "QUIC"}, "fault targets: server ID"),
		"targets elsewhere":  behindBalancer(fakeec2.TargetGroup{VPC: "vpc-2"}, "fault targets: is in vpc-2"),
		"targets in two zones": behindBalancer(
			fakeec2.TargetGroup{Zones: w.EC2.Zones()[:2]},
			"fault targets: sends nothing to "+zoneC,
		),
		"targets unused": behindBalancer(fakeec2.TargetGroup{Idle: true}, "warning targets: no load balancer uses"),
		"targets of TCP": behindBalancer(fakeec2.TargetGroup{Protocol: "TCP"}, "warning targets: 120 seconds or more"),
		"targets of another name": behindBalancer(
			fakeec2.TargetGroup{Name: "api"},
			"fault iam: elasticloadbalancing:RegisterTargets",
			"fault iam: elasticloadbalancing:DeregisterTargets",
		),
		"targets unreadable": {
			keys: behindBalancer(fakeec2.TargetGroup{}).keys,
			want: []string{"fault iam: elasticloadbalancing:DescribeTargetGroups"},
		},
		"no target group": {
			keys: []string{
				"aws_target_group_arns",
				"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef",
			},
			spoil: optional,
			want:  []string{"fault targets: correct aws_target_group_arns"},
		},

		"no template": {
			keys: []string{"aws_launch_template", "missing"},
			want: []string{"fault template: correct aws_launch_template", untested},
		},
		"no version": {
			keys: []string{"aws_launch_template_version", "7"},
			want: []string{"fault template: its version", untested},
		},
		"default behind": {keys: behind, want: []string{"warning template: the latest is 2"}},
		"latest in use":  {keys: slices.Concat(behind, []string{"aws_launch_template_version", "$Latest"})},
		"image from SSM": {
			keys:  ssm,
			spoil: optional,
			want:  []string{`warning template: write replace_drifted = "true"`},
		},
		"SSM not allowed": {
			keys: ssm,
			want: []string{"warning template: never shows as drift", "fault template: add ResolveTheImage"},
		},
		"stop protection": {
			keys: template("unstoppable", func(d *fakeec2.TemplateData) { d.DisableAPIStop = true }),
			want: []string{"fault template: DisableApiStop"},
		},
		"KMS key": {
			keys: template("kms", func(d *fakeec2.TemplateData) { d.KMSKey = "KEY-ID" }),
			want: []string{"warning template: aws kms create-grant"},
		},
		"placement group": {keys: placed, spoil: optional, want: []string{"warning template: one zone only"}},
		"group not allowed": {
			keys: placed,
			want: []string{"warning template: UseThePlacementGroup", "fault iam: placement-group/rack"},
		},
		"reservation": {
			keys:  template("reserved", func(d *fakeec2.TemplateData) { d.Reservation = "cr-1" }),
			spoil: optional,
			want:  []string{"warning template: UseTheReservation"},
		},
		"other node role": {
			keys: template("admin", func(d *fakeec2.TemplateData) { d.Role = "admin" }),
			want: []string{"fault iam: iam:PassRole"},
		},
		"metadata tags": {keys: slices.Concat(readsTags, []string{"aws_tags", "team=data"})},
		"key unfit for them": {
			keys: slices.Concat(readsTags, []string{"aws_tags", "cost centre=7"}),
			want: []string{`fault template: rename "cost centre" in aws_tags`, untested},
		},
		"key maybe unfit": {
			keys: []string{"aws_tags", "acme/team=data"},
			want: []string{"warning template: the account's default"},
		},
		"pinned zone": {
			keys: template("pinned", func(d *fakeec2.TemplateData) { d.Zone = zoneC }),
			want: []string{"fault template: remove the zone", untested},
		},
		"no type": {
			keys: template("typeless", func(d *fakeec2.TemplateData) { d.Type = "" }),
			want: []string{"fault template: no instance type", untested},
		},
		"type by attributes": {
			keys: template("attributes", func(d *fakeec2.TemplateData) {
				d.Type = ""
				d.ByAttributes = true
			}),
			want: []string{"warning template: the cheapest type"},
		},
		"flaw of spot": {
			keys: slices.Concat(hibernating, []string{"aws_capacity_types", "spot"}),
			want: []string{"fault template: hibernation", untested},
		},
		"flaw of no matter": {keys: hibernating},
		"no subnet": {
			keys: []string{"aws_subnet_ids", fakeec2.SubnetA + ",subnet-0123"},
			want: []string{"fault subnets: no subnet subnet-0123", untested},
		},
		"impaired zone": {want: []string{"warning subnets: is impaired"}, spoil: func() func() {
			w.EC2.SetZoneState(zoneC, "impaired")
			return func() { w.EC2.SetZoneState(zoneC, "available") }
		}},
		"two networks": {
			keys: []string{"aws_subnet_ids", fakeec2.SubnetA + ",subnet-0dddddddddddddddd"},
			want: []string{"warning subnets: one VPC"},
			spoil: func() func() {
				w.EC2.PutSubnet(fakeec2.Subnet{ID: "subnet-0dddddddddddddddd", Zone: zoneC, VPC: "vpc-other"})
				return func() { w.EC2.DeleteSubnet("subnet-0dddddddddddddddd") }
			},
		},
		"type sold nowhere": {
			keys:  []string{"aws_instance_types", ownType + ",c5.large"},
			spoil: withdraw("", "c5.large"),
			want:  []string{"fault types: us-east-1 sells no c5.large"},
		},
		"zone sells none": {
			spoil: withdraw(zoneC, ownType),
			want:  []string{"fault types: " + zoneC + " sells no " + ownType},
		},
		"zone sells some": {
			keys:  []string{"aws_instance_types", ownType + ",c5.large"},
			spoil: withdraw(zoneC, ownType),
			want:  []string{"warning types: gets only c5.large"},
		},

		"may not tag": {
			spoil: deny("CreateTags"),
			want:  []string{"fault iam: ec2:CreateFleet", "fault iam: ec2:RunInstances", "fault iam: ec2:CreateTags"},
		},
		"may not list types": {
			spoil: deny("DescribeInstanceTypeOfferings"),
			want:  []string{"warning types: could not be read"},
		},
		"may not see protection": {
			spoil: deny("DescribeInstanceAttribute"),
			want:  []string{"warning iam: allow ec2:DescribeInstanceAttribute"},
		},
		"empty pool": {keys: []string{"aws_pool_name", "new"}, want: []string{"warning iam: once it has one"}},
		"scaling group": {
			keys: []string{"aws_pool_name", "grouped"},
			want: []string{"warning iam: once it has one", "warning pool: Auto Scaling group"},
		},
		"other class":      {keys: []string{"node_class", "web"}, want: []string{`fault pool: has "workers"`}},
		"other datacenter": {keys: []string{"datacenter", "dc2"}, want: []string{`warning pool: has "dc1"`}},
		"token reads nodes": {
			rules: `node { policy = "read" }` + "\n" + mayReadJobs,
			want:  []string{"fault nomad: may not drain"},
		},
		"token has no nodes": {rules: mayReadJobs, want: []string{`fault nomad: node { policy = "write" }`}},
		"token has no jobs":  {rules: mayDrain, want: []string{`fault nomad: namespace "*"`}},
		"token one namespace": {
			rules: mayDrain + `namespace "default" { policy = "read" }`,
			want:  []string{`fault nomad: namespace "*"`},
		},
	}
	for _, action := range []string{
		"CreateFleet",
		"RunInstances",
		"TerminateInstances",
		"DescribeInstances",
		"DescribeInstanceStatus",
		"DescribeSpotInstanceRequests",
	} {
		cases["may not "+action] = setup{spoil: deny(action), want: []string{"fault iam: ec2:" + action}}
	}
	for _, action := range []string{
		"DescribeLaunchTemplates",
		"DescribeLaunchTemplateVersions",
		"DescribeSubnets",
		"DescribeAvailabilityZones",
	} {
		cases["may not "+action] = setup{spoil: deny(action), want: []string{"fault iam: ec2:" + action, untested}}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { c.check(t, w) })
	}
	assert.Empty(t, w.EC2.Writes())
}

func TestCheckWithoutTheAgentsConfig(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)
	sh := newShell(t, w)
	policy := rig.PolicyFile(1, 9, cpuCheck, w.Policy("min_count", "1"))

	sh.write("policies/a.hcl", policy)
	out := sh.run(0, "check", "policies").stdout
	assert.Contains(t, out, "pass -config to have that tested")
	assert.Contains(t, out, "0 faults, 1 warning")

	sh.write("policies/b.hcl", policy)
	sh.run(0, "check", "policies")

	sh.write("policies/b.hcl", strings.Replace(policy, `min_count = "1"`, `min_count = "2"`, 1))
	assert.Contains(t, sh.run(2, "check", "policies").stdout, "policies/b.hcl scales the same pool")
}

func TestCheckNoticesTheWrongCluster(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.HoldBack(func(fakeec2.Instance) bool { return true })
	w.Add(fakeec2.Instance{
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName, cloud.TagNode: "elsewhere"},
	})
	sh := newShell(t, w)
	assert.Regexp(t, `fault +pool `, sh.run(2, "check", sh.policy(w.Policy())).stdout)
}
