package fakeec2

import (
	"cmp"
	"maps"
	"strconv"
	"time"
)

var byUser = Reason{"Client.UserInitiatedShutdown", "User initiated shutdown"}

// machine is an instance as it is, and as reads show it.
type machine struct {
	Instance
	// shown is nil until reads know of the instance. Each of lagging follows it in turn.
	shown   *view
	lagging []*view

	spotStatus spotStatus
	events     []Event
	// impaired is since when each kind of status check has failed.
	impaired  map[string]time.Time
	readsTags bool
}

// view is an instance as it once was.
type view struct {
	Instance
	from     time.Time
	rendered markup
}

type machines struct {
	all  []*machine
	byID map[string]*machine

	readLag, bootTime, shutdownTime time.Duration
	dropsTags                       bool
}

// DropTagsAtTermination has later instances lose their tags as soon as they are terminated.
func (s *Server) DropTagsAtTermination() {
	defer s.lock()()
	s.dropsTags = true
}

// SetReadLag makes each later change to an instance or a volume, tags included, take
// that long to show. Until a new one shows, calls that name it do not find it.
func (s *Server) SetReadLag(lag time.Duration) {
	defer s.lock()()
	s.readLag = lag
}

// CatchUp makes reads show every change so far.
func (s *Server) CatchUp() {
	defer s.lock()()
	for _, m := range s.all {
		m.visible(time.Now().AddDate(1, 0, 0))
	}
	for _, d := range s.disks {
		d.visible(time.Now().AddDate(1, 0, 0))
	}
}

// SetTransitionTimes sets how long later instances stay pending and shutting
// down. Both start at 0.
func (s *Server) SetTransitionTimes(boot, shutdown time.Duration) {
	defer s.lock()()
	s.bootTime, s.shutdownTime = boot, shutdown
}

func (ms *machines) machine(id string) *machine {
	m, ok := ms.byID[id]
	if !ok {
		panic("fakeec2: no instance " + id)
	}
	return m
}

func (ms *machines) publish(m *machine) {
	now := time.Now()
	m.lagging = append(m.lagging, &view{Instance: m.clone(), from: now.Add(ms.readLag)})
	m.visible(now)
}

// visible returns what a read at that time shows, or nil.
func (m *machine) visible(now time.Time) *view {
	for len(m.lagging) > 0 && !m.lagging[0].from.After(now) {
		m.shown, m.lagging = m.lagging[0], m.lagging[1:]
	}
	return m.shown
}

// listed returns the machine with that ID if reads know of it, or nil.
func (ms *machines) listed(id string) *machine {
	if m := ms.byID[id]; m != nil && m.visible(time.Now()) != nil {
		return m
	}
	return nil
}

// launchTime is the present in whole seconds, which is all that EC2 reports.
func launchTime() time.Time { return time.Now().Truncate(time.Second) }

// create fills in an instance from its template, and adds it.
func (s *Server) create(in Instance, source version, volumeTags map[string]string) *machine {
	in.ID, in.Market = cmp.Or(in.ID, s.newID("i")), cmp.Or(in.Market, OnDemand)
	in.Type, in.Image = cmp.Or(in.Type, source.Type), cmp.Or(in.Image, s.resolveImage(source.Image))
	in.Launched = cmp.Or(in.Launched, launchTime())
	in.Protected = in.Protected || source.DisableAPITermination
	in.StopProtected = in.StopProtected || source.DisableAPIStop
	in.Tags = merge(source.Tags["instance"], in.Tags)
	in.SecurityGroups = source.SecurityGroups
	if len(source.Interfaces) > 0 {
		in.SecurityGroups = source.Interfaces[0].SecurityGroups
	}
	if source.template != nil {
		in.Template, in.Version = source.name, source.number
		in.Tags["aws:ec2launchtemplate:id"] = source.id
		in.Tags["aws:ec2launchtemplate:version"] = strconv.FormatInt(source.number, 10)
	}
	in.Volumes = []string{s.addRoot(in, merge(source.Tags["volume"], volumeTags))}

	m := &machine{
		Instance:   in,
		readsTags:  source.MetadataTags,
		spotStatus: spotStatus{"active", "fulfilled", in.Launched},
	}
	s.all, s.byID[in.ID] = append(s.all, m), m
	m.State = Pending
	s.move(m, in.State, in.Reason)
	return m
}

func merge(base, over map[string]string) map[string]string {
	merged := make(map[string]string, len(base)+len(over))
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

// move changes an instance's state, and tells the hooks.
func (s *Server) move(m *machine, state string, reason Reason) {
	var hook func(Instance)
	switch {
	case m.State != Running && state == Running:
		hook = s.options.OnBoot
	case m.State == Running && state != Running:
		hook = s.options.OnStop
	}
	if state == Terminated {
		s.giveUpVolumes(m)
	}
	if m.State, m.Reason = state, reason; state == Terminated && s.dropsTags {
		m.Tags = map[string]string{}
	}
	s.publish(m)
	if hook != nil {
		instance := m.clone()
		s.hooks.add(func() { hook(instance) })
	}
}

// moveLater changes the state after a delay, unless something else has by then.
func (s *Server) moveLater(m *machine, delay time.Duration, state string, reason Reason) {
	from := m.State
	s.after(delay, func() {
		if m.State == from {
			s.move(m, state, reason)
		}
	})
}

// after runs change under the lock, which the caller holds: at once if delay is 0.
func (s *Server) after(delay time.Duration, change func()) {
	if delay == 0 {
		change()
		return
	}
	time.AfterFunc(delay, func() {
		defer s.lock()()
		change()
	})
}

func (s *Server) terminate(m *machine, reason Reason) {
	if !m.Live() {
		return
	}
	if m.spotStatus.state == "active" {
		m.spotStatus = spotStatus{"closed", "instance-terminated-by-user", time.Now()}
	}
	s.move(m, ShuttingDown, reason)
	s.moveLater(m, s.shutdownTime, Terminated, reason)
}
