package cli

import (
	"errors"
	"net/http"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"

	"aws-ec2/plugin/plan"
	"aws-ec2/scaleutils"
)

const (
	grantNodes = `give it node { policy = "write" }`
	grantJobs  = `give it namespace "*" { capabilities = ["read-job"] }`
)

// nomadFailed reports whether a call failed, and records why.
func (j *judge) nomadFailed(err error, fix string) bool {
	if reply, ok := errors.AsType[api.UnexpectedResponseError](err); ok && reply.StatusCode() == http.StatusForbidden {
		j.fault(topicNomad, "the token was refused (%v); %s", err, fix)
	} else if err != nil {
		j.unanswered = append(j.unanswered, err)
	}
	return err != nil
}

func (j *judge) nomad(e nomadEvidence) {
	if j.nomadFailed(e.nodes.err, "set nomad_token or NOMAD_TOKEN, and "+grantNodes) {
		return
	}
	if !j.nomadFailed(e.canDrain.err, grantNodes) && !e.canDrain.value {
		j.fault(topicNomad, "the token may not drain nodes; %s", grantNodes)
	}
	if !j.nomadFailed(e.work.err, grantJobs) && e.work.value.Hidden != "" {
		j.fault(topicNomad, "scale-in is blocked, since %s", e.work.value.Hidden)
	}
	if e.canDrain.ok() && e.work.ok() {
		j.pass(topicNomad, "may drain nodes, and read the work in all namespaces")
	}
}

// pool judges the instances that the pool already has, by a plan of upkeep.
func (j *judge) pool(p *plan.Plan) {
	if p.NotReady.Reason == plan.WrongCluster {
		j.fault(topicPool, "%s", p.NotReady.Detail)
		return
	}
	filter := scaleutils.Filter{Class: j.spec.NodeClass, Datacenter: j.spec.Datacenter, Pool: j.spec.NodePool}
	mismatches := map[string]bool{}
	nodes := 0
	for _, m := range p.Members {
		if m.Node == nil || m.State == plan.Foreign || m.State == plan.Gone {
			continue
		}
		nodes++
		if key, want, have := filter.Mismatch(m.Node); key != "" && !mismatches[key] {
			mismatches[key] = true
			j.mismatch(m, key, want, have)
		}
	}
	for _, w := range p.Warnings {
		if w.Reason == plan.OtherCluster || w.Reason == plan.ScalingGroup {
			j.warn(topicPool, "%s", w.Detail)
		}
	}
	if nodes == 0 {
		j.pass(topicPool, "has no node yet to compare with the policy")
	} else {
		j.pass(topicPool, "its nodes match the policy (%d compared)", nodes)
	}
}

// mismatch is a fault only for the class, since that alone selects the metrics' nodes.
func (j *judge) mismatch(m *plan.Member, key, want, have string) {
	note := j.warn
	if key == sdk.TargetConfigKeyClass {
		note = j.fault
	}
	note(topicPool, "%s = %q, but the node of %s has %q; correct the key, or the client's config in the launch template", key, want, m.Instance.ID, have)
}
