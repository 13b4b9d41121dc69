// Package cloud describes instances, launches, tags and their failures in no provider's terms.
// It also has the formats of the tags that the plugin stores. It does no I/O, and imports no other
// package of the plugin, and no SDK.
package cloud

import "time"

// State is where an instance is in its life.
type State string

// The states of an instance.
const (
	// Requested stands for an instance of a launch whose outcome is unknown. It
	// may not exist, and its ID is made up.
	Requested    State = "requested"
	Pending      State = "pending"
	Running      State = "running"
	Stopping     State = "stopping"
	Stopped      State = "stopped"
	ShuttingDown State = "shutting-down"
	Terminated   State = "terminated"
)

// Gone reports whether the instance can never run work again.
func (s State) Gone() bool { return s == ShuttingDown || s == Terminated }

// Halted reports whether the instance is switched off but could be restarted.
func (s State) Halted() bool { return s == Stopping || s == Stopped }

// Market is how an instance is paid for.
type Market string

// The markets.
const (
	OnDemand Market = "on-demand"
	Spot     Market = "spot"
)

// Instance is one machine that carries a pool's tag, or is a member of its group.
type Instance struct {
	ID     string
	Zone   string
	Subnet string
	// Address is its private IP address, if it has one.
	Address string
	Type    string
	Market  Market
	// Reserved is true if it runs in a capacity reservation, which is paid for whether it is used or not.
	Reserved bool
	State    State
	// Launched is when the instance last started.
	Launched time.Time
	// Source is the template version it came from; zero if there was none.
	Source Source
	// Image is the ID of the image that it booted.
	Image string
	// Group names the scaling group that owns the instance, if one does.
	Group string
	// Standing is what that group says of the instance. It is zero unless the instance was read from the group.
	Standing Standing
	// Death is set when the provider accepted the launch and then failed it.
	// Its class is Capacity or Configuration.
	Death *Error
	// Volumes are the disks that are deleted with the instance.
	Volumes []string
	Tags    Tags
}

// Notice is the provider's warning that it will take an instance away, or that one is impaired.
type Notice struct {
	Instance string
	// Imminent is true for a spot reclaim or a lifecycle hook, and false for scheduled maintenance.
	Imminent bool
	// Impaired is true for a status check that fails. The provider does not take such an instance away.
	Impaired bool
	// At is the earliest time at which the instance may be lost, or when the check began to fail.
	At time.Time
	// Code is the provider's name for the event.
	Code string
}
