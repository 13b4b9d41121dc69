package plan

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// lowestFreeOrdinal returns the lowest ordinal for which isFree is true.
func lowestFreeOrdinal(l *ledger) int {
	for number := 0; ; number++ {
		if isFree(l, number) {
			return number
		}
	}
}

// isFree reports whether no instance counts for an ordinal, and the plan launches none for it.
func isFree(l *ledger, number int) bool {
	launched := slices.ContainsFunc(l.plan.Launches, func(launch *Launch) bool {
		dealt, has := launch.Tags.Ordinal()
		return has && dealt == number
	})
	o := l.pool.Ordinals.Numbered(number)
	return !launched && (o == nil || l.holder(o.Slot) == nil)
}

// placeOrdinal is Placer.Place for an instance of a stateful pool. If the ordinal has a volume, the instance goes to
// that volume's zone.
func placeOrdinal(
	l *ledger, placer *placement.Placer, number int, request placement.Request,
) (*cloud.Launch, placement.Obstacle) {
	o := lo.FromPtrOr(l.pool.Ordinals.Numbered(number), roster.Ordinal{Number: number})
	tags := ordinalTags(l.pool, number)
	zone := ""
	switch {
	case o.Volume != nil && o.Volume.Used():
		zone = o.Volume.Zone
		tags = append(tags, cloud.Tag{Key: cloud.TagVolume, Value: o.Volume.ID})
	case o.Volume != nil:
		zone = o.Volume.Zone
	case o.VolumeFault.Reason == reason.VolumeGone && o.Lost.ID != "":
		// EC2 forgets an instance that has ended, so a new one has to carry the record of the loss.
		zone = o.Lost.Zone
		tags = append(tags, cloud.Tag{Key: cloud.TagVolume, Value: o.Lost.Tags.Get(cloud.TagVolume)})
	case o.VolumeFault.Set():
		return nil, placement.Obstacle{Note: o.VolumeFault}
	}
	if zone != "" {
		request.Zones = []string{zone}
		request.AllowsClosedZones = true
	}
	if zone != "" && !l.pool.HasZone(zone) {
		stuck := reason.VolumeStuck.Note("the volume of ordinal %d is in %s; add a subnet there to aws_subnet_ids",
			number, zone)
		return nil, placement.Obstacle{Note: stuck}
	}

	launch, obstacle := placer.Place(request)
	if launch == nil {
		if zone != "" {
			obstacle.Detail += "; the volume of ordinal " + strconv.Itoa(number) + " can be used only in " + zone
		}
		return nil, obstacle
	}
	own := *launch
	own.Tags = own.Tags.With(tags...)
	return &own, obstacle
}

// chooseForOrdinal is chooseSuccessor in a stateful pool. The work on m's data volume waits for
// the successor. Its other work needs a place meanwhile.
func chooseForOrdinal(
	l *ledger, placer *placement.Placer, m *roster.Member, request placement.Request, goesAnyway bool,
) (*cloud.Launch, reason.Note) {
	number := lowestFreeOrdinal(l)
	if m.Ordinal != nil {
		number = m.Ordinal.Number
	}
	first, obstacle := placeOrdinal(l, placer, number, request)
	if first == nil || m.Node == nil || !l.pool.Spec.FitCheck {
		return first, obstacle.Note
	}
	launch, _ := placeOrdinal(l, placer, number, request.Only(hasRoomFor(l, placer, m)))
	switch {
	case goesAnyway || m.State == roster.Broken:
		return cmp.Or(launch, first), reason.Note{}
	case launch == nil:
		return nil, reason.NoRoom.Note("its work is too large for a new %s", first.Offer().Type)
	case !m.HasVolume():
		return launch, reason.Note{}
	}
	noPlace := reservedRoom(l).Remove(m.Node.ID, replacementTerms(l, m))
	if misfit := demand.NoteOfObstacle(noPlace); misfit.Set() {
		return nil, misfit
	}
	return launch, reason.Note{}
}

// confirmOtherMembers has the other members' nodes read again, just before one is taken down by choice.
func confirmOtherMembers(pool *roster.Roster, s *Step) (ops []op.Op) {
	begins := s.Action == removal.Drain || s.Action == removal.Deregister
	if !begins || !s.HasVolume() || s.TakenByAWS || !s.Step.Cause().NeedsSuccessor {
		return nil
	}
	for _, o := range pool.Ordinals {
		if o.User != nil && o.User != s.Member && o.Down == "" {
			ops = append(ops, op.ConfirmNode{Node: o.User.Node})
		}
	}
	return ops
}

// provenPlacer returns the placer to use for an ordinal, which may be nil. Once the policy's template version has
// failed, that placer launches the version which last served.
func provenPlacer(l *ledger, placer *placement.Placer, o *roster.Ordinal) (*placement.Placer, reason.Note) {
	if !barredFromPolicyVersion(l.pool, o) {
		return placer, reason.Note{}
	}
	failed := l.pool.Ordinals.FailedOn(l.pool.Template.Source)
	served := l.pool.Ordinals.Proven(cmp.Or(o, failed))
	if served == (cloud.Source{}) || served == l.pool.Template.Source {
		served = l.pool.Ordinals.Proven(failed)
	}
	template, read := l.pool.TemplateOf(served)
	if !read {
		l.plan.Wants.Versions = append(l.plan.Wants.Versions, served)
		return nil, reason.CannotLaunch.Note("template version %d, which last served, has not been read; "+
			"if it was deleted, publish it again as a new version", served.Version)
	}
	return placement.ForVersion(l.pool, template), reason.Note{}
}

// barredFromPolicyVersion reports whether an ordinal may not get the policy's template version, because that version
// has failed on a member. Another ordinal whose data has already served on the version keeps it, since an older version
// may be unable to read that data. The ordinal may be nil.
func barredFromPolicyVersion(pool *roster.Roster, o *roster.Ordinal) bool {
	failed := pool.Ordinals.FailedOn(pool.Template.Source)
	return failed != nil && (o == nil || o == failed || o.Served() != pool.Template.Source)
}

// rolloutStopped says that the policy's template version has failed on a member, so that no other gets it.
func rolloutStopped(pool *roster.Roster) reason.Note {
	o := pool.Ordinals.FailedOn(pool.Template.Source)
	if o == nil {
		return reason.Note{}
	}
	return reason.RolloutStopped.Note("ordinal %d did not get healthy on %s, so the rollout stops; "+
		"publish another version, or delete the tag %s of %s to try this one again",
		o.Number, pool.Template.Title(), cloud.TagFailed, o.Volume.ID)
}

// addOrdinals is add for a stateful pool, which grows by its lowest free ordinal.
func (g growth) addOrdinals(short func() bool, request placement.Request, why reason.Note) placement.Obstacle {
	for short() {
		obstacle := g.addOrdinal(lowestFreeOrdinal(g.ledger), request, why)
		if obstacle.Set() {
			return obstacle
		}
	}
	return placement.Obstacle{}
}

// addOrdinal takes back the drain of an ordinal's member, or else launches an instance for it.
func (g growth) addOrdinal(number int, request placement.Request, why reason.Note) placement.Obstacle {
	l := g.ledger
	o := l.pool.Ordinals.Numbered(number)
	if o != nil && o.User != nil && canTakeBack(l, o.User) {
		g.restore(o.User, why)
		return placement.Obstacle{}
	}
	placer, unread := provenPlacer(l, g.placer, o)
	if unread.Set() {
		return placement.Obstacle{Note: unread, Deliberate: true}
	}
	request.Zones = l.tally.EmptiestFirst(request.Zones)
	request.Tally = l.tally
	request.OnDemand = l.onDemand
	request.Budget = l.budget
	launch, obstacle := placeOrdinal(l, placer, number, request)
	if launch == nil {
		return obstacle
	}
	return g.launch(*launch, why)
}

// fillGaps gives an instance to each ordinal that has data and no instance, if a higher ordinal is in the count.
func (g growth) fillGaps() {
	l := g.ledger
	_, highest, _ := lo.FindLastIndexOf(l.pool.Ordinals, func(o *roster.Ordinal) bool {
		return l.holder(o.Slot) != nil
	})
	for _, o := range l.pool.Ordinals[:highest+1] {
		if !o.HasData() || !isFree(l, o.Number) {
			continue
		}
		why := reason.Repair.Note("ordinal %d has lost its instance", o.Number)
		obstacle := g.addOrdinal(o.Number, placement.Request{Zones: l.pool.Zones, RetriesRefused: true}, why)
		if obstacle.Set() && obstacle.Note != o.VolumeFault {
			l.plan.warn(obstacle.Reason.Note("ordinal %d has no instance: %s", o.Number, obstacle.Detail))
		}
	}
}

// resumeOrdinals goes on after a scale-out has stopped at one ordinal. Higher ordinals that have data need not wait.
func (g growth) resumeOrdinals(count int) {
	l := g.ledger
	for _, o := range l.pool.Ordinals {
		if o.Number < count && l.tally.Total() < count && o.HasData() && isFree(l, o.Number) {
			why := reason.ScaleOut.Note("ordinal %d is one of the %d asked for", o.Number, count)
			g.addOrdinal(o.Number, placement.Request{Zones: l.pool.Zones, RetriesRefused: true}, why)
		}
	}
}

// ordinalDemand returns what the work needs of a stateful pool: a member for each ordinal up to the highest that a job
// asks for. A pool without a node cannot tell which jobs are its own, so it goes by the waiting work in general.
func ordinalDemand(l *ledger, general demand.Demand) demand.Demand {
	pool := l.pool
	groups := pool.DataGroups
	if pool.First(func(m *roster.Member) bool { return m.Node != nil }) == nil {
		groups = lo.Map(general.Waiting, func(w demand.Waiting, _ int) nomad.TaskGroupID { return w.Group })
	}
	needed := 0
	var why reason.Note
	for _, id := range groups {
		members := 1 + roster.HighestDataIndex(lo.FromPtr(pool.Work.Group(id)))
		if members > needed {
			needed = members
			why = reason.WaitingWork.Note("job %s asks for the data volumes of %s",
				id.Job, words.Plural(members, "member"))
		}
	}
	count := l.tally.Total()
	return demand.Demand{
		Needs:   slices.Repeat([]demand.Need{{Note: why}}, max(needed-count, 0)),
		Slack:   max(count-needed, 0),
		Unknown: general.Unknown,
	}
}
