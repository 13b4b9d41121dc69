package rig

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

// Main runs a program as if it were a test, and exits. It cleans up on a signal too.
func Main(run func(T)) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	t, done := &standalone{}, make(chan struct{})
	go func() {
		defer close(done)
		run(t)
	}()

	code := 0
	select {
	case <-done:
	case <-signals:
		t.interrupted.Store(true)
		code = 130
	}
	t.cleanUp()
	if t.Failed() {
		code = 1
	}
	os.Exit(code)
}

// Scope runs part of a program, and then cleans up what that part started.
func Scope(t T, run func(T)) {
	inner := &scope{T: t}
	t.Cleanup(inner.cleanUp)
	run(inner)
	inner.cleanUp()
}

type scope struct {
	T
	cleanups
}

func (s *scope) Cleanup(f func()) { s.add(f) }

// cleanups is a stack of functions to run once.
type cleanups struct {
	mu      sync.Mutex
	running sync.Mutex
	stack   []func()
}

func (c *cleanups) add(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stack = append(c.stack, f)
}

func (c *cleanups) pop() (f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.stack) - 1
	if last >= 0 {
		f, c.stack = c.stack[last], c.stack[:last]
	}
	return f
}

func (c *cleanups) cleanUp() {
	c.running.Lock()
	defer c.running.Unlock()
	for f := c.pop(); f != nil; f = c.pop() {
		f()
	}
}

// standalone is the T of a program that is not a test.
type standalone struct {
	cleanups
	failed, interrupted atomic.Bool
}

func (*standalone) Helper()            {}
func (s *standalone) Failed() bool     { return s.failed.Load() }
func (s *standalone) Cleanup(f func()) { s.add(f) }

func (*standalone) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// Errorf is silent after a signal, when everything fails because it is being taken down.
func (s *standalone) Errorf(format string, args ...any) {
	if !s.interrupted.Load() {
		s.failed.Store(true)
		s.Logf("FAILED: "+format, args...)
	}
}

func (s *standalone) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *standalone) FailNow() { s.Fatalf("stopped after the failure above") }

func (s *standalone) TempDir() string {
	dir, err := scratchDir()
	must(s, err, "make a folder")
	s.add(func() { _ = os.RemoveAll(dir) })
	return dir
}
