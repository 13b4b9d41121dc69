package cloud

import (
	"slices"
	"strings"
	"time"
)

// ASG is an Auto Scaling group, which launches and replaces its own members.
type ASG struct {
	Name              string
	Desired, Min, Max int
	Zones             []string
	// Source stands for what the group launches now: its ARN, and a number that changes with its settings.
	Source Source
	// Members include those on standby. They have no tags and no market.
	Members   []Instance
	Suspended []Process
	// OwnTags are the plugin's tags on the group itself.
	OwnTags Tags
	// Deleting is true while the group is being deleted.
	Deleting bool
	// UsesELBHealthCheck is true if it replaces a member that fails a load balancer's health check.
	UsesELBHealthCheck bool
	// TargetGroups are the ARNs of the target groups in which it registers its members.
	TargetGroups []string
	// ReusesMembers is true if a member that it scales in returns to its warm pool.
	ReusesMembers bool
	// LimitsLifetime is true if it replaces members when they reach an age.
	LimitsLifetime bool
	// RebalancesCapacity is true if it replaces spot members that are at risk of interruption.
	RebalancesCapacity bool
}

// Process is something that a group does, unless it is suspended.
type Process string

// The processes that bear on the plugin.
const (
	ProcessLaunch           Process = "Launch"
	ProcessTerminate        Process = "Terminate"
	ProcessRebalance        Process = "AZRebalance"
	ProcessReplaceUnhealthy Process = "ReplaceUnhealthy"
)

// Suspends reports whether the group has stopped doing something.
func (g ASG) Suspends(p Process) bool { return slices.Contains(g.Suspended, p) }

// Standing is what a group says of a member.
type Standing struct {
	// Lifecycle is the group's word for its state.
	Lifecycle string
	// Since is when it entered that state, as far as the plugin can tell. The group does not say.
	Since                time.Time
	Unhealthy, Protected bool
}

// The lifecycle states that have a rule of their own.
const (
	InService = "InService"
	// AwaitsHook is for a member that the group terminates once its lifecycle hooks are done.
	AwaitsHook = "Terminating:Wait"
	// EnteringStandby lasts while the load balancers let go of a member.
	EnteringStandby = "EnteringStandby"
	Standby         = "Standby"
)

// OnStandby reports whether the member is on standby, or on its way there.
func (s Standing) OnStandby() bool { return s.Lifecycle == EnteringStandby || s.Lifecycle == Standby }

// Ending reports whether the group is terminating the member.
func (s Standing) Ending() bool { return strings.HasPrefix(s.Lifecycle, "Terminating") }

// Activity is something that a group does, or did.
type Activity struct {
	Description string
	// Instance is "" if it concerns none, as when a launch failed.
	Instance string
	Launch   bool
	Began    time.Time
	Running  bool
	// Failure is the provider's account of why it failed, or "".
	Failure string
}

// Hook is a lifecycle hook that holds back a termination, for at most Timeout.
type Hook struct {
	Name    string
	Timeout time.Duration
}
