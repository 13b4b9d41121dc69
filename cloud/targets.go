package cloud

import (
	"strings"
	"time"
)

// DefaultDelay is the deregistration delay of a group that sets none.
const DefaultDelay = 300 * time.Second

// TargetGroup is a load balancer's set of instances that get its traffic.
type TargetGroup struct {
	ARN  string
	Port int
	// Network is its VPC, and Balancers are the load balancers that use it.
	Network   string
	Balancers []string
	// Connections is true if it balances connections, and not requests.
	Connections bool
	// Delay is how long a deregistered target may finish its requests.
	Delay time.Duration
	// Unusable says why no instance can be registered in it, with the fix, or is "".
	Unusable string
}

// TargetGroupName returns the name within an ARN.
func TargetGroupName(arn string) string {
	parts := strings.Split(arn, "/")
	if len(parts) == 3 {
		return parts[1]
	}
	return arn
}

// TargetState is a load balancer's word for how a target stands.
type TargetState string

// The states. Any other is that of a target which is registered, and gets no traffic.
const (
	TargetInitial     TargetState = "initial"
	TargetHealthy     TargetState = "healthy"
	TargetUnhealthy   TargetState = "unhealthy"
	TargetDraining    TargetState = "draining"
	TargetUnused      TargetState = "unused"
	TargetUnavailable TargetState = "unavailable"
	// TargetUnhealthyDraining is for a target that fails its checks while a Network Load Balancer keeps
	// its connections. The target is still registered.
	TargetUnhealthyDraining TargetState = "unhealthy.draining"
	// TargetShifted is for one that a zonal shift keeps traffic from, whatever its health.
	TargetShifted TargetState = "zonal-shift"
	// TargetAbsent is for an instance that the target group does not list.
	TargetAbsent TargetState = "unregistered"
	// TargetUnknown is for any instance while the target group cannot be read.
	TargetUnknown TargetState = "unknown"
)

// Target is one port of an instance in a group. Port 0 stands for the group's.
type Target struct {
	Instance string
	Port     int
	State    TargetState
	// Reason is the load balancer's code for a state other than healthy.
	Reason string
}

// CodeTargetGroupNotFound is the error for a target group that does not exist.
const CodeTargetGroupNotFound = "TargetGroupNotFound"
