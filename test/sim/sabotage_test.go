package sim

import (
	"context"
	"errors"
	"slices"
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

// suitable leaves out the seeds in which a flaw can hardly show. It only saves time.
var suitable = map[string]func(scenario) bool{
	"it overlooks cordons":                            func(s scenario) bool { return s.storming.interfering > 0 },
	"it overlooks cancelled drains":                   func(s scenario) bool { return s.storming.interfering > 0.2 },
	"it takes an outage for an empty pool":            func(s scenario) bool { return len(s.mishaps) > 5 },
	"it overlooks a hidden namespace":                 func(s scenario) bool { return len(s.mishaps) > 5 },
	"it launches into one zone":                       func(s scenario) bool { return len(s.mishaps) == 0 && !s.grouped && !s.ownMetric },
	"it overlooks deployments":                        func(s scenario) bool { return s.deploys },
	"it overlooks what services write":                func(s scenario) bool { return s.volumes },
	"it takes a job with no live allocation for gone": func(s scenario) bool { return s.volumes },
	"it takes batch work for what cannot run again":   func(s scenario) bool { return s.ownMetric && s.onSpot() && s.interval == 10*time.Second },
	"it lists nodes only with their work":             func(s scenario) bool { return len(s.mishaps) > 5 },
	"it takes an unread job for none":                 func(s scenario) bool { return len(s.mishaps) > 5 && !s.closedLoop() },
	"it repeats a termination in a group":             func(s scenario) bool { return s.grouped && s.storming.lostReply > 0 },
	"it takes every instance to have joined":          func(s scenario) bool { return s.closedLoop() && !s.grouped && s.storming.dud > 0 },
}

func TestABrokenPromiseIsCaught(t *testing.T) {
	for _, c := range []struct {
		name   string
		tamper tampering
		want   rule
	}{
		{"it takes a scaling group's instance for its own", seesInstances(func(i *cloud.Instance) { i.Group = "" }), ownsOnly},
		{"it takes stopping work for stopped", seesAllocs(func(a *nomad.Alloc) {
			if a.Stopping {
				a.Status, a.TasksRunning = nomad.AllocComplete, false
			}
		}), sparesWork},
		{"it sees room that is not there", seesNodes(func(n *nomad.Node) { n.Allocatable = n.Allocatable.Plus(n.Allocatable) }), checksFit},
		{"it overlooks cordons", seesNodes(func(n *nomad.Node) { n.Eligible = n.Eligible || n.Drain.Status == "" }), obeysOperator},
		{"it overlooks cancelled drains", seesNodes(func(n *nomad.Node) {
			if n.Drain.Status == nomad.DrainCanceled {
				n.Drain.Status = nomad.DrainComplete
			}
		}), obeysOperator},
		{"it sends a launch again under a new token", withCloud(func(c client.Cloud) client.Cloud { return freshTokens{c} }), survivesCrash},
		{"it never makes a node eligible again", withCluster(func(c client.Cluster) client.Cluster { return noRestore{c} }), survivesCrash},
		{"it takes an outage for an empty pool", withCloud(func(c client.Cloud) client.Cloud { return deaf{c} }), waitsIfBlind},
		{"it overlooks a hidden namespace", seesWork(func(w *nomad.Work) { w.Hidden = "" }), waitsIfBlind},
		{"it launches into one zone", withCloud(func(c client.Cloud) client.Cloud { return oneSubnet{c} }), keepsEven},
		{"it overlooks deployments", seesWork(func(w *nomad.Work) { w.Deployments = nil }), keepsBudget},
		{"it lets the deadline end a drain", withCluster(func(c client.Cluster) client.Cluster { return fixedDeadline{c} }), forcesNothingDead},
		{"it overlooks what services write", withCluster(func(c client.Cluster) client.Cluster { return noProtectors{c} }), keepsData},
		{"it takes a job with no live allocation for gone", withCluster(func(c client.Cluster) client.Cluster { return jobsGone{c} }), keepsData},
		{"it overlooks termination protection", withCloud(func(c client.Cloud) client.Cloud { return unprotected{c} }), sparesWork},
		{"it takes batch work for what cannot run again", seesAllocs(func(a *nomad.Alloc) {
			if a.JobType == nomad.Batch {
				a.JobType = nomad.SysBatch
			}
		}), doesNoWorse},
		{"it takes pending work for running", seesAllocs(func(a *nomad.Alloc) {
			if a.Status == nomad.AllocPending {
				a.Status = nomad.AllocRunning
			}
		}), sparesWork},
		{"it lists nodes only with their work", withCluster(func(c client.Cluster) client.Cluster { return oneBigRead{c} }), failsAlone},
		{"it takes an unread job for none", seesWork(func(w *nomad.Work) {
			w.Unread, w.Allocs = nil, filter(w.Allocs, func(a *nomad.Alloc) bool { return w.Unread[a.Group.Job] == "" })
		}), waitsIfBlind},
		{"it repeats a termination in a group", tampering{clients: func(c client.Set) client.Set {
			c.Groups = retrying{c.Groups}
			return c
		}}, survivesCrash},
		{"it logs nothing", tampering{log: hclog.NewNullLogger()}, saysWhy},
		{"it never sees its own names", seesInstances(func(i *cloud.Instance) {
			i.Tags = slices.DeleteFunc(slices.Clone(i.Tags), func(t cloud.Tag) bool { return t.Key == cloud.TagOrdinal })
		}), settles},
		{"it takes every instance to have joined", seesInstances(func(i *cloud.Instance) {
			i.Tags = i.Tags.With(cloud.Tag{Key: cloud.TagNode, Value: "node-" + i.ID})
		}), staysStable},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(sabotageSeeds) {
				if suits := suitable[c.name]; suits != nil && !suits(newScenario(seed)) {
					continue
				}
				if w := simulate(t, seed, c.tamper); w.breach != nil && w.breach.rule == c.want {
					t.Logf("seed %d: %s", seed, w.breach.text)
					return
				}
			}
			t.Errorf("no seed breaks %q", c.want)
		})
	}
}

func withCloud(wrap func(client.Cloud) client.Cloud) tampering {
	return tampering{clients: func(c client.Set) client.Set {
		c.Cloud = wrap(c.Cloud)
		return c
	}}
}

func withCluster(wrap func(client.Cluster) client.Cluster) tampering {
	return tampering{clients: func(c client.Set) client.Set {
		c.Cluster = wrap(c.Cluster)
		return c
	}}
}

// retrying sends a termination again when it gets no reply, as the SDK would.
type retrying struct{ client.Groups }

func (g retrying) Terminate(ctx context.Context, id string, decrement bool) error {
	if err := g.Groups.Terminate(ctx, id, decrement); !errors.Is(err, errLostReply) {
		return err
	}
	return g.Groups.Terminate(ctx, id, decrement)
}

func seesInstances(edit func(*cloud.Instance)) tampering {
	return withCloud(func(c client.Cloud) client.Cloud { return falseListing{c, edit} })
}

func seesNodes(edit func(*nomad.Node)) tampering {
	return withCluster(func(c client.Cluster) client.Cluster { return falseNodes{c, edit} })
}

func seesWork(edit func(*nomad.Work)) tampering {
	return withCluster(func(c client.Cluster) client.Cluster { return falseWork{c, edit} })
}

func seesAllocs(edit func(*nomad.Alloc)) tampering {
	return seesWork(func(w *nomad.Work) {
		for _, a := range w.Allocs {
			edit(a)
		}
	})
}

type falseListing struct {
	client.Cloud
	edit func(*cloud.Instance)
}

func (c falseListing) Instances(ctx context.Context, name string) ([]cloud.Instance, error) {
	instances, err := c.Cloud.Instances(ctx, name)
	for i := range instances {
		c.edit(&instances[i])
	}
	return instances, err
}

type falseNodes struct {
	client.Cluster
	edit func(*nomad.Node)
}

func (c falseNodes) edited(nodes ...*nomad.Node) []*nomad.Node {
	for i, n := range nodes {
		if n != nil {
			nodes[i] = new(*n)
			c.edit(nodes[i])
		}
	}
	return nodes
}

func (c falseNodes) Node(ctx context.Context, id string) (*nomad.Node, error) {
	n, err := c.Cluster.Node(ctx, id)
	return c.edited(n)[0], err
}

func (c falseNodes) Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	nodes, err := c.Cluster.Nodes(ctx, maxAge)
	return c.edited(nodes...), err
}

func (c falseNodes) NodeList(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	nodes, err := c.Cluster.NodeList(ctx, maxAge)
	return c.edited(nodes...), err
}

func (c falseNodes) Work(ctx context.Context) ([]*nomad.Node, *nomad.Work, error) {
	nodes, work, err := c.Cluster.Work(ctx)
	return c.edited(nodes...), work, err
}

func (c falseNodes) WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	nodes, work, protectors, err := c.Cluster.WorkAndProtectors(ctx)
	return c.edited(nodes...), work, protectors, err
}

type falseWork struct {
	client.Cluster
	edit func(*nomad.Work)
}

func (c falseWork) Work(ctx context.Context) ([]*nomad.Node, *nomad.Work, error) {
	nodes, work, err := c.Cluster.Work(ctx)
	if err == nil {
		c.edit(work)
	}
	return nodes, work, err
}

func (c falseWork) WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	nodes, work, protectors, err := c.Cluster.WorkAndProtectors(ctx)
	if err == nil {
		c.edit(work)
	}
	return nodes, work, protectors, err
}

func (c falseWork) WorkOn(ctx context.Context, nodes []*nomad.Node) (*nomad.Work, error) {
	work, err := c.Cluster.WorkOn(ctx, nodes)
	if err == nil {
		c.edit(work)
	}
	return work, err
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
	l.Zone, l.Subnet = "b", "subnet-0b1"
	return c.Cloud.Launch(ctx, l)
}

type deaf struct{ client.Cloud }

func (c deaf) Instances(ctx context.Context, name string) ([]cloud.Instance, error) {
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
	return seesAllocs(func(a *nomad.Alloc) { a.Writes = nil }).clients(client.Set{Cluster: c.Cluster}).Cluster.WorkOn(ctx, nodes)
}

type jobsGone struct{ client.Cluster }

func (jobsGone) JobStandings(ctx context.Context, ids []nomad.JobID, maxAge time.Duration) map[nomad.JobID]nomad.JobStanding {
	return emptyCluster{}.JobStandings(ctx, ids, maxAge)
}

type unprotected struct{ client.Cloud }

func (unprotected) TerminationProtection(context.Context, []string) []cloud.Failure { return nil }

type noRestore struct{ client.Cluster }

func (noRestore) MarkEligible(context.Context, string) error { return errors.New("left out") }
