package apply

import (
	"context"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

func (r *run) terminations(ctx context.Context, steps []op.Step) {
	var ending []op.Step
	var ops []op.Terminate
	for _, step := range steps {
		if found := op.All[op.Terminate](step.Ops); len(found) > 0 && !r.stopped[step.Instance] {
			ending, ops = append(ending, step), append(ops, found...)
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

// confirm returns the instances whose node is as the plan found it, and an error for each other.
// One fresh list of the nodes serves them all, and shows an instance that has joined after all.
func (r *run) confirm(ctx context.Context, ops []op.Terminate) (confirmed []op.Terminate, errs map[string]error) {
	nodes, err := r.applier.clients().Cluster.Nodes(ctx, 0)
	nodeOf := scaleutils.NodesByInstance(nodes, ops[0].Pool)
	errs = map[string]error{}
	for _, o := range ops {
		switch id := o.Instance.ID; {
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
	return now.ID == then.ID && now.Unread == "" && now.SameStanding(then)
}
