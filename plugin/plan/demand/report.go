package demand

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// Waiting is allocations of one group that wait, and what becomes of them. The children of
// a job are counted under it.
type Waiting struct {
	Group nomad.GroupID
	Count int
	reason.Note
	// Nodes are the new ones that would place them, which other work may share.
	Nodes []Nodes
}

// Served reports whether the allocations have room, or room is on its way.
func (w Waiting) Served() bool { return w.Reason.Has(reason.RoomComing) }

// Nodes is a number of nodes of one type.
type Nodes struct {
	Type  string
	Count int
}

// Text lists nodes as "3 m5.large and 1 m5.xlarge".
func Text(nodes []Nodes) string {
	return words.List(lo.Map(nodes, func(n Nodes, _ int) string { return fmt.Sprintf("%d %s", n.Count, n.Type) }), " and ")
}

// report collects what becomes of the lines that concern the pool.
type report struct {
	concerns map[*fit.Line]struct{}
	rows     map[rowID]*Waiting
	nodes    []*reportedNode
	// served are the families that have been given room on any node.
	served map[nomad.GroupID]bool
}

// reportedNode is a new node, and the rows whose work it would take.
type reportedNode struct {
	instanceType string
	rows         []*Waiting
}

type rowID struct {
	group nomad.GroupID
	why   reason.Reason
}

func (r *report) count(group nomad.GroupID, n int, why reason.Note) *Waiting {
	group = group.Parent()
	id := rowID{group, why.Reason}
	if r.rows == nil {
		r.rows = map[rowID]*Waiting{}
	}
	if r.rows[id] == nil {
		r.rows[id] = &Waiting{Group: group, Note: why}
	}
	r.rows[id].Count += n
	return r.rows[id]
}

// has reports whether any work waits for that reason.
func (r *report) has(why reason.Reason) bool {
	return lo.SomeBy(lo.Keys(r.rows), func(id rowID) bool { return id.why == why })
}

func (r *report) add(load fit.Load, why reason.Note) (rows []*Waiting) {
	for _, line := range load.Lines {
		if lo.HasKey(r.concerns, line) {
			rows = append(rows, r.count(line.Group, 1, why))
			r.served[line.Group.Parent()] = true
		}
	}
	return lo.Uniq(rows)
}

// drop ends a line for a reason.
func (r *report) drop(line *fit.Line, why reason.Note) {
	if line.Len() > 0 {
		r.count(line.Group, line.Len(), why)
	}
	line.Drop()
}

// addNode is add for a new node. The obstacle is zero if it can be launched.
func (r *report) addNode(load fit.Load, instanceType string, obstacle reason.Note) *reportedNode {
	node := &reportedNode{instanceType, r.add(load, cmp.Or(obstacle, reason.Note{Reason: reason.WaitingWork}))}
	r.nodes = append(r.nodes, node)
	return node
}

func withOne(nodes []Nodes, instanceType string) []Nodes {
	i := slices.IndexFunc(nodes, func(n Nodes) bool { return n.Type == instanceType })
	if i < 0 {
		return append(nodes, Nodes{instanceType, 1})
	}
	nodes[i].Count++
	return nodes
}

func (r *report) close() ([]Waiting, []Nodes) {
	var nodes []Nodes
	for _, node := range r.nodes {
		nodes = withOne(nodes, node.instanceType)
		for _, row := range node.rows {
			row.Nodes = withOne(row.Nodes, node.instanceType)
		}
	}
	rows := lo.MapToSlice(r.rows, func(_ rowID, row *Waiting) Waiting {
		if row.Reason == reason.WaitingWork {
			row.Detail = Text(row.Nodes) + " would place it"
		} else if len(row.Nodes) > 0 {
			row.Detail = Text(row.Nodes) + " would place it, but " + row.Detail
		}
		return *row
	})
	slices.SortFunc(rows, func(a, b Waiting) int {
		return cmp.Or(cmp.Compare(a.Group.Job.Namespace, b.Group.Job.Namespace), cmp.Compare(a.Group.Job.Name, b.Group.Job.Name),
			cmp.Compare(a.Group.Name, b.Group.Name), cmp.Compare(a.Reason, b.Reason))
	})
	return rows, nodes
}
