package fit

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
)

const (
	// maxRehearsals is how many orders a rehearsal tries.
	maxRehearsals = 64
	// rehearsalBudget caps orders × allocations × nodes, so a very large scale-out gets no rehearsal.
	rehearsalBudget = 100_000
)

// rehearsal holds empty copies of some new nodes, and copies of the work that they were given.
type rehearsal struct {
	room  *Room
	hosts []*host
	lines []*Line
	// movers are by line. Each mover is at the node that the queue gave it, except while an order is played.
	movers map[*Line][]*mover
}

// LeftOut guards against a packing of new nodes that Nomad would not find. The nodes join in any order,
// and Nomad gives each node to whichever job it looks at first. LeftOut plays several such orders.
// It returns a line that matters and that some order leaves without a place, or nil.
// The loads must come from FillNew, after DropMoving.
func (q *Queue) LeftOut(loads []Load, matters func(*Line) bool) *Line {
	all := lo.FlatMap(loads, func(l Load, _ int) []*Line { return l.Lines })
	orders := min(maxRehearsals, rehearsalBudget/max(len(all)*len(loads), 1))
	if orders == 0 || len(loads) < 2 {
		return nil
	}
	watched := lo.Filter(lo.Uniq(all), func(line *Line, _ int) bool { return matters(line) })
	if len(watched) == 0 {
		return nil
	}
	s := newRehearsal(q.room, loads)
	for order := range orders {
		left := s.play(uint64(order))
		line, found := lo.Find(watched, func(line *Line) bool { return len(left[line]) > 0 })
		if found {
			return line
		}
	}
	return nil
}

// Reshaped moves a load to a new node of another shape, for LeftOut. The shape must hold the load.
func (q *Queue) Reshaped(load Load, s *Shape) Load {
	h := q.room.newHost(s)
	h.incoming = load.host.incoming
	return Load{Lines: load.Lines, host: h}
}

func newRehearsal(r *Room, loads []Load) *rehearsal {
	s := &rehearsal{room: r, movers: map[*Line][]*mover{}}
	for _, load := range loads {
		s.hosts = append(s.hosts, r.newHost(load.host.shape))
		s.lines = lo.Union(s.lines, load.Lines)
		for i, line := range load.Lines {
			s.movers[line] = append(s.movers[line], new(*load.host.incoming[i]))
		}
	}
	return s
}

// play lets the nodes join once, and returns the work that is left.
func (s *rehearsal) play(order uint64) (left map[*Line][]*mover) {
	var changes trial
	defer changes.rollBack()
	left = map[*Line][]*mover{}
	for _, line := range s.lines {
		left[line] = s.movers[line]
		for _, m := range s.movers[line] {
			planned := m.at
			changes.onRollBack(func() { m.moveTo(planned) })
			m.moveTo(nil)
		}
	}

	random := rand.New(rand.NewPCG(order, 0))
	for _, joined := range s.waves(random) {
		for _, i := range random.Perm(len(s.lines)) {
			line := s.lines[i]
			for len(left[line]) > 0 {
				m := left[line][0]
				h := s.choose(m, joined, random)
				if h == nil {
					break
				}
				changes.touch(h)
				m.occupy(h)
				left[line] = left[line][1:]
			}
		}
	}
	return left
}

// waves splits the nodes into groups that join together. Half of the time, one type boots faster than another.
func (s *rehearsal) waves(random *rand.Rand) [][]*host {
	hosts := slices.Clone(s.hosts)
	random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	if random.IntN(2) == 0 {
		salt := random.Uint64()
		bootTime := func(h *host) uint64 { return mix(hash(h.shape.Type) ^ salt) }
		slices.SortStableFunc(hosts, func(a, b *host) int { return cmp.Compare(bootTime(a), bootTime(b)) })
	}
	var waves [][]*host
	largest := 1 + random.IntN(len(hosts))
	for len(hosts) > 0 {
		size := 1 + random.IntN(min(largest, len(hosts)))
		waves = append(waves, hosts[:size])
		hosts = hosts[size:]
	}
	return waves
}

// choose returns the host that Nomad might pick for the mover, or nil.
func (s *rehearsal) choose(m *mover, hosts []*host, random *rand.Rand) *host {
	choice := newChoice(s.room, m)
	start := random.IntN(len(hosts))
	for i := 0; i < len(hosts) && !choice.made(); i++ {
		h := hosts[(start+i)%len(hosts)]
		if m.canGoTo(h) {
			choice.consider(h)
		}
	}
	return choice.best
}
