package fit

import "slices"

// trial records changes to the room until they are committed or rolled back.
type trial struct {
	touched []*host
	undo    []func()
}

// touch saves a host's occupancy for a rollback. It must be called before any change to the host.
func (t *trial) touch(h *host) {
	if h.before == nil {
		h.before = new(h.occupancy)
		t.touched = append(t.touched, h)
	}
}

func (t *trial) onRollBack(undo func()) { t.undo = append(t.undo, undo) }

func (t *trial) rollBack() {
	for _, h := range t.touched {
		h.occupancy = *h.before
	}
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
	t.commit()
}

func (t *trial) commit() {
	for _, h := range t.touched {
		h.before = nil
	}
	t.touched = t.touched[:0]
	t.undo = t.undo[:0]
}
