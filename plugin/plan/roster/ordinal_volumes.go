package roster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
)

// ordinalFinder matches volumes to ordinals.
type ordinalFinder struct{ *Roster }

// findOrdinals says which volume is each ordinal's.
func (r ordinalFinder) findOrdinals() {
	if !r.Spec.Stateful() {
		return
	}
	byNumber := map[int]*Ordinal{}
	ordinal := func(number int) *Ordinal {
		byNumber[number] = cmp.Or(byNumber[number], &Ordinal{Number: number})
		return byNumber[number]
	}
	for _, v := range r.Volumes {
		if number, has := v.Tags.Ordinal(); has {
			o := ordinal(number)
			o.Claims = append(o.Claims, v)
		}
	}
	oldestFirst := slices.SortedStableFunc(slices.Values(r.Instances), func(a, b cloud.Instance) int {
		return a.Launched.Compare(b.Launched)
	})
	for _, i := range oldestFirst {
		number, has := i.Tags.Ordinal()
		ours := r.Servers.AcceptsMark(i.Tags.Get(cloud.TagCluster)) || !r.Servers.Known() || r.nodeOf[i.ID] != nil
		if !has || !ours {
			continue
		}
		o := ordinal(number)
		id, tagged := i.Tags.Lookup(cloud.TagVolume)
		switch {
		case !tagged:
		case id == "":
			// A scale-in has let go of the volume, which an operator may then delete at will.
			o.Lost = cloud.Instance{}
		case !slices.ContainsFunc(r.Volumes, func(v cloud.Volume) bool { return v.ID == id }):
			o.Lost = i
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		r.Ordinals = append(r.Ordinals, byNumber[number])
	}
	for _, o := range r.Ordinals {
		r.chooseVolume(o)
	}
}

// chooseVolume picks an ordinal's volume among its claims, or says why none can be picked.
func (r ordinalFinder) chooseVolume(o *Ordinal) {
	used, blank := lo.FilterReject(o.Claims, func(v cloud.Volume, _ int) bool { return v.Used() })
	blank = slices.DeleteFunc(blank, func(v cloud.Volume) bool { return v.State == cloud.VolumeFailed })
	foreign, isForeign := lo.Find(o.Claims, r.isOtherClusters)
	switch {
	case isForeign:
		o.VolumeFault = reason.VolumeUnclear.Note(
			"the tag %s of %s, which claims ordinal %d, does not name this cluster; "+
				"give this pool another aws_pool_name, or delete that tag if the volume is this cluster's",
			cloud.TagCluster, foreign.ID, o.Number)
	case len(used) > 1:
		ids := lo.Map(used, func(v cloud.Volume, _ int) string { return v.ID })
		o.VolumeFault = reason.VolumeUnclear.Note(
			"%s each claim ordinal %d, and may hold data; take the tag %s off all but one",
			words.List(ids, " and "), o.Number, cloud.TagOrdinal)
	case len(used) == 1:
		o.Volume = &used[0]
		o.Lost = cloud.Instance{}
	case o.Lost.ID != "" || r.higherWasUsed(o):
		which := lo.Ternary(o.Lost.ID == "", "", " "+o.Lost.Tags.Get(cloud.TagVolume))
		o.VolumeFault = reason.VolumeGone.Note(
			"the volume%s of ordinal %d is gone; "+
				"restore it from a snapshot or make an empty one, and tag that %s=%s and %s=%d",
			which, o.Number, cloud.TagPool, r.Spec.Pool, cloud.TagOrdinal, o.Number)
	case len(blank) > 0:
		best := slices.MinFunc(blank, func(a, b cloud.Volume) int {
			return cmp.Or(
				TrueFirst(r.hasInstanceIn(o, a.Zone), r.hasInstanceIn(o, b.Zone)),
				a.Created.Compare(b.Created),
				cmp.Compare(a.ID, b.ID),
			)
		})
		o.Volume = &best
	}
}

func (r ordinalFinder) hasInstanceIn(o *Ordinal, zone string) bool {
	return slices.ContainsFunc(r.Instances, func(i cloud.Instance) bool {
		return i.Zone == zone && !i.State.Gone() && r.Ordinals.of(i) == o
	})
}

// isOtherClusters reports whether a volume has another cluster's mark. A volume that is attached to a node of this
// cluster is ours whatever its mark says, as after Nomad is restored from a snapshot.
func (r ordinalFinder) isOtherClusters(v cloud.Volume) bool {
	return !r.Servers.AcceptsMark(v.Tags.Get(cloud.TagCluster)) && r.nodeOf[v.Attachment.Instance] == nil
}

// higherWasUsed reports whether a higher ordinal has used a volume that the plugin made. If so, this ordinal
// once had a volume too. See LowerWithoutData.
func (r ordinalFinder) higherWasUsed(o *Ordinal) bool {
	return slices.ContainsFunc(r.Ordinals, func(higher *Ordinal) bool {
		return higher.Number > o.Number && slices.ContainsFunc(higher.Claims, func(v cloud.Volume) bool {
			_, madeByPlugin := v.Tags.Lookup(cloud.TagLaunch)
			return madeByPlugin && v.Used()
		})
	})
}
