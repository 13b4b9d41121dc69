package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// rereadAfter is the greatest age that a reading of a group may have when one of its members is terminated.
const rereadAfter = 2 * time.Second

// group is the back end for an Auto Scaling group. It makes no call to EC2, since the group's role may not allow any.
type group struct{ spec spec.Spec }

// editGroup changes a copy of the observation's group, since observations share it.
func editGroup(seen *roster.Observation) *roster.ASGReading {
	seen.ASG = new(lo.FromPtr(seen.ASG))
	return seen.ASG
}

func (b group) Listing() Part {
	return Part{
		Name: "the group",
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			g, err := c.Groups.Group(ctx, b.spec.ASG)
			return func(seen *roster.Observation) {
				editGroup(seen).ASG = g
				seen.Instances = g.Members
				seen.Template = cloud.Template{Source: g.Source, Name: g.Name, OfGroup: true, ChoosesType: true}
				seen.Subnets = lo.Map(g.Zones, func(zone string, _ int) cloud.Subnet {
					return cloud.Subnet{Zone: zone}
				})
			}, err
		},
	}
}

func (b group) Parts() []Part {
	if b.spec.Hook == "" {
		return []Part{b.activities(), b.refresh()}
	}
	return []Part{b.activities(), b.refresh(), b.hook()}
}

func (b group) activities() Part {
	return Part{
		Name:           "activities of " + b.spec.ASG,
		FreshAsListing: true,
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			activities, err := c.Groups.Activities(ctx, b.spec.ASG)
			return func(seen *roster.Observation) { editGroup(seen).Activities = activities }, err
		},
		Fail: func(seen *roster.Observation, err error) { editGroup(seen).ActivitiesFault = err.Error() },
	}
}

func (b group) refresh() Part {
	return Part{
		Name: "instance refresh of " + b.spec.ASG,
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			status, err := c.Groups.Refresh(ctx, b.spec.ASG)
			return func(seen *roster.Observation) { editGroup(seen).Refresh = status }, err
		},
		Fail: func(seen *roster.Observation, err error) { editGroup(seen).RefreshFault = err.Error() },
	}
}

// hook reads the lifecycle hook that the policy names. If the read fails, the last reading of the hook stands.
func (b group) hook() Part {
	return Part{
		Name: fmt.Sprintf("hook %q of %s", b.spec.Hook, b.spec.ASG),
		Read: func(ctx context.Context, c client.Readers) (Fill, error) {
			hooks, err := c.Groups.Hooks(ctx, b.spec.ASG)
			hook, missing := b.spec.HookIn(hooks)
			return func(seen *roster.Observation) {
				g := editGroup(seen)
				g.Hook = hook
				g.HookFault = ""
				if missing != nil {
					g.HookFault = missing.Error()
				}
			}, err
		},
		Fail: func(seen *roster.Observation, err error) {
			g := editGroup(seen)
			if g.Hook.Name == "" {
				g.HookFault = err.Error()
			}
		},
	}
}

// RecordRemoval uses the node's meta, since the group's role may not tag instances.
func (group) RecordRemoval(ctx context.Context, c client.Set, o op.RecordRemoval) error {
	return c.Cluster.SetMeta(ctx, o.Node, nomad.RemovalMeta, o.Removal.Tag().Value)
}

// StandBy moves a member to standby, or back.
func StandBy(ctx context.Context, c client.Set, o op.Standby) error {
	if o.Enter {
		return c.Groups.EnterStandby(ctx, o.Group, o.Instance, o.Decrement)
	}
	return c.Groups.ExitStandby(ctx, o.Group, o.Instance)
}

// Terminate terminates only the members that a fresh reading shows as the plan found them.
// Each call may take one off the desired capacity, so no member may be terminated twice.
func (b group) Terminate(ctx context.Context, c client.Set, ops []op.Terminate) (failures []cloud.Failure) {
	var members map[string]cloud.Instance
	var readAt time.Time
	// stopErr is set once the group cannot be read, or AWS throttles. The remaining members then fail with it, untried.
	var stopErr error
	for _, o := range ops {
		if stopErr == nil && time.Since(readAt) > rereadAfter {
			var g cloud.ASG
			g, stopErr = c.Groups.Group(ctx, b.spec.ASG)
			members = lo.KeyBy(g.Members, func(i cloud.Instance) string { return i.ID })
			readAt = time.Now()
		}
		err := stopErr
		if err == nil {
			err = b.terminate(ctx, c, o, members[o.Instance.ID])
		}
		if err == nil {
			continue
		}
		cause := cloud.AsError(err)
		failures = append(failures, cloud.Failure{Instance: o.Instance.ID, Cause: cause})
		if cause.Class == cloud.Throttle {
			stopErr = cmp.Or(stopErr, err)
		}
	}
	return failures
}

func (b group) terminate(ctx context.Context, c client.Set, o op.Terminate, member cloud.Instance) error {
	switch {
	case o.Hook != "":
		return c.Groups.Complete(ctx, b.spec.ASG, o.Hook, o.Instance.ID)
	case member.Standing.Lifecycle != o.Instance.Standing.Lifecycle:
		// Another copy of the plugin may just have terminated it, so this is treated as a call with no answer.
		return errors.New("its state in its group has changed")
	case o.LeavesRunning:
		return b.release(ctx, c, o)
	}
	return c.Groups.Terminate(ctx, o.Instance.ID, o.Decrement)
}

// release leaves a member on standby with no record of a removal, which makes it the operator's.
// The group launches another member in its place.
func (b group) release(ctx context.Context, c client.Set, o op.Terminate) error {
	if o.Instance.Tags.Removal().Standby {
		if err := c.Cluster.SetMeta(ctx, o.Node.ID, nomad.RemovalMeta, ""); err != nil {
			return err
		}
	}
	if o.Instance.Standing.OnStandby() {
		return nil
	}
	return c.Groups.EnterStandby(ctx, b.spec.ASG, o.Instance.ID, false)
}

// Resize raises a group's desired capacity, if a fresh reading shows the capacity as the plan found it.
// It never writes a lower number than that reading has, since AWS would then terminate members that are not drained.
func Resize(ctx context.Context, c client.Set, o op.Resize) error {
	g, err := c.Groups.Group(ctx, o.Group)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", cloud.ErrNotSent, err)
	case g.Desired != o.Listed && g.Desired != o.From:
		return op.ErrChanged
	case g.Desired >= o.To:
		return fmt.Errorf("%w: the group has yet to show the last termination", cloud.ErrNotSent)
	}
	return c.Groups.SetDesired(ctx, o.Group, o.To)
}
