package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const hiddenNamespace = "private"

// nomadAPI is Nomad as scaleutils/cluster shows it to one process.
type nomadAPI struct{ *process }

func (c nomadAPI) Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	return c.listNodes(ctx, "list nodes", func() {
		if maxAge == 0 {
			c.listedNodes, c.misled = c.now, false
		}
	})
}

func (c nomadAPI) NodeList(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	nodes, err := c.Nodes(ctx, maxAge)
	for i, n := range nodes {
		nodes[i] = stub(n, nil)
	}
	return nodes, err
}

func (c nomadAPI) listNodes(ctx context.Context, op string, note func()) (nodes []*nomad.Node, err error) {
	err = c.read(ctx, call{op, "", nomadDown}, func(*dice) error {
		note()
		nodes = make([]*nomad.Node, len(c.nodes))
		for i, n := range c.nodes {
			if nodes[i] = n.read(); c.suffers(nodeUnread(n)) {
				nodes[i] = stub(nodes[i], nodes[i].Attributes)
			}
		}
		return nil
	})
	slices.SortFunc(nodes, func(a, b *nomad.Node) int { return strings.Compare(a.ID, b.ID) })
	return nodes, err
}

func (c nomadAPI) Node(ctx context.Context, id string) (read *nomad.Node, err error) {
	err = c.read(ctx, call{"read", id, nomadDown}, func(*dice) error {
		if n := c.node(id); n != nil {
			read, c.readNode[id] = n.read(), c.now
			return c.failsDuring(nodeUnread(n))
		}
		return nil
	})
	return read, err
}

func (c nomadAPI) Job(ctx context.Context, id nomad.JobID) (read *nomad.Job, err error) {
	err = c.read(ctx, call{"read job", id.Name, nomadDown}, func(*dice) error {
		j, found := lo.Find(c.jobs, func(j *job) bool { return j.id == id && !j.purged })
		if !found {
			return nil
		}
		read = j.read()
		return c.failsDuring(jobUnread(j))
	})
	return read, err
}

func (c nomadAPI) Work(ctx context.Context) (nodes []*nomad.Node, work *nomad.Work, err error) {
	if err := c.hangDuring(ctx, allocsHang); err != nil {
		return nil, nil, err
	}
	var first sight
	if nodes, err = c.listNodes(ctx, "list nodes for work", func() { first = c.sightNow() }); err != nil {
		return nil, nil, err
	}
	err = c.read(ctx, call{"list allocations", "", nomadDown}, func(*dice) error {
		if c.suffers(allocsUnread) {
			return errNoAnswer
		}
		work, c.survey = c.work(nodes), c.surveyRoom(nodes)
		c.sight = first.until(c.sightNow())
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return nodes, work, nil
}

func (c nomadAPI) WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	protectors, err := c.listProtectors(ctx, "list protectors for work")
	if err != nil {
		return nil, nil, nil, err
	}
	nodes, work, err := c.Work(ctx)
	return nodes, work, protectors, err
}

// WorkOn gives no more than it promises: the nodes' allocations, what replaced them, and
// the rest of each service that has yet to leave them.
func (c nomadAPI) WorkOn(ctx context.Context, nodes []*nomad.Node) (work *nomad.Work, err error) {
	err = c.read(ctx, call{"read allocations", "", nomadDown}, func(*dice) error {
		work = c.work(nodes)
		work.Only = lo.SliceToMap(nodes, func(n *nomad.Node) (string, bool) { return n.ID, true })
		next, moving := map[string]bool{}, map[nomad.JobID]bool{}
		for _, a := range work.Allocs {
			if work.Only[a.Node] {
				next[a.Next], moving[a.Group.Job] = true, moving[a.Group.Job] || a.JobType == nomad.Service
			}
		}
		work.Allocs = filter(
			work.Allocs,
			func(a *nomad.Alloc) bool { return work.Only[a.Node] || next[a.ID] || moving[a.Group.Job] },
		)
		return c.failsDuring(allocsUnread)
	})
	if err != nil {
		return nil, err
	}
	return work, nil
}

// Outline does not notice a hidden namespace, and knows no more of a node's finished allocations than it must.
func (c nomadAPI) Outline(ctx context.Context) (work *nomad.Work, err error) {
	if err := c.hangDuring(ctx, allocsHang); err != nil {
		return nil, err
	}
	err = c.read(ctx, call{"outline", "", nomadDown}, func(*dice) error {
		work = c.work(nil)
		work.Hidden, work.Index = "", 0
		return c.failsDuring(allocsUnread)
	})
	return work, err
}

func (c nomadAPI) RanOn(ctx context.Context, since map[string]uint64) (work *nomad.Work, err error) {
	err = c.read(ctx, call{"read what ran", "", nomadDown}, func(*dice) error {
		work = &nomad.Work{Jobs: map[nomad.JobID]*nomad.Job{}}
		for _, n := range filter(c.nodes, func(n *node) bool { return lo.HasKey(since, n.id) }) {
			ran := filter(n.allocs, func(a *alloc) bool {
				return a.JobType == nomad.Batch && a.Status == nomad.AllocComplete &&
					a.ID > fmt.Sprintf("%05d", since[n.id])
			})
			if last, found := lo.Last(ran); found {
				ghost := last.Alloc
				ghost.Status, ghost.Stopping = nomad.AllocRunning, false
				work.Allocs, work.Jobs[last.job.id] = append(work.Allocs, &ghost), last.job.read()
			}
		}
		return c.failsDuring(allocsUnread)
	})
	return work, err
}

func (c nomadAPI) work(nodes []*nomad.Node) *nomad.Work {
	work := &nomad.Work{
		Jobs:        map[nomad.JobID]*nomad.Job{},
		Deployments: map[nomad.TaskGroupID]*nomad.Deployment{},
		Scheduler:   nomad.Scheduler{Spread: c.spread},
		Index:       c.index,
	}
	work.DynamicVolumes = c.dynamicVolumes()
	if c.suffers(namespaceHides) {
		work.Hidden = "the token cannot read every namespace"
	}
	visible := func(j *job) bool { return work.Hidden == "" || j.id.Namespace != hiddenNamespace }
	for _, j := range c.jobs {
		if c.suffers(jobUnread(j)) {
			work.Unread = lo.Assign(work.Unread, map[nomad.JobID]string{j.id: errNoAnswer.Error()})
			if j.blocked > 0 && visible(j) {
				work.Queued = append(work.Queued, nomad.Queued{Group: j.group(), Count: j.blocked})
			}
		} else if visible(j) && !j.purged {
			work.Jobs[j.id] = j.read()
			if j.deployment != nil {
				work.Deployments[j.group()] = j.readDeployment()
			}
			if j.blocked > 0 {
				work.Queued = append(
					work.Queued,
					nomad.Queued{Group: j.group(), Count: j.blocked, Since: j.blockedSince, Began: j.blockedAt},
				)
			}
		}
	}
	allocs, leaving := c.allocsToList(nodes)
	rows := make([]nomad.Alloc, len(allocs))
	for i, a := range allocs {
		if rows[i] = a.Alloc; leaving[a.Node] {
			rows[i].StopTime, rows[i].Protected, rows[i].Writes = a.job.stopTime, a.job.protected, a.writes()
		} else {
			rows[i].TasksRunning = false
		}
		rows[i].Created, rows[i].Modified = a.node.clock(a.Created), a.node.clock(a.Modified)
		if visible(a.job) {
			work.Allocs = append(work.Allocs, &rows[i])
		}
	}
	return work
}

// allocsToList returns the unfinished and the lost allocations, and on leaving nodes also the
// finished ones and what replaced them.
func (c nomadAPI) allocsToList(nodes []*nomad.Node) (allocs []*alloc, leaving map[string]bool) {
	leaving = map[string]bool{}
	for _, n := range nodes {
		if _, ok := n.Removal(); ok {
			leaving[n.ID] = true
		}
	}
	for _, n := range c.nodes {
		all := leaving[n.id]
		for _, a := range filter(n.allocs, c.listed) {
			if all || !a.Finished() || a.Status == nomad.AllocLost {
				allocs = append(allocs, a)
			}
			if all && a.next != nil && a.next.Finished() && c.listed(a.next) {
				allocs = append(allocs, a.next)
			}
		}
	}
	slices.SortFunc(allocs, func(a, b *alloc) int { return strings.Compare(a.ID, b.ID) })
	return slices.Compact(allocs), leaving
}

func (c nomadAPI) writeNode(ctx context.Context, op, id string, apply func(*node) error) error {
	return c.write(ctx, call{op, id, nomadDown}, func() error {
		if n := c.node(id); n != nil {
			return apply(n)
		}
		return errNoNode
	})
}

var errNoNode = errors.New("node not found")

func (c nomadAPI) Drain(ctx context.Context, id string, timeout time.Duration, marker nomad.Marker) error {
	return c.writeNode(ctx, "drain", id, func(n *node) error {
		c.tell("%s drains %s within %s (%s %s)", c.process, n.instance.ID, timeout, marker.Reason, marker.Undone)
		c.judgeDrain(n, timeout, marker)
		c.startDrain(n, timeout, marker.IgnoreSystemJobs, marker.Meta(), c.process)
		c.interfere(n, c.dice("interfere", id), 40*time.Second)
		if d := c.dice("outage", id); d.chance(c.outage) && c.agentsBack.IsZero() {
			c.after(d.between(0, 20*time.Second), func() { c.stopAgents(d) })
		}
		return nil
	})
}

func (c nomadAPI) CancelDrain(ctx context.Context, id string, marker nomad.Marker) error {
	return c.writeNode(ctx, "cancel", id, func(n *node) error {
		if n.draining() {
			c.tell("%s cancels the drain of %s (%s)", c.process, n.instance.ID, marker.Undone)
			c.judgeUndoing(n, marker.Cordoned)
			c.endDrain(n, nomad.DrainCanceled, marker.Meta(), c.process)
		}
		return nil
	})
}

func (c nomadAPI) MarkEligible(ctx context.Context, id string) error {
	return c.writeNode(ctx, "restore", id, func(n *node) error {
		if n.draining() {
			return errors.New("can not set node's scheduling eligibility to eligible while it is draining")
		}
		if !n.eligible {
			c.tell("%s makes %s eligible", c.process, n.instance.ID)
			c.judgeUndoing(n, false)
			c.setEligible(n, true, c.process)
		}
		return nil
	})
}

func (c nomadAPI) Purge(ctx context.Context, id string) error {
	err := c.writeNode(ctx, "purge", id, func(n *node) error {
		c.tell("%s purges %s", c.process, n.instance.ID)
		c.judgePurge(n)
		c.purge(n)
		return nil
	})
	if errors.Is(err, errNoNode) {
		return nil
	}
	return err
}

// emptyCluster is a Nomad cluster that knows nothing of the pool.
type emptyCluster struct{ nomadAPI }

func (c emptyCluster) Nodes(_ context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	c.visit(func() { c.misled = c.misled || maxAge == 0 })
	return nil, nil
}

func (c emptyCluster) NodeList(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	return c.Nodes(ctx, maxAge)
}

func (emptyCluster) WorkOn(context.Context, []*nomad.Node) (*nomad.Work, error) {
	return &nomad.Work{}, nil
}
func (emptyCluster) Protectors(context.Context, time.Duration) (*nomad.Protectors, error) {
	return &nomad.Protectors{}, nil
}

func (emptyCluster) JobStandings(
	_ context.Context,
	ids []nomad.JobID,
	_ time.Duration,
) map[nomad.JobID]nomad.JobStanding {
	return lo.SliceToMap(ids, func(id nomad.JobID) (nomad.JobID, nomad.JobStanding) { return id, nomad.JobGone })
}

func (emptyCluster) Outline(context.Context) (*nomad.Work, error) { return &nomad.Work{}, nil }

func (emptyCluster) Node(context.Context, string) (*nomad.Node, error) { return nil, nil }
func (emptyCluster) Work(context.Context) ([]*nomad.Node, *nomad.Work, error) {
	return nil, &nomad.Work{}, nil
}

func (emptyCluster) WorkAndProtectors(context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	return nil, &nomad.Work{}, &nomad.Protectors{}, nil
}
