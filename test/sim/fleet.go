package sim

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// fleet plays CreateFleet. It launches as much of a request as it can, and tries three types at most.
func (w *world) fleet(l cloud.Launch, by *process) cloud.Outcome {
	var out cloud.Outcome
	if l.LowestPrice || l.Market == cloud.Spot {
		price := func(t string) float64 { return w.priceOf(cloud.Offer{Zone: l.Zone, Type: t, Market: l.Market}) }
		byPrice := func(a, b string) int { return cmp.Compare(price(a), price(b)) }
		l.Types = slices.SortedStableFunc(slices.Values(l.Types), byPrice)
	}
	for _, instanceType := range l.Types[:min(3, len(l.Types))] {
		offer := cloud.Offer{Zone: l.Zone, Subnet: l.Subnet, Type: instanceType, Market: l.Market}
		wanted := l.Count - len(out.Instances)
		granted, cause := w.supply(offer, wanted)
		for range granted {
			i := w.launchOne(l, instanceType, by)
			out.Instances = append(out.Instances, i.Instance)
		}
		if granted == wanted {
			break
		}
		w.lastSetback = w.now
		out.Refusals = append(out.Refusals, cloud.Refuse(offer, cause))
	}
	return out
}

// launchOne starts one instance of a request. by is nil if the Auto Scaling group sent the request.
func (w *world) launchOne(l cloud.Launch, instanceType string, by *process) *instance {
	i := w.create(cloud.Instance{
		Zone:   zoneOf(l.Subnet),
		Subnet: l.Subnet,
		Type:   instanceType,
		Market: l.Market,
		Source: l.Source,
		Tags:   l.Tags,
	})
	i.launcher = by
	i.queuedAtLaunch = filter(w.jobs, w.queuedLately)
	w.start(i)
	w.tell("%v launches %s %s", lo.Ternary[any](by == nil, "the group", by), i.ID, l.Tags.Get(cloud.TagReplaces))
	return i
}

// supply returns how many of the wanted instances EC2 grants, and why it grants no more.
func (w *world) supply(o cloud.Offer, wanted int) (int, cloud.Error) {
	fewer := w.dice("supply", o.Subnet, o.Type).below(wanted)
	noCapacity := *ec2Error(cloud.Capacity, "InsufficientInstanceCapacity")
	switch {
	case w.suffers(throttled):
		return fewer, *errThrottled
	case w.suffers(overQuota):
		return 0, *ec2Error(cloud.Quota, "VcpuLimitExceeded")
	case w.suffers(subnetFull(o.Subnet)):
		return 0, *ec2Error(cloud.SubnetFull, "InsufficientFreeAddressesInSubnet")
	case w.suffers(zoneDown(o.Zone)):
		return 0, noCapacity
	case w.suffers(soldOut(o.Zone, o.Type)), w.suffers(soldOut(o.Zone, string(o.Market))):
		return fewer, noCapacity
	case w.dice("internal error", o.Subnet, o.Type).chance(w.failure):
		return fewer, *ec2Error(cloud.Unknown, "InternalError")
	}
	return wanted, cloud.Error{}
}
