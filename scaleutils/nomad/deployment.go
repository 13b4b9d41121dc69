package nomad

import "slices"

// DeploymentStatus is how a deployment stands, in Nomad's word.
type DeploymentStatus string

// The statuses in which Nomad places nothing more for a deployment.
const (
	DeploymentPaused DeploymentStatus = "paused"
	DeploymentFailed DeploymentStatus = "failed"
	// A deployment to several regions is in one of these until its turn comes.
	DeploymentPending      DeploymentStatus = "pending"
	DeploymentInitializing DeploymentStatus = "initializing"
)

// Deployment is one task group's part in the deployment of a job version.
type Deployment struct {
	ID      string
	Version uint64
	Status  DeploymentStatus
	// Unhealthy counts the group's allocations that have failed the deployment.
	Unhealthy int
	// Canaries is true while the group's canaries are not promoted.
	Canaries        bool
	DesiredCanaries int
	// Promoted is the version of the job from which Nomad restarts the other allocations while the canaries
	// wait. It is nil if that version is not known, or has failed a deployment itself.
	Promoted *Job
}

// Retries reports whether Nomad tries again to place a move that found no place.
// A nil Deployment stands for a group that has none.
func (d *Deployment) Retries() bool {
	return d == nil || !d.Canaries && d.Status != DeploymentPaused && d.Status != DeploymentFailed
}

// Halted reports whether Nomad places nothing for the group, whatever room there is.
func (d *Deployment) Halted() bool {
	if d == nil {
		return false
	}
	halted := []DeploymentStatus{DeploymentPaused, DeploymentFailed, DeploymentPending, DeploymentInitializing}
	return slices.Contains(halted, d.Status)
}

// ExtraAllocs returns how many allocations the group may have beyond its count. Canaries come on top of it.
func (d *Deployment) ExtraAllocs() int {
	if d == nil || !d.Canaries {
		return 0
	}
	return d.DesiredCanaries
}

// JobAfterMove returns the version of the job that Nomad would restart the allocation from, or nil.
// An allocation without a node does not exist yet, and gets the current version.
func (w *Work) JobAfterMove(a *Alloc) *Job {
	d := w.Deployments[a.Group]
	if d != nil && d.Promoted != nil && d.Promoted.Version == a.JobVersion && a.Node != "" {
		return d.Promoted
	}
	return w.Jobs[a.Group.Job]
}
