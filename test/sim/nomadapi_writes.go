package sim

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

func (c nomadAPI) Cordon(ctx context.Context, id string) error {
	return c.writeNode(ctx, "cordon", id, func(n *node) error {
		if !n.eligible {
			return nil
		}
		i := n.instance
		c.tell("%s cordons %s", c.process, i.ID)
		c.judgeOwnership("cordons", i)
		if c.grouped && (i.State.Gone() || !i.hookWaitBegan.IsZero()) {
			c.seen["cordon of a member that ends"]++
			c.setEligible(n, false, c.process)
			return nil
		}
		if !i.Tags.Removal().Open() {
			c.breaks(survivesCrash, i.ID, "%s cordons %s, which has no tag to say so", c.process, i.ID)
		}
		c.judgePause("cordons", i)
		n.cordoned = true
		c.setEligible(n, false, c.process)
		c.interfere(n, c.dice("interfere", id), 40*time.Second)
		return nil
	})
}

var errNoNode = errors.New("node not found")

func (c nomadAPI) writeNode(ctx context.Context, op, id string, apply func(*node) error) error {
	return c.write(ctx, call{op, id, nomadDown}, func() error {
		n := c.node(id)
		if n != nil {
			return apply(n)
		}
		return errNoNode
	})
}

func (c nomadAPI) Drain(ctx context.Context, id string, timeout time.Duration, marker nomad.Marker) error {
	return c.writeNode(ctx, "drain", id, func(n *node) error {
		c.tell("%s drains %s within %s (%s %s)", c.process, n.instance.ID, timeout, marker.Reason, marker.Undone)
		c.judgeDrain(n, timeout, marker)
		c.startDrain(n, timeout, marker.IgnoreSystemJobs, marker.Meta(), c.process)
		c.interfere(n, c.dice("interfere", id), 40*time.Second)
		d := c.dice("outage", id)
		if d.chance(c.outage) && c.agentsBack.IsZero() {
			c.after(d.between(0, 20*time.Second), func() { c.stopAgents(d) })
		}
		return nil
	})
}

func (c nomadAPI) CancelDrain(ctx context.Context, id string, marker nomad.Marker) error {
	return c.writeNode(ctx, "cancel", id, func(n *node) error {
		if n.draining() {
			c.tell("%s cancels the drain of %s (%s)", c.process, n.instance.ID, marker.Undone)
			c.judgeUndoing(n, marker.Cordoned)
			c.endDrain(n, nomad.DrainCanceled, marker.Meta(), c.process)
		}
		return nil
	})
}

func (c nomadAPI) MarkEligible(ctx context.Context, id string) error {
	return c.writeNode(ctx, "restore", id, func(n *node) error {
		if n.draining() {
			return errors.New("can not set node's scheduling eligibility to eligible while it is draining")
		}
		if !n.eligible {
			c.tell("%s makes %s eligible", c.process, n.instance.ID)
			c.judgeUndoing(n, false)
			c.setEligible(n, true, c.process)
		}
		return nil
	})
}

func (c nomadAPI) Purge(ctx context.Context, id string) error {
	err := c.writeNode(ctx, "purge", id, func(n *node) error {
		c.tell("%s purges %s", c.process, n.instance.ID)
		c.judgePurge(n)
		c.purge(n)
		return nil
	})
	if errors.Is(err, errNoNode) {
		return nil
	}
	return err
}

// SetMeta needs the client, whose new meta reaches the servers some seconds later.
func (c nomadAPI) SetMeta(ctx context.Context, id, key, text string) error {
	return c.writeNode(ctx, "set meta", id, func(n *node) error {
		if !n.instance.reachable() {
			return errNoAnswer
		}
		c.tell("%s records %q on %s", c.process, text, n.instance.ID)
		c.judgeOwnership("sets the meta of", n.instance)
		c.seen["record in a node's meta"]++
		if key == nomad.RemovalMeta && text == "" && n.instance.standby != "" {
			c.judgeRelease(n.instance)
		}
		if key == nomad.RemovalMeta {
			// The judge finds a removal's record in the tags, which the plugin is never shown in a group.
			c.setTags(n.instance, n.instance.Tags.With(cloud.Tag{Key: cloud.TagRemoval, Value: text}))
		}
		n.lastMetaWrite = act{c.process, c.now}
		n.clientMeta = lo.Assign(n.clientMeta, map[string]string{key: text})
		c.after(c.dice("meta", id).between(time.Second, 10*time.Second), func() {
			n.meta = n.clientMeta
			n.view = nil
		})
		return nil
	})
}
