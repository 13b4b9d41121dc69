package roster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/test/scene"
	"aws-ec2/zones"
)

func TestStatesAndTriggers(t *testing.T) {
	for options, want := range map[string]struct {
		state   roster.State
		trigger reason.Reason
	}{
		"":                                {roster.Serving, ""},
		"unjoined age=1m":                 {roster.Booting, ""},
		"unjoined age=5m version=1":       {roster.Unready, ""},
		"unjoined age=11m":                {roster.Broken, reason.Repair},
		"down=11m retire":                 {roster.Broken, reason.Repair},
		"disconnected=1h":                 {roster.Disconnected, ""},
		"cordoned reclaim=2m":             {roster.Held, ""},
		"cordoned retire":                 {roster.Held, reason.Retired},
		"version=1 retire":                {roster.Serving, reason.Retired},
		"version=1 age=72h":               {roster.Serving, reason.Drifted},
		"age=72h":                         {roster.Serving, reason.MaxAge},
		"event=48h retire":                {roster.Serving, reason.ScheduledEvent},
		"event=10m":                       {roster.Serving, reason.Interrupted},
		"draining=1m for=surplus":         {roster.Leaving, ""},
		"draining=1m for=repair retire":   {roster.Leaving, reason.Repair},
		"draining=1m for=from-the-future": {roster.Leaving, ""},
	} {
		story := "policy replace_drifted=true node_max_age=48h\nnode b1\nnode a1 " + options
		m := scene.Stage(t, story).Roster().Members[0]
		assert.Equal(t, want.state, m.State, options)
		assert.Equal(t, want.trigger, m.Trigger.Reason, options)
	}
}

func TestASlotCountsOnceInTheZoneOfItsHolder(t *testing.T) {
	for story, want := range map[string]zones.Tally{
		"node a1":                                                                      {"a": 1},
		"node a1 draining=1m for=surplus":                                              {},
		"node a1 draining=1m for=repair":                                               {"a": 1},
		"node a1 draining=1m for=surplus undone=unplaced":                              {"a": 1},
		"node a1\nnode b1 replaces=a1":                                                 {"b": 1},
		"node a1\nnode b1 replaces=a1 draining=1m for=pair-undone":                     {"a": 1},
		"node a1\nnode b1 replaces=a1 unjoined age=1m\nnode c1 replaces=a1":            {"c": 1},
		"node a1 draining=1m for=surplus\nnode b1 replaces=a1 draining=1m for=surplus": {},
		"node a1 state=terminated\nnode b1 replaces=a1":                                {"b": 1},
		"node a1\nnode b1 replaces=a1\nnode c1 replaces=b1":                            {"b": 1, "c": 1},
		"node a1 asg=legacy":                                                           {},
	} {
		assert.Equal(t, want, scene.Stage(t, story).Roster().Tally, story)
	}
}

func TestASpareBelongsToTheSlotAndIsNotItsSuccessor(t *testing.T) {
	members := scene.Stage(t, "node a1\nnode b1 replaces=a1 age=1m\nnode c1 replaces=a1 age=2m").Roster().Members
	old := members[0]
	spare := members[1]
	successor := members[2]

	assert.Equal(t, &roster.Slot{Current: old, Successor: successor}, spare.Slot)
	assert.False(t, spare.IsCurrent())
}

func TestRestsDoubleAndEnd(t *testing.T) {
	const undone = "node a1 for=surplus undone=unplaced "
	for options, want := range map[string]struct{ node, pool bool }{
		"canceled=4m strikes=1":            {true, true},
		"canceled=6m strikes=1":            {true, false},
		"canceled=6m strikes=2":            {true, true},
		"canceled=31m strikes=1":           {false, false},
		"canceled=31m strikes=1 attempt=2": {true, false},
	} {
		r := scene.Stage(t, undone+options).Roster()
		assert.Equal(t, want.node, r.Backoffs.Resting(r.Members[0]).Set(), options)
		assert.Equal(t, want.pool, r.Backoffs.Unplaced.Set(), options)
	}
}

func TestAnUndoInAPlanLeavesTheRosterAsItWas(t *testing.T) {
	r := scene.Stage(t, "node a1 draining=1m for=surplus").Roster()
	marker := r.Members[0].Node.Drain.Marker
	marker.Undone = string(reason.Unplaced)
	marker.Strikes = 1

	require.True(t, r.Backoffs.After(marker, scene.Now).Unplaced.Set())
	assert.False(t, r.Backoffs.Unplaced.Set())
}
