package scene

import (
	"cmp"
	"strings"

	"aws-ec2/cloud"
)

// setForOrders has the verbs for an operator's orders. They come after every node, and after the group.
func (s *Scene) setForOrders(verb string, args []string, opts options) {
	switch verb {
	case "orders": // orders ID,ID|template|group|memory [given=AGO] [paused=AGO] [until=AGO] [retry=AGO] [cluster=]
		for holder := range strings.SplitSeq(args[0], ",") {
			s.giveOrders(holder, s.ordersIn(opts))
		}
	case "release": // release ID
		s.tagInstance(args[0], cloud.Retirement{Release: true}.Tags()...)
	case "retiring": // retiring ID[:force][:release]...
		group := s.Snapshot.ASG
		group.OwnTags = group.OwnTags.With(cloud.Tag{Key: cloud.TagRetiring, Value: strings.Join(args, " ")})
	}
}

func (s *Scene) ordersIn(opts options) cloud.Orders {
	orders := cloud.Orders{Given: s.ago(cmp.Or(opts["given"], opts["retry"], opts["paused"])), Cluster: opts["cluster"]}
	if opts.has("paused") {
		orders.Paused = s.ago(opts["paused"])
	}
	if opts.has("until") {
		orders.Until = s.ago(opts["until"])
	}
	if opts.has("retry") {
		orders.Retry = s.ago(opts["retry"])
	}
	return orders
}

func (s *Scene) giveOrders(holder string, orders cloud.Orders) {
	snap := &s.Snapshot
	switch holder {
	case "template":
		snap.Template.OwnTags = cloud.Tags{{Key: cloud.TemplateOrdersKey("web"), Value: orders.Tag().Value}}
	case "group":
		snap.ASG.OwnTags = snap.ASG.OwnTags.With(orders.Tag())
	case "memory":
		snap.Orders = orders
	default:
		s.tagInstance(holder, orders.Tag())
	}
}

func (s *Scene) tagInstance(id string, tags ...cloud.Tag) {
	i := s.instance(id)
	i.Tags = i.Tags.With(tags...)
}
