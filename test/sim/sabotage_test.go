package sim

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/scaleutils/nomad"
)

// sabotageSeeds is how many seeds a broken plugin may get through.
const sabotageSeeds = 3000

// The seeds that a case suits are those in which its flaw is likely to show. Leaving out the others only saves time.
func TestABrokenPromiseIsCaught(t *testing.T) {
	manyMishaps := func(s scenario) bool { return len(s.mishaps) > 5 }
	hasVolumes := func(s scenario) bool { return s.volumes }
	for _, c := range []struct {
		name   string
		suits  func(scenario) bool
		tamper tampering
		want   rule
	}{
		{
			name:   "it takes a scaling group's instance for its own",
			tamper: seesInstances(func(i *cloud.Instance) { i.Group = "" }),
			want:   ownsOnly,
		},
		{
			name:   "it takes stopping work for stopped",
			tamper: seesAllocs(stoppedAtOnce),
			want:   sparesWork,
		},
		{
			name:   "it sees room that is not there",
			tamper: seesNodes(func(n *nomad.Node) { n.Allocatable = n.Allocatable.Plus(n.Allocatable) }),
			want:   checksFit,
		},
		{
			name:   "it overlooks cordons",
			suits:  func(s scenario) bool { return s.storming.interfering > 0 },
			tamper: seesNodes(func(n *nomad.Node) { n.Eligible = n.Eligible || n.Drain.Status == "" }),
			want:   obeysOperator,
		},
		{
			name:  "it overlooks cancelled drains",
			suits: func(s scenario) bool { return s.storming.interfering > 0.2 },
			tamper: seesNodes(func(n *nomad.Node) {
				if n.Drain.Status == nomad.DrainCanceled {
					n.Drain.Status = nomad.DrainComplete
				}
			}),
			want: obeysOperator,
		},
		{
			name:   "it sends a launch again under a new token",
			tamper: withCloud(func(c client.Cloud) client.Cloud { return freshTokens{c} }),
			want:   survivesCrash,
		},
		{
			name:   "it never makes a node eligible again",
			tamper: withCluster(func(c client.Cluster) client.Cluster { return noRestore{c} }),
			want:   survivesCrash,
		},
		{
			name:   "it takes an outage for an empty pool",
			suits:  manyMishaps,
			tamper: withCloud(func(c client.Cloud) client.Cloud { return ignoresListErrors{c} }),
			want:   waitsIfBlind,
		},
		{
			name:   "it overlooks a hidden namespace",
			suits:  manyMishaps,
			tamper: seesWork(func(w *nomad.Work) { w.Hidden = "" }),
			want:   waitsIfBlind,
		},
		{
			name:   "it launches into one zone",
			suits:  func(s scenario) bool { return len(s.mishaps) == 0 && !s.grouped && !s.ownMetric },
			tamper: withCloud(func(c client.Cloud) client.Cloud { return oneSubnet{c} }),
			want:   keepsEven,
		},
		{
			name:   "it overlooks deployments",
			suits:  func(s scenario) bool { return s.deploys },
			tamper: seesWork(func(w *nomad.Work) { w.Deployments = nil }),
			want:   keepsBudget,
		},
		{
			name:   "it lets the deadline end a drain",
			tamper: withCluster(func(c client.Cluster) client.Cluster { return fixedDeadline{c} }),
			want:   forcesNothingDead,
		},
		{
			name:   "it overlooks what services write",
			suits:  hasVolumes,
			tamper: withCluster(func(c client.Cluster) client.Cluster { return noProtectors{c} }),
			want:   keepsData,
		},
		{
			name:   "it takes a job with no live allocation for gone",
			suits:  hasVolumes,
			tamper: withCluster(func(c client.Cluster) client.Cluster { return jobsGone{c} }),
			want:   keepsData,
		},
		{
			name:   "it overlooks termination protection",
			tamper: withCloud(func(c client.Cloud) client.Cloud { return unprotected{c} }),
			want:   sparesWork,
		},
		{
			name:  "it takes batch work for what cannot run again",
			suits: func(s scenario) bool { return s.ownMetric && s.onSpot() && s.interval == 10*time.Second },
			tamper: seesAllocs(func(a *nomad.Alloc) {
				if a.JobType == nomad.Batch {
					a.JobType = nomad.SysBatch
				}
			}),
			want: doesNoWorse,
		},
		{
			name: "it takes pending work for running",
			tamper: seesAllocs(func(a *nomad.Alloc) {
				if a.Status == nomad.AllocPending {
					a.Status = nomad.AllocRunning
				}
			}),
			want: sparesWork,
		},
		{
			name:   "it lists nodes only with their work",
			suits:  manyMishaps,
			tamper: withCluster(func(c client.Cluster) client.Cluster { return oneBigRead{c} }),
			want:   failsAlone,
		},
		{
			name:  "it takes an unread job for none",
			suits: func(s scenario) bool { return manyMishaps(s) && !s.closedLoop() },
			tamper: seesWork(func(w *nomad.Work) {
				w.Allocs = filter(w.Allocs, func(a *nomad.Alloc) bool { return w.Unread[a.Group.Job] == "" })
				w.Unread = nil
			}),
			want: waitsIfBlind,
		},
		{
			name:  "it repeats a termination in a group",
			suits: func(s scenario) bool { return s.grouped && s.storming.lostReply > 0 },
			tamper: tampering{clients: func(c client.Set) client.Set {
				c.Groups = retrying{c.Groups}
				return c
			}},
			want: survivesCrash,
		},
		{
			name:   "it logs nothing",
			tamper: tampering{log: hclog.NewNullLogger()},
			want:   saysWhy,
		},
		{
			name:   "it never sees its own names",
			tamper: seesInstances(func(i *cloud.Instance) { i.Tags = without(i.Tags, cloud.TagOrdinal) }),
			want:   settles,
		},
		{
			name:  "it takes every instance to have joined",
			suits: func(s scenario) bool { return s.closedLoop() && !s.grouped && s.storming.joinFailure > 0 },
			tamper: seesInstances(func(i *cloud.Instance) {
				i.Tags = i.Tags.With(cloud.Tag{Key: cloud.TagNode, Value: "node-" + i.ID})
			}),
			want: staysStable,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			findBreach(t, c.suits, c.tamper, c.want)
		})
	}
}

// findBreach runs seeds until one breaks the wanted rule, and fails the test if none does. suits may be nil.
func findBreach(t *testing.T, suits func(scenario) bool, tamper tampering, want rule) {
	for seed := range uint64(sabotageSeeds) {
		if suits != nil && !suits(newScenario(seed)) {
			continue
		}
		w := simulate(t, seed, tamper)
		if w.breach != nil && w.breach.rule == want {
			t.Logf("seed %d: %s", seed, w.breach.text)
			return
		}
	}
	t.Errorf("no seed breaks %q", want)
}

// retrying sends a termination again when it gets no reply, as the SDK would.
type retrying struct{ client.Groups }

func (g retrying) Terminate(ctx context.Context, id string, decrement bool) error {
	err := g.Groups.Terminate(ctx, id, decrement)
	if !errors.Is(err, errLostReply) {
		return err
	}
	return g.Groups.Terminate(ctx, id, decrement)
}

type oneBigRead struct{ client.Cluster }

func (c oneBigRead) Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	if _, _, err := c.Work(ctx); err != nil {
		return nil, err
	}
	return c.Cluster.Nodes(ctx, maxAge)
}

type freshTokens struct{ client.Cloud }

func (c freshTokens) Launch(ctx context.Context, l cloud.Launch) (cloud.Outcome, error) {
	l.ID = uuid.NewString()
	return c.Cloud.Launch(ctx, l)
}

type oneSubnet struct{ client.Cloud }

func (c oneSubnet) Launch(ctx context.Context, l cloud.Launch) (cloud.Outcome, error) {
	l.Zone = "b"
	l.Subnet = "subnet-0b1"
	return c.Cloud.Launch(ctx, l)
}

type ignoresListErrors struct{ client.Cloud }

func (c ignoresListErrors) Instances(ctx context.Context, name string) ([]cloud.Instance, error) {
	instances, _ := c.Cloud.Instances(ctx, name)
	return instances, nil
}

// fixedDeadline sends each drain once, with the policy's deadline.
type fixedDeadline struct{ client.Cluster }

func (c fixedDeadline) Drain(ctx context.Context, id string, _ time.Duration, marker nomad.Marker) error {
	if !marker.SkewUnmeasured && marker.Undone == "" {
		return nil
	}
	return c.Cluster.Drain(ctx, id, marker.Timeout, marker)
}

type noProtectors struct{ client.Cluster }

func (noProtectors) Protectors(context.Context, time.Duration) (*nomad.Protectors, error) {
	return &nomad.Protectors{}, nil
}

func (c noProtectors) WorkOn(ctx context.Context, nodes []*nomad.Node) (*nomad.Work, error) {
	hideWrites := seesAllocs(func(a *nomad.Alloc) { a.Writes = nil })
	return hideWrites.clients(client.Set{Cluster: c.Cluster}).Cluster.WorkOn(ctx, nodes)
}

type jobsGone struct{ client.Cluster }

func (jobsGone) JobStandings(
	ctx context.Context,
	ids []nomad.JobID,
	maxAge time.Duration,
) map[nomad.JobID]nomad.JobStanding {
	return emptyCluster{}.JobStandings(ctx, ids, maxAge)
}

type unprotected struct{ client.Cloud }

func (unprotected) TerminationProtection(context.Context, []string) []cloud.Failure { return nil }

type noRestore struct{ client.Cluster }

func (noRestore) MarkEligible(context.Context, string) error { return errors.New("left out") }
