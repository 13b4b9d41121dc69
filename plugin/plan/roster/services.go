package roster

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// Service is a task group of a service job, with all of its allocations in the cluster.
type Service struct {
	*nomad.TaskGroup
	// Deployment is nil unless the job's current version has one that has not succeeded.
	Deployment *nomad.Deployment

	// Placed counts the allocations that are meant to go on, and Running those that
	// have started. Neither counts canaries.
	Placed, Running int
	// Reported counts the allocations that have reported their health, good or bad.
	Reported int
	// arriving counts the allocations that a drain has moved, and that have yet to report their health.
	arriving int
	// Up are the allocations that Reported counts.
	Up []*nomad.Alloc
	// Draining counts those that wait for their turn on a draining node.
	Draining int
	// Outdated is true if some run another version than the deployment's.
	Outdated bool

	// LastMove is when a move last advanced, by Nomad's clock.
	LastMove time.Time
	// Moves are the allocations that drains have picked, on nodes that are still up.
	Moves []*nomad.Alloc
}

// Service returns the task group of an allocation that drains move under its migrate block.
// It is nil for any other allocation, and if the job has stopped.
func (r *Roster) Service(a *nomad.Alloc) *Service { return r.services[a.Group] }

// Spare returns how many allocations Nomad's drainer will move, now or as soon as the
// moves under way are done.
func (s *Service) Spare() int { return s.Reported + s.arriving - (s.Count - s.MigrateMaxParallel) }

// findServices counts the allocations of each service's task group.
func (r builder) findServices() {
	r.services = map[nomad.TaskGroupID]*Service{}
	for id, job := range r.Work.Jobs {
		for _, g := range job.Groups {
			if job.Type == nomad.Service && !g.StoragePlugin {
				group := nomad.TaskGroupID{Job: id, Name: g.Name}
				r.services[group] = &Service{TaskGroup: g, Deployment: r.Work.Deployments[group]}
			}
		}
	}
	ineligible := map[string]*nomad.Node{}
	for _, n := range r.Nodes {
		if n.Status == nomad.NodeReady && !n.TakesWork() {
			ineligible[n.ID] = n
		}
	}
	for _, a := range r.Work.Allocs {
		s := r.services[a.Group]
		n := ineligible[a.Node]
		switch {
		case s == nil:
		case a.Wanted():
			s.add(a, n != nil && n.Draining())
		case a.Migrating && n != nil:
			s.Moves = append(s.Moves, a)
			s.LastMove = lo.Latest(s.LastMove, a.Modified)
			next := r.Moved.Next[a.Next]
			if next != nil && next.Wanted() && next.Health == nomad.HealthUnset {
				s.arriving++
			}
		}
	}
}

func (s *Service) add(a *nomad.Alloc, draining bool) {
	if !a.Canary {
		s.Placed++
		if a.Status == nomad.AllocRunning {
			s.Running++
		}
	}
	if a.Health != nomad.HealthUnset {
		s.Up = append(s.Up, a)
		s.Reported++
		s.LastMove = lo.Latest(s.LastMove, a.Created)
	}
	if draining {
		s.Draining++
	}
	if s.Deployment != nil && a.JobVersion != s.Deployment.Version {
		s.Outdated = true
	}
}
