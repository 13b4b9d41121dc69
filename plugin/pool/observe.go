package pool

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sourcegraph/conc/pool"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// nomadRead fills in Nomad's part of a snapshot.
type nomadRead func(context.Context, Cluster, *roster.Snapshot) error

func nodesWithin(maxAge time.Duration) nomadRead {
	return func(ctx context.Context, c Cluster, seen *roster.Snapshot) (err error) {
		seen.Work = nil
		seen.Nodes, err = c.Nodes(ctx, maxAge)
		return err
	}
}

func nodesAndWork(ctx context.Context, c Cluster, seen *roster.Snapshot) (err error) {
	seen.Nodes, seen.Work, err = c.Work(ctx)
	return err
}

// observe reads EC2 and Nomad side by side. A read that fails fails it all, as
// part of a pool must never pass for the whole. Only a template or subnet that
// does not exist is let through, as a fault: it stops launches and nothing else.
func observe(ctx context.Context, c Clients, s spec.Spec, readNomad nomadRead) (*roster.Snapshot, error) {
	seen := &roster.Snapshot{}
	var templateFault, subnetFault string
	reads := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	reads.Go(func(ctx context.Context) error { return readNomad(ctx, c.Cluster, seen) })
	reads.Go(func(ctx context.Context) (err error) {
		seen.Instances, err = c.Cloud.Instances(ctx, s.Pool)
		return err
	})
	reads.Go(func(ctx context.Context) (err error) {
		seen.Template, err = c.Cloud.Template(ctx, s.Template, s.Version)
		templateFault, err = asFault(err, "aws_launch_template = %q, aws_launch_template_version = %q", s.Template, s.Version)
		return err
	})
	reads.Go(func(ctx context.Context) (err error) {
		seen.Subnets, err = c.Cloud.Subnets(ctx, s.Subnets)
		subnetFault, err = asFault(err, "aws_subnet_ids = %q", strings.Join(s.Subnets, ","))
		return err
	})
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	seen.Fault = strings.Trim(templateFault+"; "+subnetFault, "; ")
	return seen, nil
}

// asFault turns EC2's rejection of a key's value into text, and passes on any
// other error.
func asFault(err error, format string, values ...any) (string, error) {
	if err == nil {
		return "", nil
	}
	cause := cloud.AsError(err)
	if cause.Class != cloud.Configuration {
		return "", err
	}
	return fmt.Sprintf(format, values...) + ": " + strings.TrimSuffix(cause.Error(), ".") + "; name one that exists in this account and region", nil
}

// snapshot adds what the pool remembers to what it has seen.
func (p *Pool) snapshot(seen *roster.Snapshot, began time.Time) *roster.Snapshot {
	snap := *seen
	snap.Now, snap.AgentAlloc = time.Now(), p.shared.agentAlloc
	snap.Notices, snap.NoticesUnread = p.notices.all()
	p.memory.recall(&snap)
	snap.Began = began
	return &snap
}
