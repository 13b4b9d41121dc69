package check

import (
	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

const (
	grantNodes = `give it node { policy = "write" }`
	grantJobs  = `give it namespace "*" { capabilities = ["read-job"] }`
)

// nomadFailed reports whether a call failed, and records why.
func (j *judge) nomadFailed(err error, fix string) bool {
	if nomad.Forbidden(err) {
		j.fault(topicNomad, "the token was refused (%v); %s", err, fix)
	} else if err != nil {
		j.unanswered = append(j.unanswered, err)
	}
	return err != nil
}

func (j *judge) nomad(e *Evidence) {
	if j.nomadFailed(e.Nodes.Err, "set nomad_token or NOMAD_TOKEN, and "+grantNodes) {
		return
	}
	if !j.nomadFailed(e.CanDrain.Err, grantNodes) && !e.CanDrain.Value {
		j.fault(topicNomad, "the token may not drain nodes; %s", grantNodes)
	}
	if !j.nomadFailed(e.Work.Err, grantJobs) && e.Work.Value.Hidden != "" {
		j.fault(topicNomad, "scale-in is blocked, since %s", e.Work.Value.Hidden)
	}
	if e.CanDrain.OK() && e.Work.OK() {
		j.pass(topicNomad, "may drain nodes, and read the work in all namespaces")
	}
}

// pool judges the instances that the pool already has, by a plan of upkeep.
func (j *judge) pool(p *plan.Plan) {
	if p.NotReady.Reason == reason.WrongCluster {
		j.fault(topicPool, "%s", p.NotReady.Detail)
		return
	}
	j.volumes(p.Steps)
	mismatches := map[string]bool{}
	nodes := 0
	for _, m := range p.Steps {
		if m.Node == nil || m.State == roster.Foreign || m.State == roster.Gone {
			continue
		}
		nodes++
		if differs := j.Spec.Filter().Mismatch(m.Node); differs.Key != "" && !mismatches[differs.Key] {
			mismatches[differs.Key] = true
			judgeMismatch(j, m.ID(), differs)
		}
	}
	for _, w := range p.Warnings {
		switch w.Reason {
		case reason.OtherCluster, reason.Unclaimed, reason.ScalingGroup, reason.Unjudged:
			j.warn(topicPool, "%s", w.Detail)
		case reason.SharedNodeID:
			j.fault(topicPool, "%s", w.Detail)
		default:
		}
	}
	if nodes == 0 {
		j.pass(topicPool, "has no node yet to compare with the policy")
	} else {
		j.pass(topicPool, "its nodes match the policy (%d compared)", nodes)
	}
}

// judgeMismatch is a fault only for the class, since that alone selects the metrics' nodes.
func judgeMismatch(j *judge, instance string, m scaleutils.Mismatch) {
	note := j.warn
	if m.Key == sdk.TargetConfigKeyClass {
		note = j.fault
	}
	note(topicPool, "%s = %q, but the node of %s has %q; correct the key, or the client's config in the launch template", m.Key, m.Want, instance, m.Have)
}

// judgeNamesakes warns of a pool with nearly the policy's name that has the nodes which the policy selects.
func judgeNamesakes(j *judge, instances []cloud.Instance) {
	for _, i := range instances {
		name := i.Tags.Get(cloud.TagPool)
		if name != "" && name != j.Spec.Pool && nearlyEqual(name, j.Spec.Pool) {
			j.warn(topicPool, "the pool %q is empty, and the nodes that the policy selects are in the pool %q; correct aws_pool_name if that is the one", j.Spec.Pool, name)
		}
	}
}
