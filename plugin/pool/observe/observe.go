// Package observe reads what a plan needs. It owns every cache, and is handed no client that can write.
//
// It may import backend, background, client, journal, spec, the planner's packages, cloud and scaleutils.
// It never imports apply.
package observe

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/pool/background"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/pool/journal"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// Shared holds the readings that the pools of one process have in common.
type Shared struct {
	clients func() client.Readers
	tasks   *background.Tasks
	log     *journal.Log
	self    roster.Self

	parts              caches[backend.Fill]
	servers            caches[nomad.Servers]
	jobs               caches[*nomad.Job]
	versions           caches[cloud.Template]
	versionsWithImages caches[cloud.Template]
	targetGroups       caches[cloud.TargetGroup]
	targets            caches[[]cloud.Target]
	standbyDenied      caches[bool]
	// work and outline are the metric's readings of the cluster.
	work, outline cache[clusterWork]

	types                      catalog[string, cloud.InstanceType]
	spotPrices, onDemandPrices catalog[cloud.Offer, float64]
	currency                   atomic.Pointer[string]
	notices                    *noticeWatch

	// warmUp has the cluster read once, so that the first scale-in finds its nodes and
	// jobs cached. warm is true once that is done.
	warmUp func()
	warm   atomic.Bool
}

// NewShared returns empty caches.
func NewShared(clients func() client.Readers, tasks *background.Tasks, log *journal.Log, self roster.Self) *Shared {
	s := &Shared{clients: clients, tasks: tasks, log: log, self: self}
	s.notices = newNoticeWatch(clients, tasks, log)
	s.warmUp = sync.OnceFunc(func() { tasks.Go(s.fillClusterCaches) })
	return s
}

// Observer reads for one pool. It is safe for concurrent use.
type Observer struct {
	// Noticed has a value when EC2 has a new notice for one of the pool's instances.
	Noticed chan struct{}

	shared  *Shared
	journal *journal.Journal
	// onlooker is true if the observer reads for an operator's question. It then leaves the watch for notices as it is.
	onlooker bool

	listing cache[backend.Fill]
	// lookups and protectors hold no value, since their results go into the memory. They only pace and share the reads.
	lookups, protectors cache[struct{}]
	// nodeList and nodes are Status's readings, without and with each node's details.
	nodeList, nodes cache[[]*nomad.Node]
	// ran is the metric's reading of what ran on the pool's idle nodes.
	ran cache[*nomad.Work]
}

// New returns an observer that tells the journal what it sees.
func New(shared *Shared, j *journal.Journal) *Observer {
	return &Observer{Noticed: make(chan struct{}, 1), shared: shared, journal: j}
}

// ForPreview returns an observer that sees the same notices, and tells another journal what it reads.
func (o *Observer) ForPreview(j *journal.Journal) *Observer {
	return &Observer{Noticed: o.Noticed, shared: o.shared, journal: j, onlooker: true}
}

// Snapshot adds to an observation what the process has read for all pools, and what is remembered.
func (o *Observer) Snapshot(s spec.Spec, seen roster.Observation, began time.Time) *roster.Snapshot {
	shared := o.shared
	seen.Self = shared.self
	seen.Notices, seen.NoticesUnread = shared.notices.of(o.Noticed)
	seen.InstanceTypes = shared.types.known()
	seen.Prices = shared.prices()
	seen.Versions = shared.versionsFor(s).values()
	snap := o.journal.View(seen, s.Owner())
	snap.Began = began
	return snap
}

// Read adds what a plan needs to a pass's observation. began is when the pass began. Read fails only if
// ctx ends, or if the instances or the nodes cannot be read. Any other fault is noted in the observation.
func (o *Observer) Read(
	ctx context.Context, s spec.Spec, seen roster.Observation, needs roster.Needs, began time.Time,
) (roster.Observation, error) {
	if needs.Nodes || needs.Backend != nil {
		if err := o.readPool(ctx, s, &seen, needs); err != nil {
			return seen, err
		}
	}
	if needs.Relist {
		if err := o.relist(ctx, s, &seen); err != nil {
			return seen, err
		}
	}
	if len(needs.WorkOn) > 0 {
		o.readWorkOn(ctx, s, &seen, needs)
	}
	if len(needs.Lookups) > 0 {
		seen.Asked.Lookups = true
		o.lookUp(ctx, needs.Lookups)
	}
	if len(needs.Types)+len(needs.Versions) > 0 {
		seen.Asked.Descriptions = true
		o.Describe(ctx, s, needs)
	}
	o.askAboutTerminating(ctx, &seen.Asked, needs, began)
	return seen, ctx.Err()
}

// readPool reads AWS and Nomad side by side.
func (o *Observer) readPool(ctx context.Context, s spec.Spec, seen *roster.Observation, needs roster.Needs) error {
	var fill backend.Fill
	var cluster clusterReading
	var backendErr error
	var reads conc.WaitGroup
	if needs.Backend != nil {
		reads.Go(func() { fill, backendErr = o.readBackend(ctx, s, *needs.Backend) })
	}
	if needs.Nodes {
		reads.Go(func() { seen.TargetGroups = o.shared.readTargetGroups(ctx, s.TargetGroups, needs.TargetsSince) })
		reads.Go(func() { o.shared.readServers(ctx, s, lo.FromPtr(needs.Backend).Settings, seen) })
		reads.Go(func() { seen.SpareJobs = o.shared.readSpareJobs(ctx, s, time.Now().Add(-plan.SettingsLife)) })
		cluster = o.readCluster(ctx, needs.Work)
	}
	reads.Wait()
	if err := cmp.Or(backendErr, cluster.err); err != nil {
		return err
	}

	if needs.Nodes {
		seen.Nodes = cluster.nodes
		seen.Work = cluster.work
		seen.WorkFault = cluster.workFault
		seen.Asked.Work = needs.Work
		// The fields below belonged to the earlier reading of the nodes.
		seen.Protectors = nil
		seen.Jobs = nil
		seen.Asked.WorkOn = false
		seen.Asked.Lookups = false
	}
	if needs.Backend != nil {
		o.accept(ctx, seen, fill, !needs.Backend.LastListing)
		if needs.Backend.ForWrites {
			seen.Asked.Listed = seen.ListingCame
		}
	}
	if needs.Nodes {
		o.shared.readAttached(ctx, seen, needs.TargetsSince)
	}
	if cluster.work != nil {
		read := o.finishProtectors(ctx, s, cluster.protectors, *seen, 0)
		seen.Protectors = read.Protectors
		seen.Jobs = read.Jobs
	}
	return nil
}

// accept puts a reading of the back end into an observation, and into the memory.
// With trace, it also looks up the new instances that the listing lacks.
func (o *Observer) accept(ctx context.Context, seen *roster.Observation, fill backend.Fill, trace bool) {
	fill(seen)
	o.journal.Record(memory.Observed{Observation: *seen})
	if trace {
		o.traceMissing(ctx, *seen)
	}
}

// Failing reports whether the last read of the notices failed, and whether that of the prices did.
func (s *Shared) Failing() (notices, prices bool) {
	return s.notices.failing(), s.spotPrices.failing() || s.onDemandPrices.failing()
}
