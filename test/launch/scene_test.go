// Package launch_test proves scale-out, repair and naming through the plugin's
// binary, with a real Nomad server and the stand-in for EC2.
package launch_test

import (
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/require"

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
	// pastBootWait and pastJoinTimeout are ages, for a policy with the defaults.
	pastBootWait    = 4 * time.Minute
	pastJoinTimeout = 11 * time.Minute
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "4")
	m.Run()
}

// scene is one pool, with the plugin that looks after it.
type scene struct {
	*rig.World
	t      *testing.T
	plugin *rig.Plugin
	policy map[string]string
}

// newScene starts an empty pool, whose policy has more keys and values in turn.
// EC2 lets the plugin change only what carries a pool's tag.
func newScene(t *testing.T, pairs ...string) *scene {
	t.Parallel()
	return sceneIn(t, rig.NewWorld(t, rig.WorldOptions{}), pairs...)
}

func sceneIn(t *testing.T, w *rig.World, pairs ...string) *scene {
	w.EC2.ScopeToTag("nomad-autoscaler:pool")
	return &scene{World: w, t: t, plugin: w.StartPlugin(), policy: w.Policy(pairs...)}
}

// set changes the policy's keys and values in turn.
func (s *scene) set(pairs ...string) { s.policy = rig.With(s.policy, pairs...) }

func (s *scene) try(count int) error { return s.plugin.ScaleTo(count, s.policy) }

func (s *scene) scale(count int) {
	s.t.Helper()
	require.NoError(s.t, s.try(count))
}

func (s *scene) status() *sdk.TargetStatus {
	s.t.Helper()
	status, err := s.plugin.Status(s.policy)
	require.NoError(s.t, err)
	return status
}

// until drives upkeep until the condition holds.
func (s *scene) until(what string, holds func() bool) {
	s.t.Helper()
	s.plugin.Until(s.policy, what, func(*sdk.TargetStatus) bool { return holds() })
}

// settleAt drives upkeep until the zones hold that many instances, all of them
// serving and counted.
func (s *scene) settleAt(want ...int) {
	s.t.Helper()
	s.plugin.Until(s.policy, "the pool to settle", func(status *sdk.TargetStatus) bool {
		return status.Ready && int(status.Count) == len(s.EC2.Live()) &&
			slices.Equal(s.EC2.Tally(), want) && slices.Equal(s.ReadyTally(), want)
	})
}

// watch drives upkeep for a time, and checks every status on the way.
func (s *scene) watch(span time.Duration, check func(*sdk.TargetStatus)) {
	s.t.Helper()
	end := time.Now().Add(span)
	s.plugin.Until(s.policy, "time to pass", func(status *sdk.TargetStatus) bool {
		check(status)
		return time.Now().After(end)
	})
}

// holdsAt drives upkeep for a time, in which the count must not move.
func (s *scene) holdsAt(count int, span time.Duration) {
	s.t.Helper()
	s.watch(span, func(status *sdk.TargetStatus) { require.EqualValues(s.t, count, status.Count) })
}

// logs drives upkeep until one line of the log has all of the parts.
func (s *scene) logs(parts ...string) {
	s.t.Helper()
	s.until("the log to mention "+parts[0], func() bool { return s.plugin.Log.Has(parts...) })
}

// fleets returns the requests to launch for real, into the subnets or into any.
func (s *scene) fleets(subnets ...string) []fakeec2.Call {
	return slices.DeleteFunc(s.EC2.Calls("CreateFleet"), func(c fakeec2.Call) bool {
		subnet := c.Params.Get("LaunchTemplateConfigs.1.Overrides.1.SubnetId")
		return c.DryRun || len(subnets) > 0 && !slices.Contains(subnets, subnet)
	})
}

// newest returns the instance that was launched last.
func (s *scene) newest() fakeec2.Instance {
	instances := s.EC2.Instances()
	return instances[len(instances)-1]
}

// age makes every instance so far look older, which stands for time passing.
func (s *scene) age(by time.Duration) {
	for _, instance := range s.EC2.Instances() {
		s.EC2.Backdate(instance.ID, by)
	}
}

// trackPeak returns a reading of the most instances that were live after a launch.
func (s *scene) trackPeak() func() int {
	var mu sync.Mutex
	peak := 0
	read := func() int {
		mu.Lock()
		defer mu.Unlock()
		peak = max(peak, len(s.EC2.Live()))
		return peak
	}
	s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", After: func(fakeec2.Call) { read() }})
	return read
}

func (s *scene) isLive(id string) bool { return s.EC2.Instance(id).Live() }

func everyInstance(fakeec2.Instance) bool { return true }

func inZoneC(i fakeec2.Instance) bool { return i.Zone == zoneC }
