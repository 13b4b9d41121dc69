package demand

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// The fit check can be wrong: a node that was launched for a job may join, and not take the job. Without a record
// of that, the pool would grow to its max. So each waiting family has a roster.Attempt. A node that joins while
// the family waits is fresh. A fresh node that has room and has not taken the work is a suspect. If a suspect
// stays so for the grace time, the attempt has failed, and the family backs off.

const (
	// minGrace and maxGrace bound the time that a fresh node has to take the work.
	minGrace = 15 * time.Second
	maxGrace = 2 * time.Minute
	// maxLosses is how many nodes may go down under one allocation before the allocation is taken to be the cause.
	maxLosses = 3
	// The back-off doubles with each failure in a row.
	initialBackoff = 10 * time.Minute
	maxBackoff     = 24 * time.Hour
)

// grace is how long a fresh node has to take the work. The node may still be starting a driver or a storage plugin.
func grace(pool *roster.Roster) time.Duration {
	return min(max(pool.Spec.IdleTime, minGrace), maxGrace)
}

// retrying reports whether there is reason to doubt that a new node would take the line.
// Such a line gets one instance at a time.
func (p *planner) retrying(line *fit.Line) bool {
	attempt := p.Attempts[line.Group.Parent()]
	return attempt.Failures > 0 || attempt.Unused || heldByQuota(line)
}

// judgeAttempts updates the attempt of each waiting family, and drops the work that is backing off.
// It returns the suspects that still have time to take the work.
func (p *planner) judgeAttempts() (suspects []*roster.Member) {
	now := p.Pool.Now
	// A back-off is kept until it ends, even if its work no longer waits.
	p.Attempts = lo.PickBy(p.Pool.Metric.Attempts, func(_ nomad.TaskGroupID, attempt roster.Attempt) bool {
		return attempt.Source == p.source && now.Before(lo.Latest(attempt.Until, attempt.NextProbe))
	})
	serving := servingNewestFirst(p.Pool)
	if len(serving) > 0 {
		p.newestIndex = serving[0].Node.CreateIndex
	}

	for _, f := range familiesOf(p, serving) {
		attempt, familySuspects := f.judge(p, serving)
		p.Attempts[f.id] = attempt
		suspects = append(suspects, familySuspects...)
		if now.Before(attempt.Until) {
			for _, line := range f.lines {
				p.report.drop(line, backoffNote(p, line, attempt))
			}
		}
	}
	return lo.Uniq(suspects)
}

func servingNewestFirst(pool *roster.Roster) []*roster.Member {
	serving := pool.Where(servesAndIsRead)
	slices.SortStableFunc(serving, func(a, b *roster.Member) int {
		return cmp.Compare(b.Node.CreateIndex, a.Node.CreateIndex)
	})
	return serving
}

func servesAndIsRead(m *roster.Member) bool { return m.State == roster.Serving && m.Node.Unread == "" }

// judge takes the family's attempt one step further, and returns it with the suspects that still have time.
// The serving members must have the newest first.
func (f *family) judge(p *planner, serving []*roster.Member) (roster.Attempt, []*roster.Member) {
	now := p.Pool.Now
	attempt := f.attemptSoFar(p)
	if attempt.Yield == roster.Yielding {
		attempt.Yield = roster.Yielded
	}

	losses := lo.Max(lo.Values(f.lost))
	if losses >= maxLosses && losses > attempt.Losses {
		attempt.Losses = losses
		return f.withFailure(p, attempt), nil
	}

	if !now.Before(attempt.Until) {
		// The allocation that the nodes went down under may be gone, and must not explain a later back-off.
		attempt.Losses = min(attempt.Losses, losses)
	}

	takenByFreshNode := f.takerIndex > attempt.Fresh
	takenAfterFailure := attempt.Failures > 0 && f.takerIndex > attempt.Tried
	if takenByFreshNode || takenAfterFailure {
		attempt.Failures = 0
		attempt.Until = time.Time{}
	} else if now.Before(attempt.Until) && attempt.Job != f.jobFingerprint(p) {
		attempt.Until = time.Time{}
	}

	// The last probe has joined, and the work still waits.
	if newestIndexOfTypes(p, attempt.Probed) > attempt.ProbedAfter {
		attempt.Probed = nil
		attempt.NextProbe = now.Add(initialBackoff)
	}

	suspects := lo.Filter(serving, func(m *roster.Member, _ int) bool {
		return m.Node.CreateIndex > attempt.Fresh && m.Instance.Source == p.source && f.belongsOn(p, m)
	})
	switch {
	case len(suspects) == 0:
		attempt.Suspect = 0
		if f.failedWithoutSuspect(p, attempt, takenByFreshNode) {
			attempt = f.withFailure(p, attempt)
		}
	case suspects[0].Node.CreateIndex != attempt.Suspect:
		// The grace time starts again with each newer suspect.
		attempt.Suspect = suspects[0].Node.CreateIndex
		attempt.SuspectSince = now
	case !p.Pool.Within(attempt.SuspectSince, grace(p.Pool)):
		attempt.Fresh = p.newestIndex
		attempt.Suspect = 0
		suspects = nil
		// If another fresh node took the work, the suspect is at fault, and not the job. A node that joins during
		// a back-off was not launched for the job, so it does not make the back-off longer.
		if !takenByFreshNode && !now.Before(attempt.Until) {
			attempt = f.withFailure(p, attempt)
		}
	}
	return attempt, suspects
}

// attemptSoFar returns the family's remembered attempt, or begins one.
func (f *family) attemptSoFar(p *planner) roster.Attempt {
	attempt, known := p.Pool.Metric.Attempts[f.id]
	// A failure on another template version says nothing about this version.
	if !known || attempt.Source != p.source {
		attempt = roster.Attempt{Source: p.source, Fresh: f.sinceIndex}
	}
	if !known && p.Asker != Adviser && f.mayHaveBeenTried(p) {
		attempt.Failures = 1
		attempt.Tried = f.sinceIndex
		attempt.Unseen = p.Asker == Onlooker
	}

	progress := roster.Progress{Since: f.sinceIndex, Placed: f.lastPlaced.UnixNano()}
	if progress.Since != attempt.Progress.Since || progress.Placed > attempt.Progress.Placed {
		attempt.Progress = progress
		attempt.RoomSince = time.Time{}
		attempt.Unused = false
	}
	return attempt
}

// failedWithoutSuspect reports whether the attempt counts as failed although no fresh node is there to show it.
func (f *family) failedWithoutSuspect(p *planner, attempt roster.Attempt, takenByFreshNode bool) bool {
	if attempt.Failures > 0 {
		return retryCameAndWent(p.Pool, attempt)
	}
	// The nodes that lacked the driver may have had a bad start, so the work is retried after a back-off.
	if f.lacksOnlyDrivers(p) {
		return true
	}
	// Nomad does not say when a quota has been lifted, so this work too is retried after a back-off.
	return lo.EveryBy(f.lines, heldByQuota) && !takenByFreshNode
}

// retryCameAndWent reports whether an instance was launched after the back-off ended, and then drained as surplus.
// Another copy of the plugin may have judged that instance and removed it between two evaluations of this copy.
func retryCameAndWent(pool *roster.Roster, attempt roster.Attempt) bool {
	if attempt.Until.IsZero() {
		return false
	}
	return slices.ContainsFunc(pool.Own, func(i cloud.Instance) bool {
		node := pool.NodeOf(i.ID)
		isRetry := i.Source == attempt.Source && i.Launched.After(attempt.Until) && i.Tags.Get(cloud.TagReplaces) == ""
		return isRetry && pool.OwnsDrain(node) && roster.CauseIn(node.Drain.Marker).Reason == reason.Surplus
	})
}

// withFailure returns the attempt with one more failure, and with the back-off that follows.
func (f *family) withFailure(p *planner, attempt roster.Attempt) roster.Attempt {
	if attempt.Failures == 0 {
		attempt.Tried = max(attempt.Fresh, f.takerIndex)
	}
	attempt.Failures++
	attempt.Fresh = max(attempt.Fresh, p.newestIndex)
	attempt.Until = p.Pool.Now.Add(roster.ExponentialBackoff(initialBackoff, attempt.Failures, maxBackoff))
	attempt.Job = f.jobFingerprint(p)
	return attempt
}

func backoffNote(p *planner, line *fit.Line, attempt roster.Attempt) reason.Note {
	if heldByQuota(line) {
		return quotaNote(line)
	}
	cause := "a new node did not take it"
	if attempt.Losses > 0 {
		cause = fmt.Sprintf("%d nodes have gone down under it", attempt.Losses)
	} else if !fitsAnyOffer(p, line) {
		cause = p.queue.Explain(line, p.offeredShapes).Detail
	}
	note := reason.BackingOff.Note("%s", cause).Ending("; one instance tries again at", attempt.Until)
	note.Detail += ", or once the job or the template changes"
	return note
}

// noteUnusedRoom marks the attempts whose work has had room for the grace time, and that Nomad still does not place.
func noteUnusedRoom(p *planner, withRoom []*fit.Line) {
	hasRoom := map[nomad.TaskGroupID]bool{}
	for _, line := range withRoom {
		hasRoom[line.Group.Parent()] = true
	}
	for id, attempt := range p.Attempts {
		if hasRoom[id] {
			attempt.RoomSince = cmp.Or(attempt.RoomSince, p.Pool.Now)
			attempt.Unused = attempt.Unused || !p.Pool.Within(attempt.RoomSince, grace(p.Pool))
		} else {
			attempt.RoomSince = time.Time{}
		}
		p.Attempts[id] = attempt
	}
}
