package pool

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

// maxThrottleRounds is how often one pass waits for EC2's rate limit in a row.
const maxThrottleRounds = 5

const actionLaunch = "launch"

// launch makes the plan's launches. It stops at the first that falls short, and
// says so: what EC2 answered may rule out the others too. The calls run under writing.
func (a *pass) launch(ctx, writing context.Context) (short bool) {
	for _, l := range a.last.Launches {
		if ctx.Err() != nil {
			return true
		}
		request := l.WithID(uuid.NewString())
		got := a.send(writing, request, false)
		a.log.launched(l, got)
		a.vitals.count(actionLaunch, l.Reason, got.counted(request), false)
		a.vitals.count(actionLaunch, l.Reason, request.Count-got.counted(request), true)
		if counted := got.counted(request); counted > 0 {
			a.note(lo.Ternary(l.Replaces == nil, counted, 0), nil)
		}
		if len(got.instances) < request.Count {
			return true
		}
	}
	return false
}

// resend asks again about each launch whose outcome is unknown. The same ID starts
// nothing twice.
func (a *pass) resend(ctx context.Context) {
	for _, request := range a.memory.unsettled(time.Now()) {
		if a.resent[request.ID] || ctx.Err() != nil {
			continue
		}
		a.resent[request.ID] = true
		got := a.send(ctx, request, true)
		if got.unknown != nil {
			a.resent[request.ID] = ctx.Err() == nil
			continue
		}
		a.log.Info("a launch whose outcome was unknown is settled", "launch", request.ID, "asked", request.Count, "instances", got.ids())
		if a.last != nil && a.goal.Count > a.from && request.Tags.Get(cloud.TagReplaces) == "" {
			a.progress -= request.Count - len(got.instances)
		}
	}
}

// launchResult is what became of one launch.
type launchResult struct {
	instances []cloud.Instance
	// unknown is set while the launch may have started more than that.
	unknown *cloud.Error
}

func (got launchResult) counted(request cloud.Launch) int {
	if got.unknown != nil {
		return request.Count
	}
	return len(got.instances)
}

func (got launchResult) ids() []string {
	return lo.Map(got.instances, func(i cloud.Instance, _ int) string { return i.ID })
}

// send makes one call to launch, and remembers whatever came of it.
func (a *pass) send(ctx context.Context, request cloud.Launch, again bool) launchResult {
	a.memory.write(func(w *writes) { w.sending(request, time.Now()) })
	reply, err := a.shared.clients().Cloud.Launch(ctx, request)
	if err != nil {
		cause := cloud.AsError(err)
		if again {
			// That a repeat failed says nothing of what the first call did.
			if cause.Class == cloud.Unknown && ctx.Err() == nil {
				a.memory.noteRefusal(zoneFailing(request, cause, time.Now()))
			}
			return launchResult{unknown: &cause}
		}
		reply.Refusals = refuseAll(request, cause)
	}
	got := launchResult{instances: reply.Instances, unknown: unexplained(request, reply)}
	if again && got.unknown != nil {
		// EC2 has answered, and will say no more.
		reply.Refusals, got.unknown = append(reply.Refusals, zoneFailing(request, *got.unknown, time.Now()).Refusal), nil
	}
	a.memory.write(func(w *writes) {
		if w.started(reply.Instances, time.Now()); got.unknown == nil {
			w.settle(request.ID)
		}
	})
	a.noteRefusals(ctx, request.Source, reply.Refusals, len(reply.Instances) < request.Count)
	return got
}

// zoneFailing blames the zone of a launch that keeps failing for no known cause.
// Another zone may be in better health.
func zoneFailing(request cloud.Launch, cause cloud.Error, at time.Time) roster.Refusal {
	cause.Class = cloud.Capacity
	return roster.Refusal{Refusal: cloud.Refusal{Scope: cloud.Offer{Zone: request.Zone}, Cause: cause}, At: at}
}

func refuseAll(request cloud.Launch, cause cloud.Error) []cloud.Refusal {
	var refusals []cloud.Refusal
	for _, t := range request.Types {
		refusals = append(refusals, cloud.Refuse(cloud.Offer{Zone: request.Zone, Subnet: request.Subnet, Type: t, Market: request.Market}, cause))
	}
	return slices.Compact(refusals)
}

// unexplained returns why a launch may have started more than its reply shows.
func unexplained(request cloud.Launch, reply cloud.Outcome) *cloud.Error {
	if len(reply.Instances) >= request.Count {
		return nil
	}
	for _, r := range reply.Refusals {
		if r.Cause.Class == cloud.Unknown {
			return &r.Cause
		}
	}
	if len(reply.Refusals) == 0 {
		return &cloud.Error{Class: cloud.Unknown, Message: "EC2 launched fewer instances than were asked for, and gave no reason"}
	}
	return nil
}

// noteRefusals has later plans avoid what was refused. Throttling is waited out
// first, and a launch that got all it asked for proves that not everything fails.
func (a *pass) noteRefusals(ctx context.Context, source cloud.Source, refusals []cloud.Refusal, short bool) {
	throttled := short && slices.ContainsFunc(refusals, func(r cloud.Refusal) bool { return r.Cause.Class == cloud.Throttle })
	waited := throttled && a.waitForRateLimit(ctx)
	if !short {
		a.throttleRounds = 0
		a.throttled.Reset()
	}
	for _, r := range refusals {
		sweeping := r.Scope == cloud.Offer{} || r.Cause.Class == cloud.Configuration || r.Cause.Class == cloud.Access
		if r.Cause.Class == cloud.Unknown || r.Cause.Class == cloud.Throttle && (waited || ctx.Err() != nil) || !short && sweeping {
			continue
		}
		a.log.Warn("EC2 refused a launch", "class", r.Cause.Class, "refusal", r.Text())
		ofVersion := r.Cause.Class == cloud.Configuration || r.Cause.Class == cloud.Unsupported || r.Cause.Code == cloud.CodeUnauthorized
		a.memory.noteRefusal(roster.Refusal{Refusal: r, Source: lo.Ternary(ofVersion, source, cloud.Source{}), At: time.Now()})
	}
}

func (a *pass) waitForRateLimit(ctx context.Context) bool {
	if a.throttleRounds++; a.throttleRounds > maxThrottleRounds {
		return false
	}
	select {
	case <-time.After(a.throttled.NextBackOff()):
		return true
	case <-ctx.Done():
		return false
	}
}
