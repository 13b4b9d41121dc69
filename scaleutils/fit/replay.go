package fit

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

const (
	// plenty is the number of hosts from which a mover is sure to find one.
	plenty = 8
	// smallCluster is the size up to which any mover can turn out to be scarce.
	smallCluster = 64
	// maxReplayed is the number of movers after which the earlier ones keep their
	// places, and are replayed no more.
	maxReplayed = 96
	// maxOrders is how many orders a replay tries. More would keep nodes that could
	// go, and fewer would start drains that have to be undone.
	maxOrders = 8
	// thoroughFor is how many removals get every order. Later ones get fewer and
	// fewer, down to minOrders, which keeps a very large scale-in cheap.
	thoroughFor = 16
	minOrders   = 2
	// ordersWithoutRetry is for a move that Nomad would not try again, so that no undo could mend it.
	ordersWithoutRetry = 4 * maxOrders
	// maxFailures bounds the search for one more node once some have gone.
	maxFailures = 64
)

// replayMoves guards against a packing that exists and that Nomad would not find.
// Nomad drains all the nodes at once, and places their work in no useful order
// among nodes that it picks by chance, so work that could go anywhere may take
// the only room that other work has. When room is scarce, the latest moves are
// replayed in several such orders, and each must place them all.
func (r *Room) replayMoves() *Obstacle {
	latest := r.moved[max(0, len(r.moved)-2*maxReplayed):]
	if r.open <= smallCluster || slices.ContainsFunc(latest, func(m *mover) bool { return m.scarce }) {
		if r.failures >= maxFailures && r.replays > 0 {
			return &Obstacle{Kind: Unjudged, Detail: "room is too scarce to judge more moves until the earlier ones have landed"}
		}
		if unplaced := newReplay(r, latest).firstUnplaced(); unplaced != nil {
			r.failures++
			return unplaced.obstacle(NoRoom, fmt.Sprintf("needs %d MiB of memory and %d MHz of CPU (%s), and other moving work may get there first",
				unplaced.size.MemoryMB, unplaced.size.CPU, words.Plural(len(unplaced.options), "suitable node")))
		}
		r.replays++
	}
	// The earlier movers are dropped all at once. Dropped one by one, the remainder
	// could fail a replay on its own, and hold up every removal that follows.
	if len(r.moved) >= maxReplayed {
		moved := r.moved
		r.trial.onRollBack(func() { r.moved = moved })
		r.moved = nil
	}
	return nil
}

func (s *replay) firstUnplaced() *replayed {
	orders := max(minOrders, maxOrders*thoroughFor/max(s.room.replays, thoroughFor))
	if slices.ContainsFunc(s.moves, func(a *replayed) bool { return !s.room.work.Deployments[a.alloc.Group].Retries() }) {
		orders = ordersWithoutRetry
	}
	for order := range orders {
		if unplaced := s.play(uint64(order)); unplaced != nil {
			return unplaced
		}
	}
	return nil
}

// replay holds copies of some movers, and of the hosts that they could go to as
// those were before the movers came.
type replay struct {
	room  *Room
	moves []*replayed
	hosts map[*host]*host
	// options and random are reused from one placement to the next.
	options []*host
	random  rand.PCG
}

// replayed is a mover in a replay.
type replayed struct {
	mover
	// placed is where the room has the mover.
	placed *host
	// options are the hosts that would fit it if it came first. If it has
	// so many that it cannot fail, they are only a sample.
	options []*host
	sampled bool
	// wave and turn are when it moves in the present order.
	wave int
	turn uint64
}

func newReplay(r *Room, movers []*mover) *replay {
	s := &replay{room: r, hosts: map[*host]*host{}}
	var vacated []*host
	for i, m := range movers {
		if m.at == nil || slices.Contains(movers[:i], m) {
			continue
		}
		s.moves = append(s.moves, &replayed{mover: *m, placed: m.at})
		h := s.copyOf(m.at)
		h.release(m.alloc.ID)
		if !slices.Contains(vacated, h) {
			vacated = append(vacated, h)
		}
	}
	for _, a := range s.moves {
		s.findOptions(a, vacated)
	}
	return s
}

func (s *replay) copyOf(h *host) *host {
	if s.hosts[h] == nil {
		s.hosts[h] = new(emptyHost(h.Node))
		s.hosts[h].shape, s.hosts[h].serial = h.shape, h.serial
		s.hosts[h].occupancy = occupancy{open: true, free: h.free, allocs: slices.Clone(h.allocs), jobs: h.jobs}
	}
	return s.hosts[h]
}

// release gives back what an incoming mover has taken.
func (h *host) release(allocID string) {
	i := slices.IndexFunc(h.allocs, func(a *nomad.Alloc) bool { return a.ID == allocID })
	h.free = h.free.Plus(h.allocs[i].Uses)
	h.allocs = slices.Delete(h.allocs, i, i+1)
}

func (s *replay) findOptions(a *replayed, vacated []*host) {
	spare := 0
	s.room.search(a.demand, a.seed, a.size.Within, func(h *host) bool {
		a.options = append(a.options, s.copyOf(h))
		if a.excludedBy(h) == nil {
			spare++
		}
		a.sampled = spare >= 2*plenty
		return !a.sampled
	})
	if a.sampled {
		return
	}
	for _, h := range vacated {
		if !slices.Contains(a.options, h) && a.fits(h) {
			a.options = append(a.options, h)
		}
	}
}

func (m *mover) fits(h *host) bool {
	return m.size.Within(m.gap(h, h.free)) && m.firstFailed(h) < 0
}

// play makes every move once, and returns the first that finds no place. An order uses
// the same random numbers in every replay, so that no node passes by a lucky draw.
func (s *replay) play(order uint64) (unplaced *replayed) {
	var changes trial
	defer changes.rollBack()
	for _, a := range s.moves {
		a.moveTo(a.home)
		changes.onRollBack(func() { a.moveTo(a.placed) })
	}
	s.sortMoves(order)
	for _, a := range s.moves {
		a.moveTo(nil)
		if h := s.choose(a); h != nil {
			changes.touch(h)
			a.occupy(h)
		} else if !a.sampled {
			return a
		}
	}
	return nil
}

// sortMoves sorts them as drains would: in waves, with a few of each group in each.
func (s *replay) sortMoves(order uint64) {
	for _, a := range s.moves {
		a.turn = mix(a.seed ^ mix(order+1))
	}
	slices.SortFunc(s.moves, func(a, b *replayed) int { return cmp.Compare(a.turn, b.turn) })
	earlier := map[*nomad.Group]int{}
	for _, a := range s.moves {
		a.wave = earlier[a.group] / max(a.group.MigratesAtOnce, 1)
		earlier[a.group]++
		if a.spare {
			a.wave = math.MaxInt
		}
	}
	slices.SortFunc(s.moves, func(a, b *replayed) int { return cmp.Or(cmp.Compare(a.wave, b.wave), cmp.Compare(a.turn, b.turn)) })
}

func (s *replay) choose(a *replayed) *host {
	s.options = append(s.options[:0], a.options...)
	s.random.Seed(a.turn, 0)
	choice := newChoice(s.room, &a.mover)
	for left := len(s.options); left > 0 && !choice.made(); left-- {
		i := s.random.Uint64() % uint64(left)
		if h := s.options[i]; a.fits(h) && a.excludedBy(h) == nil {
			choice.consider(h)
		}
		s.options[i] = s.options[left-1]
	}
	return choice.best
}
