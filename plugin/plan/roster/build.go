package roster

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/zones"
)

// builder holds the steps that change a roster. Nothing else does.
type builder struct{ *Roster }

// New builds the roster of a pool. It changes neither argument.
func New(s spec.Spec, snap *Snapshot) *Roster {
	nodeOf := scaleutils.NodesByInstance(snap.Nodes, snap.Instances)
	snap = withMetaRecords(snap, nodeOf)
	snap = withHookNotices(snap, nodeOf)
	snap = withOrders(s, snap, nodeOf)
	launches := launchesOf(snap)
	snap = withImages(s, snap, launches.Refusals)
	r := &Roster{Snapshot: snap, Spec: s, nodeOf: nodeOf}

	b := builder{r}
	r.Backend = b.backendOf(snap.ASG)
	b.findImpairments()
	ordinalFinder(b).findOrdinals()
	b.findMembers()
	b.findDeparted()
	b.findReleasedCordons()
	b.findTargets()
	b.findFailedZones()
	slots := mergeSlots(r.Members, slotsOf(r.Members))
	b.findZones(slots)
	b.findWork()
	b.findProtections()
	b.findStrayNodes()
	b.findSharedNodes()
	b.findNotices()
	ordinalJudge(b).judgeOrdinals()
	b.findTriggers()
	// Some triggers follow from the tally, and a forced one hands a slot to the successor.
	countSlots(r, slots)

	r.Launches = launches
	r.Launches.IDs = launchIDsOf(r)
	r.History = HistoryOf(r, r.Template)
	r.Backoffs = newBackoffs(r)
	r.FailingVersion = findFailingVersion(r)
	return r
}

// findZones counts the slots by zone, and says which zones the pool has.
func (r builder) findZones(slots []*Slot) {
	countSlots(r.Roster, slots)
	r.Zones = cloud.ZonesOf(r.Subnets)
	if len(r.Zones) == 0 {
		// While the subnets cannot be read, no zone counts as dropped from the policy.
		r.Zones = lo.Without(slices.Sorted(maps.Keys(r.Tally)), zones.Undecided)
	}
}

// countSlots counts each slot in the zone of its holder.
func countSlots(r *Roster, slots []*Slot) {
	r.Tally = zones.Tally{}
	r.OnDemand = zones.Tally{}
	for _, slot := range slots {
		holder := slot.Holder((*Member).Fate)
		if holder == nil {
			continue
		}
		r.Tally[holder.Zone()]++
		if holder.Instance.Market == cloud.OnDemand {
			r.OnDemand[holder.Zone()]++
		}
	}
	n := r.Unlaunched()
	if n != 0 {
		r.Tally[zones.Undecided] = n
	}
}
