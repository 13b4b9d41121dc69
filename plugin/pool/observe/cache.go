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
	// briefWait is how long a caller waits for a read that it can do without.
	briefWait = 2 * time.Second
)

var errPending = errors.New("no answer yet; the read goes on")

// cache holds one value that is read again and again. One read serves all the callers who
// wait for it, and runs on in the background when they stop waiting.
type cache[T any] struct {
	mu sync.Mutex
	// latest is the result of the last read that ended.
	latest reading[T]
	// began and ended are the times of that read.
	began, ended time.Time
	// running is closed when the read that is under way ends. It is nil if there is no such read.
	running chan struct{}
	// gaveUp is when a caller last stopped waiting.
	gaveUp time.Time
}

// reading is what a cache gives a caller.
type reading[T any] struct {
	// value is from the last read that succeeded, even if err says that a later read failed.
	// That read began at readAt.
	value  T
	readAt time.Time
	err    error
	// failingSince is when the present run of errors given to callers began. It is zero if err is nil.
	failingSince time.Time
}

// get returns the result of a read that began no earlier than notBefore. If ctx ends first, giveUp decides the answer.
func (c *cache[T]) get(
	ctx context.Context, tasks *background.Tasks, notBefore time.Time, read func(context.Context) (T, error),
) reading[T] {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for first := true; ; first = false {
		recent := !c.began.IsZero() && !c.began.Before(notBefore)
		// A failed read serves only the callers who waited for it. A new caller reads again.
		if recent && (c.latest.err == nil || !first) {
			return c.give(c.latest.err)
		}
		if ctx.Err() != nil {
			if first {
				c.start(tasks, read) // The next caller will find the result.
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

// giveUp answers a caller that can wait no longer. It gives the last result if that came after the caller asked,
// or came too late for an earlier caller. Otherwise a source that is always slow would never be heard.
// The caller holds mu.
func (c *cache[T]) giveUp(asked time.Time) reading[T] {
	awaited := !c.gaveUp.Before(c.began) || time.Since(c.gaveUp) < lateLife
	cameLate := awaited && c.gaveUp.Before(c.ended) && time.Since(c.ended) < lateLife
	c.gaveUp = time.Now()
	if cameLate || c.ended.After(asked) {
		return c.give(c.latest.err)
	}
	return c.give(errPending)
}

// give returns the last value together with err, and keeps failingSince up to date. The caller holds mu.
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
		panicErr := tasks.Survive(func() { value, err = read(ctx) })
		c.store(value, cmp.Or(panicErr, err), began)
	})
	return c.running
}

func (c *cache[T]) store(value T, err error, began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began = began
	c.ended = time.Now()
	c.latest.err = err
	if err == nil {
		c.latest.value = value
		c.latest.readAt = began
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

// caches holds one cache for each name, so that pools which name the same thing share its reads.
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

// values returns the last value of each cache that has one, in the order of their names.
func (c *caches[T]) values() (all []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		last := c.byName[name].last()
		if !last.readAt.IsZero() {
			all = append(all, last.value)
		}
	}
	return all
}
