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

// readSpareJobs reads the jobs that spare_for names. The cluster's work lacks those that have no allocation,
// such as a parameterized job. The last reading of a job stands while no newer one is to be had.
func (s *Shared) readSpareJobs(ctx context.Context, pool spec.Spec, notBefore time.Time) map[nomad.JobID]roster.JobReading {
	if len(pool.SpareFor) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	cluster := s.clients().Cluster
	ids := lo.UniqMap(pool.SpareFor, func(entry spec.SpareFor, _ int) nomad.JobID { return entry.Group.Job })
	readings := iter.Mapper[nomad.JobID, roster.JobReading]{MaxGoroutines: len(ids)}.Map(ids, func(id *nomad.JobID) roster.JobReading {
		read := s.jobs.of(cluster.Origin()+" "+id.String()).get(ctx, s.tasks, notBefore, func(ctx context.Context) (*nomad.Job, error) {
			return cluster.Job(ctx, *id)
		})
		if read.readAt.IsZero() {
			return roster.JobReading{Fault: read.err.Error()}
		}
		return roster.JobReading{Known: true, Job: read.value}
	})
	return lo.SliceToMap(lo.Zip2(ids, readings), lo.Tuple2[nomad.JobID, roster.JobReading].Unpack)
}
