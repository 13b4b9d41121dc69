package stateful_test

import (
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/report"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func statusListsTheOrdinalsAndWhatAScaleInLeft(p *pool) {
	t := p.t
	text := p.command(0, "status", "-detailed-exitcode")
	for ordinal, id := range p.volumes {
		instance := p.ordinals.instanceOf(ordinal)
		assert.Regexp(t, fmt.Sprintf(`(?m)^%d +%s +10 +%s +%s +up$`, ordinal, id, instance.Zone, instance.ID), text)
	}
	left := p.ordinals.volumeOf(poolSize)
	price := 10 * fakeec2.VolumePriceOf("gp3")
	assert.Regexp(t, fmt.Sprintf(`%s +ordinal 3 +10 GiB +%s +%.2f USD a month`, left.ID, left.Zone, price), text)
	assert.Contains(t, text, "aws ec2 delete-volume --volume-id "+left.ID)
	assert.Equal(t, 1, strings.Count(text, "delete-volume"))
}

func planNamesTheVolumeThatMoves(p *pool) {
	t := p.t
	left := p.ordinals.volumeOf(poolSize)
	growth := p.command(0, "plan", "-count", "5")
	assert.Contains(t, growth, "as ordinal 3, with "+left.ID)
	assert.Contains(t, growth, "as ordinal 4, with a blank data volume")
	assert.Contains(t, p.command(0, "plan", "-count", "2"), "lower the job's count first")

	// Only the command gets this policy, so the plugin replaces nothing.
	running := p.Target
	defer func() { p.Target = running }()
	p.Set("replace_drifted", "true", "aws_instance_types", "m6i.large")
	launches := p.entry(2, "plan", "-detailed-exitcode").Plan.Launches
	require.Len(t, launches, 1, "one member at a time")
	lowest := p.ordinals.instanceOf(0)
	planned := []string{launches[0].Replaces, launches[0].Zone, launches[0].Volume}
	assert.Equal(t, []string{lowest.ID, lowest.Zone, p.volumes[0]}, planned)
}

// faults runs check, and returns the message of each fault that it finds, one on each line.
func (p *pool) faults() string {
	p.t.Helper()
	faults := lo.Filter(p.entry(2, "check").Findings, func(f report.Finding, _ int) bool {
		return f.Level == report.Fault
	})
	return strings.Join(lo.Map(faults, func(f report.Finding, _ int) string { return f.Message }), "\n")
}

func checkFindsMissingRights(p *pool) {
	t := p.t
	assert.Contains(t, p.command(0, "check"), "each ordinal gets an encrypted gp3 volume of 20 GiB")

	p.Plugin.Kill() // The plugin would be denied too, and would back off.
	defer p.Plugin.Restart()
	for _, action := range []string{"DescribeVolumes", "CreateVolume", "AttachVolume", "ModifyVolume"} {
		lift := p.EC2.Deny(action)
		assert.Regexp(t, "ec2:"+action+".*iam-policy-stateful.json", p.faults())
		lift()
	}
}

// In checkFindsAJobThatCouldStartOnAnotherDisk, a member offers its disk under a second name, as a client's own
// config can.
func checkFindsAJobThatCouldStartOnAnotherDisk(p *pool) {
	member := p.Client(p.ordinals.instanceOf(1).ID)
	member.HostVolumes["postgres"] = member.HostVolumes["data[1]"] + "/postgres"
	member.Register()
	job := rig.Service("pg", 1, 100, 100)
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": {Type: "host", Source: "postgres"}}
	p.Run(job)

	assert.Regexp(p.t, `job \S*pg .*could start it on another member's disk.*per_alloc = true`, p.faults())
}
