package nomadview

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/cluster"
	"aws-ec2/test/rig"
)

const (
	nodeWrite = `node { policy = "write" }` + "\n"
	readAll   = `namespace "*" { capabilities = ["read-job"] }` + "\n"
)

// guarded starts a server with ACLs on, and runs one allocation in each of two namespaces.
func guarded(t *testing.T, config string) (*watched, *rig.Client) {
	t.Helper()
	w := watch(t, rig.NomadOptions{ACL: true, Config: config})
	client := w.Play(rig.NodeSpec{})
	_, err := w.API.Namespaces().Register(&api.Namespace{Name: "payments"}, nil)
	require.NoError(t, err)
	ledger := rig.Service("ledger", 1, 100, 100)
	ledger.Namespace = new("payments")
	w.Run(ledger)
	w.Run(rig.Service("web", 1, 100, 100))
	return w, client
}

func TestHiddenWorkIsNoticed(t *testing.T) {
	w, _ := guarded(t, "")
	denied := "denied read-job in at least one namespace"
	if !w.AtLeast("1.9.6") {
		denied = "" // Older servers give no way to tell.
	}
	for _, c := range []struct {
		name, rules, hidden string
		allocs              int
	}{
		{"everything", readAll, "", 2},
		{"one-namespace", `namespace "default" { policy = "read" }`, "no rule", 1},
		{"no-namespace", "", "no rule", 0},
		{"list-only", `namespace "*" { capabilities = ["list-jobs"] }`, "no rule", 0},
		{"one-denied", readAll + `namespace "payments" { policy = "deny" }`, denied, 1},
		{"one-narrower", readAll + `namespace "pay*" { capabilities = ["list-jobs"] }`, denied, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			work := w.as(t, w.NewToken(c.name, nodeWrite+c.rules)).work()
			assert.Len(t, work.Allocs, c.allocs)
			assert.Contains(t, work.Hidden, c.hidden)
			assert.Equal(t, c.hidden == "", work.Hidden == "", work.Hidden)
		})
	}
}

func TestWorkAppearsWhenTheTokenGainsRights(t *testing.T) {
	w, _ := guarded(t, "")
	plugin := w.as(t, w.NewToken("plugin", nodeWrite+`namespace "default" { policy = "read" }`))
	require.Len(t, plugin.work().Allocs, 1)
	w.NewToken("plugin", nodeWrite+readAll)
	work := plugin.work()
	assert.Empty(t, work.Hidden)
	assert.Len(t, work.Allocs, 2)
}

func TestProbesDoNotWaitForAnEvent(t *testing.T) {
	configs := map[string]string{"stream on": "", "stream off": "server { enable_event_broker = false }"}
	for name, config := range configs {
		t.Run(name, func(t *testing.T) {
			w, _ := guarded(t, config)
			plugin := w.as(t, w.NewToken("plugin", nodeWrite+readAll))
			// A probe that waited would take a second or more each time.
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			for range 40 {
				_, work, err := plugin.view.Work(ctx)
				require.NoError(t, err)
				assert.Empty(t, work.Hidden)
			}
		})
	}
}

func TestRightToDrain(t *testing.T) {
	w, client := guarded(t, "")
	for policy, want := range map[string]bool{"read": false, "write": true} {
		plugin := w.as(t, w.NewToken(policy, `node { policy = "`+policy+`" }`))
		can, err := plugin.view.CanDrain(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, can, policy)
	}
	assert.True(t, w.node(client.ID).TakesWork())
}

func TestBadTokenIsAnErrorAndNotAnEmptyCluster(t *testing.T) {
	w, _ := guarded(t, "")
	for _, token := range []string{"", "11111111-2222-3333-4444-555555555555", w.NewToken("jobs", readAll)} {
		_, _, err := w.as(t, token).view.Work(t.Context())
		require.ErrorContains(t, err, "403")
	}
}

func TestExamplePolicyIsEnough(t *testing.T) {
	w, old := guarded(t, "")
	rules, err := os.ReadFile("../../examples/nomad-acl-policy.hcl")
	require.NoError(t, err)
	plugin := w.as(t, w.NewToken("example", string(rules)))
	ctx := t.Context()
	spread := &api.SchedulerConfiguration{SchedulerAlgorithm: api.SchedulerAlgorithmSpread}
	_, _, err = w.API.Operator().SchedulerSetConfiguration(spread, nil)
	require.NoError(t, err)
	w.Play(equipped())
	w.registerVolume()
	w.Submit(demanding())
	require.Zero(t, w.Queued())
	w.WaitRunning("db", 1)
	w.Submit(rig.Service("queued", 1, 100, 2*rig.NodeMemoryMB))
	rig.Wait(t, "Nomad to list the job as blocked", func() bool { return len(w.work().Queued) == 1 })

	work := plugin.work()
	assert.Equal(t, w.work(), work, "it sees what a management token sees")
	assert.Len(t, work.CSIVolumes, 1)
	assert.Len(t, work.Queued, 1)

	require.NoError(t, plugin.view.Drain(ctx, old.ID, time.Hour, marker))
	assert.Positive(t, plugin.allocs("ledger")[0].StopTime)
	require.NoError(t, plugin.view.CancelDrain(ctx, old.ID, marker))
	require.NoError(t, plugin.view.MarkEligible(ctx, old.ID))
	require.NoError(t, plugin.view.Purge(ctx, old.ID))
}

func TestADenyThatComesLaterIsNoticedAtOnce(t *testing.T) {
	w, _ := guarded(t, "")
	if !w.AtLeast("1.9.6") {
		t.Skip("this Nomad gives no way to tell")
	}
	rules := nodeWrite + readAll + `namespace "secret" { policy = "deny" }` + "\n"
	plugin := w.as(t, w.NewToken("plugin", rules))
	require.Empty(t, plugin.work().Hidden)

	w.NewToken("plugin", rules+`namespace "payments" { policy = "deny" }`)
	assert.NotEmpty(t, plugin.work().Hidden, "a new rule")
	w.NewToken("plugin", rules)
	require.Empty(t, plugin.work().Hidden)

	_, err := w.API.Namespaces().Register(&api.Namespace{Name: "secret"}, nil)
	require.NoError(t, err)
	assert.NotEmpty(t, plugin.work().Hidden, "a new namespace")
}

func TestStreamsAreOpenedSeldom(t *testing.T) {
	for acl, want := range map[bool]int32{false: 0, true: 1} {
		t.Run(fmt.Sprint("ACLs ", acl), func(t *testing.T) {
			w := watch(t, rig.NomadOptions{ACL: acl})
			var streams atomic.Int32
			counter := &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) {
				if r.URL.Path == "/v1/event/stream" {
					streams.Add(1)
				}
				return nil, nil
			}}
			config := api.Config{Address: w.Addr, SecretID: w.Token, HttpClient: &http.Client{Transport: counter}}
			view, err := cluster.New(config, nil)
			require.NoError(t, err)
			for range 5 {
				_, _, err := view.Work(t.Context())
				require.NoError(t, err)
			}
			assert.Equal(t, want, streams.Load())
		})
	}
}
