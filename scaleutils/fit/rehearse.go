package fit

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

const (
	// plenty is the number of hosts from which a mover is sure to find one.
	plenty = 8
	// smallCluster is the size up to which any mover can turn out to be scarce.
	smallCluster = 64
	// maxCast is the number of movers at which rehearsals start afresh. Those
	// movers then keep their places.
	maxCast = 96
	// takes is how often the drains are played. More would keep nodes that could
	// go, and fewer would start drains that have to be undone.
	takes = 8
	// thoroughFor is how many removals get every take. Later ones get fewer and
	// fewer, down to minTakes, which keeps a very large scale-in cheap.
	thoroughFor = 16
	minTakes    = 2
	// maxFailures bounds the search for one more node once some have gone.
	maxFailures = 64
)

// rehearse guards against a packing that exists and that Nomad would not find.
// Nomad drains all the nodes at once, and places their work in no useful order
// among nodes that it picks by chance, so work that could go anywhere may take
// the only room that other work has. When room is scarce, the latest moves are
// played again in several such orders, and each must end well.
func (r *Room) rehearse() *Obstacle {
	latest := r.moved[max(0, len(r.moved)-2*maxCast):]
	if r.open <= smallCluster || slices.ContainsFunc(latest, func(m *mover) bool { return m.scarce }) {
		if r.failures >= maxFailures && r.rehearsed > 0 {
			return &Obstacle{Kind: Unjudged, Detail: "room is too scarce to judge more moves until the earlier ones have landed"}
		}
		if loser := r.newStage(latest).firstLoser(); loser != nil {
			r.failures++
			return loser.obstacle(NoRoom, fmt.Sprintf("needs %d MiB of memory and %d MHz of CPU (%s), and other moving work may get there first",
				loser.size.MemoryMB, loser.size.CPU, counted(len(loser.options), "suitable node")))
		}
		r.rehearsed++
	}
	// The cast changes all at once. If it changed bit by bit, what was left of it
	// could fail on its own, and hold up every removal that follows.
	if len(r.moved) >= maxCast {
		r.moved = nil
	}
	return nil
}

func (s *stage) firstLoser() *actor {
	for take := range max(minTakes, takes*thoroughFor/max(s.room.rehearsed, thoroughFor)) {
		if loser := s.play(uint64(take)); loser != nil {
			return loser
		}
	}
	return nil
}

// stage holds copies of some movers, and of the hosts that they could go to as
// those were before the movers came.
type stage struct {
	room  *Room
	cast  []*actor
	hosts map[*host]*host
	// options and dice are reused from one placement to the next.
	options []*host
	dice    rand.PCG
}

// actor plays a mover.
type actor struct {
	mover
	// placed is where the room has the mover.
	placed *host
	// options are the hosts that would fit it if it came first. If it is
	// carefree, they are only a sample, and it is there to compete with others.
	options  []*host
	carefree bool
	// wave and turn are when it moves in the present take.
	wave int
	turn uint64
}

func (r *Room) newStage(movers []*mover) *stage {
	s := &stage{room: r, hosts: map[*host]*host{}}
	var vacated []*host
	for i, m := range movers {
		if m.at == nil || slices.Contains(movers[:i], m) {
			continue
		}
		s.cast = append(s.cast, &actor{mover: *m, placed: m.at})
		h := s.copyOf(m.at)
		h.release(m.alloc.ID)
		if !slices.Contains(vacated, h) {
			vacated = append(vacated, h)
		}
	}
	for _, a := range s.cast {
		s.findOptions(a, vacated)
	}
	return s
}

func (s *stage) copyOf(h *host) *host {
	if s.hosts[h] == nil {
		s.hosts[h] = new(emptyHost(h.Node))
		s.hosts[h].occupancy = occupancy{open: true, free: h.free, allocs: slices.Clone(h.allocs), jobs: h.jobs}
	}
	return s.hosts[h]
}

// release gives back what a guest has taken.
func (h *host) release(allocID string) {
	i := slices.IndexFunc(h.allocs, func(a *nomad.Alloc) bool { return a.ID == allocID })
	h.free = h.free.Plus(h.allocs[i].Uses)
	h.allocs = slices.Delete(h.allocs, i, i+1)
}

func (s *stage) findOptions(a *actor, vacated []*host) {
	spare := 0
	s.room.search(a.demand, a.seed, a.size.Within, func(h *host) bool {
		a.options = append(a.options, s.copyOf(h))
		if a.keptOff(h) == nil {
			spare++
		}
		a.carefree = spare >= 2*plenty
		return !a.carefree
	})
	if a.carefree {
		return
	}
	for _, h := range vacated {
		if !slices.Contains(a.options, h) && a.fits(h) {
			a.options = append(a.options, h)
		}
	}
}

func (m *mover) fits(h *host) bool {
	return m.size.Within(m.gap(h, h.free)) && m.turnedDownBy(h) < 0
}

// play moves the whole cast once, and returns the first to find no place. A take
// rolls the same dice in every rehearsal, so that trying node after node does
// not come down to waiting for a lucky one.
func (s *stage) play(take uint64) (loser *actor) {
	var changes trial
	defer changes.rollBack()
	for _, a := range s.cast {
		a.moveTo(a.home)
		changes.onRollBack(func() { a.moveTo(a.placed) })
	}
	s.order(take)
	for _, a := range s.cast {
		a.moveTo(nil)
		if h := s.choose(a); h != nil {
			changes.touch(h)
			a.settle(h)
		} else if !a.carefree {
			return a
		}
	}
	return nil
}

// order sorts the cast as drains would: in waves, with a few of each group in each.
func (s *stage) order(take uint64) {
	for _, a := range s.cast {
		a.turn = mix(a.seed ^ mix(take+1))
	}
	slices.SortFunc(s.cast, func(a, b *actor) int { return cmp.Compare(a.turn, b.turn) })
	earlier := map[*nomad.Group]int{}
	for _, a := range s.cast {
		a.wave = earlier[a.group] / max(a.group.MigratesAtOnce, 1)
		earlier[a.group]++
	}
	slices.SortFunc(s.cast, func(a, b *actor) int { return cmp.Or(cmp.Compare(a.wave, b.wave), cmp.Compare(a.turn, b.turn)) })
}

func (s *stage) choose(a *actor) *host {
	s.options = append(s.options[:0], a.options...)
	s.dice.Seed(a.turn, 0)
	choice := s.room.newChoice(&a.mover)
	for left := len(s.options); left > 0 && !choice.made(); left-- {
		i := s.dice.Uint64() % uint64(left)
		if h := s.options[i]; a.fits(h) && a.keptOff(h) == nil {
			choice.consider(h)
		}
		s.options[i] = s.options[left-1]
	}
	return choice.best
}
