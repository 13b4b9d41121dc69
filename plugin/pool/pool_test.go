package pool_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/test/sim"
)

// fixture is a pool in the in-memory world, on virtual time.
type fixture struct {
	sim.World
	t *testing.T
	// clients may be wrapped by a test before its first call.
	clients client.Set
	shared  *pool.Shared
	pool    *pool.Pool
}

// run runs a test on a new pool. The policy is given as keys and values in turn.
func run(t *testing.T, test func(*testing.T, *fixture), policy ...string) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{World: sim.NewWorld(policy...), t: t}
		f.clients = f.Connect()
		f.start()
		defer func() { f.shared.Close() }()
		test(t, f)
	})
}

func (f *fixture) start() {
	f.shared = pool.NewShared(func() client.Set { return f.clients }, roster.Self{}, hclog.NewNullLogger())
	f.pool = pool.New(f.shared, hclog.NewNullLogger())
}

func (f *fixture) restart() {
	f.shared.Close()
	f.start()
}

func (f *fixture) status() pool.Status { return f.statusEvery(10 * time.Second) }

// statusEvery gives Status the time that it has at an evaluation interval.
func (f *fixture) statusEvery(interval time.Duration) pool.Status {
	ctx, cancel := context.WithTimeout(f.t.Context(), interval*3/5)
	defer cancel()
	return f.pool.Status(ctx, f.Spec())
}

// tick calls Status every ten seconds for a time, as the agent does.
func (f *fixture) tick(span time.Duration) {
	for range span / (10 * time.Second) {
		f.status()
		time.Sleep(10 * time.Second)
	}
}

func (f *fixture) scale(count int) error { return f.pool.Scale(f.Spec(), count) }

func (f *fixture) zones() map[string]int {
	zones := map[string]int{}
	for _, i := range f.Live() {
		zones[i.Zone]++
	}
	return zones
}

func isNoOp(err error) bool {
	_, ok := errors.AsType[*sdk.TargetScalingNoOpError](err)
	return ok
}

func TestAScaleOutFallsBackToOtherZonesInTheSameCall(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.SellOut("c", "m5.large")
		require.NoError(t, f.scale(3))
		assert.Equal(t, map[string]int{"a": 2, "b": 1}, f.zones())
	})
}

func TestAScaleOutThatFallsShortSaysHowFarItGotAndWhy(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		for _, zone := range []string{"a", "b", "c"} {
			f.SellOut(zone, "m5.large")
		}
		err := f.scale(3)
		require.ErrorContains(t, err, "added 0 of 3 instances")
		assert.ErrorContains(t, err, "InsufficientInstanceCapacity")
		assert.False(t, isNoOp(err))
	})
}

func TestLaunchesThatEC2DoesNotListYetAreCounted(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.SetReadLag(2 * time.Minute)
		require.NoError(t, f.scale(4))
		assert.Equal(t, 4, f.status().Plan.Count)
		require.NoError(t, f.scale(4))
		assert.Len(t, f.Live(), 4)
	})
}

func TestAScaleInFinishesWithNoFurtherCall(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.Populate("a", "a", "b", "b", "c")
		require.NoError(t, f.scale(3))
		time.Sleep(time.Minute)
		assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 1}, f.zones())
	})
}

func TestARestartedPoolFinishesWhatTheLastOneBegan(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.Populate("a", "a")
		require.NoError(t, f.scale(1))
		f.restart()
		time.Sleep(time.Minute)
		require.Len(t, f.Live(), 2, "a pool that the agent has not called starts nothing")
		f.tick(time.Minute)
		assert.Len(t, f.Live(), 1)
	})
}

func TestAScaleInThatIsHeldBackIsANoOp(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.Populate("a", "b")
		err := f.scale(1)
		assert.True(t, isNoOp(err), err)
		assert.ErrorContains(t, err, "min_count")
	}, "min_count", "2")
}

// unanswered is an EC2 that throttles every dry run.
type unanswered struct {
	client.Cloud
	calls *int
}

func (u unanswered) CanTerminate(_ context.Context, ids []string) (failures []cloud.Failure) {
	*u.calls++
	for _, id := range ids {
		cause := cloud.Error{Class: cloud.Throttle, Code: "RequestLimitExceeded"}
		failures = append(failures, cloud.Failure{Instance: id, Cause: cause})
	}
	return failures
}

func TestAnUnansweredDryRunDrainsNothingAndIsAFailure(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		ids, calls := f.Populate("a", "a", "b", "b"), 0
		f.clients.Cloud = unanswered{f.clients.Cloud, &calls}

		err := f.scale(2)

		require.ErrorContains(t, err, "RequestLimitExceeded")
		assert.False(t, isNoOp(err))
		assert.Equal(t, 1, calls)
		assert.False(t, slices.ContainsFunc(ids, func(id string) bool { return !f.Node(id).TakesWork() }))
	})
}

func TestAnInstanceThatIsProtectedDuringItsDrainIsReturnedToService(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		id := f.Populate("a")[0]
		require.NoError(t, f.scale(0))
		f.Protect(id)
		time.Sleep(time.Minute)
		assert.True(t, f.Node(id).TakesWork())
		assert.Equal(t, "termination-protected", f.Node(id).Drain.Marker.Undone)
	})
}

func TestAnOutageIsNotReadyAndNeverAnEmptyPool(t *testing.T) {
	for name, stop := range map[string]func(sim.World, time.Duration){
		"EC2":   sim.World.StopEC2,
		"Nomad": sim.World.StopNomad,
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				f.Populate("a", "b")
				stop(f.World, time.Minute)
				assert.False(t, f.status().Ready)
				f.tick(2 * time.Minute)
				assert.True(t, f.status().Ready)
				assert.Len(t, f.Live(), 2)
			}, "min_count", "2")
		})
	}
}

func TestUpkeepReplacesAReclaimedInstance(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		id := f.Populate("a")[0]
		f.Reclaim(id)
		f.tick(time.Minute)
		require.Len(t, f.Live(), 1)
		assert.Equal(t, id, f.Live()[0].Tags.Get(cloud.TagReplaces))
	}, "aws_capacity_types", "spot")
}

func TestAPreviewAndADryRunChangeNothing(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		id := f.Populate("a")[0]
		_, preview, err := pool.Preview(t.Context(), f.clients, f.Spec(), plan.Goal{Scale: true})
		require.NoError(t, err)
		assert.Equal(t, 0, preview.After)
		require.NoError(t, f.scale(0))
		f.tick(time.Minute)
		assert.True(t, f.Node(id).TakesWork())
		assert.Len(t, f.Live()[0].Tags, 1)
	}, "dry-run", "true")
}
