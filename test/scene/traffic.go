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

const targetGroupARN = "arn:targetgroup/lb/1"

// setForTraffic has the verbs about one target group, whose port is 80 and whose delay is 5 minutes.
func (s *Scene) setForTraffic(verb string, args []string, opts options) {
	snap := &s.Snapshot
	switch verb {
	case "targets": // targets [STATE=ID,ID...]... [unread[=SINCE]]
		g := roster.TargetGroup{
			TargetGroup: cloud.TargetGroup{ARN: targetGroupARN, Port: 80, Delay: 5 * time.Minute},
			ReadAt:      Now,
		}
		for _, arg := range args {
			state, ids, _ := strings.Cut(arg, "=")
			for _, id := range commaList(ids) {
				g.Targets = append(g.Targets, cloud.Target{Instance: id, Port: 80, State: cloud.TargetState(state)})
			}
		}
		if opts.has("unread") {
			g.Targets = nil
			g.Fault = "no answer"
			g.FaultSince = s.ago(cmp.Or(opts["unread"], "0s"))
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
			At:       s.ago(opts["ago"]),
			First:    s.ago(cmp.Or(opts["first"], opts["ago"])),
		}
		if opts.has("failed") {
			write.Failures, write.Cause = 1, "AccessDenied"
		}
		snap.TargetWrites = lo.Assign(
			snap.TargetWrites,
			map[roster.TargetID]roster.TargetWrite{{Group: targetGroupARN, Instance: args[0]}: write},
		)
	case "removal":
		s.addRemoval(args[0], opts)
	}
}

// addRemoval records that an instance is being taken out of its target groups. The form is:
//
//	removal ID ago= [for=REASON] [healthy | healthy-in-first] [uncordoned] [cordoned=AGO] [again=AGO]
//	[undone=REASON ended=AGO]
func (s *Scene) addRemoval(id string, opts options) {
	record := cloud.Removal{
		Reason:  cmp.Or(opts["for"], "surplus"),
		Started: s.ago(opts["ago"]),
		Index:   10,
		Attempt: 1,
		Healthy: opts.has("healthy"),
	}
	if opts.has("healthy-in-first") {
		first := &roster.UsableTargetGroup{TargetGroup: s.Snapshot.TargetGroups[0]}
		member := &roster.Member{Targets: []roster.Target{{Group: first, State: cloud.TargetHealthy}, {}}}
		record = member.WithHealth(record)
	}
	if opts.has("undone") {
		record.Undone = opts["undone"]
		record.Ended = s.ago(opts["ended"])
	}
	s.tagInstance(id, record.Tag())
	n := s.node(id)
	if !opts.has("uncordoned") {
		n.Eligible = false
		n.Changes = []nomad.Change{{Index: 11, At: s.ago(cmp.Or(opts["cordoned"], opts["ago"])), Cordon: true}}
	}
	if opts.has("again") {
		n.Changes = append(
			n.Changes,
			nomad.Change{Index: 12, At: s.ago(opts["again"])},
			nomad.Change{Index: 13, At: s.ago(opts["again"]), Cordon: true},
		)
	}
}
