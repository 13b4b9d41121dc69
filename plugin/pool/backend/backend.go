// Package backend says how a pool's instances are read, launched and terminated: as the plugin's own, or as an
// Auto Scaling group's. A back end holds no state, and knows no pool and no pass.
package backend

import (
	"context"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
)

// Backend is what holds a pool's instances. roster.Abilities tells the planner what each can do.
type Backend interface {
	// Listing is the one read that a pool cannot do without, as part of a pool must never pass for the whole.
	Listing() Part
	// Parts are the other reads. Each fails alone.
	Parts() []Part
	// RecordRemoval stores a removal that has no drain yet to carry its marker.
	RecordRemoval(ctx context.Context, c client.Set, o op.RecordRemoval) error
	// Terminate ends instances, and returns those that it could not.
	Terminate(ctx context.Context, c client.Set, ops []op.Terminate) []cloud.Failure
}

// Of returns a policy's back end.
func Of(s spec.Spec) Backend {
	if s.Group != "" {
		return group{s}
	}
	return own{s}
}

// Part is one read. Package observe decides when it is made, and keeps its last result.
type Part struct {
	// Name is the same for all pools that would read the same thing.
	Name string
	// Lively is true if it must be as new as the listing, and false for a setting.
	Lively bool
	// Once is true if the first read that succeeds stands for as long as the process lives.
	Once bool
	Read func(context.Context, client.Readers) (Fill, error)
	// Fail says in an observation that the read has failed. The last Fill, if any, has been applied.
	Fail func(*roster.Observation, error)
}

// Fill puts the result of a read into an observation.
type Fill func(*roster.Observation)
