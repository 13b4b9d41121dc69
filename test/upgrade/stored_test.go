package upgrade_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// stored is all that a release left behind when it was killed, and what its commands then printed.
type stored struct {
	At        time.Time                  `json:"at"`
	Instances []storedInstance           `json:"instances"`
	Printed   map[string]json.RawMessage `json:"printed"`
}

type storedInstance struct {
	ID      string            `json:"id"`
	Zone    string            `json:"zone"`
	Version int64             `json:"version"`
	Live    bool              `json:"live"`
	Tags    map[string]string `json:"tags"`
	// Node is "" if the instance has not joined.
	Node     string            `json:"node"`
	Eligible bool              `json:"eligible"`
	Draining bool              `json:"draining"`
	Marker   map[string]string `json:"marker"`
}

func capture(w *rig.World) stored {
	s := stored{At: time.Now().UTC().Truncate(time.Second)}
	for _, i := range w.EC2.Instances() {
		one := storedInstance{ID: i.ID, Zone: i.Zone, Version: i.Version, Live: i.Live(), Tags: i.Tags}
		client := w.Client(i.ID)
		if client != nil {
			node := client.Node()
			one.Node = node.ID
			one.Eligible = node.SchedulingEligibility == api.NodeSchedulingEligible
			one.Draining = node.DrainStrategy != nil
			if node.LastDrain != nil {
				one.Marker = node.LastDrain.Meta
			}
		}
		s.Instances = append(s.Instances, one)
	}
	return s
}

var instant = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)

// restore puts a recording into a world. It returns the recording with its times moved up to now, and with that
// world's IDs. It calls staged with the first node, before it restores any drain.
func restore(t *testing.T, w *rig.World, recording []byte, staged func(*rig.Client)) stored {
	t.Helper()
	var old, s stored
	require.NoError(t, json.Unmarshal(recording, &old))
	var renames []string
	w.HoldBack(func(fakeec2.Instance) bool { return true })
	for _, i := range old.Instances {
		instance := w.EC2.AddInstance(fakeec2.Instance{
			Zone:     i.Zone,
			Template: fakeec2.TemplateName,
			Version:  i.Version,
		})
		w.EC2.Settle()
		renames = append(renames, i.ID, instance.ID)
		if i.Node != "" {
			w.Join(instance)
			renames = append(renames, i.Node, w.Client(instance.ID).ID)
		}
	}
	w.HoldBack(nil)
	since := time.Since(old.At)
	renamed := strings.NewReplacer(renames...).Replace(string(recording))
	text := instant.ReplaceAllStringFunc(renamed, func(text string) string {
		then, err := time.Parse(time.RFC3339, text)
		require.NoError(t, err)
		return then.Add(since).Format(time.RFC3339)
	})
	require.NoError(t, json.Unmarshal([]byte(text), &s))

	staged(w.Client(s.Instances[0].ID))
	for _, i := range s.Instances {
		i.restore(t, w)
	}
	return s
}

func (i storedInstance) restore(t *testing.T, w *rig.World) {
	t.Helper()
	for key, value := range i.Tags {
		w.EC2.Tag(i.ID, key, value)
	}
	client := w.Client(i.ID)
	if i.Marker != nil {
		drain := &api.DrainOptions{DrainSpec: &api.DrainSpec{Deadline: 15 * time.Minute}, Meta: i.Marker}
		_, err := w.API.Nodes().UpdateDrainOpts(i.Node, drain, nil)
		require.NoError(t, err)
		rig.Wait(t, "the drain to get as far", func() bool {
			draining := client.Node().DrainStrategy != nil
			return draining == i.Draining && len(w.Allocs(rig.OnNode(i.Node), rig.Wanted)) == 0
		})
		if i.Eligible {
			client.SetEligible(true)
		}
	}
	if !i.Live {
		w.EC2.Terminate(i.ID)
		w.EC2.Settle()
	}
}
