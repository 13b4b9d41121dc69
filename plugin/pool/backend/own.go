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

// Parts are the template, the subnets, and the catalog if there are patterns. Without them launches stop, and nothing else.
func (b own) Parts() []Part {
	if b.spec.ByPattern() {
		return []Part{b.template(), b.subnets(), b.catalog()}
	}
	return []Part{b.template(), b.subnets()}
}

// ReadTemplate reads a template version. withImage also describes its image, which decides the types that can boot it.
func ReadTemplate(ctx context.Context, c client.Readers, idOrName, version string, withImage bool) (cloud.Template, error) {
	template, err := c.Cloud.Template(ctx, idOrName, version)
	if err == nil && withImage && template.Boots.ID != "" {
		template.Boots, err = c.Catalog.Image(ctx, template.Boots.ID)
	}
	return template, err
}

func (own) catalog() Part {
	const name = "EC2's list of instance types"
	return Part{
		Name: name,
		Once: true,
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			catalog, err := c.Catalog.List(ctx)
			return func(seen *roster.Observation) { seen.Catalog = catalog }, err
		},
		Fail: func(seen *roster.Observation, err error) { addFault(seen, name, err) },
	}
}

func (b own) template() Part {
	keys := fmt.Sprintf("aws_launch_template = %q, aws_launch_template_version = %q", b.spec.Template, b.spec.Version)
	return Part{
		Name: keys + lo.Ternary(b.spec.ByPattern(), ", with its image", ""),
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			template, err := ReadTemplate(ctx, c, b.spec.Template, b.spec.Version, b.spec.ByPattern())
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

func (own) Terminate(ctx context.Context, c client.Set, ops []op.Terminate) (failures []cloud.Failure) {
	var ending []string
	for _, o := range ops {
		id := o.Instance.ID
		if !o.LeavesRunning {
			ending = append(ending, id)
			continue
		}
		// The role may not delete a tag, and an empty value does as well.
		if err := c.Cloud.Tag(ctx, []string{id}, cloud.Tags{{Key: cloud.TagPool}, {Key: cloud.TagRelease}}); err != nil {
			failures = append(failures, cloud.Failure{Instance: id, Cause: cloud.AsError(err)})
		}
	}
	if len(ending) == 0 {
		return failures
	}
	return append(failures, c.Cloud.Terminate(ctx, ending)...)
}

func (own) RecordRemoval(ctx context.Context, c client.Set, o op.RecordRemoval) error {
	return c.Cloud.Tag(ctx, []string{o.Instance}, cloud.Tags{o.Removal.Tag()})
}
