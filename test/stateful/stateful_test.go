// Package stateful_test checks the promises of a stateful pool: an ordinal has the same volume for ever, and the
// plugin takes down one member at most. Only EC2 is a stand-in.
package stateful_test

import (
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const jobID = "db"

// world is a rig.World in which an instance boots only once it has its data volume.
type world struct{ *rig.World }

func newWorld(t rig.T, opts rig.WorldOptions) world {
	t.Helper()
	opts.Stateful = true
	w := world{rig.NewWorld(t, opts)}
	w.releaseAfter(500 * time.Millisecond)
	w.EC2.SetTransitionTimes(200*time.Millisecond, 200*time.Millisecond)
	w.publish()
	return w
}

// releaseAfter sets how long EC2 keeps the volume of an instance that has ended.
func (w world) releaseAfter(wait time.Duration) {
	times := fakeec2.DefaultVolumeTimes()
	times.Release = wait
	w.EC2.SetVolumeTimes(times)
}

// publish makes a new template version the default, and returns its number. The version lets the boot script read
// the instance's tags.
func (w world) publish() int64 {
	data := fakeec2.DefaultTemplateData()
	data.MetadataTags = true
	version := w.EC2.AddVersion(fakeec2.TemplateName, data)
	w.EC2.SetDefaultVersion(fakeec2.TemplateName, version)
	return version
}

func database(members int) *api.Job {
	job := rig.PerAlloc(rig.Service(jobID, members, 100, 100))
	group := job.TaskGroups[0]
	group.Update.MinHealthyTime = new(200 * time.Millisecond)
	group.Migrate.MinHealthyTime = new(200 * time.Millisecond)
	// By default Nomad's drainer stops one allocation of a group at a time, which would hide a plugin that drains two.
	group.Migrate.MaxParallel = &members
	return job
}

// instancesOf returns the live instances that have an ordinal's tag, oldest first.
func (w world) instancesOf(ordinal int) []fakeec2.Instance {
	return lo.Filter(w.EC2.Live(), func(i fakeec2.Instance, _ int) bool {
		return i.Tags[cloud.TagOrdinal] == strconv.Itoa(ordinal)
	})
}

// instanceOf returns the oldest live instance that has an ordinal's tag, or the zero Instance.
func (w world) instanceOf(ordinal int) fakeec2.Instance {
	return lo.FirstOrEmpty(w.instancesOf(ordinal))
}

// volumeOf returns the oldest volume that has an ordinal's tag, or the zero Volume.
func (w world) volumeOf(ordinal int) fakeec2.Volume {
	volume, _ := lo.Find(w.EC2.DataVolumes(), func(v fakeec2.Volume) bool {
		return v.Tags[cloud.TagOrdinal] == strconv.Itoa(ordinal)
	})
	return volume
}

func (w world) volumeIDs() []string {
	return lo.Map(w.EC2.DataVolumes(), func(v fakeec2.Volume, _ int) string { return v.ID })
}

func ofMember(ordinal int) rig.Match {
	return func(a *api.AllocationListStub) bool { return a.Name == fmt.Sprintf("%s.main[%d]", jobID, ordinal) }
}

func healthy(a *api.AllocationListStub) bool {
	return a.DeploymentStatus != nil && lo.FromPtr(a.DeploymentStatus.Healthy)
}

// servingAlloc returns the ID of a member's allocation, if the allocation is healthy on the instance that has the
// member's volume. Otherwise it returns "".
func (w world) servingAlloc(ordinal int) string {
	instance := w.instanceOf(ordinal)
	client := w.Client(instance.ID)
	if client == nil || w.volumeOf(ordinal).Attachment.Instance != instance.ID {
		return ""
	}
	allocs := w.Allocs(ofMember(ordinal), rig.OnNode(client.ID), rig.Wanted, rig.Running, healthy)
	if len(allocs) == 0 {
		return ""
	}
	return allocs[0].ID
}

// serves reports whether the pool has just that many instances, and each serves its member.
func (w world) serves(members int) bool {
	hasServingAlloc := func(ordinal int) bool { return w.servingAlloc(ordinal) != "" }
	return len(w.EC2.Live()) == members && lo.EveryBy(lo.Range(members), hasServingAlloc)
}
