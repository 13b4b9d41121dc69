package pool

import "context"

// roomLease is one round's hold on the cluster's free room.
type roomLease struct {
	*Shared
	// needless is true for a round that will begin no drain.
	needless, held bool
}

func (l *roomLease) acquire(ctx context.Context) error {
	if l.needless || l.held {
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
