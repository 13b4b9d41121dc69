package cloud

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"strconv"
	"time"
)

// Orders are what an operator has told a whole pool. They are the value of TagOrders.
// Several resources may hold a copy, and the copy with the latest Given is in force.
type Orders struct {
	// Given is when the last order was given. It is zero if there are no orders.
	Given time.Time
	// Paused is when the pause began, or zero. Until is when it ends by itself, or zero.
	Paused, Until time.Time
	// Retry ends the rests and back-offs that began before it.
	Retry time.Time
	// Cluster is the mark of the cluster that the orders are for.
	// Only a template's copy has one, because two clusters may share a template.
	Cluster string
}

// Supersedes reports whether o was given after other.
func (o Orders) Supersedes(other Orders) bool { return o.Given.After(other.Given) }

// NewestAmong returns the newest of o and the copies that the instances hold.
func (o Orders) NewestAmong(instances []Instance) Orders {
	newest := o
	for _, i := range instances {
		held := i.Tags.Orders()
		if held.Supersedes(newest) {
			newest = held
		}
	}
	return newest
}

// PausedAt reports whether the pool is paused at a time.
func (o Orders) PausedAt(now time.Time) bool {
	return !o.Paused.IsZero() && (o.Until.IsZero() || now.Before(o.Until))
}

// Pause returns the orders after a pause. A length of 0 pauses the pool until Resume.
func (o Orders) Pause(now time.Time, length time.Duration) Orders {
	next := o.next(now)
	if !o.PausedAt(now) {
		next.Paused = now.Truncate(time.Second)
	}
	next.Until = time.Time{}
	if length > 0 {
		next.Until = now.Add(length).Truncate(time.Second)
	}
	return next
}

// Resume returns the orders after the end of any pause.
func (o Orders) Resume(now time.Time) Orders {
	next := o.next(now)
	next.Paused = time.Time{}
	next.Until = time.Time{}
	return next
}

// Retried returns the orders after a retry. Tags hold whole seconds, so the time is rounded up.
func (o Orders) Retried(now time.Time) Orders {
	next := o.next(now)
	next.Retry = now.Truncate(time.Second).Add(time.Second)
	return next
}

// next returns orders that supersede o, even if the operator's clock is behind the last operator's.
func (o Orders) next(now time.Time) Orders {
	next := o
	next.Given = now.Truncate(time.Second)
	if !next.Supersedes(o) {
		next.Given = o.Given.Add(time.Second)
	}
	return next
}

// instants returns the fields that hold a time, by their key in the tag.
func (o *Orders) instants() map[string]*time.Time {
	return map[string]*time.Time{"given": &o.Given, "paused": &o.Paused, "until": &o.Until, "retry": &o.Retry}
}

// Tag returns the orders as a query string, without the keys that hold nothing.
func (o Orders) Tag() Tag {
	values := url.Values{}
	for key, instant := range o.instants() {
		if !instant.IsZero() {
			values.Set(key, strconv.FormatInt(instant.Unix(), 10))
		}
	}
	if o.Cluster != "" {
		values.Set("cluster", o.Cluster)
	}
	return Tag{Key: TagOrders, Value: values.Encode()}
}

// ParseOrders returns the zero Orders for a text that no command wrote.
func ParseOrders(text string) Orders {
	if text == "" {
		return Orders{}
	}
	values, _ := url.ParseQuery(text) // The keys that can be read are enough.
	orders := Orders{Cluster: values.Get("cluster")}
	for key, instant := range orders.instants() {
		seconds, err := strconv.ParseInt(values.Get(key), 10, 64)
		if err == nil {
			*instant = time.Unix(seconds, 0).UTC()
		}
	}
	if orders.Given.IsZero() {
		return Orders{}
	}
	return orders
}

// Orders returns the copy that an instance or a group holds.
func (t Tags) Orders() Orders { return ParseOrders(t.Get(TagOrders)) }

// TemplateOrdersKey returns the key under which a launch template holds a pool's orders.
// Several pools may share a template, so the key names the pool.
func TemplateOrdersKey(pool string) string {
	key := TagOrders + ":" + pool
	if len(key) > MaxTagKey {
		return fmt.Sprintf("%s:%08x", TagOrders, crc32.ChecksumIEEE([]byte(pool)))
	}
	return key
}

// OrdersFor returns the template's copy of a pool's orders.
func (t Template) OrdersFor(pool string) Orders {
	return ParseOrders(t.OwnTags.Get(TemplateOrdersKey(pool)))
}
