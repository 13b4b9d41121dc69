package awsec2_test

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/test/fakeec2"
)

const device = "/dev/sdf"

// setUpStateful gives the client the example role of a stateful pool. A volume's changes take no time.
func setUpStateful(t *testing.T) (*fakeec2.Server, *awsec2.Client, awsec2.Volumes) {
	ec2, client := setUp(t)
	stateful, err := os.ReadFile("../../examples/iam-policy-stateful.json")
	require.NoError(t, err)
	ec2.EnforcePolicies(exampleDocument(t), stateful)
	ec2.SetVolumeTimes(fakeec2.VolumeTimes{})
	return ec2, client, awsec2.VolumesOf(client)
}

func newVolume() cloud.NewVolume {
	return cloud.NewVolume{
		VolumeSettings: cloud.VolumeSettings{SizeGiB: 20, Type: "gp3"},
		Token:          "token",
		Zone:           zoneB,
		Tags:           cloud.Tags{{Key: cloud.TagOrdinal, Value: "0"}, {Key: cloud.TagPool, Value: pool}},
	}
}

// addDataVolume adds the volume of an ordinal of the pool, and returns its ID.
func addDataVolume(ec2 *fakeec2.Server, ordinal int, like fakeec2.Volume) string {
	like.Tags = map[string]string{cloud.TagPool: pool, cloud.TagOrdinal: strconv.Itoa(ordinal)}
	return ec2.AddVolume(like).ID
}

func dataVolumes(t *testing.T, volumes awsec2.Volumes) []cloud.Volume {
	t.Helper()
	listed, err := volumes.List(t.Context(), pool)
	require.NoError(t, err)
	return listed
}

func TestAVolumeIsCreatedEncryptedAndAsAsked(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	request := newVolume()
	request.IOPS, request.Throughput = 4000, 250

	require.NoError(t, volumes.Create(t.Context(), request))

	require.Len(t, ec2.DataVolumes(), 1)
	made := ec2.DataVolumes()[0]
	assert.True(t, made.Encrypted)
	assert.Equal(t, []int{4000, 250}, []int{made.IOPS, made.Throughput})
	want := cloud.Volume{
		ID:      made.ID,
		Zone:    zoneB,
		State:   cloud.VolumeAvailable,
		Type:    "gp3",
		SizeGiB: 20,
		Created: made.Created.UTC(),
		Tags:    request.Tags,
	}
	assert.Equal(t, []cloud.Volume{want}, dataVolumes(t, volumes))
}

func TestACreationWhoseReplyIsLostMakesOneVolume(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	ec2.Inject(fakeec2.Fault{Action: "CreateVolume", Times: 1, LoseReply: true})
	request := newVolume()

	require.NoError(t, volumes.Create(t.Context(), request))
	assert.Len(t, ec2.Calls("CreateVolume"), 2)

	request.SizeGiB++
	requireClass(t, cloud.TokenInUse, volumes.Create(t.Context(), request))
	assert.Len(t, ec2.DataVolumes(), 1)
}

func TestAVolumeWhoseKeyIsDeniedIsAcceptedAndNotListed(t *testing.T) {
	_, _, volumes := setUpStateful(t)
	request := newVolume()
	request.KMSKey = "1234abcd-12ab-34cd-56ef-1234567890ab"

	require.NoError(t, volumes.Create(t.Context(), request))

	assert.Empty(t, dataVolumes(t, volumes))
	requireClass(t, cloud.TokenInUse, volumes.Create(t.Context(), request))
}

func TestADryRunTestsTheRightToCreateAVolume(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	require.NoError(t, volumes.CanCreate(t.Context(), newVolume()))

	ec2.EnforcePolicies(exampleDocument(t))
	requireClass(t, cloud.Access, volumes.CanCreate(t.Context(), newVolume()))
	assert.Empty(t, ec2.DataVolumes())
}

func TestDryRunsTestTheRightsToAttachAndGrowAVolumeInUse(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	member := addMember(ec2, fakeec2.Instance{})
	id := addDataVolume(ec2, 0, fakeec2.Volume{Attachment: fakeec2.Attachment{Instance: member}})
	require.NoError(t, volumes.CanAttach(t.Context(), id, member, device))
	require.NoError(t, volumes.CanGrow(t.Context(), id, 100))
	ec2.Inject(fakeec2.Fault{Times: 1, Code: "VolumeInUse"})
	require.NoError(t, volumes.CanAttach(t.Context(), id, member, device))

	ec2.EnforcePolicies(exampleDocument(t))
	requireClass(t, cloud.Access, volumes.CanAttach(t.Context(), id, member, device))
	requireClass(t, cloud.Access, volumes.CanGrow(t.Context(), id, 100))
	assert.Empty(t, ec2.Writes())
}

func TestARootVolumeNeverGetsTheOrdinal(t *testing.T) {
	ec2, client, volumes := setUpStateful(t)
	launch := launchOf(ec2, 1, "m5.large")
	launch.Tags = launch.Tags.With(
		cloud.Tag{Key: cloud.TagOrdinal, Value: "0"},
		cloud.Tag{Key: cloud.TagVolume, Value: "vol-1"},
	)

	_, err := client.Launch(t.Context(), launch)

	require.NoError(t, err)
	made := ec2.Live()[0]
	assert.Equal(t, "0", made.Tags[cloud.TagOrdinal])
	assert.Equal(t, map[string]string{cloud.TagPool: pool, cloud.TagLaunch: launch.ID}, ec2.VolumeTags(made.Volumes[0]))
	assert.Empty(t, dataVolumes(t, volumes))
}

func TestADataVolumeIsNotAmongAnInstancesOwnDisks(t *testing.T) {
	ec2, client, _ := setUpStateful(t)
	member := addMember(ec2, fakeec2.Instance{})
	addDataVolume(ec2, 0, fakeec2.Volume{Attachment: fakeec2.Attachment{Instance: member}})

	assert.Equal(t, ec2.Instance(member).Volumes, members(t, client)[0].Volumes)
}

func TestTheListingHasThePoolsDataVolumesFromEveryPage(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	want := lo.Times(5, func(ordinal int) string { return addDataVolume(ec2, ordinal, fakeec2.Volume{}) })
	ec2.AddVolume(fakeec2.Volume{Tags: map[string]string{cloud.TagPool: pool}})
	ec2.AddVolume(fakeec2.Volume{Tags: map[string]string{cloud.TagPool: pool + "-2", cloud.TagOrdinal: "0"}})
	ec2.SetVolumeTimes(fakeec2.VolumeTimes{Delete: time.Hour})
	ec2.DeleteVolume(addDataVolume(ec2, 5, fakeec2.Volume{}))
	ec2.SetPaging(2, true)

	listed := lo.Map(dataVolumes(t, volumes), func(v cloud.Volume, _ int) string { return v.ID })

	assert.Equal(t, slices.Sorted(slices.Values(want)), listed)
}

func TestAListingThatIsNotWholeIsAnError(t *testing.T) {
	withoutList := func(xml string) string {
		return regexp.MustCompile(`<volumeSet>.*</volumeSet>`).ReplaceAllString(xml, "")
	}
	for name, fault := range map[string]fakeec2.Fault{
		"a later page fails":       {Skip: 1, Code: "InvalidPaginationToken"},
		"the reply lacks the list": {Rewrite: withoutList},
	} {
		t.Run(name, func(t *testing.T) {
			ec2, _, volumes := setUpStateful(t)
			addDataVolume(ec2, 0, fakeec2.Volume{})
			addDataVolume(ec2, 1, fakeec2.Volume{})
			ec2.SetPaging(1, false)
			ec2.Inject(fault)

			listed, err := volumes.List(t.Context(), pool)

			require.Error(t, err)
			assert.Empty(t, listed)
		})
	}
}

func TestAnAttachmentIsCompleteOnlyWhileTheInstanceCanUseIt(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	ec2.SetVolumeTimes(fakeec2.VolumeTimes{Release: time.Hour})
	id := addDataVolume(ec2, 0, fakeec2.Volume{})
	first := addMember(ec2, fakeec2.Instance{})
	second := addMember(ec2, fakeec2.Instance{})
	assertAttachment := func(instance string, complete bool) {
		t.Helper()
		want := cloud.Attachment{Instance: instance, Complete: complete, Since: ec2.Volume(id).Attachment.Since.UTC()}
		assert.Equal(t, want, dataVolumes(t, volumes)[0].Attachment)
	}

	lift := ec2.HangAttachments()
	require.NoError(t, volumes.Attach(t.Context(), id, first, device))
	assertAttachment(first, false)
	lift()

	ec2.Terminate(first)
	assertAttachment(first, false)
	requireClass(t, cloud.Busy, volumes.Attach(t.Context(), id, second, device))

	ec2.ReleaseVolumes()
	assert.Zero(t, dataVolumes(t, volumes)[0].Attachment)
	require.NoError(t, volumes.Attach(t.Context(), id, second, device))
	assertAttachment(second, true)
}

func TestAnAttachmentSaysIfTheVolumeEndsWithItsInstance(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	member := addMember(ec2, fakeec2.Instance{})
	addDataVolume(ec2, 0, fakeec2.Volume{Attachment: fakeec2.Attachment{Instance: member, DeleteOnTermination: true}})

	assert.True(t, dataVolumes(t, volumes)[0].Attachment.EndsWithInstance)
}

func TestARefusedAttachmentHasItsClass(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	id := addDataVolume(ec2, 0, fakeec2.Volume{Zone: zoneA})
	member := addMember(ec2, fakeec2.Instance{Zone: zoneA})

	pending := addMember(ec2, fakeec2.Instance{State: fakeec2.Pending})
	requireClass(t, cloud.Busy, volumes.Attach(t.Context(), id, pending, device))
	inOtherZone := addMember(ec2, fakeec2.Instance{Zone: zoneB})
	requireClass(t, cloud.Configuration, volumes.Attach(t.Context(), id, inOtherZone, device))
	untaggedInstance := ec2.AddInstance(fakeec2.Instance{}).ID
	requireClass(t, cloud.Access, volumes.Attach(t.Context(), id, untaggedInstance, device))
	untaggedVolume := ec2.AddVolume(fakeec2.Volume{}).ID
	requireClass(t, cloud.Access, volumes.Attach(t.Context(), untaggedVolume, member, device))
}

func TestOnlyADataVolumeGrowsAndItNeverShrinks(t *testing.T) {
	ec2, _, volumes := setUpStateful(t)
	id := addDataVolume(ec2, 0, fakeec2.Volume{SizeGiB: 20})
	root := ec2.AddVolume(fakeec2.Volume{Tags: map[string]string{cloud.TagPool: pool}}).ID

	require.NoError(t, volumes.Grow(t.Context(), id, 30))
	requireClass(t, cloud.Configuration, volumes.Grow(t.Context(), id, 25))
	requireClass(t, cloud.Access, volumes.Grow(t.Context(), root, 30))
	assert.Equal(t, 30, dataVolumes(t, volumes)[0].SizeGiB)

	ec2.SetVolumeTimes(fakeec2.VolumeTimes{Resize: time.Hour})
	require.NoError(t, volumes.Grow(t.Context(), id, 40))
	requireClass(t, cloud.Busy, volumes.Grow(t.Context(), id, 40))
}

func TestADataVolumeTakesTags(t *testing.T) {
	ec2, client, volumes := setUpStateful(t)
	id := addDataVolume(ec2, 0, fakeec2.Volume{})

	require.NoError(t, client.Tag(t.Context(), []string{id}, cloud.Tags{{Key: cloud.TagAttachedTo, Value: "i-1"}}))

	assert.Equal(t, "i-1", dataVolumes(t, volumes)[0].Tags.Get(cloud.TagAttachedTo))
}
