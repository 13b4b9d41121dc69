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

// own is the back end for instances that the plugin launches itself, and finds by their tag.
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
			return func(seen *roster.Observation) {
				seen.Instances = instances
				seen.Volumes = volumes
			}, err
		},
	}
}

// Parts are the template, the subnets, and the catalog if the policy has patterns of instance types.
// While one of them cannot be read, launches stop, and nothing else does.
func (b own) Parts() []Part {
	if b.spec.ByPattern() {
		return []Part{b.template(), b.subnets(), b.catalog()}
	}
	return []Part{b.template(), b.subnets()}
}

// ReadTemplate reads a template version. With withImage it also describes the version's image,
// which decides the instance types that can boot it.
func ReadTemplate(
	ctx context.Context, c client.Readers, idOrName, version string, withImage bool,
) (cloud.Template, error) {
	template, err := c.Cloud.Template(ctx, idOrName, version)
	if err == nil && withImage && template.BootImage.ID != "" {
		template.BootImage, err = c.Catalog.Image(ctx, template.BootImage.ID)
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

// addFault adds to the observation's fault that what the policy's keys name cannot be read, or does not exist.
func addFault(seen *roster.Observation, keys string, err error) {
	fault := keys + " cannot be read: " + err.Error()
	cause := cloud.AsError(err)
	if cause.Class == cloud.Configuration {
		message := strings.TrimSuffix(cause.Error(), ".")
		fault = keys + ": " + message + "; name one that exists in this account and region"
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
		// The role may not delete a tag, so a release empties the tags. An empty value counts as no tag.
		emptied := cloud.Tags{{Key: cloud.TagPool}, {Key: cloud.TagRelease}}
		if err := c.Cloud.Tag(ctx, []string{id}, emptied); err != nil {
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
