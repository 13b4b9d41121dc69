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

// disk is a volume as it is, and as reads show it.
type disk struct {
	Volume
	root bool
	// shown is nil until reads know of the volume. Each of lagging follows it in turn.
	shown   *diskView
	lagging []*diskView

	resizing bool
	// resized is when each change of its size began.
	resized []time.Time
}

// diskView is a volume as it once was.
type diskView struct {
	Volume
	from time.Time
}

type storage struct {
	disks        []*disk
	diskByID     map[string]*disk
	volumeTokens map[string]volumeRecord
	volumeTimes  VolumeTimes
	hangs        rules[bool]
}

func newStorage() storage {
	return storage{
		diskByID:     map[string]*disk{},
		volumeTokens: map[string]volumeRecord{},
		volumeTimes:  DefaultVolumeTimes(),
	}
}

func (st *storage) disk(id string) *disk {
	d, ok := st.diskByID[id]
	if !ok {
		panic("fakeec2: no volume " + id)
	}
	return d
}

// listedDisk returns the volume with that ID if it exists and reads know of it, or nil.
func (st *storage) listedDisk(id string) *disk {
	d := st.diskByID[id]
	if d == nil || d.State == Deleted || d.visible(time.Now()) == nil {
		return nil
	}
	return d
}

// visible returns what a read at that time shows, or nil.
func (d *disk) visible(now time.Time) *diskView {
	for len(d.lagging) > 0 && !d.lagging[0].from.After(now) {
		d.shown, d.lagging = d.lagging[0], d.lagging[1:]
	}
	if d.shown == nil || d.shown.State == Deleted {
		return nil
	}
	return d.shown
}

func (s *Server) publishDisk(d *disk) {
	now := time.Now()
	d.lagging = append(d.lagging, &diskView{Volume: d.clone(), from: now.Add(s.readLag)})
	d.visible(now)
}

func (s *Server) setState(d *disk, state string) {
	d.State = state
	s.publishDisk(d)
}

func (s *Server) addDisk(v Volume) *disk {
	v.ID = cmp.Or(v.ID, s.newID("vol"))
	v.Created = cmp.Or(v.Created, launchTime())
	v.Tags = merge(v.Tags, nil)
	d := &disk{Volume: v}
	s.disks = append(s.disks, d)
	s.diskByID[d.ID] = d
	s.publishDisk(d)
	return d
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
	d := s.addDisk(
		Volume{Zone: in.Zone, State: InUse, Type: "gp3", SizeGiB: rootSizeGiB, Tags: tags, Attachment: attachment},
	)
	d.root = true
	return d.ID
}

func (s *Server) beginAttachment(d *disk, attachment Attachment) {
	attachment.State = Attaching
	attachment.Since = cmp.Or(attachment.Since, launchTime())
	d.Attachment = attachment
	s.setState(d, InUse)
	s.showOnInstance(d)
}

// completeAttachment does nothing if the instance has begun to end by now.
func (s *Server) completeAttachment(d *disk) {
	m := s.byID[d.Attachment.Instance]
	if d.Attachment.State != Attaching || m == nil || !m.Live() {
		return
	}
	d.Attachment.State = Attached
	s.publishDisk(d)
	s.showOnInstance(d)
	if hook := s.options.OnAttach; hook != nil {
		instance := m.clone()
		s.hooks.add(func() { hook(instance) })
	}
}

// showOnInstance copies a data volume's attachment to its instance. Earlier views keep their own map.
func (s *Server) showOnInstance(d *disk) {
	m := s.machine(d.Attachment.Instance)
	attachments := map[string]Attachment{}
	maps.Copy(attachments, m.Attachments)
	attachments[d.ID] = d.Attachment
	m.Attachments = attachments
	s.publish(m)
}

// giveUpVolumes deletes the volumes that end with a terminated instance, and begins to release the others.
func (s *Server) giveUpVolumes(m *machine) {
	for _, id := range m.Volumes {
		s.giveUp(s.disk(id))
	}
	for id := range m.Attachments {
		s.giveUp(s.disk(id))
	}
	m.Attachments = nil
}

func (s *Server) giveUp(d *disk) {
	if d.Attachment.DeleteOnTermination {
		d.Attachment = Attachment{}
		s.setState(d, Deleted)
		return
	}
	d.Attachment.State = Detaching
	s.publishDisk(d)
	ended := d.Attachment.Instance
	s.after(s.volumeTimes.Release, func() {
		if d.Attachment.Instance == ended {
			s.release(d)
		}
	})
}

// release makes a volume available, if its instance has ended.
func (s *Server) release(d *disk) {
	if d.Attachment.State == Detaching {
		d.Attachment = Attachment{}
		s.setState(d, Available)
	}
}
