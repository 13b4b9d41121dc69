package sim

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	defaultSeeds = 640
	// maxFailures is how many seeds fail before the rest are left out.
	maxFailures = 10
	storyLines  = 40
)

func TestMain(m *testing.M) {
	// The live heap is tiny, so by default the collector would run all the time.
	debug.SetGCPercent(1000)
	m.Run()
}

// simulate runs one seed to its verdict.
func simulate(t *testing.T, seed uint64, tamper tampering) (w *world) {
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(newScenario(seed))
		ctx := t.Context()
		var twins sync.WaitGroup
		if w.twinned {
			w.makeTwin()
			twins.Go(func() { w.twin.play(ctx, tamper) })
		}
		w.play(ctx, tamper)
		twins.Wait()
	})
	if w.twin != nil && w.twin.breach != nil && w.breach == nil {
		w.twin.seed = seed
		return w.twin
	}
	return w
}

// play runs a world's agents to its verdict.
func (w *world) play(ctx context.Context, tamper tampering) {
	var agents sync.WaitGroup
	defer agents.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	secondCopy, stopSecondCopy := context.WithTimeout(ctx, w.secondCopyFor)
	defer stopSecondCopy()

	agents.Go(func() { agent{w, "A", tamper}.run(ctx) })
	agents.Go(func() { agent{w, "B", tamper}.run(secondCopy) })
	for over := false; !over; {
		time.Sleep(time.Minute)
		w.visit(func() { over = w.over() })
	}
	if w.settled {
		w.runPlanCommand(ctx)
	}
}

func (w *world) verdict(story string) string {
	return fmt.Sprintf("seed %d breaks %q: %s\nreplay: SIM_SEED=%d go test -v ./test/sim\npolicy: %v\nodds: %+v\n%s",
		w.seed, w.breach.rule, w.breach.text, w.seed, w.policy, w.storming, story)
}

// setting reads a number from an environment variable.
func setting(t *testing.T, name string) (value uint64, set bool) {
	text := os.Getenv(name)
	if text == "" {
		return 0, false
	}
	value, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, "%s must be a whole number", name)
	return value, true
}

// ordinarySeeds returns how many seeds are to be run. It skips the test if one seed is to be replayed.
func ordinarySeeds(t *testing.T) uint64 {
	_, replaying := setting(t, "SIM_SEED")
	if replaying {
		t.Skip("TestThePromisesHoldUnderFaults replays a seed of any kind")
	}
	seeds, set := setting(t, "SIM_SEEDS")
	if set {
		return seeds
	}
	return defaultSeeds
}

func TestThePromisesHoldUnderFaults(t *testing.T) {
	seed, replaying := setting(t, "SIM_SEED")
	if replaying {
		w := simulate(t, seed, tampering{})
		t.Log("\n" + w.narrate("", math.MaxInt))
		if w.breach != nil {
			t.Error(w.verdict(""))
		}
		return
	}
	seeds := ordinarySeeds(t)
	holdToPromises(t, 0, seeds, seeds >= defaultSeeds, mustBeSeen)
}

// holdToPromises runs a number of seeds, from base+1 up. If there are enough of them, they must reach every case in
// mustBeSeen.
func holdToPromises(t *testing.T, base, seeds uint64, enough bool, mustBeSeen []string) {
	seen := simulateAll(t, base, seeds)
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		if !strings.HasPrefix(name, excuse{}.key()) {
			t.Logf("%8d  %s", seen[name], name)
		}
	}
	for _, e := range excuses {
		t.Logf("%8d of at most %d  excuse: %s", seen[e.key()], e.allowed(int(seeds)), e.name)
		assert.LessOrEqual(t, seen[e.key()], e.allowed(int(seeds)), "the excuse %q is needed too often", e.name)
	}
	if enough && !t.Failed() {
		assert.Subset(t, slices.Collect(maps.Keys(seen)), mustBeSeen, "the seeds no longer reach all that they should")
	}
}

// mustBeSeen keeps the simulation from passing because nothing happens in it.
var mustBeSeen = []string{
	"drain for surplus", "drain for interrupted", "drain for scheduled-event", "drain for repair", "drain for retired",
	"drain for drifted", "drain for max-age", "drain for rebalance", "drain for pair-undone",

	"crash before launch", "crash after launch", "crash before drain", "crash after drain",
	"crash before terminate", "crash after terminate", "crash after cancel",

	"logged taken-back", "logged unplaced", "logged no-room", "logged hidden-work", "logged disk-migrating",

	"deployment failed, canary: false", "deployment failed, canary: true",
	"deployment paused, canary: false", "deployment running, canary: true",
	"logged deployment", "logged migrate-blocked", "logged stalled", "logged move-pending",

	"ready while " + string(templateUnread), "ready while " + string(subnetsHang),
	"ready while " + string(listingSlow), "ready while " + string(allocsHang),

	"launch for waiting work", "launch for work that cannot run",
	"ends with all feasible work placed", "ends with work that no node could run",
	"ends at zero", "metric in doubt", "logged backing-off", "metric gives up idle nodes at max",

	"crash before cordon", "crash after cordon", "crash before deregister", "crash after deregister",
	"crash before register", "crash after register", "logged deregistering", "logged traffic-turn",
	"drain of a target judged, of 1 groups, beside another pool: false",
	"drain of a target judged, of 2 groups, beside another pool: true",

	"consolidation from on-demand to spot", "consolidation from spot to spot",
	"drain for on-demand-base", "ends on spot but for the base",

	"drain in a group", "drain for group-terminating", "hook completed",
	"crash after resize", "crash before terminate in the group", "crash after terminate in the group",

	"long outage of the agents", "data lost by force", "record in a node's meta",
	"logged host-volume", "logged termination-protected",

	"partition", "successor for a failed zone",
	"hook extended", "return from standby", "crash after enter standby", "cordon of a member that ends",

	"pause judged", "notice answered in a pause", "scale-out in a pause", "logged paused", "order to retry",
	"release by order", "drain for retired-member",

	"launch replayed", "token taken", "every server replaced",
	"listing with another cluster's instances", "logged other-copy",

	"drain by pool " + neighbourName, "reclaim judged", "purge", "evenness judged", "ends at the count", "ends over",
}

// simulateAll runs the seeds above a base on every core, and adds up what they saw.
func simulateAll(t *testing.T, base, seeds uint64) map[string]int {
	var next, failures atomic.Uint64
	var mu sync.Mutex
	seen := map[string]int{}
	var workers sync.WaitGroup
	for worker := range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			t.Run(fmt.Sprint("worker ", worker), func(t *testing.T) {
				var verdicts []string
				for seed := next.Add(1); seed <= seeds && failures.Load() < maxFailures; seed = next.Add(1) {
					w := simulate(t, base+seed, tampering{})
					if w.breach != nil {
						failures.Add(1)
						verdicts = append(verdicts, w.verdict(w.narrate(w.breach.subject, storyLines)))
					}
					mu.Lock()
					for name, n := range w.seen {
						seen[name] += n
					}
					mu.Unlock()
				}
				// A test that has failed can start no further bubble.
				for _, verdict := range verdicts {
					t.Error(verdict)
				}
			})
		})
	}
	workers.Wait()
	return seen
}

func TestASeedReplaysTheSameWay(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			first, second := simulate(t, seed, tampering{}), simulate(t, seed, tampering{})
			assert.Equal(t, first.fates(), second.fates())
		})
	}
}

// fates lists every change of every instance, with its time.
func (w *world) fates() (fates []string) {
	for _, i := range w.instances {
		for _, r := range i.history {
			fates = append(fates, fmt.Sprint(r.at.Sub(w.began), r.ID, r.State, len(r.Tags)))
		}
	}
	return fates
}
