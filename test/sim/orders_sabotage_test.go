package sim

import (
	"context"
	"testing"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/scaleutils/nomad"
)

func TestADisobeyedOrderIsCaught(t *testing.T) {
	pauses := func(s scenario) bool { return s.pauses && !s.grouped }
	releases := func(s scenario) bool { return s.releases && !s.grouped }
	balanced := func(s scenario) bool { return releases(s) && len(s.targetGroups) > 0 }
	for _, c := range []struct {
		name   string
		suits  func(scenario) bool
		tamper tampering
		want   rule
	}{
		{"it overlooks a pause", pauses, seesOrders(func(o *cloud.Orders) { *o = cloud.Orders{} }), obeysPause},
		{"it overlooks a resume", pauses, seesOrders(func(o *cloud.Orders) { o.Paused = o.Given }), resumes},
		{"it undoes nothing for a pause", pauses, withCluster(keepsDraining), returnsInPause},
		{"it takes a release for a retirement", releases, seesInstances(retireInstead), sparesReleased},
		{"it releases what still runs work", releases, seesAllocs(stoppedAtOnce), drainsReleased},
		{"it leaves a released target registered", balanced, tampering{clients: keepsTargets}, drainsReleased},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			findBreach(t, c.suits, c.tamper, c.want)
		})
	}
}

func seesOrders(edit func(*cloud.Orders)) tampering {
	return seesInstances(func(i *cloud.Instance) {
		orders := i.Tags.Orders()
		if !orders.Given.IsZero() {
			edit(&orders)
			i.Tags = i.Tags.With(orders.Tag())
		}
	})
}

func retireInstead(i *cloud.Instance) {
	if i.Tags.Get(cloud.TagRelease) != "" {
		i.Tags = i.Tags.With(cloud.Tag{Key: cloud.TagRelease}, cloud.Tag{Key: cloud.TagRetire})
	}
}

func stoppedAtOnce(a *nomad.Alloc) {
	if a.Stopping {
		a.Status = nomad.AllocComplete
		a.TasksRunning = false
	}
}

// noUndoing drops the writes that undo a drain for a pause.
type noUndoing struct{ client.Cluster }

func keepsDraining(c client.Cluster) client.Cluster { return noUndoing{c} }

func (c noUndoing) Drain(ctx context.Context, id string, timeout time.Duration, marker nomad.Marker) error {
	if marker.Undone == string(reason.Paused) {
		return errNoAnswer
	}
	return c.Cluster.Drain(ctx, id, timeout, marker)
}

func (c noUndoing) CancelDrain(ctx context.Context, id string, marker nomad.Marker) error {
	if marker.Undone == string(reason.Paused) {
		return errNoAnswer
	}
	return c.Cluster.CancelDrain(ctx, id, marker)
}

// lateRegistration registers an instance again as it is released.
type lateRegistration struct {
	client.Cloud
	balancers client.Balancers
}

func keepsTargets(c client.Set) client.Set {
	c.Cloud = lateRegistration{c.Cloud, c.Balancers}
	return c
}

func (c lateRegistration) Tag(ctx context.Context, ids []string, tags cloud.Tags) error {
	if emptiesPoolTag(tags) {
		c.balancers.Register(ctx, targetGroups[0].arn, []cloud.Target{{Instance: ids[0]}})
	}
	return c.Cloud.Tag(ctx, ids, tags)
}
