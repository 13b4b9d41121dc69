package sim

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"aws-ec2/cloud"
)

// ebsAPI is EBS as cloud/awsec2 shows it to one process.
type ebsAPI struct{ *process }

func (e ebsAPI) List(ctx context.Context, pool string) (listing []cloud.Volume, err error) {
	err = e.read(ctx, call{"list volumes", "", ec2Down}, func(d *dice) error {
		// This listing lags by its own amount, so it can disagree with that of the instances.
		asOf := e.now.Add(-d.between(0, e.lag))
		for _, v := range e.disks {
			r, listed := v.listedAt(asOf)
			if listed && r.Tags.Get(cloud.TagPool) == pool && ordinalIn(r.Tags) != noOrdinal {
				listing = append(listing, r)
			}
		}
		return e.failsDuring(volumesUnlisted)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listing, func(a, b cloud.Volume) int { return cmp.Compare(a.ID, b.ID) })
	return listing, nil
}

func (e ebsAPI) Create(ctx context.Context, request cloud.NewVolume) error {
	return e.write(ctx, call{"create a volume", request.Token, ec2Down}, func() error {
		first := e.creations[request.Token]
		switch {
		case first == nil:
			v := e.createDisk(request)
			e.creations[request.Token] = &creation{request, v}
			e.tell("%s creates %s for ordinal %d", e.process, v.ID, ordinalIn(v.Tags))
			e.judgeCreation(v)
		case reflect.DeepEqual(first.request, request) && !first.disk.gone:
			e.tell("%s has the creation of %s replayed", e.process, first.disk.ID)
			e.seen["creation replayed"]++
		default:
			e.tell("%s finds the token of %s taken", e.process, first.disk.ID)
			return ec2Error(cloud.TokenInUse, "IdempotentParameterMismatch")
		}
		return nil
	})
}

// known returns a volume, or nil if it is gone. It also returns nil if the volume is so new that the part of EC2 which
// takes the call has not heard of it.
func (e ebsAPI) known(id string) *disk {
	v := e.disk(id)
	if v == nil || v.gone {
		return nil
	}
	lag := e.dice("too new", id).between(0, e.lag)
	_, listed := v.listedAt(e.now.Add(-lag))
	if !listed {
		return nil
	}
	return v
}

func (e ebsAPI) Attach(ctx context.Context, volumeID, instanceID, _ string) error {
	return e.write(ctx, call{"attach", volumeID, ec2Down}, func() error {
		e.judgeForeignWrite("attaches a volume to", []string{instanceID})
		v := e.known(volumeID)
		i := e.instance(instanceID)
		if err := e.errorFor(v, i); err != nil {
			e.tell("%s may not attach %s to %s: %v", e.process, volumeID, instanceID, err)
			e.seen["attachment refused: "+cloud.AsError(err).Code]++
			return err
		}
		e.tell("%s attaches %s to %s", e.process, v.ID, i.ID)
		e.judgeOwnership("attaches a volume to", i)
		e.judgeAttachment(v, i)
		e.attachDisk(v, i)
		return nil
	})
}

// errorFor returns the error with which EC2 refuses an attachment, or nil.
func (e ebsAPI) errorFor(v *disk, i *instance) error {
	switch {
	case e.suffers(attachDenied):
		return ec2Error(cloud.Access, cloud.CodeUnauthorized)
	case v == nil:
		return errNoVolume
	case i == nil || ec2API(e).tooNew(i):
		return errNotFound
	case v.Zone != i.Zone:
		return ec2Error(cloud.Configuration, "InvalidVolume.ZoneMismatch")
	case v.holder != nil:
		return ec2Error(cloud.Busy, "VolumeInUse")
	case v.State != cloud.VolumeAvailable, i.State != cloud.Running && i.State != cloud.Stopped:
		return ec2Error(cloud.Busy, "IncorrectState")
	case i.disk != nil:
		return ec2Error(cloud.Configuration, "InvalidParameterValue")
	}
	return nil
}

func (e ebsAPI) Grow(ctx context.Context, volumeID string, sizeGiB int) error {
	return e.write(ctx, call{"grow", volumeID, ec2Down}, func() error {
		v := e.known(volumeID)
		switch {
		case v == nil:
			return errNoVolume
		case e.now.Before(v.optimized):
			return ec2Error(cloud.Busy, "IncorrectModificationState")
		case sizeGiB < v.SizeGiB:
			return ec2Error(cloud.Configuration, "InvalidParameterValue")
		default:
			e.tell("%s grows %s to %d GiB", e.process, v.ID, sizeGiB)
			e.judgeResize(v, sizeGiB)
			e.growDisk(v, sizeGiB)
			return nil
		}
	})
}

// tag is the part of CreateTags that is for data volumes.
func (e ebsAPI) tag(ids []string, tags cloud.Tags) error {
	disks := filter(e.disks, func(v *disk) bool { return slices.Contains(ids, v.ID) })
	if slices.ContainsFunc(disks, func(v *disk) bool { return e.known(v.ID) == nil }) {
		return errNoVolume
	}
	for _, v := range disks {
		e.tell("%s tags %s %v", e.process, v.ID, tags)
		e.judgeVolumeTags(v, tags)
		v.Tags = v.Tags.With(tags...)
		e.publishDisk(v)
	}
	return nil
}
