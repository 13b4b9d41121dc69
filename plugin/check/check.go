// Package check turns a policy, and what EC2 and Nomad said of it, into findings. It
// does no I/O.
package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/report"
	"aws-ec2/scaleutils/nomad"
)

// The topics of findings. They appear in the JSON, so they never change.
const (
	topicPolicy   = "policy"
	topicAgent    = "agent"
	topicMetrics  = "metrics"
	topicFloors   = "floors"
	topicTemplate = "template"
	topicSubnets  = "subnets"
	topicTypes    = "types"
	topicTargets  = "targets"
	topicVolumes  = "volumes"
	topicGroup    = "group"
	topicIAM      = "iam"
	topicNomad    = "nomad"
	topicPool     = "pool"
)

// Findings judges a policy, and the evidence if there is any. Its error holds the
// failures that say nothing about the set-up, such as an outage.
func Findings(s Subject, e *Evidence) ([]report.Finding, error) {
	j := &judge{Subject: s}
	j.files()
	judgeAgent(j)
	switch {
	case e == nil:
	case e.Connect != nil:
		j.fault(topicAgent, "%v", e.Connect)
	default:
		j.region, j.groupMin = e.Region, e.Group.Settings.Value.Min
		if slices.ContainsFunc(lo.FromPtr(e.Upkeep.Value).Steps, func(s *plan.Step) bool { return s.Node != nil }) {
			j.nodes = e.Nodes.Value
		}
		j.metrics()
		j.floors(len(cloud.ZonesOf(e.Subnets.Value)))
		j.targetGroups(e)
		if e.Group.Settings.Asked {
			j.group(e.Group)
		} else {
			j.ec2(e)
		}
		j.nomad(e)
		judgeNamesakes(j, e.OfClass)
		judgeStateful(j, e)
		if e.Upkeep.Asked && !j.cloudFailed(topicPool, e.Upkeep.Err, "") {
			j.pool(e.Upkeep.Value)
		}
	}
	return j.findings, errors.Join(j.unanswered...)
}

// PolicyFaults returns what the files alone show to keep the agent from scaling the pool, or its upkeep from running.
// groupMin is the minimum size of the policy's group, if it has one.
func PolicyFaults(s Subject, groupMin int) []string {
	j := &judge{Subject: s, groupMin: groupMin}
	j.files()
	j.metrics()
	return lo.FilterMap(j.findings, func(f report.Finding, _ int) (string, bool) { return f.Message, f.Level == report.Fault })
}

type judge struct {
	Subject
	region string
	// groupMin is the minimum size of the policy's group, if it has one.
	groupMin int
	// nodes are all of the cluster's, or nil while the pool has none to show its class.
	nodes      []*nomad.Node
	findings   []report.Finding
	unanswered []error
}

// add records a finding, unless it repeats one.
func (j *judge) add(level report.Level, topic, message string) {
	if !slices.ContainsFunc(j.findings, func(f report.Finding) bool { return f.Message == message }) {
		j.findings = append(j.findings, report.Finding{Level: level, Topic: topic, Message: message})
	}
}

func (j *judge) fault(topic, format string, args ...any) {
	j.add(report.Fault, topic, fmt.Sprintf(format, args...))
}

func (j *judge) warn(topic, format string, args ...any) {
	j.add(report.Warning, topic, fmt.Sprintf(format, args...))
}

// pass closes a topic: it says what was found to be well, if nothing else was
// said of it.
func (j *judge) pass(topic, format string, args ...any) {
	if !slices.ContainsFunc(j.findings, func(f report.Finding) bool { return f.Topic == topic }) {
		j.add(report.OK, topic, fmt.Sprintf(format, args...))
	}
}
