package scene

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// setForPool has the verbs for the policy, the nodes and their work, and the goal.
func (s *Scene) setForPool(verb string, args []string, opts options) {
	switch verb {
	case "policy":
		maps.Copy(s.Policy, opts)
	case "window": // window CRON
		s.Policy["replace_window"] = strings.Join(args, " ")
	case "node": // node a1,a2 KEY=VALUE...
		for id := range strings.SplitSeq(args[0], ",") {
			s.addInstance(id, opts)
		}
	case "queued": // queued JOB
		s.Snapshot.Work.Queued = append(s.Snapshot.Work.Queued, nomad.Queued{Group: taskGroupOf(args[0]), Count: 1})
		fallthrough
	case "short": // short JOB
		s.Snapshot.Work.Group(taskGroupOf(args[0])).Count++
	case "deployment": // deployment JOB STATUS [canaries] [unhealthy]
		s.addDeployment(taskGroupOf(args[0]), nomad.DeploymentStatus(args[1]), opts)
	case "skew": // skew DURATION, after every node
		s.skew(s.duration(args[0]))
	case "ended": // ended ID ago=
		s.Snapshot.Terminated = map[string]time.Time{args[0]: s.ago(opts["ago"])}
	case "registers-again": // registers-again ID
		again := *s.node(args[0])
		again.ID = args[0] + "-again"
		again.CreateIndex = 1000
		s.Snapshot.Nodes = append(s.Snapshot.Nodes, &again)
	case "job": // job JOB gone|unprotected|protected
		standings := map[string]nomad.JobStanding{
			"gone":        nomad.JobGone,
			"unprotected": nomad.JobUnprotected,
			"protected":   nomad.JobProtected,
		}
		s.Snapshot.Jobs[taskGroupOf(args[0]).Job] = standings[args[1]]
	case "protectors-unread":
		s.Snapshot.Protectors = nil
	case "termination-protection": // termination-protection ID on|off|unreadable
		read := roster.TerminationProtection{Known: !opts.has("unreadable"), At: Now}
		if opts.has("on") {
			read.Evidence = "its attribute disableApiTermination is on"
		}
		s.Snapshot.TerminationProtection = lo.Assign(
			s.Snapshot.TerminationProtection,
			map[string]roster.TerminationProtection{args[0]: read},
		)
	case "notices-unread":
		s.Snapshot.NoticesUnread = true
	case "hidden":
		s.Snapshot.Work.Hidden = "the token may not read etl"
	case "denied": // denied ID CLASS ago=
		denial := roster.Denial{
			Failure: cloud.Failure{Instance: args[0], Cause: errorOf(args[1])},
			At:      s.ago(cmp.Or(opts["ago"], "0")),
		}
		s.Snapshot.Denials = append(s.Snapshot.Denials, denial)
	case "dry-run": // dry-run ID [CLASS]
		s.Snapshot.Asked.DryRuns[args[0]] = nil
		if len(args) > 1 {
			s.Snapshot.Asked.DryRuns[args[0]] = new(errorOf(args[1]))
		}
	case "flaw": // flaw market=
		fault := cloud.LaunchFault{Market: cloud.Market(opts["market"]), Text: "it hibernates"}
		s.Snapshot.Template.LaunchFaults = append(s.Snapshot.Template.LaunchFaults, fault)
	case "fault":
		s.Snapshot.Fault = "no such template"
		s.Snapshot.Template = cloud.Template{}
	case "decide": // decide [count=N | finish] [metric] [command=MAX]
		s.Goal = plan.Goal{
			Upkeep: !opts.has("finish"),
			Metric: opts.has("metric"),
			Scale:  opts.has("count"),
			Count:  s.number(cmp.Or(opts["count"], "0")),
		}
		if opts.has("command") {
			s.Goal.Command = plan.Command{IsCommand: true, FollowsMetric: true, Max: s.number(opts["command"])}
		}
	}
}

// skew puts Nomad's clock ahead of the plugin's.
func (s *Scene) skew(by time.Duration) {
	for _, n := range s.Snapshot.Nodes {
		drain := &n.Drain
		drain.Started = drain.Started.Add(by)
		drain.Updated = drain.Updated.Add(by)
		drain.Deadline = drain.Deadline.Add(by)
		drain.Marker.SkewUnmeasured = true
	}
	for _, a := range s.Snapshot.Work.Allocs {
		a.Created = a.Created.Add(by)
		a.Modified = a.Modified.Add(by)
	}
}
