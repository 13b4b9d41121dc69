package scene

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// addInstance adds an instance in the zone that starts its ID. Unless told
// otherwise it is a day old, up to date, named, and has a ready node of 4,096 MiB.
func (s *Scene) addInstance(id string, opts options) {
	zone := id[:1]
	i := cloud.Instance{
		ID:       id,
		Address:  "ip-" + id,
		Zone:     zone,
		Subnet:   "subnet-" + zone,
		Type:     cmp.Or(opts["type"], "m5.large"),
		Group:    opts["asg"],
		Image:    opts["image"],
		Market:   cloud.Market(cmp.Or(opts["market"], "on-demand")),
		State:    cloud.State(cmp.Or(opts["state"], "running")),
		Launched: s.ago(cmp.Or(opts["age"], "24h")),
		Reserved: opts.has("reserved"),
		Source: cloud.Source{
			Template: cmp.Or(opts["template"], "lt-1"),
			Version:  int64(s.number(cmp.Or(opts["version"], "2"))),
		},
	}
	tag := func(set bool, key, value string) {
		if set {
			i.Tags = append(i.Tags, cloud.Tag{Key: key, Value: value})
		}
	}
	if opts.has("adopted") {
		i.Source = cloud.Source{}
	}
	tag(!opts.has("adopted"), cloud.TagLaunch, cmp.Or(opts["launch"], "launch-"+id))
	tag(!opts.has("unmarked"), cloud.TagCluster, cmp.Or(opts["cluster"], "ours"))
	joined := !opts.has("unjoined") && !opts.has("never-eligible")
	tag(joined && !opts.has("no-node-tag"), cloud.TagNode, cmp.Or(opts["joined-as"], id))
	tag(!opts.has("unnamed"), cloud.TagOrdinal, cmp.Or(opts["ordinal"], strconv.Itoa(100+len(s.Snapshot.Instances))))
	tag(opts.has("name"), cloud.TagName, opts["name"])
	tag(opts.has("replaces"), cloud.TagReplaces, opts["replaces"])
	tag(opts.has("cause"), cloud.TagCause, opts["cause"])
	tag(opts.has("backlog"), cloud.TagBacklog, opts["backlog"])
	tag(opts.has("protected-by"), cloud.TagProtectedBy, strings.ReplaceAll(opts["protected-by"], ",", " "))
	tag(opts.has("for-volume"), cloud.TagVolume, opts["for-volume"])
	tag(opts.has("retire"), cloud.TagRetire, opts["retire"])
	if opts.has("died") {
		i.State = cloud.Terminated
		i.Death = new(errorOf(opts["died"]))
	}
	if !opts.has("untagged") {
		s.Snapshot.Instances = append(s.Snapshot.Instances, i)
	}
	for _, key := range []string{"reclaim", "event"} {
		if opts.has(key) {
			notice := cloud.Notice{Instance: id, Imminent: key == "reclaim", At: s.fromNow(opts[key]), Code: key}
			s.Snapshot.Notices = append(s.Snapshot.Notices, notice)
		}
	}
	s.Snapshot.Unlisted[id] = opts.has("unlisted")
	s.Snapshot.HadNode[id] = opts.has("met")
	s.Snapshot.Removing[id] = opts.has("removing")
	if opts.has("met-elsewhere") {
		s.Snapshot.JoinedElsewhere = map[string]bool{id: true}
	}
	if opts.has("missing") {
		s.Snapshot.Missing[id] = s.ago(opts["missing"])
	}
	if opts.has("purged") {
		s.Snapshot.Nodeless[id] = s.ago(opts["purged"])
	} else if (!opts.has("unjoined") && !opts.has("joined-as")) || opts.has("nameless") {
		s.addNode(id, opts)
	}
}

func (s *Scene) addNode(id string, opts options) {
	n := &nomad.Node{
		ID:            id,
		Name:          id,
		Datacenter:    "dc1",
		Pool:          "default",
		Class:         opts["class"],
		CreateIndex:   uint64(len(s.Snapshot.Nodes) + 1),
		Status:        nomad.NodeReady,
		Eligible:      !opts.has("cordoned") && !opts.has("never-eligible"),
		NeverEligible: opts.has("never-eligible"),
		Protected:     opts.has("protected"),
		Attributes:    map[string]string{nomad.AttrInstanceID: id, nomad.AttrZone: id[:1]},
		Capacity: nomad.Capacity{
			Allocatable: nomad.Resources{
				CPU:      4000,
				MemoryMB: s.number(cmp.Or(opts["mem"], "4096")),
				DiskMB:   s.number(cmp.Or(opts["disk"], "1000")),
			},
			Drivers:      []string{"exec"},
			NetworkModes: []string{"host"},
			Addresses:    []nomad.Address{{Alias: "default"}},
		},
	}
	for _, status := range []nomad.NodeStatus{nomad.NodeDown, nomad.NodeDisconnected} {
		if since, ok := opts[string(status)]; ok {
			n.Status, n.StatusSince = status, s.ago(since)
		}
	}
	if opts.has("back") {
		n.LastMissed = s.ago(opts["missed"])
		n.StatusSince = s.ago(opts["back"])
	}
	if opts["cordoned"] != "" {
		n.Changes = []nomad.Change{{Index: 1, At: s.ago(opts["cordoned"]), Cordon: true}}
	}
	if opts.has("gpu") {
		n.Devices = []nomad.DeviceGroup{{Vendor: "nvidia", Type: "gpu", Name: "T4", Healthy: []string{id}}}
	}
	if opts["gpu"] == "lost" {
		n.Devices[0].Healthy = nil
		n.Devices[0].Unhealthy = []string{id}
	}
	name, value, isSet := strings.Cut(opts["attr"], "=")
	if isSet {
		n.Attributes[name] = value
	}
	name, value, isSet = strings.Cut(opts["meta"], "=")
	if isSet {
		n.Meta = map[string]string{name: value}
	}
	if opts.has("unread") {
		n.Unread = "no answer"
	}
	if opts.has("driverless") {
		n.Drivers = nil
	}
	if opts.has("nameless") {
		n.Attributes = map[string]string{nomad.AttrAddress: "ip-" + id}
	}
	n.Attributes["nomad.version"] = cmp.Or(opts["nomad"], "1.11.3")
	n.HostVolumes = []nomad.HostVolume{{Name: "static", Path: "/srv/static"}}
	if opts.has("docker") {
		n.HostVolumes = append(n.HostVolumes, nomad.HostVolume{Name: "docker", Path: "/var/run/docker.sock"})
	}
	if opts.has("offers") {
		n.HostVolumes = append(n.HostVolumes, nomad.HostVolume{Name: opts["offers"], Path: "/srv/offered"})
	}
	if opts.has("volume") {
		n.HostVolumes = append(n.HostVolumes, nomad.HostVolume{Name: opts["volume"], ID: "dynamic-" + id})
	}
	s.addDrain(n, opts)
	s.Snapshot.Nodes = append(s.Snapshot.Nodes, n)
	for _, alloc := range commaList(opts["allocs"]) {
		s.addAlloc(id, strings.Split(alloc, ":"))
	}
}

// addDrain reads draining=, complete= or canceled=, each with the time since the
// drain's last change. It is the plugin's drain if for= gives a reason.
func (s *Scene) addDrain(n *nomad.Node, opts options) {
	for _, status := range []nomad.DrainStatus{nomad.DrainRunning, nomad.DrainComplete, nomad.DrainCanceled} {
		if since, ok := opts[string(status)]; ok {
			n.Drain = nomad.Drain{Status: status, Updated: s.ago(since), Superseded: opts.has("superseded")}
			n.Eligible = n.Eligible && status == nomad.DrainCanceled
		}
	}
	if before, ok := opts["by-client"]; ok {
		standings := map[string]nomad.Standing{"cordoned": nomad.Cordoned, "drained": nomad.Drained}
		n.Drain.ByClient = true
		n.Drain.Before = standings[before]
	}
	if !opts.has("for") {
		return
	}
	started := n.Drain.Updated
	if opts.has("started") {
		started = s.ago(opts["started"])
	}
	n.Drain.Marker = nomad.Marker{
		Pool:         "web",
		Instance:     n.ID,
		Template:     "lt-1",
		Reason:       opts["for"],
		Started:      started,
		Timeout:      15 * time.Minute,
		ProtectBatch: opts["for"] != "interrupted" && !opts.has("stops-batch"),
		Purge:        opts.has("purge"),
		Undone:       opts["undone"],
		Attempt:      s.number(cmp.Or(opts["attempt"], "1")),
		Strikes:      s.number(cmp.Or(opts["strikes"], "0")),
	}
	n.Drain.Started = started
	if opts.has("deadline") {
		n.Drain.Marker.Deadline = s.fromNow(opts["deadline"])
	}
	n.Drain.Marker.Copy = opts["copy"]
	if opts.has("taken-over") {
		n.Drain.Marker.TakenOver = s.ago(opts["taken-over"])
	}
	n.Drain.Marker.FinishBatch = opts.has("finish-batch")
	if opts.has("endless") {
		n.Drain.Marker.Timeout = 0
	}
	if value, ok := opts["was-retired"]; ok {
		tagged := roster.Member{Instance: cloud.Instance{Tags: cloud.Tags{{Key: cloud.TagRetire, Value: value}}}}
		n.Drain.Marker.Retire = tagged.RetireChecksum()
	}
	if opts.has("as-release") {
		n.Drain.Marker.Retire = roster.ReleaseMark
	}
	if n.Draining() {
		n.Drain.Deadline = n.Drain.Marker.Deadline
	}
	if opts.has("operators-deadline") {
		n.Drain.Deadline = s.fromNow(opts["operators-deadline"])
	}
}
