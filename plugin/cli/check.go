package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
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
	topicIAM      = "iam"
	topicNomad    = "nomad"
	topicPool     = "pool"
)

// inspectSetup is the check command. It gathers evidence, and leaves all
// judgement to the methods of judge.
func inspectSetup(ctx context.Context, _ options, s subject, entry *report.Entry) error {
	j := &judge{subject: s}
	defer func() { entry.Findings = j.findings }()

	j.files()
	if s.usable() != nil {
		return nil
	}
	ec2, view, err := plugin.Connect(ctx, s.connection)
	if err != nil {
		j.fault(topicAgent, "%v", err)
		return nil
	}
	aws, cluster := probeEC2(ctx, ec2, s.spec), probeNomad(ctx, view)
	j.metrics()
	j.floors(len(cloud.ZonesOf(aws.subnets.value)))
	j.ec2(aws)
	j.nomad(cluster)
	if aws.instances.ok() && cluster.work.ok() {
		_, p, err := pool.Preview(ctx, pool.Clients{Cloud: ec2, Cluster: view}, s.spec, plan.Goal{Upkeep: true})
		if !j.cloudFailed(topicPool, err, "") {
			j.pool(p)
		}
	}
	return errors.Join(j.unanswered...)
}

// judge turns a policy and the evidence about it into findings. It does no I/O.
type judge struct {
	subject
	findings []report.Finding
	// unanswered are the failures that say nothing about the set-up, such as an
	// outage, and so leave the check unfinished.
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
