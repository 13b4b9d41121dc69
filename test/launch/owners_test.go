package launch_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func isMarked(i fakeec2.Instance) bool {
	return i.Tags[cloud.TagCluster] != "" && i.Tags[cloud.TagNode] != ""
}

func TestTwoClustersWithOnePoolNameAndTemplateEachKeepToTheirOwn(t *testing.T) {
	production := newPool(t, "node_join_timeout", joinTimeout.String())
	ours := production.Populate(1, 1, 1)

	staging := rig.StartNomad(t, rig.NomadOptions{})
	production.HoldBack(everyInstance)
	var theirs []string
	for _, zone := range production.EC2.Zones() {
		i := production.EC2.AddInstance(fakeec2.Instance{
			Zone: zone, Template: fakeec2.TemplateName, Tags: map[string]string{cloud.TagPool: rig.PoolName},
		})
		staging.Play(rig.NodeSpec{Class: rig.NodeClass, InstanceID: i.ID, Zone: zone})
		theirs = append(theirs, i.ID)
	}
	production.HoldBack(nil)
	production.Age(pastJoinTimeout)

	// Neither cluster has marked its instances yet, and each claims only the instances that it has a node for.
	stagingPlugin := production.StartPlugin("nomad_address", staging.Addr)
	assert.Equal(t, 3, production.Count())
	assert.Equal(t, 3, stagingPlugin.WaitReady(production.Target))
	stagingPlugin.Until(production.Target, "six marks", func(*sdk.TargetStatus) bool {
		production.Status()
		return lo.EveryBy(production.EC2.Live(), isMarked)
	})
	marks := lo.CountValuesBy(production.EC2.Live(), func(i fakeec2.Instance) string {
		return i.Tags[cloud.TagCluster]
	})
	assert.Equal(t, []int{3, 3}, lo.Values(marks))

	// Staging leaves production's successor alone, though the successor never joins staging.
	production.Retire(ours[0])
	production.UntilGone(ours[0])
	production.Age(pastJoinTimeout)
	assert.Equal(t, 3, stagingPlugin.WaitReady(production.Target))
	require.NoError(t, stagingPlugin.ScaleTo(3, production.Target))
	assert.True(t, production.IsLive(production.Successors()[0].ID))

	// Production goes to zero while staging's agent is down.
	stagingPlugin.Kill()
	before := lo.Map(theirs, func(id string, _ int) fakeec2.Instance { return production.EC2.Instance(id) })
	production.Scale(0)
	production.Until("production to end", func() bool { return len(production.EC2.Live()) == 3 })
	production.HoldsAt(0, joinTimeout+aWhile)
	assert.Equal(t, before, production.EC2.Live())
	assert.Empty(t, staging.Draining())
	production.UntilLogged("other-cluster", theirs[0])

	// After a restart, the plugin can tell from its own terminated instances that this is the right cluster.
	production.Plugin.Restart()
	production.Scale(3)
	assert.Len(t, production.EC2.Live(), 6)
}

func TestAPoolWhoseOnlyNodeWasCollectedIsRepairedAndGrows(t *testing.T) {
	p := newPool(t, "node_join_timeout", joinTimeout.String())
	p.ScaleNow(1)
	p.Until("the mark", func() bool { return isMarked(p.Newest()) })
	only := p.Client(p.Newest().ID)

	p.Plugin.Kill()
	only.Down()
	rig.Wait(t, "Nomad to collect the node", func() bool {
		require.NoError(t, p.API.System().GarbageCollect())
		return len(p.Nodes()) == 0
	})
	p.Plugin.Restart()

	p.UntilGone(only)
	p.Scale(3)
	p.SettleAt(1, 1, 1)
}

func TestLaunchesThatNeverJoinedAreTerminatedAfterTheTemplateChanges(t *testing.T) {
	p := newPool(t)
	p.HoldBack(everyInstance)
	p.ScaleNow(3)
	p.Age(pastJoinTimeout)
	p.EC2.AddTemplate("mended", fakeec2.DefaultTemplateData())
	p.Set("aws_launch_template", "mended")
	p.Plugin.Restart()

	p.Scale(0)
	p.Until("the three to end", func() bool { return len(p.EC2.Live()) == 0 })
}

func TestTwoCopiesThatTickTogetherLaunchOnce(t *testing.T) {
	p := newPool(t)
	twin := p.Manage()
	require.Equal(t, 0, p.Count()+twin.Count())

	var both conc.WaitGroup
	for _, live := range []*rig.Pool{p, twin} {
		// The copy that comes second may say that it waits for the other's launch.
		both.Go(func() { _ = live.TryScaleNow(9) })
	}
	both.Wait()

	p.SettleAt(3, 3, 3)
	twin.SettleAt(3, 3, 3)
	assert.Len(t, p.EC2.Instances(), 9)
}

func TestALaunchThatARestartRepeatsIsTheSameLaunch(t *testing.T) {
	p := newPool(t)
	p.Count()
	p.EC2.SetReadLag(time.Hour)
	p.HoldBack(everyInstance)
	p.ScaleNow(3)

	p.Plugin.Restart()
	p.ScaleNow(3)

	assert.Len(t, p.Fleets(), 6)
	assert.Len(t, p.EC2.Instances(), 3)
}

func TestATokenThatOutlivesItsInstancesIsNotUsedAgain(t *testing.T) {
	for name, between := range map[string]func(*rig.Pool){
		"in one process":  func(*rig.Pool) {},
		"after a restart": func(p *rig.Pool) { p.Plugin.Restart() },
		"after a restart, once EC2 no longer lists them": func(p *rig.Pool) {
			for _, i := range p.EC2.Instances() {
				p.EC2.Expire(i.ID)
			}
			p.Plugin.Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t)
			p.Scale(3)
			p.SettleAt(1, 1, 1)
			first := p.EC2.Live()
			p.Scale(0)
			p.SettleAt(0, 0, 0)
			between(p)

			p.Scale(3)

			p.SettleAt(1, 1, 1)
			assert.False(t, slices.ContainsFunc(first, func(i fakeec2.Instance) bool {
				return slices.ContainsFunc(p.EC2.Live(), func(live fakeec2.Instance) bool { return live.ID == i.ID })
			}))
		})
	}
}

func TestTheInstanceThatTheAgentRunsOnIsSpared(t *testing.T) {
	p := newPool(t, "node_selector_strategy", "oldest_create_index")
	nodes := p.Populate(3)
	assetTag := filepath.Join(t.TempDir(), "board_asset_tag")
	require.NoError(t, os.WriteFile(assetTag, []byte(nodes[0].InstanceID+"\n"), 0o600))
	p.Plugin = rig.StartPlugin(t, rig.PluginOptions{
		Env:    append(p.EC2.Env(), "AWS_EC2_INSTANCE_ID_FILE="+assetTag),
		Config: p.PluginConfig(),
	})

	p.Scale(0)

	p.UntilGone(nodes[1:]...)
	p.UntilLogged("hosts-agent", nodes[0].InstanceID)
	p.AssertUntouched(nodes[0])
}

func TestWithNoRegionItTakesItsInstancesOrRefuses(t *testing.T) {
	p := newPool(t)
	env := append(p.EC2.Env(), "AWS_REGION=")
	config := p.PluginConfig("aws_region", "")

	offEC2 := rig.StartPlugin(t, rig.PluginOptions{Env: env})
	require.ErrorContains(t, offEC2.SetConfig(config), "aws_region is missing")

	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		fmt.Fprintf(w, `{"region":%q}`, p.EC2.Region())
	}))
	t.Cleanup(metadata.Close)
	env = append(env, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+metadata.URL, "AWS_EC2_METADATA_DISABLED=false")
	p.Plugin = rig.StartPlugin(t, rig.PluginOptions{Env: env, Config: config})
	p.Scale(1)
	assert.Len(t, p.EC2.Live(), 1)
}
