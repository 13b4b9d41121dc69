package removal

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// firstService returns what test says of the first service on the node that it objects
// to. The work of a node that is not up is lost with or without a drain.
func firstService(r Removal, test func(*nomad.Alloc, *roster.Service) reason.Note) reason.Note {
	if !r.NodeIs(nomad.NodeReady) || r.Instance.State.Halted() {
		return reason.Note{}
	}
	for _, a := range r.Allocs {
		if r.awaitsTurn(a) {
			if note := test(a, r.Pool.Service(a)); note.Set() {
				return note
			}
		}
	}
	return reason.Note{}
}

// deploymentUnsettled keeps work that a move would restart on a version that is failing or unproven.
func deploymentUnsettled(r Removal) reason.Note {
	return firstService(r, func(a *nomad.Alloc, s *roster.Service) reason.Note {
		risk := riskOfMoving(a, s)
		if risk == "" {
			return reason.Note{}
		}
		return reason.Deployment.Note("deployment %.8s of job %s is %s, and %s",
			s.Deployment.ID, a.Group.Job, s.Deployment.Status, risk)
	})
}

func riskOfMoving(a *nomad.Alloc, s *roster.Service) string {
	d := s.Deployment
	switch {
	case d == nil:
	case d.Canaries && a.Canary:
		return a.Name + " is a canary that awaits promotion"
	case d.Canaries && d.Promoted != nil && d.Promoted.Version == a.JobVersion:
		// Nomad moves the allocation on the promoted version, which it runs already.
	case d.Status == nomad.DeploymentFailed && a.Health == nomad.Unhealthy:
		// The allocation is unhealthy already, so a move cannot make it worse.
	case a.JobVersion != d.Version:
		return fmt.Sprintf("a move would take %s from version %d to one that has not succeeded", a.Name, a.JobVersion)
	case d.Unhealthy > 0 || s.Outdated:
		return fmt.Sprintf("a move would restart %s on version %d, which has not succeeded", a.Name, d.Version)
	}
	return ""
}

// migrateBlocked keeps work that Nomad's drainer would not move before the deadline.
func migrateBlocked(r Removal) reason.Note {
	return firstService(r, func(a *nomad.Alloc, s *roster.Service) reason.Note {
		spare := s.Spare()
		if slices.Contains(tooShort(r), a.Group) {
			spare++ // The successor will take one that is queued, which the fit check makes sure of.
		}
		switch {
		case s.MigrateMaxParallel == 0:
			return reason.MigrateBlocked.Note("%s has migrate.max_parallel = 0, so no drain moves it", a.Name)
		case spare <= 0:
			return reason.MigrateBlocked.Note("job %s has %d of %d allocations of group %s up, "+
				"and migrate.max_parallel = %d lets no drain stop another",
				a.Group.Job, s.Reported, s.Count, s.Name, s.MigrateMaxParallel)
		}
		return reason.Note{}
	})
}

// tooShort returns the task groups that the drainer cannot move until a successor, which is yet to be launched,
// has taken one of their queued allocations.
func tooShort(r Removal) []nomad.TaskGroupID {
	if r.Slot == nil || r.Slot.Paired() {
		return nil
	}
	return lo.Filter(backlog(r), func(id nomad.TaskGroupID, _ int) bool {
		return r.Runs(func(a *nomad.Alloc) bool {
			return a.Group == id && r.awaitsTurn(a) && r.Pool.Service(a).Spare() <= 0
		})
	})
}

// WouldStayDown says that Nomad would not try again to place one of the node's services, if
// a drain found no place for it. It would still replace one that is lost with its node.
func (r Removal) WouldStayDown() reason.Note {
	return firstService(r, func(a *nomad.Alloc, s *roster.Service) reason.Note {
		if s.Deployment.Retries() {
			return reason.Note{}
		}
		return reason.Deployment.Note(
			"deployment %.8s of job %s is %s, so %s would stay down if it moved before there is room",
			s.Deployment.ID, a.Group.Job, s.Deployment.Status, a.Name)
	})
}
