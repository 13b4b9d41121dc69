package sim

import (
	"math/rand/v2"
	"time"
)

// dice is a random stream that depends only on a seed, an instant and some names. Goroutines share no stream, so the
// order in which they run changes no draw.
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
