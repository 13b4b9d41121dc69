package report

import (
	"fmt"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// Queue is the waiting work that concerns a pool.
type Queue struct {
	Work []WaitingWork `json:"waiting_work"`
	// NewNodes would place all of it that can be placed.
	NewNodes []Nodes `json:"new_nodes"`
	// Metric is nil unless the policy uses it.
	Metric *Metric `json:"metric"`
}

// WaitingWork is allocations of one group that have no place, and what would give them one.
type WaitingWork struct {
	Namespace   string `json:"namespace"`
	Job         string `json:"job"`
	Group       string `json:"group"`
	Allocations int    `json:"allocations"`
	// Served is false if no node is to be had for them.
	Served bool `json:"served"`
	Note
	Nodes []Nodes `json:"new_nodes"`
}

// Nodes is a number of nodes of one type.
type Nodes struct {
	Type  string `json:"instance_type"`
	Count int    `json:"count"`
}

// Metric is what the pool's own metric would answer.
type Metric struct {
	Query string `json:"query"`
	// Count is nil if it would give an error, which the note explains.
	Count *int `json:"count"`
	Note
}

// NewMetric describes the answer in a plan, for a policy with those bounds.
func NewMetric(p *plan.Plan, s spec.Spec, least, most int) *Metric {
	m := p.Metric
	if m.Unknown.Set() {
		return &Metric{Query: spec.Query(s.Pool), Note: noteOf(m.Unknown)}
	}
	why := noteOf(m.Why)
	if len(m.Unneeded) > 0 && s.IdleTime > 0 {
		why.Detail += "; the agent is told so once that has lasted for node_idle_time, which is " + s.IdleTime.String()
	}
	if why.Detail != "" && m.Count > most {
		why.Detail += fmt.Sprintf("; max = %d is in the way", most)
	} else if why.Detail != "" && m.Count < least {
		why.Detail += fmt.Sprintf("; min = %d is in the way", least)
	}
	return &Metric{Query: spec.Query(s.Pool), Count: new(m.Count), Note: why}
}

func queueOf(p *plan.Plan) Queue {
	m := lo.FromPtr(p.Metric)
	return Queue{NewNodes: each(m.NewNodes, nodesOf), Work: each(m.Waiting, waitingWorkOf)}
}

func nodesOf(n demand.Nodes) Nodes { return Nodes(n) }

func waitingWorkOf(w demand.Waiting) WaitingWork {
	return WaitingWork{
		Namespace:   w.Group.Job.Namespace,
		Job:         w.Group.Job.Name,
		Group:       w.Group.Name,
		Allocations: w.Count,
		Served:      w.Served(),
		Note:        noteOf(w.Note),
		Nodes:       each(w.Nodes, nodesOf),
	}
}

func (q Queue) writeMetric(out *page) {
	m := q.Metric
	switch {
	case m == nil:
	case m.Count == nil:
		writeNote(out, m.Query+" would give an error", &m.Note)
	case m.Detail == "":
		out.prose(plain, "", fmt.Sprintf("%s is %d", m.Query, *m.Count))
	default:
		out.prose(plain, "", fmt.Sprintf("%s is %d: %s", m.Query, *m.Count, m.Detail))
	}
}

func (q Queue) writeWork(out *page) {
	title := "Waiting work"
	if len(q.NewNodes) > 0 {
		needed := each(q.NewNodes, func(n Nodes) demand.Nodes { return demand.Nodes(n) })
		title += ", which needs " + demand.NodesText(needed)
	}
	unserved, served := lo.FilterReject(q.Work, func(w WaitingWork, _ int) bool { return !w.Served })
	writeSection(out, title, each(append(unserved, served...), func(w WaitingWork) row {
		name := nomad.JobID{Namespace: w.Namespace, Name: w.Job}.String() + "." + w.Group
		return row{
			ink:   lo.Ternary(w.Served, plain, caution),
			cells: []string{"  " + name, words.Plural(w.Allocations, "allocation"), w.Reason},
			notes: present(w.Detail),
			kind:  "for " + w.Reason,
		}
	}))
}
