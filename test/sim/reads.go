package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool"
	"aws-ec2/scaleutils/nomad"
)

// These troubles strike one read, and leave the others well.
const (
	templateUnread trouble = "the template cannot be read"
	subnetsHang    trouble = "reads of the subnets hang"
	eventsHang     trouble = "reads of scheduled events hang"
	listingSlow    trouble = "EC2 is slow to list the pool"
	allocsHang     trouble = "the list of all allocations hangs"

	// slowListing outlasts a Status at the default interval.
	slowListing = 8 * time.Second
	// hang is how long a client waits for an answer that does not come.
	hang = 75 * time.Second

	unreadable = "Nomad cannot read "
)

func nodeUnread(n *node) trouble { return trouble(unreadable + n.id) }
func jobUnread(j *job) trouble   { return trouble(unreadable + j.id.Name) }

func (w *world) failsDuring(t trouble) error {
	if w.suffers(t) {
		return errNoAnswer
	}
	return nil
}

func (p *process) hangDuring(ctx context.Context, t trouble) (err error) {
	if p.visit(func() { err = p.failsDuring(t) }); err != nil {
		select {
		case <-time.After(hang):
		case <-ctx.Done():
		}
	}
	return err
}

// stub returns what the list of nodes says of one.
func stub(n *nomad.Node, attributes map[string]string) *nomad.Node {
	drain := n.Drain
	drain.Deadline = time.Time{}
	return &nomad.Node{
		ID:          n.ID,
		Name:        n.Name,
		Datacenter:  n.Datacenter,
		Class:       n.Class,
		Pool:        n.Pool,
		CreateIndex: n.CreateIndex,
		Status:      n.Status,
		StatusSince: time.Now(),
		Eligible:    n.Eligible,
		Drain:       drain,
		Attributes:  attributes,
		Unread:      errNoAnswer.Error(),
	}
}

// troubledWithin reports whether any of the troubles has been felt in the last span.
func (w *world) troubledWithin(span time.Duration, troubles ...trouble) bool {
	return slices.ContainsFunc(troubles, func(t trouble) bool { return w.since(w.troubles[t].until) < span })
}

// partlyBlindWithin reports whether a node or a job has been unreadable in the last span.
func (w *world) partlyBlindWithin(span time.Duration) bool {
	for t := range w.troubles {
		if strings.HasPrefix(string(t), unreadable) && w.troubledWithin(span, t) {
			return true
		}
	}
	return false
}

// seesThePool reports whether both lists have answered the process all through the last span.
func (p *process) seesThePool(span time.Duration) bool {
	return p.since(p.born) > span && p.since(p.lastFault) > span &&
		!p.troubledWithin(span, ec2Down, listingFails, volumesUnlisted, nomadDown, otherCluster)
}

// judgeCounting asks for a count whatever else fails or is slow.
func (p *process) judgeCounting(s pool.Status) {
	if s.Plan != nil {
		p.lastCount = p.now
	} else if p.seesThePool(2*p.interval+2*slowListing) && p.since(p.lastCount) > p.interval*5/2 {
		p.breaks(failsAlone, "", "%s has no count: %s", p, s.Why)
	}
	for _, t := range []trouble{templateUnread, subnetsHang, listingSlow, allocsHang} {
		if s.Ready && p.hasSuffered(t, time.Minute) {
			p.seen["ready while "+string(t)]++
		}
	}
}

// judgeGrowth is for each scale-out, which has no use for the cluster's work. It does need the
// subnets, and a read of those that has begun to hang goes on doing so.
func (p *process) judgeGrowth(began time.Time) {
	took := p.since(began)
	if took > hang*2/3 && p.slow == 0 && p.seesThePool(took+time.Minute) &&
		!p.troubledWithin(took, throttled, listingSlow) &&
		!p.troubledWithin(took+hang, subnetsHang) {
		p.breaks(failsAlone, "", "%s takes %s over a scale-out", p, took)
	}
}

// judgeReclaim is for a spot instance at the end of its notice.
func (w *world) judgeReclaim(i *instance) {
	const span = 5 * time.Minute
	n := i.node
	watching := slices.ContainsFunc(w.processes, func(p *process) bool { return !p.dead && p.seesThePool(span) })
	if !watching || i.notice == nil || n == nil || !i.ours() || i.State != cloud.Running ||
		w.since(i.Launched) < span ||
		w.since(i.handled) < span ||
		w.suffers(nodeUnread(n)) {
		return
	}
	unretried := slices.ContainsFunc(n.allocs, func(a *alloc) bool { return a.job.deployment != nil })
	changed := slices.ContainsFunc(n.changes, func(c change) bool { return w.since(c.at) < span })
	if w.seen["reclaim judged"]++; n.takesWork() && !unretried && !changed {
		w.breaks(failsAlone, i.ID, "EC2 takes %s, and its notice led to no drain", i.ID)
	}
}

// judgeUnread is for each new drain that the plugin chose.
func (p *process) judgeUnread(n *node) {
	for _, a := range n.allocs {
		if a.Wanted() && p.hasSuffered(jobUnread(a.job), longestAction) && p.since(a.Created) > longestAction {
			p.breaks(
				waitsIfBlind,
				n.instance.ID,
				"%s drains %s, although job %s cannot be read",
				p,
				n.instance.ID,
				a.job.id,
			)
		}
	}
}
