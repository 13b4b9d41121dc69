package observe

import (
	"context"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// readSpareJobs reads the jobs that spare_for names. The cluster's work lacks the jobs that have no allocation,
// such as a parameterized job. If a job cannot be read, its last reading stands.
func (s *Shared) readSpareJobs(
	ctx context.Context, policy spec.Spec, notBefore time.Time,
) map[nomad.JobID]roster.JobReading {
	if len(policy.SpareFor) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	cluster := s.clients().Cluster
	ids := lo.UniqMap(policy.SpareFor, func(entry spec.SpareFor, _ int) nomad.JobID { return entry.Group.Job })
	sideBySide := iter.Mapper[nomad.JobID, roster.JobReading]{MaxGoroutines: len(ids)}
	readings := sideBySide.Map(ids, func(id *nomad.JobID) roster.JobReading {
		cached := s.jobs.of(cluster.Origin() + " " + id.String())
		read := cached.get(ctx, s.tasks, notBefore, func(ctx context.Context) (*nomad.Job, error) {
			return cluster.Job(ctx, *id)
		})
		if read.readAt.IsZero() {
			return roster.JobReading{Fault: read.err.Error()}
		}
		return roster.JobReading{Known: true, Job: read.value}
	})
	byID := map[nomad.JobID]roster.JobReading{}
	for i, id := range ids {
		byID[id] = readings[i]
	}
	return byID
}
