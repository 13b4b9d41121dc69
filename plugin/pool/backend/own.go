package backend

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
)

// own is instances that the plugin launches itself, and finds by their tag.
type own struct{ spec spec.Spec }

func (b own) Listing() Part {
	return Part{
		Name: "the pool's instances",
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			instances, err := c.Cloud.Instances(ctx, b.spec.Pool)
			var volumes []cloud.Volume
			if err == nil && b.spec.Stateful() {
				volumes, err = c.Volumes.List(ctx, b.spec.Pool)
			}
			return func(seen *roster.Observation) { seen.Instances, seen.Volumes = instances, volumes }, err
		},
	}
}

// Parts are the template and the subnets. Without them launches stop, and nothing else.
func (b own) Parts() []Part { return []Part{b.template(), b.subnets()} }

func (b own) template() Part {
	keys := fmt.Sprintf("aws_launch_template = %q, aws_launch_template_version = %q", b.spec.Template, b.spec.Version)
	return Part{
		Name: keys,
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			template, err := c.Cloud.Template(ctx, b.spec.Template, b.spec.Version)
			return func(seen *roster.Observation) { seen.Template = template }, err
		},
		Fail: func(seen *roster.Observation, err error) { addFault(seen, keys, err) },
	}
}

func (b own) subnets() Part {
	keys := fmt.Sprintf("aws_subnet_ids = %q", strings.Join(b.spec.Subnets, ","))
	return Part{
		Name: keys,
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			subnets, err := c.Cloud.Subnets(ctx, b.spec.Subnets)
			return func(seen *roster.Observation) { seen.Subnets = subnets }, err
		},
		Fail: func(seen *roster.Observation, err error) { addFault(seen, keys, err) },
	}
}

// addFault says why the value of some keys is of no use.
func addFault(seen *roster.Observation, keys string, err error) {
	fault := keys + " cannot be read: " + err.Error()
	if cause := cloud.AsError(err); cause.Class == cloud.Configuration {
		fault = keys + ": " + strings.TrimSuffix(cause.Error(), ".") + "; name one that exists in this account and region"
	}
	seen.Fault = strings.Join(lo.Compact([]string{seen.Fault, fault}), "; ")
}

func (own) Terminate(ctx context.Context, c client.Set, ops []op.Terminate) []cloud.Failure {
	return c.Cloud.Terminate(ctx, lo.Map(ops, func(o op.Terminate, _ int) string { return o.Instance.ID }))
}

func (own) RecordRemoval(ctx context.Context, c client.Set, o op.RecordRemoval) error {
	return c.Cloud.Tag(ctx, []string{o.Instance}, cloud.Tags{o.Removal.Tag()})
}
