package fakeec2

import (
	"cmp"
	"maps"
	"time"
)

// The states of a volume.
const (
	Creating  = "creating"
	Available = "available"
	InUse     = "in-use"
	Deleting  = "deleting"
	Deleted   = "deleted"
)

// The states of an attachment.
const (
	Attaching = "attaching"
	Attached  = "attached"
	Detaching = "detaching"
)

// Volume is a copy of what is true of a volume, which reads may not show yet.
type Volume struct {
	ID, Zone, State, Type     string
	SizeGiB, IOPS, Throughput int
	Encrypted                 bool
	KMSKey                    string
	Created                   time.Time
	Tags                      map[string]string
	// Attachment is zero unless the volume is in use.
	Attachment Attachment
}

// Attachment ties a volume to an instance.
type Attachment struct {
	Instance, Device, State string
	Since                   time.Time
	DeleteOnTermination     bool
}

func (v Volume) clone() Volume {
	v.Tags = maps.Clone(v.Tags)
	return v
}

// VolumeTimes say how long each change to a data volume takes.
type VolumeTimes struct {
	Create, Attach, Resize, Delete time.Duration
	// Release runs from the end of an instance until its volume is available.
	Release time.Duration
}

// DefaultVolumeTimes are those that a Server starts with. A release takes minutes, as it can on EC2.
func DefaultVolumeTimes() VolumeTimes {
	const moment = 200 * time.Millisecond
	return VolumeTimes{Create: moment, Attach: moment, Resize: moment, Delete: moment, Release: 3 * time.Minute}
}

// SetVolumeTimes sets how long later changes take.
func (s *Server) SetVolumeTimes(times VolumeTimes) {
	defer s.lock()()
	s.volumeTimes = times
}

// ReleaseVolumes skips the rest of the wait for each volume whose instance has ended.
func (s *Server) ReleaseVolumes() {
	defer s.lock()()
	for _, vol := range s.volumes {
		s.release(vol)
	}
}

// HangAttachments has later attachments never complete. An attachment that hangs goes on hanging after lift.
func (s *Server) HangAttachments() (lift func()) { return s.hangs.add(s, true) }

// AddVolume makes a data volume at once, and returns it. Every field is optional. If its
// Attachment names an instance, the volume is made in that instance's zone and attached, which causes OnAttach.
func (s *Server) AddVolume(v Volume) Volume {
	defer s.lock()()
	attachment := v.Attachment
	v.Attachment = Attachment{}
	if attachment.Instance != "" {
		v.Zone = s.instanceRecord(attachment.Instance).Zone
	}
	v.Zone = cmp.Or(v.Zone, s.zones()[0])
	v.State = cmp.Or(v.State, Available)
	v.Type = cmp.Or(v.Type, "gp3")
	v.SizeGiB = cmp.Or(v.SizeGiB, rootSizeGiB)
	vol := s.addVolume(v)
	if attachment.Instance != "" {
		attachment.Device = cmp.Or(attachment.Device, "/dev/sdf")
		s.beginAttachment(vol, attachment)
		s.completeAttachment(vol)
	}
	return vol.clone()
}

// DeleteVolume deletes a volume as an operator would, who first waits for its release.
// It panics if the volume is attached to an instance that has not ended.
func (s *Server) DeleteVolume(id string) {
	defer s.lock()()
	vol := s.volumeRecord(id)
	s.release(vol)
	if vol.State == InUse {
		panic("fakeec2: " + id + " is attached to " + vol.Attachment.Instance)
	}
	s.setState(vol, Deleting)
	s.after(s.volumeTimes.Delete, func() { s.setState(vol, Deleted) })
}

// Volume returns one volume, even if it has been deleted.
func (s *Server) Volume(id string) Volume {
	defer s.lock()()
	return s.volumeRecord(id).clone()
}

// DataVolumes returns the volumes that exist and are no instance's root, oldest first.
func (s *Server) DataVolumes() []Volume {
	defer s.lock()()
	var volumes []Volume
	for _, vol := range s.volumes {
		if !vol.root && vol.State != Deleting && vol.State != Deleted {
			volumes = append(volumes, vol.clone())
		}
	}
	return volumes
}

// VolumeTags returns the tags of a volume.
func (s *Server) VolumeTags(id string) map[string]string { return s.Volume(id).Tags }

// TagVolume sets a tag as an operator would.
func (s *Server) TagVolume(id, key, value string) {
	s.editVolume(id, func(vol *volumeRecord) { vol.Tags[key] = value })
}

// UntagVolume removes a tag as an operator would.
func (s *Server) UntagVolume(id, key string) {
	s.editVolume(id, func(vol *volumeRecord) { delete(vol.Tags, key) })
}

func (s *Server) editVolume(id string, change func(*volumeRecord)) {
	defer s.lock()()
	vol := s.volumeRecord(id)
	change(vol)
	s.publishVolume(vol)
}
