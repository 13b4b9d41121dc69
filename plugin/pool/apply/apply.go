// Package apply makes a plan's writes, phase by phase, and reports each answer as an event. It decides nothing.
// Only this package, and the back ends that it calls, are handed clients that can write.
//
// It may import backend, background, client, the planner's packages, cloud and scaleutils. It never imports observe.
package apply

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/pool/background"
	"aws-ec2/plugin/pool/client"
)

// grace is how long writes go on after their pass is interrupted, so that only a slow write is cut off.
const grace = 2 * time.Second

// Applier writes for one pool.
type Applier struct {
	clients func() client.Set
	tasks   *background.Tasks
	record  func(memory.Event)

	labelling atomic.Bool
}

// New returns an applier that gives its events to record.
func New(clients func() client.Set, tasks *background.Tasks, record func(memory.Event)) *Applier {
	return &Applier{clients: clients, tasks: tasks, record: record}
}

// Result is what came of a plan's writes.
type Result struct {
	// Wrote is true if any write succeeded.
	Wrote bool
	// Effects are the steps' effects on the count.
	Effects []Effect
	// NotStarted counts the instances that an earlier plan counted, and that a repeated launch showed never started.
	NotStarted int

	// Each of the fields below calls for another plan.

	// Denied is true if AWS refused a termination.
	Denied bool
	// Short is true if a launch did not get all that it asked for.
	Short bool
	// Stale is true if the listing proved to be out of date.
	Stale bool
}

// Effect is a step's change of the count, which did not happen if Err is set.
type Effect struct {
	Change int
	Err    error
}

// run is one plan being applied.
type run struct {
	applier *Applier
	backend backend.Backend

	mu     sync.Mutex
	result Result
	// failed holds the instances whose step has failed. The later phases skip them.
	failed map[string]bool
}

// Run makes all writes but the labels. It calls drained once the nodes and the targets have been changed.
func (a *Applier) Run(ctx context.Context, b backend.Backend, steps []op.Step, drained func()) Result {
	writing, cancel := context.WithCancel(a.tasks.Life)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	defer stop()

	r := &run{applier: a, backend: b, failed: map[string]bool{}}
	r.single(writing, steps)
	r.targets(writing, steps)
	drained()
	r.terminations(writing, steps)
	r.launches(ctx, writing, steps)
	return r.result
}

// end records the result of a step that changes a node or terminates an instance.
func (r *run) end(step op.Step, err error) {
	r.applier.record(memory.StepEnded{Step: step, Err: err})
	if err != nil {
		err = fmt.Errorf("%s %s: %w", step.Action, step.Instance, err)
	}
	r.note(step.Effect, err)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed[step.Instance] = err != nil
}

// note adds a write, and its change of the count, to the result.
func (r *run) note(change int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Wrote = r.result.Wrote || err == nil
	r.result.Effects = append(r.result.Effects, Effect{change, err})
}
