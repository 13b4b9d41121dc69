package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// warnings lists what an operator should know of the members, whatever the plan does.
func warnings(l *ledger) []reason.Note {
	unclaimed := fmt.Sprintf("no cluster has claimed (to claim one, set its tag %s to %q)",
		cloud.TagCluster, l.pool.Servers.Mark())
	notes := []reason.Note{
		warnOfForeign(l, reason.OtherCluster, "another cluster owns"),
		warnOfForeign(l, reason.Unclaimed, unclaimed),
		warnOfServers(l.pool),
		warnOfForeign(l, reason.ScalingGroup, "an Auto Scaling group owns"),
		warnOfExcess(l.pool),
		warnOfMetric(l.pool),
		warnOfShortNodes(l),
		warnOfRefusals(l.pool),
		l.pool.WorkUnseen(),
	}
	notes = slices.DeleteFunc(notes, func(n reason.Note) bool {
		notAskedFor := n.Reason == reason.WorkUnread && l.pool.WorkFault == ""
		return !n.Set() || notAskedFor
	})
	notes = append(notes, warnOfZones(l.pool)...)
	notes = append(notes, l.pool.Backend.Warnings...)
	notes = append(notes, warnOfUnread(l.pool)...)
	notes = append(notes, warnOfTargetGroups(l.pool)...)
	for _, m := range l.pool.Members {
		goes := m.Trigger.Set() && !l.step(m).PassedOver || m.TakenByAWS || !l.stays(m)
		loss := removal.Loss(m)
		if loss.Set() && goes {
			notes = append(notes, loss)
		}
	}
	return lo.Uniq(notes)
}

// warnOfUnread names the nodes and jobs that could not be read. The nodes' details are read with the work,
// so there is nothing to report until the work has been read.
func warnOfUnread(pool *roster.Roster) (notes []reason.Note) {
	if pool.Work == nil {
		return nil
	}
	nodes := lo.Filter(pool.Nodes, func(n *nomad.Node, _ int) bool { return n.Unread != "" })
	if len(nodes) > 0 {
		notes = append(notes, reason.Unjudged.Note("%s cannot be read, such as %s: %s",
			words.Plural(len(nodes), "node"), nodes[0].ID, nodes[0].Unread))
	}
	jobs := lo.Keys(pool.Work.Unread)
	if len(jobs) > 0 {
		first := slices.MinFunc(jobs, func(a, b nomad.JobID) int { return cmp.Compare(a.String(), b.String()) })
		notes = append(notes, reason.Unjudged.Note("%s cannot be read, such as %s: %s",
			words.Plural(len(jobs), "job"), first, pool.Work.Unread[first]))
	}
	return notes
}

func warnOfForeign(l *ledger, why reason.Reason, what string) reason.Note {
	foreign := slices.DeleteFunc(slices.Clone(l.pool.Foreign), func(m *roster.Member) bool {
		return l.step(m).Reason != why
	})
	if len(foreign) == 0 {
		return reason.Note{}
	}
	return why.Note("neither counting nor touching %s with the pool's tag that %s: %s",
		words.Plural(len(foreign), "instance"), what, roster.IDs(foreign))
}

func warnOfZones(pool *roster.Roster) (notes []reason.Note) {
	for _, failure := range pool.FailedZones {
		if failure.Confirmed {
			notes = append(notes, cmp.Or(failure.Hold(pool.Now), failure.Note()))
		}
	}
	return notes
}

func warnOfServers(pool *roster.Roster) reason.Note {
	if pool.ServersFault == "" || pool.Servers.Known() {
		return reason.Note{}
	}
	return reason.Unjudged.Note("the cluster's servers cannot be read, so no instance is marked as this cluster's: %s",
		pool.ServersFault)
}

// warnOfMetric notices nodes of ours that the agent's Nomad metrics leave out.
func warnOfMetric(pool *roster.Roster) reason.Note {
	missed := pool.Where(func(m *roster.Member) bool {
		return m.Node != nil && pool.Spec.Filter().Mismatch(m.Node).Key != ""
	})
	if len(missed) == 0 {
		return reason.Note{}
	}
	first := pool.Spec.Filter().Mismatch(missed[0].Node)
	return reason.MetricMismatch.Note(
		"%s is %q, but the node of %s has %q, so the agent's Nomad metrics miss %s of the pool; make the two agree",
		first.Key, first.Want, missed[0].ID(), first.Have, words.Plural(len(missed), "node"))
}

// warnOfShortNodes names the nodes that offer less than EC2 says that their type has.
func warnOfShortNodes(l *ledger) reason.Note {
	if !l.plan.Goal.Upkeep {
		return reason.Note{}
	}
	short := l.pool.Where(func(m *roster.Member) bool {
		// A client detects its devices a little after it has joined.
		settled := m.State == roster.Serving && m.Node.Unread == "" && !l.pool.Within(m.Node.StatusSince, time.Minute)
		return settled && len(l.shapes.Lacks(m)) > 0
	})
	if len(short) == 0 {
		return reason.Note{}
	}
	first := short[0]
	return reason.ShortOfType.Note(
		"%s less than the instance type has: the %s %s has %s; look at that client's log and config",
		lo.Ternary(len(short) == 1, "1 node offers", fmt.Sprintf("%d nodes offer", len(short))),
		first.Instance.Type, first.ID(), words.List(l.shapes.Lacks(first), " and "))
}

// warnOfTargetGroups names the target groups that cannot be used or read, and those that refuse writes.
func warnOfTargetGroups(pool *roster.Roster) (notes []reason.Note) {
	namedBy := lo.Ternary(pool.Backend.RegistersTargets, "aws_target_group_arns", "the group's target groups")
	for _, g := range pool.TargetGroups {
		if g.Unusable != "" {
			notes = append(notes, reason.TargetGroup.Note("%s: %s is left out, since %s",
				namedBy, g.Name(), g.Unusable))
		} else if g.Fault != "" {
			notes = append(notes, reason.TargetGroup.Note(
				"%s cannot be read, so the health of its targets is not known: %s", g.Name(), g.Fault))
		}
	}
	for i, g := range pool.UsableGroups {
		failing := pool.Where(func(m *roster.Member) bool {
			return m.Targets[i].Last.Failures > 0 && m.Targets[i].Last.Register != m.Targets[i].Registered()
		})
		if len(failing) > 0 {
			notes = append(notes, reason.TargetGroup.Note("%s refuses changes for %s: %s",
				g.Name(), roster.IDs(failing), failing[0].Targets[i].Last.Cause))
		}
	}
	return notes
}
