package sim

import (
	"context"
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
			c.listedNodes = c.now
			c.readWrongCluster = false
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
			nodes[i] = n.read()
			if c.suffers(nodeUnread(n)) {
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
		n := c.node(id)
		if n != nil {
			read = n.read()
			c.readNode[id] = c.now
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
	var first ordinalsView
	nodes, err = c.listNodes(ctx, "list nodes for work", func() { first = c.viewOrdinals() })
	if err != nil {
		return nil, nil, err
	}
	err = c.read(ctx, call{"list allocations", "", nomadDown}, func(*dice) error {
		if c.suffers(allocsUnread) {
			return errNoAnswer
		}
		work = c.work(nodes)
		c.roomSnapshot = c.snapshotRoom(nodes)
		c.ordinalsView = first.until(c.viewOrdinals())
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

// WorkOn returns no more than its contract promises: the nodes' allocations, their replacements, and the other
// allocations of each service that is on the nodes.
func (c nomadAPI) WorkOn(ctx context.Context, nodes []*nomad.Node) (work *nomad.Work, err error) {
	err = c.read(ctx, call{"read allocations", "", nomadDown}, func(*dice) error {
		work = c.work(nodes)
		work.Only = lo.SliceToMap(nodes, func(n *nomad.Node) (string, bool) { return n.ID, true })
		next, moving := map[string]bool{}, map[nomad.JobID]bool{}
		for _, a := range work.Allocs {
			if work.Only[a.Node] {
				next[a.Next] = true
				moving[a.Group.Job] = moving[a.Group.Job] || a.JobType == nomad.Service
			}
		}
		work.Allocs = filter(work.Allocs, func(a *nomad.Alloc) bool {
			return work.Only[a.Node] || next[a.ID] || moving[a.Group.Job]
		})
		return c.failsDuring(allocsUnread)
	})
	if err != nil {
		return nil, err
	}
	return work, nil
}

// Outline returns no more than its contract promises. It does not notice a hidden namespace, and it leaves out
// the allocations that have completed or failed.
func (c nomadAPI) Outline(ctx context.Context) (work *nomad.Work, err error) {
	if err := c.hangDuring(ctx, allocsHang); err != nil {
		return nil, err
	}
	err = c.read(ctx, call{"outline", "", nomadDown}, func(*dice) error {
		work = c.work(nil)
		work.Hidden = ""
		work.Index = 0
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
			last, found := lo.Last(ran)
			if found {
				asItRan := last.Alloc
				asItRan.Status = nomad.AllocRunning
				asItRan.Stopping = false
				work.Allocs = append(work.Allocs, &asItRan)
				work.Jobs[last.job.id] = last.job.read()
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
				work.Queued = append(work.Queued, nomad.Queued{Group: j.taskGroup(), Count: j.blocked})
			}
		} else if visible(j) && !j.purged {
			work.Jobs[j.id] = j.read()
			if j.deployment != nil {
				work.Deployments[j.taskGroup()] = j.readDeployment()
			}
			if j.blocked > 0 {
				work.Queued = append(work.Queued, nomad.Queued{
					Group: j.taskGroup(),
					Count: j.blocked,
					Since: j.blockedSince,
					Began: j.blockedAt,
				})
			}
		}
	}
	allocs, leaving := c.allocsToList(nodes)
	rows := make([]nomad.Alloc, len(allocs))
	for i, a := range allocs {
		rows[i] = a.Alloc
		if leaving[a.Node] {
			rows[i].StopTime = a.job.stopTime
			rows[i].Protected = a.job.protected
			rows[i].Writes = a.writes()
		} else {
			rows[i].TasksRunning = false
		}
		rows[i].Created = a.node.clock(a.Created)
		rows[i].Modified = a.node.clock(a.Modified)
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
		_, ok := n.Removal()
		if ok {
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
