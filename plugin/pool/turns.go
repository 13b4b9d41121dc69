package pool

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxTurnWait keeps a pool whose launches hang from holding up another's.
const maxTurnWait = 15 * time.Second

// turns are what the pools of a process do one at a time.
type turns struct {
	// room is held from reading the cluster's work, or deciding to deregister, until those drains and
	// deregistrations are in the memory. Two pools then never spend the same room, or the same spare target.
	room *semaphore.Weighted
	// growth is held by a scale-out that follows the metric, so that it sees what the
	// scale-out before it has launched for the same work.
	growth *semaphore.Weighted
}

func newTurns() turns { return turns{room: semaphore.NewWeighted(1), growth: semaphore.NewWeighted(1)} }

// takeRoom returns a func that ends the turn, and that may be called more than once.
func (t turns) takeRoom(ctx context.Context) (done func(), err error) {
	if err := t.room.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { t.room.Release(1) }), nil
}

// takeGrowth returns a func that ends the turn. After maxTurnWait it lets the caller go ahead without the turn.
func (t turns) takeGrowth(ctx context.Context) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	if err := t.growth.Acquire(ctx, 1); err != nil {
		return func() {}
	}
	return func() { t.growth.Release(1) }
}
