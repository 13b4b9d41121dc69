// Package backend says how a pool's instances are read and terminated: as the plugin's own, or as an
// Auto Scaling group's. A back end holds no state, and knows no pool and no pass.
//
// The package may import client, spec, the planner's packages, cloud and scaleutils. It never imports observe or apply.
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
	// Listing reads the instances. A pool cannot do without it, as part of a pool must never pass for the whole.
	Listing() Part
	// Parts are the other reads. The failure of one fails neither the listing nor the others.
	Parts() []Part
	// RecordRemoval stores a removal that has no drain yet to carry its marker.
	RecordRemoval(ctx context.Context, c client.Set, o op.RecordRemoval) error
	// Terminate terminates or releases instances, and returns a failure for each that it could not.
	Terminate(ctx context.Context, c client.Set, ops []op.Terminate) []cloud.Failure
}

// Of returns a policy's back end.
func Of(s spec.Spec) Backend {
	if s.ASG != "" {
		return group{s}
	}
	return own{s}
}

// Part is one read. Package observe decides when it is made, and keeps its last result.
type Part struct {
	// Name is the same for all pools that would read the same thing.
	Name string
	// FreshAsListing is true if the result must be as new as the listing.
	// It is false for a setting, which may be older.
	FreshAsListing bool
	// Once is true if the first read that succeeds stands for as long as the process lives.
	Once bool
	Read func(context.Context, client.Readers) (Fill, error)
	// Fail notes in an observation that the read has failed. It is called after the Fill of the last good read, if any.
	Fail func(*roster.Observation, error)
}

// Fill puts the result of a read into an observation.
type Fill func(*roster.Observation)
