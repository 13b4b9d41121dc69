package roster

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
)

// ReleaseMark takes the place of the retire tag's checksum, in the record of a removal that ends in a release.
const ReleaseMark = "release"

// Retired reports whether an operator has asked for the instance to be replaced, or to be released.
func (m *Member) Retired() bool {
	_, tagged := m.Instance.Tags.Lookup(cloud.TagRetire)
	return tagged || m.ToRelease
}

// RetiredByForce reports whether the operator has also given up the instance's data and its protection.
func (m *Member) RetiredByForce() bool { return m.retireValue() == cloud.RetireByForce }

func (m *Member) retireValue() string {
	return strings.ToLower(strings.Trim(m.Instance.Tags.Get(cloud.TagRetire), ` "'`))
}

// RetireChecksum stands for the retire tag in the record of a removal. It is "" without the tag.
func (m *Member) RetireChecksum() string {
	if !m.Retired() {
		return ""
	}
	if m.ToRelease {
		return ReleaseMark
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(m.retireValue())))
}

// retiredSince reports whether the retire tag has come, or changed, since a removal that recorded
// that reason and checksum. Earlier releases recorded no checksum.
func (m *Member) retiredSince(why, checksum string) bool {
	if checksum == "" && reason.Reason(why) == reason.Retired {
		return m.RetiredByForce()
	}
	return m.Retired() && checksum != m.RetireChecksum()
}

// retiredSinceDrain reports whether the retire tag has come, or changed, since the node's last drain ended.
func (r *Roster) retiredSinceDrain(m *Member) bool {
	if m.Node == nil || m.Node.Drain.Status == "" || m.State == Leaving {
		return false
	}
	drain := m.Node.Drain
	if r.OwnsDrain(m.Node) {
		return m.retiredSince(drain.Marker.Reason, drain.Marker.Retire)
	}
	// An operator's message has replaced the marker. A successor shows that the tag was there before.
	return m.Retired() && !slices.ContainsFunc(r.Own, func(i cloud.Instance) bool {
		forRetirement := i.Tags.Get(cloud.TagReplaces) == m.ID() && i.Tags.Get(cloud.TagCause) == string(reason.Retired)
		return forRetirement && i.Launched.Before(drain.Updated)
	})
}
