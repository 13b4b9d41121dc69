package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

const (
	refreshing trouble = "an instance refresh is under way"

	hookName    = "drain"
	hookTimeout = 15 * time.Minute
	// groupLag is the most by which a reading of the group trails the truth.
	groupLag = 10 * time.Second
)

// asg is the Auto Scaling group of a pool in group mode. Its members carry the pool's tag, so that the judges find
// them as they find any pool's. The plugin is never shown that tag.
type asg struct {
	desired    int
	lastResize act
	// readings are what lagging reads are drawn from, the newest last.
	readings []asgReading
	// reconcileDue is true while a run of reconcileGroup is on the agenda.
	reconcileDue bool
}

type asgReading struct {
	cloud.ASG
	at time.Time
}

// groupKeys are the keys that a policy may also have in group mode.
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

// becomeGroup turns a scenario to group mode. It drops the keys and the mishaps that only an own pool can have.
func (s *scenario) becomeGroup(d *dice) {
	s.grouped = true
	s.hooked = d.chance(0.5)
	s.neighbour = false
	// The group replaces a member that dies, but nothing replaces one that does not join.
	s.storming.joinFailure = 0
	s.storming.lag = min(s.storming.lag, groupLag)
	s.policy = lo.PickByKeys(s.policy, groupKeys)
	s.policy["aws_asg_name"] = poolName
	if s.policy["node_selector_strategy"] == "highest_ordinal" {
		delete(s.policy, "node_selector_strategy")
	}
	if s.hooked {
		s.policy["aws_lifecycle_hook"] = hookName
	}
	s.mishaps = filter(s.mishaps, func(m mishap) bool { return !m.ownPoolOnly })
	if d.chance(0.4) {
		s.mishaps = append(s.mishaps, briefTrouble(refreshing), toMember(func(w *world, i *instance, _ *dice) {
			w.noteOperatorChange(i, "has the group replace")
			w.terminateInASG(i)
		}))
	}
}

func (i *instance) lifecycle() string {
	switch {
	case i.State.Gone():
		return "Terminating"
	case !i.hookWaitBegan.IsZero():
		return cloud.AwaitsHook
	case i.State == cloud.Pending:
		return "Pending"
	}
	return cmp.Or(i.standby, cloud.InService)
}

// groupChanged adds a reading that shows the change, and has the group act on the change in a while.
func (w *world) groupChanged() {
	if !w.grouped {
		return
	}
	source := cloud.Source{Template: templateID, Version: 1}
	now := cloud.ASG{Name: poolName, Desired: w.desired, Max: 1000, Zones: allZones, Source: source}
	now.OwnTags = w.groupTags
	now.TargetGroups = w.targetGroupARNs()
	for _, i := range filter(w.instances, func(i *instance) bool { return i.tagged() && i.State != cloud.Terminated }) {
		now.Members = append(now.Members, cloud.Instance{
			ID:       i.ID,
			Zone:     i.Zone,
			Type:     i.Type,
			State:    i.stateInGroup(),
			Source:   source,
			Group:    poolName,
			Standing: cloud.Standing{Lifecycle: i.lifecycle()},
		})
	}
	w.readings = append(w.readings, asgReading{now, w.now})
	if !w.reconcileDue {
		w.reconcileDue = true
		w.after(w.dice("tend").between(2*time.Second, 15*time.Second), w.reconcileGroup)
	}
}

// stateInGroup returns the EC2 state that a member's lifecycle state stands for.
func (i *instance) stateInGroup() cloud.State {
	switch i.lifecycle() {
	case cloud.InService, i.standby:
		return cloud.Running
	case "Pending":
		return cloud.Pending
	}
	return cloud.ShuttingDown
}

// inGroup returns the members that count towards the desired capacity.
func (w *world) inGroup() []*instance {
	return filter(w.members(), func(i *instance) bool { return i.hookWaitBegan.IsZero() && i.standby == "" })
}

// reconcileGroup launches members up to the desired capacity, into the emptiest zones that have capacity.
func (w *world) reconcileGroup() {
	w.reconcileDue = false
	have := len(w.inGroup())
	if have > w.desired {
		w.breaks(sparesWork, "", "the desired capacity is %d with %d members, so the group terminates one undrained",
			w.desired, have)
	}
	zones := slices.Clone(allZones)
	for len(w.inGroup()) < w.desired && len(zones) > 0 {
		sizes := countByZone(w.inGroup())
		zone := slices.MinFunc(zones, func(a, b string) int { return sizes[a] - sizes[b] })
		launch := cloud.Launch{
			Source: cloud.Source{Template: templateID, Version: 1},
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

// terminateInASG has the group terminate a member. With a hook, the group first waits for the hook's completion or
// timeout.
func (w *world) terminateInASG(i *instance) {
	w.attachTargets(i, false)
	if !w.hooked {
		w.shutDown(i)
	} else if i.hookWaitBegan.IsZero() {
		i.hookWaitBegan = w.now
		i.noticed = w.now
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

// hookIsActive reports whether Auto Scaling accepts calls about a member's hook. It refuses them for a moment after it
// has begun to list the member as waiting.
func (w *world) hookIsActive(i *instance) bool {
	return i.lifecycle() == cloud.AwaitsHook && w.since(i.hookWaitBegan) > 2*time.Second
}
