package cli_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestPlanSaysWhichBatchJobsEndAndShowsNoDestinationForThem(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)[0].Host(rig.Batch("report", 1, 100, 500))
	w.Play(rig.NodeSpec{})
	s := newShell(t, w)

	out := s.run(0, "plan", "-count", "0", s.policy(w.Policy("node_protect_batch", "false"))).stdout

	assert.Contains(t, out, "ends batch job report at the deadline")
	assert.NotContains(t, out, " moves ")
}

func TestEveryCommandNamesTheVolumeThatKeepsANode(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Node: func(_ fakeec2.Instance, spec *rig.NodeSpec) {
		spec.Edit = func(node rig.Body) { node.At("HostVolumes")["data"] = rig.Body{"Name": "data", "Path": "/srv"} }
	}})
	nodes := w.Populate(1)
	job := rig.Service("db", 1, 100, 500)
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": {Type: "host", Source: "data"}}
	w.Run(job)
	w.Retire(nodes[0])
	s := newShell(t, w)
	policy := func(disposable string) string {
		return s.policy(w.Policy("min_count", "1", "node_disposable_volumes", disposable))
	}

	out := s.run(0, "check", policy("cache,Data")).stdout
	assert.Contains(t, out, `the host volume "data" of job db keeps 1 node`)
	assert.Contains(t, out, `write node_disposable_volumes = "cache,Data,data"`)
	assert.Contains(t, out, `names "Data", which no node offers; write "data"`)
	assert.NotContains(t, s.run(0, "check", policy("data")).stdout, "host volume")

	out = s.run(0, "plan", policy("")).stdout
	assert.Contains(t, out, `it holds the host volume "data" of job db; to give that up, purge the job`)
	out = s.run(2, "status", "-detailed-exitcode", policy("")).stdout
	assert.Contains(t, out, "should be replaced (retired), and cannot be")

	w.EC2.Tag(nodes[0].InstanceID, cloud.TagRetire, "force")
	out = s.run(0, "plan", policy("")).stdout
	assert.Contains(t, out, `the host volume "data" of job db is lost with `+nodes[0].InstanceID)
}

func TestAReplacementThatCannotBeginSaysThatItIsDue(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	node := w.Populate(1)[0]
	w.Run(rig.Service("web", 1, 100, 5000))
	w.Submit(rig.Batch("etl", 19, 100, 4000))
	w.Retire(node)
	s := newShell(t, w)

	for _, command := range []string{"plan", "status"} {
		out := s.run(0, command, s.policy(w.Policy())).stdout
		assert.Contains(t, out, "blocked by no-room")
		assert.Contains(t, out, "due (retired)")
	}
}

func TestCheckFindsInstancesThatShareANodeID(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	node := w.Populate(1)[0]
	w.HoldSuccessors()
	w.Add(fakeec2.Instance{
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName, cloud.TagNode: node.ID},
	})
	s := newShell(t, w)

	assert.Contains(t, s.run(2, "check", s.policy(w.Policy("min_count", "1"))).stdout, "has taken that node over")
}
