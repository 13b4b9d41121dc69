package plan_test

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils"
	"aws-ec2/test/scene"
)

// check runs a property from a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	seed := flag.Lookup("rapid.seed")
	if seed.Value.String() == "0" {
		require.NoError(t, seed.Value.Set("1"))
	}
	rapid.Check(t, property)
}

func TestZonesEndAsEvenAsAddingOrRemovingAloneCanMakeThem(t *testing.T) {
	check(t, func(r *rapid.T) {
		s := scene.New(t)
		s.Policy["node_selector_strategy"] = string(rapid.SampledFrom(scaleutils.Selectors()).Draw(r, "selector"))
		for _, zone := range []string{"a", "b", "c"} {
			for n := range rapid.IntRange(0, 12).Draw(r, zone) {
				s.Add("node " + zone + strconv.Itoa(n))
			}
		}
		s.Goal = plan.Goal{Upkeep: true, Scale: true, Count: rapid.IntRange(0, 40).Draw(r, "count")}
		p := s.Decide()

		require.Equal(r, s.Goal.Count, p.After)
		for _, one := range p.Zones {
			require.GreaterOrEqual(r, (one.After-one.Before)*(p.After-p.Count), 0, "a zone moved against the pool")
			for _, other := range p.Zones {
				if one.After > one.Before {
					require.LessOrEqual(r, one.After, other.After+1,
						"%s got an instance that %s should have", one.Name, other.Name)
				}
				if one.After < one.Before {
					require.GreaterOrEqual(r, one.After, other.After-1,
						"%s lost an instance that %s should have", one.Name, other.Name)
				}
			}
		}
	})
}

// oddities are the ways in which an instance of a random scene is unusual.
var oddities = []string{
	"", "", "cordoned", "protected", "retire", "version=1", "asg=legacy", "unjoined age=1m",
	"unjoined age=1h", "unlisted", "unnamed", "down=1h", "disconnected=1h", "purged=1h", "state=stopped",
	"state=terminated", "reclaim=2m", "event=48h", "draining=1m", "draining=1m for=surplus",
	"complete=1m for=surplus purge", "complete=1m for=drifted", "canceled=1m for=surplus",
	"draining=1m for=interrupted", "replaces=a0 age=2m", "replaces=b0 age=2m",
	"replaces=a1 unjoined age=1m", "allocs=web:1000", "allocs=db:3000", "allocs=etl:500:type=batch",
	"allocs=web:1000:stopped=1m:next=healthy",
}

func randomStory(r *rapid.T) string {
	var story strings.Builder
	keys := []string{"replace_drifted=true", "zone_rebalance=true", "min_per_zone=1", "min_count=4", "max_surge=50%"}
	for _, key := range keys {
		if rapid.Bool().Draw(r, key) {
			fmt.Fprintln(&story, "policy", key)
		}
	}
	for _, zone := range []string{"a", "b", "c"} {
		for n := range rapid.IntRange(0, 4).Draw(r, zone) {
			options := rapid.SliceOfN(rapid.SampledFrom(oddities), 0, 3).Draw(r, "oddities")
			fmt.Fprintln(&story, "node", zone+strconv.Itoa(n), strings.Join(options, " "))
		}
	}
	goal := rapid.SampledFrom([]string{"", "finish", "count=0", "count=3", "count=9"}).Draw(r, "goal")
	fmt.Fprintln(&story, "decide", goal)
	return story.String()
}

func TestAnyPoolGetsOnePlanWithAReasonForEverything(t *testing.T) {
	check(t, func(r *rapid.T) {
		story := randomStory(r)
		s := scene.Stage(t, story)
		untouched := scene.Stage(t, story)
		p := s.Decide()

		untouched.Spec()
		require.Equal(r, untouched.Snapshot, s.Snapshot, "Decide changed its snapshot")
		require.Equal(r, tell(p), tell(s.Decide()), "Decide gave two plans for one snapshot")
		for _, m := range p.Steps {
			require.True(r, m.Reason != "" && m.Detail != "", "%s has no reason in\n%s", m.Instance.ID, story)
			touched := m.Action != removal.Ignore && m.Action != removal.Restore && !m.Instance.State.Gone()
			require.False(r, m.Instance.Group != "" && touched, "touched an Auto Scaling group's instance")
		}
		require.False(r, slices.ContainsFunc(p.Zones, func(z plan.Zone) bool { return z.After < 0 }))
	})
}

func TestNoNodeIsTouchedBeforeTheWorkIsRead(t *testing.T) {
	check(t, func(r *rapid.T) {
		s := scene.Stage(t, randomStory(r))
		whole := tell(s.Decide())
		s.Snapshot.Work = nil
		blind := s.Decide()
		if !blind.Wants.Work && len(blind.Wants.WorkOn) == 0 {
			require.Equal(r, whole, tell(blind), "the work mattered, and the plan did not ask for it")
		} else {
			for _, m := range blind.Steps {
				require.False(r, m.Action == removal.Terminate && m.Node != nil, "terminated %s unseen", m.Instance.ID)
			}
		}
	})
}

func TestEverySuccessorIsTaggedWithItsCause(t *testing.T) {
	check(t, func(r *rapid.T) {
		for _, l := range scene.Stage(t, randomStory(r)).Decide().Launches {
			cause, tagged := l.Tags.Lookup(cloud.TagCause)
			require.Equal(r, l.Replaces != nil, tagged)
			require.Equal(r, tagged, roster.CauseOf(reason.Reason(cause)).NeedsSuccessor)
		}
	})
}
