package memory

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

// answerLife outlasts the longest pass, and the time for which an answer bears on the next launch's ID.
const answerLife = roster.LaunchWindow + 5*time.Minute

// launches are the calls for instances. Neither list is ever changed in place.
type launches struct {
	unsettled []roster.SentLaunch
	answers   []roster.LaunchAnswer
}

// sent counts a launch as made, until an answer or a listing says what became of it.
func (l launches) sent(launch cloud.Launch, now time.Time) launches {
	l.unsettled = slices.Clone(l.unsettled)
	n := slices.IndexFunc(l.unsettled, func(s roster.SentLaunch) bool { return s.ID == launch.ID })
	if n >= 0 {
		l.unsettled[n].Last = now
	} else {
		l.unsettled = append(l.unsettled, roster.SentLaunch{Launch: launch, First: now, Last: now})
	}
	return l
}

func (l launches) answered(answer roster.LaunchAnswer) launches {
	l.answers = append(l.recentAnswers(answer.At), answer)
	if answer.Doubt() == nil {
		l.unsettled = lo.Reject(l.unsettled, func(s roster.SentLaunch, _ int) bool { return s.ID == answer.Launch.ID })
	}
	return l
}

func (l launches) recentAnswers(now time.Time) []roster.LaunchAnswer {
	return lo.Filter(l.answers, func(a roster.LaunchAnswer, _ int) bool { return within(a.At, answerLife, now) })
}

// settledBy forgets the launches all of whose instances have been seen, and those that were lost long ago.
func (l launches) settledBy(known instances, now time.Time) launches {
	l.answers = l.recentAnswers(now)
	l.unsettled = lo.Filter(l.unsettled, func(s roster.SentLaunch, _ int) bool {
		seen := lo.CountBy(lo.Values(known), func(i *instance) bool { return i.last.LaunchID() == s.ID })
		return seen < s.Count && within(s.Last, roster.ListingLag+answerLife, now)
	})
	return l
}

// show makes up the instances that unsettled launches may have started, beyond
// those that are known. Counting them is what prevents a second launch.
func (l launches) show(snap *roster.Snapshot) {
	snap.LaunchAnswers = l.answers
	for _, sent := range l.unsettled {
		seen := lo.CountBy(snap.Instances, func(i cloud.Instance) bool { return i.LaunchID() == sent.ID })
		if seen >= sent.Count {
			continue
		}
		snap.Unsettled = append(snap.Unsettled, sent)
		if sent.Lost(snap.Now) {
			continue
		}
		for n := range sent.Count - seen {
			placeholder := placeholderFor(sent, n)
			snap.Instances = append(snap.Instances, placeholder)
			snap.Unlisted[placeholder.ID] = true
		}
	}
}

// placeholderFor makes up the nth unseen instance of a launch.
func placeholderFor(sent roster.SentLaunch, n int) cloud.Instance {
	return cloud.Instance{
		ID:       fmt.Sprintf("launch-%s-%d", sent.ID, n),
		State:    cloud.Requested,
		Zone:     sent.Zone,
		Subnet:   sent.Subnet,
		Type:     sent.Types[0],
		Market:   sent.Market,
		Launched: sent.First,
		Source:   sent.Source,
		Tags:     sent.Tags,
	}
}
