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
	// plenty is how many hosts must have room for a mover, for it to be sure of a place in any order.
	plenty = 8
	// smallCluster is the number of open hosts up to which every removal is replayed.
	smallCluster = 64
	// maxReplayed is the number of moves after which those moves count as final, and are replayed no more.
	maxReplayed = 96
	// maxOrders is how many orders a replay tries. More would keep nodes that could
	// go, and fewer would start drains that have to be undone.
	maxOrders = 8
	// thoroughFor is how many replays try maxOrders. Later replays try fewer and
	// fewer, down to minOrders, which keeps a very large scale-in cheap.
	thoroughFor = 16
	minOrders   = 2
	// ordersWithoutRetry applies if Nomad would not retry a move that failed. Undoing the drain
	// would then not bring the allocation back.
	ordersWithoutRetry = 4 * maxOrders
	// maxFailures is how many replays may fail before the room stops trying, provided that one has passed.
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
			return &Obstacle{
				Kind:   Unjudged,
				Detail: "room is too scarce to judge more moves until the earlier ones have landed",
			}
		}
		unplaced := newReplay(r, latest).firstUnplaced()
		if unplaced != nil {
			r.failures++
			why := fmt.Sprintf("needs %d MiB of memory and %d MHz of CPU (%s), "+
				"and other moving work may get there first",
				unplaced.size.MemoryMB, unplaced.size.CPU, words.Plural(len(unplaced.options), "suitable node"))
			return unplaced.obstacle(NoRoom, why)
		}
		r.replays++
	}
	// The earlier movers are dropped all at once. If they were dropped one by one, those that
	// are left could fail a replay by themselves, and would hold up every later removal.
	if len(r.moved) >= maxReplayed {
		moved := r.moved
		r.trial.onRollBack(func() { r.moved = moved })
		r.moved = nil
	}
	return nil
}

// firstUnplaced plays several orders, and returns the first move that finds no place, or nil.
func (s *replay) firstUnplaced() *replayed {
	orders := max(minOrders, maxOrders*thoroughFor/max(s.room.replays, thoroughFor))
	notRetried := func(a *replayed) bool { return !s.room.work.Deployments[a.alloc.Group].Retries() }
	if slices.ContainsFunc(s.moves, notRetried) {
		orders = ordersWithoutRetry
	}
	for order := range orders {
		if unplaced := s.play(uint64(order)); unplaced != nil {
			return unplaced
		}
	}
	return nil
}

// replay holds copies of some movers, and copies of the hosts that they could go to.
// The hosts are as they were before the movers came.
type replay struct {
	room  *Room
	moves []*replayed
	// hosts maps the room's hosts to their copies.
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
	// options are the hosts that would fit the mover if it came first.
	options []*host
	// sampled is true if so many hosts fit that the mover cannot fail. Its options are then only a sample.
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

// copyOf returns the replay's copy of a host, and makes it on first use.
func (s *replay) copyOf(h *host) *host {
	if s.hosts[h] == nil {
		copied := new(emptyHost(h.Node))
		copied.shape = h.shape
		copied.serial = h.serial
		copied.occupancy = occupancy{open: true, free: h.free, allocs: slices.Clone(h.allocs), jobs: h.jobs}
		s.hosts[h] = copied
	}
	return s.hosts[h]
}

// release gives back what an incoming mover has taken.
func (h *host) release(allocID string) {
	i := slices.IndexFunc(h.allocs, func(a *nomad.Alloc) bool { return a.ID == allocID })
	h.free = h.free.Plus(h.allocs[i].Uses)
	h.allocs = slices.Delete(h.allocs, i, i+1)
}

// findOptions fills in a move's options. The search sees the room's hosts, where the movers still take up
// room, so the copies that the movers have vacated are tested separately.
func (s *replay) findOptions(a *replayed, vacated []*host) {
	usable := 0
	s.room.search(a.demand, a.seed, a.size.Within, func(h *host) bool {
		a.options = append(a.options, s.copyOf(h))
		if a.excludedBy(h) == nil {
			usable++
		}
		a.sampled = usable >= 2*plenty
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
		h := s.choose(a)
		if h != nil {
			changes.touch(h)
			a.occupy(h)
		} else if !a.sampled {
			return a
		}
	}
	return nil
}

// sortMoves orders the moves as drains would: in waves, each with up to max_parallel of every task group.
// Spare allocations come last.
func (s *replay) sortMoves(order uint64) {
	for _, a := range s.moves {
		a.turn = mix(a.seed ^ mix(order+1))
	}
	slices.SortFunc(s.moves, func(a, b *replayed) int { return cmp.Compare(a.turn, b.turn) })
	earlier := map[*nomad.TaskGroup]int{}
	for _, a := range s.moves {
		a.wave = earlier[a.group] / max(a.group.MigrateMaxParallel, 1)
		earlier[a.group]++
		if a.spare {
			a.wave = math.MaxInt
		}
	}
	slices.SortFunc(s.moves, func(a, b *replayed) int {
		return cmp.Or(cmp.Compare(a.wave, b.wave), cmp.Compare(a.turn, b.turn))
	})
}

// choose draws a move's options in random order, and returns the host that Nomad might pick, or nil.
func (s *replay) choose(a *replayed) *host {
	s.options = append(s.options[:0], a.options...)
	s.random.Seed(a.turn, 0)
	choice := newChoice(s.room, &a.mover)
	for left := len(s.options); left > 0 && !choice.made(); left-- {
		i := s.random.Uint64() % uint64(left)
		h := s.options[i]
		if a.fits(h) && a.excludedBy(h) == nil {
			choice.consider(h)
		}
		s.options[i] = s.options[left-1]
	}
	return choice.best
}
