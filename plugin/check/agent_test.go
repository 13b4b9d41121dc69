package check

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

// messages returns the findings of one level and topic.
func messages(t *testing.T, s Subject, e *Evidence, level report.Level, topic string) []string {
	t.Helper()
	findings, err := Findings(s, e)
	require.NoError(t, err)
	return lo.FilterMap(findings, func(f report.Finding, _ int) (string, bool) {
		return f.Message, f.Level == level && f.Topic == topic
	})
}

func TestABadPluginDirIsAFaultOfCheckAlone(t *testing.T) {
	s, _ := setUp()
	s.AgentGiven = true
	s.PluginDirError = errors.New("no such folder")
	assert.Equal(t, []string{"no such folder"}, messages(t, s, nil, report.Fault, topicAgent))
	assert.Empty(t, messages(t, s, nil, report.OK, topicAgent))
	assert.Empty(t, PolicyFaults(s, 0))
}

func TestANegativeDefaultIntervalIsAFaultWhereItApplies(t *testing.T) {
	s, _ := setUp()
	s.AgentPace.Interval = -time.Second
	assert.Len(t, messages(t, s, nil, report.Fault, topicAgent), 1)
	s.Pace.Interval = time.Second
	assert.Empty(t, messages(t, s, nil, report.Fault, topicAgent))
}

func TestTwoTargetBlocksCannotShareAMetricsPort(t *testing.T) {
	block := func(driver, address string) spec.Plugin {
		return spec.Plugin{Driver: driver, Config: map[string]string{"metrics_address": address}}
	}
	s, _ := setUp()
	s.AgentGiven = true
	s.Target = "east"
	s.Connection.MetricsAddress = "127.0.0.1:9464"
	padded := " localhost:9464 "
	for address, faults := range map[string]int{
		"127.0.0.1:9464": 1, padded: 1, ":9464": 1, "0.0.0.0:9464": 1, "[::]:9464": 1,
		"127.0.0.1:9465": 0, "127.0.0.2:9464": 0, "": 0,
	} {
		s.Targets = map[string]spec.Plugin{
			"east":  block(spec.Driver, s.Connection.MetricsAddress),
			"west":  block(spec.Driver, address),
			"other": block("aws-asg", s.Connection.MetricsAddress),
		}
		assert.Len(t, messages(t, s, nil, report.Fault, topicAgent), faults, address)
	}
}

func TestTheLongQueryIsNeverRecommended(t *testing.T) {
	s, e := setUp()
	s.Min = 1
	s.Spec.NodeClass = "web"
	s.APMs = map[string]spec.Plugin{
		"nomad-apm": {Driver: "nomad-apm", Config: map[string]string{"node_filter_ignore_drain": "true"}},
	}
	judged := func(query string, level report.Level) string {
		s.Checks = []spec.Check{{Name: "cpu", Source: "nomad-apm", Query: query}}
		found := messages(t, s, e, level, topicMetrics)
		require.Len(t, found, 1, query)
		return found[0]
	}
	assert.Regexp(t, `^[^/]*; write "percentage-allocated_cpu"[^/]*$`, judged("cpu", report.Fault))
	assert.Contains(t, judged("node_percentage-allocated_cpu/web/class", report.Warning), "refuses after release 0.5.0")

	s.Config = map[string]string{"Job": "web", "Group": "app"}
	assert.Contains(t, judged("percentage-allocated_cpu", report.Fault), "scale on needed_nodes/web")
}
