package cluster

import (
	"math"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// readAgain, as a jobEvidence.since, is later than any cached job, so the job is read again.
const readAgain = math.MaxUint64

// jobEvidence is what allocations and evaluations say of a job. Listing jobs would need a right that
// the plugin can do without. Instead, a new version of a job shows in an allocation or an evaluation.
type jobEvidence struct {
	// version is the highest version that a wanted allocation runs.
	version uint64
	// newest is the ID of an allocation of that version, if there is one.
	newest string
	// since is an index at which the job existed. A copy from before that index may be outdated whatever
	// its version, because a job that is purged and run again starts at version 0.
	since uint64
	// exact is true if a leaving node runs the job, so that no sibling may stand in for it.
	exact bool
	// waits is true if the job may have work without a place.
	waits bool
}

type evidenceByJob map[nomad.JobID]jobEvidence

// current reports whether a job is still as it was read.
func (e evidenceByJob) current(id nomad.JobID, c cachedJob) bool {
	return c.job != nil && c.job.Version >= e[id].version && c.asOf >= e[id].since
}

// gatherEvidence finds the jobs that have wanted or queued allocations, and the services
// that the plugin's drain has left with neither. It also returns an index that Nomad has reached.
func gatherEvidence(r *reading) (evidence evidenceByJob, index uint64) {
	evidence = evidenceByJob{}
	for _, row := range r.rows {
		index = max(index, row.createIndex)
		if row.Wanted() {
			evidence.addAlloc(row)
		}
	}
	for _, job := range r.evals.waiting {
		index = max(index, job.latest.CreateIndex)
		e := evidence[job.job()]
		e.since = max(e.since, job.latest.CreateIndex)
		e.waits = true
		evidence[job.job()] = e
	}
	// A system job that has never had room, or a node, will run on the next node.
	for id, since := range r.evals.system {
		index = max(index, since)
		if r.whole() && !lo.HasKey(evidence, id) {
			evidence[id] = jobEvidence{since: readAgain}
		}
	}
	for _, row := range r.rows {
		drainedService := row.onLeaving && row.Migrating && row.JobType == nomad.Service
		if drainedService && !lo.HasKey(evidence, row.Group.Job) {
			// Only the job itself tells whether the service was stopped or has found no place.
			evidence[row.Group.Job] = jobEvidence{since: readAgain, exact: true}
		}
	}
	return evidence, index
}

// addAlloc adds what a wanted allocation says of its job.
func (e evidenceByJob) addAlloc(row allocRow) {
	job, seen := e[row.Group.Job]
	if !seen || row.createIndex < job.since {
		job.since = row.createIndex
	}
	if row.JobVersion >= job.version {
		job.version = row.JobVersion
		job.newest = row.ID
	}
	job.exact = job.exact || row.onLeaving
	e[row.Group.Job] = job
}
