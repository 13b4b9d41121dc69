package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	balancerDown trouble = "the load balancers' API is down"

	// checkTime is how long a target takes to be found healthy.
	checkTime = 30 * time.Second
)

// targetGroup sends traffic to one port, on which one job answers.
type targetGroup struct {
	arn  string
	port int
}

// targetGroups are served by the first job and by the second.
var targetGroups = []targetGroup{
	{"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef", 80},
	{"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/api/0123456789abcdef", 81},
}

func targetGroupOf(arn string) targetGroup {
	return targetGroups[slices.IndexFunc(targetGroups, func(g targetGroup) bool { return g.arn == arn })]
}

// target is an instance's part in one target group.
type target struct{ registered, deregistered time.Time }

func (s *scenario) goBehindBalancer(d *dice) {
	s.targetGroups, s.delay = targetGroups[:oneOf(d, 1, 1, 2)], oneOf(
		d,
		0,
		30*time.Second,
		30*time.Second,
		2*time.Minute,
	)
	if d.chance(0.5) {
		s.storming.crash = 0.2 // Its removals have the most writes to die between.
	}
	s.policy["aws_target_group_arns"] = strings.Join(
		lo.Map(s.targetGroups, func(g targetGroup, _ int) string { return g.arn }),
		",",
	)
	if d.chance(0.3) {
		s.mishaps = append(s.mishaps, spellOf(balancerDown))
	}
	if d.chance(0.2) {
		s.mishaps = append(s.mishaps, ownPool(mishap{strike: (*world).shiftZone}))
	}
}

// deregistering reports whether the plugin has begun the instance's removal, and has yet to drain it.
func (i *instance) deregistering() bool {
	record := i.Tags.Removal()
	return i.node.cordoned ||
		record.Open() && record.Cordoned && i.node.held &&
			!slices.ContainsFunc(i.node.history, func(c nomad.Change) bool { return c.Index > record.Index })
}

// cordonedInTheGap reports whether an operator's cordon is the first change after a removal's tag.
// Nomad does not record who cordoned a node, so that is taken for the removal's own, for as long as the manual says.
func (w *world) cordonedInTheGap(i *instance) bool {
	if i.node == nil {
		return false
	}
	record := i.Tags.Removal()
	since := filter(i.node.history, func(c nomad.Change) bool { return c.Index > record.Index })
	return record.Open() && len(since) == 1 && since[0].Cordon && since[0].At.Sub(record.Started) < 5*time.Minute &&
		w.excuse(cordonedInTheGap)
}

// targetState is as of a moment ago, if a listing lags.
func (w *world) targetState(g targetGroup, i *instance, at time.Time) cloud.TargetState {
	answers := i.booted && i.node != nil && slices.ContainsFunc(i.node.allocs, func(a *alloc) bool {
		return slices.Contains(a.Ports, nomad.BoundPort{Port: g.port}) && a.Status == nomad.AllocRunning &&
			at.Sub(a.Created) > checkTime
	})
	t := i.targets[g.arn]
	switch out := !t.deregistered.IsZero() && !t.deregistered.After(at); {
	case t.registered.IsZero() || t.registered.After(at), out && at.Sub(t.deregistered) >= w.delay:
		return cloud.TargetAbsent
	case out:
		return cloud.TargetDraining
	case i.State != cloud.Running:
		return cloud.TargetUnused
	case w.suffers(shiftedAway(i.Zone)):
		return cloud.TargetShifted
	case at.Sub(t.registered) < checkTime:
		return cloud.TargetInitial
	case answers:
		return cloud.TargetHealthy
	}
	return cloud.TargetUnhealthy
}

// balancerAPI is the load balancers as cloud/awselb shows them to one process.
type balancerAPI struct{ *process }

func (b balancerAPI) TargetGroup(ctx context.Context, arn string) (cloud.TargetGroup, error) {
	return cloud.TargetGroup{
			ARN:   arn,
			Port:  targetGroupOf(arn).port,
			Delay: b.delay,
		}, b.read(
			ctx,
			call{"describe the group", arn, balancerDown},
			func(*dice) error { return nil },
		)
}

func (b balancerAPI) Targets(ctx context.Context, arn string) (targets []cloud.Target, err error) {
	g := targetGroupOf(arn)
	err = b.read(ctx, call{"list targets", arn, balancerDown}, func(d *dice) error {
		asOf := b.now.Add(-d.between(0, min(b.lag, 5*time.Second)))
		for _, i := range b.instances {
			if state := b.targetState(g, i, asOf); state != cloud.TargetAbsent {
				targets = append(targets, cloud.Target{Instance: i.ID, Port: g.port, State: state})
			}
		}
		return nil
	})
	return targets, err
}

// Register does nothing for a target that is draining.
func (b balancerAPI) Register(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	return b.change(ctx, "register", arn, targets, func(i *instance) {
		if b.targetState(targetGroupOf(arn), i, b.now) == cloud.TargetAbsent {
			i.targets[arn] = target{registered: b.now}
		}
	})
}

func (b balancerAPI) Deregister(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	return b.change(ctx, "deregister", arn, targets, func(i *instance) {
		if t := i.targets[arn]; t.deregistered.IsZero() {
			i.targets[arn] = target{t.registered, b.now}
		}
	})
}

func (b balancerAPI) change(
	ctx context.Context,
	op, arn string,
	targets []cloud.Target,
	apply func(*instance),
) []cloud.Failure {
	ids := make([]string, len(targets))
	for i, t := range targets {
		ids[i] = t.Instance
	}
	return allFailIf(b.write(ctx, call{op, ids[0] + " in " + cloud.TargetGroupName(arn), balancerDown}, func() error {
		if b.judgeForeignWrite(op+"s", ids); b.breach != nil {
			return nil
		}
		for _, id := range ids {
			b.tell("%s %ss %s in %s", b.process, op, id, cloud.TargetGroupName(arn))
			b.judgeOwnership(op+"s", b.instance(id))
			apply(b.instance(id))
		}
		return nil
	}), ids, nil)
}

func (c nomadAPI) Cordon(ctx context.Context, id string) error {
	return c.writeNode(ctx, "cordon", id, func(n *node) error {
		if n.eligible {
			c.tell("%s cordons %s", c.process, n.instance.ID)
			c.judgeOwnership("cordons", n.instance)
			if c.grouped && (n.instance.State.Gone() || !n.instance.expelled.IsZero()) {
				c.seen["cordon of a member that ends"]++
				c.setEligible(n, false, c.process)
				return nil
			}
			if !n.instance.Tags.Removal().Open() {
				c.breaks(
					survivesCrash,
					n.instance.ID,
					"%s cordons %s, which has no tag to say so",
					c.process,
					n.instance.ID,
				)
			}
			c.judgePause("cordons", n.instance)
			n.cordoned = true
			c.setEligible(n, false, c.process)
			c.interfere(n, c.dice("interfere", id), 40*time.Second)
		}
		return nil
	})
}

// judgeTraffic is for each new drain. It goes by how the targets stood a while ago, as well as now.
func (p *process) judgeTraffic(i *instance) {
	if p.doomed(i) || p.troubledWithin(10*time.Minute, balancerDown) || p.since(p.lastFault) < 10*time.Minute {
		return
	}
	for _, g := range p.targetGroups {
		p.judgeTrafficIn(g, i)
	}
}

func (p *process) judgeTrafficIn(g targetGroup, i *instance) {
	p.seen[fmt.Sprintf("drain of a target judged, of %d groups, beside another pool: %t", len(p.targetGroups), p.neighbour)]++
	steady := func(i *instance) bool {
		return p.targetState(g, i, p.now) == cloud.TargetHealthy &&
			p.targetState(g, i, p.now.Add(-20*time.Second)) == cloud.TargetHealthy
	}
	if others := filter(p.instances, func(other *instance) bool { return other != i && steady(other) }); steady(i) {
		// It is the last healthy target if the same plan removes the others, whose writes may come later.
		p.after(raceWindow, func() {
			if slices.ContainsFunc(others, func(other *instance) bool { return !other.has(cloud.TagRemoval) }) &&
				p.since(p.lastFault) > raceWindow {
				p.breaks(keepsTraffic, i.ID, "%s drained %s, which was healthy", p, i.ID)
			}
		})
	}
	draining := p.targetState(g, i, p.now) == cloud.TargetDraining &&
		p.since(i.targets[g.arn].deregistered) > raceWindow
	if draining && i.node.status == nomad.NodeReady && i.leaving() {
		p.breaks(keepsTraffic, i.ID, "%s drains %s, which still has requests to finish", p, i.ID)
	}
}

func (p *process) judgeTargetLeft(i *instance) {
	if !p.status.Ready || !i.ours() || !i.node.takesWork() || i.State != cloud.Running {
		return
	}
	for _, g := range p.targetGroups {
		if state := p.targetState(g, i, p.now); state == cloud.TargetAbsent || state == cloud.TargetDraining {
			p.breaks(keepsTraffic, i.ID, "%s serves, and is left %s", i.ID, state)
		}
	}
}
