package cloud

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"github.com/samber/lo"
)

// Removal is the value of TagRemoval. It stands for the drain's marker while an instance
// leaves its target groups. The role cannot delete a tag, so the record of an ended removal stays.
type Removal struct {
	Reason  string
	Started time.Time
	// Index is the node's index in Nomad when the removal began. The first cordon after it is the removal's own.
	Index uint64
	// Cordoned is true when an operator had made the node ineligible before.
	Cordoned bool
	// Healthy is true if the instance was healthy in all of its target groups.
	Healthy bool
	// HealthyIn names the target groups in which the instance was healthy, if it was not healthy in all.
	HealthyIn string
	// Retire is the checksum of the instance's retire tag, or "" if it had none.
	Retire string
	// Ports name those of the instance's targets that were not on their target group's own port, or are "".
	Ports string
	// Standby is true while the plugin may have put a group's member on standby.
	Standby bool
	// Attempt counts the removals of this node that were begun in a row.
	Attempt int
	// Undone is why it was given up, or "", and Ended is when.
	Undone string
	Ended  time.Time
}

// Open reports whether the removal has begun, and has not been given up.
func (r Removal) Open() bool { return r.Reason != "" && r.Undone == "" }

// Supersedes reports whether r was written after other.
func (r Removal) Supersedes(other Removal) bool {
	order := cmp.Or(cmp.Compare(r.Index, other.Index), r.Started.Compare(other.Started), r.Ended.Compare(other.Ended))
	return order > 0 || order == 0 && other.Standby && !r.Standby
}

// Tag returns the removal as a query string, without the keys that hold nothing.
func (r Removal) Tag() Tag {
	values := url.Values{
		"reason":  {r.Reason},
		"started": {strconv.FormatInt(r.Started.Unix(), 10)},
		"index":   {strconv.FormatUint(r.Index, 10)},
		"attempt": {strconv.Itoa(r.Attempt)},
	}
	if r.Cordoned {
		values.Set("cordoned", "true")
	}
	if r.Healthy {
		values.Set("healthy", "true")
	}
	if r.HealthyIn != "" {
		values.Set("healthy-in", r.HealthyIn)
	}
	if r.Standby {
		values.Set("standby", "true")
	}
	if r.Retire != "" {
		values.Set("retire", r.Retire)
	}
	if r.Ports != "" {
		values.Set("ports", r.Ports)
	}
	if r.Undone != "" {
		values.Set("undone", r.Undone)
		values.Set("ended", strconv.FormatInt(r.Ended.Unix(), 10))
	}
	return Tag{Key: TagRemoval, Value: values.Encode()}
}

// Removal returns the zero Removal if the tag is absent, or is not one that the plugin wrote.
func (t Tags) Removal() Removal {
	text := t.Get(TagRemoval)
	if text == "" {
		return Removal{}
	}
	values, _ := url.ParseQuery(text)
	number := func(key string) int64 {
		n, _ := strconv.ParseInt(values.Get(key), 10, 64)
		return n
	}
	instant := func(key string) time.Time {
		return lo.Ternary(number(key) == 0, time.Time{}, time.Unix(number(key), 0).UTC())
	}
	if instant("started").IsZero() {
		return Removal{}
	}
	return Removal{
		Reason:    values.Get("reason"),
		Started:   instant("started"),
		Index:     uint64(number("index")),
		Cordoned:  values.Has("cordoned"),
		Healthy:   values.Has("healthy"),
		HealthyIn: values.Get("healthy-in"),
		Retire:    values.Get("retire"),
		Ports:     values.Get("ports"),
		Standby:   values.Has("standby"),
		Attempt:   int(number("attempt")),
		Undone:    values.Get("undone"),
		Ended:     instant("ended"),
	}
}
