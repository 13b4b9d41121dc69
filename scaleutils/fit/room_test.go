package fit_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// drain are the terms of an ordinary drain.
var drain fit.Terms

// threeNodes has the nodes a, b and c, of which a and b each run 2048 MiB of web.
func threeNodes() *cluster {
	c := &cluster{}
	for _, id := range []string{"a", "b", "c"} {
		c.node(id)
	}
	c.run(c.job("web", 2048), "a", "b")
	return c
}

func TestAnAllocationMustFitOnOneNode(t *testing.T) {
	c := &cluster{}
	for _, id := range []string{"a1", "a2", "b1"} {
		c.node(id)
	}
	c.run(c.job("db", 2560), "a1")
	c.run(c.job("web", 1024), "a2", "a2", "a2")
	c.run(c.job("api", 2048), "b1")
	room := c.room()
	const want = "no-room: db needs 2560 MiB of memory, and the largest gap is 2048"
	assert.Equal(t, want, verdict(room.Remove("a1", drain)))
	require.Nil(t, room.Remove("a2", drain))
	assert.ElementsMatch(t, []string{"a1", "b1", "b1"}, destinations(room, "a2"))
}

func TestWorkThatWasMovedMovesAgain(t *testing.T) {
	c := threeNodes()
	c.run(c.job("small", 1), "c")
	room := c.room()
	require.Nil(t, room.Remove("c", drain))
	require.NotNil(t, room.Remove("a", drain), "the three allocations are 1 MiB too much for one node")

	room = threeNodes().room()
	require.Nil(t, room.Remove("a", drain))
	require.Nil(t, room.Remove("b", drain))
	assert.Equal(t, []string{"c"}, destinations(room, "a"))
	assert.NotNil(t, room.Remove("c", drain))
	assert.Nil(t, room.Remove("a", drain), "it is gone already")
	assert.Nil(t, room.Remove("unknown", drain))
}

func TestRemoveAllTakesAllOrNone(t *testing.T) {
	room := threeNodes().room()
	require.NotNil(t, room.RemoveAll([]string{"a", "b", "c"}, drain))
	assert.Empty(t, room.Moves("a"))
	require.Nil(t, room.RemoveAll([]string{"a", "c"}, drain))
	assert.Equal(t, []string{"b"}, destinations(room, "a"))
}

func TestEvictPlacesWhatFits(t *testing.T) {
	p := newPair()
	p.run(p.job("huge", 5000), "from")
	room := p.room()
	room.ForceRemove("from", drain)
	assert.Equal(t, []fit.Move{{Alloc: p.alloc, To: "to"}}, room.Moves("from"))
	assert.NotNil(t, room.Remove("to", drain))
}

func TestBatchWorkThatMayFinishNeedsNoPlace(t *testing.T) {
	p := newPair()
	p.alloc.JobType = nomad.Batch
	p.neighbour(4096)
	assert.Nil(t, p.room().Remove("from", fit.Terms{LetBatchFinish: true}))
}

func TestWaitingWorkComesFirst(t *testing.T) {
	const full = "no-room: db needs 1024 MiB of memory, and the largest gap is 96"
	rival := func(p *pair, memoryMB int) job {
		j := p.job("rival", memoryMB)
		j.constrain("${node.unique.id}", "!=", "from")
		return j
	}
	queued := func(memoryMB int) func(*pair) {
		return func(p *pair) { p.work.Queued = []nomad.Queued{{Group: rival(p, memoryMB).groupID(), Count: 2}} }
	}
	draining := func(memoryMB int, jobType nomad.JobType) func(*pair) {
		return func(p *pair) {
			p.node("third").Drain = nomad.Drain{Status: nomad.DrainRunning, Marker: nomad.Marker{ProtectBatch: true}}
			p.run(rival(p, memoryMB), "third").JobType = jobType
		}
	}
	testRules(t, asItIs, []ruleCase{
		{"queued", queued(2000), full},
		{"queued with no place", queued(5000), ""},
		{"draining", draining(4000, nomad.Service), full},
		{"draining with no place", draining(5000, nomad.Service), ""},
		{"batch that is left to finish", draining(4000, nomad.Batch), ""},
	})
}

func TestScoreChoosesAmongNodesThatFit(t *testing.T) {
	for want, setUp := range map[string]func(*pair){
		"packing: to":          asItIs,
		"spreading: empty":     func(p *pair) { p.work.Spread = true },
		"anti-affinity: empty": func(p *pair) { p.run(p.db, "to") },
	} {
		p := newPair()
		p.node("empty")
		p.neighbour(1024)
		setUp(p)
		room := p.room()
		require.Nil(t, room.Remove("from", drain))
		assert.Regexp(t, ": "+destinations(room, "from")[0]+"$", want)
	}
}

func TestReplace(t *testing.T) {
	for _, c := range []struct {
		name  string
		setUp func(*pair)
		fits  bool
	}{
		{"plain", asItIs, true},
		{"pinned by name", func(p *pair) { p.db.constrain("${node.unique.name}", "=", "from-name") }, false},
		{"any name like it", func(p *pair) { p.db.constrain("${node.unique.name}", "regexp", "^from-") }, true},
		{"pinned by a unique attribute", func(p *pair) {
			p.from.Attributes["unique.hostname"] = "h"
			p.db.constrain("${attr.unique.hostname}", "=", "h")
		}, false},
		{"queued work takes the successor", func(p *pair) {
			p.work.Queued = []nomad.Queued{{Group: p.job("queued", 3500).groupID(), Count: 1}}
		}, false},
		{"queued work is too large for the successor", func(p *pair) {
			p.work.Queued = []nomad.Queued{{Group: p.job("queued", 5000).groupID(), Count: 1}}
		}, true},
		{"system jobs come too", func(p *pair) {
			agent := p.job("agent", 3000)
			agent.Type = nomad.System
			p.run(agent, "from")
			p.db.task.MemoryMB = 2000
		}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPair()
			p.to.Eligible = false
			c.setUp(p)
			room := p.room()
			asked := room.CanReplace("from", like(p.from), drain)
			require.Empty(t, destinations(room, "from"), "asking moves nothing")
			obstacle := room.Replace("from", like(p.from), drain)
			require.Equal(t, verdict(obstacle), verdict(asked))
			require.Equal(t, c.fits, obstacle == nil, verdict(obstacle))
			if c.fits {
				assert.Equal(t, []string{""}, destinations(room, "from"))
			} else {
				assert.NotNil(t, room.Remove("from", drain), "the successor has gone again")
			}
		})
	}
}

func TestAPackingThatDependsOnLuckIsRefused(t *testing.T) {
	// Only the fuller node suits db, and packing would send web there too.
	setUp := func(p *pair) {
		p.neighbour(2500)
		p.to.Class = "db"
		p.db.constrain("${node.class}", "=", "db")
		p.node("empty")
	}
	testRules(t, setUp, []ruleCase{
		{"room for one", func(p *pair) { p.run(p.job("web", 1000), "from") },
			"no-room: db needs 1024 MiB of memory and 100 MHz of CPU (1 suitable node), " +
				"and other moving work may get there first"},
		{"room for both", func(p *pair) { p.run(p.job("web", 500), "from") }, ""},
		{"spreading sends web elsewhere", func(p *pair) {
			p.run(p.job("web", 1000), "from")
			p.work.Spread = true
		}, ""},
	})

	p := newPair()
	setUp(p)
	p.node("later")
	p.run(p.job("web", 1000), "later")
	room := p.room()
	require.Nil(t, room.Remove("from", drain))
	assert.Contains(t, verdict(room.Remove("later", drain)), "db needs",
		"a later removal must not endanger an earlier one")
}

func TestWorkOfOneSizePacksToTheBrim(t *testing.T) {
	c := &cluster{}
	web := c.job("web", 1024)
	for i := range 300 {
		n := c.node(fmt.Sprint("node", i))
		c.run(web, n.ID, n.ID)
	}
	room, removed := c.room(), 0
	for _, n := range c.nodes {
		if room.Remove(n.ID, drain) == nil {
			removed++
		}
	}
	assert.Equal(t, 150, removed)
}

func TestTheSearchForOneMoreNodeEnds(t *testing.T) {
	p := newPair()
	p.neighbour(2500)
	p.to.Class = "db"
	p.db.constrain("${node.class}", "=", "db")
	web := p.job("web", 1000)
	web.constrain("${node.class}", "regexp", "db|spare")
	p.node("spare").Class = "spare"
	for i := range 70 {
		p.run(web, p.node(fmt.Sprint("rival", i)).ID)
	}
	kinds := map[fit.ObstacleKind]int{}
	room := p.room()
	require.Nil(t, room.Remove("from", drain))
	for i := range 70 {
		obstacle := room.Remove(fmt.Sprint("rival", i), drain)
		if obstacle != nil {
			kinds[obstacle.Kind]++
		}
	}
	assert.Equal(t, 64, kinds[fit.NoRoom])
	assert.Positive(t, kinds[fit.Unjudged])
}
