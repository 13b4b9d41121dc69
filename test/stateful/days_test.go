package stateful_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A pool takes seconds to start, so each of these tests takes one pool through several mishaps in a row.
// Each mishap begins and ends with three members that serve.

func TestAVolumeReachesASuccessorThatServesWhateverGoesWrong(t *testing.T) {
	p := newPool(t)
	p.startDatabase()

	thePluginRestartsAtEachStep(p)
	anAttachmentHangs(p)
	theZoneHasNoCapacity(p)
	aSuccessorNeverJoins(p)
	aMemberStaysUnhealthy(p)

	assert.ElementsMatch(t, p.volumes, p.ordinals.volumeIDs())
}

func TestNothingThatAnOperatorDoesGivesAMemberAnotherVolume(t *testing.T) {
	p := newPool(t)

	aVolumeIsBroughtIn(p)
	twoVolumesClaimOneOrdinal(p)
	twoInstancesAreTerminatedAtOnce(p)
	aMemberThatIsDownHoldsBackTheOthers(p)
	aVolumeIsDeletedByHand(p)
	aVolumeVanishesAfterItsCreation(p)
	statusListsTheOrdinalsAndWhatAScaleInLeft(p)
	planNamesTheVolumeThatMoves(p)
	theSizeIsRaised(p)
	theSizeIsLowered(p)
	checkFindsMissingRights(p)
	checkFindsAJobThatCouldStartOnAnotherDisk(p)
	theKeysAreRemoved(p)
}
