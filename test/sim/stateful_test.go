package sim

import "testing"

// statefulShare is how many ordinary seeds are run for each stateful one.
const statefulShare = 20

func TestThePromisesHoldInStatefulPools(t *testing.T) {
	if _, set := setting(t, "SIM_SEED"); set {
		t.Skip("TestThePromisesHoldUnderFaults replays a seed of either kind")
	}
	seeds, set := setting(t, "SIM_SEEDS")
	if !set {
		seeds = defaultSeeds
	}
	holdToPromises(t, statefulSeeds, seeds/statefulShare, seeds >= defaultSeeds, mustBeSeenWithVolumes)
}

var mustBeSeenWithVolumes = []string{
	"crash before create a volume", "crash after create a volume", "crash before tag a volume", "crash after tag a volume",
	"crash before attach", "crash after attach", "crash before grow", "crash after grow",
}
