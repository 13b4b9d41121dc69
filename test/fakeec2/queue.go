package fakeec2

import "sync"

// queue runs functions one after another, without making their sender wait.
type queue struct {
	mu     sync.Mutex
	last   chan struct{} // closed when the newest function has returned
	closed bool
}

func newQueue() *queue {
	q := &queue{last: make(chan struct{})}
	close(q.last)
	return q
}

func (q *queue) add(run func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	previous, done := q.last, make(chan struct{})
	q.last = done
	go func() {
		defer close(done)
		<-previous
		run()
	}()
}

func (q *queue) wait() {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	<-last
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.wait()
}
