// Package data_test checks that the plugin's binary loses no data and no work under the default keys. It uses a
// real Nomad server whose clients are played. Most tests run twice: with own instances, and in a group.
package data_test

import (
	"flag"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "5")
	m.Run()
}

// pool has nodes in one zone, each of which offers the static host volumes "data", "logs" and "docker".
type pool struct {
	*rig.Pool
	t       *testing.T
	nodes   []*rig.Client
	inGroup bool
}

func newPool(t *testing.T, inGroup bool, size int) *pool {
	t.Helper()
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{
		Group: inGroup,
		Node:  func(_ fakeec2.Instance, spec *rig.NodeSpec) { spec.Edit = offerVolumes },
	})
	p := &pool{Pool: w.Manage(), t: t, nodes: w.Populate(size), inGroup: inGroup}
	p.Old = p.nodes
	p.AnswerForMeta()
	return p
}

func offerVolumes(node rig.Body) {
	paths := map[string]string{"data": "/srv/data", "logs": "/var/log", "docker": "/var/run/docker.sock"}
	for name, path := range paths {
		node.At("HostVolumes")[name] = rig.Body{"Name": name, "Path": path}
	}
}

// inBothModes runs a test on own instances, and on an Auto Scaling group.
func inBothModes(t *testing.T, size int, test func(*testing.T, *pool)) {
	t.Helper()
	t.Parallel()
	for name, inGroup := range map[string]bool{"own": false, "group": true} {
		t.Run(name, func(t *testing.T) { test(t, newPool(t, inGroup, size)) })
	}
}

// record returns the plugin's stored record of what protects the node.
func (p *pool) record(node *rig.Client) string {
	if p.inGroup {
		return node.Node().Meta[nomad.ProtectedByMeta]
	}
	return p.EC2.Instance(node.InstanceID).Tags[cloud.TagProtectedBy]
}

func (p *pool) untilRecorded(node *rig.Client, want string) {
	p.t.Helper()
	p.Until("the record "+want, func() bool { return p.record(node) == want })
}

func (p *pool) collectGarbage() {
	p.t.Helper()
	require.NoError(p.t, p.API.System().GarbageCollect())
}

// untilCollected collects garbage until Nomad has forgotten all that ran on the node.
func (p *pool) untilCollected(node *rig.Client) {
	p.t.Helper()
	rig.Wait(p.t, "Nomad to forget the node's allocations", func() bool {
		p.collectGarbage()
		return len(p.Allocs(rig.OnNode(node.ID))) == 0
	})
}

func (p *pool) stopDatabase(purge bool) {
	p.t.Helper()
	_, _, err := p.API.Jobs().Deregister("db", purge, nil)
	require.NoError(p.t, err)
}

func (p *pool) retire(node *rig.Client, value string) {
	p.EC2.Tag(node.InstanceID, cloud.TagRetire, value)
}

// giveDynamicVolume gives the node the dynamic host volume "ledger". It needs Nomad 1.10.
func giveDynamicVolume(node *rig.Client) {
	node.Edit = func(body rig.Body) {
		offerVolumes(body)
		ledger := rig.Body{"Name": "ledger", "Path": "/opt/nomad/host_volumes/5b1c", "ID": "5b1c"}
		body.At("HostVolumes")["ledger"] = ledger
	}
	node.Register()
}

func mounting(job *api.Job, volume string) *api.Job {
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": {Type: "host", Source: volume}}
	return job
}

func protecting(job *api.Job) *api.Job {
	job.Meta = map[string]string{"scale_in_protected": "true"}
	return job
}

func database() *api.Job { return mounting(rig.Service("db", 1, 100, 100), "data") }
