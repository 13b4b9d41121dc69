package sim

import (
	"fmt"

	"github.com/samber/lo"

	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// keepSpareFor sets spare_for to the names that the second and third jobs have if they are services. A seed may have
// neither job.
func (s *scenario) keepSpareFor(d *dice) {
	count := 1 + d.below(4)
	s.policy["spare_for"] = fmt.Sprintf("default/service1/g=%d,%s/service1/g=%d,default/service2/g=1",
		count, hiddenNamespace, count)
}

// judgeSpareLeft checks that a settled pool, in which nothing prevents a launch, has the room that spare_for asks for.
func (p *process) judgeSpareLeft() {
	for _, entry := range p.spec.SpareFor {
		j, found := lo.Find(p.jobs, func(j *job) bool { return j.id == entry.Group.Job && !j.purged })
		if !found || !p.feasible(j) || j.mount != (mount{}) {
			continue
		}
		p.seen["ends with spare room"]++
		places := p.placesFor(j)
		if places < entry.Count {
			p.breaks(servesWork, "", "there is room for %d more of job %s, and spare_for asks for %d",
				places, j.id, entry.Count)
		}
	}
}

// placesFor counts how many more of a job's allocations Nomad could place.
func (w *world) placesFor(j *job) (places int) {
	for _, n := range w.nodes {
		if !n.takesWork() || j.zone != "" && j.zone != n.instance.Zone || j.distinctHosts && n.runs(j) {
			continue
		}
		places += placesIn(n.free(), j)
	}
	return places
}

// spareNeedsInZone reports whether spare_for names a job that keeps to the instance's zone,
// and that zone would have too little room for the job with one such instance less.
func (w *world) spareNeedsInZone(i *instance) bool {
	return lo.SomeBy(w.spec.SpareFor, func(entry spec.SpareFor) bool {
		j, found := lo.Find(w.jobs, func(j *job) bool { return j.id == entry.Group.Job && !j.purged })
		return found && j.zone == i.Zone && w.placesFor(j)-placesIn(i.size(), j) < entry.Count
	})
}

// placesIn counts how many of a job's allocations fit in the room of one node.
func placesIn(room nomad.Resources, j *job) (places int) {
	for taken := j.size; taken.Within(room); taken = taken.Plus(j.size) {
		places++
		if j.distinctHosts {
			break
		}
	}
	return places
}
