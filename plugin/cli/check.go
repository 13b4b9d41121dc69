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
func inspectSetup(ctx context.Context, _ options, s check.Subject, entry *report.Entry) (err error) {
	var evidence *check.Evidence
	if s.Mistakes() == nil {
		evidence = gather(ctx, s)
	}
	entry.Findings, err = check.Findings(s, evidence)
	return err
}

// gather makes reads and dry runs, each as far as those before it allow.
func gather(ctx context.Context, s check.Subject) *check.Evidence {
	link, err := plugin.Connect(ctx, s.Connection, plugin.Link{})
	if err != nil {
		return &check.Evidence{Connect: err}
	}
	view, e := link.Nomad, &check.Evidence{Region: link.EC2.Region()}
	if s.Spec.Group != "" {
		e.Group = probeGroup(ctx, link.Groups, link.Balancers, s.Spec)
	} else if e.Instances = answered(link.EC2.Instances(ctx, s.Spec.Pool)); e.Instances.OK() || !cloud.AsError(e.Instances.Err).FailsEveryCall() {
		probeEC2(ctx, link, s.Spec, e)
		e.TargetGroups = lo.Map(s.Spec.TargetGroups, func(arn string, _ int) check.TargetGroup { return probeTargetGroup(ctx, link.Balancers, arn) })
		// Sizes are of use only to the metric, to max_vcpus, and to choose among types.
		if types := s.Spec.TypesFrom(e.Template.Value); len(types) > 1 || len(types) > 0 && (s.UsesMetric() || s.Spec.MaxVCPUs > 0) {
			e.Sizes = answered(link.EC2.InstanceTypes(ctx, types))
		}
	}
	if e.Nodes = answered(view.Nodes(ctx, 0)); e.Nodes.OK() {
		_, work, err := view.Work(ctx)
		e.Work, e.CanDrain = answered(work, err), answered(view.CanDrain(ctx))
	}
	if e.Instances.OK() && !slices.ContainsFunc(e.Instances.Value, func(i cloud.Instance) bool { return !i.State.Gone() }) {
		// It only makes a warning possible, so its failure is none.
		e.OfClass, _ = link.EC2.Lookup(ctx, lo.FilterMap(e.Nodes.Value, func(n *nomad.Node, _ int) (string, bool) {
			return n.Attribute(nomad.AttrInstanceID), n.Attribute(nomad.AttrInstanceID) != "" && n.Status != nomad.NodeDown && s.Spec.Filter().Mismatch(n).Key == ""
		}))
	}
	if (e.Instances.OK() || e.Group.Settings.OK()) && e.Work.OK() && e.Volumes.Err == nil {
		snapshot, upkeep, err := pool.Preview(ctx, link.Clients(), s.Spec, plan.Goal{Upkeep: true})
		e.Upkeep = answered(upkeep, err)
		e.Snapshot = snapshot
	}
	return e
}

func probeEC2(ctx context.Context, link *plugin.Link, s spec.Spec, e *check.Evidence) {
	ec2, readers := link.EC2, link.Clients().Readers()
	e.Template = answered(backend.ReadTemplate(ctx, readers, s.Template, s.Version, s.ByPattern()))
	e.Subnets = answered(ec2.Subnets(ctx, s.Subnets))
	if s.ByPattern() {
		e.Catalog = answered(readers.Catalog.List(ctx))
	}
	if types := s.TypesFrom(e.Template.Value); len(types) > 0 {
		e.Offerings = answered(ec2.Offerings(ctx, types))
	}
	for _, l := range check.TrialLaunches(s, e) {
		e.Launch = tried(errors.Join(e.Launch.Err, ec2.CanLaunch(ctx, l.WithID(uuid.NewString()))))
	}
	// A policy that is scoped to the pool's tag can be tested only on a member.
	if i := slices.IndexFunc(e.Instances.Value, func(i cloud.Instance) bool { return !i.State.Gone() && i.Group == "" }); i >= 0 {
		id := e.Instances.Value[i].ID
		e.Tag, e.Terminate = tried(ec2.CanTag(ctx, id)), tried(nil)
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
		request := cloud.NewVolume{VolumeSettings: s.DataVolume, Token: uuid.NewString(), Zone: zone, Tags: plan.VolumeTags(s, 0)}
		e.CreateVolume = tried(volumes.CanCreate(ctx, request))
	}
	// These rights are scoped to the pool's tags, so they can be tested only on a member and its volume.
	onMember := func(v cloud.Volume) bool {
		return slices.ContainsFunc(e.Instances.Value, func(i cloud.Instance) bool { return i.ID == v.Attachment.Instance && !i.State.Gone() })
	}
	if v, found := lo.Find(listed, onMember); found {
		e.AttachVolume = tried(volumes.CanAttach(ctx, v.ID, v.Attachment.Instance, s.DataVolume.Device))
		e.GrowVolume = tried(volumes.CanGrow(ctx, v.ID, v.SizeGiB+1))
	}
}

func probeGroup(ctx context.Context, groups *awsasg.Client, balancers *awselb.Client, s spec.Spec) (g check.Group) {
	if g.Settings = answered(groups.Group(ctx, s.Group)); !g.Settings.OK() {
		return g
	}
	_, activitiesErr := groups.Activities(ctx, s.Group)
	_, refreshErr := groups.Refresh(ctx, s.Group)
	g.Reads, g.Hooks = tried(errors.Join(activitiesErr, refreshErr)), answered(groups.Hooks(ctx, s.Group))
	if s.Hook != "" {
		g.Complete = tried(groups.CanComplete(ctx, s.Group, s.Hook))
		g.Heartbeat = tried(groups.CanHeartbeat(ctx, s.Group, s.Hook))
	}
	if arn, attached := lo.First(g.Settings.Value.TargetGroups); attached {
		_, settingsErr := balancers.TargetGroup(ctx, arn)
		_, healthErr := balancers.Targets(ctx, arn)
		g.Standby = tried(errors.Join(settingsErr, healthErr, groups.CanStandBy(ctx, s.Group)))
	}
	return g
}

func probeTargetGroup(ctx context.Context, balancers *awselb.Client, arn string) check.TargetGroup {
	g := check.TargetGroup{ARN: arn, Settings: answered(balancers.TargetGroup(ctx, arn))}
	if !g.Settings.OK() || g.Settings.Value.Unusable != "" {
		return g
	}
	_, err := balancers.Targets(ctx, arn)
	if g.Rights = tried(errors.Join(err, balancers.CanChange(ctx, arn))); len(g.Settings.Value.Balancers) > 0 {
		g.Zones = answered(balancers.Zones(ctx, g.Settings.Value))
	}
	return g
}

func answered[T any](value T, err error) check.Answer[T] {
	return check.Answer[T]{Asked: true, Value: value, Err: err}
}

func tried(err error) check.Answer[struct{}] { return answered(struct{}{}, err) }
