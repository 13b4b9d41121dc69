package scene

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const groupARN = "arn:targetgroup/lb/1"

// setForTraffic has the verbs about one target group, whose port is 80 and whose delay is 5 minutes.
func (s *Scene) setForTraffic(verb string, args []string, w options) {
	snap := &s.Snapshot
	switch verb {
	case "targets": // targets [STATE=ID,ID...]... [unread[=SINCE]]
		g := roster.TargetGroup{
			TargetGroup: cloud.TargetGroup{ARN: groupARN, Port: 80, Delay: 5 * time.Minute},
			ReadAt:      Now,
		}
		for _, arg := range args {
			state, ids, _ := strings.Cut(arg, "=")
			for id := range strings.FieldsFuncSeq(ids, func(r rune) bool { return r == ',' }) {
				g.Targets = append(g.Targets, cloud.Target{Instance: id, Port: 80, State: cloud.TargetState(state)})
			}
		}
		if w.has("unread") {
			g.Targets, g.Fault, g.FaultSince = nil, "no answer", s.ago(cmp.Or(w["unread"], "0s"))
		}
		snap.TargetGroups = []roster.TargetGroup{g}
	case "other-targets": // other-targets STATE=ID, for a second group on port 81
		state, id, _ := strings.Cut(args[0], "=")
		snap.TargetGroups = append(snap.TargetGroups, roster.TargetGroup{
			TargetGroup: cloud.TargetGroup{ARN: "arn:targetgroup/other/2", Port: 81, Delay: 5 * time.Minute},
			Targets:     []cloud.Target{{Instance: id, Port: 81, State: cloud.TargetState(state)}},
			ReadAt:      Now,
		})
	case "registered", "deregistered": // deregistered ID ago= [first=AGO] [failed]
		write := roster.TargetWrite{
			Register: verb == "registered",
			At:       s.ago(w["ago"]),
			First:    s.ago(cmp.Or(w["first"], w["ago"])),
		}
		if w.has("failed") {
			write.Failures, write.Cause = 1, "AccessDenied"
		}
		snap.TargetWrites = lo.Assign(
			snap.TargetWrites,
			map[roster.TargetID]roster.TargetWrite{{Group: groupARN, Instance: args[0]}: write},
		)
	case "removal": // removal ID ago= [for=REASON] [healthy | healthy-in-first] [uncordoned] [cordoned=AGO] [again=AGO] [undone=REASON ended=AGO]
		record := cloud.Removal{
			Reason:  cmp.Or(w["for"], "surplus"),
			Started: s.ago(w["ago"]),
			Index:   10,
			Attempt: 1,
			Healthy: w.has("healthy"),
		}
		if w.has("healthy-in-first") {
			first := &roster.UsableTargetGroup{TargetGroup: snap.TargetGroups[0]}
			record = (&roster.Member{Targets: []roster.Target{{Group: first, State: cloud.TargetHealthy}, {}}}).WithHealth(
				record,
			)
		}
		if w.has("undone") {
			record.Undone, record.Ended = w["undone"], s.ago(w["ended"])
		}
		i := &snap.Instances[slices.IndexFunc(snap.Instances, func(i cloud.Instance) bool { return i.ID == args[0] })]
		n, _ := lo.Find(snap.Nodes, func(n *nomad.Node) bool { return n.ID == args[0] })
		if i.Tags = i.Tags.With(record.Tag()); !w.has("uncordoned") {
			n.Eligible, n.Changes = false, []nomad.Change{
				{Index: 11, At: s.ago(cmp.Or(w["cordoned"], w["ago"])), Cordon: true},
			}
		}
		if w.has("again") {
			n.Changes = append(
				n.Changes,
				nomad.Change{Index: 12, At: s.ago(w["again"])},
				nomad.Change{Index: 13, At: s.ago(w["again"]), Cordon: true},
			)
		}
	default:
		s.setForGroup(verb, args, w)
	}
}
