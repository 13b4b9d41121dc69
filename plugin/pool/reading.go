package pool

import (
	"context"
	"errors"
	"sync"
	"time"
)

// lateLife is how long an answer that came too late for its caller serves the next one.
const lateLife = time.Minute

var errPending = errors.New("no answer yet; the read goes on")

// reading is one thing that is read again and again. A read fails alone, serves all who
// wait for it, and runs on when they stop waiting.
type reading[T any] struct {
	mu sync.Mutex
	// value is the last that was read, even if err says that a later read failed.
	value        T
	err          error
	began, ended time.Time
	// running is nil unless a read is under way, and gaveUp is when a caller last stopped waiting.
	running chan struct{}
	gaveUp  time.Time
}

// get returns the result of a read that began no earlier than notBefore. If ctx ends
// first, it settles for an answer that has come since someone else stopped waiting.
func (r *reading[T]) get(ctx context.Context, s *Shared, notBefore time.Time, read func(context.Context) (T, error)) (T, error) {
	asked := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for first := true; ; first = false {
		// A failure serves only those who waited for it.
		if !r.began.IsZero() && !r.began.Before(notBefore) && (r.err == nil || !first) {
			return r.value, r.err
		}
		if ctx.Err() != nil {
			if first {
				r.start(s, read) // It is for the next caller.
			}
			awaited := !r.gaveUp.Before(r.began) || time.Since(r.gaveUp) < lateLife
			late := r.ended.After(asked) || awaited && r.gaveUp.Before(r.ended) && time.Since(r.ended) < lateLife
			if r.gaveUp = time.Now(); late {
				return r.value, r.err
			}
			return r.value, errPending
		}
		running := r.start(s, read)
		r.mu.Unlock()
		select {
		case <-running:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
}

// start is called with mu held.
func (r *reading[T]) start(s *Shared, read func(context.Context) (T, error)) <-chan struct{} {
	if r.running != nil {
		return r.running
	}
	r.running = make(chan struct{})
	began := time.Now()
	s.spawn(func() {
		ctx, cancel := context.WithTimeout(s.life, passTimeout)
		defer cancel()
		var value T
		var err error
		if caught := s.survive(func() { value, err = read(ctx) }); caught != nil {
			err = caught
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.err, r.began, r.ended = err, began, time.Now(); err == nil {
			r.value = value
		}
		close(r.running)
		r.running = nil
	})
	return r.running
}

// last returns the last value that was read, however old.
func (r *reading[T]) last() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.value
}

// readings holds one reading for each key, for the pools that name the same thing.
type readings[T any] struct {
	mu    sync.Mutex
	byKey map[string]*reading[T]
}

func (r *readings[T]) of(key string) *reading[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKey == nil {
		r.byKey = map[string]*reading[T]{}
	}
	if r.byKey[key] == nil {
		r.byKey[key] = &reading[T]{}
	}
	return r.byKey[key]
}
