// Package op names each write that a plan can ask for. The planner puts the writes in order, and package apply makes
// them.
//
// The package does no I/O. It may import only reason, cloud and scaleutils/nomad.
package op

import (
	"errors"
	"fmt"
	"slices"

	"aws-ec2/plugin/plan/reason"
)

// Op is one write, or one check that must pass just before a write.
// Its text is what a transcript shows.
type Op interface {
	fmt.Stringer
	phase() Phase
}

// PhaseOf returns when an operation is made.
func PhaseOf(o Op) Phase { return o.phase() }

// ErrChanged is the error of a check that finds the world changed. It is no failure: the next plan sees the change.
var ErrChanged = errors.New("it has changed since the plan was made")

// Phase says when an operation is made, and with which others. A plan's phases run in this order.
type Phase int

// The phases.
const (
	// Single operations are made one by one, for several steps at a time.
	Single Phase = iota
	// Targets takes one call for each target group and direction. A failure stops no step.
	Targets
	// Terminations are made together, after one fresh list of the nodes.
	Terminations
	// Launches are made in turn, until one falls short.
	Launches
	// Labels are written in the background, whatever became of the rest of their step.
	Labels
)

// Step is the operations for one instance, or for one launch. It stops at the first that fails.
type Step struct {
	Subject
	// Action is the plan's word for the step. It is "" if the step only keeps records and targets up to date.
	Action string
	reason.Note
	// Effect is by how much the step changes the count.
	Effect int
	Ops    []Op
}

// Subject is the instance that a step is about. Node is "" if it has none.
type Subject struct{ Instance, Name, Zone, Node string }

// All returns the operations of one type.
func All[T Op](ops []Op) (found []T) {
	for _, o := range ops {
		if typed, ok := o.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// In returns the operations of one phase.
func In(phase Phase, ops []Op) []Op {
	return slices.DeleteFunc(slices.Clone(ops), func(o Op) bool { return o.phase() != phase })
}
