package sim

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const (
	nomadDown      trouble = "Nomad is down"
	allocsUnread   trouble = "Nomad cannot list allocations"
	otherCluster   trouble = "the plugin is pointed at another cluster"
	namespaceHides trouble = "the token cannot read a namespace"
)

const (
	// maxEvents is how many events Nomad keeps for a node.
	maxEvents = 10
	// lostAfter is how long a node may be disconnected, for the jobs that allow it.
	lostAfter = 8 * time.Minute
)

type cluster struct {
	servers nomad.Servers
	// serversMade counts all that the cluster has ever had.
	serversMade int
	nodes       []*node
	jobs        []*job
	// index numbers registrations and allocations.
	index uint64
	// evaluating is true while a pass of the scheduler is on the agenda.
	evaluating bool
}

type node struct {
	id          string
	instance    *instance
	createIndex uint64
	skew        time.Duration
	hasVolumes  bool
	status      nomad.NodeStatus
	statusSince time.Time
	eligible    bool
	protected   bool
	// meta is the servers' copy of clientMeta, which holds the plugin's records.
	meta, clientMeta map[string]string
	lastMetaWrite    act
	// leftUnpurged is true once a judge has excused that the node was never purged.
	leftUnpurged bool
	lastMissed   time.Time
	events       []eventKind
	modifyIndex  uint64
	history      []nomad.Change
	drain        drain
	allocs       []*alloc
	// backlog is what the client has to report once it is back.
	backlog []func()
	// view is the node as the plugin reads it, or nil after a change.
	view *nomad.Node

	record
}

type eventKind int

const (
	statusEvent eventKind = iota
	drainEvent
	eligibilityEvent
)

func (n *node) takesWork() bool { return n.status == nomad.NodeReady && n.eligible }

// changed records that the node's standing has changed. by is nil unless a copy
// of the plugin changed it.
func (w *world) changed(n *node, by *process, events ...eventKind) {
	n.events = append(n.events, events...)
	n.events = n.events[max(0, len(n.events)-maxEvents):]
	w.index++
	n.modifyIndex = w.index
	if len(events) > 0 && events[0] != statusEvent {
		n.history = append(n.history, nomad.Change{
			Index:  w.index,
			At:     n.clock(w.now),
			Cordon: events[0] == eligibilityEvent && !n.eligible,
			Drain:  events[0] == drainEvent,
		})
	}
	n.view = nil
	n.changes = append(n.changes, change{w.now, by})
	w.evaluate()
}

func (w *world) setStatus(n *node, status nomad.NodeStatus) {
	if status != nomad.NodeInitializing {
		w.tell("%s is %s", n.instance.ID, status)
	}
	if status == nomad.NodeReady || n.status == nomad.NodeReady {
		n.instance.forgetWhatIsOver()
	}
	n.status = status
	n.statusSince = w.now.Truncate(time.Second)
	if status == nomad.NodeDown || status == nomad.NodeDisconnected {
		n.lastMissed = n.statusSince
	}
	w.changed(n, nil, statusEvent)
}

func (w *world) register(i *instance, status nomad.NodeStatus) {
	w.index++
	i.node = &node{
		id:          "node-" + i.ID,
		instance:    i,
		createIndex: w.index,
		skew:        w.skew,
		hasVolumes:  w.volumes,
		eligible:    true,
	}
	i.lastNode = i.node
	i.joined = i.joined || status == nomad.NodeReady
	w.nodes = append(w.nodes, i.node)
	w.setStatus(i.node, status)
}

// heartbeat is a client's first heartbeat after its start, or after it has been cut off.
func (w *world) heartbeat(i *instance) {
	n := i.node
	switch {
	case !i.reachable():
	case n == nil:
		w.register(i, nomad.NodeInitializing)
		w.after(w.dice("register", i.ID).between(time.Second, 8*time.Second), func() { w.heartbeat(i) })
	default:
		i.joined = true
		if n.status != nomad.NodeReady {
			w.setStatus(n, nomad.NodeReady)
		}
		for _, a := range n.allocs {
			if a.Status == nomad.AllocUnknown {
				w.setAllocStatus(a, nomad.AllocRunning)
			}
		}
		for _, report := range n.backlog {
			report()
		}
		n.backlog = nil
	}
}

func (w *world) missHeartbeats(i *instance) {
	w.after(w.dice("heartbeat", i.ID).between(15*time.Second, 30*time.Second), func() {
		n := i.node
		if n == nil || i.reachable() || n.status == nomad.NodeDown || n.status == nomad.NodeDisconnected {
			return
		}
		if !slices.ContainsFunc(n.allocs, func(a *alloc) bool { return a.Wanted() && a.job.disconnects }) {
			w.markDown(n)
			return
		}
		w.setStatus(n, nomad.NodeDisconnected)
		for _, a := range n.allocs {
			if a.Wanted() && a.job.disconnects {
				w.setAllocStatus(a, nomad.AllocUnknown)
			} else {
				w.lose(a)
			}
		}
		since := n.statusSince
		w.after(lostAfter, func() {
			if n.status == nomad.NodeDisconnected && n.statusSince.Equal(since) {
				w.markDown(n)
			}
		})
	})
}

func (w *world) markDown(n *node) {
	w.setStatus(n, nomad.NodeDown)
	for _, a := range n.allocs {
		w.lose(a)
	}
}

func (w *world) cutOff(i *instance, span time.Duration) {
	if i.cutOff {
		return
	}
	i.cutOff = true
	w.missHeartbeats(i)
	w.after(span, func() { w.reconnect(i) })
}

func (w *world) reconnect(i *instance) {
	if i.cutOff {
		i.cutOff = false
		w.heartbeat(i)
	}
}

// purge forgets a node. A client that still runs registers again.
func (w *world) purge(n *node) {
	for _, a := range n.allocs {
		w.lose(a)
	}
	n.instance.node = nil
	w.nodes = slices.DeleteFunc(w.nodes, func(other *node) bool { return other == n })
	w.after(15*time.Second, func() { w.heartbeat(n.instance) })
}

// setEligible does nothing, and leaves no event, if the node already has that eligibility.
func (w *world) setEligible(n *node, eligible bool, by *process) {
	if n.eligible != eligible {
		n.eligible = eligible
		w.changed(n, by, eligibilityEvent)
	}
}

func (w *world) node(id string) *node {
	n, _ := lo.Find(w.nodes, func(n *node) bool { return n.id == id })
	return n
}

// read returns the node as scaleutils/cluster would.
func (n *node) read() *nomad.Node {
	if n.view != nil {
		return n.view
	}
	n.view = &nomad.Node{
		ID:          n.id,
		Name:        n.id,
		Datacenter:  "dc1",
		Pool:        "default",
		CreateIndex: n.createIndex,
		ModifyIndex: n.modifyIndex,
		Changes:     slices.Clone(n.history),
		Status:      n.status,
		Eligible:    n.eligible,
		Protected:   n.protected,
		Drain: nomad.Drain{
			Status:   n.drain.status,
			Started:  n.clock(n.drain.started),
			Updated:  n.clock(n.drain.updated),
			Marker:   nomad.ParseMarker(n.drain.meta),
			ByClient: n.drain.byClient(),
			Before:   n.drain.before,
		},
		Attributes: map[string]string{
			nomad.AttrInstanceID: n.instance.ID,
			nomad.AttrZone:       n.instance.Zone,
			"nomad.version":      "1.11.3",
		},
		Capacity: nomad.Capacity{
			Allocatable:  n.instance.size(),
			Drivers:      n.instance.drivers(),
			NetworkModes: []string{"host"},
		},
	}
	n.view.Meta = n.meta
	n.view.StatusSince = n.clock(n.statusSince)
	n.view.LastMissed = n.clock(n.lastMissed)
	n.view.HostVolumes = n.instance.hostVolumes(n.hasVolumes)
	if n.draining() {
		n.view.Drain.Deadline = n.clock(n.drain.deadline)
	} else if n.drain.status != "" {
		n.view.Drain.Superseded = n.superseded()
	}
	return n.view
}

// superseded reports whether a change of eligibility has followed the last drain, or the drain's events are gone.
func (n *node) superseded() bool {
	relevant := filter(n.events, func(e eventKind) bool { return e != statusEvent })
	return len(relevant) == 0 || relevant[len(relevant)-1] == eligibilityEvent
}

// clock returns an instant as Nomad's clock shows it.
func (n *node) clock(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(n.skew)
}
