package fakeec2_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	zoneA = "us-east-1a"
	zoneB = "us-east-1b"
)

// region is a stand-in, and the SDK's own client for it.
type region struct {
	*fakeec2.Server
	t   *testing.T
	sdk *ec2.Client
}

func newRegion(t *testing.T, options fakeec2.Options) region {
	server := fakeec2.Start(options)
	t.Cleanup(server.Close)
	sdk := ec2.New(ec2.Options{
		Region:       server.Region(),
		BaseEndpoint: aws.String(server.URL()),
		Credentials:  credentials.NewStaticCredentialsProvider("AKIATEST", "secret", ""),
	})
	return region{server, t, sdk}
}

// newInstantRegion returns one in which a volume's changes take no time.
func newInstantRegion(t *testing.T) region {
	r := newRegion(t, fakeec2.Options{})
	r.SetVolumeTimes(fakeec2.VolumeTimes{})
	return r
}

// code returns the code of a call's error, or "" if it passed.
func code[Output any](_ Output, err error) string {
	if err == nil {
		return ""
	}
	if reported, ok := errors.AsType[smithy.APIError](err); ok {
		return reported.ErrorCode()
	}
	return err.Error()
}

func creation(token string) *ec2.CreateVolumeInput {
	return &ec2.CreateVolumeInput{ClientToken: &token, AvailabilityZone: aws.String(zoneA), Size: aws.Int32(10)}
}

func (r region) create(input *ec2.CreateVolumeInput) *ec2.CreateVolumeOutput {
	r.t.Helper()
	out, err := r.sdk.CreateVolume(r.t.Context(), input)
	require.NoError(r.t, err)
	return out
}

func (r region) attach(volumeID, instanceID, device string) string {
	input := &ec2.AttachVolumeInput{VolumeId: &volumeID, InstanceId: &instanceID, Device: &device}
	return code(r.sdk.AttachVolume(r.t.Context(), input))
}

func (r region) resize(volumeID string, sizeGiB int32) string {
	return code(r.sdk.ModifyVolume(r.t.Context(), &ec2.ModifyVolumeInput{VolumeId: &volumeID, Size: &sizeGiB}))
}

// listed returns the IDs of the volumes that pass the filters, which are names and values in turn.
func (r region) listed(pairs ...string) (ids []string) {
	r.t.Helper()
	input := &ec2.DescribeVolumesInput{MaxResults: aws.Int32(5)}
	for _, pair := range lo.Chunk(pairs, 2) {
		input.Filters = append(input.Filters, types.Filter{Name: &pair[0], Values: pair[1:]})
	}
	pages := ec2.NewDescribeVolumesPaginator(r.sdk, input)
	for pages.HasMorePages() {
		page, err := pages.NextPage(r.t.Context())
		require.NoError(r.t, err)
		for _, v := range page.Volumes {
			ids = append(ids, *v.VolumeId)
		}
	}
	return ids
}

func TestANewVolumeIsCreatingAndThenAvailable(t *testing.T) {
	r := newRegion(t, fakeec2.Options{})

	made := r.create(creation("first"))

	assert.Equal(t, types.VolumeStateCreating, made.State)
	assert.Equal(t, types.VolumeTypeGp2, made.VolumeType, "the default type")
	rig.Wait(t, "the volume to be available", func() bool { return len(r.listed("status", fakeec2.Available)) == 1 })
}

func TestATokenMakesOneVolume(t *testing.T) {
	r := newInstantRegion(t)
	first := r.create(creation("token"))
	larger := creation("token")
	larger.Size = aws.Int32(20)

	assert.Equal(t, first.VolumeId, r.create(creation("token")).VolumeId)
	assert.Equal(t, "IdempotentParameterMismatch", code(r.sdk.CreateVolume(t.Context(), larger)))
	assert.Len(t, r.DataVolumes(), 1)

	r.DeleteVolume(*first.VolumeId)
	assert.Equal(t, "IdempotentParameterMismatch", code(r.sdk.CreateVolume(t.Context(), creation("token"))))
	assert.Empty(t, r.listed())
}

func TestACreationThatIsRefusedMakesNothing(t *testing.T) {
	r := newInstantRegion(t)
	unknownZone := "us-east-1z"
	for want, edit := range map[string]func(*ec2.CreateVolumeInput){
		"DryRunOperation":             func(in *ec2.CreateVolumeInput) { in.DryRun = aws.Bool(true) },
		"InvalidZone.NotFound":        func(in *ec2.CreateVolumeInput) { in.AvailabilityZone = &unknownZone },
		"InvalidParameterValue":       func(in *ec2.CreateVolumeInput) { in.VolumeType = types.VolumeTypeSt1 },
		"InvalidParameterCombination": func(in *ec2.CreateVolumeInput) { in.VolumeType = types.VolumeTypeIo2 },
		"InvalidParameterDependency":  func(in *ec2.CreateVolumeInput) { in.KmsKeyId = aws.String("key") },
	} {
		input := creation(want)
		edit(input)
		assert.Equal(t, want, code(r.sdk.CreateVolume(t.Context(), input)))
	}
	assert.Empty(t, r.DataVolumes())
}

// allowing returns an IAM policy that allows each action on its resource. They are given in turn.
func allowing(pairs ...string) [][]byte {
	return lo.Map(lo.Chunk(pairs, 2), func(pair []string, _ int) []byte {
		const policy = `{"Statement": [{"Effect": "Allow", "Action": [%q], "Resource": [%q]}]}`
		return fmt.Appendf(nil, policy, pair[0], pair[1])
	})
}

func TestAVolumeWithADeniedKeyIsAcceptedAndVanishes(t *testing.T) {
	r := newInstantRegion(t)
	r.EnforcePolicies(allowing("ec2:*", "*", "kms:*", "*:key/allowed")...)
	encrypted := func(key string) string {
		input := creation(key)
		input.Encrypted = aws.Bool(true)
		input.KmsKeyId = aws.String("arn:aws:kms:us-east-1:123456789012:key/" + key)
		return *r.create(input).VolumeId
	}

	kept := encrypted("allowed")
	encrypted("denied")

	assert.Equal(t, []string{kept}, r.listed())
}

func TestTheListingOfVolumesFiltersPagesAndLags(t *testing.T) {
	r := newInstantRegion(t)
	instance := r.AddInstance(fakeec2.Instance{})
	tagged := lo.Times(7, func(int) string {
		return r.AddVolume(fakeec2.Volume{Zone: zoneB, Tags: map[string]string{"team": "data"}}).ID
	})

	assert.ElementsMatch(t, append(instance.Volumes, tagged...), r.listed(), "a root volume is listed too")
	assert.Len(t, r.Calls("DescribeVolumes"), 2, "pages")
	assert.ElementsMatch(t, tagged, r.listed("tag:team", "data", "availability-zone", zoneB))
	assert.Equal(t, instance.Volumes, r.listed("attachment.instance-id", instance.ID))

	r.SetReadLag(time.Hour)
	late := r.AddVolume(fakeec2.Volume{Tags: map[string]string{"owner": "ann"}}).ID
	owner := types.Tag{Key: aws.String("owner"), Value: aws.String("bob")}
	_, err := r.sdk.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: tagged[:1], Tags: []types.Tag{owner}})
	require.NoError(t, err)
	assert.Empty(t, r.listed("tag-key", "owner"))
	assert.Equal(t, "InvalidVolume.NotFound", r.attach(late, instance.ID, "/dev/sdf"))

	r.CatchUp()
	assert.ElementsMatch(t, []string{late, tagged[0]}, r.listed("tag-key", "owner"))
}

func TestAnAttachmentIsRefusedAsEC2RefusesIt(t *testing.T) {
	r := newInstantRegion(t)
	running := r.AddInstance(fakeec2.Instance{Zone: zoneA}).ID
	inUse := r.AddVolume(fakeec2.Volume{Attachment: fakeec2.Attachment{Instance: running, Device: "/dev/sdf"}}).ID
	free := r.AddVolume(fakeec2.Volume{Zone: zoneA}).ID
	instanceIn := func(zone, state string) string {
		return r.AddInstance(fakeec2.Instance{Zone: zone, State: state}).ID
	}

	assert.Equal(t, "InvalidVolume.ZoneMismatch", r.attach(free, instanceIn(zoneB, fakeec2.Running), "/dev/sdf"))
	assert.Equal(t, "VolumeInUse", r.attach(inUse, instanceIn(zoneA, fakeec2.Running), "/dev/sdf"))
	assert.Equal(t, "VolumeInUse", r.attach(inUse, running, "/dev/sdf"), "the same call again")
	assert.Equal(t, "IncorrectState", r.attach(free, instanceIn(zoneA, fakeec2.Pending), "/dev/sdf"))
	assert.Equal(t, "IncorrectState", r.attach(free, instanceIn(zoneA, fakeec2.Terminated), "/dev/sdf"))
	creating := r.AddVolume(fakeec2.Volume{State: fakeec2.Creating}).ID
	assert.Equal(t, "IncorrectState", r.attach(creating, running, "/dev/sdg"))
	assert.Equal(t, "InvalidParameterValue", r.attach(free, running, "/dev/sdf"), "a name that is taken")
	assert.Equal(t, "InvalidParameterValue", r.attach(free, running, "/dev/nvme1n1"))
	assert.Equal(t, fakeec2.Available, r.Volume(free).State)

	assert.Empty(t, r.attach(free, running, "/dev/sdg"))
	assert.Equal(t, fakeec2.Attached, r.Instance(running).Attachments[free].State)
}

func TestAnAttachmentNeedsARightOnBothResources(t *testing.T) {
	r := newInstantRegion(t)
	instance := r.AddInstance(fakeec2.Instance{}).ID
	volume := r.AddVolume(fakeec2.Volume{}).ID

	for _, only := range []string{"*:volume/*", "*:instance/*"} {
		r.EnforcePolicies(allowing("ec2:AttachVolume", only)...)
		assert.Equal(t, "UnauthorizedOperation", r.attach(volume, instance, "/dev/sdf"), only)
	}
	r.EnforcePolicies(allowing("ec2:AttachVolume", "*:volume/*", "ec2:AttachVolume", "*:instance/*")...)
	assert.Empty(t, r.attach(volume, instance, "/dev/sdf"))
}

func TestAVolumeOutlivesItsInstanceAndTakesMinutesToBeReleased(t *testing.T) {
	r := newRegion(t, fakeec2.Options{})
	old := r.AddInstance(fakeec2.Instance{})
	successor := r.AddInstance(fakeec2.Instance{})
	volume := r.AddVolume(fakeec2.Volume{Attachment: fakeec2.Attachment{Instance: old.ID}}).ID
	ephemeral := fakeec2.Attachment{Instance: old.ID, Device: "/dev/sdg", DeleteOnTermination: true}
	r.AddVolume(fakeec2.Volume{Attachment: ephemeral})

	r.Terminate(old.ID)

	assert.ElementsMatch(t, append(successor.Volumes, volume), r.listed(), "the others ended with the instance")
	assert.Equal(t, "VolumeInUse", r.attach(volume, successor.ID, "/dev/sdf"))
	r.ReleaseVolumes()
	assert.Empty(t, r.attach(volume, successor.ID, "/dev/sdf"))
}

func TestAnAttachmentThatHangsEndsWithItsInstance(t *testing.T) {
	var attached []string
	r := newRegion(t, fakeec2.Options{OnAttach: func(i fakeec2.Instance) { attached = append(attached, i.ID) }})
	r.SetVolumeTimes(fakeec2.VolumeTimes{})
	first := r.AddInstance(fakeec2.Instance{}).ID
	second := r.AddInstance(fakeec2.Instance{}).ID
	volume := r.AddVolume(fakeec2.Volume{}).ID

	lift := r.HangAttachments()
	require.Empty(t, r.attach(volume, first, "/dev/sdf"))
	lift()
	assert.Equal(t, fakeec2.Attaching, r.Volume(volume).Attachment.State)
	assert.Panics(t, func() { r.DeleteVolume(volume) })

	r.Terminate(first)
	require.Empty(t, r.attach(volume, second, "/dev/sdf"))
	r.Settle()
	assert.Equal(t, []string{second}, attached)
}

func TestAVolumeOnlyGrows(t *testing.T) {
	r := newInstantRegion(t)
	volume := r.AddVolume(fakeec2.Volume{SizeGiB: 10}).ID
	slow := r.AddVolume(fakeec2.Volume{SizeGiB: 10}).ID

	assert.Equal(t, "InvalidParameterValue", r.resize(volume, 9))
	for size := range int32(4) {
		assert.Empty(t, r.resize(volume, 11+size))
	}
	assert.Equal(t, "VolumeModificationRateExceeded", r.resize(volume, 15))
	assert.Equal(t, 14, r.Volume(volume).SizeGiB)

	r.SetVolumeTimes(fakeec2.VolumeTimes{Resize: time.Hour})
	assert.Empty(t, r.resize(slow, 20))
	assert.Equal(t, "IncorrectModificationState", r.resize(slow, 30))
	assert.Equal(t, 10, r.Volume(slow).SizeGiB)
}
