package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// groupWrites are our recent changes to a group, whose reads lag them, and what those reads do not say.
type groupWrites struct {
	// raised is the desired capacity that we last wrote.
	raised dated[int]
	// terminated are the members that we ended with a decrement, and completed those whose hook we let go of.
	terminated, completed map[string]dated[cloud.Instance]
	// unanswered is replaced and never changed, so snapshots share it.
	unanswered map[string]time.Time
	// states holds each member's last lifecycle state, and launches its start. Both are nil before the first reading.
	states   map[string]dated[string]
	launches map[string]time.Time
	// followed is when they were last brought up to date.
	followed time.Time
}

func (m *memory) changeGroup(change func(*groupWrites)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.group)
}

func (w *groupWrites) noteTermination(i cloud.Instance, err error, now time.Time) {
	switch hooked := i.Standing.Lifecycle == cloud.AwaitsHook; {
	case err == nil && hooked:
		put(&w.completed, i.ID, i, now)
	case err == nil:
		put(&w.terminated, i.ID, i, now)
		w.raised.value--
	case !hooked && cloud.AsError(err).Class == cloud.Unknown:
		recent := lo.PickBy(w.unanswered, func(_ string, at time.Time) bool { return now.Sub(at) < listingLag })
		w.unanswered = lo.Assign(recent, map[string]time.Time{i.ID: now})
	}
}

// inherit is for a process that has just started. The one before it may have terminated any member whose drain is over.
func (w *groupWrites) inherit(nodes []*nomad.Node, now time.Time) {
	if w.unanswered != nil {
		return
	}
	w.unanswered = map[string]time.Time{}
	for _, n := range nodes {
		if marker, removing := n.Removal(); removing && (!n.Draining() || n.Status != nomad.NodeReady) {
			w.unanswered[marker.Instance] = now
		}
	}
}

// complete fills in a snapshot from its group, as that will be once it shows our writes.
func (w *groupWrites) complete(snap *roster.Snapshot) {
	expire(w.terminated, snap.Now.Add(-endedLife))
	expire(w.completed, snap.Now.Add(-endedLife))
	g := *snap.Group
	members := slices.Clone(g.Members)
	w.follow(g, snap.Now)
	for n := range members {
		i := &members[n]
		if i.Launched = w.launches[i.ID]; i.Launched.After(lo.Latest(w.terminated[i.ID].at, w.completed[i.ID].at)) {
			delete(w.terminated, i.ID) // It is back from a warm pool.
			delete(w.completed, i.ID)
		}
		switch lifecycle := i.Standing.Lifecycle; {
		case lifecycle == cloud.AwaitsHook && g.Hook.Name != "" && !lo.HasKey(w.completed, i.ID):
			i.State = cloud.Running
			snap.Notices = append(snap.Notices, cloud.Notice{Instance: i.ID, Imminent: true, At: w.states[i.ID].at.Add(g.Hook.Timeout), Code: g.Hook.Name})
		case lifecycle == cloud.InService && snap.Within(w.terminated[i.ID].at, listingLag):
			i.State, g.Desired = cloud.ShuttingDown, g.Desired-1
		}
	}
	// A group lists a member until it is terminated, and no longer.
	for id, ended := range lo.Assign(w.terminated, w.completed) {
		if ended.value.State = cloud.Terminated; !lo.HasKey(w.states, id) {
			members = append(members, ended.value)
		}
	}
	if snap.Within(w.raised.at, roster.BackendLag) {
		g.Desired = max(g.Desired, w.raised.value)
	}
	snap.Group, snap.Instances, snap.Unanswered = &g, members, w.unanswered
	snap.Template = cloud.Template{Source: g.Source, Name: g.Name, OfGroup: true, ChoosesType: true}
	snap.Subnets = lo.Map(g.Zones, func(zone string, _ int) cloud.Subnet { return cloud.Subnet{Zone: zone} })
}

// follow dates each member's start and its state. For what came before the first reading, only an activity can tell.
func (w *groupWrites) follow(g roster.GroupReading, now time.Time) {
	began := func(id string, launch bool) time.Time {
		return lo.FindOrElse(g.Activities, cloud.Activity{}, func(a cloud.Activity) bool { return a.Instance == id && a.Launch == launch }).Began
	}
	first, states, launches := w.states == nil, map[string]dated[string]{}, map[string]time.Time{}
	for _, i := range g.Members {
		state, known := w.states[i.ID]
		if launches[i.ID] = w.launches[i.ID]; !known {
			launches[i.ID] = cmp.Or(began(i.ID, true), lo.Ternary(first && i.State != cloud.Pending, time.Time{}, now))
			state = dated[string]{i.Standing.Lifecycle, cmp.Or(began(i.ID, false), now)}
		} else if state.value != i.Standing.Lifecycle {
			// A hook's timeout may have been running since the reading before.
			state = dated[string]{i.Standing.Lifecycle, lo.Latest(began(i.ID, false), w.followed.Add(-listingLife))}
		}
		states[i.ID] = state
	}
	w.states, w.launches, w.followed = states, launches, now
}
