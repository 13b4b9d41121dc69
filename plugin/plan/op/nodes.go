package op

import (
	"time"

	"aws-ec2/scaleutils/nomad"
)

// ConfirmNode fails if an operator, or another copy of the plugin, has changed the node since the plan read it.
type ConfirmNode struct{ Node *nomad.Node }

// Cordon makes a node ineligible.
type Cordon struct{ Node string }

// Drain begins a drain, or sends it again. It is forced after Timeout: at once if negative, never if 0.
type Drain struct {
	Node    string
	Timeout time.Duration
	Marker  nomad.Marker
}

// CancelDrain ends a drain, and leaves the node ineligible.
type CancelDrain struct {
	Node   string
	Marker nomad.Marker
}

// ConfirmUndone fails unless the node's marker says that its removal was given up.
type ConfirmUndone struct{ Node string }

// MarkEligible lets a node take work.
type MarkEligible struct{ Node string }

// Purge makes Nomad forget a node.
type Purge struct{ Node string }

// RecordInMeta stores what keeps an instance in its node's meta.
type RecordInMeta struct{ Node, Text string }

func (ConfirmNode) phase() Phase   { return Single }
func (Cordon) phase() Phase        { return Single }
func (Drain) phase() Phase         { return Single }
func (CancelDrain) phase() Phase   { return Single }
func (ConfirmUndone) phase() Phase { return Single }
func (MarkEligible) phase() Phase  { return Single }
func (Purge) phase() Phase         { return Single }
func (RecordInMeta) phase() Phase  { return Labels }

func (ConfirmNode) String() string   { return "confirm the node" }
func (Cordon) String() string        { return "cordon" }
func (Drain) String() string         { return "drain" }
func (CancelDrain) String() string   { return "cancel the drain" }
func (ConfirmUndone) String() string { return "confirm the undo" }
func (MarkEligible) String() string  { return "mark eligible" }
func (Purge) String() string         { return "purge" }
func (RecordInMeta) String() string  { return "record in the node's meta" }
