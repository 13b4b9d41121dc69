package stateful_test

import (
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// bringIn makes a volume as an operator does from a snapshot, with only the two tags that the manual asks for.
func (p *pool) bringIn(ordinal, zone string) string {
	return p.EC2.AddVolume(fakeec2.Volume{
		Zone:    zone,
		SizeGiB: 10,
		Tags:    map[string]string{cloud.TagPool: rig.PoolName, cloud.TagOrdinal: ordinal},
	}).ID
}

func aVolumeIsBroughtIn(p *pool) {
	brought := p.bringIn("0", p.EC2.Zones()[2])

	p.startDatabase()

	p.recovers()
	assert.Equal(p.t, brought, p.volumes[0])
	assert.Len(p.t, p.EC2.DataVolumes(), poolSize)
	assert.Equal(p.t, []int{1, 1, 1}, p.EC2.Tally(), "the new ordinals take the other zones")
}

func twoVolumesClaimOneOrdinal(p *pool) {
	t := p.t
	own := p.EC2.Volume(p.volumes[1])
	rival := p.bringIn("1", own.Zone)
	p.asksForAPerson("volume-unclear", own.ID, rival)
	old := p.retire(1)
	p.Look()
	p.AssertUntouched(old)

	p.kill(1)
	p.Until("the volume's release", func() bool { return p.EC2.Volume(own.ID).State == fakeec2.Available })
	p.insist(poolSize)
	assert.Zero(t, p.EC2.Volume(own.ID).Attachment)
	assert.Zero(t, p.EC2.Volume(rival).Attachment)
	assert.Empty(t, p.entry(0, "status").Status.Unused, "neither is offered for deletion")

	p.EC2.UntagVolume(rival, cloud.TagOrdinal)
	p.recovers(1)
	assert.Equal(t, fakeec2.Available, p.EC2.Volume(rival).State)
}

// aVolumeIsDeletedByHand deletes the volume of the highest ordinal. No volume of a higher ordinal then shows that
// this one existed.
func aVolumeIsDeletedByHand(p *pool) {
	t := p.t
	lost := p.EC2.Volume(p.volumes[2])
	created := len(p.EC2.Calls("CreateVolume"))
	p.ordinals.releaseAfter(time.Hour)
	old := p.kill(2)
	rig.Wait(t, "the instance to end", func() bool { return p.EC2.Instance(old.ID).State == fakeec2.Terminated })
	p.EC2.DeleteVolume(lost.ID)

	p.asksForAPerson("volume-gone", lost.ID, "ordinal 2")
	p.insist(poolSize)
	p.Until("an instance that waits for the volume", func() bool {
		return p.ordinals.instanceOf(2).State == fakeec2.Running
	})

	p.Age(time.Hour)
	p.EC2.Expire(old.ID)
	p.Plugin.Restart()
	p.insist(poolSize)
	p.asksForAPerson("volume-gone", lost.ID, "ordinal 2")
	require.Len(t, p.EC2.Calls("CreateVolume"), created, "no empty volume takes its place")

	p.ordinals.releaseAfter(0)
	p.volumes[2] = p.bringIn("2", lost.Zone)
	p.recovers(2)
}

// aVolumeVanishesAfterItsCreation grows the pool by an ordinal whose KMS key the role may not use, and then shrinks
// the pool again.
func aVolumeVanishesAfterItsCreation(p *pool) {
	const key = "1234abcd-12ab-34cd-56ef-1234567890ab"
	t := p.t
	p.Set("aws_data_volume_kms_key", key)
	p.Scale(poolSize + 1)
	p.Until("a volume to be accepted, and to vanish", func() bool {
		last := lo.LastOrEmpty(p.EC2.Calls("CreateVolume"))
		return last.Params.Get("KmsKeyId") == key && last.Code == "" && p.ordinals.volumeOf(poolSize).ID == ""
	})
	waiting := p.ordinals.instanceOf(poolSize).ID

	p.EC2.Backdate(waiting, pastJoinTimeout)
	p.asksForAPerson("volume-stuck", waiting, "aws_data_volume_kms_key")
	p.insist(poolSize + 1)
	assert.Equal(t, waiting, p.Newest().ID, "the instance is not to blame, and gets no successor")

	p.Set("aws_data_volume_kms_key", "")
	p.Plugin.Restart() // The agent reads an edited policy as it starts.
	p.Until("the instance to get a volume, and to join", func() bool { return p.Client(waiting) != nil })

	p.Scale(poolSize)
	p.Until("the volume's release", func() bool { return p.ordinals.volumeOf(poolSize).State == fakeec2.Available })
	p.recovers()
}
