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

// Waiting is the allocations of one task group that wait for one reason. The children of a job are counted under
// their parent.
type Waiting struct {
	Group nomad.TaskGroupID
	Count int
	reason.Note
	// Nodes are the new nodes that would place the allocations. Other work may share those nodes.
	Nodes []Nodes
}

// Served reports whether the allocations have room, or room is on its way.
func (w Waiting) Served() bool { return w.Reason.Has(reason.RoomComing) }

// Nodes is a number of nodes of one instance type.
type Nodes struct {
	Type  string
	Count int
}

// NodesText lists nodes as "3 m5.large and 1 m5.xlarge".
func NodesText(nodes []Nodes) string {
	items := lo.Map(nodes, func(n Nodes, _ int) string { return fmt.Sprintf("%d %s", n.Count, n.Type) })
	return words.List(items, " and ")
}

// misfitReasons gives the reason for each kind of obstacle that the fit check finds.
var misfitReasons = map[fit.ObstacleKind]reason.Reason{
	fit.NoRoom:   reason.NoRoom,
	fit.NoMatch:  reason.NoMatch,
	fit.Unjudged: reason.Unjudged,
}

// NoteOfObstacle returns an obstacle of the fit check as a note. For nil it returns the zero note.
func NoteOfObstacle(obstacle *fit.Obstacle) reason.Note {
	if obstacle == nil {
		return reason.Note{}
	}
	return reason.Note{Reason: misfitReasons[obstacle.Kind], Detail: obstacle.Detail}
}

// report collects what becomes of the lines that concern the pool.
type report struct {
	// concerns holds the lines that concern the pool. Other lines take room too, but are not reported.
	concerns map[*fit.Line]struct{}
	rows     map[rowID]*Waiting
	nodes    []*reportedNode
	// served holds the families that have been given room on any node.
	served map[nomad.TaskGroupID]bool
}

// reportedNode is a new node, and the rows whose work it would take.
type reportedNode struct {
	instanceType string
	rows         []*Waiting
}

type rowID struct {
	taskGroup nomad.TaskGroupID
	why       reason.Reason
}

// count adds allocations to the row of a task group and a reason, and returns the row.
// A row keeps the detail of its first note.
func (r *report) count(taskGroup nomad.TaskGroupID, allocs int, why reason.Note) *Waiting {
	id := rowID{taskGroup: taskGroup.Parent(), why: why.Reason}
	if r.rows == nil {
		r.rows = map[rowID]*Waiting{}
	}
	if r.rows[id] == nil {
		r.rows[id] = &Waiting{Group: id.taskGroup, Note: why}
	}
	r.rows[id].Count += allocs
	return r.rows[id]
}

// has reports whether any work waits for that reason.
func (r *report) has(why reason.Reason) bool {
	return lo.SomeBy(lo.Keys(r.rows), func(id rowID) bool { return id.why == why })
}

// add counts the allocations that have been given room on a node, and returns their rows.
func (r *report) add(load fit.Load, why reason.Note) (rows []*Waiting) {
	for _, line := range load.Lines {
		if lo.HasKey(r.concerns, line) {
			rows = append(rows, r.count(line.Group, 1, why))
			r.served[line.Group.Parent()] = true
		}
	}
	return lo.Uniq(rows)
}

// addNode counts the allocations that have been given room on a new node.
// The obstacle is zero if the node can be launched.
func (r *report) addNode(load fit.Load, instanceType string, obstacle reason.Note) *reportedNode {
	why := cmp.Or(obstacle, reason.Note{Reason: reason.WaitingWork})
	node := &reportedNode{instanceType: instanceType, rows: r.add(load, why)}
	r.nodes = append(r.nodes, node)
	return node
}

// drop counts the allocations that a line has left, and takes them out of the queue.
func (r *report) drop(line *fit.Line, why reason.Note) {
	if line.Len() > 0 {
		r.count(line.Group, line.Len(), why)
	}
	line.Drop()
}

// summary returns the sorted rows, and the new nodes by type. It completes the rows, so it may be called only once.
func (r *report) summary() ([]Waiting, []Nodes) {
	var nodes []Nodes
	for _, node := range r.nodes {
		nodes = withOneMore(nodes, node.instanceType)
		for _, row := range node.rows {
			row.Nodes = withOneMore(row.Nodes, node.instanceType)
		}
	}
	rows := lo.MapToSlice(r.rows, func(_ rowID, row *Waiting) Waiting {
		if row.Reason == reason.WaitingWork {
			row.Detail = NodesText(row.Nodes) + " would place it"
		} else if len(row.Nodes) > 0 {
			row.Detail = NodesText(row.Nodes) + " would place it, but " + row.Detail
		}
		return *row
	})
	slices.SortFunc(rows, compareRows)
	return rows, nodes
}

func withOneMore(nodes []Nodes, instanceType string) []Nodes {
	i := slices.IndexFunc(nodes, func(n Nodes) bool { return n.Type == instanceType })
	if i < 0 {
		return append(nodes, Nodes{Type: instanceType, Count: 1})
	}
	nodes[i].Count++
	return nodes
}

func compareRows(a, b Waiting) int {
	return cmp.Or(
		cmp.Compare(a.Group.Job.Namespace, b.Group.Job.Namespace),
		cmp.Compare(a.Group.Job.Name, b.Group.Job.Name),
		cmp.Compare(a.Group.Name, b.Group.Name),
		cmp.Compare(a.Reason, b.Reason),
	)
}
