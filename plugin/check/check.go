// Package check judges a set-up for the check command. It turns a policy, and what AWS and Nomad
// said about it, into findings that each name their fix.
//
// It does no I/O: plugin/cli gathers the Evidence. It may import plugin/report, plugin/plan and the
// packages below them, but no client of AWS or Nomad.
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
	judgeFiles(j)
	judgeAgent(j)
	switch {
	case e == nil:
	case e.Connect != nil:
		j.fault(topicAgent, "%v", e.Connect)
	default:
		judgeEvidence(j, e)
	}
	return j.findings, errors.Join(j.unanswered...)
}

func judgeEvidence(j *judge, e *Evidence) {
	j.region = e.Region
	j.groupMin = e.Group.Settings.Value.Min
	hasNode := func(s *plan.Step) bool { return s.Node != nil }
	if slices.ContainsFunc(lo.FromPtr(e.Upkeep.Value).Steps, hasNode) {
		j.nodes = e.Nodes.Value
	}

	judgeMetrics(j)
	judgeFloors(j, len(cloud.ZonesOf(e.Subnets.Value)))
	judgeTargetGroups(j, e)
	if e.Group.Settings.Asked {
		judgeASG(j, e.Group)
	} else {
		judgeEC2(j, e)
	}
	judgeNomadToken(j, e)
	judgeSimilarPoolNames(j, e.SelectedInstances)
	judgeStateful(j, e)
	if e.Upkeep.Asked && !j.cloudFailed(topicPool, e.Upkeep.Err, "") {
		judgePool(j, e.Upkeep.Value)
	}
}

// PolicyFaults returns the faults that show in the files alone. Each keeps the agent from scaling the pool,
// or stops the pool's upkeep. groupMin is the minimum size of the policy's Auto Scaling group, if it has one.
func PolicyFaults(s Subject, groupMin int) []string {
	j := &judge{Subject: s, groupMin: groupMin}
	judgeFiles(j)
	judgeMetrics(j)
	return lo.FilterMap(j.findings, func(f report.Finding, _ int) (string, bool) {
		return f.Message, f.Level == report.Fault
	})
}

// judge collects the findings about one policy.
type judge struct {
	Subject
	region string
	// groupMin is the minimum size of the policy's Auto Scaling group, if it has one.
	groupMin int
	// nodes are all of the cluster's nodes. They are nil while the pool has no node, since an empty
	// pool's class is rightly on no node.
	nodes    []*nomad.Node
	findings []report.Finding
	// unanswered are the failures that say nothing about the set-up.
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

// pass records that a topic is in order, unless the topic already has a finding.
func (j *judge) pass(topic, format string, args ...any) {
	if !slices.ContainsFunc(j.findings, func(f report.Finding) bool { return f.Topic == topic }) {
		j.add(report.OK, topic, fmt.Sprintf(format, args...))
	}
}
