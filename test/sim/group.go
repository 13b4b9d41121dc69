package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	refreshing trouble = "an instance refresh is under way"

	hookName, hookTimeout = "drain", 15 * time.Minute
	// groupLag is the most by which a reading of the group trails the truth.
	groupLag = 10 * time.Second
)

// group is the Auto Scaling group of a pool in group mode. To the world its members have the
// pool's tag, which the plugin is never shown.
type group struct {
	desired int
	// readings are what lagging reads are drawn from, the newest last.
	readings []groupReading
	// tending is true while a look at its size is on the agenda.
	tending bool
}

type groupReading struct {
	cloud.ASG
	at time.Time
}

// groupKeys are those of a pool that a group's policy may have too.
var groupKeys = []string{
	"node_selector_strategy",
	"node_drain_deadline",
	"node_join_timeout",
	"min_count",
	"node_purge",
	"node_drain_ignore_system_jobs",
	"node_idle_time",
	"node_filter_ignore_init",
	"node_filter_ignore_drain",
	"node_filter_ignore_ineligible",
	"node_protect_batch",
	"node_finish_batch",
	"spare_nodes",
	"spare_for",
	"node_disposable_volumes",
}

// becomeGroup keeps what of a scenario can befall a group.
func (s *scenario) becomeGroup(d *dice) {
	s.grouped, s.hooked, s.neighbour = true, d.chance(0.5), false
	// The group mends what dies, and nothing mends a member that does not join.
	s.storming.dud, s.storming.lag = 0, min(s.storming.lag, groupLag)
	s.policy = lo.PickByKeys(s.policy, groupKeys)
	if s.policy["aws_asg_name"] = poolName; s.policy["node_selector_strategy"] == "highest_ordinal" {
		delete(s.policy, "node_selector_strategy")
	}
	if s.hooked {
		s.policy["aws_lifecycle_hook"] = hookName
	}
	s.mishaps = filter(s.mishaps, func(m mishap) bool { return !m.ownPoolOnly })
	if d.chance(0.4) {
		s.mishaps = append(s.mishaps, spellOf(refreshing), toMember(func(w *world, i *instance, _ *dice) {
			w.handle(i, "has the group replace")
			w.expel(i)
		}))
	}
}

func (i *instance) lifecycle() string {
	switch {
	case i.State.Gone():
		return "Terminating"
	case !i.expelled.IsZero():
		return cloud.AwaitsHook
	case i.State == cloud.Pending:
		return "Pending"
	}
	return cmp.Or(i.standby, cloud.InService)
}

// groupChanged has reads show the change, and the group act on it in a while.
func (w *world) groupChanged() {
	if !w.grouped {
		return
	}
	source := cloud.Source{Template: templateID, Version: 1}
	now := cloud.ASG{Name: poolName, Desired: w.desired, Max: 1000, Zones: allZones, Source: source}
	now.OwnTags = w.groupTags
	now.TargetGroups = lo.Map(w.targetGroups, func(g targetGroup, _ int) string { return g.arn })
	for _, i := range filter(w.instances, func(i *instance) bool { return i.tagged() && i.State != cloud.Terminated }) {
		state := map[string]cloud.State{"Pending": cloud.Pending, cloud.InService: cloud.Running, i.standby: cloud.Running}[i.lifecycle()]
		now.Members = append(now.Members, cloud.Instance{
			ID:       i.ID,
			Zone:     i.Zone,
			Type:     i.Type,
			State:    cmp.Or(state, cloud.ShuttingDown),
			Source:   source,
			Group:    poolName,
			Standing: cloud.Standing{Lifecycle: i.lifecycle()},
		})
	}
	if w.readings = append(w.readings, groupReading{now, w.now}); !w.tending {
		w.tending = true
		w.after(w.dice("tend").between(2*time.Second, 15*time.Second), w.tendGroup)
	}
}

func (w *world) inGroup() []*instance {
	return filter(w.members(), func(i *instance) bool { return i.expelled.IsZero() && i.standby == "" })
}

// tendGroup launches into the emptiest zones that have capacity.
func (w *world) tendGroup() {
	w.tending = false
	if have := len(w.inGroup()); have > w.desired {
		w.breaks(
			sparesWork,
			"",
			"the desired capacity is %d with %d members, so the group terminates one undrained",
			w.desired,
			have,
		)
	}
	for zones := slices.Clone(allZones); len(w.inGroup()) < w.desired && len(zones) > 0; {
		sizes := tally(w.inGroup())
		zone := slices.MinFunc(zones, func(a, b string) int { return sizes[a] - sizes[b] })
		launch := cloud.Launch{
			Source: cloud.Source{
				Template: templateID,
				Version:  1,
			},
			Zone:   zone,
			Subnet: "subnet-0" + zone + "1",
			Market: cloud.OnDemand,
			Types:  []string{"m5.large"},
			Count:  1,
			Tags:   cloud.Tags{{Key: cloud.TagPool, Value: poolName}},
		}
		if len(w.fleet(launch, nil).Instances) == 0 {
			zones = lo.Without(zones, zone)
			w.groupChanged()
		}
	}
}

// expel terminates a member, once any hook has let go of it.
func (w *world) expel(i *instance) {
	if w.attachTargets(i, false); !w.hooked {
		w.shutDown(i)
	} else if i.expelled.IsZero() {
		i.expelled, i.noticed = w.now, w.now
		i.notice = &cloud.Notice{Instance: i.ID, Imminent: true, At: w.now.Add(hookTimeout)}
		w.publish(i)
		w.awaitHook(i)
	}
}

func (w *world) awaitHook(i *instance) {
	w.after(hookTimeout, func() {
		if i.notice == nil || !w.now.Before(i.notice.At) {
			w.shutDown(i)
		}
	})
}

// hookIsActive is false for a moment after the group has begun to list the wait.
func (w *world) hookIsActive(i *instance) bool {
	return i.lifecycle() == cloud.AwaitsHook && w.since(i.expelled) > 2*time.Second
}

func (g groupAPI) Heartbeat(ctx context.Context, _, _, id string) error {
	return g.write(ctx, call{"extend the hook", id, ec2Down}, func() error {
		i := g.instance(id)
		switch {
		case g.olderRole:
			return errDenied
		case !g.hookIsActive(i):
			return errNoAction
		}
		g.tell("%s extends the hook of %s", g.process, id)
		g.seen["hook extended"]++
		i.notice = &cloud.Notice{Instance: id, Imminent: true, At: g.now.Add(hookTimeout)}
		g.awaitHook(i)
		return nil
	})
}

// groupAPI is Auto Scaling as cloud/awsasg shows it to one process.
type groupAPI struct{ *process }

func (g groupAPI) Group(ctx context.Context, _ string) (read cloud.ASG, err error) {
	err = g.read(ctx, call{"describe the group", "", ec2Down}, func(d *dice) error {
		asOf := g.now.Add(-d.between(0, g.lag))
		at, _ := slices.BinarySearchFunc(
			g.readings,
			asOf.Add(1),
			func(r groupReading, t time.Time) int { return r.at.Compare(t) },
		)
		read = g.readings[max(at-1, 0)].ASG
		read.Members = slices.Clone(read.Members)
		return g.failsDuring(listingFails)
	})
	return read, err
}

func (g groupAPI) Activities(ctx context.Context, _ string) (all []cloud.Activity, err error) {
	err = g.read(ctx, call{"list activities", "", ec2Down}, func(*dice) error {
		for _, i := range slices.Backward(filter(g.instances, (*instance).ours)) {
			if !i.expelled.IsZero() {
				all = append(all, cloud.Activity{Instance: i.ID, Began: i.expelled, Running: true})
			}
			all = append(
				all,
				cloud.Activity{Instance: i.ID, Launch: true, Began: i.Launched, Running: i.State == cloud.Pending},
			)
		}
		return g.failsDuring(templateUnread)
	})
	return all, err
}

func (g groupAPI) Refresh(ctx context.Context, _ string) (status string, err error) {
	err = g.read(ctx, call{"list refreshes", "", ec2Down}, func(*dice) error {
		status = lo.Ternary(g.suffers(refreshing), "InProgress", "")
		return nil
	})
	return status, err
}

func (g groupAPI) Hooks(ctx context.Context, _ string) ([]cloud.Hook, error) {
	return []cloud.Hook{
			{Name: hookName, Timeout: hookTimeout},
		}, g.read(
			ctx,
			call{"list hooks", "", ec2Down},
			func(*dice) error { return nil },
		)
}

func (g groupAPI) SetDesired(ctx context.Context, _ string, desired int) error {
	return g.write(ctx, call{"resize", "", ec2Down}, func() error {
		g.tell("%s sets the desired capacity from %d to %d", g.process, g.desired, desired)
		if desired < g.desired {
			g.breaks(sparesWork, "", "%s lowers the desired capacity from %d to %d", g.process, g.desired, desired)
		}
		// A member that was leaving may have gone, or been taken back, since the plan's reading.
		leaving := count(g.instances, func(i *instance) bool {
			return i.leaving() && (!i.State.Gone() || g.since(i.history[len(i.history)-1].at) < longestAction) ||
				i.node != nil && !g.mustKnow(i)
		})
		if desired > max(g.scaling, g.spec.MinCount)+leaving && desired > g.desired {
			g.breaks(
				survivesCrash,
				"",
				"%s sets the desired capacity to %d, where %d are asked for and %d leave",
				g.process,
				desired,
				g.scaling,
				leaving,
			)
		}
		g.desired = desired
		g.groupChanged()
		return nil
	})
}

// Terminate decrements again for a member that is already terminating.
func (g groupAPI) Terminate(ctx context.Context, id string, decrement bool) error {
	return g.write(ctx, call{"terminate in the group", id, ec2Down}, func() error {
		i := g.instance(id)
		switch {
		case i.State == cloud.Terminated:
			return errNotFound
		case g.suffers(terminateDenied):
			return errDenied
		case i.lifecycle() == cloud.EnteringStandby:
			return &cloud.Error{Class: cloud.Busy, Code: "ScalingActivityInProgress", Message: "so says AWS"}
		case decrement && (i.ended || i.standby != ""):
			g.breaks(survivesCrash, id, "%s decrements twice for %s", g.process, id)
		case i.ended:
			return nil
		case i.lifecycle() != cloud.InService && i.standby == "":
			// The group got to it first, and has launched another for it.
			g.excuse(endedByItsGroup)
			return nil
		}
		g.tell("%s terminates %s", g.process, id)
		g.judgeTermination(i)
		if i.ended = true; decrement {
			g.desired--
		}
		g.expel(i)
		return nil
	})
}

func (g groupAPI) Complete(ctx context.Context, _, _, id string) error {
	return g.write(ctx, call{"complete the hook", id, ec2Down}, func() error {
		i := g.instance(id)
		if !g.hookIsActive(i) {
			return errNoAction
		}
		g.tell("%s completes the hook of %s", g.process, id)
		g.seen["hook completed"]++
		if !i.ended {
			g.judgeTermination(i)
		}
		g.shutDown(i)
		return nil
	})
}

// judgeLiveMembers is for each drain of a scale-in, which must leave as many live members as were asked for.
func (p *process) judgeLiveMembers(n *node, marker nomad.Marker) {
	if !p.grouped || n.removing || marker.Reason != "surplus" {
		return
	}
	p.seen["drain in a group"]++
	lost := count(p.instances, func(i *instance) bool {
		return (i.State.Gone() || !i.expelled.IsZero()) && !i.ended &&
			p.since(i.history[len(i.history)-1].at) < longestAction
	})
	if left := len(p.counted()) - 1; left+lost < p.scaling && !p.raced(n, p.readNode[n.id]) {
		p.breaks(
			sparesWork,
			n.instance.ID,
			"%s drains %s, which leaves %d live members where %d are asked for",
			p,
			n.instance.ID,
			left,
			p.scaling,
		)
	}
	if p.hasSuffered(refreshing, longestAction) {
		p.breaks(sparesWork, n.instance.ID, "%s drains %s during an instance refresh", p, n.instance.ID)
	}
}
