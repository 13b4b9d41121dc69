// Package reason names why a plan does what it does, and lists what follows from each reason.
// Any package may import it, so of the project's packages it imports only words.
package reason

// Reason is a name that logs, JSON, tags and drain markers hold, so a released
// one never changes.
type Reason string

// Why an instance is launched or removed.
const (
	ScaleOut         Reason = "scale-out"
	Floor            Reason = "floor"
	WaitingWork      Reason = "waiting-work"
	Probe            Reason = "probe"
	SpareRoom        Reason = "spare-room"
	Surplus          Reason = "surplus"
	Interrupted      Reason = "interrupted"
	ScheduledEvent   Reason = "scheduled-event"
	ZoneFailed       Reason = "zone-failed"
	Repair           Reason = "repair"
	RolledBack       Reason = "rolled-back"
	Retired          Reason = "retired"
	RetiredMember    Reason = "retired-member"
	Drifted          Reason = "drifted"
	MaxAge           Reason = "max-age"
	Rebalance        Reason = "rebalance"
	OnDemandBase     Reason = "on-demand-base"
	Consolidate      Reason = "consolidate"
	SuccessorFailed  Reason = "successor-failed"
	GroupTerminating Reason = "group-terminating"
	BeyondCapacity   Reason = "beyond-capacity"
	PairUndone       Reason = "pair-undone"
)

// Why an instance stays.
const (
	InService            Reason = "in-service"
	Idle                 Reason = "idle"
	NotAsked             Reason = "not-asked"
	ZoneBalance          Reason = "zone-balance"
	SelectorOrder        Reason = "selector-order"
	NotIdle              Reason = "not-idle"
	NotEmpty             Reason = "not-empty"
	NodeNotReady         Reason = "not-ready"
	NotListed            Reason = "not-listed"
	UnmatchedNode        Reason = "unmatched-node"
	OperatorHeld         Reason = "operator-held"
	LastNode             Reason = "last-node"
	HostsAgent           Reason = "hosts-agent"
	Protected            Reason = "protected"
	BatchWork            Reason = "batch-work"
	HostVolume           Reason = "host-volume"
	Deployment           Reason = "deployment"
	MigrateBlocked       Reason = "migrate-blocked"
	NoRoom               Reason = "no-room"
	NoMatch              Reason = "no-match"
	Unjudged             Reason = "unjudged"
	Resting              Reason = "resting"
	TerminateDenied      Reason = "terminate-denied"
	TerminateUnconfirmed Reason = "terminate-unconfirmed"
	TerminationProtected Reason = "termination-protected"
	TargetUnhealthy      Reason = "target-unhealthy"
	Replacing            Reason = "replacing"
	SurgeLimit           Reason = "surge-limit"
	OutsideWindow        Reason = "outside-window"
	CapacityMissing      Reason = "capacity-missing"
	GroupMember          Reason = "group-member"
	OtherCluster         Reason = "other-cluster"
	Unclaimed            Reason = "unclaimed"
	ScalingGroup         Reason = "scaling-group"
)

// Why waiting work gets no new node, beside the reasons of the fit check.
const (
	HasRoom     Reason = "has-room"
	NomadQuota  Reason = "nomad-quota"
	SmallFirst  Reason = "small-first"
	LowPriority Reason = "low-priority"
	OtherPool   Reason = "other-pool"
	NotWaiting  Reason = "not-waiting"
)

// What a removal waits for.
const (
	Deregistering Reason = "deregistering"
	TrafficTurn   Reason = "traffic-turn"
	Draining      Reason = "draining"
	TasksStopping Reason = "tasks-stopping"
	DiskMigrating Reason = "disk-migrating"
	VolumeClaimed Reason = "volume-claimed"
	MovePending   Reason = "move-pending"
	HealthPending Reason = "health-pending"
	ShuttingDown  Reason = "shutting-down"
)

// Why a removal is given up, beside the reasons to stay.
const (
	TakenBack     Reason = "taken-back"
	Unplaced      Reason = "unplaced"
	Unhealthy     Reason = "unhealthy"
	Stalled       Reason = "stalled"
	SuccessorLost Reason = "successor-lost"
	Released      Reason = "released"
)

// What holds back, or is worth knowing about, a whole pool.
const (
	Paused           Reason = "paused"
	InstancesBooting Reason = "booting"
	WrongCluster     Reason = "wrong-cluster"
	ZoneSuspect      Reason = "zone-suspect"
	OtherCopy        Reason = "other-copy"
	SharedNodeID     Reason = "shared-node-id"
	HiddenWork       Reason = "hidden-work"
	WorkUnread       Reason = "work-unread"
	WorkMoving       Reason = "work-moving"
	OperatorDrain    Reason = "operator-drain"
	NodesKept        Reason = "nodes-kept"
	CannotLaunch     Reason = "cannot-launch"
	PoolLimit        Reason = "pool-limit"
	ImageUnread      Reason = "image-unread"
	LaunchRefused    Reason = "launch-refused"
	LaunchesDying    Reason = "launches-dying"
	ShortOfType      Reason = "short-of-type"
	NotJoining       Reason = "not-joining"
	BackingOff       Reason = "backing-off"
	TargetGroup      Reason = "target-group"
	GroupActivity    Reason = "group-activity"
	GroupSuspended   Reason = "group-suspended"
	GroupMaximum     Reason = "group-maximum"
	InstanceRefresh  Reason = "instance-refresh"
	GroupUnread      Reason = "group-unread"
	Policy           Reason = "policy"
	LifecycleHook    Reason = "lifecycle-hook"
	Unlaunched       Reason = "unlaunched"
	HostData         Reason = "host-data"
	MetricMismatch   Reason = "metric-mismatch"
)

// What a stateful pool waits for, and what is wrong with its volumes.
const (
	AwaitsVolume   Reason = "awaits-volume"
	MemberTurn     Reason = "member-turn"
	MemberDown     Reason = "member-down"
	OrdinalOrder   Reason = "ordinal-order"
	VolumeNeeded   Reason = "volume-needed"
	SharedDisk     Reason = "shared-disk"
	RolloutStopped Reason = "rollout-stopped"
	VolumeUnclear  Reason = "volume-unclear"
	VolumeGone     Reason = "volume-gone"
	VolumeStuck    Reason = "volume-stuck"
	VolumeSize     Reason = "volume-size"
)

// TagsDiffer is why an instance is tagged.
const TagsDiffer Reason = "tags-differ"
