package roster

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// A launch's ID is its client token, and follows from the pool's state. Two copies of the plugin that
// see the same pool send the same ID, and so does a plugin that has restarted. EC2 then launches once.
// It answers the later request as it did the first if the two are alike, and refuses it if they are not.
//
// The ID has these parts:
//   - The launch's serial number, which is one more than the highest that the pool's instances carry.
//   - A window of time. EC2 remembers a token for longer than it lists an instance, so serial numbers repeat.
//   - The attempt. A token that EC2 has refused is used up, and would only replay that refusal.
const (
	// LaunchWindow is well within the hour for which EC2 describes an instance that has ended.
	LaunchWindow = 20 * time.Minute
	// retryWindow is the window of a serial number that was used up before this pass.
	retryWindow = 30 * time.Second
	// otherCopyWait is how long another request's instances are given to be listed.
	otherCopyWait = 30 * time.Second
)

// LaunchIDs deals the IDs of one plan's launches.
type LaunchIDs struct {
	// pool tells the pool from any other in the account.
	pool   string
	now    time.Time
	serial int
	// attempt counts the tokens of that serial number which this pass has used up.
	attempt int
	// retrying is true if an earlier pass used any of them.
	retrying bool
	// TakenUntil is how long to wait for the instances of a request that got there first.
	TakenUntil time.Time
}

func launchIDsOf(r *Roster) LaunchIDs {
	ids := LaunchIDs{pool: r.Spec.Owner() + " " + r.Servers.Mark(), now: r.Now, serial: 1}
	bySerial := map[int][]*cloud.Instance{}
	for at := range r.Instances {
		i := &r.Instances[at]
		if r.Servers.AcceptsMark(i.Tags.Get(cloud.TagCluster)) {
			serial := serialOf(i.LaunchID())
			ids.serial = max(ids.serial, 1+serial)
			bySerial[serial] = append(bySerial[serial], i)
		}
	}
	ids.TakenUntil = awaitRestOfLaunches(r, bySerial)
	for _, answer := range r.LaunchAnswers {
		taken := answer.Taken()
		if serialOf(answer.Launch.ID) != ids.serial || answer.Err != nil && !taken {
			continue
		}
		if taken {
			ids.TakenUntil = lo.Latest(ids.TakenUntil, answer.At.Add(otherCopyWait))
		}
		inThisPass := !answer.At.Before(r.Began)
		if !inThisPass {
			ids.retrying = true
		}
		recentRetry := sameWindow(answer.At, r.Now, retryWindow) && strings.HasSuffix(answer.Launch.ID, retrySuffix)
		if inThisPass || recentRetry {
			ids.attempt++
		}
	}
	return ids
}

// awaitRestOfLaunches returns until when to wait if the listing shows only a part of what another process has
// just launched. Such a listing lacks some instances of one launch, or all of the launch before.
func awaitRestOfLaunches(r *Roster, bySerial map[int][]*cloud.Instance) (until time.Time) {
	for serial, listed := range bySerial {
		first := listed[0]
		if serial == 0 || r.Started[first.ID] || first.State == cloud.Requested {
			continue
		}
		if len(listed) < first.LaunchSize() || serial > 1 && bySerial[serial-1] == nil {
			until = lo.Latest(until, first.Launched.Add(otherCopyWait))
		}
	}
	return until
}

const retrySuffix = "r"

// Of returns the ID of the plan's nth launch, from 0. Each launch is sent only if those before it got all that
// they asked for.
func (ids LaunchIDs) Of(n int) string {
	window := LaunchWindow
	attempt := 0
	suffix := ""
	if n == 0 {
		attempt = ids.attempt
	}
	if n == 0 && ids.retrying {
		window = retryWindow
		suffix = retrySuffix
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", ids.pool, ids.now.Truncate(window).Unix(), attempt))
	return fmt.Sprintf("%d.%x%s", ids.serial+n, sum[:12], suffix)
}

// serialOf returns 0 for the ID of an earlier release's launch.
func serialOf(id string) int {
	text, _, found := strings.Cut(id, ".")
	serial, err := strconv.Atoi(text)
	if found && err == nil {
		return serial
	}
	return 0
}

func sameWindow(a, b time.Time, window time.Duration) bool {
	return a.Truncate(window).Equal(b.Truncate(window))
}

// MayMeetOldAnswers reports whether a process before this one may have used the IDs that this one deals.
// EC2 would then answer with instances that have since ended.
func (s *Snapshot) MayMeetOldAnswers() bool { return sameWindow(s.FirstListed, s.Now, LaunchWindow) }
