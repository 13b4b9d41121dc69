package sim

import (
	"context"
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

func (w *world) hides(j *job) bool {
	return w.suffers(namespaceHides) && j.id.Namespace == hiddenNamespace
}

func (c nomadAPI) Protectors(ctx context.Context, _ time.Duration) (*nomad.Protectors, error) {
	return c.listProtectors(ctx, "list protectors")
}

// listProtectors takes the name of its call, because a Status and a pass may read at one instant. Under one name they
// would get the same latency and wake together, in an order that no seed decides.
func (c nomadAPI) listProtectors(ctx context.Context, op string) (*nomad.Protectors, error) {
	if err := c.hangDuring(ctx, allocsHang); err != nil {
		return nil, err
	}
	found := &nomad.Protectors{OnNode: map[string][]*nomad.Alloc{}, Unread: map[string]string{}}
	err := c.read(ctx, call{op, "", nomadDown}, func(*dice) error {
		for _, n := range c.nodes {
			for _, a := range n.allocs {
				protects := a.job.protected && a.Status != nomad.AllocComplete && a.Status != nomad.AllocFailed
				switch {
				case !protects && a.writes() == nil, !c.listed(a), c.hides(a.job):
				case c.suffers(jobUnread(a.job)):
					found.Unread[n.id] = errNoAnswer.Error()
				default:
					row := a.Alloc
					row.Protected = a.job.protected
					row.Writes = a.writes()
					found.OnNode[n.id] = append(found.OnNode[n.id], &row)
				}
			}
		}
		return c.failsDuring(allocsUnread)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (c nomadAPI) JobStandings(
	ctx context.Context,
	ids []nomad.JobID,
	_ time.Duration,
) map[nomad.JobID]nomad.JobStanding {
	standings := map[nomad.JobID]nomad.JobStanding{}
	_ = c.read(ctx, call{"read jobs", "", nomadDown}, func(*dice) error {
		for _, j := range filter(c.jobs, func(j *job) bool { return slices.Contains(ids, j.id) }) {
			switch {
			case c.hides(j), c.suffers(jobUnread(j)):
			case j.gone:
				standings[j.id] = nomad.JobGone
			case j.protected && !j.purged:
				standings[j.id] = nomad.JobProtected
			default:
				standings[j.id] = nomad.JobUnprotected
			}
		}
		return nil
	})
	return standings
}
