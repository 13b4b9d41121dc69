package pool_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/scaleutils/nomad"
)

// stuckWork never answers a read of the whole cluster's work.
type stuckWork struct{ client.Cluster }

func (stuckWork) Work(ctx context.Context) ([]*nomad.Node, *nomad.Work, error) {
	<-ctx.Done()
	return nil, nil, ctx.Err()
}

func (stuckWork) WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	<-ctx.Done()
	return nil, nil, nil, ctx.Err()
}

func TestANoticeIsActedOnWithinFifteenSeconds(t *testing.T) {
	for name, meanwhile := range map[string]func(*fixture){
		"between two rare calls of Status": func(*fixture) {},
		"just after the policy is edited": func(f *fixture) {
			f.Edit("aws_tags", "team=web")
			f.statusEvery(5 * time.Minute)
		},
		"during a Scale that is stuck": func(f *fixture) { go func() { _ = f.pool.Scale(f.Spec(), 2) }() },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				f.clients.Cluster = stuckWork{f.clients.Cluster}
				reclaimed := f.Populate("a", "b", "c")[0]
				for range 2 {
					f.statusEvery(5 * time.Minute)
					time.Sleep(4 * time.Minute)
				}
				meanwhile(f)
				time.Sleep(time.Second)

				f.Reclaim(reclaimed)
				time.Sleep(15 * time.Second)

				assert.False(t, f.Node(reclaimed).TakesWork())
				assert.True(t, f.replaced(reclaimed))
			})
		})
	}
}

func (f *fixture) replaced(id string) bool {
	return slices.ContainsFunc(f.Live(), func(i cloud.Instance) bool { return i.Tags.Get(cloud.TagReplaces) == id })
}

func TestANoticeOutlastsAnOutageOfNomad(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		reclaimed := f.Populate("a", "b", "c")[0]
		f.statusEvery(5 * time.Minute)
		time.Sleep(time.Minute)

		f.Reclaim(reclaimed)
		f.StopNomad(30 * time.Second)
		time.Sleep(40 * time.Second)

		assert.True(t, f.replaced(reclaimed))
	})
}

func TestAnInstanceIsWatchedFromItsLaunch(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.statusEvery(5 * time.Minute)
		require.NoError(t, f.pool.Scale(f.Spec(), 1))
		time.Sleep(3 * time.Minute)

		reclaimed := f.Live()[0].ID
		f.Reclaim(reclaimed)
		time.Sleep(15 * time.Second)

		assert.True(t, f.replaced(reclaimed))
	})
}

type noTemplate struct{ client.Cloud }

func (noTemplate) Template(context.Context, string, string) (cloud.Template, error) {
	return cloud.Template{}, &cloud.Error{Class: cloud.Throttle, Code: "RequestLimitExceeded"}
}

func TestInstancesWithoutANodeAreCountedWhileTheTemplateIsUnread(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.Populate("a", "b", "c")
		require.NoError(t, f.pool.Scale(f.Spec(), 6))
		f.clients.Cloud = noTemplate{f.clients.Cloud}
		f.restart()

		assert.Equal(t, 6, f.status().Plan.Count)

		f.tick(5 * time.Minute)
		assert.Equal(t, 6, f.status().Plan.Count)
		assert.Len(t, f.Live(), 6)
	})
}

func TestAPoolWhosePolicyHasGoneIgnoresANotice(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		reclaimed := f.Populate("a", "b", "c")[0]
		f.tick(time.Minute)
		time.Sleep(time.Minute)

		f.Reclaim(reclaimed)
		time.Sleep(time.Minute)

		assert.True(t, f.Node(reclaimed).TakesWork())
		assert.Len(t, f.Live(), 3)
	})
}

// throttledTerminations refuses every termination while it is on.
type throttledTerminations struct {
	client.Cloud
	on    atomic.Bool
	tries atomic.Int32
}

func (c *throttledTerminations) Terminate(ctx context.Context, ids []string) []cloud.Failure {
	c.tries.Add(1)
	if c.on.Load() {
		cause := cloud.Error{Class: cloud.Throttle, Code: "RequestLimitExceeded"}
		return []cloud.Failure{{Instance: ids[0], Cause: cause}}
	}
	return c.Cloud.Terminate(ctx, ids)
}

func TestAThrottledTerminationBacksOff(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		ec2 := &throttledTerminations{Cloud: f.clients.Cloud}
		ec2.on.Store(true)
		f.clients.Cloud = ec2
		f.Populate("a", "b", "c")
		f.tick(30 * time.Second)

		require.NoError(t, f.pool.Scale(f.Spec(), 2))
		f.tick(5 * time.Minute)
		assert.InDelta(t, 9, ec2.tries.Load(), 5)

		ec2.on.Store(false)
		f.tick(90 * time.Second)
		assert.Len(t, f.Live(), 2)
	})
}

// countedWork counts the reads of the whole cluster's work, and makes the cluster look large.
type countedWork struct {
	client.Cluster
	reads atomic.Int32
}

func (c *countedWork) WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	c.reads.Add(1)
	nodes, work, protectors, err := c.Cluster.WorkAndProtectors(ctx)
	for i, n := range nodes {
		nodes[i] = new(*n)
		nodes[i].Protected = true
	}
	for range 6000 {
		work.Allocs = append(work.Allocs, &nomad.Alloc{Status: nomad.AllocRunning})
	}
	return nodes, work, protectors, err
}

func TestAScaleInThatStaysHeldBackReadsALargeClusterLessOften(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		cluster := &countedWork{Cluster: f.clients.Cluster}
		f.clients.Cluster = cluster
		f.Populate("a", "b", "c")
		f.tick(30 * time.Second)

		for range 30 {
			err := f.pool.Scale(f.Spec(), 2)
			require.ErrorContains(t, err, "protected")
			f.tick(10 * time.Second)
		}

		assert.InDelta(t, 8, cluster.reads.Load(), 3)
	})
}

func TestAListThatAPassWaitedForServesALateStatus(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.Populate("a")
		f.tick(time.Minute)
		f.SlowListings(time.Hour)
		require.Nil(t, f.status().Plan, "the first listing comes too late")
		require.NoError(t, f.scale(1))
		time.Sleep(time.Second)

		assert.NotNil(t, f.status().Plan, "the listing of Status is late again, so Status uses that of the Scale")
	})
}

func TestAScaleOutThatUpkeepHasMadeNeedlessWaitsForNoWork(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.Retire(f.Populate("a")[0]) // Its replacement needs the cluster's work.
		f.HangAllocations(time.Hour)
		require.Equal(t, 1, f.status().Plan.Count)
		time.Sleep(time.Second)
		require.Len(t, f.Live(), 3)

		began := time.Now()
		require.NoError(t, f.scale(2))
		assert.Less(t, time.Since(began), 10*time.Second)
	}, "min_count", "3")
}

// expiredCredentials refuses the credentials of the first termination.
type expiredCredentials struct {
	client.Cloud
	tries atomic.Int32
}

func (c *expiredCredentials) Terminate(ctx context.Context, ids []string) []cloud.Failure {
	if c.tries.Add(1) == 1 {
		return []cloud.Failure{{Instance: ids[0], Cause: cloud.Error{Class: cloud.Access, Code: "ExpiredToken"}}}
	}
	return c.Cloud.Terminate(ctx, ids)
}

func TestATerminationWithExpiredCredentialsIsTriedAgain(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.clients.Cloud = &expiredCredentials{Cloud: f.clients.Cloud}
		f.Populate("a", "b", "c")
		f.tick(30 * time.Second)

		require.NoError(t, f.scale(2))
		f.tick(30 * time.Second)
		assert.Len(t, f.Live(), 2)
	})
}

// panickyLog panics at the first line that the loop logs after a pass has failed.
type panickyLog struct {
	hclog.Logger
	panics *atomic.Int32
}

func (l panickyLog) Log(_ hclog.Level, message string, _ ...any) {
	if strings.HasPrefix(message, "upkeep failed") && l.panics.Add(1) == 1 {
		panic("in the loop")
	}
}

// nodesFailForPasses fails every fresh read of the nodes while it is on. Status asks for no fresh read.
type nodesFailForPasses struct {
	client.Cluster
	on atomic.Bool
}

func (c *nodesFailForPasses) Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	if maxAge == 0 && c.on.Load() {
		return nil, errors.New("no answer")
	}
	return c.Cluster.Nodes(ctx, maxAge)
}

func TestTheLoopRunsAgainAfterAPanic(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		nodes := &nodesFailForPasses{Cluster: f.clients.Cluster}
		log := panickyLog{hclog.NewNullLogger(), new(atomic.Int32)}
		nodes.on.Store(true)
		f.clients.Cluster = nodes
		f.pool = pool.New(f.shared, log)
		f.tick(10 * time.Second)
		require.Positive(t, log.panics.Load())

		nodes.on.Store(false)
		assert.True(t, f.status().Ready)
		f.tick(2 * time.Minute)
		assert.Len(t, f.Live(), 1)
		require.NoError(t, f.scale(2))
	}, "min_count", "1")
}

func TestARefusalThatATokenReplaysAfterARestartHoldsNoLaunchForLong(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		for _, zone := range []string{"a", "b", "c"} {
			f.SellOut(zone, "m5.large")
		}
		require.Error(t, f.pool.Scale(f.Spec(), 3))
		f.Restock()
		f.restart()
		require.Error(t, f.pool.Scale(f.Spec(), 3))

		f.tick(31 * time.Second)

		require.NoError(t, f.pool.Scale(f.Spec(), 3))
		assert.Len(t, f.Live(), 3)
	})
}
