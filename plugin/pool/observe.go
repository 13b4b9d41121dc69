package pool

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// briefWait is how long something waits for a read that it can do without.
const briefWait = 2 * time.Second

// freshness says how new the readings of EC2 must be.
type freshness struct {
	// listing and settings are the earliest that the reads of the instances, and of the
	// template and the subnets, may have begun.
	listing, settings time.Time
	// launching is true if the settings are worth waiting for.
	launching bool
}

// observeEC2 fills in EC2's part of a snapshot. Only the listing is essential, as part of a
// pool must never pass for the whole. Without the rest, launches stop and nothing else.
func (p *Pool) observeEC2(ctx context.Context, s spec.Spec, f freshness, seen *roster.Snapshot) (err error) {
	var reads conc.WaitGroup
	reads.Go(func() { p.observeSettings(ctx, s, f, seen) })
	seen.Instances, err = p.list(ctx, s, f.listing)
	reads.Wait()
	p.observeVersions(ctx, s, seen)
	return err
}

// observeVersions reads those that a rollout may have to fall back on. A version never changes.
func (p *Pool) observeVersions(ctx context.Context, s spec.Spec, seen *roster.Snapshot) {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	versions := lo.FilterMap(seen.Instances, func(i cloud.Instance, _ int) (int64, bool) {
		return i.Source.Version, s.ReplaceDrifted && seen.Fault == "" && i.State == cloud.Running && i.Source.Template == seen.Template.Template && i.Source != seen.Template.Source
	})
	seen.Versions = lo.FilterMap(lo.Uniq(versions), func(version int64, _ int) (cloud.Template, bool) {
		t, err := p.template(ctx, seen.Template.Template, strconv.FormatInt(version, 10), time.Time{})
		return t, err == nil
	})
}

func (p *Pool) template(ctx context.Context, idOrName, version string, notBefore time.Time) (cloud.Template, error) {
	return p.shared.templates.of(idOrName+" "+version).get(ctx, p.shared, notBefore, func(ctx context.Context) (cloud.Template, error) {
		return p.shared.clients().Cloud.Template(ctx, idOrName, version)
	})
}

func (p *Pool) list(ctx context.Context, s spec.Spec, notBefore time.Time) ([]cloud.Instance, error) {
	instances, err := p.instances.get(ctx, p.shared, notBefore, func(ctx context.Context) ([]cloud.Instance, error) {
		listing, err := p.shared.clients().Cloud.Instances(ctx, s.Pool)
		if err == nil {
			p.traceMissing(ctx, listing)
		}
		return listing, err
	})
	if err != nil {
		return nil, fmt.Errorf("list the pool's instances: %w", err)
	}
	return instances, nil
}

func (p *Pool) observeSettings(ctx context.Context, s spec.Spec, f freshness, seen *roster.Snapshot) {
	ctx, cancel := context.WithTimeout(ctx, lo.Ternary(f.launching, passTimeout, briefWait))
	defer cancel()
	shared, subnets := p.shared, strings.Join(s.Subnets, ",")
	var templateErr, subnetErr error
	var reads conc.WaitGroup
	reads.Go(func() { seen.Template, templateErr = p.template(ctx, s.Template, s.Version, f.settings) })
	seen.Subnets, subnetErr = shared.subnets.of(subnets).get(ctx, shared, f.settings, func(ctx context.Context) ([]cloud.Subnet, error) {
		return shared.clients().Cloud.Subnets(ctx, s.Subnets)
	})
	reads.Wait()
	seen.TemplateUnread = templateErr != nil && seen.Template.Template == "" && cloud.AsError(templateErr).Class != cloud.Configuration
	seen.Fault = strings.Join(lo.Compact([]string{
		asFault(templateErr, "aws_launch_template = %q, aws_launch_template_version = %q", s.Template, s.Version),
		asFault(subnetErr, "aws_subnet_ids = %q", subnets),
	}), "; ")
}

// asFault says why the value of a key is of no use, or returns "".
func asFault(err error, format string, values ...any) string {
	if err == nil {
		return ""
	}
	if cause := cloud.AsError(err); cause.Class == cloud.Configuration {
		return fmt.Sprintf(format, values...) + ": " + strings.TrimSuffix(cause.Error(), ".") + "; name one that exists in this account and region"
	}
	return fmt.Sprintf(format, values...) + " cannot be read: " + err.Error()
}

// snapshot adds what the pool remembers to what it has seen.
func (p *Pool) snapshot(seen *roster.Snapshot, began time.Time) *roster.Snapshot {
	snap := *seen
	snap.Now, snap.Began, snap.AgentAlloc = time.Now(), began, p.shared.agentAlloc
	snap.Notices, snap.NoticesUnread = p.shared.notices.of(p)
	snap.InstanceTypes, snap.Neighbours = p.shared.types.known(), p.shared.arrivals.ofOthers(p, snap.Now)
	snap.Prices = p.shared.prices.known()
	p.memory.recall(&snap)
	return &snap
}
