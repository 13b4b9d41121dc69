package stateful_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/report"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const poolSize = 3

// pool is a database on played clients, for which the test plays the agent.
type pool struct {
	*rig.Pool
	ordinals world
	t        *testing.T
	// volumes has the ID of the volume that each ordinal must have.
	// allocs has the ID of each member's allocation, as of the last time that all members served.
	volumes, allocs []string
}

// newPool returns a pool that has launched nothing yet.
func newPool(t *testing.T) *pool {
	t.Helper()
	t.Parallel()
	w := newWorld(t, rig.WorldOptions{})
	return &pool{Pool: w.Manage("aws_data_volume_size", "10"), ordinals: w, t: t}
}

func (p *pool) startDatabase() {
	p.t.Helper()
	p.Scale(poolSize)
	p.Submit(database(poolSize))
	p.untilServed()
	p.volumes = lo.Times(poolSize, func(ordinal int) string { return p.ordinals.volumeOf(ordinal).ID })
	p.allocs = lo.Times(poolSize, p.ordinals.servingAlloc)
}

// untilServed waits until every member serves, and its volume's tag names the version on which it does.
func (p *pool) untilServed() {
	p.t.Helper()
	recorded := func(ordinal int) bool {
		version := p.ordinals.instanceOf(ordinal).Version
		return p.ordinals.volumeOf(ordinal).Tags[cloud.TagServed] == p.versionTag(version)
	}
	p.Until("every member to serve", func() bool {
		return p.ordinals.serves(poolSize) && lo.EveryBy(lo.Range(poolSize), recorded)
	})
}

func (p *pool) versionTag(version int64) string {
	return fmt.Sprintf("%s:%d", p.EC2.TemplateID(fakeec2.TemplateName), version)
}

// recovers waits until every member serves again. It requires that each member has its volume, and that only the
// ordinals in down have a new allocation.
func (p *pool) recovers(down ...int) {
	p.t.Helper()
	p.untilServed()
	allocs := lo.Times(poolSize, p.ordinals.servingAlloc)
	restarted := lo.Filter(lo.Range(poolSize), func(ordinal, _ int) bool {
		return allocs[ordinal] != p.allocs[ordinal]
	})
	require.ElementsMatch(p.t, down, restarted, "the members that have a new allocation")
	p.allocs = allocs
	for ordinal, id := range p.volumes {
		holder := p.EC2.Volume(id).Attachment.Instance
		require.Equal(p.t, p.ordinals.instanceOf(ordinal).ID, holder, "the volume of ordinal %d", ordinal)
	}
	require.Empty(p.t, p.EC2.Calls("DeleteVolume", "DetachVolume"))
}

// kill terminates a member's instance behind the plugin's back, and returns it.
func (p *pool) kill(ordinal int) fakeec2.Instance {
	instance := p.ordinals.instanceOf(ordinal)
	p.EC2.Terminate(instance.ID)
	return instance
}

// retire asks for a member's instance to be replaced, and returns its client.
func (p *pool) retire(ordinal int) *rig.Client {
	client := p.Client(p.ordinals.instanceOf(ordinal).ID)
	p.Retire(client)
	return client
}

// untilAttaching waits until a member's volume is being attached to another instance than old, and returns that one.
func (p *pool) untilAttaching(ordinal int, old string) fakeec2.Instance {
	p.t.Helper()
	var holder string
	p.Until("the volume to go to a new instance", func() bool {
		holder = p.EC2.Volume(p.volumes[ordinal]).Attachment.Instance
		return holder != "" && holder != old
	})
	return p.EC2.Instance(holder)
}

// untilAttached is untilAttaching for an attachment that is complete.
func (p *pool) untilAttached(ordinal int, old string) fakeec2.Instance {
	p.t.Helper()
	holder := p.untilAttaching(ordinal, old)
	p.Until("the attachment", func() bool {
		return p.EC2.Volume(p.volumes[ordinal]).Attachment.State == fakeec2.Attached
	})
	p.EC2.Settle()
	return p.EC2.Instance(holder.ID)
}

// insist is [rig.Pool.Look] for a pool that is not ready, or cannot reach the count. Scale may then return an error.
func (p *pool) insist(count int) {
	p.t.Helper()
	p.Status() // The first Status after a start allows no upkeep.
	p.Status()
	if err := p.TryScaleNow(count); err != nil {
		p.t.Logf("scale to %d: %v", count, err)
	}
}

// asksForAPerson requires that the log and the status command both give a reason, with all the parts in its detail.
func (p *pool) asksForAPerson(reason string, parts ...string) {
	p.t.Helper()
	p.UntilLogged(append(parts, reason)...)
	attention := p.entry(2, "status", "-detailed-exitcode").Status.Attention
	given := slices.ContainsFunc(attention, func(n report.Note) bool {
		return n.Reason == reason && hasAll(n.Detail, parts)
	})
	assert.True(p.t, given, "want %s with %q among %+v", reason, parts, attention)
}

func hasAll(text string, parts []string) bool {
	return lo.EveryBy(parts, func(part string) bool { return strings.Contains(text, part) })
}
