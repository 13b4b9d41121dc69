package plan

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// A pass reads as little as it can, and more for as long as its plan asks for it.
const (
	// ListingLife is how old a listing may be for a pass that writes nothing. It is longer than the agent's default
	// interval, so that such passes reuse the listings of Status.
	ListingLife = 15 * time.Second
	// SettingsLife is how long the template, the subnets and a target group's settings are taken to be unchanged.
	SettingsLife = time.Minute
	// SharedReadLife is how old a reading may be for another pool to reuse it. Pools that tick together then read once.
	SharedReadLife = time.Second
)

// FirstNeeds returns what a round of a pass reads before its first plan. count is that of the pool's last plan.
func FirstNeeds(s spec.Spec, goal Goal, asked roster.Asked, count int, now time.Time) roster.Needs {
	needs := roster.Needs{Nodes: true, TargetsSince: now.Add(-SharedReadLife), Work: asked.Work || s.DryRun}
	switch {
	case !asked.Listed.IsZero():
		// A pass reads the settings once, so that every zone gets one template version.
	case goal.NoticesOnly:
		// A notice cannot wait, so it uses the last listing and any earlier read of a load balancer.
		needs.Backend = &roster.Freshness{LastListing: true, Settings: now.Add(-SettingsLife)}
		needs.TargetsSince = time.Time{}
	case goal.Scale || s.DryRun:
		needs.Backend = forWrites(goal, count, now)
	default:
		needs.Backend = &roster.Freshness{Listing: now.Add(-ListingLife)}
	}
	return needs
}

func forWrites(goal Goal, count int, now time.Time) *roster.Freshness {
	fresh := &roster.Freshness{Listing: now, AwaitSettings: goal.Count > count, ForWrites: true}
	// Only a pass that may launch reads the template and the subnets again.
	if !goal.FinishesOnly() {
		fresh.Settings = now
	}
	return fresh
}

// nextNeeds are asked in order, and the first that needs anything is read.
var nextNeeds = []func(*roster.Roster, *Plan) roster.Needs{
	rateLimit,
	workOfSomeNodes,
	lookups,
	descriptions,
	allWork,
	ownListing,
	turnToDeregister,
	terminationChecks,
	earlierDenials,
}

// addNeeds completes the plan's Wants, and chooses the Needs that are read next.
func addNeeds(pool *roster.Roster, p *Plan, undescribed []string) {
	if pool.Backend.AsksEC2 {
		p.Wants.Types = lo.Union(undescribed, unsized(pool, p))
	}
	failing := pool.FailingVersion
	if failing != nil && !failing.Read && pool.Spec.ReplaceDrifted && pool.Backend.ChoosesLaunches {
		p.Wants.Versions = append(p.Wants.Versions, failing.Serving.Source)
	}
	p.Wants.Lookups = pool.NeedLookup
	p.Wants.Protection = unconfirmedProtection(pool, p.Steps)
	if len(p.Repeats) > 0 {
		return
	}

	for _, next := range nextNeeds {
		p.Needs = next(pool, p)
		if p.Needs.Any() {
			return
		}
	}
	p.WorkNext = mayReadAllWork(pool, p)
	p.Partial = p.Partial || p.WorkNext
}

// unsized returns the types that max_vcpus has to count, and that EC2 has not described.
func unsized(pool *roster.Roster, p *Plan) []string {
	if pool.Spec.MaxVCPUs == 0 {
		return nil
	}
	types := lo.UniqMap(pool.Members, func(m *roster.Member, _ int) string { return m.Instance.Type })
	return lo.Filter(lo.Union(types, p.Menu.Types()), func(name string, _ int) bool {
		_, known := pool.TypeNamed(name)
		return !known && name != ""
	})
}

// rateLimit pauses the pass until the pool may launch again.
func rateLimit(pool *roster.Roster, p *Plan) roster.Needs {
	if len(p.Launches) == 0 || !pool.Now.Before(pool.Launches.NotBefore) {
		return roster.Needs{}
	}
	return roster.Needs{Pause: pool.Launches.NotBefore.Sub(pool.Now)}
}

// workOfSomeNodes asks for the work on single nodes. The read is hurried if a scale-out or a notice waits for it.
func workOfSomeNodes(pool *roster.Roster, p *Plan) roster.Needs {
	if pool.Asked.WorkOn {
		return roster.Needs{}
	}
	noticeWaits := slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.TakenByAWS && s.State != roster.Leaving })
	return roster.Needs{WorkOn: p.Wants.WorkOn, Hurried: len(p.Launches) > 0 || p.growing() || noticeWaits}
}

// lookups asks EC2 about two kinds of instance by ID: those outside the pool whose cordon may be the plugin's, and
// those that this pass has just launched. EC2 answers a repeated token with the instances of the earlier launch, which
// may have ended since.
func lookups(pool *roster.Roster, p *Plan) (needs roster.Needs) {
	if pool.Asked.Lookups {
		return needs
	}
	for _, m := range pool.Members {
		justStarted := pool.Started[m.ID()] && pool.Unlisted[m.ID()] && !m.Instance.Launched.Before(pool.Began)
		if justStarted && pool.MayMeetOldAnswers() && pool.LookedUp[m.ID()].At.IsZero() {
			needs.Lookups = append(needs.Lookups, m.ID())
		}
	}
	if !p.Goal.NoticesOnly && !p.Goal.Scale {
		needs.Lookups = append(needs.Lookups, p.Wants.Lookups...)
	}
	return needs
}

// descriptions asks for the sizes of types only when there is work to fit on them.
func descriptions(pool *roster.Roster, p *Plan) roster.Needs {
	if pool.Asked.Descriptions {
		return roster.Needs{}
	}
	needs := roster.Needs{Versions: p.Wants.Versions}
	if !p.Goal.NoticesOnly && (pool.Work != nil || pool.Answer != nil || pool.Spec.MaxVCPUs > 0) {
		needs.Types = p.Wants.Types
	}
	return needs
}

// allWork asks for the whole cluster's work. That read is slow, so any writes that do not need it are made first.
func allWork(pool *roster.Roster, p *Plan) roster.Needs {
	if !mayReadAllWork(pool, p) || len(p.Launches) > 0 || slices.ContainsFunc(p.Steps, (*Step).Writes) {
		return roster.Needs{}
	}
	needs := readAgain(pool, p)
	needs.Work = true
	return needs
}

// mayReadAllWork reports whether this pass is to read the whole cluster's work for the plan.
// A notice leaves that read to upkeep. So does a scale-out, even one that upkeep has just made needless.
func mayReadAllWork(pool *roster.Roster, p *Plan) bool {
	return p.Wants.Work && !pool.Asked.Work && !p.Goal.SkipsClusterWork && !p.growing() && !p.Goal.NoticesOnly
}

func (p *Plan) growing() bool { return p.Goal.Scale && (p.Goal.Count > p.Count || p.Goal.GrowOnly) }

// ownListing makes sure that a plan which writes rests on a recent listing from its own pass.
func ownListing(pool *roster.Roster, p *Plan) roster.Needs {
	listed := pool.Asked.Listed
	switch {
	case !p.Changes() || p.Goal.NoticesOnly:
		return roster.Needs{}
	case listed.IsZero():
		return readAgain(pool, p)
	default:
		return roster.Needs{Relist: pool.Now.Sub(listed) > ListingLife}
	}
}

func readAgain(pool *roster.Roster, p *Plan) roster.Needs {
	needs := roster.Needs{Nodes: true, TargetsSince: pool.Now.Add(-SharedReadLife), Work: pool.Asked.Work}
	if pool.Asked.Listed.IsZero() {
		needs.Backend = forWrites(p.Goal, p.Count, pool.Now)
	}
	return needs
}

// turnToDeregister asks for the pool's turn, during which no other pool takes a target out of a target group.
// The plan is then made again. An instance that EC2 is taking waits for no turn.
func turnToDeregister(pool *roster.Roster, p *Plan) roster.Needs {
	deregisters := slices.ContainsFunc(p.Steps, func(s *Step) bool {
		leavesByChoice := len(s.Leave) > 0 && !s.TakenByAWS && s.State != roster.Gone
		entersStandby := s.standby != nil && s.standby.Enter
		return leavesByChoice || entersStandby
	})
	return roster.Needs{Turn: deregisters && !pool.Asked.Turn && !p.growing() && !p.Goal.NoticesOnly}
}

// terminationChecks ask EC2 whether it would terminate the instances that the plan begins to remove or replace.
func terminationChecks(pool *roster.Roster, p *Plan) roster.Needs {
	needs := roster.Needs{DryRuns: untried(pool, p, (*Step).needsDryRun)}
	if !p.Goal.NoticesOnly {
		needs.Protection = lo.Reject(p.Wants.Protection, func(id string, _ int) bool {
			return pool.Asked.Protection[id]
		})
	}
	return needs
}

// earlierDenials repeats the dry runs that EC2 denied earlier, if any dry run of this pass has succeeded. The role may
// have got its permission back, and passing those members over would leave the zones uneven.
func earlierDenials(pool *roster.Roster, p *Plan) roster.Needs {
	if !slices.Contains(lo.Values(pool.Asked.DryRuns), nil) {
		return roster.Needs{}
	}
	denied := func(s *Step) bool { return s.PassedOver && s.Reason == reason.TerminateDenied }
	return roster.Needs{DryRuns: untried(pool, p, denied)}
}

// untried returns the chosen instances that have had no dry run in this pass.
func untried(pool *roster.Roster, p *Plan, chosen func(*Step) bool) []string {
	if !pool.Backend.AsksEC2 {
		return nil
	}
	return lo.FilterMap(p.Steps, func(s *Step, _ int) (string, bool) {
		return s.ID(), chosen(s) && !lo.HasKey(pool.Asked.DryRuns, s.ID())
	})
}
