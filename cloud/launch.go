package cloud

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// Subnet is a place to launch into.
type Subnet struct {
	ID      string
	Zone    string
	Network string
	// Unusable says why the subnet or its zone takes no launch now, or is "".
	Unusable string
}

// ZonesOf returns the zones of the subnets, sorted and each once.
func ZonesOf(subnets []Subnet) []string {
	return slices.Sorted(slices.Values(lo.UniqMap(subnets, func(s Subnet, _ int) string { return s.Zone })))
}

// Offering says that a zone sells an instance type, not that any is free.
type Offering struct{ Zone, Type string }

// Launch asks for instances in one subnet and market.
type Launch struct {
	// ID is the client token. Sending a Launch again under the same ID starts nothing more.
	ID     string
	Source Source
	// PinsImage has the instances boot the image of the Source, whatever the template's parameter says by then.
	PinsImage bool
	Zone      string
	Subnet    string
	Market    Market
	// Types are in order of preference. One empty type leaves the choice to
	// the template.
	Types []string
	// ByAttributes is true if the template chooses types, so that their order is ignored.
	ByAttributes bool
	// LowestPrice has the provider take the cheapest of the types on demand, whatever their order.
	LowestPrice bool
	Count       int
	// Tags go on the instances and their volumes from birth.
	Tags Tags
}

// Offer returns the launch's first choice, without its subnet.
func (l Launch) Offer() Offer { return Offer{Zone: l.Zone, Type: l.Types[0], Market: l.Market} }

// WithID returns the launch under an ID, which its instances get as a tag.
// The tag also says how many were asked for, so that another copy of the plugin can tell a listing that lacks some.
func (l Launch) WithID(id string) Launch {
	value := id
	if l.Count > 1 {
		value += launchSizeMark + strconv.Itoa(l.Count)
	}
	l.ID = id
	l.Tags = l.Tags.With(Tag{Key: TagLaunch, Value: value})
	return l
}

const launchSizeMark = "/"

// LaunchID returns the ID of the launch that made the instance, or "".
func (i Instance) LaunchID() string {
	id, _, _ := strings.Cut(i.Tags.Get(TagLaunch), launchSizeMark)
	return id
}

// LaunchSize returns how many instances that launch asked for.
func (i Instance) LaunchSize() int {
	_, size, _ := strings.Cut(i.Tags.Get(TagLaunch), launchSizeMark)
	count, _ := strconv.Atoi(size)
	return max(count, 1)
}

// Outcome is the provider's answer to a Launch. It may have fewer instances than were asked for,
// and yet no refusal. It may also have all the instances, and some refusals.
type Outcome struct {
	Instances []Instance
	Refusals  []Refusal
}

// Offer is one way to get an instance.
type Offer struct {
	Zone, Subnet, Type string
	Market             Market
}

func (o Offer) String() string {
	return strings.Join(lo.Compact([]string{string(o.Market), o.Type, o.Zone, o.Subnet}), " ")
}
