package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"aws-ec2/scaleutils/nomad"
)

// Each of these troubles affects one read only.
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
	p.visit(func() { err = p.failsDuring(t) })
	if err != nil {
		select {
		case <-time.After(hang):
		case <-ctx.Done():
		}
	}
	return err
}

// stub returns what Nomad's list of nodes says of one node.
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

// seesThePool reports whether the process could list both instances and nodes all through the last span.
func (p *process) seesThePool(span time.Duration) bool {
	return p.since(p.born) > span && p.since(p.lastFault) > span &&
		!p.troubledWithin(span, ec2Down, listingFails, volumesUnlisted, nomadDown, otherCluster)
}

// watchedFor reports whether a live process has seen the pool all through the last span.
func (w *world) watchedFor(span time.Duration) bool {
	return slices.ContainsFunc(w.processes, func(p *process) bool { return !p.dead && p.seesThePool(span) })
}
