package roster

import (
	"time"

	"aws-ec2/cloud"
)

// One drain deadline before a scheduled event, a node stops waiting for its
// successor, and is drained as if it were being reclaimed. That lead is bounded,
// because such a drain ignores every protection.
const minEventLead, maxEventLead = 15 * time.Minute, time.Hour

// findNotices gives each member EC2's earliest warning about it.
func (r builder) findNotices() {
	notices := map[string]*cloud.Notice{}
	for i, n := range r.Notices {
		earliest := notices[n.Instance]
		if !n.Impaired && (earliest == nil || n.At.Before(earliest.At)) {
			notices[n.Instance] = &r.Notices[i]
		}
	}
	lead := min(max(r.Spec.DrainDeadline, minEventLead), maxEventLead)
	horizon := r.Now.Add(lead)
	for _, m := range r.Members {
		m.Notice = notices[m.ID()]
		m.TakenByAWS = m.Notice != nil && (m.Notice.Imminent || m.Notice.At.Before(horizon))
	}
}
