package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// restFactor keeps the search for protectors, for which the servers look at every allocation,
// to a twentieth of their time. A search that takes under a twentieth of freeSearch is never put off.
const (
	restFactor = 20
	freeSearch = 2 * time.Second
)

// maxUntested is how many IDs fit into a URL beside mayProtect.
const maxUntested = maxIDs / 2

// mayProtect is a filter for the allocations whose own job may keep their node. Nomad tests
// the job that each allocation carries, so one request speaks for thousands of dispatched jobs.
//
// Each name in a filter is looked up by reflection for each row, so the tests that seldom pass come first.
// The time to parse a filter doubles with each level of brackets, so it has none that it can do without.
var mayProtect = strings.Join([]string{
	setsProtection("Job.Meta"),
	fmt.Sprintf(`(any Job.TaskGroups as g { %s or %s or %s })`, setsProtection("g.Meta"), writesHostVolume, bindsHostPath),
	awaitsItsDisk,
}, " or ")

const (
	writesHostVolume = `(any g.Volumes as _, v { v.Type != "csi" and v.ReadOnly == false and Job.Type == "service" })`

	// bindsHostPath tests only the keys of a driver's config. Their values may be of any type, and
	// one that a filter cannot test fails the whole request.
	bindsHostPath = `(any g.Tasks as t { any t.Config as key, _ { key matches "^(volumes|mounts?)$" and Job.Type == "service" } })`

	awaitsItsDisk = `ClientStatus == "failed" and DesiredStatus == "run" and FollowupEvalID != "" and ` +
		`NextAllocation == "" and (any Job.TaskGroups as g { g.EphemeralDisk.Migrate == true })`

	ended = `ClientStatus matches "^(complete|failed)$"`
)

func setsProtection(meta string) string {
	return fmt.Sprintf("%[2]q in %[1]s and %[1]s.%[2]s not matches `%[3]s` and %[4]s", meta, nomad.ProtectedMeta, clearNo, notEnded)
}

// protectorList is the last search for protectors.
type protectorList struct {
	found *nomad.Protectors
	began time.Time
	took  time.Duration
	// nodesIndex is that of the list of nodes before it. Every client's report on an allocation moves that index.
	nodesIndex uint64
}

// allocVersion is an allocation, at one version of its job. A job that is purged and run again
// repeats its version numbers, so the job's ID would not do.
type allocVersion struct {
	namespace, id string
	version       uint64
}

// Protectors returns the allocations whose own job may keep their node. A caller that will act on
// the answer passes 0. Any other may get a reading that began up to maxAge ago, if no client had
// reported a change by the last list of the nodes, or if the search is costly.
func (v *View) Protectors(ctx context.Context, maxAge time.Duration) (*nomad.Protectors, error) {
	if err := v.protectorsTurn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("nomad: wait for another read of the allocations: %w", err)
	}
	defer v.protectorsTurn.Release(1)

	last, next := v.protectors, protectorList{began: time.Now(), nodesIndex: v.nodesIndex.Load()}
	age := time.Since(last.began)
	unchanged := last.nodesIndex == next.nodesIndex
	resting := age < restFactor*last.took-freeSearch
	if age < maxAge && (unchanged || resting) && len(last.found.Unread) == 0 {
		return last.found, nil
	}

	rows, err := v.allocsWhere(ctx, mayProtect, parts{})
	// A token that may read no namespace sees no protector. Work says that it is blind.
	if err != nil && !errors.Is(err, errNoNamespace) {
		return nil, err
	}
	next.took = time.Since(next.began)
	return v.keepProtectors(ctx, next, rows)
}

// keepProtectors ends a search. It is called with protectorsTurn held.
func (v *View) keepProtectors(ctx context.Context, next protectorList, rows []allocRow) (*nomad.Protectors, error) {
	next.found = v.describeProtectors(ctx, rows)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	v.protectors = next
	return next.found, nil
}

// verdict is what a search found of an allocation that had not ended. It holds for as long as the allocation keeps its job version.
type verdict struct {
	version  uint64
	protects bool
}

// protectorsAmong is Protectors for allocations that have just been listed. It asks Nomad
// to test only those that are new or updated, and those that have ended.
func (v *View) protectorsAmong(ctx context.Context, listed []allocRow) (*nomad.Protectors, error) {
	if err := v.protectorsTurn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("nomad: wait for another read of the allocations: %w", err)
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

func protectorsFilter(untested []string) string {
	switch {
	case len(untested) > maxUntested:
		return mayProtect
	case len(untested) == 0:
		return fmt.Sprintf("%s and (%s)", ended, mayProtect)
	}
	return fmt.Sprintf("(%s or %s) and (%s)", oneOf("ID", untested), ended, mayProtect)
}

// describeProtectors reads each version of a job once. Nomad has vouched for every row by its own
// job, so one child may say which task group is protected for all of its siblings. It may never
// say that one is not.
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
		if group := ofFamily[i].value; group != nil && group.protected {
			add(row, group)
		} else {
			own = append(own, row)
		}
	}

	ofJob, jobKeys := f.readGroupsOnce(ctx, own, func(id nomad.JobID) nomad.JobID { return id })
	for i, row := range own {
		switch got := ofJob[i]; {
		case got.err != nil:
			found.Unread[row.Node] = fmt.Sprintf("job %s cannot be read: %s", row.Group.Job, got.err)
		case got.value != nil && got.value.mayKeepNode(row):
			add(row, got.value)
		}
	}
	f.protecting.keep(slices.Concat(familyKeys, jobKeys))
	return found
}

// readGroupsOnce returns each row's task group, and the allocations that it read. Rows that
// share a job and a version are read through the newest of them, which is the last to be collected.
func (f *fetcher) readGroupsOnce(ctx context.Context, rows []allocRow, jobOf func(nomad.JobID) nomad.JobID) ([]fetched[*ownGroup], []allocVersion) {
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

	type groups = map[string]*ownGroup
	read := f.protecting.get(ctx, keys, source[allocVersion, groups]{f.fetches, always[allocVersion, groups], func(ctx context.Context, key allocVersion) (groups, error) {
		wire, err := f.jobOfAlloc(ctx, key.namespace, key.id)
		return wire.ownGroups(), err
	}})
	byVersion := lo.SliceToMap(lo.Zip2(versions, read), lo.Tuple2[jobVersion, fetched[groups]].Unpack)
	return lo.Map(rows, func(row allocRow, _ int) fetched[*ownGroup] {
		got := byVersion[versionOf(row)]
		return fetched[*ownGroup]{got.value[row.Group.Name], got.err}
	}), keys
}

type jobStanding struct {
	nomad.JobStanding
	read time.Time
}

// standingLife is how long a job that nobody asks about is remembered.
const standingLife = 10 * time.Minute

// JobStandings says what has become of each job, as of up to maxAge ago.
func (f *fetcher) JobStandings(ctx context.Context, ids []nomad.JobID, maxAge time.Duration) map[nomad.JobID]nomad.JobStanding {
	current := func(_ nomad.JobID, s jobStanding) bool { return time.Since(s.read) < maxAge }
	read := f.standings.get(ctx, ids, source[nomad.JobID, jobStanding]{f.fetches, current, f.readStanding})
	f.standings.keep(append(f.standings.where(func(s jobStanding) bool { return time.Since(s.read) < standingLife }), ids...))

	standings := make(map[nomad.JobID]nomad.JobStanding, len(ids))
	for i, id := range ids {
		if read[i].err == nil {
			standings[id] = read[i].value.JobStanding
		}
	}
	return standings
}

func (c *connection) readStanding(ctx context.Context, id nomad.JobID) (jobStanding, error) {
	began := time.Now()
	if !hasPath(id) {
		return jobStanding{}, fmt.Errorf("nomad: no path leads to job %s", id)
	}
	wire, err := c.readJob(ctx, id, "")
	if nomad.NotFound(err) {
		return jobStanding{nomad.JobGone, began}, nil
	}
	return jobStanding{wire.standing(), began}, err
}

// SetMeta needs the node's client to be up. An empty value removes the key.
func (w *writer) SetMeta(ctx context.Context, nodeID, key, value string) error {
	return w.write(ctx, "set the meta of node "+nodeID, func(ctx context.Context) error {
		request := &api.NodeMetaApplyRequest{NodeID: nodeID, Meta: map[string]*string{key: lo.EmptyableToPtr(value)}}
		_, err := w.client.Nodes().Meta().Apply(request, new(api.QueryOptions).WithContext(ctx))
		return err
	})
}
