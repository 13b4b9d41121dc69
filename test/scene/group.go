package scene

import (
	"cmp"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// setForGroup has the verbs of group mode. They come after every node.
func (s *Scene) setForGroup(verb string, args []string, w options) {
	snap := &s.Snapshot
	switch verb {
	case "group": // group desired= [min=] [max=] [refresh=STATUS] [suspended=PROCESS] [STANDING=ID,ID]... [since=]
		s.Policy = lo.Assign(
			lo.OmitByKeys(s.Policy, []string{"aws_pool_name", "aws_launch_template", "aws_subnet_ids"}),
			options{"aws_asg_name": "web"},
		)
		snap.ASG = &roster.ASGReading{Refresh: w["refresh"], ASG: cloud.ASG{
			Name:      "web",
			Desired:   s.number(w["desired"]),
			Min:       s.number(cmp.Or(w["min"], "0")),
			Max:       s.number(cmp.Or(w["max"], "100")),
			Suspended: []cloud.Process{cloud.Process(w["suspended"])},
		}}
		snap.Template = cloud.Template{Source: snap.Template.Source, Name: "web", OfGroup: true, ChoosesType: true}
		for n := range snap.Instances {
			i := &snap.Instances[n]
			is := func(standing string) bool { return lo.Contains(strings.Split(w[standing], ","), i.ID) }
			record := i.Tags.Removal()
			i.Address = "" // A group does not tell it.
			i.Group, i.Tags, i.Standing = "web", nil, cloud.Standing{
				Lifecycle: cloud.InService,
				Unhealthy: is("unhealthy"),
				Protected: is("protected"),
			}
			if record.Standby = true; record.Reason != "" {
				node, _ := lo.Find(snap.Nodes, func(n *nomad.Node) bool { return n.ID == i.ID })
				node.Meta = map[string]string{nomad.RemovalMeta: record.Tag().Value}
			}
			if is("standby") {
				i.Standing.Lifecycle = cloud.Standby
			}
			if is("terminating") {
				i.State, i.Standing.Lifecycle = cloud.ShuttingDown, "Terminating"
			}
			if is("hooked") {
				i.State, i.Standing.Lifecycle, i.Standing.Since = cloud.ShuttingDown, cloud.AwaitsHook, s.ago(
					cmp.Or(w["since"], "0"),
				)
				snap.ASG.Hook = cloud.Hook{Name: "drain", Timeout: 10 * time.Minute}
			}
		}
		for _, n := range snap.Nodes {
			n.Drain.Marker.Pool = lo.Ternary(n.Drain.Marker.Pool == "", "", s.Spec().Owner())
		}
	case "activity": // activity ago= [failed] [of=ID]
		snap.ASG.Activities = append(snap.ASG.Activities, cloud.Activity{
			Description: "Launching",
			Instance:    w["of"],
			Launch:      true,
			Began:       s.ago(w["ago"]),
			Running:     !w.has("failed"),
			Failure:     lo.Ternary(w.has("failed"), "No capacity.", ""),
		})
	case "unanswered": // unanswered ID ago=
		snap.Unanswered = map[string]time.Time{args[0]: s.ago(w["ago"])}
	default:
		s.setForCost(verb, args, w)
	}
}
