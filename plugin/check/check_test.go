package check

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

func known[T any](value T) Answer[T] { return Answer[T]{Asked: true, Value: value} }

func setUp() (Subject, *Evidence) {
	s := Subject{
		Policy: spec.Policy{Enabled: true, Max: 9},
		Spec: spec.Spec{
			Pool:    "web",
			Types:   []string{"m5.large", "m7i.large"},
			Markets: []cloud.Market{cloud.Spot, cloud.OnDemand},
		},
	}
	return s, &Evidence{
		Work:     known(&nomad.Work{}),
		CanDrain: known(true),
		Template: known(cloud.Template{Name: "client"}),
		Subnets: known([]cloud.Subnet{
			{ID: "subnet-a", Zone: "a"},
			{ID: "subnet-b", Zone: "b"},
			{ID: "subnet-c", Zone: "c"},
		}),
		Offerings: known([]cloud.Offering{
			{Zone: "a", Type: "m5.large"},
			{Zone: "a", Type: "m7i.large"},
			{Zone: "b", Type: "m5.large"},
		}),
	}
}

func TestTrialLaunchesCoverEachSubnetAndMarketThatCanWork(t *testing.T) {
	s, e := setUp()
	tags := cloud.Tags{{Key: cloud.TagPool, Value: "web"}}
	assert.Equal(t, []cloud.Launch{
		{
			Zone:   "a",
			Subnet: "subnet-a",
			Market: cloud.Spot,
			Types:  []string{"m5.large", "m7i.large"},
			Count:  1,
			Tags:   tags,
		},
		{Zone: "b", Subnet: "subnet-b", Market: cloud.OnDemand, Types: []string{"m5.large"}, Count: 1, Tags: tags},
	}, TrialLaunches(s.Spec, e))

	e.Template.Value.LaunchFaults = []cloud.LaunchFault{{Text: "it pins a zone"}}
	assert.Empty(t, TrialLaunches(s.Spec, e))
}

func TestAZoneThatSellsNoListedTypeIsAFault(t *testing.T) {
	findings, err := Findings(setUp())
	require.NoError(t, err)
	assert.Contains(t, findings, report.Finding{
		Level:   report.Fault,
		Topic:   topicTypes,
		Message: "c sells no m5.large or m7i.large; add a type that it sells to aws_instance_types, or drop its subnet",
	})
	assert.Equal(t, 1, report.Count(findings, report.Fault))
}

func TestAnOutageLeavesTheCheckUnfinishedAndADenialIsAFault(t *testing.T) {
	s, e := setUp()
	e.Offerings = Answer[[]cloud.Offering]{}
	e.Template.Err = &cloud.Error{Class: cloud.Throttle, Message: "slow down"}
	findings, err := Findings(s, e)
	require.ErrorContains(t, err, "slow down")
	assert.Zero(t, report.Count(findings, report.Fault))

	e.Template.Err = &cloud.Error{Class: cloud.Access, Code: cloud.CodeUnauthorized}
	findings, err = Findings(s, e)
	require.NoError(t, err)
	assert.Equal(t, 1, report.Count(findings, report.Fault))
}
