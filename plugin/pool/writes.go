package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

const (
	// listingLag is the longest that EC2's listings are expected to trail a write.
	listingLag = 5 * time.Minute
	// tagLag is shorter, as a tag written twice is harmless, and one that another
	// copy of the plugin overwrote must not stay hidden.
	tagLag = time.Minute
	// terminatedLife is a little more than EC2 lists a terminated instance for.
	terminatedLife = 90 * time.Minute
	// shutdownTime is how long an instance that is no longer listed is taken to shut down.
	shutdownTime = 2 * time.Minute
	// resendWindow is how long a launch whose outcome is unknown is sent again.
	resendWindow = 2 * time.Minute
)

// writes are our recent changes to EC2, whose reads lag them.
type writes struct {
	requests   []request
	launched   map[string]dated[cloud.Instance]
	terminated map[string]dated[cloud.Instance]
	tagged     map[string]dated[cloud.Tags]
	recorded   map[string]dated[cloud.Removal]
}

// request is a launch that was sent, and may have started instances.
type request struct {
	cloud.Launch
	first, last time.Time
}

type dated[T any] struct {
	value T
	at    time.Time
}

func put[T any](m *map[string]dated[T], id string, value T, at time.Time) {
	if *m == nil {
		*m = map[string]dated[T]{}
	}
	(*m)[id] = dated[T]{value, at}
}

func expire[T any](m map[string]dated[T], before time.Time) {
	maps.DeleteFunc(m, func(_ string, d dated[T]) bool { return d.at.Before(before) })
}

// sending counts a launch as made, until settle says what became of it.
func (w *writes) sending(launch cloud.Launch, now time.Time) {
	if i := slices.IndexFunc(w.requests, func(r request) bool { return r.ID == launch.ID }); i >= 0 {
		w.requests[i].last = now
		return
	}
	w.requests = append(w.requests, request{Launch: launch, first: now, last: now})
}

func (w *writes) settle(launchID string) {
	w.requests = slices.DeleteFunc(w.requests, func(r request) bool { return r.ID == launchID })
}

// giveUp forgets, and returns, the launches whose instances would show by now.
func (w *writes) giveUp(now time.Time) (lost []request) {
	lost, w.requests = lo.FilterReject(w.requests, func(r request, _ int) bool { return now.Sub(r.last) > listingLag })
	return lost
}

func (w *writes) started(instances []cloud.Instance, now time.Time) {
	for _, instance := range instances {
		if _, known := w.launched[instance.ID]; !known {
			instance.Launched = now
			put(&w.launched, instance.ID, instance, now)
		}
	}
}

// overlay returns a listing as it will be once EC2 has caught up, sorted by ID,
// and the IDs that it had to add.
func (w *writes) overlay(listing []cloud.Instance, now time.Time) ([]cloud.Instance, map[string]bool) {
	expire(w.launched, now.Add(-listingLag))
	expire(w.terminated, now.Add(-terminatedLife))
	expire(w.recorded, now.Add(-listingLag))
	expire(w.tagged, now.Add(-tagLag))

	all, unlisted := slices.Clone(listing), map[string]bool{}
	for id := range w.launched {
		unlisted[id] = true
	}
	for i := range all {
		w.catchUp(&all[i])
		delete(unlisted, all[i].ID)
	}
	for id := range unlisted {
		all = append(all, w.launched[id].value)
	}
	for _, instance := range w.unconfirmed(all) {
		all, unlisted[instance.ID] = append(all, instance), true
	}
	// A terminated instance can lose its tags, and so drop out of the listing.
	listed := lo.KeyBy(all, func(i cloud.Instance) string { return i.ID })
	for id, ended := range w.terminated {
		if _, ok := listed[id]; !ok && now.Sub(ended.at) < endedLife {
			all = append(all, sinceEnd(ended, now))
		}
	}
	for i := range all {
		if _, ours := w.terminated[all[i].ID]; ours && !all[i].State.Gone() {
			all[i].State = cloud.ShuttingDown
		}
	}
	slices.SortFunc(all, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return all, unlisted
}

// terminations returns when we terminated each instance.
func (w *writes) terminations() map[string]time.Time {
	return lo.MapValues(w.terminated, func(d dated[cloud.Instance], _ string) time.Time { return d.at })
}

// catchUp adds our writes to a listed instance. It also keeps what the listing
// says of a recent launch, which the next listing may leave out again.
func (w *writes) catchUp(instance *cloud.Instance) {
	if written, ok := w.tagged[instance.ID]; ok {
		instance.Tags = instance.Tags.With(written.value...)
	}
	if written, ok := w.recorded[instance.ID]; ok && written.value.Supersedes(instance.Tags.Removal()) {
		instance.Tags = instance.Tags.With(written.value.Tag())
	}
	recent, ok := w.launched[instance.ID]
	if !ok {
		for _, r := range w.requests {
			if r.ID == instance.Tags.Get(cloud.TagLaunch) {
				recent, ok = dated[cloud.Instance]{cloud.Instance{Source: r.Source}, r.last}, true
			}
		}
	}
	if ok {
		instance.Source = cmp.Or(instance.Source, recent.value.Source)
		put(&w.launched, instance.ID, *instance, recent.at)
	}
}

// unconfirmed makes up the instances that unsettled launches may have started,
// beyond those that are known. Counting them is what prevents a second launch.
func (w *writes) unconfirmed(known []cloud.Instance) []cloud.Instance {
	var made []cloud.Instance
	for _, r := range slices.Clone(w.requests) {
		missing := r.Count
		for _, instance := range known {
			if instance.Tags.Get(cloud.TagLaunch) == r.ID {
				missing--
			}
		}
		if missing <= 0 {
			w.settle(r.ID)
		}
		for n := range missing {
			made = append(made, cloud.Instance{
				ID: fmt.Sprintf("launch-%s-%d", r.ID, n), Zone: r.Zone, Subnet: r.Subnet, Type: r.Types[0], Market: r.Market,
				State: cloud.Requested, Launched: r.first, Source: r.Source, Tags: r.Tags,
			})
		}
	}
	return made
}
