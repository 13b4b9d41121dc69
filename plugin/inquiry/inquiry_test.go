package inquiry_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/inquiry"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/report"
	"aws-ec2/test/scene"
)

// ask puts a question to the pool of a story.
func ask(t *testing.T, story string, q inquiry.Question) report.Entry {
	t.Helper()
	s := scene.Stage(t, story)
	preview := func(_ context.Context, goal plan.Goal, _ func(int) int) (*roster.Snapshot, *plan.Plan, error) {
		s.Goal = goal
		return &s.Snapshot, s.Decide(), nil
	}
	reply, err := inquiry.Asked{Spec: s.Spec(), Preview: preview}.Answer(t.Context(), q)
	require.NoError(t, err)
	return reply.Entry
}

func TestAJobWaitsForItsDataVolumeDuringAHandover(t *testing.T) {
	const (
		moving  = "db waits for the data volume of ordinal 1, which is moving to the successor b9"
		nothing = "Nothing. It goes on by itself."
		next    = "\nnode b9 ordinal=1 replaces=b1 unjoined age=1m"
	)
	for name, c := range map[string]struct{ story, detail, advice string }{
		"the old node drains": {"member b1 idle draining=1m for=retired retire" + next, moving, nothing},
		"the old instance shuts down": {
			"member b1 idle state=shutting-down down=10s" + next, moving, nothing,
		},
		"the successor boots": {
			"volume vol-1 ordinal=1 zone=b on=b9 attached=10s" + next,
			"db waits for the data volume of ordinal 1; b9 has it, and has yet to join", nothing,
		},
		"a stranger has the volume": {
			"volume vol-1 ordinal=1 zone=b on=stranger" + next,
			moving, "Run aws-ec2 status, which warns of a volume that is stuck.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			story := "member a0\n" + c.story + "\nqueued db\ndb 2"
			why := ask(t, story, inquiry.Question{Topic: inquiry.Job, Job: "db"}).Why

			require.Len(t, why, 1)
			assert.Equal(t, report.Note{Reason: "awaits-volume", Detail: c.detail}, why[0].Note)
			assert.Equal(t, c.advice, why[0].Advice)
		})
	}
}

func TestWhyExplainsARetiredNode(t *testing.T) {
	whyOf := func(story string) report.Answer {
		return ask(t, story, inquiry.Question{Topic: inquiry.Node, Node: "a1"}).Why[0]
	}

	ordered := whyOf("node a1 retire")
	assert.Contains(t, ordered.Advice, "Nothing. The plugin is carrying out an operator's order")
	assert.Nil(t, ordered.Since, "the launch is not when the order was given")

	leaving := whyOf("node a1 retire draining=1m for=retired\nnode a2 replaces=a1")
	assert.Contains(t, leaving.What, "is leaving, and will be terminated.")
	require.NotNil(t, leaving.Since)
	assert.WithinDuration(t, scene.Now.Add(-time.Minute), *leaving.Since, 0)

	released := whyOf("node a1\nnode a2 replaces=a1\nrelease a1")
	assert.Contains(t, released.What, "and will be left running outside the pool.")
}

func TestAReleaseDestroysNothing(t *testing.T) {
	release := inquiry.Question{Topic: inquiry.Order, Node: "a1", Retirement: cloud.Retirement{Release: true}}

	for story, want := range map[string]report.Totals{
		"node a1,b1\ngroup desired=2":  {Release: 1, Ignore: 1},
		"node a1":                      {Release: 1, Canary: 1},
		"node a1\nnode a2 replaces=a1": {Release: 1, Ignore: 1},
	} {
		assert.Equal(t, want, ask(t, story, release).Plan.Totals, story)
	}
}
