package scalein_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/sourcegraph/conc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAnOutageIsNotReadyInsideTheDeadlineAndNoError(t *testing.T) {
	p, nodes := newPool(t, 1, 1, 1)
	// The agent's own client enforces this timeout, with an error.
	p.Set("_nomad_autoscaler_grpc_timeout", "4s")
	unreachable := func() (lift func()) {
		require.NoError(t, p.Plugin.SetConfig(p.PluginConfig("nomad_address", "unix://"+t.TempDir()+"/absent")))
		return func() { require.NoError(t, p.Plugin.SetConfig(p.PluginConfig("nomad_address", p.Proxy.Addr))) }
	}
	ec2 := func(fault fakeec2.Fault) func() func() { return func() func() { return p.EC2.Inject(fault) } }

	for name, spoil := range map[string]func() (lift func()){
		"Nomad fails":          func() func() { return p.Proxy.Fail("") },
		"Nomad hangs":          func() func() { return p.Proxy.Hang("") },
		"Nomad hangs up":       func() func() { return p.Proxy.LoseReply("") },
		"Nomad is unreachable": unreachable,
		"EC2 fails":            ec2(fakeec2.Fault{Code: "Unavailable"}),
		"EC2 hangs":            ec2(fakeec2.Fault{Delay: time.Minute}),
		"EC2 hangs up":         ec2(fakeec2.Fault{LoseReply: true}),
	} {
		lift := spoil()
		p.Plugin.Until(p.Target, "Ready to be false when "+name, func(status *sdk.TargetStatus) bool {
			return !status.Ready
		})
		lift()
		assert.Equal(t, 3, p.Count(), name)
	}
	requireDrained(t, nodes)
	assert.Len(t, p.EC2.Instances(), 3)
}

func TestScaleChangesNothingWhileTheWorkCannotBeRead(t *testing.T) {
	p, nodes := newPool(t, 2)
	p.Count()
	p.Proxy.Fail("/v1/allocations")
	require.ErrorContains(t, p.TryScale(1), "504")
	requireDrained(t, nodes)
}

func TestOverlappingCallsAndReloadsRemoveEachNodeOnce(t *testing.T) {
	p, nodes := newPool(t, 3, 3, 3)
	p.Run(rig.Service("web", 3, 100, 5000))
	p.Count()

	var calls conc.WaitGroup
	for range 4 {
		calls.Go(func() { assert.NoError(t, p.Plugin.ScaleTo(6, p.Target)) })
		calls.Go(func() {
			for range 5 {
				assert.NoError(t, p.Plugin.SetConfig(p.PluginConfig()))
				status, err := p.Plugin.Status(p.Target)
				if assert.NoError(t, err) {
					assert.True(t, status.Ready, status.Meta)
				}
			}
		})
	}
	calls.Wait()
	p.WaitTally(2, 2, 2)
	assert.Len(t, drained(nodes), 3)
	assert.Len(t, p.EC2.Instances(), 9)
	p.AssertWhole()
}

func TestStatusAnswersWhileAScaleIsStuck(t *testing.T) {
	p, nodes := newPool(t, 2)
	p.JustBeforeTheDrain(1, func() { assert.Equal(t, 2, p.Count()) })
	p.UntilGone(drained(nodes)...)
}

func TestABadReloadKeepsTheOldConfig(t *testing.T) {
	p, node, release := newPoolMidRemoval(t)

	err := p.Plugin.SetConfig(p.PluginConfig("aws_access_key_id", "AKIAHALF"))
	require.ErrorContains(t, err, "aws_secret_access_key")
	release()
	p.UntilGone(node)
}

func TestTwoPoliciesOnOnePoolStopItsUpkeep(t *testing.T) {
	p, _ := newPool(t, 1, 1, 0)
	// The upkeep of either policy would launch an instance.
	key := "aws_subnet_ids"
	rivals := []map[string]string{
		p.Policy(key, fakeec2.SubnetA, "replace_drifted", "true"),
		p.Policy(key, fakeec2.SubnetB, "replace_drifted", "true"),
	}
	if rig.InGroups() {
		key = "min_count"
		rivals = []map[string]string{p.Policy(key, "3"), p.Policy(key, "4")}
	}
	p.Look()
	for range 10 {
		for _, policy := range rivals {
			assert.Equal(t, 2, p.Plugin.WaitReady(policy))
			if !rig.InGroups() {
				require.NoError(t, p.Plugin.ScaleTo(2, policy)) // A Scale keeps min_count by itself.
			}
		}
	}
	assert.True(t, p.Plugin.Log.Has("two policies alternate", "differing_keys="+key))
	assert.Len(t, p.EC2.Instances(), 2)

	// Once one of the policies is removed, the other's upkeep resumes.
	p.Target = rivals[0]
	p.Until("a launch", func() bool { return len(p.EC2.Instances()) == 3 })
}

func TestADryRunChangesNothingAndLeavesALiveRemovalAlone(t *testing.T) {
	p, nodes := newPool(t, 3)
	loadEach(nodes, 500)
	slowDrains(p)
	p.Set("node_selector_strategy", "oldest_create_index")
	p.Scale(2)
	p.UntilLogged("removal is waiting", "reason=tasks-stopping")

	p.Set("dry-run", "true")
	p.Scale(3)
	p.Scale(1)
	p.UntilLogged("dry run", nodes[1].InstanceID, "surplus")
	assert.Equal(t, []string{nodes[0].ID}, p.Draining())
	requireDrained(t, nodes, nodes[0])
}

func TestNomadOverTLSWithATokenAndOverASocketAndNoSecretIsLogged(t *testing.T) {
	p, nodes := newPoolIn(t, rig.WorldOptions{Nomad: rig.NomadOptions{TLS: true, ACL: true}}, 3)
	const secretKey, sessionToken, password = "wJalrSecretAccessKey", "FwoGSessionToken", "basicAuthPassword"
	token := p.NewToken("autoscaler", `node { policy = "write" }`+"\n"+`namespace "*" { capabilities = ["read-job"] }`)
	stranger := "00000000-1111-2222-3333-444444444444"
	configure := func(pairs ...string) {
		config := p.PluginConfig(
			"nomad_token", token,
			"aws_access_key_id", "AKIASTATIC",
			"aws_secret_access_key", secretKey,
			"aws_session_token", sessionToken,
		)
		require.NoError(t, p.Plugin.SetConfig(rig.With(config, pairs...)))
	}
	var said []string
	notReady := func() {
		status, err := p.Plugin.Status(p.Target)
		require.NoError(t, err)
		require.False(t, status.Ready)
		said = append(said, status.Meta["not_ready"], p.Plugin.ScaleTo(1, p.Target).Error())
	}
	p.Set("node_selector_strategy", "oldest_create_index", "node_purge", "true")

	configure("nomad_ca-cert", "", "nomad_http-auth", "operator:"+password)
	notReady()
	configure("nomad_token", stranger)
	notReady()
	requireDrained(t, nodes)

	configure()
	p.Scale(2)
	p.Until("a removal over TLS", func() bool { return len(p.Nodes()) == 2 })
	configure("nomad_address", p.Proxy.SocketAddr, "nomad_ca-cert", "")
	p.Scale(1)
	p.Until("a removal over the socket", func() bool { return len(p.Nodes()) == 1 })
	assert.Positive(t, p.Proxy.Traffic().Count("/drain"))

	for _, text := range append(said, p.Plugin.Log.String()) {
		for _, secret := range []string{secretKey, sessionToken, password, token, stranger} {
			assert.NotContains(t, text, secret)
		}
	}
}
