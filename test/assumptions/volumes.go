package assumptions

import (
	"github.com/google/uuid"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

const device = "/dev/sdf"

var ofVolumes = []Assumption{
	{"a volume is listed with the tags, zone, type and size that it asked for", func(t *trial) {
		request := t.volumeRequest()
		t.NoError(t.volumes.CanCreate(t.ctx, request))
		v := t.available(request)
		t.Empty(v.Tags.Missing(request.Tags))
		t.Equal([]any{request.Zone, request.Type, request.SizeGiB}, []any{v.Zone, v.Type, v.SizeGiB})
	}},
	{"a volume's token makes nothing more, and is refused for another volume", func(t *trial) {
		request := t.volumeRequest()
		t.available(request)
		t.NoError(t.volumes.Create(t.ctx, request))
		request.SizeGiB++
		t.failsAs(cloud.TokenInUse, t.volumes.Create(t.ctx, request))
		t.Len(t.dataVolumes(), 1)
	}},
	{"an attachment that is sent again is refused as busy", func(t *trial) {
		id := t.available(t.volumeRequest()).ID
		instance := t.running(t.request())
		t.attach(id, instance)
		t.failsAs(cloud.Busy, t.volumes.Attach(t.ctx, id, instance, device))
	}},
	{"a termination keeps a data volume, and frees it for another instance", func(t *trial) {
		id := t.available(t.volumeRequest()).ID
		old := t.running(t.request())
		successor := t.running(t.request())
		t.attach(id, old)
		t.False(t.onlyVolume().Attachment.EndsWithInstance)
		t.terminate(old)
		t.until("the volume to be released", func() bool { return t.onlyVolume().State == cloud.VolumeAvailable })
		t.attach(id, successor)
	}},
	{"a volume in use grows, and the listing shows its new size", func(t *trial) {
		v := t.available(t.volumeRequest())
		t.attach(v.ID, t.running(t.request()))
		t.NoError(t.volumes.Grow(t.ctx, v.ID, v.SizeGiB+1))
		t.until("the size to show", func() bool { return t.onlyVolume().SizeGiB == v.SizeGiB+1 })
	}},
}

// volumeRequest returns the creation of the smallest volume in the zone of the tests' instances, under a new token.
func (t *trial) volumeRequest() cloud.NewVolume {
	launch := t.request()
	return cloud.NewVolume{
		VolumeSettings: cloud.VolumeSettings{SizeGiB: 1, Type: "gp3"},
		Token:          uuid.NewString(),
		Zone:           launch.Zone,
		Tags:           launch.Tags.With(cloud.Tag{Key: cloud.TagOrdinal, Value: "0"}),
	}
}

func (t *trial) dataVolumes() []cloud.Volume {
	volumes, err := t.volumes.List(t.ctx, t.pool)
	t.NoError(err)
	return volumes
}

// onlyVolume returns the zero Volume while the pool's listing is empty.
func (t *trial) onlyVolume() cloud.Volume { return lo.FirstOrEmpty(t.dataVolumes()) }

// available creates the pool's one volume, and waits until it can be attached.
func (t *trial) available(request cloud.NewVolume) cloud.Volume {
	t.NoError(t.volumes.Create(t.ctx, request))
	t.until("the volume to be available", func() bool { return t.onlyVolume().State == cloud.VolumeAvailable })
	return t.onlyVolume()
}

func (t *trial) attach(volumeID, instanceID string) {
	t.NoError(t.volumes.Attach(t.ctx, volumeID, instanceID, device))
	t.until("the attachment to be complete", func() bool {
		attachment := t.onlyVolume().Attachment
		return attachment.Instance == instanceID && attachment.Complete
	})
}
