package nomadview

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/cluster"
	"aws-ec2/test/rig"
)

func TestAFailedListOfHostVolumesLeavesOnlyTheirJobsUnread(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	if !w.AtLeast("1.10") {
		t.Skip("this Nomad has no dynamic host volumes")
	}
	w.Play(rig.NodeSpec{Edit: func(node rig.Body) {
		node["HostVolumes"] = rig.Body{"ledger": rig.Body{"Name": "ledger", "Path": "/srv/5b1c", "ID": "5b1c"}}
	}})
	w.Run(rig.Service("web", 1, 100, 100))
	db := rig.Service("db", 1, 100, 2*rig.NodeMemoryMB)
	db.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": {Type: "host", Source: "ledger"}}
	w.Submit(db)
	rig.Wait(t, "Nomad to list the job as blocked", func() bool { return len(w.work().Queued) == 1 })
	require.Empty(t, w.work().Unread)

	proxy := w.StartProxy()
	proxy.Fail("/v1/volumes")
	view, err := cluster.New(api.Config{Address: proxy.Addr}, nil)
	require.NoError(t, err)
	_, work, err := view.Work(t.Context())
	require.NoError(t, err)
	assert.Contains(t, work.Unread, mainGroup("db").Job)
	assert.NotContains(t, work.Unread, mainGroup("web").Job)
}
