package sim

import (
	"fmt"
)

// rule is something that the plugin must never break.
type rule string

const (
	ownsOnly      rule = "promise 1, it touches only its own instances"
	sparesWork    rule = "promise 2, it terminates no running work"
	checksFit     rule = "promise 3, it drains no work that has nowhere to go"
	obeysOperator rule = "promise 4, it leaves an operator's nodes alone"
	survivesCrash rule = "promise 5, it leaks, repeats and leaves cordoned nothing"
	waitsIfBlind  rule = "promise 6, it does nothing when it cannot see"
	keepsEven     rule = "promise 7, zones end even"
	saysWhy       rule = "promise 8, it says why"
	keepsBudget   rule = "promise 9, it keeps to a service's migrate block and proven versions"
	doesNoWorse   rule = "promise 10, work fares no worse than had the instance died"
	failsAlone    rule = "promise 11, a read that fails or is slow stops only what needs it"
	servesWork    rule = "promise 12, work that a node could run gets one, " +
		"and other work costs one instance for each back-off"
	keepsData rule = "promise 13, it destroys no data that Nomad shows it"
	actsAsOne rule = "promise 14, two clusters, two pools or two copies " +
		"never undo or repeat each other's work"
	keepsVolume       rule = "promise 15, an ordinal has the same volume for ever"
	oneAtATime        rule = "promise 15, it takes down one member at most"
	takesHighest      rule = "a scale-in takes the highest ordinal, and only one that no work needs"
	forcesNothingDead rule = "a dead plugin forces nothing"
	keepsTraffic      rule = "it stops no work that gets traffic, and leaves no serving instance deregistered"
	outlastsZone      rule = "it touches nothing in a zone that has failed, and takes nothing else for that"
	savesMoney        rule = "it swaps an instance only for a cheaper one, and keeps the on-demand base"
	keepsLimit        rule = "no scale-out passes max_vcpus or max_hourly_cost"
	obeysPause        rule = "a paused pool removes only what is being taken, and still grows"
	returnsInPause    rule = "a paused pool returns to service what was leaving"
	resumes           rule = "a pause ends with resume"
	sparesReleased    rule = "it never terminates an instance that is to be released"
	drainsReleased    rule = "an instance that it releases is drained and deregistered"
	settles           rule = "the pool settles"
	staysStable       rule = "a closed loop is stable"
	neverPanics       rule = "it never panics"
)

type breach struct {
	rule          rule
	subject, text string
}

// breaks records the first breach. Its subject is an instance, or "".
func (w *world) breaks(r rule, subject, format string, args ...any) {
	if w.breach == nil {
		text := fmt.Sprintf(format, args...)
		w.tell("BREACH: %s", text)
		w.breach = &breach{r, subject, text}
	}
}
