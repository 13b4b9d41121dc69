package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const (
	// restFactor keeps the search for protectors to a twentieth of the servers' time.
	// The search is costly, because the servers test every allocation.
	restFactor = 20
	// freeSearch is taken off each pause between searches, so a search that takes
	// under a twentieth of freeSearch is never put off.
	freeSearch = 2 * time.Second
)

// maxUntested is how many IDs fit into a URL beside mayProtect.
const maxUntested = maxIDs / 2

// mayProtect is a filter for the allocations whose own job may keep their node. Nomad tests
// the job that each allocation carries, so one request speaks for thousands of dispatched jobs.
//
// Each name in a filter is looked up by reflection for each row, so the tests that seldom pass come first.
// The time to parse a filter doubles with each level of brackets, so the filter has as few as it can.
var mayProtect = strings.Join([]string{
	setsProtection("Job.Meta"),
	fmt.Sprintf(`(any Job.TaskGroups as g { %s or %s or %s })`,
		setsProtection("g.Meta"), writesHostVolume, bindsHostPath),
	awaitsItsDisk,
}, " or ")

const (
	writesHostVolume = `(any g.Volumes as _, v { v.Type != "csi" and v.ReadOnly == false and Job.Type == "service" })`

	// bindsHostPath tests only the keys of a driver's config. Their values may be of any type, and
	// a value that a filter cannot test fails the whole request.
	bindsHostPath = `(any g.Tasks as t { any t.Config as key, _ ` +
		`{ key matches "^(volumes|mounts?)$" and Job.Type == "service" } })`

	awaitsItsDisk = `ClientStatus == "failed" and DesiredStatus == "run" and FollowupEvalID != "" and ` +
		`NextAllocation == "" and (any Job.TaskGroups as g { g.EphemeralDisk.Migrate == true })`
)

// setsProtection returns a filter for the allocations that have not ended, and whose given meta protects the node.
func setsProtection(meta string) string {
	return fmt.Sprintf("%[2]q in %[1]s and %[1]s.%[2]s not matches `%[3]s` and %[4]s",
		meta, nomad.ProtectedMeta, clearNo, notEnded)
}

// protectorList is the last search for protectors.
type protectorList struct {
	found *nomad.Protectors
	began time.Time
	took  time.Duration
	// nodesIndex is the index of the list of nodes before the search. Every client's report on
	// an allocation moves that index.
	nodesIndex uint64
}

// allocVersion is an allocation, at one version of its job. A job that is purged and run again
// repeats its version numbers, so the job's ID would not do.
type allocVersion struct {
	namespace, id string
	version       uint64
}

// Protectors returns the allocations whose own job may keep their node. A caller that will act on the
// answer passes a maxAge of 0. Any other caller may get a reading that began up to maxAge ago: either if
// the last list of nodes shows no change since then, or if the search is too costly to repeat yet.
func (v *View) Protectors(ctx context.Context, maxAge time.Duration) (*nomad.Protectors, error) {
	if err := takeTurn(ctx, v.protectorsTurn, "allocations"); err != nil {
		return nil, err
	}
	defer v.protectorsTurn.Release(1)

	last := v.protectors
	next := protectorList{began: time.Now(), nodesIndex: v.nodesIndex.Load()}
	age := time.Since(last.began)
	unchanged := last.nodesIndex == next.nodesIndex
	tooSoon := age < restFactor*last.took-freeSearch
	if age < maxAge && (unchanged || tooSoon) && len(last.found.Unread) == 0 {
		return last.found, nil
	}

	rows, err := v.allocsWhere(ctx, mayProtect, parts{})
	// A token that may read no namespace sees no protector. Work.Hidden reports that.
	if err != nil && !errors.Is(err, errNoNamespace) {
		return nil, err
	}
	next.took = time.Since(next.began)
	return v.keepProtectors(ctx, next, rows)
}

// keepProtectors describes the rows that a search found, and caches the result. The caller holds protectorsTurn.
func (v *View) keepProtectors(ctx context.Context, next protectorList, rows []allocRow) (*nomad.Protectors, error) {
	next.found = v.describeProtectors(ctx, rows)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	v.protectors = next
	return next.found, nil
}

// verdict is whether an allocation that had not ended passed mayProtect.
// It holds for as long as the allocation keeps its job version.
type verdict struct {
	version  uint64
	protects bool
}

// protectorsAmong is Protectors for allocations that have just been listed. It asks Nomad
// to test only those that are new or updated, and those that have ended.
func (v *View) protectorsAmong(ctx context.Context, listed []allocRow) (*nomad.Protectors, error) {
	if err := takeTurn(ctx, v.protectorsTurn, "allocations"); err != nil {
		return nil, err
	}
	defer v.protectorsTurn.Release(1)
	next := protectorList{began: time.Now(), took: v.protectors.took, nodesIndex: v.nodesIndex.Load()}

	var untested []string
	var known []allocRow
	for _, row := range listed {
		last, tested := v.verdicts[row.ID]
		if !tested || last.version != row.JobVersion {
			untested = append(untested, row.ID)
		} else if last.protects {
			known = append(known, row)
		}
	}
	found, err := v.allocsWhere(ctx, protectorsFilter(untested), parts{})
	if err != nil {
		return nil, err
	}
	rows := merge(found, known)

	v.verdicts = make(map[string]verdict, len(listed))
	protecting := lo.Keyify(lo.Map(rows, func(row allocRow, _ int) string { return row.ID }))
	for _, row := range listed {
		v.verdicts[row.ID] = verdict{row.JobVersion, lo.HasKey(protecting, row.ID)}
	}
	return v.keepProtectors(ctx, next, rows)
}

// protectorsFilter narrows mayProtect to the untested allocations and the ended ones, if the IDs fit in a URL.
func protectorsFilter(untested []string) string {
	switch {
	case len(untested) > maxUntested:
		return mayProtect
	case len(untested) == 0:
		return fmt.Sprintf("%s and (%s)", ended, mayProtect)
	}
	return fmt.Sprintf("(%s or %s) and (%s)", oneOf("ID", untested), ended, mayProtect)
}

// describeProtectors reads why each row may keep its node. It reads each version of a job once.
//
// Every row has passed mayProtect with its own job. So one child of a parent job may show that a task group
// is protected in all its siblings. A sibling never shows that a group is unprotected: the row's own job is read.
func (f *fetcher) describeProtectors(ctx context.Context, rows []allocRow) *nomad.Protectors {
	found := &nomad.Protectors{OnNode: map[string][]*nomad.Alloc{}, Unread: map[string]string{}}
	add := func(row allocRow, group *ownGroup) {
		found.OnNode[row.Node] = append(found.OnNode[row.Node], group.describe(row))
	}

	children, own := lo.FilterReject(rows, func(row allocRow, _ int) bool {
		return row.JobType.RunsToCompletion() && row.Group.Job.Parent() != row.Group.Job
	})
	ofFamily, familyKeys := f.readGroupsOnce(ctx, children, nomad.JobID.Parent)
	for i, row := range children {
		group := ofFamily[i].value
		if group != nil && group.protected {
			add(row, group)
		} else {
			own = append(own, row)
		}
	}

	ofJob, jobKeys := f.readGroupsOnce(ctx, own, func(id nomad.JobID) nomad.JobID { return id })
	for i, row := range own {
		got := ofJob[i]
		switch {
		case got.err != nil:
			found.Unread[row.Node] = fmt.Sprintf("job %s cannot be read: %s", row.Group.Job, got.err)
		case got.value != nil && got.value.mayKeepNode(row):
			add(row, got.value)
		}
	}
	f.protecting.keep(slices.Concat(familyKeys, jobKeys))
	return found
}

// readGroupsOnce returns each row's task group, and the allocations that it read. Rows that share
// a job and a version are read through the newest of them, which is the last that Nomad collects.
func (f *fetcher) readGroupsOnce(
	ctx context.Context, rows []allocRow, jobOf func(nomad.JobID) nomad.JobID,
) ([]fetched[*ownGroup], []allocVersion) {
	versionOf := func(row allocRow) jobVersion { return jobVersion{jobOf(row.Group.Job), row.JobVersion} }
	newest := map[jobVersion]allocRow{}
	for _, row := range rows {
		if row.createIndex >= newest[versionOf(row)].createIndex {
			newest[versionOf(row)] = row
		}
	}
	versions := lo.Keys(newest)
	keys := lo.Map(versions, func(version jobVersion, _ int) allocVersion {
		return allocVersion{version.job.Namespace, newest[version].ID, version.version}
	})

	fetch := func(ctx context.Context, key allocVersion) (ownGroups, error) {
		wire, err := f.jobOfAlloc(ctx, key.namespace, key.id)
		return wire.ownGroups(), err
	}
	read := f.protecting.get(ctx, keys, newSource(f.fetchSlots, always, fetch))
	byVersion := byKey(versions, read)
	groups := lo.Map(rows, func(row allocRow, _ int) fetched[*ownGroup] {
		got := byVersion[versionOf(row)]
		return fetched[*ownGroup]{got.value[row.Group.Name], got.err}
	})
	return groups, keys
}
