package pool

import "context"

// roomLease is one round's hold on the cluster's free room.
type roomLease struct {
	*Shared
	// unneeded is true for a round that will begin no drain.
	unneeded, held bool
}

func (l *roomLease) acquire(ctx context.Context) error {
	if l.unneeded || l.held {
		return nil
	}
	err := l.room.Acquire(ctx, 1)
	l.held = err == nil
	return err
}

func (l *roomLease) release() {
	if l.held {
		l.held = false
		l.room.Release(1)
	}
}
