package roster

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// Needs is what a plan wants read before it can go further. The zero Needs asks for nothing.
type Needs struct {
	// Backend is nil unless the instances and the settings are to be read.
	Backend *Freshness
	// Relist reads only the instances again.
	Relist bool

	// Nodes reads the nodes afresh, and drops the work that was read with earlier ones. It also reads
	// the target groups, unless a read of them began since TargetsSince.
	Nodes        bool
	TargetsSince time.Time
	// Work reads the whole cluster's work with the nodes.
	Work bool
	// WorkOn reads the work of some nodes. If Hurried is true, that read is given only a moment.
	WorkOn  []*nomad.Node
	Hurried bool

	// Lookups are instances without the pool's tag, to be described by ID.
	Lookups []string
	// Types and Versions are to be described.
	Types    []string
	Versions []cloud.Source
	// Protection are the instances whose termination protection is to be read, and
	// DryRuns those whose termination is to be tried without effect.
	Protection, DryRuns []string

	// Turn asks for the pool's turn to spend what all pools share: the cluster's room, and the targets that a
	// target group can spare.
	Turn bool
	// Pause is how long to wait before everything is read and decided again.
	Pause time.Duration
}

// Any reports whether anything is needed.
func (n Needs) Any() bool {
	lists := len(n.WorkOn) + len(n.Lookups) + len(n.Types) + len(n.Versions) + len(n.Protection) + len(n.DryRuns)
	return n.Backend != nil || n.Relist || n.Nodes || n.Work || n.Turn || n.Pause > 0 || lists > 0
}

// Freshness says how new the readings of a back end must be.
type Freshness struct {
	// Listing and Settings are the earliest that the reads of the instances, and of what
	// seldom changes, may have begun.
	Listing, Settings time.Time
	// LastListing takes the last listing as it is, and waits for none.
	LastListing bool
	// AwaitSettings is true if the settings are worth more than a brief wait.
	AwaitSettings bool
	// ForWrites is true if the pass may make writes that rest on these readings.
	ForWrites bool
}

// Asked is what a pass has asked for so far, whether or not it got an answer. No plan asks twice.
type Asked struct {
	// Listed is when the pass's own last listing came. It is zero while the pass rests on a shared one.
	Listed time.Time

	// Turn is true while the pass holds the pool's turn.
	Turn bool

	// Each of these is true once the pass has asked for that kind of read.
	Work, WorkOn, Lookups, Descriptions bool
	// Protection are the instances whose termination protection has been asked for.
	Protection map[string]bool
	// DryRuns holds EC2's answers about terminating each instance: nil if it would.
	DryRuns map[string]*cloud.Error
}
