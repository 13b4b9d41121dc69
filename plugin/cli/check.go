package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsasg"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/cloud/awselb"
	"aws-ec2/plugin"
	"aws-ec2/plugin/check"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// inspectSetup is the check command. It gathers evidence, and package check judges it.
func inspectSetup(ctx context.Context, _ options, s check.Subject) (report.Entry, error) {
	var evidence *check.Evidence
	if s.KeyErrors() == nil {
		evidence = gather(ctx, s)
	}
	findings, err := check.Findings(s, evidence)
	return report.Entry{Findings: findings}, err
}

// gather makes reads and dry runs. It skips each call that depends on one which failed.
func gather(ctx context.Context, s check.Subject) *check.Evidence {
	link, err := plugin.Connect(ctx, s.Connection, plugin.Link{})
	if err != nil {
		return &check.Evidence{Connect: err}
	}
	e := &check.Evidence{Region: link.EC2.Region()}
	if s.Spec.ASG != "" {
		e.Group = probeGroup(ctx, link.Groups, link.Balancers, s.Spec)
	} else {
		probeOwnPool(ctx, link, s, e)
	}

	e.Nodes = answered(link.Nomad.Nodes(ctx, 0))
	if e.Nodes.OK() {
		_, work, err := link.Nomad.Work(ctx)
		e.Work = answered(work, err)
		e.CanDrain = answered(link.Nomad.CanDrain(ctx))
	}
	poolIsEmpty := lo.EveryBy(e.Instances.Value, func(i cloud.Instance) bool { return i.State.Gone() })
	if e.Instances.OK() && poolIsEmpty {
		// This lookup only serves a warning, so its failure is not reported.
		e.SelectedInstances, _ = link.EC2.Lookup(ctx, selectedInstanceIDs(s.Spec, e.Nodes.Value))
	}
	if (e.Instances.OK() || e.Group.Settings.OK()) && e.Work.OK() && e.Volumes.Err == nil {
		snapshot, upkeep, err := pool.Preview(ctx, link.Clients(), s.Spec, plan.Goal{Upkeep: true})
		e.Upkeep = answered(upkeep, err)
		e.Snapshot = snapshot
	}
	return e
}

// selectedInstanceIDs returns the instances of the live nodes that the policy selects.
func selectedInstanceIDs(s spec.Spec, nodes []*nomad.Node) []string {
	return lo.FilterMap(nodes, func(n *nomad.Node, _ int) (string, bool) {
		id := n.Attribute(nomad.AttrInstanceID)
		return id, id != "" && n.Status != nomad.NodeDown && s.Filter().Mismatch(n).Key == ""
	})
}

// probeOwnPool gathers what AWS says about a pool whose instances the plugin launches itself.
func probeOwnPool(ctx context.Context, link *plugin.Link, s check.Subject, e *check.Evidence) {
	e.Instances = answered(link.EC2.Instances(ctx, s.Spec.Pool))
	if !e.Instances.OK() && cloud.AsError(e.Instances.Err).FailsEveryCall() {
		return
	}
	probeEC2(ctx, link, s.Spec, e)
	for _, arn := range s.Spec.TargetGroups {
		e.TargetGroups = append(e.TargetGroups, probeTargetGroup(ctx, link.Balancers, arn))
	}
	// Sizes are of use only to the metric, to max_vcpus, and to choose among types.
	types := s.Spec.TypesFrom(e.Template.Value)
	needsSizes := len(types) > 1 || s.UsesMetric() || s.Spec.MaxVCPUs > 0
	if len(types) > 0 && needsSizes {
		e.Sizes = answered(link.EC2.InstanceTypes(ctx, types))
	}
}

func probeEC2(ctx context.Context, link *plugin.Link, s spec.Spec, e *check.Evidence) {
	ec2 := link.EC2
	readers := link.Clients().Readers()
	e.Template = answered(backend.ReadTemplate(ctx, readers, s.Template, s.Version, s.ByPattern()))
	e.Subnets = answered(ec2.Subnets(ctx, s.Subnets))
	if s.ByPattern() {
		e.Catalog = answered(readers.Catalog.List(ctx))
	}
	types := s.TypesFrom(e.Template.Value)
	if len(types) > 0 {
		e.Offerings = answered(ec2.Offerings(ctx, types))
	}
	for _, l := range check.TrialLaunches(s, e) {
		l.Tags = l.Tags.With(check.TrialTags(s, e.Template.Value)...)
		err := ec2.CanLaunch(ctx, l.WithID(uuid.NewString()))
		e.Launch = tried(errors.Join(e.Launch.Err, err))
	}
	// An IAM policy that is scoped to the pool's tag can be tested only on a member.
	isMember := func(i cloud.Instance) bool { return !i.State.Gone() && i.Group == "" }
	if member, ok := lo.Find(e.Instances.Value, isMember); ok {
		id := member.ID
		e.Tag = tried(ec2.CanTag(ctx, id))
		e.Terminate = tried(nil)
		for _, failure := range ec2.CanTerminate(ctx, []string{id}) {
			e.Terminate = tried(&failure.Cause)
		}
		for _, failure := range ec2.TerminationProtection(ctx, []string{id}) {
			e.Protection = tried(&failure.Cause)
		}
	}
	e.Notices = tried(ec2.CanReadNotices(ctx))
	if s.Stateful() {
		probeVolumes(ctx, awsec2.VolumesOf(ec2), s, e)
	}
}

func probeVolumes(ctx context.Context, volumes awsec2.Volumes, s spec.Spec, e *check.Evidence) {
	listed, err := volumes.List(ctx, s.Pool)
	e.Volumes = tried(err)
	if zone, known := lo.First(cloud.ZonesOf(e.Subnets.Value)); known {
		request := cloud.NewVolume{
			VolumeSettings: s.DataVolume,
			Token:          uuid.NewString(),
			Zone:           zone,
			Tags:           plan.VolumeTags(s, 0),
		}
		e.CreateVolume = tried(volumes.CanCreate(ctx, request))
	}
	// These rights are scoped to the pool's tags, so they can be tested only on a member and its volume.
	onMember := func(v cloud.Volume) bool {
		return slices.ContainsFunc(e.Instances.Value, func(i cloud.Instance) bool {
			return i.ID == v.Attachment.Instance && !i.State.Gone()
		})
	}
	if v, found := lo.Find(listed, onMember); found {
		e.AttachVolume = tried(volumes.CanAttach(ctx, v.ID, v.Attachment.Instance, s.DataVolume.Device))
		e.GrowVolume = tried(volumes.CanGrow(ctx, v.ID, v.SizeGiB+1))
	}
}

func probeGroup(ctx context.Context, groups *awsasg.Client, balancers *awselb.Client, s spec.Spec) (g check.Group) {
	g.Settings = answered(groups.Group(ctx, s.ASG))
	if !g.Settings.OK() {
		return g
	}
	_, activitiesErr := groups.Activities(ctx, s.ASG)
	_, refreshErr := groups.Refresh(ctx, s.ASG)
	g.Reads = tried(errors.Join(activitiesErr, refreshErr))
	g.Hooks = answered(groups.Hooks(ctx, s.ASG))
	if s.Hook != "" {
		g.Complete = tried(groups.CanComplete(ctx, s.ASG, s.Hook))
		g.Heartbeat = tried(groups.CanHeartbeat(ctx, s.ASG, s.Hook))
	}
	if arn, attached := lo.First(g.Settings.Value.TargetGroups); attached {
		_, settingsErr := balancers.TargetGroup(ctx, arn)
		_, healthErr := balancers.Targets(ctx, arn)
		g.Standby = tried(errors.Join(settingsErr, healthErr, groups.CanStandBy(ctx, s.ASG)))
	}
	return g
}

func probeTargetGroup(ctx context.Context, balancers *awselb.Client, arn string) check.TargetGroup {
	g := check.TargetGroup{ARN: arn, Settings: answered(balancers.TargetGroup(ctx, arn))}
	if !g.Settings.OK() || g.Settings.Value.Unusable != "" {
		return g
	}
	_, err := balancers.Targets(ctx, arn)
	g.Rights = tried(errors.Join(err, balancers.CanChange(ctx, arn)))
	if len(g.Settings.Value.Balancers) > 0 {
		g.Zones = answered(balancers.Zones(ctx, g.Settings.Value))
	}
	return g
}

func answered[T any](value T, err error) check.Answer[T] {
	return check.Answer[T]{Asked: true, Value: value, Err: err}
}

func tried(err error) check.Answer[struct{}] { return answered(struct{}{}, err) }
