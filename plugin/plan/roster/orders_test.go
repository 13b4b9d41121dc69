package roster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/scene"
)

func TestARetryEndsTheMetricsBackoffsOnce(t *testing.T) {
	group := nomad.TaskGroupID{Name: "g"}
	later := scene.Now.Add(time.Hour)
	s := scene.Stage(t, "node a1\norders a1 retry=10s")
	s.Snapshot.Metric.Attempts = map[nomad.TaskGroupID]roster.Attempt{group: {Until: later, NextProbe: later}}

	retried := s.Roster().Metric
	assert.Zero(t, retried.Attempts[group])

	s.Snapshot.Metric.Retried = retried.Retried
	assert.Equal(t, later, s.Roster().Metric.Attempts[group].Until)
}
