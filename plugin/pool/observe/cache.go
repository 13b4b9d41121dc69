package observe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"aws-ec2/plugin/pool/background"
)

const (
	// lateLife is how long an answer that came too late for its caller serves the next one.
	lateLife = time.Minute
	// readTimeout ends a read that hangs.
	readTimeout = 10 * time.Minute
	// briefWait is how long something waits for a read that it can do without.
	briefWait = 2 * time.Second
)

var errPending = errors.New("no answer yet; the read goes on")

// cache holds one thing that is read again and again. A read fails alone, serves all who
// wait for it, and runs on in the background when they stop waiting.
type cache[T any] struct {
	mu sync.Mutex
	// latest is the result of the last read that ended. That began and ended at these times.
	latest       reading[T]
	began, ended time.Time
	// running is nil unless a read is under way, and gaveUp is when a caller last stopped waiting.
	running chan struct{}
	gaveUp  time.Time
}

// reading is what a cache gives a caller.
type reading[T any] struct {
	// value is the last that was read, even if err says that a later read failed. Its read began at readAt.
	value  T
	readAt time.Time
	err    error
	// failingSince is when the first of the callers in a row was left without a value.
	failingSince time.Time
}

// get returns the result of a read that began no earlier than notBefore. If ctx ends
// first, it settles for an answer that has come since someone else stopped waiting.
func (c *cache[T]) get(ctx context.Context, tasks *background.Tasks, notBefore time.Time, read func(context.Context) (T, error)) reading[T] {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for first := true; ; first = false {
		recent := !c.began.IsZero() && !c.began.Before(notBefore)
		// A failure serves only those who waited for it.
		if recent && (c.latest.err == nil || !first) {
			return c.give(c.latest.err)
		}
		if ctx.Err() != nil {
			if first {
				c.start(tasks, read) // It is for the next caller.
			}
			return c.giveUp(asked)
		}

		running := c.start(tasks, read)
		c.mu.Unlock()
		select {
		case <-running:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
}

func (c *cache[T]) giveUp(asked time.Time) reading[T] {
	awaited := !c.gaveUp.Before(c.began) || time.Since(c.gaveUp) < lateLife
	cameLate := awaited && c.gaveUp.Before(c.ended) && time.Since(c.ended) < lateLife
	c.gaveUp = time.Now()
	if cameLate || c.ended.After(asked) {
		return c.give(c.latest.err)
	}
	return c.give(errPending)
}

func (c *cache[T]) give(err error) reading[T] {
	if err == nil {
		c.latest.failingSince = time.Time{}
	} else {
		c.latest.failingSince = cmp.Or(c.latest.failingSince, time.Now())
	}
	given := c.latest
	given.err = err
	return given
}

// start begins a read unless one is under way. It is called with mu held.
func (c *cache[T]) start(tasks *background.Tasks, read func(context.Context) (T, error)) <-chan struct{} {
	if c.running != nil {
		return c.running
	}
	c.running = make(chan struct{})
	began := time.Now()
	tasks.Go(func() {
		ctx, cancel := context.WithTimeout(tasks.Life, readTimeout)
		defer cancel()
		var value T
		var err error
		caught := tasks.Survive(func() { value, err = read(ctx) })
		c.store(value, cmp.Or(caught, err), began)
	})
	return c.running
}

func (c *cache[T]) store(value T, err error, began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest.err, c.began, c.ended = err, began, time.Now()
	if err == nil {
		c.latest.value, c.latest.readAt = value, began
	}
	close(c.running)
	c.running = nil
}

// last returns the result of the last read, however old.
func (c *cache[T]) last() reading[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// caches holds one cache for each name, for the pools that name the same thing.
type caches[T any] struct {
	mu     sync.Mutex
	byName map[string]*cache[T]
}

func (c *caches[T]) of(name string) *cache[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil {
		c.byName = map[string]*cache[T]{}
	}
	if c.byName[name] == nil {
		c.byName[name] = &cache[T]{}
	}
	return c.byName[name]
}

// values returns the last of each cache that has one, by name.
func (c *caches[T]) values() (all []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		if last := c.byName[name].last(); !last.readAt.IsZero() {
			all = append(all, last.value)
		}
	}
	return all
}
