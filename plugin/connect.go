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

// Link is the clients of one config.
type Link struct {
	EC2       *awsec2.Client
	Groups    *awsasg.Client
	Balancers *awselb.Client
	Pricing   *awspricing.Client
	Nomad     *cluster.View

	metricsAddress string
}

// Clients returns them as a pool takes them.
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

// Connect makes no request to AWS's APIs or to Nomad. What an old link has read of Nomad need not be read again.
func Connect(ctx context.Context, c spec.Connection, old Link) (l *Link, err error) {
	config := awsapi.Config{Region: c.AWS.Region, AccessKeyID: c.AWS.AccessKeyID, SecretAccessKey: c.AWS.SecretAccessKey, SessionToken: c.AWS.SessionToken, RoleARN: c.AWS.RoleARN}
	session, err := awsapi.Open(ctx, config)
	forGroups := session
	if config.InstanceRole = c.InstanceRole; err == nil && c.InstanceRole {
		forGroups, err = awsapi.Open(ctx, config)
	}
	if errors.Is(err, awsapi.ErrNoRegion) {
		return nil, errors.New(`aws_region is missing: neither AWS_REGION, a profile nor EC2's metadata service names a region; write it in the agent's target block, as aws_region = "us-east-1"`)
	}
	if err != nil {
		return nil, fmt.Errorf("set up the AWS client: %w", err)
	}
	l = &Link{EC2: awsec2.New(session), Groups: awsasg.New(forGroups), Balancers: awselb.New(session), Pricing: awspricing.New(session), metricsAddress: c.MetricsAddress}
	if l.Nomad, err = cluster.New(c.Nomad, old.Nomad); err != nil {
		return nil, fmt.Errorf("set up the Nomad client from nomad_address, nomad_ca-cert, nomad_ca-path, nomad_client-cert and nomad_client-key: %w", err)
	}
	return l, nil
}
