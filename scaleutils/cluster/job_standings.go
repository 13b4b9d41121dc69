package cluster

import (
	"context"
	"fmt"
	"time"

	"aws-ec2/scaleutils/nomad"
)

// jobStanding is what had become of a job when it was read.
type jobStanding struct {
	nomad.JobStanding
	read time.Time
}

// standingLife is how long a job that nobody asks about is remembered.
const standingLife = 10 * time.Minute

// JobStandings says what has become of each job, as of up to maxAge ago. A job that cannot be read is left out.
func (f *fetcher) JobStandings(
	ctx context.Context, ids []nomad.JobID, maxAge time.Duration,
) map[nomad.JobID]nomad.JobStanding {
	current := func(_ nomad.JobID, s jobStanding) bool { return time.Since(s.read) < maxAge }
	read := f.standings.get(ctx, ids, newSource(f.fetchSlots, current, f.readStanding))
	recent := f.standings.where(func(s jobStanding) bool { return time.Since(s.read) < standingLife })
	f.standings.keep(append(recent, ids...))

	standings := make(map[nomad.JobID]nomad.JobStanding, len(ids))
	for i, id := range ids {
		if read[i].err == nil {
			standings[id] = read[i].value.JobStanding
		}
	}
	return standings
}

func (c *connection) readStanding(ctx context.Context, id nomad.JobID) (jobStanding, error) {
	began := time.Now()
	if !hasPath(id) {
		return jobStanding{}, fmt.Errorf("nomad: no path leads to job %s", id)
	}
	wire, err := c.readJob(ctx, id, "")
	if nomad.NotFound(err) {
		return jobStanding{nomad.JobGone, began}, nil
	}
	return jobStanding{wire.standing(), began}, err
}
