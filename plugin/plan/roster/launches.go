package roster

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

const (
	// ListingLag is the longest that EC2's listings are expected to trail a write.
	ListingLag = 5 * time.Minute
	// repeatWindow is how long a launch whose outcome is unknown is sent again.
	repeatWindow = 2 * time.Minute
	// maxThrottlePauses is how often in a row one pass waits for EC2's rate limit. Each pause doubles.
	maxThrottlePauses  = 5
	firstThrottlePause = time.Second
)

// SentLaunch is a launch that was sent to EC2, perhaps several times. First and Last are the first and the last time.
type SentLaunch struct {
	cloud.Launch
	First, Last time.Time
}

// Lost reports whether the launch's instances would be listed by now, if it had started any.
func (l SentLaunch) Lost(now time.Time) bool { return now.Sub(l.Last) > ListingLag }

// LaunchAnswer is what EC2 said to one call for instances.
type LaunchAnswer struct {
	Launch cloud.Launch
	// Repeat is true if the launch had been sent before.
	Repeat bool
	cloud.Outcome
	// Err is nil unless the whole call failed.
	Err *cloud.Error
	At  time.Time
}

// Refusal is a launch that EC2 refused.
type Refusal struct {
	cloud.Refusal
	// Source is zero if the refusal holds for every template version.
	Source cloud.Source
	At     time.Time
}

// Short reports whether fewer instances are known to have started than were asked for.
func (a LaunchAnswer) Short() bool { return len(a.Instances) < a.Launch.Count }

// Taken reports whether another request has used the launch's ID, so that this one started nothing.
func (a LaunchAnswer) Taken() bool { return a.Err != nil && a.Err.Class == cloud.TokenInUse }

// Doubt says why the launch may have started more instances than the answer shows, or is nil.
func (a LaunchAnswer) Doubt() *cloud.Error {
	if a.Taken() {
		return nil
	}
	if a.Repeat {
		// A repeat that fails says nothing of what the first call did. A repeat that is answered settles the launch.
		return a.Err
	}
	return a.unexplained()
}

// Counted returns how many instances the pool has to reckon with.
func (a LaunchAnswer) Counted() int {
	if a.Doubt() != nil {
		return a.Launch.Count
	}
	return len(a.Instances)
}

// refused returns the choices that failed. A call that failed whole fails all of its types.
func (a LaunchAnswer) refused() []cloud.Refusal {
	if a.Err == nil {
		return a.Refusals
	}
	return slices.Compact(lo.Map(a.Launch.Types, func(t string, _ int) cloud.Refusal {
		offer := cloud.Offer{Zone: a.Launch.Zone, Subnet: a.Launch.Subnet, Type: t, Market: a.Launch.Market}
		return cloud.Refuse(offer, *a.Err)
	}))
}

// unexplained returns an error if the launch fell short for an unknown cause, or nil.
func (a LaunchAnswer) unexplained() *cloud.Error {
	if !a.Short() {
		return nil
	}
	refused := a.refused()
	if len(refused) == 0 {
		return &cloud.Error{
			Class:   cloud.Unknown,
			Message: "EC2 launched fewer instances than were asked for, and gave no reason",
		}
	}
	for _, r := range refused {
		if r.Cause.Class == cloud.Unknown {
			return &r.Cause
		}
	}
	return nil
}

func (a LaunchAnswer) throttled() bool {
	isThrottle := func(r cloud.Refusal) bool { return r.Cause.Class == cloud.Throttle }
	return a.Short() && (!a.Repeat || a.Err == nil) && slices.ContainsFunc(a.refused(), isThrottle)
}

// RefusalsToRemember returns what later launches should avoid.
func (a LaunchAnswer) RefusalsToRemember() (refusals []Refusal) {
	cause := a.unexplained()
	if a.Repeat && cause != nil {
		refusals = append(refusals, zoneFailing(a.Launch, *cause, a.At))
	}
	if a.Repeat && a.Err != nil {
		return refusals
	}
	for _, r := range a.refused() {
		class := r.Cause.Class
		// Some refusals would rule out every launch. They are not believed if this launch got all that it asked for.
		sweeping := r.Scope == cloud.Offer{} || class == cloud.Configuration || class == cloud.Access
		if class == cloud.Unknown || class == cloud.TokenInUse || sweeping && !a.Short() {
			continue
		}
		refusal := Refusal{Refusal: r, At: a.At}
		if class == cloud.Configuration || class == cloud.Unsupported || r.Cause.Code == cloud.CodeUnauthorized {
			refusal.Source = a.Launch.Source
		}
		refusals = append(refusals, refusal)
	}
	return refusals
}

// zoneFailing blames the zone of a launch that keeps failing for no known cause.
// Another zone may be in better health.
func zoneFailing(launch cloud.Launch, cause cloud.Error, at time.Time) Refusal {
	cause.Class = cloud.Capacity
	return Refusal{Refusal: cloud.Refusal{Scope: cloud.Offer{Zone: launch.Zone}, Cause: cause}, At: at}
}

// Launches is what follows from EC2's answers to the pool's launches.
type Launches struct {
	// Refusals are what EC2 will not launch, the oldest first.
	Refusals []Refusal
	// Repeats are the launches whose outcome is unknown, and that this pass has yet to ask about again.
	Repeats []cloud.Launch
	// NotBefore is when EC2's rate limit lets the next launch be tried.
	NotBefore time.Time
	IDs       LaunchIDs
}

func launchesOf(s *Snapshot) Launches {
	var l Launches
	throttles := 0
	repeated := map[string]bool{}
	for _, answer := range s.LaunchAnswers {
		inThisPass := !answer.At.Before(s.Began)
		switch {
		case !inThisPass:
		case answer.throttled():
			throttles++
		case !answer.Short():
			throttles = 0
		}
		if inThisPass && answer.Repeat {
			repeated[answer.Launch.ID] = true
		}

		waitedOut := answer.throttled() && throttles <= maxThrottlePauses
		if waitedOut && inThisPass {
			l.NotBefore = answer.At.Add(ExponentialBackoff(firstThrottlePause, throttles, time.Minute))
		}
		for _, r := range answer.RefusalsToRemember() {
			mended := r.Cause.Class == cloud.Configuration && r.At.Before(s.PolicyChanged)
			throttleWaitedOut := waitedOut && r.Cause.Class == cloud.Throttle
			if !mended && !s.Retried(r.At) && !throttleWaitedOut {
				l.refuse(r)
			}
		}
	}

	l.addUnsettled(s, repeated)
	return l
}

// addUnsettled adds the launches whose outcome is unknown: as a refusal once they are lost, and until then as a repeat.
// repeated holds the IDs of those that this pass has already sent again.
func (l *Launches) addUnsettled(s *Snapshot, repeated map[string]bool) {
	for _, sent := range s.Unsettled {
		if sent.Lost(s.Now) {
			cause := cloud.Error{Message: "EC2 never confirmed launch " + sent.ID}
			lost := sent.Last.Add(ListingLag)
			if !s.Retried(lost) {
				l.refuse(zoneFailing(sent.Launch, cause, lost))
			}
		} else if s.Within(sent.First, repeatWindow) && !repeated[sent.ID] {
			l.Repeats = append(l.Repeats, sent.Launch)
		}
	}
}

// refuse adds a refusal in place of an earlier one of the same thing.
func (l *Launches) refuse(r Refusal) {
	l.Refusals = slices.DeleteFunc(l.Refusals, func(old Refusal) bool {
		return old.Scope == r.Scope && old.Source == r.Source && old.Cause.Code == r.Cause.Code
	})
	l.Refusals = append(l.Refusals, r)
}
