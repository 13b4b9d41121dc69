package check

import (
	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils"
)

const (
	grantNodes = `give it node { policy = "write" }`
	grantJobs  = `give it namespace "*" { capabilities = ["read-job"] }`
)

// judgeNomadToken judges whether the token may read nodes and jobs, and drain nodes.
func judgeNomadToken(j *judge, e *Evidence) {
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

// judgePool judges the instances that the pool already has, by a plan of upkeep.
func judgePool(j *judge, p *plan.Plan) {
	if p.NotReady.Reason == reason.WrongCluster {
		j.fault(topicPool, "%s", p.NotReady.Detail)
		return
	}
	judgeHostVolumes(j, p.Steps)
	reportedKeys := map[string]bool{}
	nodes := 0
	for _, m := range p.Steps {
		if m.Node == nil || m.State == roster.Foreign || m.State == roster.Gone {
			continue
		}
		nodes++
		mismatch := j.Spec.Filter().Mismatch(m.Node)
		if mismatch.Key != "" && !reportedKeys[mismatch.Key] {
			reportedKeys[mismatch.Key] = true
			judgeMismatch(j, m.ID(), mismatch)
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

// judgeMismatch reports a node that differs from the policy. Only a different class is a fault,
// because nomad-apm selects nodes by class alone.
func judgeMismatch(j *judge, instance string, m scaleutils.Mismatch) {
	note := j.warn
	if m.Key == sdk.TargetConfigKeyClass {
		note = j.fault
	}
	note(topicPool, "%s = %q, but the node of %s has %q; "+
		"correct the key, or the client's config in the launch template", m.Key, m.Want, instance, m.Have)
}

// judgeSimilarPoolNames finds a misspelt aws_pool_name: the pool is empty, and the nodes that the policy
// selects are in a pool with nearly the same name.
func judgeSimilarPoolNames(j *judge, instances []cloud.Instance) {
	for _, i := range instances {
		name := i.Tags.Get(cloud.TagPool)
		if name != "" && name != j.Spec.Pool && nearlyEqual(name, j.Spec.Pool) {
			j.warn(topicPool, "the pool %q is empty, and the nodes that the policy selects are in the pool %q; "+
				"correct aws_pool_name if that is the one", j.Spec.Pool, name)
		}
	}
}
