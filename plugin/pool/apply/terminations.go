package apply

import (
	"context"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// terminations hands the back end all the instances to terminate at once, after a last look at their nodes.
func (r *run) terminations(ctx context.Context, steps []op.Step) {
	var ending []op.Step
	var ops []op.Terminate
	for _, step := range steps {
		found := op.All[op.Terminate](step.Ops)
		if len(found) > 0 && !r.failed[step.Instance] {
			ending = append(ending, step)
			ops = append(ops, found...)
		}
	}
	if len(ops) == 0 {
		return
	}

	confirmed, errs := r.confirm(ctx, ops)
	if len(confirmed) > 0 {
		failures := r.backend.Terminate(ctx, r.applier.clients(), confirmed)
		r.applier.record(memory.Terminated{Ops: confirmed, Failures: failures})
		for _, failure := range failures {
			errs[failure.Instance] = &failure.Cause
			r.result.Denied = r.result.Denied || failure.Cause.Denies()
		}
	}
	for _, step := range ending {
		r.end(step, errs[step.Instance])
	}
}

// confirm returns the operations whose node is as the plan found it, and an error by instance ID for the others.
// One fresh list of the nodes serves them all. It also shows an instance that has joined since the plan was made.
func (r *run) confirm(ctx context.Context, ops []op.Terminate) (confirmed []op.Terminate, errs map[string]error) {
	nodes, err := r.applier.clients().Cluster.Nodes(ctx, 0)
	nodeOf := scaleutils.NodesByInstance(nodes, ops[0].Pool)
	errs = map[string]error{}
	for _, o := range ops {
		id := o.Instance.ID
		switch {
		case err != nil:
			errs[id] = err
		case !sameNode(nodeOf[id], o.Node):
			errs[id] = op.ErrChanged
		default:
			confirmed = append(confirmed, o)
		}
	}
	return confirmed, errs
}

func sameNode(now, then *nomad.Node) bool {
	if now == nil || then == nil {
		return now == then
	}
	return now.ID == then.ID && now.Unread == "" && now.SameState(then)
}
