package plugin

import (
	"context"
	"fmt"

	"aws-ec2/cloud/awsec2"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/cluster"
)

// link is the clients of one config.
type link struct {
	ec2   *awsec2.Client
	nomad *cluster.View
}

func (l *link) clients() pool.Clients { return pool.Clients{Cloud: l.ec2, Cluster: l.nomad} }

// Connect returns the clients for a connection. It makes no request.
func Connect(ctx context.Context, c spec.Connection) (*awsec2.Client, *cluster.View, error) {
	l, err := connect(ctx, c, nil)
	if err != nil {
		return nil, nil, err
	}
	return l.ec2, l.nomad, nil
}

func connect(ctx context.Context, c spec.Connection, old *link) (*link, error) {
	ec2, err := awsec2.New(ctx, awsec2.Config(c.AWS))
	if err != nil {
		return nil, fmt.Errorf("set up the AWS client: %w", err)
	}
	var previous *cluster.View
	if old != nil {
		previous = old.nomad
	}
	nomad, err := cluster.New(c.Nomad, previous)
	if err != nil {
		return nil, fmt.Errorf("set up the Nomad client from nomad_address, nomad_ca-cert, nomad_ca-path, nomad_client-cert and nomad_client-key: %w", err)
	}
	return &link{ec2: ec2, nomad: nomad}, nil
}
