package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// groupBackend is an Auto Scaling group. It makes no call to EC2, which its role may not allow.
type groupBackend struct {
	*Pool
	spec spec.Spec
}

// groupReadings are the parts of a group that are read apart.
type groupReadings struct {
	group      reading[cloud.Group]
	activities reading[[]cloud.Activity]
	refresh    reading[string]
	hooks      reading[[]cloud.Hook]
}

func (b groupBackend) observe(ctx context.Context, f freshness, seen *roster.Snapshot) error {
	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	read := &roster.GroupReading{}
	var err error
	var reads conc.WaitGroup
	reads.Go(func() {
		activities, err := readOfGroup(brief, b, &b.group.activities, f.listing, Groups.Activities)
		read.Activities, read.ActivitiesFault = activities, faultOf(err)
	})
	reads.Go(func() {
		refresh, err := readOfGroup(brief, b, &b.group.refresh, f.settings, Groups.Refresh)
		read.Refresh, read.RefreshFault = refresh, faultOf(err)
	})
	reads.Go(func() { read.Hook, read.HookFault = b.hook(brief, f.settings) })
	read.Group, err = readOfGroup(ctx, b, &b.group.group, f.listing, Groups.Group)
	reads.Wait()
	seen.Group, seen.Instances = read, read.Members
	return err
}

func readOfGroup[T any](ctx context.Context, b groupBackend, r *reading[T], notBefore time.Time, read func(Groups, context.Context, string) (T, error)) (T, error) {
	return r.get(ctx, b.shared, notBefore, func(ctx context.Context) (T, error) { return read(b.shared.clients().Groups, ctx, b.spec.Group) })
}

func faultOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// hook returns the one that the policy names. The last reading stands while none is to be had.
func (b groupBackend) hook(ctx context.Context, notBefore time.Time) (hook cloud.Hook, fault string) {
	if b.spec.Hook == "" {
		return hook, ""
	}
	hooks, err := readOfGroup(ctx, b, &b.group.hooks, notBefore, Groups.Hooks)
	hook, missing := b.spec.HookIn(hooks)
	if missing != nil {
		return hook, cmp.Or(err, missing).Error()
	}
	return hook, ""
}

func (b groupBackend) relist(ctx context.Context, seen *roster.Snapshot) (err error) {
	read := *seen.Group
	read.Group, err = b.afresh(ctx)
	seen.Group, seen.Instances = &read, read.Members
	return err
}

func (b groupBackend) afresh(ctx context.Context) (cloud.Group, error) {
	return readOfGroup(ctx, b, &b.group.group, time.Now(), Groups.Group)
}

func (groupBackend) watched([]cloud.Instance) []cloud.Instance { return nil }

func (groupBackend) describeTypes(context.Context, []string) {}

// canTerminate finds nothing, as the call has no dry run. A refusal undoes the drain instead.
func (groupBackend) canTerminate(context.Context, []string) []cloud.Failure { return nil }

// terminate ends only the members that a fresh reading shows in service, since each call takes one off the capacity.
func (b groupBackend) terminate(ctx context.Context, steps []*plan.Step) (failures []cloud.Failure) {
	groups := b.shared.clients().Groups
	var members map[string]cloud.Instance
	var readAt time.Time
	var general error
	for _, s := range steps {
		if general == nil && time.Since(readAt) > briefWait {
			var now cloud.Group
			now, general = b.afresh(ctx)
			members, readAt = lo.KeyBy(now.Members, func(i cloud.Instance) string { return i.ID }), time.Now()
		}
		err := general
		switch lifecycle := members[s.ID()].Standing.Lifecycle; {
		case err != nil:
		case s.Expelled():
			err = groups.Complete(ctx, b.spec.Group, s.Notice.Code, s.ID())
		case lifecycle != cloud.InService:
			// Another copy of the plugin may just have terminated it, so this is treated as a call with no answer.
			err = errors.New("its group no longer has it in service")
		default:
			err = groups.Terminate(ctx, s.ID())
		}
		if general == nil {
			b.memory.changeGroup(func(w *groupWrites) { w.noteTermination(s.Instance, err, time.Now()) })
		}
		if err != nil {
			failures = append(failures, cloud.Failure{Instance: s.ID(), Cause: cloud.AsError(err)})
		}
		if err != nil && cloud.AsError(err).Class == cloud.Throttle {
			general = err
		}
	}
	return failures
}

// launch raises the desired capacity, if a fresh reading shows it as the plan found it. It never
// writes a lower number than that reading has, since AWS would choose who goes, undrained.
func (b groupBackend) launch(_, writing context.Context, a *pass) (again bool) {
	resize := a.last.Resize
	if resize == nil {
		return false
	}
	err := b.relist(writing, a.seen)
	switch {
	case err != nil:
	case a.snapshot(a.seen, a.began).Group.Desired != resize.From:
		return true
	case a.seen.Group.Desired >= resize.To:
		err = errors.New("the group has yet to show the last termination")
	default:
		err = a.shared.clients().Groups.SetDesired(writing, b.spec.Group, resize.To)
		// One that may have gone through counts too, so that no lower number follows it.
		if err == nil || cloud.AsError(err).Class == cloud.Unknown {
			b.memory.changeGroup(func(w *groupWrites) { w.raised = dated[int]{resize.To, time.Now()} })
		}
	}
	a.log.resized(resize, a.last.Launches[0].Note, err)
	a.vitals.count(actionLaunch, a.last.Launches[0].Reason, resize.To-resize.From, err != nil)
	a.note(resize.To-resize.From, err)
	return false
}
