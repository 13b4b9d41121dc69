package observe

import (
	"context"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/pool/background"
)

// catalog is a cache of facts about instance types, which are read for a few types at a time.
// An old fact stands until a new one comes.
type catalog[K comparable, V any] struct {
	cache cache[pages[K, V]]
}

// pages is all that a catalog has read. Its maps are never changed, so snapshots share them.
type pages[K comparable, V any] struct {
	facts map[K]V
	// due is when each type is to be read again.
	due map[string]time.Time
	// err is the error of the last read.
	err error
}

// pageReader reads the facts of some types. life is how long until those types are due again.
type pageReader[K comparable, V any] func(
	ctx context.Context, types []string,
) (facts map[K]V, life time.Duration, err error)

func (c *catalog[K, V]) known() map[K]V { return c.cache.last().value.facts }

func (c *catalog[K, V]) failing() bool { return c.cache.last().value.err != nil }

func (p pages[K, V]) dueOf(types []string) []string {
	return lo.Filter(types, func(t string, _ int) bool { return !time.Now().Before(p.due[t]) })
}

// follow reads those of the types that are due. The read goes on in the background if ctx ends first.
func (c *catalog[K, V]) follow(ctx context.Context, tasks *background.Tasks, types []string, read pageReader[K, V]) {
	if len(c.cache.last().value.dueOf(types)) == 0 {
		return
	}
	c.cache.get(ctx, tasks, time.Now(), func(ctx context.Context) (pages[K, V], error) {
		before := c.cache.last().value
		due := before.dueOf(types)
		if len(due) == 0 {
			return before, nil
		}
		facts, life, err := read(ctx, due)
		next := lo.SliceToMap(due, func(t string) (string, time.Time) { return t, time.Now().Add(life) })
		return pages[K, V]{facts: lo.Assign(before.facts, facts), due: lo.Assign(before.due, next), err: err}, nil
	})
}
