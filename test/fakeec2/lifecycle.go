package fakeec2

import (
	"cmp"
	"maps"
	"strconv"
	"time"
)

var byUser = Reason{"Client.UserInitiatedShutdown", "User initiated shutdown"}

// instanceRecord is an instance as it is, and as reads show it.
type instanceRecord struct {
	Instance
	// shown is nil until reads know of the instance. lagging are the later views, which reads do not show yet.
	shown   *view
	lagging []*view

	spotStatus spotStatus
	events     []Event
	// impaired is when each kind of status check began to fail.
	impaired map[string]time.Time
	// readsTags is true if the metadata service gives the instance its tags.
	readsTags bool
}

// view is an instance as it once was.
type view struct {
	Instance
	from     time.Time
	rendered markup
}

type instanceStore struct {
	all  []*instanceRecord
	byID map[string]*instanceRecord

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
	afterAnyLag := time.Now().AddDate(1, 0, 0)
	for _, rec := range s.all {
		rec.visible(afterAnyLag)
	}
	for _, vol := range s.volumes {
		vol.visible(afterAnyLag)
	}
}

// SetTransitionTimes sets how long later instances stay pending and shutting
// down. Both start at 0.
func (s *Server) SetTransitionTimes(boot, shutdown time.Duration) {
	defer s.lock()()
	s.bootTime, s.shutdownTime = boot, shutdown
}

func (st *instanceStore) instanceRecord(id string) *instanceRecord {
	rec, ok := st.byID[id]
	if !ok {
		panic("fakeec2: no instance " + id)
	}
	return rec
}

// publish has reads show the instance as it is now, once the read lag has passed.
func (st *instanceStore) publish(rec *instanceRecord) {
	now := time.Now()
	rec.lagging = append(rec.lagging, &view{Instance: rec.clone(), from: now.Add(st.readLag)})
	rec.visible(now)
}

// visible returns what a read at that time shows, or nil.
func (rec *instanceRecord) visible(now time.Time) *view {
	for len(rec.lagging) > 0 && !rec.lagging[0].from.After(now) {
		rec.shown = rec.lagging[0]
		rec.lagging = rec.lagging[1:]
	}
	return rec.shown
}

// listed returns the instance with that ID if reads know of it, or nil.
func (st *instanceStore) listed(id string) *instanceRecord {
	rec := st.byID[id]
	if rec != nil && rec.visible(time.Now()) != nil {
		return rec
	}
	return nil
}

// launchTime is the present in whole seconds, which is all that EC2 reports.
func launchTime() time.Time { return time.Now().Truncate(time.Second) }

// create fills in an instance from its template, and adds it.
func (s *Server) create(in Instance, source version, volumeTags map[string]string) *instanceRecord {
	in.ID = cmp.Or(in.ID, s.newID("i"))
	in.Market = cmp.Or(in.Market, OnDemand)
	in.Type = cmp.Or(in.Type, source.Type)
	in.Image = cmp.Or(in.Image, s.resolveImage(source.Image))
	in.Launched = cmp.Or(in.Launched, launchTime())
	in.Protected = in.Protected || source.DisableAPITermination
	in.StopProtected = in.StopProtected || source.DisableAPIStop
	in.Tags = merge(source.Tags["instance"], in.Tags)
	in.SecurityGroups = source.SecurityGroups
	if len(source.Interfaces) > 0 {
		in.SecurityGroups = source.Interfaces[0].SecurityGroups
	}
	if source.template != nil {
		in.Template = source.name
		in.Version = source.number
		in.Tags["aws:ec2launchtemplate:id"] = source.id
		in.Tags["aws:ec2launchtemplate:version"] = strconv.FormatInt(source.number, 10)
	}
	in.Volumes = []string{s.addRoot(in, merge(source.Tags["volume"], volumeTags))}

	rec := &instanceRecord{
		Instance:   in,
		readsTags:  source.MetadataTags,
		spotStatus: spotStatus{"active", "fulfilled", in.Launched},
	}
	s.all, s.byID[in.ID] = append(s.all, rec), rec
	rec.State = Pending
	s.move(rec, in.State, in.Reason)
	return rec
}

func merge(base, over map[string]string) map[string]string {
	merged := make(map[string]string, len(base)+len(over))
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

// move changes an instance's state, and tells the hooks.
func (s *Server) move(rec *instanceRecord, state string, reason Reason) {
	var hook func(Instance)
	switch {
	case rec.State != Running && state == Running:
		hook = s.options.OnBoot
	case rec.State == Running && state != Running:
		hook = s.options.OnStop
	}
	if state == Terminated {
		s.giveUpVolumes(rec)
	}
	rec.State, rec.Reason = state, reason
	if state == Terminated && s.dropsTags {
		rec.Tags = map[string]string{}
	}
	s.publish(rec)
	s.queueHook(hook, rec)
}

// queueHook has a hook of the Options called with the instance as it is now. The hook may be nil.
func (s *Server) queueHook(hook func(Instance), rec *instanceRecord) {
	if hook != nil {
		instance := rec.clone()
		s.hooks.add(func() { hook(instance) })
	}
}

// moveLater changes the state after a delay, unless something else has by then.
func (s *Server) moveLater(rec *instanceRecord, delay time.Duration, state string, reason Reason) {
	from := rec.State
	s.after(delay, func() {
		if rec.State == from {
			s.move(rec, state, reason)
		}
	})
}

// after runs change under the lock, once the delay has passed. The caller holds the lock, so with no delay
// change runs at once.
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

func (s *Server) terminate(rec *instanceRecord, reason Reason) {
	if !rec.Live() {
		return
	}
	if rec.spotStatus.state == "active" {
		rec.spotStatus = spotStatus{"closed", "instance-terminated-by-user", time.Now()}
	}
	s.move(rec, ShuttingDown, reason)
	s.moveLater(rec, s.shutdownTime, Terminated, reason)
}

// boot takes a pending instance to running, or terminates it if its launch is to fail.
func (s *Server) boot(rec *instanceRecord, source version) {
	if !s.canUseKey(source.KMSKey) {
		reason := Reason{"Client.InternalError", "Client.InternalError: Client error on launch"}
		s.moveLater(rec, s.bootTime, Terminated, reason)
		return
	}
	for _, failure := range s.bootFailures {
		if failure.covers(rec.where()) {
			s.moveLater(rec, s.bootTime, Terminated, failure.reason)
			return
		}
	}
	s.moveLater(rec, s.bootTime, Running, Reason{})
}
