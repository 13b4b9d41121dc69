package sim

import (
	"fmt"
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

const deploymentRunning nomad.DeploymentStatus = "running"

// deployment is that of a job's current version, until it has succeeded.
type deployment struct {
	status nomad.DeploymentStatus
	// canary is true until its one canary is promoted.
	canary bool
	// previous is the version that the canary runs beside.
	previous  uint64
	unhealthy int
	changed   time.Time
}

// places reports whether Nomad places the job's missing allocations. It does not during a canary, a pause or a
// failure.
func (j *job) places() bool {
	return j.deployment == nil || j.deployment.status == deploymentRunning && !j.deployment.canary
}

// versionFor returns the version that a new allocation runs.
func (j *job) versionFor(canary bool) uint64 {
	if j.deployment != nil && j.deployment.canary && !canary {
		return j.deployment.previous
	}
	return j.version
}

// deploy is an operator's next move with a service: a new version, or a turn in its deployment.
func (w *world) deploy(j *job, d *dice) {
	last := j.deployment
	healthyCanary := slices.ContainsFunc(j.allocs, func(a *alloc) bool { return a.Canary && a.Health == nomad.Healthy })
	switch {
	case last == nil, last.status == nomad.DeploymentFailed:
		// After a failure comes a revert, which is sound and has no canary.
		j.deployment = &deployment{
			status:   deploymentRunning,
			canary:   last == nil && d.chance(0.4) && !j.mount.perAlloc,
			previous: j.version,
		}
		j.version++
		j.view = nil
		if last == nil && d.chance(0.5) {
			j.faulty = append(j.faulty, j.version)
		}
	case last.status == nomad.DeploymentPaused:
		last.status = deploymentRunning
	case last.canary && healthyCanary:
		last.canary = false
		for _, a := range j.allocs {
			a.Canary = false
		}
	default:
		last.status = nomad.DeploymentPaused
	}
	w.noteDeployment(j)
}

func (w *world) noteDeployment(j *job) {
	d := j.deployment
	d.changed = w.now
	w.seen[fmt.Sprintf("deployment %s, canary: %t", d.status, d.canary)]++
	w.tell("the deployment of version %d of %s is %s (canary: %t)", j.version, j.id, d.status, d.canary)
	w.evaluate()
}

// advance places the canary, or updates one allocation at a time.
func (w *world) advance(j *job) {
	d := j.deployment
	if d == nil || d.status != deploymentRunning || j.purged {
		return
	}
	old := filter(j.allocs, func(a *alloc) bool { return a.Wanted() && a.JobVersion != j.version })
	starting := slices.ContainsFunc(j.allocs, func(a *alloc) bool {
		return a.Wanted() && a.JobVersion == j.version && a.Health == nomad.HealthUnset
	})
	switch {
	case d.canary:
		if !slices.ContainsFunc(j.allocs, func(a *alloc) bool { return a.Wanted() && a.Canary }) {
			w.placeAs(j, nil, true)
		}
	case starting || j.missing() != 0:
	case len(old) > 0:
		w.stop(old[0])
	default:
		j.deployment = nil
	}
}

// failDeployment fails the deployment of an allocation that has reported bad health, and stops the canaries.
func (w *world) failDeployment(a *alloc) {
	j := a.job
	if j.deployment == nil || a.JobVersion != j.version {
		return
	}
	j.deployment.status = nomad.DeploymentFailed
	j.deployment.unhealthy++
	for _, canary := range filter(j.allocs, func(a *alloc) bool { return a.Wanted() && a.Canary }) {
		w.stop(canary)
	}
	w.noteDeployment(j)
}

// readDeployment returns the deployment as scaleutils/cluster would.
func (j *job) readDeployment() *nomad.Deployment {
	d := &nomad.Deployment{
		ID:        "deployment-" + j.id.Name,
		Version:   j.version,
		Status:    j.deployment.status,
		Unhealthy: j.deployment.unhealthy,
		Canaries:  j.deployment.canary,
	}
	if d.Canaries {
		d.Promoted = new(*j.read())
		d.Promoted.Version = j.deployment.previous
	}
	return d
}
