package plugin

import (
	"context"
	"errors"
	"fmt"

	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awsasg"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/cloud/awselb"
	"aws-ec2/cloud/awspricing"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/cluster"
)

// Link holds the clients of AWS and Nomad for one config of the agent.
type Link struct {
	EC2       *awsec2.Client
	Groups    *awsasg.Client
	Balancers *awselb.Client
	Pricing   *awspricing.Client
	Nomad     *cluster.View

	metricsAddress string
}

// Clients returns the link's clients in the form that a pool takes.
func (l *Link) Clients() client.Set {
	return client.Set{
		Cloud:     l.EC2,
		Volumes:   awsec2.VolumesOf(l.EC2),
		Catalog:   awsec2.CatalogOf(l.EC2),
		Groups:    l.Groups,
		Balancers: l.Balancers,
		Pricing:   l.Pricing,
		Cluster:   l.Nomad,
	}
}

var errNoRegion = errors.New("aws_region is missing: " +
	"neither AWS_REGION, a profile nor EC2's metadata service names a region; " +
	`write it in the agent's target block, as aws_region = "us-east-1"`)

// Connect builds the clients, and makes no request to AWS's APIs or to Nomad.
// The new link takes over what the old link has read of Nomad.
func Connect(ctx context.Context, c spec.Connection, old Link) (*Link, error) {
	session, groupSession, err := openSessions(ctx, c)
	if errors.Is(err, awsapi.ErrNoRegion) {
		return nil, errNoRegion
	}
	if err != nil {
		return nil, fmt.Errorf("set up the AWS client: %w", err)
	}
	link := &Link{
		EC2:            awsec2.New(session),
		Groups:         awsasg.New(groupSession),
		Balancers:      awselb.New(session),
		Pricing:        awspricing.New(session),
		metricsAddress: c.MetricsAddress,
	}
	link.Nomad, err = cluster.New(c.Nomad, old.Nomad)
	if err != nil {
		return nil, fmt.Errorf("set up the Nomad client from nomad_address, nomad_ca-cert, nomad_ca-path, "+
			"nomad_client-cert and nomad_client-key: %w", err)
	}
	return link, nil
}

// openSessions returns the session for Auto Scaling groups apart, since only groups obey c.InstanceRole.
func openSessions(ctx context.Context, c spec.Connection) (session, groupSession awsapi.Session, err error) {
	config := awsapi.Config{
		Region:          c.AWS.Region,
		AccessKeyID:     c.AWS.AccessKeyID,
		SecretAccessKey: c.AWS.SecretAccessKey,
		SessionToken:    c.AWS.SessionToken,
		RoleARN:         c.AWS.RoleARN,
	}
	session, err = awsapi.Open(ctx, config)
	if err != nil || !c.InstanceRole {
		return session, session, err
	}
	config.InstanceRole = true
	groupSession, err = awsapi.Open(ctx, config)
	return session, groupSession, err
}
