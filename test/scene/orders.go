package scene

import (
	"cmp"
	"slices"
	"strings"

	"aws-ec2/cloud"
)

// setForOrders has the verbs for an operator's orders. They come after every node, and after the group.
func (s *Scene) setForOrders(verb string, args []string, w options) {
	switch verb {
	case "orders": // orders ID,ID|template|group|memory [given=AGO] [paused=AGO] [until=AGO] [retry=AGO] [cluster=]
		for holder := range strings.SplitSeq(args[0], ",") {
			s.giveOrders(holder, s.ordersIn(w))
		}
	case "release": // release ID
		s.tagInstance(args[0], cloud.Retirement{Release: true}.Tags()...)
	case "retiring": // retiring ID[:force][:release]...
		group := s.Snapshot.ASG
		group.OwnTags = group.OwnTags.With(cloud.Tag{Key: cloud.TagRetiring, Value: strings.Join(args, " ")})
	}
}

func (s *Scene) ordersIn(w options) cloud.Orders {
	orders := cloud.Orders{Given: s.ago(cmp.Or(w["given"], w["retry"], w["paused"])), Cluster: w["cluster"]}
	if w.has("paused") {
		orders.Paused = s.ago(w["paused"])
	}
	if w.has("until") {
		orders.Until = s.ago(w["until"])
	}
	if w.has("retry") {
		orders.Retry = s.ago(w["retry"])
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
	all := s.Snapshot.Instances
	i := &all[slices.IndexFunc(all, func(i cloud.Instance) bool { return i.ID == id })]
	i.Tags = i.Tags.With(tags...)
}
