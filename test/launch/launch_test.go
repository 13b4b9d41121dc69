// Package launch_test proves scale-out, repair and naming through the plugin's
// binary, with a real Nomad server and the stand-in for EC2.
package launch_test

import (
	"flag"
	"testing"
	"time"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	zoneA = "us-east-1a"
	zoneB = "us-east-1b"
	zoneC = "us-east-1c"

	// joinTimeout is for tests that let node_join_timeout pass in real time.
	joinTimeout = 3 * time.Second
	// aWhile is how long a test watches for what must not happen.
	aWhile = 2 * time.Second
	// pastBootWait and pastJoinTimeout are instance ages just beyond the default boot wait and join timeout.
	pastBootWait    = 4 * time.Minute
	pastJoinTimeout = 11 * time.Minute
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "4")
	m.Run()
}

// newPool starts a test with an empty pool. pairs are further keys and values for its policy.
func newPool(t *testing.T, pairs ...string) *rig.Pool {
	t.Parallel()
	return rig.NewWorld(t, rig.WorldOptions{}).Manage(pairs...)
}

func everyInstance(fakeec2.Instance) bool { return true }

func inZoneC(i fakeec2.Instance) bool { return i.Zone == zoneC }
