package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/cluster"
	"aws-ec2/scaleutils/nomad"
)

// answer is the result of one call. The zero answer is for a call not made.
type answer[T any] struct {
	asked bool
	value T
	err   error
}

func answered[T any](value T, err error) answer[T] {
	return answer[T]{asked: true, value: value, err: err}
}

func (a answer[T]) ok() bool { return a.asked && a.err == nil }

// dryRun is the result of a call that only tests a permission.
type dryRun = answer[struct{}]

func tried(err error) dryRun { return answered(struct{}{}, err) }

// ec2Evidence is what EC2 said of a policy.
type ec2Evidence struct {
	region    string
	instances answer[[]cloud.Instance]
	template  answer[cloud.Template]
	subnets   answer[[]cloud.Subnet]
	offerings answer[[]cloud.Offering]

	launch, terminate, tag, notices dryRun
}

// probeEC2 makes reads and dry runs, each as far as those before it allow.
func probeEC2(ctx context.Context, ec2 *awsec2.Client, s spec.Spec) ec2Evidence {
	e := ec2Evidence{region: ec2.Region(), instances: answered(ec2.Instances(ctx, s.Pool))}
	if e.instances.err != nil && inconclusive(e.instances.err) {
		return e
	}
	e.template = answered(ec2.Template(ctx, s.Template, s.Version))
	e.subnets = answered(ec2.Subnets(ctx, s.Subnets))
	if types := typesOf(s, e.template.value); len(types) > 0 {
		e.offerings = answered(ec2.Offerings(ctx, types))
	}
	for _, l := range trialLaunches(s, e) {
		l.ID = uuid.NewString()
		l.Tags = l.Tags.With(cloud.Tag{Key: cloud.TagLaunch, Value: l.ID})
		e.launch = tried(errors.Join(e.launch.err, ec2.CanLaunch(ctx, l)))
	}
	// A policy that is scoped to the pool's tag can be tested only on a member.
	if i := slices.IndexFunc(e.instances.value, func(i cloud.Instance) bool { return !i.State.Gone() && i.Group == "" }); i >= 0 {
		id := e.instances.value[i].ID
		e.tag, e.terminate = tried(ec2.CanTag(ctx, id)), tried(nil)
		for _, failure := range ec2.CanTerminate(ctx, []string{id}) {
			e.terminate = tried(&failure.Cause)
		}
	}
	e.notices = tried(ec2.CanReadNotices(ctx))
	return e
}

// typesOf returns the types that a launch can use. There is none if the
// template picks by attributes.
func typesOf(s spec.Spec, template cloud.Template) []string {
	if len(s.Types) == 0 && template.Type != "" {
		return []string{template.Type}
	}
	return s.Types
}

// trialLaunches returns launches that between them use each subnet and market,
// leaving out those that are already known to fail.
func trialLaunches(s spec.Spec, e ec2Evidence) []cloud.Launch {
	template, subnets := e.template.value, e.subnets.value
	if !e.template.ok() || !e.subnets.ok() || len(templateFaults(s, template)) > 0 {
		return nil
	}
	var launches []cloud.Launch
	for i := range max(len(subnets), len(s.Markets)) {
		subnet, types := subnets[i%len(subnets)], typesOf(s, template)
		if e.offerings.ok() {
			types = soldIn(subnet.Zone, types, e.offerings.value)
		} else if len(types) == 0 {
			types = []string{""}
		}
		if len(types) > 0 && subnet.Unusable == "" {
			launches = append(launches, cloud.Launch{
				Source: template.Source, Zone: subnet.Zone, Subnet: subnet.ID, Market: s.Markets[i%len(s.Markets)],
				Types: types, Count: 1, Tags: s.Tags.With(cloud.Tag{Key: cloud.TagPool, Value: s.Pool}),
			})
		}
	}
	return launches
}

// nomadEvidence is what Nomad said of the token.
type nomadEvidence struct {
	nodes    answer[[]*nomad.Node]
	work     answer[*nomad.Work]
	canDrain answer[bool]
}

func probeNomad(ctx context.Context, view *cluster.View) nomadEvidence {
	e := nomadEvidence{nodes: answered(view.Nodes(ctx, 0))}
	if e.nodes.ok() {
		_, work, err := view.Work(ctx)
		e.work, e.canDrain = answered(work, err), answered(view.CanDrain(ctx))
	}
	return e
}
