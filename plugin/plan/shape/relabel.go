package shape

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// relabel returns a new node like the sample, but named for another zone, type and market. It keeps the sample's size.
// If a sample in us-east-1a has the meta rack = "us-east-1a-1", a node in us-east-1b gets "us-east-1b-1".
// The type is replaced in the same way. The market is replaced only where it is a whole value.
func relabel(sample roster.Sample, to kind) *nomad.Node {
	rename := func(text string) string {
		text = replaceWord(text, sample.Zone, to.Zone)
		return replaceWord(text, sample.Type, to.Type)
	}
	renameValues := func(properties map[string]string) map[string]string {
		return lo.MapValues(properties, func(text, _ string) string {
			if text == string(sample.Market) && text != "" {
				return string(cmp.Or(to.Market, sample.Market))
			}
			return rename(text)
		})
	}

	old := sample.Node
	n := &nomad.Node{
		ID:         old.ID,
		Name:       old.Name,
		Datacenter: rename(old.Datacenter),
		Class:      rename(old.Class),
		Pool:       rename(old.Pool),
		Attributes: renameValues(lo.Assign(old.SharedAttributes, old.Attributes)),
		Meta:       renameValues(old.Meta),
		Capacity:   old.Capacity,
	}
	maps.Copy(n.Attributes, attributesOf(to.Offer))
	n.CSIPlugins = lo.Map(old.CSIPlugins, func(plugin nomad.CSIPlugin, _ int) nomad.CSIPlugin {
		plugin.Topology = renameValues(plugin.Topology)
		return plugin
	})
	// A dynamic host volume was created on the sample alone.
	n.HostVolumes = slices.DeleteFunc(slices.Clone(old.HostVolumes), nomad.HostVolume.Dynamic)
	return n
}

// attributesOf returns the attributes that Nomad reads from EC2's metadata. It leaves out what the offer leaves
// open, such as the market in an Auto Scaling group.
func attributesOf(offer cloud.Offer) map[string]string {
	all := map[string]string{
		nomad.AttrZone:         offer.Zone,
		nomad.AttrInstanceType: offer.Type,
		nomad.AttrLifeCycle:    string(offer.Market),
	}
	return lo.OmitByValues(all, []string{""})
}

// replaceWord replaces a word wherever no letter, digit or underscore touches it.
func replaceWord(text, word, by string) string {
	if word == "" || word == by || !strings.Contains(text, word) {
		return text
	}
	pieces := strings.Split(text, word)
	var replaced strings.Builder
	replaced.WriteString(pieces[0])
	for i, after := range pieces[1:] {
		before := pieces[i]
		touchedBefore := before != "" && isWordByte(before[len(before)-1])
		touchedAfter := after != "" && isWordByte(after[0])
		if touchedBefore || touchedAfter {
			replaced.WriteString(word)
		} else {
			replaced.WriteString(by)
		}
		replaced.WriteString(after)
	}
	return replaced.String()
}

func isWordByte(c byte) bool {
	return c == '_' || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))
}
