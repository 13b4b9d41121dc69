package removal

import (
	"time"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// Each termination takes one off a group's desired capacity, even if another copy of the plugin has just sent it.
// So only the copy that the drain's marker names terminates. Any other first writes its own name there, and
// then gives the group time to show a termination that the earlier copy may have sent.

// takeoverWait is how long the copy that the marker names has to terminate the member, once its drain has ended.
const takeoverWait = 5 * time.Second

// awaitOwnTurn returns the zero Step if this copy of the plugin may terminate the member.
func awaitOwnTurn(r Removal) Step {
	if r.Pool.Backend.RepeatsTerminations || r.AwaitsHook() {
		return Step{}
	}
	if r.terms.Copy == r.Pool.Self.Copy {
		if unseen := r.Pool.MayBeEnding(r.Member); unseen.Set() {
			return r.step(Wait, unseen)
		}
		return Step{}
	}

	justDrained := r.Pool.Within(r.local(r.Node.Drain.Updated), takeoverWait)
	justTakenOver := r.Pool.Within(r.terms.TakenOver, 2*roster.BackendLag)
	if justDrained || justTakenOver {
		return r.step(Wait, reason.OtherCopy.Note("another copy of the plugin is to terminate it"))
	}
	r.terms.Copy = r.Pool.Self.Copy
	r.terms.TakenOver = r.Pool.Now.Truncate(time.Second).Add(time.Second)
	why := reason.OtherCopy.Note("the copy of the plugin that drained it has not terminated it, so this one takes over")
	return r.drain(Redrain, why, 0)
}
