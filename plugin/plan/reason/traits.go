package reason

// Trait is something that follows from a reason, wherever the reason is given.
type Trait uint16

// The traits.
const (
	// NeedsNoPerson is for what ends by itself, or what an operator has chosen.
	NeedsNoPerson Trait = 1 << iota
	// Optional is for a replacement that only improves the pool, so that nothing is amiss if it is blocked.
	Optional
	// PostponesDrain puts off the drain of a node that has left its target groups, and does not undo that removal.
	PostponesDrain
	// MayPassSoon keeps a new successor whose old node cannot go yet.
	// It may be starting a driver, or a service may be recovering.
	MayPassSoon
	// KeepsSuccessor keeps a successor of any age, since the removal of its old node is only put off.
	KeepsSuccessor
	// AwaitsRead ends once the work has been read.
	AwaitsRead
	// RoomComing is for waiting work that has room, or will get it.
	RoomComing
	// AwaitsTurn is for a replacement that only waits for other replacements, or for its window.
	AwaitsTurn
	// Blameless is for a removal that was undone through no fault of the node.
	// No back-off follows, and the removal does not count as an attempt.
	Blameless
)

var traits = map[Reason]Trait{
	Rebalance:   Optional,
	Consolidate: Optional,

	HasRoom:     RoomComing,
	TakenBack:   RoomComing | Blameless,
	WaitingWork: RoomComing,
	Probe:       RoomComing,
	SmallFirst:  RoomComing,

	InstancesBooting: NeedsNoPerson | RoomComing,
	LowPriority:      NeedsNoPerson,
	ShortOfType:      NeedsNoPerson,
	GroupActivity:    NeedsNoPerson,
	InstanceRefresh:  NeedsNoPerson | Blameless,
	HostData:         NeedsNoPerson,
	ScalingGroup:     NeedsNoPerson,
	OtherCopy:        NeedsNoPerson,
	OtherCluster:     NeedsNoPerson,
	SurgeLimit:       NeedsNoPerson | AwaitsTurn,
	OutsideWindow:    NeedsNoPerson | AwaitsTurn,
	Replacing:        NeedsNoPerson,
	CapacityMissing:  NeedsNoPerson,
	TargetUnhealthy:  NeedsNoPerson,
	BatchWork:        NeedsNoPerson,
	OperatorHeld:     NeedsNoPerson,
	NotListed:        NeedsNoPerson | PostponesDrain | KeepsSuccessor,

	WorkUnread:           AwaitsRead | PostponesDrain | KeepsSuccessor,
	HiddenWork:           PostponesDrain,
	TerminateUnconfirmed: PostponesDrain,
	BackingOff:           KeepsSuccessor,

	Paused:      NeedsNoPerson | KeepsSuccessor | Blameless,
	ZoneFailed:  NeedsNoPerson | KeepsSuccessor,
	ZoneSuspect: NeedsNoPerson | KeepsSuccessor,

	AwaitsVolume: NeedsNoPerson,
	MemberTurn:   NeedsNoPerson | AwaitsTurn | KeepsSuccessor,
	MemberDown:   MayPassSoon,

	NoRoom:         MayPassSoon,
	NoMatch:        MayPassSoon,
	Unjudged:       MayPassSoon,
	Deployment:     MayPassSoon,
	MigrateBlocked: MayPassSoon,
}

// Has reports whether the reason has any of the traits.
func (r Reason) Has(trait Trait) bool { return traits[r]&trait != 0 }
