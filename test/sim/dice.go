package sim

import (
	"math/rand/v2"
	"time"
)

// dice is a stream of chance that follows from what it is thrown for. No stream
// is shared, so the order in which goroutines run changes no throw.
type dice struct{ rand.PCG }

func newDice(seed, instant uint64, names ...string) *dice {
	const prime = 1099511628211
	for _, name := range names {
		for _, c := range []byte(name) {
			instant = (instant ^ uint64(c)) * prime
		}
	}
	d := &dice{}
	d.Seed(seed*prime, instant)
	d.Uint64()
	return d
}

func (d *dice) below(n int) int { return int(d.Uint64() % uint64(n)) }

func (d *dice) chance(p float64) bool { return float64(d.Uint64()>>11) < p*(1<<53) }

func (d *dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Uint64()%uint64(most-least+1))
}

// oneOf returns one of the choices, or the zero value if there is none.
func oneOf[T any](d *dice, choices ...T) (chosen T) {
	if len(choices) > 0 {
		chosen = choices[d.below(len(choices))]
	}
	return chosen
}

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}

func count[T any](all []T, test func(T) bool) (n int) {
	for _, one := range all {
		if test(one) {
			n++
		}
	}
	return n
}
