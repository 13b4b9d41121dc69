package pool

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// endedLife is how long EC2 lists an instance that is gone, if it keeps its tags.
const endedLife = time.Hour

// ended remembers how the pool's launches ended. Back-offs are read from such instances,
// and EC2 can drop their tags at any time, which takes them out of the listing.
type ended struct {
	// unjoined are the instances that had yet to join when they were last listed.
	unjoined map[string]dated[cloud.Instance]
	gone     map[string]dated[cloud.Instance]
}

// note takes in a listing. It returns the unjoined instances, and those of launched, that it lacks.
func (e *ended) note(listing, launched []cloud.Instance, now time.Time) map[string]cloud.Instance {
	expire(e.gone, now.Add(-endedLife))
	expire(e.unjoined, now.Add(-listingLag))
	missing := lo.KeyBy(launched, func(i cloud.Instance) string { return i.ID })
	for id, known := range e.unjoined {
		missing[id] = known.value
	}
	for _, i := range listing {
		delete(missing, i.ID)
		switch delete(e.unjoined, i.ID); {
		case i.Tags.Get(cloud.TagLaunch) == "":
		case i.State.Gone():
			e.add(i, now)
		case i.Tags.Get(cloud.TagNode) == "":
			put(&e.unjoined, i.ID, i, now)
		}
	}
	return lo.OmitByKeys(missing, lo.Keys(e.gone))
}

func (e *ended) add(i cloud.Instance, now time.Time) {
	put(&e.gone, i.ID, i, lo.CoalesceOrEmpty(e.gone[i.ID].at, now))
}

// complete adds those that the listing has lost.
func (e *ended) complete(listing []cloud.Instance, now time.Time) []cloud.Instance {
	lost := lo.OmitByKeys(e.gone, lo.Map(listing, func(i cloud.Instance, _ int) string { return i.ID }))
	return slices.Concat(listing, lo.MapToSlice(lost, func(_ string, d dated[cloud.Instance]) cloud.Instance { return sinceEnd(d, now) }))
}

// sinceEnd returns an instance that has ended and is no longer listed, as it must be by now.
func sinceEnd(d dated[cloud.Instance], now time.Time) cloud.Instance {
	if now.Sub(d.at) > shutdownTime {
		d.value.State = cloud.Terminated
	}
	return d.value
}

// traceMissing asks by ID after the new instances that a listing lacks. If EC2 does not
// answer, the listing stands as it is.
func (p *Pool) traceMissing(ctx context.Context, listing []cloud.Instance) {
	missing := p.memory.noteListing(listing)
	if len(missing) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	found, _ := p.shared.clients().Cloud.Lookup(ctx, lo.Keys(missing))
	for _, i := range found {
		if known := missing[i.ID]; i.State.Gone() {
			known.State, known.Death = i.State, i.Death
			p.memory.noteEnd(known)
		}
	}
}
