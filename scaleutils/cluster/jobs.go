package cluster

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// cachedJob is a job as it was last read. Listing jobs would need a right that the
// plugin can do without, so it learns of changes from allocations and
// evaluations: a new version of a job shows in one or the other.
type cachedJob struct {
	// job is nil if it was stopped or purged.
	job *nomad.Job
	// asOf is an index that Nomad had reached before the job was read.
	asOf uint64
}

// jobEvidence is what allocations and evaluations say of a job.
type jobEvidence struct {
	version uint64
	// newest is the ID of an allocation of that version, if there is one.
	newest string
	// since is an index from which the job has existed as it is, but for its
	// version. A job that is purged and run again starts at version 0.
	since uint64
	// exact is true if a node that is leaving runs it, so that no sibling may stand for it.
	exact bool
	// waits is true if it may have work without a place.
	waits bool
}

type evidenceByJob map[nomad.JobID]jobEvidence

// current reports whether a job is still as it was read.
func (e evidenceByJob) current(id nomad.JobID, c cachedJob) bool {
	return c.job != nil && c.job.Version >= e[id].version && c.asOf >= e[id].since
}

// readJobs reads the jobs that there is evidence of. One child of a parent stands for
// its siblings, of which there may be thousands.
func (f *fetcher) readJobs(ctx context.Context, r *reading) {
	evidence, index := gatherEvidence(r)
	if r.whole() {
		// A system job that has no node left will run on the next one. Only reading it shows that it still exists.
		for _, id := range f.jobs.where(func(c cachedJob) bool { return c.job != nil && c.job.Type == nomad.System }) {
			evidence[id] = lo.ValueOr(evidence, id, jobEvidence{since: math.MaxUint64})
		}
	}
	standIns := f.chooseStandIns(evidence)
	ids := lo.Uniq(lo.Values(standIns))
	if r.whole() {
		f.jobs.keep(ids)
	}
	r.addJobs(standIns, ids, f.jobs.get(ctx, ids, source[nomad.JobID, cachedJob]{f.fetches, evidence.current, func(ctx context.Context, id nomad.JobID) (cachedJob, error) {
		wire, err := f.readJob(ctx, id, evidence[id].newest)
		if nomad.NotFound(err) || err == nil && wire.Stop {
			return cachedJob{}, nil
		}
		return cachedJob{job: wire.job(id), asOf: index}, err
	}}))
}

// addJobs gives each job what was read of its stand-in.
func (r *reading) addJobs(standIns map[nomad.JobID]nomad.JobID, ids []nomad.JobID, read []fetched[cachedJob]) {
	byID := lo.SliceToMap(lo.Zip2(ids, read), lo.Tuple2[nomad.JobID, fetched[cachedJob]].Unpack)
	r.work.Jobs = make(map[nomad.JobID]*nomad.Job, len(standIns))
	for id, standIn := range standIns {
		switch got := byID[standIn]; {
		case got.err != nil:
			r.work.Unread[id] = got.err.Error()
		case got.value.job != nil && id == standIn:
			r.work.Jobs[id] = got.value.job
		case got.value.job != nil:
			r.work.Jobs[id] = new(*got.value.job)
			r.work.Jobs[id].ID = id
		case id != standIn:
			r.work.Unread[id] = "job " + standIn.String() + ", which stood for it, has just ended"
		}
	}
}

// chooseStandIns maps each job to the one that is read for it. Among siblings that is
// one which has been read already, or else the newest, which is the last to end.
func (f *fetcher) chooseStandIns(evidence evidenceByJob) map[nomad.JobID]nomad.JobID {
	standIns, families := make(map[nomad.JobID]nomad.JobID, len(evidence)), map[nomad.JobID][]nomad.JobID{}
	queues := map[nomad.JobID][]nomad.JobID{}
	for id, e := range evidence {
		switch parent := id.Parent(); {
		case parent == id || e.exact:
			standIns[id] = id
		case e.waits:
			queues[parent] = append(queues[parent], id)
		default:
			families[parent] = append(families[parent], id)
		}
	}
	for _, children := range queues {
		maps.Copy(standIns, f.standInsOfQueue(children, evidence))
	}
	for _, children := range families {
		chosen := lo.MaxBy(children, func(a, b nomad.JobID) bool { return evidence[a].since > evidence[b].since })
		if i := slices.IndexFunc(f.jobs.peek(children, evidence.current), func(f fetched[cachedJob]) bool { return f.err == nil }); i >= 0 {
			chosen = children[i]
		}
		for _, id := range children {
			standIns[id] = chosen
		}
	}
	return standIns
}

// standInsOfQueue is for siblings that wait, whose parent may have changed meanwhile. The oldest
// and the newest are read, and one halfway between any two that differ, so that each reading
// comes closer to the change. The others are taken to be like the next that is read.
func (f *fetcher) standInsOfQueue(children []nomad.JobID, evidence evidenceByJob) map[nomad.JobID]nomad.JobID {
	slices.SortFunc(children, func(a, b nomad.JobID) int {
		return cmp.Or(cmp.Compare(evidence[a].since, evidence[b].since), cmp.Compare(a.Name, b.Name))
	})
	known, read, last := f.jobs.peek(children, evidence.current), map[int]bool{0: true, len(children) - 1: true}, -1
	for i, got := range known {
		if got.err != nil {
			continue
		}
		if last >= 0 && !alike(*got.value.job, *known[last].value.job) {
			read[(last+i)/2] = true
		}
		read[i], last = true, i
	}
	standIns, next := map[nomad.JobID]nomad.JobID{}, nomad.JobID{}
	for i, id := range slices.Backward(children) {
		next = lo.Ternary(read[i], id, next)
		standIns[id] = next
	}
	return standIns
}

func alike(a, b nomad.Job) bool {
	a.ID, a.CreateIndex = b.ID, b.CreateIndex
	return reflect.DeepEqual(a, b)
}

// Job reads one job afresh. It returns nil for one that is stopped or gone.
func (c *connection) Job(ctx context.Context, id nomad.JobID) (*nomad.Job, error) {
	wire, err := c.readJob(ctx, id, "")
	switch {
	case nomad.NotFound(err), err == nil && wire.Stop:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return wire.job(id), nil
}

// readJob reads the current version of a job. Nomad routes by the end of the path, and
// takes "web/summary" for the summary of "web", so such a name needs a known ending.
func (c *connection) readJob(ctx context.Context, id nomad.JobID, allocID string) (wireJob, error) {
	q, endpoint := api.QueryOptions{Namespace: id.Namespace}, "/v1/job/"+url.PathEscape(id.Name)
	switch {
	case !hasPath(id) && allocID != "":
		return c.jobOfAlloc(ctx, id.Namespace, allocID)
	case strings.Contains(id.Name, "/"):
		wire, _, err := get[struct{ Versions []wireJob }](ctx, c, endpoint+"/versions", q)
		return lo.FirstOr(wire.Versions, wireJob{Stop: true}), err
	}
	wire, _, err := get[wireJob](ctx, c, endpoint, q)
	return wire, err
}

// hasPath reports whether a URL can name the job. None leads to a name such as "a//b".
func hasPath(id nomad.JobID) bool { return path.Clean("/"+id.Name) == "/"+id.Name }

// jobOfAlloc returns the job as the allocation was started from it.
func (c *connection) jobOfAlloc(ctx context.Context, namespace, allocID string) (wireJob, error) {
	wire, _, err := get[struct{ Job wireJob }](ctx, c, "/v1/allocation/"+url.PathEscape(allocID), api.QueryOptions{Namespace: namespace})
	return wire.Job, err
}

// gatherEvidence finds the jobs that have wanted or queued allocations, and the services
// that a drain of ours has left with neither. It also returns an index that Nomad has reached.
func gatherEvidence(r *reading) (evidence evidenceByJob, index uint64) {
	evidence = evidenceByJob{}
	for _, row := range r.rows {
		if index = max(index, row.createIndex); !row.Wanted() {
			continue
		}
		e, seen := evidence[row.Group.Job]
		if !seen {
			e.since = row.createIndex
		}
		if row.JobVersion >= e.version {
			e.version, e.newest = row.JobVersion, row.ID
		}
		e.since, e.exact = min(e.since, row.createIndex), e.exact || row.onLeaving
		evidence[row.Group.Job] = e
	}
	for _, job := range r.evals.waiting {
		e := evidence[job.job()]
		e.since, index = max(e.since, job.latest.CreateIndex), max(index, job.latest.CreateIndex)
		e.waits = true
		evidence[job.job()] = e
	}
	// A system job that has never had room, or a node, will run on the next one.
	for id, since := range r.evals.system {
		if index = max(index, since); r.whole() && !lo.HasKey(evidence, id) {
			evidence[id] = jobEvidence{since: math.MaxUint64}
		}
	}
	for _, row := range r.rows {
		if _, seen := evidence[row.Group.Job]; !seen && row.onLeaving && row.Migrating && row.JobType == nomad.Service {
			// Only the job tells one that was stopped from one that has no place.
			evidence[row.Group.Job] = jobEvidence{since: math.MaxUint64, exact: true}
		}
	}
	return evidence, index
}
