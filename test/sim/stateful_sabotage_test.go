package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/scaleutils/nomad"
)

// sabotage is a flaw, and the verdict that it has to get.
type sabotage struct {
	name   string
	tamper tampering
	want   rule
	// says is part of the verdict, and tells the judges of one rule apart.
	says string
}

func (s sabotage) caughtIn(w *world) bool {
	return w.breach != nil && w.breach.rule == s.want && strings.Contains(w.breach.text, s.says)
}

func TestAFlawOfAStatefulPoolIsCaughtOnAGoodDay(t *testing.T) {
	for _, s := range []sabotage{
		{"it uses a volume that passes for blank", withCloud(func(c client.Cloud) client.Cloud { return noVolumeTags{c} }), keepsVolume, "blank"},
		{"it overlooks the zone of a volume", seesVolumes(func(v *cloud.Volume) {
			if v.Attachment.Complete {
				v.Zone = "c"
			}
		}), keepsVolume, "whose volume is in zone"},
		{"it grows every volume at once", withVolumes(func(v client.Volumes) client.Volumes { return growsAll{v} }), oneAtATime, "is growing"},
		{"it overlooks the volumes that it has made", withVolumes(func(v client.Volumes) client.Volumes { return blindToBlanks{v} }), survivesCrash, "creates"},
		{"it overlooks which volumes a job asks for", onceThePoolShrinks(hideVolumeRequests), takesHighest, "work asks for"},
		{"it never sees a volume released", seesVolumes(func(v *cloud.Volume) {
			if v.Tags.Source(cloud.TagServed).Version == 2 && v.Attachment.Instance == "" {
				v.Attachment.Instance = "i-elsewhere"
			}
		}), settles, "is left without"},
		{"it takes every volume to be large enough", seesVolumes(func(v *cloud.Volume) { v.SizeGiB = 1000 }), settles, "GiB"},
		{"it blames a sound version", seesVolumes(func(v *cloud.Volume) {
			v.Tags = v.Tags.With(cloud.Tag{Key: cloud.TagFailed, Value: templateID + ":2"})
		}), settles, "drifted"},
	} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			w := liveThroughChanges(t, scenario{seed: 1}, s.tamper)
			assert.True(t, s.caughtIn(w), "the verdict is %+v", w.breach)
		})
	}
}

func TestAFlawOfAStatefulPoolIsCaughtInAStorm(t *testing.T) {
	for _, c := range []struct {
		sabotage
		// from is a seed in which the flaw showed. The search begins there, which only saves time.
		from uint64
	}{
		{sabotage{"it attaches any volume that is free", withVolumes(func(v client.Volumes) client.Volumes { return anyVolume{v} }), keepsVolume, "attaches"}, 5},
		{sabotage{"it forgets a volume that was deleted", both(
			seesInstances(func(i *cloud.Instance) { i.Tags = without(i.Tags, cloud.TagVolume) }),
			seesVolumes(func(v *cloud.Volume) { v.Tags = without(v.Tags, cloud.TagLaunch) }),
		), keepsVolume, "in place of"}, 8},
		{sabotage{"it takes unhealthy work for healthy", seesAllocs(func(a *nomad.Alloc) { a.Health = nomad.Healthy }), oneAtATime, "is down"}, 1},
		{sabotage{"it scales in below the highest ordinal", withCluster(func(c client.Cluster) client.Cluster { return drainsLower{c} }), takesHighest, "and left"}, 26},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for seed := c.from; seed < sabotageSeeds; seed++ {
				if w := simulate(t, statefulSeeds+seed, c.tamper); c.caughtIn(w) {
					t.Logf("seed %d: %s", seed, w.breach.text)
					return
				}
			}
			t.Errorf("no seed breaks %q", c.want)
		})
	}
}

// onceThePoolShrinks falsifies the work only after the rollout, which would otherwise break another rule first.
func onceThePoolShrinks(edit func(*nomad.Work)) tampering {
	return tampering{clients: func(c client.Set) client.Set {
		api, simulated := c.Cluster.(nomadAPI)
		if simulated && time.Since(api.began) > shrinksAfter {
			c.Cluster = falseWork{c.Cluster, edit}
		}
		return c
	}}
}

func both(first, second tampering) tampering {
	return tampering{clients: func(c client.Set) client.Set { return second.clients(first.clients(c)) }}
}

func without(tags cloud.Tags, key string) cloud.Tags {
	return slices.DeleteFunc(slices.Clone(tags), func(t cloud.Tag) bool { return t.Key == key })
}

func withVolumes(wrap func(client.Volumes) client.Volumes) tampering {
	return tampering{clients: func(c client.Set) client.Set {
		c.Volumes = wrap(c.Volumes)
		return c
	}}
}

func seesVolumes(edit func(*cloud.Volume)) tampering {
	return withVolumes(func(v client.Volumes) client.Volumes { return falseVolumes{v, edit} })
}

type falseVolumes struct {
	client.Volumes
	edit func(*cloud.Volume)
}

func (v falseVolumes) List(ctx context.Context, pool string) ([]cloud.Volume, error) {
	volumes, err := v.Volumes.List(ctx, pool)
	for i := range volumes {
		v.edit(&volumes[i])
	}
	return volumes, err
}

type anyVolume struct{ client.Volumes }

func (v anyVolume) Attach(ctx context.Context, volumeID, instanceID, device string) error {
	volumes, _ := v.List(ctx, poolName)
	for _, other := range volumes {
		if other.ID != volumeID && v.Volumes.Attach(ctx, other.ID, instanceID, device) == nil {
			return nil
		}
	}
	return v.Volumes.Attach(ctx, volumeID, instanceID, device)
}

type growsAll struct{ client.Volumes }

func (v growsAll) Grow(ctx context.Context, _ string, sizeGiB int) error {
	volumes, err := v.List(ctx, poolName)
	slices.SortFunc(volumes, func(a, b cloud.Volume) int { return ordinalIn(a.Tags) - ordinalIn(b.Tags) })
	for _, each := range volumes {
		err = v.Volumes.Grow(ctx, each.ID, sizeGiB)
	}
	return err
}

type blindToBlanks struct{ client.Volumes }

func (v blindToBlanks) List(ctx context.Context, pool string) ([]cloud.Volume, error) {
	volumes, err := v.Volumes.List(ctx, pool)
	return filter(volumes, cloud.Volume.Used), err
}

func (v blindToBlanks) Create(ctx context.Context, request cloud.NewVolume) error {
	request.Token = uuid.NewString()
	return v.Volumes.Create(ctx, request)
}

type noVolumeTags struct{ client.Cloud }

func (c noVolumeTags) Tag(ctx context.Context, resources []string, tags cloud.Tags) error {
	if strings.HasPrefix(resources[0], diskPrefix) {
		return nil
	}
	return c.Cloud.Tag(ctx, resources, tags)
}

func hideVolumeRequests(work *nomad.Work) {
	for id, j := range work.Jobs {
		group := *j.Groups[0]
		group.Volumes = nil
		work.Jobs[id] = new(*j)
		work.Jobs[id].Groups = []*nomad.TaskGroup{&group}
	}
}

// drainsLower has a scale-in drain the ordinal below the one that was meant.
type drainsLower struct{ client.Cluster }

func (c drainsLower) Drain(ctx context.Context, id string, timeout time.Duration, marker nomad.Marker) error {
	nodes, _ := c.Nodes(ctx, 0)
	byOrdinal := map[int]string{}
	for _, n := range nodes {
		for _, v := range n.HostVolumes {
			var ordinal int
			_, err := fmt.Sscanf(v.Name, dataVolume+"[%d]", &ordinal)
			if err == nil && n.TakesWork() {
				byOrdinal[ordinal] = n.ID
			}
		}
	}
	if ordinal, found := lo.FindKey(byOrdinal, id); found && marker.Reason == "surplus" && byOrdinal[ordinal-1] != "" {
		id = byOrdinal[ordinal-1]
	}
	return c.Cluster.Drain(ctx, id, timeout, marker)
}
