package cloud

import (
	"maps"
	"slices"
	"strings"
)

// Retirement is an operator's order that one instance is to leave its pool.
type Retirement struct {
	// Force gives up the instance's data and its protection.
	Force bool
	// Release leaves the instance running, and does not terminate it.
	Release bool
}

const releaseWord = "release"

// Tags returns the tags by which an instance carries the order.
func (r Retirement) Tags() Tags {
	var tags Tags
	if r.Release {
		tags = append(tags, Tag{Key: TagRelease, Value: "true"})
	}
	switch {
	case r.Force:
		tags = append(tags, Tag{Key: TagRetire, Value: RetireByForce})
	case !r.Release:
		tags = append(tags, Tag{Key: TagRetire, Value: "true"})
	}
	return tags
}

// Retirements are the value of TagRetiring, by instance ID. A group's role may not read
// its members' own tags, so the group holds their orders: "i-1 i-2:force i-3:release".
type Retirements map[string]Retirement

// Retirements returns those that a group holds.
func (t Tags) Retirements() Retirements {
	all := Retirements{}
	for entry := range strings.FieldsSeq(strings.ToLower(t.Get(TagRetiring))) {
		parts := strings.Split(entry, ":")
		all[parts[0]] = Retirement{
			Force:   slices.Contains(parts, RetireByForce),
			Release: slices.Contains(parts, releaseWord),
		}
	}
	return all
}

// Tag returns the list as a group holds it.
func (all Retirements) Tag() Tag {
	var entries []string
	for _, id := range slices.Sorted(maps.Keys(all)) {
		entry := id
		if all[id].Force {
			entry += ":" + RetireByForce
		}
		if all[id].Release {
			entry += ":" + releaseWord
		}
		entries = append(entries, entry)
	}
	return Tag{Key: TagRetiring, Value: strings.Join(entries, " ")}
}
