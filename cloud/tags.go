package cloud

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// The tags that hold a pool's state. Released plugins have written them, so
// their names and values never change.
const (
	// TagPrefix starts every key that the plugin reserves.
	TagPrefix = "nomad-autoscaler:"
	// TagPool makes an instance a member of the pool that it names.
	TagPool = TagPrefix + "pool"
	// TagCluster names the servers of the Nomad cluster that owns the instance.
	TagCluster = TagPrefix + "cluster"
	// TagOrdinal is the instance's number in its pool, from 0.
	TagOrdinal = TagPrefix + "ordinal"
	// TagLaunch is the ID of the launch that made the instance.
	TagLaunch = TagPrefix + "launch"
	// TagNode is the Nomad node that the instance was last seen as.
	TagNode = TagPrefix + "node"
	// TagReplaces is the instance that this one is the successor of.
	TagReplaces = TagPrefix + "replaces"
	// TagCause is why that instance was to be replaced.
	TagCause = TagPrefix + "cause"
	// TagBacklog names the task groups that were short of a place at that launch.
	TagBacklog = TagPrefix + "backlog"
	// TagProtectedBy records what keeps the instance, since Nomad forgets that.
	TagProtectedBy = TagPrefix + "protected-by"
	// TagRemoval records the part of a removal that comes before the drain.
	TagRemoval = TagPrefix + "removal"
	// TagRetire, with any value, is an operator's request for a replacement. See RetireByForce.
	TagRetire = TagPrefix + "retire"
	// TagRelease, with any value but "", is an operator's request to take the instance out of its pool
	// and leave it running.
	TagRelease = TagPrefix + "release"
	// TagOrders holds an operator's orders for the whole pool. See Orders.
	TagOrders = TagPrefix + "orders"
	// TagVolume is the data volume that the instance has, or waits for.
	TagVolume = TagPrefix + "volume"
	// TagName is the name that consoles show.
	TagName = "Name"
)

// The tags that only a data volume has. It also has TagPool and TagOrdinal.
const (
	// TagAttachedTo is the instance that it was last meant for, or NeverAttached.
	TagAttachedTo = TagPrefix + "attached-to"
	// TagServed is the template version on which its work was last healthy.
	TagServed = TagPrefix + "served"
	// TagFailed is a template version on which its work did not get healthy.
	TagFailed = TagPrefix + "failed"
)

// TagRetiring is a group's list of the members to retire or release. See Retirements.
const TagRetiring = TagPrefix + "retiring"

// AWS's limits on tags.
const (
	// MaxTags is how many tags a resource may have.
	MaxTags = 50
	// MaxTagKey and MaxTagValue are the most characters in a key and in a value.
	MaxTagKey   = 128
	MaxTagValue = 256
)

// OwnTags are all the tags that the plugin may set on an instance.
// In a stateful pool, TagVolume takes the place of TagBacklog.
var OwnTags = []string{
	TagPool, TagCluster, TagOrdinal, TagLaunch, TagNode, TagReplaces, TagCause, TagBacklog,
	TagProtectedBy, TagRemoval, TagRetire, TagOrders, TagName,
}

// RetireByForce is the value of TagRetire that also gives up the instance's data and protection.
const RetireByForce = "force"

// Tag is one label on an instance or volume.
type Tag struct{ Key, Value string }

// Tags is a list of tags in which no key repeats.
type Tags []Tag

// Lookup returns the value of key, and whether the key is present.
func (t Tags) Lookup(key string) (string, bool) {
	for _, tag := range t {
		if tag.Key == key {
			return tag.Value, true
		}
	}
	return "", false
}

// Get returns the value of key, or "".
func (t Tags) Get(key string) string {
	value, _ := t.Lookup(key)
	return value
}

// Ordinal returns the instance's number, if its tag holds a valid one.
func (t Tags) Ordinal() (int, bool) {
	n, err := strconv.ParseUint(t.Get(TagOrdinal), 10, 31)
	return int(n), err == nil
}

// With returns a copy of t in which the given tags are set.
func (t Tags) With(tags ...Tag) Tags {
	kept := slices.DeleteFunc(slices.Clone(t), func(old Tag) bool {
		_, replaced := Tags(tags).Lookup(old.Key)
		return replaced
	})
	return append(kept, tags...)
}

// Reserved returns the tags whose keys the plugin reserves.
func (t Tags) Reserved() (reserved Tags) {
	for _, tag := range t {
		if strings.HasPrefix(tag.Key, TagPrefix) {
			reserved = append(reserved, tag)
		}
	}
	return reserved
}

// Missing returns those of want that t lacks or has with another value.
func (t Tags) Missing(want Tags) Tags {
	return slices.DeleteFunc(slices.Clone(want), func(tag Tag) bool { return slices.Contains(t, tag) })
}

var metadataKey = regexp.MustCompile(`^[A-Za-z0-9+=.,_:@-]+$`)

// UnfitForMetadata returns the keys that EC2 refuses on an instance that can read its tags.
func (t Tags) UnfitForMetadata() []string {
	return lo.FilterMap(t, func(tag Tag, _ int) (string, bool) {
		return tag.Key, !metadataKey.MatchString(tag.Key)
	})
}

// MetadataKeyRule is for messages about such keys.
const MetadataKeyRule = "with instance metadata tags on, a key may hold only letters, digits and +-=.,_:@"
