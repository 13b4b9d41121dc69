package sim

import (
	"context"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	balancerDown trouble = "the load balancers' API is down"

	groupARN   = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef"
	targetPort = 80
	// checkTime is how long a target takes to be found healthy.
	checkTime = 30 * time.Second
)

// target is an instance's part in the one target group. The first job answers on its port.
type target struct{ registered, deregistered time.Time }

func (s *scenario) goBehindBalancer(d *dice) {
	s.balanced, s.delay = true, oneOf(d, 0, 30*time.Second, 30*time.Second, 2*time.Minute)
	if d.chance(0.5) {
		s.storming.crash = 0.2 // Its removals have the most writes to die between.
	}
	if s.policy["aws_target_group_arns"] = groupARN; d.chance(0.3) {
		s.mishaps = append(s.mishaps, spellOf(balancerDown))
	}
}

// deregistering reports whether the plugin has begun the instance's removal, and has yet to drain it.
func (i *instance) deregistering() bool {
	record := i.Tags.Removal()
	return i.node.cordoned || record.Open() && record.Cordoned && i.node.held && !slices.ContainsFunc(i.node.history, func(c nomad.Change) bool { return c.Index > record.Index })
}

// cordonedInTheGap reports whether an operator's cordon is the first change after a removal's tag.
// Nomad does not record who cordoned a node, so that is taken for the removal's own, for as long as the manual says.
func (w *world) cordonedInTheGap(i *instance) bool {
	record := i.Tags.Removal()
	since := filter(i.node.history, func(c nomad.Change) bool { return c.Index > record.Index })
	return record.Open() && len(since) == 1 && since[0].Cordon && since[0].At.Sub(record.Started) < 5*time.Minute &&
		w.excuse("an operator cordoned the node between the removal's tag and its cordon")
}

// targetState is as of a moment ago, if a listing lags.
func (w *world) targetState(i *instance, at time.Time) cloud.TargetState {
	answers := i.booted && i.node != nil && slices.ContainsFunc(i.node.allocs, func(a *alloc) bool {
		return len(a.Ports) > 0 && a.Status == nomad.AllocRunning && at.Sub(a.Created) > checkTime
	})
	switch out := !i.deregistered.IsZero() && !i.deregistered.After(at); {
	case i.registered.IsZero() || i.registered.After(at), out && at.Sub(i.deregistered) >= w.delay:
		return cloud.TargetAbsent
	case out:
		return cloud.TargetDraining
	case i.State != cloud.Running:
		return cloud.TargetUnused
	case at.Sub(i.registered) < checkTime:
		return cloud.TargetInitial
	case answers:
		return cloud.TargetHealthy
	}
	return cloud.TargetUnhealthy
}

// balancerAPI is the load balancers as cloud/awselb shows them to one process.
type balancerAPI struct{ *process }

func (b balancerAPI) TargetGroup(ctx context.Context, arn string) (cloud.TargetGroup, error) {
	return cloud.TargetGroup{ARN: arn, Port: targetPort, Delay: b.delay}, b.read(ctx, call{"describe the group", "", balancerDown}, func(*dice) error { return nil })
}

func (b balancerAPI) Targets(ctx context.Context, _ string) (targets []cloud.Target, err error) {
	err = b.read(ctx, call{"list targets", "", balancerDown}, func(d *dice) error {
		asOf := b.now.Add(-d.between(0, min(b.lag, 5*time.Second)))
		for _, i := range b.instances {
			if state := b.targetState(i, asOf); state != cloud.TargetAbsent {
				targets = append(targets, cloud.Target{Instance: i.ID, Port: targetPort, State: state})
			}
		}
		return nil
	})
	return targets, err
}

// Register does nothing for a target that is draining.
func (b balancerAPI) Register(ctx context.Context, _ string, targets []cloud.Target) []cloud.Failure {
	return b.change(ctx, "register", targets, func(i *instance) {
		if b.targetState(i, b.now) == cloud.TargetAbsent {
			i.target = target{registered: b.now}
		}
	})
}

func (b balancerAPI) Deregister(ctx context.Context, _ string, targets []cloud.Target) []cloud.Failure {
	return b.change(ctx, "deregister", targets, func(i *instance) {
		if i.deregistered.IsZero() {
			i.deregistered = b.now
		}
	})
}

func (b balancerAPI) change(ctx context.Context, op string, targets []cloud.Target, apply func(*instance)) []cloud.Failure {
	ids := make([]string, len(targets))
	for i, t := range targets {
		ids[i] = t.Instance
	}
	return allFailIf(b.write(ctx, call{op, ids[0], balancerDown}, func() error {
		for _, id := range ids {
			b.tell("%s %ss %s", b.process, op, id)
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
			if !n.instance.Tags.Removal().Open() && c.rivalFor == 0 {
				c.breaks(survivesCrash, n.instance.ID, "%s cordons %s, which has no tag to say so", c.process, n.instance.ID)
			}
			n.cordoned = true
			c.setEligible(n, false, c.process)
			c.interfere(n, c.dice("interfere", id), 40*time.Second)
		}
		return nil
	})
}

// judgeTraffic is for each new drain. It goes by how the targets stood a while ago, as well as now.
func (p *process) judgeTraffic(i *instance) {
	if !p.balanced || p.doomed(i) || p.troubledWithin(10*time.Minute, balancerDown) || p.since(p.lastFault) < 10*time.Minute {
		return
	}
	p.seen["drain of a target judged"]++
	steady := func(i *instance, state cloud.TargetState) bool {
		return p.targetState(i, p.now) == state && p.targetState(i, p.now.Add(-20*time.Second)) == state
	}
	if others := filter(p.instances, func(other *instance) bool { return other != i && steady(other, cloud.TargetHealthy) }); steady(i, cloud.TargetHealthy) {
		// It is the last healthy target if the same plan removes the others, whose writes may come later.
		p.after(raceWindow, func() {
			if slices.ContainsFunc(others, func(other *instance) bool { return !other.has(cloud.TagRemoval) }) && p.since(p.lastFault) > raceWindow {
				p.breaks(keepsTraffic, i.ID, "%s drained %s, which was healthy", p, i.ID)
			}
		})
	}
	if p.targetState(i, p.now) == cloud.TargetDraining && i.node.status == nomad.NodeReady && i.leaving() && p.since(i.deregistered) > raceWindow {
		p.breaks(keepsTraffic, i.ID, "%s drains %s, which is %s", p, i.ID, p.targetState(i, p.now))
	}
}

func (p *process) judgeTargetLeft(i *instance) {
	state := p.targetState(i, p.now)
	if p.balanced && p.status.Ready && i.ours() && i.node.takesWork() && i.State == cloud.Running && (state == cloud.TargetAbsent || state == cloud.TargetDraining) {
		p.breaks(keepsTraffic, i.ID, "%s serves, and is left %s", i.ID, state)
	}
}
