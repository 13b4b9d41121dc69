// Package scene builds the planner's input from a few lines of text, for the tests of plugin/plan and the packages
// below it. Each line is a verb and its arguments. Scene.set lists the verbs by topic. Each topic has a file, where
// a comment beside each verb gives its form.
//
// Only the building of input belongs here, and no assertion about a plan. The package may import the planner, the
// plain types that it reads, and the instance types of test/fakeec2.
package scene

import (
	"cmp"
	"slices"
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

// instance returns the instance with that ID, which an earlier line must have added.
func (s *Scene) instance(id string) *cloud.Instance {
	all := s.Snapshot.Instances
	return &all[slices.IndexFunc(all, func(i cloud.Instance) bool { return i.ID == id })]
}

// node returns the node with that ID, or nil.
func (s *Scene) node(id string) *nomad.Node {
	n, _ := lo.Find(s.Snapshot.Nodes, func(n *nomad.Node) bool { return n.ID == id })
	return n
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
		fields := strings.Fields(line)
		if len(fields) > 0 && fields[0] != "#" {
			s.set(fields[0], fields[1:])
		}
	}
}

// set hands one line to the topic that has its verb.
func (s *Scene) set(verb string, args []string) {
	opts := optionsOf(args)
	switch verb {
	case "policy", "window", "node", "queued", "short", "deployment", "skew", "ended", "registers-again", "job",
		"protectors-unread", "termination-protection", "notices-unread", "hidden", "denied", "dry-run", "flaw",
		"fault", "decide":
		s.setForPool(verb, args, opts)
	case "began", "listed", "servers", "disputed", "runs-on", "taken", "suspected", "impaired", "first-listed",
		"heartbeat", "busy", "was-healthy", "was-held", "work-unread", "policy-changed", "refused", "unsettled",
		"terminations-failed":
		s.setForAnswers(verb, args, opts)
	case "types", "waits", "spare-job", "updated", "ran", "gone", "neighbour", "asked":
		s.setForMetric(verb, args, opts)
	case "targets", "other-targets", "registered", "deregistered", "removal":
		s.setForTraffic(verb, args, opts)
	case "group", "activity", "unanswered":
		s.setForGroup(verb, args, opts)
	case "prices", "looked":
		s.setForCost(verb, opts)
	case "catalog", "region", "published", "preempts":
		s.setForTypes(verb, args, opts)
	case "orders", "release", "retiring":
		s.setForOrders(verb, args, opts)
	case "member", "volume", "db", "volume-write":
		s.setForVolumes(verb, args, opts)
	default:
		s.t.Fatalf("unknown verb %q in %v", verb, args)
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
