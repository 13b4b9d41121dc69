package scalein_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestARestartFinishesTheRemovalAndPicksNoOther(t *testing.T) {
	t.Parallel()
	// Each case kills the plugin at one point of the node's removal. The node's work stops when release is called.
	for name, crash := range map[string]func(t *testing.T, p *rig.Pool, node *rig.Client, release func()){
		"during the drain": func(t *testing.T, p *rig.Pool, node *rig.Client, release func()) {
			p.Plugin.Restart()
			p.Look()
			require.Equal(t, []string{node.ID}, p.Draining())
			release()
		},
		"between drain and terminate": func(t *testing.T, p *rig.Pool, node *rig.Client, release func()) {
			p.Plugin.Kill()
			release()
			waitDrainComplete(t, node)
			p.Plugin.Restart()
		},
		"between terminate and purge": func(t *testing.T, p *rig.Pool, node *rig.Client, release func()) {
			lift := p.Proxy.Fail("/purge")
			defer lift()
			release()
			p.UntilGone(node)
			p.Plugin.Restart()
			require.Len(t, p.Nodes(), 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, nodes := newPool(t, 3)
			loadEach(nodes, 500)
			release := slowDrains(p)
			p.Set("node_purge", "true", "node_selector_strategy", "oldest_create_index")
			p.Scale(2)

			crash(t, p, nodes[0], release)
			p.Until("the node to be purged", func() bool {
				assert.Equal(t, 2, p.Count())
				return len(p.Nodes()) == 2
			})
			assert.False(t, p.Alive(nodes[0]))
			requireDrained(t, nodes[1:])
			assert.Equal(t, 1, terminations(p))
			p.AssertWhole()
		})
	}
}

func TestARestartFinishesATakeBackThatWasCutShort(t *testing.T) {
	p, node, release := newPoolMidRemoval(t)
	lift := p.Proxy.Fail("/eligibility")
	require.Error(t, p.TryScale(2))
	p.Plugin.Kill()
	require.Empty(t, p.Draining())
	require.False(t, node.TakesWork())

	lift()
	release()
	p.Plugin.Restart()
	p.Until("the node to take work again", node.TakesWork)
	assert.Equal(t, 2, p.Count())
	assert.Len(t, p.EC2.Live(), 2)
}

func TestTwoCopiesOfThePluginRemoveTheSameNodes(t *testing.T) {
	p, nodes := newPool(t, 2, 2, 2)
	loadEach(nodes, 500)
	release := slowDrains(p)
	twin := p.Manage()
	require.Equal(t, 6, twin.Count())

	p.Scale(3)
	require.NoError(t, twin.Plugin.ScaleTo(3, twin.Target))
	release()
	p.WaitTally(1, 1, 1)
	assert.Len(t, drained(nodes), 3)
	p.AssertWhole()
}

func TestARemovalSurvivesNewCredentialsAndRepliesThatLackFields(t *testing.T) {
	p, node, release := newPoolMidRemoval(t)
	p.UntilLogged("removal is waiting", "reason=tasks-stopping")

	rotated := p.PluginConfig(
		"nomad_address", p.Proxy.Addr,
		"aws_access_key_id", "AKIAROTATED",
		"aws_secret_access_key", "rotated",
	)
	require.NoError(t, p.Plugin.SetConfig(rotated))
	for _, field := range []string{"instanceState", "placement", "launchTime", "instanceId", "tagSet"} {
		element := regexp.MustCompile(`(?s)<` + field + `>.*?</` + field + `>`)
		lift := p.EC2.Inject(fakeec2.Fault{
			Action:  listAction(),
			Rewrite: func(xml string) string { return element.ReplaceAllString(xml, "") },
		})
		prod(t, p)
		lift()
	}
	for _, field := range []string{
		"AllocatedResources",
		"ClientStatus",
		"NodeID",
		"TaskStates",
		"NodeResources",
		"Attributes",
		"TaskGroups",
		"LastDrain",
	} {
		key := regexp.MustCompile(`"` + field + `":`)
		lift := p.Proxy.Rewrite("GET /v1/", func(body string) string {
			return key.ReplaceAllString(body, `"Unheard":`)
		})
		// The new config and the new registration make the plugin read the work and the node again.
		require.NoError(t, p.Plugin.SetConfig(rotated))
		node.Register()
		prod(t, p)
		lift()
	}
	require.True(t, p.Alive(node))

	release()
	p.UntilGone(node)
	calls := p.EC2.Calls(terminateAction())
	assert.Equal(t, "AKIAROTATED", calls[len(calls)-1].AccessKey)
	assert.Equal(t, 1, terminations(p))
	assert.Len(t, p.EC2.Instances(), 2)
	assert.False(t, p.Plugin.Log.Has("panic"))
	p.AssertWhole()
}

// prod makes the plugin read the pool and act on what it read. An error from Scale is allowed.
func prod(t *testing.T, p *rig.Pool) {
	t.Helper()
	_, err := p.Plugin.Status(p.Target)
	require.NoError(t, err)
	if err := p.Plugin.ScaleTo(1, p.Target); err != nil {
		t.Log(err)
	}
}
