package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"aws-ec2/plugin/plan/roster"
)

const (
	// arrivalLife ends the claims of a pool whose policy is gone.
	arrivalLife = roster.SettleTime
	// maxTurnWait keeps a pool whose launches hang from holding up another's.
	maxTurnWait = 15 * time.Second
)

// arrivalBoard shows each pool what the others have launched, so that the same work grows only one.
type arrivalBoard struct {
	mu     sync.Mutex
	byPool map[*Pool]dated[[]roster.Arrival]
}

// post ignores a plan that is older than the last.
func (b *arrivalBoard) post(p *Pool, arrivals []roster.Arrival, asOf time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byPool == nil {
		b.byPool = map[*Pool]dated[[]roster.Arrival]{}
	}
	if !asOf.Before(b.byPool[p].at) {
		b.byPool[p] = dated[[]roster.Arrival]{arrivals, asOf}
	}
}

func (b *arrivalBoard) ofOthers(p *Pool, now time.Time) (all []roster.Arrival) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for other, posted := range b.byPool {
		if other != p && now.Sub(posted.at) < arrivalLife {
			all = append(all, posted.value...)
		}
	}
	slices.SortFunc(all, func(a, b roster.Arrival) int { return cmp.Compare(a.Instance, b.Instance) })
	return all
}

func (s *Shared) takeTurnToGrow(ctx context.Context) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	if s.growth.Acquire(ctx, 1) != nil {
		return func() {}
	}
	return func() { s.growth.Release(1) }
}
