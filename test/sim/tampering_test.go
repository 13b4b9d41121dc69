package sim

import (
	"context"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/scaleutils/nomad"
)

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

func both(first, second tampering) tampering {
	return tampering{clients: func(c client.Set) client.Set { return second.clients(first.clients(c)) }}
}

func without(tags cloud.Tags, key string) cloud.Tags {
	return slices.DeleteFunc(slices.Clone(tags), func(t cloud.Tag) bool { return t.Key == key })
}

func withVolumes(wrap func(client.Volumes) client.Volumes) tampering {
	return tampering{clients: func(c client.Set) client.Set {
		c.Volumes = wrap(c.Volumes)
		return c
	}}
}

func seesVolumes(edit func(*cloud.Volume)) tampering {
	return withVolumes(func(v client.Volumes) client.Volumes { return falseVolumes{v, edit} })
}

type falseVolumes struct {
	client.Volumes
	edit func(*cloud.Volume)
}

func (v falseVolumes) List(ctx context.Context, pool string) ([]cloud.Volume, error) {
	volumes, err := v.Volumes.List(ctx, pool)
	for i := range volumes {
		v.edit(&volumes[i])
	}
	return volumes, err
}
