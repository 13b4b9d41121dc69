package sim

import "testing"

// statefulShare is how many ordinary seeds are run for each stateful one.
const statefulShare = 20

func TestThePromisesHoldInStatefulPools(t *testing.T) {
	seeds := ordinarySeeds(t)
	holdToPromises(t, statefulSeeds, seeds/statefulShare, seeds >= defaultSeeds, mustBeSeenWithVolumes)
}

// mustBeSeenWithVolumes leaves out most crashes, as TestAStatefulPoolOutlivesACrashAtEachWrite has them all.
var mustBeSeenWithVolumes = []string{
	"member taken down", "volume followed its ordinal", "scale-in of an ordinal", "volume grown",
	"ordinal ends with its node",
	"drain for drifted", "drain for interrupted", "drain for repair", "drain for retired",
	"volume vanished", "attachment hangs", "attachment refused: VolumeInUse",
	"two volumes for one ordinal", "volume deleted by hand", "volume restored",
	"ends drifted: a member has failed on the policy's version",
	"crash before tag a volume", "crash after tag a volume",
}
