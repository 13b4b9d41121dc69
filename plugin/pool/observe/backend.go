package observe

import (
	"context"
	"fmt"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/spec"
)

// readBackend reads the listing, and beside it the other parts. It fails only if the listing cannot be read.
func (o *Observer) readBackend(ctx context.Context, s spec.Spec, f roster.Freshness) (backend.Fill, error) {
	b := backend.Of(s)
	parts := b.Parts()
	var results []reading[backend.Fill]
	var reads conc.WaitGroup
	reads.Go(func() {
		sideBySide := iter.Mapper[backend.Part, reading[backend.Fill]]{MaxGoroutines: len(parts)}
		results = sideBySide.Map(parts, func(part *backend.Part) reading[backend.Fill] {
			return o.shared.readPart(ctx, *part, f)
		})
	})
	listing, err := o.list(ctx, b, f)
	reads.Wait()

	return func(seen *roster.Observation) {
		seen.Fault = ""
		seen.ASG = nil
		listing(seen)
		for i, result := range results {
			if result.value != nil {
				result.value(seen)
			}
			if result.err != nil {
				parts[i].Fail(seen, result.err)
			}
		}
	}, err
}

// readPart reads a part through the cache that all pools share.
func (s *Shared) readPart(ctx context.Context, part backend.Part, f roster.Freshness) reading[backend.Fill] {
	notBefore := f.Settings
	wait := briefWait
	if part.FreshAsListing {
		notBefore = f.Listing
	} else if f.AwaitSettings {
		wait = readTimeout
	}
	if part.Once {
		notBefore = time.Time{}
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return s.parts.of(part.Name).get(ctx, s.tasks, notBefore, s.bind(part))
}

// bind returns a part's read in the form that a cache takes.
func (s *Shared) bind(part backend.Part) func(context.Context) (backend.Fill, error) {
	return func(ctx context.Context) (backend.Fill, error) { return part.Read(ctx, s.clients()) }
}

// list reads the pool's instances, or takes the last listing if f allows that.
func (o *Observer) list(ctx context.Context, b backend.Backend, f roster.Freshness) (backend.Fill, error) {
	part := b.Listing()
	read := o.listing.last()
	// The last listing can serve, since the memory adds what the pool has written after it.
	if f.LastListing && read.value != nil {
		read.err = nil
	} else {
		read = o.listing.get(ctx, o.shared.tasks, f.Listing, o.shared.bind(part))
	}
	if read.err != nil {
		return nil, fmt.Errorf("list %s: %w", part.Name, read.err)
	}
	came := time.Now()
	return func(seen *roster.Observation) {
		read.value(seen)
		seen.ListedAt = read.readAt
		seen.ListingCame = came
	}, nil
}

// relist replaces a listing that has grown old while another read was slow.
func (o *Observer) relist(ctx context.Context, s spec.Spec, seen *roster.Observation) error {
	fill, err := o.list(ctx, backend.Of(s), roster.Freshness{Listing: time.Now()})
	if err != nil {
		return err
	}
	o.accept(ctx, seen, fill, true)
	seen.Asked.Listed = time.Now()
	return nil
}

// traceMissing looks up by ID the new instances that a listing lacks, once for each listing.
// If EC2 does not answer, the listing stands as it is.
func (o *Observer) traceMissing(ctx context.Context, seen roster.Observation) {
	missing := o.journal.Memory().Untraced(seen.Instances, time.Now())
	if len(missing) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	o.lookups.get(ctx, o.shared.tasks, seen.ListedAt, func(ctx context.Context) (struct{}, error) {
		o.lookUp(ctx, missing)
		return struct{}{}, nil
	})
}

// lookUp asks EC2 about instances by ID, and records the answer in the memory. It ignores a failure.
func (o *Observer) lookUp(ctx context.Context, ids []string) {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	found, err := o.shared.clients().Cloud.Lookup(ctx, ids)
	if err == nil {
		o.journal.Record(memory.LookedUp{IDs: ids, Found: found})
	}
}
