package fakeec2

import (
	"cmp"
	"maps"
	"time"
)

const (
	rootDevice  = "/dev/xvda"
	rootSizeGiB = 8
)

// volumeRecord is a volume as it is, and as reads show it.
type volumeRecord struct {
	Volume
	root bool
	// shown is nil until reads know of the volume. lagging are the later views, which reads do not show yet.
	shown   *volumeView
	lagging []*volumeView

	resizing bool
	// resized is when each change of its size began.
	resized []time.Time
}

// volumeView is a volume as it once was.
type volumeView struct {
	Volume
	from time.Time
}

type volumeStore struct {
	volumes      []*volumeRecord
	volumeByID   map[string]*volumeRecord
	volumeTokens map[string]volumeToken
	volumeTimes  VolumeTimes
	hangs        rules[bool]
}

func newVolumeStore() volumeStore {
	return volumeStore{
		volumeByID:   map[string]*volumeRecord{},
		volumeTokens: map[string]volumeToken{},
		volumeTimes:  DefaultVolumeTimes(),
	}
}

func (st *volumeStore) volumeRecord(id string) *volumeRecord {
	vol, ok := st.volumeByID[id]
	if !ok {
		panic("fakeec2: no volume " + id)
	}
	return vol
}

// listedVolume returns the volume with that ID if it exists and reads know of it, or nil.
func (st *volumeStore) listedVolume(id string) *volumeRecord {
	vol := st.volumeByID[id]
	if vol == nil || vol.State == Deleted || vol.visible(time.Now()) == nil {
		return nil
	}
	return vol
}

// visible returns what a read at that time shows, or nil.
func (vol *volumeRecord) visible(now time.Time) *volumeView {
	for len(vol.lagging) > 0 && !vol.lagging[0].from.After(now) {
		vol.shown = vol.lagging[0]
		vol.lagging = vol.lagging[1:]
	}
	if vol.shown == nil || vol.shown.State == Deleted {
		return nil
	}
	return vol.shown
}

func (s *Server) publishVolume(vol *volumeRecord) {
	now := time.Now()
	vol.lagging = append(vol.lagging, &volumeView{Volume: vol.clone(), from: now.Add(s.readLag)})
	vol.visible(now)
}

func (s *Server) setState(vol *volumeRecord, state string) {
	vol.State = state
	s.publishVolume(vol)
}

func (s *Server) addVolume(v Volume) *volumeRecord {
	v.ID = cmp.Or(v.ID, s.newID("vol"))
	v.Created = cmp.Or(v.Created, launchTime())
	v.Tags = merge(v.Tags, nil)
	vol := &volumeRecord{Volume: v}
	s.volumes = append(s.volumes, vol)
	s.volumeByID[vol.ID] = vol
	s.publishVolume(vol)
	return vol
}

// addRoot makes the volume that an instance boots from, and returns its ID.
func (s *Server) addRoot(in Instance, tags map[string]string) string {
	attachment := Attachment{
		Instance:            in.ID,
		Device:              rootDevice,
		State:               Attached,
		Since:               in.Launched,
		DeleteOnTermination: true,
	}
	vol := s.addVolume(Volume{
		Zone:       in.Zone,
		State:      InUse,
		Type:       "gp3",
		SizeGiB:    rootSizeGiB,
		Tags:       tags,
		Attachment: attachment,
	})
	vol.root = true
	return vol.ID
}

func (s *Server) beginAttachment(vol *volumeRecord, attachment Attachment) {
	attachment.State = Attaching
	attachment.Since = cmp.Or(attachment.Since, launchTime())
	vol.Attachment = attachment
	s.setState(vol, InUse)
	s.showOnInstance(vol)
}

// completeAttachment does nothing if the instance has begun to end by now.
func (s *Server) completeAttachment(vol *volumeRecord) {
	rec := s.byID[vol.Attachment.Instance]
	if vol.Attachment.State != Attaching || rec == nil || !rec.Live() {
		return
	}
	vol.Attachment.State = Attached
	s.publishVolume(vol)
	s.showOnInstance(vol)
	s.queueHook(s.options.OnAttach, rec)
}

// showOnInstance copies a data volume's attachment to its instance. Earlier views keep their own map.
func (s *Server) showOnInstance(vol *volumeRecord) {
	rec := s.instanceRecord(vol.Attachment.Instance)
	attachments := map[string]Attachment{}
	maps.Copy(attachments, rec.Attachments)
	attachments[vol.ID] = vol.Attachment
	rec.Attachments = attachments
	s.publish(rec)
}

// giveUpVolumes deletes the volumes that end with a terminated instance, and begins to release the others.
func (s *Server) giveUpVolumes(rec *instanceRecord) {
	for _, id := range rec.Volumes {
		s.giveUp(s.volumeRecord(id))
	}
	for id := range rec.Attachments {
		s.giveUp(s.volumeRecord(id))
	}
	rec.Attachments = nil
}

func (s *Server) giveUp(vol *volumeRecord) {
	if vol.Attachment.DeleteOnTermination {
		vol.Attachment = Attachment{}
		s.setState(vol, Deleted)
		return
	}
	vol.Attachment.State = Detaching
	s.publishVolume(vol)
	ended := vol.Attachment.Instance
	s.after(s.volumeTimes.Release, func() {
		if vol.Attachment.Instance == ended {
			s.release(vol)
		}
	})
}

// release makes a volume available, if its instance has ended.
func (s *Server) release(vol *volumeRecord) {
	if vol.Attachment.State == Detaching {
		vol.Attachment = Attachment{}
		s.setState(vol, Available)
	}
}
