// Package scene builds the planner's input from a few lines of text, for the tests
// of plugin/plan and the packages below it. Scene.set lists the verbs.
package scene

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// Now is the time of every scene. Durations in a scene count back from it.
var Now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// Scene is a pool "web" in zones a, b and c, whose template is at version 2.
type Scene struct {
	t        testing.TB
	Policy   map[string]string
	Snapshot roster.Snapshot
	Goal     plan.Goal
}

// options are the key=value pairs of one line. A bare key has an empty value.
type options map[string]string

func optionsOf(fields []string) options {
	w := options{}
	for _, field := range fields {
		key, value, _ := strings.Cut(field, "=")
		w[key] = value
	}
	return w
}

func (w options) has(key string) bool { _, ok := w[key]; return ok }

func (s *Scene) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return n
}

func (s *Scene) ago(text string) time.Time {
	span, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return Now.Add(-span)
}

// New returns a scene with no instance.
func New(t testing.TB) *Scene {
	s := &Scene{
		t: t,
		Policy: map[string]string{
			"aws_pool_name":       "web",
			"aws_launch_template": "client",
			"aws_subnet_ids":      "subnet-a,subnet-b,subnet-c",
		},
	}
	s.Snapshot = roster.Snapshot{Now: Now, Began: Now}
	s.Snapshot.Observation = roster.Observation{
		Template: cloud.Template{
			Source: cloud.Source{Template: "lt-1", Version: 2},
			Name:   "client",
			Type:   "m5.large",
		},
		Versions: []cloud.Template{
			{Source: cloud.Source{Template: "lt-1", Version: 1}, Name: "client", Type: "m5.large"},
		},
		Work: &nomad.Work{
			Jobs:        map[nomad.JobID]*nomad.Job{},
			Deployments: map[nomad.TaskGroupID]*nomad.Deployment{},
		},
		Protectors: &nomad.Protectors{OnNode: map[string][]*nomad.Alloc{}},
		Jobs:       map[nomad.JobID]nomad.JobStanding{},
		Servers:    nomad.Servers{Current: []string{"ours"}},
		Asked:      roster.Asked{DryRuns: map[string]*cloud.Error{}},
	}
	s.Snapshot.Unlisted = map[string]bool{}
	s.Snapshot.Sightings = roster.Sightings{
		HadNode:  map[string]bool{},
		Removing: map[string]bool{},
		Nodeless: map[string]time.Time{},
		Missing:  map[string]time.Time{},
	}
	return s
}

// Stage sets a scene from the lines of a story.
func Stage(t testing.TB, story string) *Scene {
	s := New(t)
	s.Add(story)
	return s
}

// Add reads more lines into the scene.
func (s *Scene) Add(story string) {
	for line := range strings.Lines(story) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			s.set(fields[0], fields[1:])
		}
	}
}

func (s *Scene) set(verb string, args []string) {
	w := optionsOf(args)
	switch verb {
	case "policy":
		maps.Copy(s.Policy, w)
	case "window": // window CRON
		s.Policy["replace_window"] = strings.Join(args, " ")
	case "node": // node a1,a2 KEY=VALUE...
		for id := range strings.SplitSeq(args[0], ",") {
			s.addInstance(id, w)
		}
	case "queued": // queued JOB
		s.Snapshot.Work.Queued = append(s.Snapshot.Work.Queued, nomad.Queued{Group: groupOf(args[0]), Count: 1})
		fallthrough
	case "short": // short JOB
		s.Snapshot.Work.Group(groupOf(args[0])).Count++
	case "deployment": // deployment JOB STATUS [canaries] [unhealthy]
		s.addDeployment(groupOf(args[0]), nomad.DeploymentStatus(args[1]), w)
	case "skew": // skew DURATION, after every node
		s.skew(Now.Sub(s.ago(args[0])))
	case "ended": // ended ID ago=
		s.Snapshot.Terminated = map[string]time.Time{args[0]: s.ago(w["ago"])}
	case "registers-again": // registers-again ID
		again := *s.Snapshot.Nodes[slices.IndexFunc(s.Snapshot.Nodes, func(n *nomad.Node) bool { return n.ID == args[0] })]
		again.ID, again.CreateIndex = args[0]+"-again", 1000
		s.Snapshot.Nodes = append(s.Snapshot.Nodes, &again)
	case "job": // job JOB gone|unprotected|protected
		standings := map[string]nomad.JobStanding{
			"gone":        nomad.JobGone,
			"unprotected": nomad.JobUnprotected,
			"protected":   nomad.JobProtected,
		}
		s.Snapshot.Jobs[groupOf(args[0]).Job] = standings[args[1]]
	case "protectors-unread":
		s.Snapshot.Protectors = nil
	case "termination-protection": // termination-protection ID on|off|unreadable
		read := roster.TerminationProtection{Known: !w.has("unreadable"), At: Now}
		if w.has("on") {
			read.Evidence = "its attribute disableApiTermination is on"
		}
		s.Snapshot.TerminationProtection = lo.Assign(
			s.Snapshot.TerminationProtection,
			map[string]roster.TerminationProtection{args[0]: read},
		)
	case "notices-unread":
		s.Snapshot.NoticesUnread = true
	case "hidden":
		s.Snapshot.Work.Hidden = "the token may not read etl"
	case "denied": // denied ID CLASS ago=
		failure := cloud.Failure{
			Instance: args[0],
			Cause:    cloud.Error{Class: cloud.Class(args[1]), Code: "Code", Message: args[1]},
		}
		s.Snapshot.Denials = append(
			s.Snapshot.Denials,
			roster.Denial{Failure: failure, At: s.ago(cmp.Or(w["ago"], "0"))},
		)
	case "dry-run": // dry-run ID [CLASS]
		s.Snapshot.Asked.DryRuns[args[0]] = nil
		if len(args) > 1 {
			s.Snapshot.Asked.DryRuns[args[0]] = &cloud.Error{
				Class:   cloud.Class(args[1]),
				Code:    "Code",
				Message: args[1],
			}
		}
	case "flaw": // flaw market=
		s.Snapshot.Template.LaunchFaults = append(
			s.Snapshot.Template.LaunchFaults,
			cloud.LaunchFault{Market: cloud.Market(w["market"]), Text: "it hibernates"},
		)
	case "fault":
		s.Snapshot.Fault, s.Snapshot.Template = "no such template", cloud.Template{}
	case "decide": // decide [count=N | finish] [metric] [command=MAX]
		s.Goal = plan.Goal{
			Upkeep: !w.has("finish"),
			Metric: w.has("metric"),
			Scale:  w.has("count"),
			Count:  s.number(cmp.Or(w["count"], "0")),
		}
		if w.has("command") {
			s.Goal.Command = plan.Command{IsCommand: true, FollowsMetric: true, Max: s.number(w["command"])}
		}
	case "catalog", "region", "published", "preempts":
		s.setForTypes(verb, args, w)
	case "orders", "release", "retiring":
		s.setForOrders(verb, args, w)
	case "member", "volume", "db", "volume-write":
		s.setForVolumes(verb, args, w)
	default:
		s.setForAnswers(verb, args, w)
	}
}

// Spec parses the policy, and completes the snapshot to match.
func (s *Scene) Spec() spec.Spec {
	parsed, _, err := spec.Parse(s.Policy)
	require.NoError(s.t, err)
	s.Snapshot.Subnets = nil
	for _, id := range parsed.Subnets {
		s.Snapshot.Subnets = append(s.Snapshot.Subnets, cloud.Subnet{ID: id, Zone: id[len("subnet-"):][:1]})
	}
	if parsed.ASG != "" {
		s.Snapshot.Subnets = []cloud.Subnet{{Zone: "a"}, {Zone: "b"}, {Zone: "c"}}
	}
	slices.SortFunc(s.Snapshot.Instances, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return parsed
}

// Roster builds the roster of the scene.
func (s *Scene) Roster() *roster.Roster { return roster.New(s.Spec(), &s.Snapshot) }

// Decide makes the plan for the scene.
func (s *Scene) Decide() *plan.Plan { return plan.Decide(s.Spec(), &s.Snapshot, s.Goal) }

// addInstance adds an instance in the zone that starts its ID. Unless told
// otherwise it is a day old, up to date, named, and has a ready node of 4,096 MiB.
func (s *Scene) addInstance(id string, w options) {
	zone := id[:1]
	i := cloud.Instance{
		ID:       id,
		Address:  "ip-" + id,
		Zone:     zone,
		Subnet:   "subnet-" + zone,
		Type:     cmp.Or(w["type"], "m5.large"),
		Group:    w["asg"],
		Image:    w["image"],
		Market:   cloud.Market(cmp.Or(w["market"], "on-demand")),
		State:    cloud.State(cmp.Or(w["state"], "running")),
		Launched: s.ago(cmp.Or(w["age"], "24h")),
		Reserved: w.has("reserved"),
		Source: cloud.Source{
			Template: cmp.Or(w["template"], "lt-1"),
			Version:  int64(s.number(cmp.Or(w["version"], "2"))),
		},
	}
	tag := func(set bool, key, value string) {
		if set {
			i.Tags = append(i.Tags, cloud.Tag{Key: key, Value: value})
		}
	}
	if w.has("adopted") {
		i.Source = cloud.Source{}
	}
	tag(!w.has("adopted"), cloud.TagLaunch, cmp.Or(w["launch"], "launch-"+id))
	tag(!w.has("unmarked"), cloud.TagCluster, cmp.Or(w["cluster"], "ours"))
	tag(!w.has("unjoined") && !w.has("never-eligible"), cloud.TagNode, cmp.Or(w["joined-as"], id))
	tag(!w.has("unnamed"), cloud.TagOrdinal, cmp.Or(w["ordinal"], strconv.Itoa(100+len(s.Snapshot.Instances))))
	tag(w.has("name"), cloud.TagName, w["name"])
	tag(w.has("replaces"), cloud.TagReplaces, w["replaces"])
	tag(w.has("cause"), cloud.TagCause, w["cause"])
	tag(w.has("backlog"), cloud.TagBacklog, w["backlog"])
	tag(w.has("protected-by"), cloud.TagProtectedBy, strings.ReplaceAll(w["protected-by"], ",", " "))
	tag(w.has("for-volume"), cloud.TagVolume, w["for-volume"])
	tag(w.has("retire"), cloud.TagRetire, w["retire"])
	if w.has("died") {
		i.State, i.Death = cloud.Terminated, &cloud.Error{
			Class:   cloud.Class(w["died"]),
			Code:    "Code",
			Message: w["died"],
		}
	}
	if !w.has("untagged") {
		s.Snapshot.Instances = append(s.Snapshot.Instances, i)
	}
	for _, key := range []string{"reclaim", "event"} {
		if w.has(key) {
			s.Snapshot.Notices = append(
				s.Snapshot.Notices,
				cloud.Notice{Instance: id, Imminent: key == "reclaim", At: s.ago("-" + w[key]), Code: key},
			)
		}
	}
	s.Snapshot.Unlisted[id], s.Snapshot.HadNode[id] = w.has("unlisted"), w.has("met")
	s.Snapshot.Removing[id] = w.has("removing")
	if w.has("met-elsewhere") {
		s.Snapshot.JoinedElsewhere = map[string]bool{id: true}
	}
	if w.has("missing") {
		s.Snapshot.Missing[id] = s.ago(w["missing"])
	}
	if w.has("purged") {
		s.Snapshot.Nodeless[id] = s.ago(w["purged"])
	} else if !w.has("unjoined") && !w.has("joined-as") || w.has("nameless") {
		s.addNode(id, w)
	}
}

func (s *Scene) addNode(id string, w options) {
	n := &nomad.Node{
		ID:            id,
		Name:          id,
		Datacenter:    "dc1",
		Pool:          "default",
		Class:         w["class"],
		CreateIndex:   uint64(len(s.Snapshot.Nodes) + 1),
		Status:        nomad.NodeReady,
		Eligible:      !w.has("cordoned") && !w.has("never-eligible"),
		NeverEligible: w.has("never-eligible"),
		Protected:     w.has("protected"),
		Attributes:    map[string]string{nomad.AttrInstanceID: id, nomad.AttrZone: id[:1]},
		Capacity: nomad.Capacity{
			Allocatable: nomad.Resources{
				CPU:      4000,
				MemoryMB: s.number(cmp.Or(w["mem"], "4096")),
				DiskMB:   s.number(cmp.Or(w["disk"], "1000")),
			},
			Drivers:      []string{"exec"},
			NetworkModes: []string{"host"},
			Addresses:    []nomad.Address{{Alias: "default"}},
		},
	}
	for _, status := range []nomad.NodeStatus{nomad.NodeDown, nomad.NodeDisconnected} {
		if since, ok := w[string(status)]; ok {
			n.Status, n.StatusSince = status, s.ago(since)
		}
	}
	if w.has("back") {
		n.LastMissed, n.StatusSince = s.ago(w["missed"]), s.ago(w["back"])
	}
	if since := w["cordoned"]; since != "" {
		n.Changes = []nomad.Change{{Index: 1, At: s.ago(since), Cordon: true}}
	}
	if w.has("gpu") {
		n.Devices = []nomad.DeviceGroup{{Vendor: "nvidia", Type: "gpu", Name: "T4", Healthy: []string{id}}}
	}
	if w["gpu"] == "lost" {
		n.Devices[0].Healthy, n.Devices[0].Unhealthy = nil, []string{id}
	}
	if name, value, set := strings.Cut(w["attr"], "="); set {
		n.Attributes[name] = value
	}
	if name, value, set := strings.Cut(w["meta"], "="); set {
		n.Meta = map[string]string{name: value}
	}
	if w.has("unread") {
		n.Unread = "no answer"
	}
	if w.has("driverless") {
		n.Drivers = nil
	}
	if w.has("nameless") {
		n.Attributes = map[string]string{nomad.AttrAddress: "ip-" + id}
	}
	n.Attributes["nomad.version"] = cmp.Or(w["nomad"], "1.11.3")
	n.HostVolumes = []nomad.HostVolume{{Name: "static", Path: "/srv/static"}}
	if w.has("docker") {
		n.HostVolumes = append(n.HostVolumes, nomad.HostVolume{Name: "docker", Path: "/var/run/docker.sock"})
	}
	if w.has("offers") {
		n.HostVolumes = append(n.HostVolumes, nomad.HostVolume{Name: w["offers"], Path: "/srv/offered"})
	}
	if w.has("volume") {
		n.HostVolumes = append(n.HostVolumes, nomad.HostVolume{Name: w["volume"], ID: "dynamic-" + id})
	}
	s.addDrain(n, w)
	s.Snapshot.Nodes = append(s.Snapshot.Nodes, n)
	for alloc := range strings.FieldsFuncSeq(w["allocs"], func(r rune) bool { return r == ',' }) {
		s.addAlloc(id, strings.Split(alloc, ":"))
	}
}

// addDrain reads draining=, complete= or canceled=, each with the time since the
// drain's last change. It is the plugin's drain if for= gives a reason.
func (s *Scene) addDrain(n *nomad.Node, w options) {
	for _, status := range []nomad.DrainStatus{nomad.DrainRunning, nomad.DrainComplete, nomad.DrainCanceled} {
		if since, ok := w[string(status)]; ok {
			n.Drain = nomad.Drain{Status: status, Updated: s.ago(since), Superseded: w.has("superseded")}
			n.Eligible = n.Eligible && status == nomad.DrainCanceled
		}
	}
	if before, ok := w["by-client"]; ok {
		n.Drain.ByClient, n.Drain.Before = true, map[string]nomad.Standing{"cordoned": nomad.Cordoned, "drained": nomad.Drained}[before]
	}
	if !w.has("for") {
		return
	}
	started := n.Drain.Updated
	if w.has("started") {
		started = s.ago(w["started"])
	}
	n.Drain.Marker = nomad.Marker{
		Pool: "web", Instance: n.ID, Template: "lt-1", Reason: w["for"], Started: started, Timeout: 15 * time.Minute,
		ProtectBatch: w["for"] != "interrupted" && !w.has("stops-batch"), Purge: w.has("purge"), Undone: w["undone"],
		Attempt: s.number(cmp.Or(w["attempt"], "1")), Strikes: s.number(cmp.Or(w["strikes"], "0")),
	}
	n.Drain.Started = started
	if w.has("deadline") {
		n.Drain.Marker.Deadline = s.ago("-" + w["deadline"])
	}
	n.Drain.Marker.Copy = w["copy"]
	if w.has("taken-over") {
		n.Drain.Marker.TakenOver = s.ago(w["taken-over"])
	}
	n.Drain.Marker.FinishBatch = w.has("finish-batch")
	if w.has("endless") {
		n.Drain.Marker.Timeout = 0
	}
	if value, ok := w["was-retired"]; ok {
		tagged := roster.Member{Instance: cloud.Instance{Tags: cloud.Tags{{Key: cloud.TagRetire, Value: value}}}}
		n.Drain.Marker.Retire = tagged.RetireChecksum()
	}
	if w.has("as-release") {
		n.Drain.Marker.Retire = roster.ReleaseMark
	}
	if n.Draining() {
		n.Drain.Deadline = n.Drain.Marker.Deadline
	}
	if w.has("operators-deadline") {
		n.Drain.Deadline = s.ago("-" + w["operators-deadline"])
	}
}

func groupOf(job string) nomad.TaskGroupID {
	return nomad.TaskGroupID{Job: nomad.JobID{Namespace: "default", Name: job}, Name: "g"}
}

// addAlloc reads JOB:MEMORY[:KEY=VALUE...].
func (s *Scene) addAlloc(node string, parts []string) {
	work, w, memory := s.Snapshot.Work, optionsOf(parts[2:]), s.number(parts[1])
	a := &nomad.Alloc{
		ID:      fmt.Sprintf("alloc-%06d", len(work.Allocs)),
		Name:    parts[0] + ".g[0]",
		Node:    node,
		Group:   groupOf(parts[0]),
		JobType: nomad.JobType(cmp.Or(w["type"], "service")),
		Status:  nomad.AllocRunning,
		Health:  nomad.Healthy,
		JobVersion: uint64(
			s.number(cmp.Or(w["v"], "0")),
		),
		Canary:       w.has("canary"),
		Uses:         nomad.Resources{CPU: 100, MemoryMB: memory},
		StopTime:     Now.Sub(s.ago(cmp.Or(w["kill_timeout"], "5s"))),
		TasksRunning: w.has("lingers"),
	}
	work.Allocs = append(work.Allocs, a)
	if work.Jobs[a.Group.Job] == nil {
		s.addJob(a.Group.Job, a.JobType, memory, w)
	}
	s.addQuirks(a, w)
	if since := cmp.Or(w["stopping"], w["stopped"]); since != "" {
		a.Stopping, a.Migrating, a.Modified = true, true, s.ago(since)
	}
	if w.has("stopped") {
		a.Status = nomad.AllocComplete
	}
	if w.has("failed") {
		a.Status, a.Modified, a.DiskAwaited = nomad.AllocFailed, s.ago(w["failed"]), w.has("disk")
	}
	if w.has("placed") {
		a.Created = s.ago(w["placed"])
	}
	if w.has("agent") {
		s.Snapshot.Self.Alloc = a.ID
	}
	if w.has("claim") {
		work.CSIVolumes = append(work.CSIVolumes, &nomad.CSIVolume{ID: "data", Writers: []string{a.ID}})
	}
	if fate, ok := w["next"]; ok {
		next := &nomad.Alloc{
			ID:      a.ID + "-next",
			Node:    "elsewhere",
			Group:   a.Group,
			JobType: a.JobType,
			Status:  nomad.AllocRunning,
		}
		next.Created = a.Modified
		next.Health = map[string]nomad.Health{"healthy": nomad.Healthy, "unhealthy": nomad.Unhealthy}[fate]
		if fate == "pending" {
			next.Status = nomad.AllocPending
		}
		a.Next, work.Allocs = next.ID, append(work.Allocs, next)
	}
}

// addJob adds one whose group has a count of 0.
func (s *Scene) addJob(id nomad.JobID, kind nomad.JobType, memory int, w options) {
	s.Snapshot.Work.Jobs[id] = &nomad.Job{
		ID:          id,
		Type:        kind,
		Priority:    s.number(cmp.Or(w["priority"], "50")),
		Datacenters: []string{"*"},
		NodePool:    "default",
		Groups: []*nomad.TaskGroup{
			{
				Name:         "g",
				NetworkMode:  "host",
				Tasks:        []nomad.Task{{Driver: "exec", CPU: 100, MemoryMB: memory}},
				MigratesDisk: w.has("disk"),
				MigrateMaxParallel: s.number(
					cmp.Or(w["max_parallel"], "1"),
				),
				MinHealthyTime:  10 * time.Second,
				HealthyDeadline: 5 * time.Minute,
			},
		},
	}
}

// addQuirks reads what sets an allocation, or its job, apart from a healthy service.
func (s *Scene) addQuirks(a *nomad.Alloc, w options) {
	job, group := s.Snapshot.Work.Jobs[a.Group.Job], s.Snapshot.Work.Group(a.Group)
	// An allocation that has stopped and has no replacement is missed only if a line says so.
	if ended := w.has("stopping") || w.has("stopped") || w.has("lost"); !a.Canary && (!ended || w.has("next")) {
		group.Count++
	}
	switch {
	case w.has("pending"):
		a.Status, a.Health = nomad.AllocPending, nomad.HealthUnset
	case w.has("unhealthy"):
		a.Health = nomad.Unhealthy
	case w.has("lost"):
		a.Status, a.Stopping = nomad.AllocLost, true
	}
	if w.has("zone") {
		job.Constraints = []nomad.Constraint{{Left: "${attr." + nomad.AttrZone + "}", Operator: "=", Right: w["zone"]}}
	}
	if w.has("distinct") {
		job.Constraints = []nomad.Constraint{{Operator: "distinct_hosts"}}
	}
	if w.has("needs") {
		property, value, _ := strings.Cut(w["needs"], "=")
		group.Constraints = []nomad.Constraint{{Left: "${" + property + "}", Operator: "=", Right: value}}
	}
	group.Tasks[0].CPU = max(group.Tasks[0].CPU, s.number(cmp.Or(w["cpu"], "0")))
	a.Uses.CPU = group.Tasks[0].CPU
	group.DiskMB = max(group.DiskMB, s.number(cmp.Or(w["disk-mb"], "0")))
	if w.has("port") {
		group.Ports = []nomad.Port{{Static: s.number(w["port"]), HostNetwork: "default"}}
		a.Ports = []nomad.BoundPort{{Port: s.number(w["port"])}}
	}
	if w.has("gpu") {
		group.Tasks[0].Devices = []nomad.DeviceRequest{{Name: cmp.Or(w["gpu"], "nvidia/gpu"), Count: 1}}
	}
	s.addProtector(a, w)
}

// addProtector reads what lets an allocation keep its node: protected, and writes[=VOLUME].
func (s *Scene) addProtector(a *nomad.Alloc, w options) {
	a.Protected = w.has("protected")
	if w.has("writes") {
		volume := cmp.Or(w["writes"], "static")
		s.Snapshot.Work.Group(a.Group).Volumes = []nomad.VolumeRequest{{Source: volume}}
		if a.JobType == nomad.Service {
			a.Writes = []string{volume}
		}
	}
	if a.Protected || len(a.Writes) > 0 || w.has("failed") && w.has("disk") && !w.has("next") {
		s.Snapshot.Protectors.OnNode[a.Node] = append(s.Snapshot.Protectors.OnNode[a.Node], a)
	}
}

// addDeployment makes version 1 the job's current one.
func (s *Scene) addDeployment(id nomad.TaskGroupID, status nomad.DeploymentStatus, w options) {
	job := s.Snapshot.Work.Jobs[id.Job]
	d := &nomad.Deployment{ID: "0d3b1c9e-1", Version: 1, Status: status, Canaries: w.has("canaries")}
	if d.Canaries {
		d.DesiredCanaries = s.number(cmp.Or(w["canaries"], "0"))
		d.Promoted = new(*job)
	}
	if w.has("unhealthy") {
		d.Unhealthy = 1
	}
	if job.Version = 1; w.has("zone") {
		job.Constraints = []nomad.Constraint{{Left: "${attr." + nomad.AttrZone + "}", Operator: "=", Right: w["zone"]}}
	}
	s.Snapshot.Work.Deployments[id] = d
}

// skew puts Nomad's clock ahead of the plugin's.
func (s *Scene) skew(by time.Duration) {
	for _, n := range s.Snapshot.Nodes {
		d := &n.Drain
		d.Started, d.Updated, d.Deadline, d.Marker.SkewUnmeasured = d.Started.Add(
			by,
		), d.Updated.Add(
			by,
		), d.Deadline.Add(
			by,
		), true
	}
	for _, a := range s.Snapshot.Work.Allocs {
		a.Created, a.Modified = a.Created.Add(by), a.Modified.Add(by)
	}
}
