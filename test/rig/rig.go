// Package rig runs the real things that the plugin works with, on loopback: a
// Nomad server, its clients, the autoscaler agent and the plugin's own binary.
//
// Start with [NewWorld] for Nomad and EC2 together, or [StartNomad] for Nomad
// alone. Whatever the rig starts ends with the test, even if the test crashes.
//
// A played client has no process. The rig registers its node over RPC, and reports on its allocations as a real
// client would.
//
// What several test packages need to arrange or inspect a cluster belongs here. Of the project, the package imports
// only cloud and test/fakeec2. It reaches the plugin through its binary, as the agent does.
//
// The programs are those that `make tools` puts in .tools/, unless NOMAD_BIN,
// AUTOSCALER_BIN, AWS_ASG_BIN or PLUGIN_BIN names another.
package rig

import (
	"time"
)

// T is the part of testing.TB that the rig needs, so that a program can use it too.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	FailNow()
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Patience is how long [Wait] waits. It allows for a slow machine under load.
const Patience = 90 * time.Second

// Wait returns once the condition holds, and fails the test after [Patience].
func Wait(t T, what string, holds func() bool) {
	t.Helper()
	WaitUpTo(t, Patience, what, holds)
}

// WaitUpTo is [Wait] with a time limit that the caller chooses.
func WaitUpTo(t T, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(pollInterval(start)) {
		if time.Since(start) > limit {
			t.Fatalf("waited %s in vain for %s", limit, what)
		}
	}
}

// pollInterval starts short and grows, so that a long wait costs little.
func pollInterval(start time.Time) time.Duration {
	return min(20*time.Millisecond+time.Since(start)/10, 500*time.Millisecond)
}

func must(t T, err error, doing string) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}
