package fakeec2

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
)

// The states of an instance.
const (
	Pending      = "pending"
	Running      = "running"
	ShuttingDown = "shutting-down"
	Terminated   = "terminated"
	Stopped      = "stopped"
)

// The markets.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
)

// Instance is a copy of what is true of an instance, which reads may not show yet.
type Instance struct {
	ID, Zone, Subnet, Type, Market, State string
	Launched                              time.Time
	// Template is the name of the launch template, or "" if there was none.
	Template string
	Version  int64
	Image    string
	// Address is the private IP address. Only an instance that a test adds has one.
	Address string

	Tags           map[string]string
	SecurityGroups []string
	// Volumes are the IDs of the volumes that the instance was launched with.
	Volumes []string
	// Attachments are the attachments of its data volumes, by the volume's ID.
	Attachments map[string]Attachment
	// Protected is DisableApiTermination, and StopProtected is DisableApiStop. Each fails a termination.
	Protected, StopProtected bool
	// Reservation is the ID of the capacity reservation that it runs in, or "".
	Reservation string
	// Reason says why the instance stopped or ended.
	Reason Reason
}

// Reason is an instance's StateReason.
type Reason struct{ Code, Message string }

// Live reports whether the instance is neither terminated nor about to be.
func (i Instance) Live() bool { return i.State != ShuttingDown && i.State != Terminated }

func (i Instance) where() Where { return Where{i.Zone, i.Subnet, i.Type, i.Market} }

func (i Instance) clone() Instance {
	i.Tags = maps.Clone(i.Tags)
	return i
}

// AddInstance starts an instance at once, whatever the limits, and returns it.
// Every field is optional; set Template to make it look launched from one. A
// running instance causes OnBoot.
func (s *Server) AddInstance(in Instance) Instance {
	defer s.lock()()
	for _, id := range s.subnetIDs() {
		zone := s.subnets[id].Zone
		if in.Subnet == "" && cmp.Or(in.Zone, zone) == zone {
			in.Subnet = id
		}
	}
	in.Zone = must(s.subnet(in.Subnet)).Zone
	in.State = cmp.Or(in.State, Running)
	source := version{TemplateData: DefaultTemplateData()}
	if in.Template != "" {
		t := s.named(in.Template)
		source = must(t.at(strconv.FormatInt(cmp.Or(in.Version, t.defaultVersion), 10)))
	}
	return s.create(in, source, nil).clone()
}

// Instances returns every instance that has not expired, oldest first.
func (s *Server) Instances() []Instance {
	defer s.lock()()
	instances := make([]Instance, len(s.all))
	for i, rec := range s.all {
		instances[i] = rec.clone()
	}
	return instances
}

// Live returns the instances that are not terminated or shutting down, oldest first.
func (s *Server) Live() []Instance {
	return slices.DeleteFunc(s.Instances(), func(i Instance) bool { return !i.Live() })
}

// Tally counts the live instances in each zone, in the order of Zones.
func (s *Server) Tally() []int {
	zones := s.Zones()
	tally := make([]int, len(zones))
	for _, instance := range s.Live() {
		tally[slices.Index(zones, instance.Zone)]++
	}
	return tally
}

// Instance returns one instance.
func (s *Server) Instance(id string) Instance {
	defer s.lock()()
	return s.instanceRecord(id).clone()
}

// Tag sets a tag as an operator would.
func (s *Server) Tag(id, key, value string) {
	s.edit(id, func(rec *instanceRecord) { rec.Tags[key] = value })
}

// Untag removes a tag as an operator would.
func (s *Server) Untag(id, key string) {
	s.edit(id, func(rec *instanceRecord) { delete(rec.Tags, key) })
}

// Protect sets or clears DisableApiTermination. Clearing it clears DisableApiStop too.
func (s *Server) Protect(id string, protected bool) {
	s.edit(id, func(rec *instanceRecord) {
		rec.Protected = protected
		rec.StopProtected = rec.StopProtected && protected
	})
}

// Backdate makes an instance and the attachments of its data volumes look older by the given time.
func (s *Server) Backdate(id string, by time.Duration) {
	s.edit(id, func(rec *instanceRecord) {
		rec.Launched = rec.Launched.Add(-by)
		for volumeID := range rec.Attachments {
			vol := s.volumeRecord(volumeID)
			vol.Attachment.Since = vol.Attachment.Since.Add(-by)
			s.publishVolume(vol)
		}
	})
}

// Stop switches an instance off, as a shutdown of its operating system does.
func (s *Server) Stop(id string) {
	defer s.lock()()
	s.move(s.instanceRecord(id), Stopped, Reason{"Client.InstanceInitiatedShutdown", "Instance initiated shutdown"})
}

// Restart starts a stopped instance, which resets its launch time.
func (s *Server) Restart(id string) {
	defer s.lock()()
	rec := s.instanceRecord(id)
	rec.Launched = launchTime()
	s.move(rec, Running, Reason{})
}

// Terminate ends an instance behind the plugin's back.
func (s *Server) Terminate(id string) {
	defer s.lock()()
	s.terminate(s.instanceRecord(id), byUser)
}

// Expire forgets an instance, as EC2 does about an hour after its termination.
func (s *Server) Expire(id string) {
	defer s.lock()()
	rec := s.instanceRecord(id)
	s.terminate(rec, byUser)
	delete(s.byID, id)
	s.all = slices.DeleteFunc(s.all, func(other *instanceRecord) bool { return other == rec })
}

func (s *Server) edit(id string, change func(*instanceRecord)) {
	defer s.lock()()
	rec := s.instanceRecord(id)
	change(rec)
	s.publish(rec)
}

// ProtectFromStop sets DisableApiStop, which fails a termination too.
func (s *Server) ProtectFromStop(id string) {
	s.edit(id, func(rec *instanceRecord) { rec.StopProtected = true })
}
