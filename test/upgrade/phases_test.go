package upgrade_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// upgrade is a pool of three instances, one in each zone. The instance of first is the one to go.
type upgrade struct {
	*rig.Pool
	t     *testing.T
	first *rig.Client
	// release lets the work on first stop.
	release func()
}

// phase is a moment at which a release is killed, and today's binary takes over.
type phase struct {
	keys []string
	// stage sets up what is not the plugin's doing. It runs both when a phase is recorded and when it is replayed.
	stage func(*upgrade)
	// reach drives the release's binary to the phase.
	reach func(*upgrade)
	// notIn is a release that had no such phase.
	notIn string
	// losesDeadline is true if the release left a drain running. Today's binary takes that drain over first, and
	// removes its deadline.
	losesDeadline bool
	// plansOtherwise is true if CHANGELOG.md says that today's binary does something else in this phase.
	plansOtherwise bool
	// finish drives today's binary from the phase to the end.
	finish func(*upgrade)
}

func (u *upgrade) slowWork() {
	u.first.Host(rig.Service("db", 1, 100, 100))
	u.release = u.Misbehave(rig.SlowToStop, rig.OnNode(u.first.ID))
}

func (u *upgrade) untilStopping() {
	u.Until("the work to move", func() bool {
		return len(u.Allocs(rig.OnNode(u.first.ID), rig.Wanted)) == 0 && len(u.Allocs(rig.Wanted, rig.Running)) == 1
	})
}

func (u *upgrade) untilTheDeadlineIsGone() {
	require.Positive(u.t, u.first.Node().DrainStrategy.Deadline)
	u.Until("the drain to lose its deadline", func() bool { return u.first.Node().DrainStrategy.Deadline == 0 })
}

// endsAt waits until the first instance is gone and its node is purged. It takes node_purge out of the policy, so
// only the release's drain marker asks for the purge.
func (u *upgrade) endsAt(count int) {
	u.Set("node_purge", "")
	u.Until("the purge", func() bool { return len(u.Nodes()) == count && !u.Alive(u.first) })
	assert.Equal(u.t, count, u.Count())
	assert.Len(u.t, u.EC2.Live(), count)
	assert.Empty(u.t, u.Fleets())
	assert.Empty(u.t, u.Harmed())
}

func (u *upgrade) waitsForTheWork(count int) {
	u.Set("node_purge", "")
	u.HoldsAt(count, time.Second)
	require.True(u.t, u.Alive(u.first))
	u.release()
	u.endsAt(count)
}

func (u *upgrade) rests() {
	u.Until("the node to take work", u.first.TakesWork)
	u.EC2.Protect(u.first.InstanceID, false)
	u.Scale(2)
	u.Until("another to go", func() bool { return len(u.EC2.Live()) == 2 })
	assert.True(u.t, u.Alive(u.first) && u.first.TakesWork())
}

// asIfClaimed calls look while every instance has the cluster's tag, so that today's plans do not list that tag as a
// change. It then takes the tag off again, for the plugin to write.
func (u *upgrade) asIfClaimed(look func()) {
	unmarked := lo.Filter(u.EC2.Live(), func(i fakeec2.Instance, _ int) bool { return i.Tags[cloud.TagCluster] == "" })
	for _, i := range unmarked {
		u.EC2.Tag(i.ID, cloud.TagCluster, u.Mark())
	}
	look()
	for _, i := range unmarked {
		u.EC2.Untag(i.ID, cloud.TagCluster)
	}
}

func (u *upgrade) untilClaimed() {
	u.Until("the pool to be claimed", func() bool {
		return lo.EveryBy(u.EC2.Live(), isClaimed)
	})
}

func (u *upgrade) protect() { u.EC2.Protect(u.first.InstanceID, true) }

var phases = map[string]phase{
	"serving": {finish: func(u *upgrade) {
		u.HoldsAt(3, time.Second)
		u.untilClaimed()
		for _, write := range u.EC2.Writes() {
			assert.Equal(u.t, "CreateTags", write.Action)
		}
		assert.Len(u.t, u.EC2.Instances(), 3)
		u.Scale(6)
		u.SettleAt(2, 2, 2)
		u.Scale(3)
		u.SettleAt(1, 1, 1)
	}},
	"draining": {
		losesDeadline: true,
		stage:         (*upgrade).slowWork,
		reach: func(u *upgrade) {
			u.Scale(2)
			u.untilStopping()
		},
		finish: func(u *upgrade) { u.waitsForTheWork(2) },
	},
	"draining-and-wanted-again": {
		losesDeadline: true,
		stage:         (*upgrade).slowWork,
		reach: func(u *upgrade) {
			u.Scale(2)
			u.untilStopping()
		},
		finish: func(u *upgrade) {
			u.Scale(3)
			assert.True(u.t, u.first.TakesWork())
			assert.Empty(u.t, u.Fleets())
		},
	},
	"drained": {
		reach: func(u *upgrade) {
			u.EC2.Inject(fakeec2.Fault{Action: "TerminateInstances", Skip: 1, Code: "InternalError"})
			u.Scale(2)
			u.Until("a termination", func() bool { return len(u.EC2.Calls("TerminateInstances")) > 1 })
		},
		finish: func(u *upgrade) { u.endsAt(2) },
	},
	"terminated": {
		reach: func(u *upgrade) {
			u.Proxy.Fail("/purge")
			u.Scale(2)
			u.UntilGone(u.first)
		},
		finish: func(u *upgrade) { u.endsAt(2) },
	},
	"undone": {
		stage: (*upgrade).protect,
		reach: func(u *upgrade) {
			u.Scale(2)
			u.UntilLogged("returned node to service")
		},
		finish: (*upgrade).rests,
	},
	"undo-cut-short": {
		stage: (*upgrade).protect,
		reach: func(u *upgrade) {
			u.Proxy.Fail(u.first.ID + "/eligibility")
			u.Scale(2)
			u.UntilLogged("a step failed", "restore")
		},
		finish: (*upgrade).rests,
	},
	"successor-booting": {
		keys: []string{"replace_drifted", "true", "aws_launch_template_version", "2"},
		reach: func(u *upgrade) {
			u.HoldSuccessors()
			u.Until("a successor", func() bool { return len(u.Successors()) > 0 })
		},
		finish: func(u *upgrade) {
			u.HoldsAt(3, time.Second)
			assert.Empty(u.t, u.Fleets())
			successor := u.Successors()[0]
			u.Join(successor)
			u.UntilGone(u.OldOf(successor))
			assert.True(u.t, u.IsLive(successor.ID))
		},
	},
	"retired-while-cordoned": {
		losesDeadline: true,
		stage: func(u *upgrade) {
			u.slowWork()
			u.first.SetEligible(false)
		},
		reach: func(u *upgrade) {
			u.Retire(u.first)
			u.untilStopping()
		},
		finish: func(u *upgrade) { u.waitsForTheWork(3) },
	},
	"protected-while-down": {
		notIn:          "0177b02",
		plansOtherwise: true,
		keys:           []string{"node_join_timeout", "4s"},
		stage: func(u *upgrade) {
			job := rig.Service("vault", 1, 100, 100)
			job.Meta = map[string]string{"scale_in_protected": "true"}
			u.first.Host(rig.Pinned(job, u.first))
			u.first.Down()
			u.WaitIdle()
			time.Sleep(5 * time.Second) // The join timeout runs out.
		},
		reach: func(u *upgrade) {
			u.Until("the tag", func() bool {
				return u.EC2.Instance(u.first.InstanceID).Tags[cloud.TagProtectedBy] != ""
			})
		},
		finish: func(u *upgrade) {
			u.untilClaimed()
			require.NoError(u.t, u.API.System().GarbageCollect())
			u.UntilLogged("keeping instance", u.first.InstanceID, "job vault", "due=repair")
			u.HoldsAt(3, 2*time.Second)
			assert.Len(u.t, u.Successors(), 1)
			assert.True(u.t, u.Alive(u.first))
		},
	},
	"scheduled-event": {
		stage: (*upgrade).slowWork,
		reach: func(u *upgrade) {
			retirement := fakeec2.Event{Code: "instance-retirement", NotBefore: time.Now().Add(10 * time.Minute)}
			u.EC2.SetEvents(u.first.InstanceID, retirement)
			u.untilStopping()
			u.Until("a successor", func() bool { return len(u.Nodes()) == 4 })
		},
		finish: func(u *upgrade) { u.waitsForTheWork(3) },
	},
}

var commands = []string{"status", "plan", "plan -count 4"}

func TestEachPhaseThatItLeftIsFinished(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for name, ph := range phases {
			if ph.notIn == filepath.Base(string(r)) {
				continue
			}
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w, token := r.world(t, rig.WorldOptions{})
				w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
				proxy := w.StartProxy()
				u := &upgrade{t: t, Pool: &rig.Pool{
					World:  w,
					T:      t,
					Proxy:  proxy,
					Plugin: w.StartPlugin("nomad_address", proxy.Addr, "nomad_token", token),
					Target: w.Policy(
						"node_purge", "true",
						"node_selector_strategy", "oldest_create_index",
						"aws_tags", "team=data",
					),
				}}
				printed := func(command string) []byte {
					args := append(strings.Fields(command), "-json", "-")
					return run(t, envOf(w, token), rig.FixedPolicy(3, u.Target), args...)
				}
				if *recordAs != "" {
					ph.record(u, r.path(name+".json"), printed)
					return
				}

				s := restore(t, w, r.read(t, name+".json"), func(first *rig.Client) { ph.begin(u, first) })
				if ph.losesDeadline {
					u.untilTheDeadlineIsGone()
				}
				if !ph.plansOtherwise {
					u.asIfClaimed(func() {
						for command, then := range s.Printed {
							assertHolds(t, command, printed(command), then)
						}
					})
				}
				w.EC2.ResetCalls()
				ph.finish(u)
			})
		}
	})
}

func (ph phase) begin(u *upgrade, first *rig.Client) {
	u.first = first
	u.Set(ph.keys...)
	if ph.stage != nil {
		ph.stage(u)
	}
}

func (ph phase) record(u *upgrade, file string, printed func(string) []byte) {
	for count := range 3 {
		u.Scale(count + 1)
		u.EC2.Settle()
	}
	u.Until("the tags", func() bool {
		return lo.EveryBy(u.EC2.Live(), func(i fakeec2.Instance) bool {
			return i.Tags[cloud.TagNode] != "" && i.Tags[cloud.TagName] != ""
		})
	})
	ph.begin(u, u.Client(u.EC2.Live()[0].ID))
	if ph.reach != nil {
		ph.reach(u)
	}
	u.Plugin.Kill()
	u.EC2.Settle()
	s := capture(u.World)
	s.Printed = lo.SliceToMap(commands, func(command string) (string, json.RawMessage) {
		return command, printed(command)
	})
	if ph.reach == nil {
		s.Printed["check"] = printed("check")
	}
	text, err := json.MarshalIndent(s, "", " ")
	require.NoError(u.t, err)
	require.NoError(u.t, os.WriteFile(file, append(text, '\n'), 0o600))
}
