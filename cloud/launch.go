package cloud

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// Template is a launch template, resolved to one version.
type Template struct {
	Source
	Name string
	// OfGroup is true if it stands for whatever the group of that name launches.
	OfGroup bool
	// DefaultVersion and LatestVersion are where the template's aliases point.
	DefaultVersion, LatestVersion int64
	// Type is the template's own instance type, if it has one.
	Type string
	// ChoosesType is true when the template describes its instances by
	// attributes, so that a launch needs no type.
	ChoosesType bool
	// Boots is its image. Only a pool that matches types by pattern reads more of that than the ID.
	Boots Image
	// FloatingImage is true when the image is looked up in a parameter, so that a new image makes no new version.
	// ImageFault says why that parameter cannot be read. The image then has no ID.
	FloatingImage bool
	ImageFault    string
	// MetadataTags is true if instances can read their tags, which limits the keys.
	// It is nil if the template leaves that to the account's default.
	MetadataTags *bool
	// TagKeys are those that the template gives an instance.
	TagKeys []string
	// OwnTags are the plugin's tags on the template itself. No instance inherits them.
	OwnTags Tags
	// Flaws are the settings that make launches fail, or pin what the plugin
	// must choose.
	Flaws []Flaw
	// Traps let an instance launch, and make it fail its pool later. Cautions work only
	// if something is so that no call shows. Each names the setting and the fix.
	Traps, Cautions []string
}

// Title names the version in a message.
func (t Template) Title() string {
	if t.OfGroup {
		return "the group " + t.Name
	}
	return fmt.Sprintf("version %d of template %s%s", t.Version, t.Name, t.withImage())
}

// FlawsIn returns what is wrong with the template for any of the markets.
func (t Template) FlawsIn(markets ...Market) []string {
	return lo.FilterMap(t.Flaws, func(f Flaw, _ int) (string, bool) {
		return f.Text, f.Market == "" || slices.Contains(markets, f.Market)
	})
}

// Flaw is a template setting that cannot work.
type Flaw struct {
	// Market limits the flaw to launches in one market; "" means all.
	Market Market
	// Text names the setting and the fix.
	Text string
}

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
	l.ID, l.Tags = id, l.Tags.With(Tag{Key: TagLaunch, Value: value})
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

// Outcome is the provider's answer to a Launch. It can hold both fewer
// instances than were asked for and no refusal, or all of them and some.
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

// Refusal is a failed launch, and the offers that would fail the same way.
type Refusal struct {
	// Scope holds what the failure depends on. An empty field means any.
	Scope Offer
	Cause Error
}

// Refuse works out how far the failure of one offer reaches.
func Refuse(tried Offer, cause Error) Refusal {
	var scope Offer
	switch cause.Class {
	case Capacity:
		scope = Offer{Zone: tried.Zone, Type: tried.Type, Market: tried.Market}
	case Unsupported:
		scope = Offer{Zone: tried.Zone, Type: tried.Type}
	case SubnetFull:
		scope = Offer{Zone: tried.Zone, Subnet: tried.Subnet}
	case Quota:
		scope = Offer{Type: tried.Type, Market: tried.Market}
	case MarketAccess:
		scope = Offer{Market: tried.Market}
	default:
		// Any code can be about one subnet, as when it is in another VPC or IAM leaves it out.
		if !cause.FailsEveryCall() {
			scope = Offer{Zone: tried.Zone, Subnet: tried.Subnet, Market: tried.Market}
		}
	}
	return Refusal{Scope: scope, Cause: cause}
}

// Text says what was refused, and gives the provider's code and message.
func (r Refusal) Text() string {
	return strings.TrimPrefix(r.Scope.String()+": ", ": ") + r.Cause.Error()
}

// Covers reports whether the refusal applies to o.
func (r Refusal) Covers(o Offer) bool {
	matches := func(scope, value string) bool { return scope == "" || scope == value }
	return matches(r.Scope.Zone, o.Zone) && matches(r.Scope.Subnet, o.Subnet) &&
		matches(r.Scope.Type, o.Type) && matches(string(r.Scope.Market), string(o.Market))
}
