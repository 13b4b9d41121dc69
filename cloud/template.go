package cloud

import (
	"fmt"
	"slices"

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
	// BootImage is the template's image. Only a pool that matches types by pattern reads more of it than the ID.
	BootImage Image
	// FloatingImage is true when the image is looked up in a parameter, so that a new image makes no new version.
	FloatingImage bool
	// ImageFault says why that parameter cannot be read. The image then has no ID.
	ImageFault string
	// MetadataTags is true if instances can read their tags, which limits the keys.
	// It is nil if the template leaves that to the account's default.
	MetadataTags *bool
	// TagKeys are the keys of the tags that the template gives an instance.
	TagKeys []string
	// OwnTags are the plugin's tags on the template itself. No instance inherits them.
	OwnTags Tags
	// LaunchFaults are the settings that make launches fail, or pin what the plugin
	// must choose.
	LaunchFaults []LaunchFault
	// PoolFaults are the settings that let an instance launch, and make it fail its pool later. Each names the fix.
	PoolFaults []string
	// Warnings are the settings that work only on a condition which no call can test. Each names the fix.
	Warnings []string
}

// Title names the version in a message.
func (t Template) Title() string {
	if t.OfGroup {
		return "the group " + t.Name
	}
	return fmt.Sprintf("version %d of template %s%s", t.Version, t.Name, t.withImage())
}

// LaunchFaultsIn returns what is wrong with the template for any of the markets.
func (t Template) LaunchFaultsIn(markets ...Market) []string {
	return lo.FilterMap(t.LaunchFaults, func(f LaunchFault, _ int) (string, bool) {
		return f.Text, f.Market == "" || slices.Contains(markets, f.Market)
	})
}

// LaunchFault is a template setting that cannot work.
type LaunchFault struct {
	// Market limits the flaw to launches in one market; "" means all.
	Market Market
	// Text names the setting and the fix.
	Text string
}
