package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// chooseStandIns maps each job to the job that is read for it. Among siblings that do not wait, the
// stand-in is one that has been read already, or else the newest, which is the last to end.
func (f *fetcher) chooseStandIns(evidence evidenceByJob) map[nomad.JobID]nomad.JobID {
	standIns := make(map[nomad.JobID]nomad.JobID, len(evidence))
	// These list the children of each parent job.
	waiting := map[nomad.JobID][]nomad.JobID{}
	running := map[nomad.JobID][]nomad.JobID{}
	for id, e := range evidence {
		parent := id.Parent()
		switch {
		case parent == id || e.exact:
			standIns[id] = id
		case e.waits:
			waiting[parent] = append(waiting[parent], id)
		default:
			running[parent] = append(running[parent], id)
		}
	}
	for _, children := range waiting {
		maps.Copy(standIns, f.standInsOfQueue(children, evidence))
	}
	for _, children := range running {
		chosen := lo.MaxBy(children, func(a, b nomad.JobID) bool { return evidence[a].since > evidence[b].since })
		cached := f.jobs.peek(children, evidence.current)
		i := slices.IndexFunc(cached, func(got fetched[cachedJob]) bool { return got.err == nil })
		if i >= 0 {
			chosen = children[i]
		}
		for _, id := range children {
			standIns[id] = chosen
		}
	}
	return standIns
}

// standInsOfQueue chooses stand-ins among siblings that wait. Their parent may have changed while they
// were dispatched. The oldest and the newest are read, and so is the one halfway between any two that
// are known to differ, so that each reading comes closer to the change. Every other sibling is taken
// to be like the next newer one that is read.
func (f *fetcher) standInsOfQueue(children []nomad.JobID, evidence evidenceByJob) map[nomad.JobID]nomad.JobID {
	slices.SortFunc(children, func(a, b nomad.JobID) int {
		return cmp.Or(cmp.Compare(evidence[a].since, evidence[b].since), cmp.Compare(a.Name, b.Name))
	})
	cached := f.jobs.peek(children, evidence.current)
	toRead := map[int]bool{0: true, len(children) - 1: true}
	previous := -1
	for i, got := range cached {
		if got.err != nil {
			continue
		}
		if previous >= 0 && !alike(*got.value.job, *cached[previous].value.job) {
			toRead[(previous+i)/2] = true
		}
		toRead[i] = true
		previous = i
	}

	standIns := map[nomad.JobID]nomad.JobID{}
	var standIn nomad.JobID
	for i, id := range slices.Backward(children) {
		if toRead[i] {
			standIn = id
		}
		standIns[id] = standIn
	}
	return standIns
}

// alike reports whether two jobs differ in nothing but their identity.
func alike(a, b nomad.Job) bool {
	a.ID = b.ID
	a.CreateIndex = b.CreateIndex
	return reflect.DeepEqual(a, b)
}
