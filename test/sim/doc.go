// Package sim runs the real plugin/pool and plugin/plan against an in-memory
// Nomad and EC2, on virtual time, and holds them to the plugin's promises.
//
// Other packages' tests use the same Nomad and EC2 through [World].
//
// A seed picks a policy, a workload and some kinds of fault. A storm of those
// faults is followed by a calm, in which the pool has to settle. The judge goes
// by the world's own state, and never asks the planner or the fit check.
//
//	go test ./test/sim                     a few hundred seeds
//	SIM_SEEDS=20000 go test ./test/sim     that many, as make soak does
//	SIM_SEED=1234 go test -v ./test/sim    one seed, with its whole story
//
// The seeds from 1000001 to 1999999 have a stateful pool, and those from 2000001 up have a pool with a limit.
// A run has one stateful seed for every twenty ordinary ones.
//
// The files named judge*.go hold the judges, and rules.go names what they enforce. The files named *api*.go
// implement the plugin's clients. Most other files model one part of Nomad, of AWS or of an operator's work.
//
// The order of random draws is part of a seed's story. A draw that is added to a stream changes all later ones.
package sim
