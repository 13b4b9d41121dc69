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
		{
			name:   "it uses a volume that passes for blank",
			tamper: withCloud(func(c client.Cloud) client.Cloud { return noVolumeTags{c} }),
			want:   keepsVolume,
			says:   "blank",
		},
		{
			name: "it overlooks the zone of a volume",
			tamper: seesVolumes(func(v *cloud.Volume) {
				if v.Attachment.Complete {
					v.Zone = "c"
				}
			}),
			want: keepsVolume,
			says: "whose volume is in zone",
		},
		{
			name:   "it grows every volume at once",
			tamper: withVolumes(func(v client.Volumes) client.Volumes { return growsAll{v} }),
			want:   oneAtATime,
			says:   "is growing",
		},
		{
			name:   "it overlooks the volumes that it has made",
			tamper: withVolumes(func(v client.Volumes) client.Volumes { return blindToBlanks{v} }),
			want:   survivesCrash,
			says:   "creates",
		},
		{
			name:   "it overlooks which volumes a job asks for",
			tamper: onceThePoolShrinks(hideVolumeRequests),
			want:   takesHighest,
			says:   "work asks for",
		},
		{
			name: "it never sees a volume released",
			tamper: seesVolumes(func(v *cloud.Volume) {
				if v.Tags.Source(cloud.TagServed).Version == 2 && v.Attachment.Instance == "" {
					v.Attachment.Instance = "i-elsewhere"
				}
			}),
			want: settles,
			says: "is left without",
		},
		{
			name:   "it takes every volume to be large enough",
			tamper: seesVolumes(func(v *cloud.Volume) { v.SizeGiB = 1000 }),
			want:   settles,
			says:   "GiB",
		},
		{
			name: "it blames a sound version",
			tamper: seesVolumes(func(v *cloud.Volume) {
				v.Tags = v.Tags.With(cloud.Tag{Key: cloud.TagFailed, Value: templateID + ":2"})
			}),
			want: settles,
			says: "drifted",
		},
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
		{from: 5, sabotage: sabotage{
			name:   "it attaches any volume that is free",
			tamper: withVolumes(func(v client.Volumes) client.Volumes { return anyVolume{v} }),
			want:   keepsVolume,
			says:   "attaches",
		}},
		{from: 8, sabotage: sabotage{
			name: "it forgets a volume that was deleted",
			tamper: both(
				seesInstances(func(i *cloud.Instance) { i.Tags = without(i.Tags, cloud.TagVolume) }),
				seesVolumes(func(v *cloud.Volume) { v.Tags = without(v.Tags, cloud.TagLaunch) }),
			),
			want: keepsVolume,
			says: "in place of",
		}},
		{from: 1, sabotage: sabotage{
			name:   "it takes unhealthy work for healthy",
			tamper: seesAllocs(func(a *nomad.Alloc) { a.Health = nomad.Healthy }),
			want:   oneAtATime,
			says:   "is down",
		}},
		{from: 26, sabotage: sabotage{
			name:   "it scales in below the highest ordinal",
			tamper: withCluster(func(c client.Cluster) client.Cluster { return drainsLower{c} }),
			want:   takesHighest,
			says:   "and left",
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for seed := c.from; seed < sabotageSeeds; seed++ {
				w := simulate(t, statefulSeeds+seed, c.tamper)
				if c.caughtIn(w) {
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
	ordinal, found := lo.FindKey(byOrdinal, id)
	if found && marker.Reason == "surplus" && byOrdinal[ordinal-1] != "" {
		id = byOrdinal[ordinal-1]
	}
	return c.Cluster.Drain(ctx, id, timeout, marker)
}
