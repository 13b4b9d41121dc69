package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// now is the time of every scene. Durations in a scene count back from it.
var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// scene is a pool "web" in zones a, b and c, whose template is at version 2.
type scene struct {
	t      testing.TB
	policy map[string]string
	snap   plan.Snapshot
	goal   plan.Goal
}

// words are the key=value pairs of one line. A bare key has an empty value.
type words map[string]string

func wordsOf(fields []string) words {
	w := words{}
	for _, field := range fields {
		key, value, _ := strings.Cut(field, "=")
		w[key] = value
	}
	return w
}

func (w words) has(key string) bool { _, ok := w[key]; return ok }

func (s *scene) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return n
}

func (s *scene) ago(text string) time.Time {
	span, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return now.Add(-span)
}

func newScene(t testing.TB) *scene {
	s := &scene{t: t, policy: map[string]string{"aws_pool_name": "web", "aws_launch_template": "client", "aws_subnet_ids": "subnet-a,subnet-b,subnet-c"}}
	s.snap = plan.Snapshot{
		Now:      now,
		Template: cloud.Template{Source: cloud.Source{Template: "lt-1", Version: 2}, Name: "client", Type: "m5.large"},
		Work:     &nomad.Work{Jobs: map[nomad.JobID]*nomad.Job{}},
		Memory:   plan.Memory{Began: now, Unlisted: map[string]bool{}, Met: map[string]bool{}, Nodeless: map[string]time.Time{}},
	}
	return s
}

// stage sets a scene from the lines of a story.
func stage(t testing.TB, story string) *scene {
	s := newScene(t)
	for line := range strings.Lines(story) {
		if fields := strings.Fields(line); fields[0] != "#" {
			s.set(fields[0], fields[1:])
		}
	}
	return s
}

func (s *scene) set(verb string, args []string) {
	w := wordsOf(args)
	switch verb {
	case "policy":
		maps.Copy(s.policy, w)
	case "node": // node a1,a2 KEY=VALUE...
		for id := range strings.SplitSeq(args[0], ",") {
			s.addInstance(id, w)
		}
	case "queued": // queued JOB
		s.snap.Work.Queued = append(s.snap.Work.Queued, nomad.Queued{Group: groupOf(args[0]), Count: 1})
	case "ended": // ended ID ago=
		s.snap.Ended = map[string]time.Time{args[0]: s.ago(w["ago"])}
	case "registers-again": // registers-again ID
		again := *s.snap.Nodes[slices.IndexFunc(s.snap.Nodes, func(n *nomad.Node) bool { return n.ID == args[0] })]
		again.ID, again.CreateIndex = args[0]+"-again", 1000
		s.snap.Nodes = append(s.snap.Nodes, &again)
	case "notices-unread":
		s.snap.NoticesUnread = true
	case "hidden":
		s.snap.Work.Hidden = "the token may not read etl"
	case "refused": // refused CLASS zone= subnet= type= market= ago=
		offer := cloud.Offer{Zone: w["zone"], Subnet: w["subnet"], Type: cmp.Or(w["type"], "m5.large"), Market: cloud.Market(cmp.Or(w["market"], "on-demand"))}
		refusal := cloud.Refuse(offer, cloud.Error{Class: cloud.Class(args[0]), Code: "Code", Message: args[0]})
		s.snap.Refusals = append(s.snap.Refusals, plan.Refusal{Refusal: refusal, At: s.ago(cmp.Or(w["ago"], "0"))})
	case "denied": // denied ID CLASS ago=
		failure := cloud.Failure{Instance: args[0], Cause: cloud.Error{Class: cloud.Class(args[1]), Code: "Code", Message: args[1]}}
		s.snap.Denials = append(s.snap.Denials, plan.Denial{Failure: failure, At: s.ago(cmp.Or(w["ago"], "0"))})
	case "flaw": // flaw market=
		s.snap.Template.Flaws = append(s.snap.Template.Flaws, cloud.Flaw{Market: cloud.Market(w["market"]), Text: "it hibernates"})
	case "fault":
		s.snap.Fault, s.snap.Template = "no such template", cloud.Template{}
	case "decide": // decide [count=N | finish]
		s.goal = plan.Goal{Upkeep: !w.has("finish"), Scale: w.has("count"), Count: s.number(cmp.Or(w["count"], "0"))}
	default:
		s.t.Fatalf("unknown verb %q", verb)
	}
}

func (s *scene) spec() spec.Spec {
	parsed, _, err := spec.Parse(s.policy)
	require.NoError(s.t, err)
	s.snap.Subnets = nil
	for _, id := range parsed.Subnets {
		s.snap.Subnets = append(s.snap.Subnets, cloud.Subnet{ID: id, Zone: id[len("subnet-"):][:1]})
	}
	slices.SortFunc(s.snap.Instances, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return parsed
}

func (s *scene) decide() *plan.Plan { return plan.Decide(s.spec(), &s.snap, s.goal) }

// addInstance adds an instance in the zone that starts its ID. Unless told
// otherwise it is a day old, up to date, named, and has a ready node of 4,096 MiB.
func (s *scene) addInstance(id string, w words) {
	zone := id[:1]
	i := cloud.Instance{
		ID: id, Address: "ip-" + id, Zone: zone, Subnet: "subnet-" + zone, Type: cmp.Or(w["type"], "m5.large"), Group: w["asg"],
		Market: cloud.Market(cmp.Or(w["market"], "on-demand")), State: cloud.State(cmp.Or(w["state"], "running")),
		Launched: s.ago(cmp.Or(w["age"], "24h")),
		Source:   cloud.Source{Template: cmp.Or(w["template"], "lt-1"), Version: int64(s.number(cmp.Or(w["version"], "2")))},
	}
	tag := func(set bool, key, value string) {
		if set {
			i.Tags = append(i.Tags, cloud.Tag{Key: key, Value: value})
		}
	}
	if w.has("adopted") {
		i.Source = cloud.Source{}
	}
	tag(!w.has("adopted"), cloud.TagLaunch, "launch-"+id)
	tag(!w.has("unjoined"), cloud.TagNode, id)
	tag(!w.has("unnamed"), cloud.TagOrdinal, cmp.Or(w["ordinal"], strconv.Itoa(100+len(s.snap.Instances))))
	tag(w.has("name"), cloud.TagName, w["name"])
	tag(w.has("replaces"), cloud.TagReplaces, w["replaces"])
	tag(w.has("retire"), cloud.TagRetire, "")
	if w.has("died") {
		i.State, i.Death = cloud.Terminated, &cloud.Error{Class: cloud.Class(w["died"]), Code: "Code", Message: w["died"]}
	}
	if !w.has("untagged") {
		s.snap.Instances = append(s.snap.Instances, i)
	}
	for _, key := range []string{"reclaim", "event"} {
		if w.has(key) {
			s.snap.Notices = append(s.snap.Notices, cloud.Notice{Instance: id, Imminent: key == "reclaim", At: s.ago("-" + w[key]), Code: key})
		}
	}
	s.snap.Unlisted[id], s.snap.Met[id] = w.has("unlisted"), w.has("met")
	if w.has("purged") {
		s.snap.Nodeless[id] = s.ago(w["purged"])
	} else if !w.has("unjoined") || w.has("nameless") {
		s.addNode(id, w)
	}
}

func (s *scene) addNode(id string, w words) {
	n := &nomad.Node{
		ID: id, Name: id, Datacenter: "dc1", Pool: "default", Class: w["class"], CreateIndex: uint64(len(s.snap.Nodes)),
		Status: nomad.NodeReady, Eligible: !w.has("cordoned"), Protected: w.has("protected"),
		Attributes: map[string]string{nomad.AttrInstanceID: id, nomad.AttrZone: id[:1]},
		Capacity: nomad.Capacity{
			Allocatable:  nomad.Resources{CPU: 4000, MemoryMB: s.number(cmp.Or(w["mem"], "4096")), DiskMB: 1000},
			Drivers:      []string{"exec"},
			NetworkModes: []string{"host"},
		},
	}
	for _, status := range []nomad.NodeStatus{nomad.NodeDown, nomad.NodeDisconnected} {
		if since, ok := w[string(status)]; ok {
			n.Status, n.StatusSince = status, s.ago(since)
		}
	}
	if w.has("nameless") {
		n.Attributes = map[string]string{nomad.AttrAddress: "ip-" + id}
	}
	s.addDrain(n, w)
	s.snap.Nodes = append(s.snap.Nodes, n)
	for alloc := range strings.FieldsFuncSeq(w["allocs"], func(r rune) bool { return r == ',' }) {
		s.addAlloc(id, strings.Split(alloc, ":"))
	}
}

// addDrain reads draining=, complete= or canceled=, each with the time since the
// drain's last change. It is the plugin's drain if for= gives a reason.
func (s *scene) addDrain(n *nomad.Node, w words) {
	for _, status := range []nomad.DrainStatus{nomad.DrainRunning, nomad.DrainComplete, nomad.DrainCanceled} {
		if since, ok := w[string(status)]; ok {
			n.Drain = nomad.Drain{Status: status, Updated: s.ago(since), Superseded: w.has("superseded")}
			n.Eligible = n.Eligible && status == nomad.DrainCanceled
		}
	}
	if !w.has("for") {
		return
	}
	started := n.Drain.Updated
	if w.has("started") {
		started = s.ago(w["started"])
	}
	n.Drain.Marker = nomad.Marker{
		Pool: "web", Instance: n.ID, Template: "lt-1", Reason: w["for"], Started: started, Deadline: started.Add(15 * time.Minute),
		ProtectBatch: true, Purge: w.has("purge"), Undone: w["undone"],
		Attempt: s.number(cmp.Or(w["attempt"], "1")), Strikes: s.number(cmp.Or(w["strikes"], "0")),
	}
	if w.has("endless") {
		n.Drain.Marker.Deadline = time.Time{}
	}
	if n.Draining() {
		n.Drain.Deadline = n.Drain.Marker.Deadline
	}
}

func groupOf(job string) nomad.GroupID {
	return nomad.GroupID{Job: nomad.JobID{Namespace: "default", Name: job}, Name: "g"}
}

// addAlloc reads JOB:MEMORY[:KEY=VALUE...].
func (s *scene) addAlloc(node string, parts []string) {
	work, w, memory := s.snap.Work, wordsOf(parts[2:]), s.number(parts[1])
	a := &nomad.Alloc{
		ID: fmt.Sprintf("alloc-%06d", len(work.Allocs)), Name: parts[0] + ".g[0]", Node: node, Group: groupOf(parts[0]),
		JobType: nomad.JobType(cmp.Or(w["type"], "service")), Status: nomad.AllocRunning, Uses: nomad.Resources{CPU: 100, MemoryMB: memory},
		StopTime: now.Sub(s.ago(cmp.Or(w["kill_timeout"], "5s"))), TasksRunning: w.has("lingers"),
	}
	work.Allocs = append(work.Allocs, a)
	if work.Jobs[a.Group.Job] == nil {
		work.Jobs[a.Group.Job] = &nomad.Job{ID: a.Group.Job, Type: a.JobType, Datacenters: []string{"*"}, NodePool: "default", Groups: []*nomad.Group{{
			Name: "g", NetworkMode: "host", Tasks: []nomad.Task{{Driver: "exec", CPU: 100, MemoryMB: memory}},
			Protected: w.has("protected"), MigratesDisk: w.has("disk"),
		}}}
	}
	work.Group(a.Group).Count++
	if w.has("zone") {
		work.Jobs[a.Group.Job].Constraints = []nomad.Constraint{{Left: "${attr." + nomad.AttrZone + "}", Operator: "=", Right: w["zone"]}}
	}
	if since := cmp.Or(w["stopping"], w["stopped"]); since != "" {
		a.Stopping, a.Migrating, a.Modified = true, true, s.ago(since)
	}
	if w.has("stopped") {
		a.Status = nomad.AllocComplete
	}
	if w.has("agent") {
		s.snap.AgentAlloc = a.ID
	}
	if w.has("claim") {
		work.CSIVolumes = append(work.CSIVolumes, &nomad.CSIVolume{ID: "data", Writers: []string{a.ID}})
	}
	if fate, ok := w["next"]; ok {
		next := &nomad.Alloc{ID: a.ID + "-next", Node: "elsewhere", Group: a.Group, JobType: a.JobType, Status: nomad.AllocRunning}
		next.Health = map[string]nomad.Health{"healthy": nomad.Healthy, "unhealthy": nomad.Unhealthy}[fate]
		if fate == "pending" {
			next.Status = nomad.AllocPending
		}
		a.Next, work.Allocs = next.ID, append(work.Allocs, next)
	}
}
