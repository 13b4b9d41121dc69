package scene

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// setForGroup has the verbs of group mode. They come after every node.
func (s *Scene) setForGroup(verb string, args []string, opts options) {
	snap := &s.Snapshot
	switch verb {
	case "group": // group desired= [min=] [max=] [refresh=STATUS] [suspended=PROCESS] [STANDING=ID,ID]... [since=]
		s.Policy = lo.OmitByKeys(s.Policy, []string{"aws_pool_name", "aws_launch_template", "aws_subnet_ids"})
		s.Policy["aws_asg_name"] = "web"
		snap.ASG = &roster.ASGReading{Refresh: opts["refresh"], ASG: cloud.ASG{
			Name:      "web",
			Desired:   s.number(opts["desired"]),
			Min:       s.number(cmp.Or(opts["min"], "0")),
			Max:       s.number(cmp.Or(opts["max"], "100")),
			Suspended: []cloud.Process{cloud.Process(opts["suspended"])},
		}}
		snap.Template = cloud.Template{Source: snap.Template.Source, Name: "web", OfGroup: true, ChoosesType: true}
		for i := range snap.Instances {
			s.joinGroup(&snap.Instances[i], opts)
		}
		for _, n := range snap.Nodes {
			n.Drain.Marker.Pool = lo.Ternary(n.Drain.Marker.Pool == "", "", s.Spec().Owner())
		}
	case "activity": // activity ago= [failed] [of=ID]
		snap.ASG.Activities = append(snap.ASG.Activities, cloud.Activity{
			Description: "Launching",
			Instance:    opts["of"],
			Launch:      true,
			Began:       s.ago(opts["ago"]),
			Running:     !opts.has("failed"),
			Failure:     lo.Ternary(opts.has("failed"), "No capacity.", ""),
		})
	case "unanswered": // unanswered ID ago=
		snap.Unanswered = map[string]time.Time{args[0]: s.ago(opts["ago"])}
	}
}

// joinGroup makes an instance look as its Auto Scaling group describes it. A group gives no address and no tags,
// so the record of a removal moves to the node's meta.
func (s *Scene) joinGroup(i *cloud.Instance, opts options) {
	is := func(standing string) bool { return lo.Contains(commaList(opts[standing]), i.ID) }
	record := i.Tags.Removal()
	record.Standby = true
	if record.Reason != "" {
		s.node(i.ID).Meta = map[string]string{nomad.RemovalMeta: record.Tag().Value}
	}
	i.Address = ""
	i.Tags = nil
	i.Group = "web"
	i.Standing = cloud.Standing{Lifecycle: cloud.InService, Unhealthy: is("unhealthy"), Protected: is("protected")}
	if is("standby") {
		i.Standing.Lifecycle = cloud.Standby
	}
	if is("terminating") {
		i.State = cloud.ShuttingDown
		i.Standing.Lifecycle = "Terminating"
	}
	if is("hooked") {
		i.State = cloud.ShuttingDown
		i.Standing.Lifecycle = cloud.AwaitsHook
		i.Standing.Since = s.ago(cmp.Or(opts["since"], "0"))
		s.Snapshot.ASG.Hook = cloud.Hook{Name: "drain", Timeout: 10 * time.Minute}
	}
}
