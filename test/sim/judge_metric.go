package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/reason"
)

// judgeAnswer checks that a metric which cannot see the work does not ask for fewer nodes.
func (p *process) judgeAnswer(count, needed int, metricErr error) {
	p.metricErr = metricErr
	if metricErr != nil {
		p.seen["metric in doubt"]++
		return
	}
	if needed != p.needed {
		p.tell("%s needs %d of %d", p, needed, count)
	}
	p.needed = needed
	for _, t := range []trouble{allocsUnread, allocsHang, namespaceHides} {
		if needed < count && p.hasSuffered(t, 2*longestAction) && len(p.counted()) == count {
			p.breaks(waitsIfBlind, "", "%s answers %d of %d while %s", p, needed, count, t)
		}
	}
	if needed < count && count >= p.policyMax && slices.ContainsFunc(p.waiting(), p.feasible) {
		p.seen["metric gives up idle nodes at max"]++
	}
}

// judgeLaunchForWork checks the launches of a calm in which all queued work is work that no node could run. Each such
// job may cost one instance for each back-off.
func (p *process) judgeLaunchForWork(i *instance, launched int) {
	p.seen["launch for waiting work"]++
	floors := p.spec.MinCount + p.spec.MinPerZone + p.spec.Spare.Number + len(p.spec.SpareFor)
	useful := slices.ContainsFunc(p.jobs, func(j *job) bool { return p.feasible(j) && p.queuedLately(j) })
	if useful || floors > 0 || p.since(p.began) < p.storm+recovery {
		return
	}
	p.seen["launch for work that cannot run"]++
	// Each job has a back-off of its own.
	wasted := filter(p.instances, func(other *instance) bool {
		scaleOut := other.launcher == p && !other.has(cloud.TagReplaces)
		inTheCalm := other.Launched.Sub(p.began) >= p.storm+recovery
		useless := !other.Launched.Before(p.usefulLaunchesEnd())
		return scaleOut && inTheCalm && useless && p.since(other.Launched) < leastBackoff
	})
	jobs := len(p.waiting())
	if max(len(wasted), launched) > jobs {
		p.breaks(servesWork, i.ID, "%s has launched %d within one back-off, for %d jobs that no node could run",
			p, len(wasted), jobs)
	}
}

// usefulLaunchesEnd returns the time after which no launch can have been an answer to feasible work.
func (w *world) usefulLaunchesEnd() (at time.Time) {
	for _, j := range filter(w.jobs, w.feasible) {
		at = lo.Latest(at, j.lastBlocked.Add(longestAction))
	}
	return at
}

// judgeWorkLeft checks that a settled pool has placed all feasible work, or has a true reason not to.
func (p *process) judgeWorkLeft(have int, reasons *plan.Plan) {
	if p.metricErr != nil {
		p.breaks(settles, "", "the metric of %s stays in doubt: %v", p, p.metricErr)
	}
	unjoined := slices.ContainsFunc(p.members(), func(i *instance) bool { return !i.joined })
	for _, j := range p.waiting() {
		said := slices.ContainsFunc(reasons.Metric.Waiting, func(w demand.Waiting) bool {
			return w.Group.Job == j.id && w.Detail != ""
		})
		switch {
		case !said:
			p.breaks(saysWhy, "", "job %s waits, and the plan command does not say so", j.id)
		case !p.feasible(j):
			p.seen["ends with work that no node could run"]++
		case have >= p.policyMax:
			p.seen["ends at max"]++
		case p.cannotGrow(p.holding(j)):
			p.seen["ends with work at a limit"]++
		case unjoined && p.scaleErr != nil && strings.Contains(p.scaleErr.Error(), string(reason.NotJoining)):
			p.seen["ends short"]++
		default:
			p.breaks(servesWork, "", "job %s waits for good, and the metric is %d of %d", j.id, p.needed, have)
		}
	}
	if have < p.policyMax && !unjoined && p.spec.MaxVCPUs == 0 && p.spec.MaxHourlyCost == 0 {
		p.judgeSpareLeft()
	}
	p.seen[lo.Ternary(have == 0, "ends at zero", "ends with all feasible work placed")]++
	if have > p.spec.MinCount && !p.spec.KeepsSpareRoom() && (!p.grouped || have < p.policyMax) {
		backingOff := p.seen["undoing"] > 0 && reasons.Metric.Count >= have
		p.judgeSurplus(lo.Ternary(backingOff, "the pool rests", "the metric keeps it"))
	}
}
