package sim

import (
	"context"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// emptyCluster is a Nomad cluster that knows nothing of the pool.
type emptyCluster struct{ nomadAPI }

func (c emptyCluster) Nodes(_ context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	c.visit(func() { c.readWrongCluster = c.readWrongCluster || maxAge == 0 })
	return nil, nil
}

func (c emptyCluster) NodeList(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	return c.Nodes(ctx, maxAge)
}

func (emptyCluster) Node(context.Context, string) (*nomad.Node, error) { return nil, nil }

func (emptyCluster) Work(context.Context) ([]*nomad.Node, *nomad.Work, error) {
	return nil, &nomad.Work{}, nil
}

func (emptyCluster) WorkOn(context.Context, []*nomad.Node) (*nomad.Work, error) {
	return &nomad.Work{}, nil
}

func (emptyCluster) WorkAndProtectors(context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	return nil, &nomad.Work{}, &nomad.Protectors{}, nil
}

func (emptyCluster) Protectors(context.Context, time.Duration) (*nomad.Protectors, error) {
	return &nomad.Protectors{}, nil
}

func (emptyCluster) JobStandings(
	_ context.Context,
	ids []nomad.JobID,
	_ time.Duration,
) map[nomad.JobID]nomad.JobStanding {
	return lo.SliceToMap(ids, func(id nomad.JobID) (nomad.JobID, nomad.JobStanding) { return id, nomad.JobGone })
}

func (emptyCluster) Outline(context.Context) (*nomad.Work, error) { return &nomad.Work{}, nil }

func (emptyCluster) Origin() string { return "wrong" }

func (emptyCluster) Servers(context.Context) (nomad.Servers, error) {
	return nomad.Servers{Current: []string{"ffffffff-server"}}, nil
}
