package spec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/nomad-autoscaler/plugins/shared"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"

	"aws-ec2/scaleutils"
)

// defaultStatusTimeout is what the agent allows a Status call at its default evaluation interval.
const defaultStatusTimeout = 7500 * time.Millisecond

// Parse reads a policy's target block. The error holds every mistake in the
// block; see Causes.
func Parse(config map[string]string) (s Spec, warnings []string, err error) {
	warnings, mistakes := read(config, s.keys(), agentKeys, NamesGroup(config))
	if s.ASG != "" && s.Selector == scaleutils.HighestOrdinal {
		mistakes = append(mistakes, fmt.Errorf("%s = %q: a group's members have no ordinals; "+
			`write "newest_create_index"`, sdk.TargetConfigNodeSelectorStrategy, s.Selector))
	}
	mistakes = append(mistakes, missingCompanions(config, windowCompanions)...)
	mistakes = append(mistakes, dataVolumeMistakes(s, config)...)
	mistakes = append(mistakes, typeMistakes(s, config)...)
	s.Pool = cmp.Or(s.ASG, s.Pool)
	if len(mistakes) > 0 {
		return Spec{}, warnings, Combine(mistakes)
	}
	class := config[sdk.TargetConfigKeyClass]
	if class != s.NodeClass {
		warnings = append(warnings, fmt.Sprintf("%s = %s: the agent's metrics take it as written; write %s",
			sdk.TargetConfigKeyClass, quote(class), quote(s.NodeClass)))
	}
	if s.MaxAge > 0 && s.MaxAge < time.Hour {
		warnings = append(warnings, fmt.Sprintf("%s = %s: every instance is replaced after only %s; "+
			`write "30d" for 30 days`, keyMaxAge, quote(config[keyMaxAge]), s.MaxAge))
	}
	return s, warnings, nil
}

// NamesGroup reports whether a policy's target block is for an Auto Scaling group. A block with an
// empty aws_pool_name is not, since a template may have failed to fill that name in.
func NamesGroup(config map[string]string) bool {
	return lo.HasKey(config, keyGroup) && !lo.HasKey(config, keyPool)
}

// HasRequiredKey reports whether a target block has a key that this plugin requires.
func HasRequiredKey(config map[string]string) bool {
	return slices.ContainsFunc(new(Spec).keys(), func(k key) bool {
		return k.required != "" && !k.groupOnly && config[k.name] != ""
	})
}

// StatusTimeout returns how long the agent waits for the Status call that it
// sent config with.
func StatusTimeout(config map[string]string) time.Duration {
	timeout, err := time.ParseDuration(config[shared.PluginConfigKeyGRPCTimeout])
	if err != nil || timeout <= 0 {
		return defaultStatusTimeout
	}
	return timeout
}

// Diff returns the names of the keys whose values differ between s and other.
func (s Spec) Diff(other Spec) []string {
	var names []string
	theirs := other.keys()
	for i, k := range s.keys() {
		if !reflect.DeepEqual(k.field.address, theirs[i].field.address) {
			names = append(names, k.name)
		}
	}
	return names
}

// key is one row of a block's table.
type key struct {
	name  string
	field field
	// preset stands in for an absent or empty value.
	preset string
	// required is an example for a key that must be set, and "" for others.
	required string
	// secret keeps the value out of messages.
	secret bool
	// verbatim spares the value the usual tidying, because something else reads
	// it exactly as it was written.
	verbatim bool
	// groupOnly marks a key that applies only to an Auto Scaling group.
	groupOnly bool
	// inGroup is set for a key that an Auto Scaling group refuses, and says what to do instead.
	inGroup string
}

// field is where a key's value goes.
type field struct {
	address any
	set     func(value string) error
}

// into binds a reader to the variable that it fills. A reader's error says what
// is wrong and how to mend it. key.read adds the key and the value.
func into[T any](address *T, reader func(string) (T, error)) field {
	return field{address: address, set: func(value string) (err error) {
		*address, err = reader(value)
		return err
	}}
}

// read fills the fields of a table from config. It lets the keys in ignored through.
//
// For an Auto Scaling group, an unknown key is only a warning, since aws-asg ignores such keys.
// A key that looks like dry-run is still a mistake, since it may be meant to prevent scaling.
func read(config map[string]string, table []key, ignored []string, group bool) (warnings []string, mistakes []error) {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		instead, leftover := leftovers[name]
		switch {
		case leftover && !group:
			warnings = append(warnings, fmt.Sprintf("%s belongs to aws-asg and is ignored: %s", name, instead))
		case has(table, name) || slices.Contains(ignored, name):
		case group && !resemblesDryRun(name):
			warnings = append(warnings, unknownKey(name, table).Error())
		default:
			mistakes = append(mistakes, unknownKey(name, table))
		}
	}
	for _, k := range table {
		if err := k.readIfItApplies(config, group); err != nil {
			mistakes = append(mistakes, err)
		}
	}
	return warnings, mistakes
}

// readIfItApplies reads a key, or refuses it if it is set and belongs to the other kind of pool.
func (k key) readIfItApplies(config map[string]string, group bool) error {
	value := tidy(config[k.name])
	switch {
	case k.groupOnly && !group:
		if value == "" || leftovers[k.name] != "" {
			return nil
		}
		return fmt.Errorf("%s: that is for an Auto Scaling group; remove it, or write %s in place of %s",
			k.show(value), keyGroup, keyPool)
	case k.inGroup != "" && group:
		if value == "" || strings.EqualFold(value, k.preset) {
			return nil
		}
		return fmt.Errorf("%s: the group launches its own instances; %s, or set %s for a pool of the plugin's own",
			k.show(value), k.inGroup, keyPool)
	}
	return k.read(config)
}

func resemblesDryRun(name string) bool {
	lowerLetter := func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1 // strings.Map drops the character.
		}
		return unicode.ToLower(r)
	}
	letters := strings.Map(lowerLetter, shorten(name))
	return strings.Contains(letters, "dry") || levenshtein.Distance(letters, "dryrun", nil) <= 2
}

// isSet reports whether a key has a value that is not blank.
func isSet(config map[string]string, name string) bool { return tidy(config[name]) != "" }

func has(table []key, name string) bool {
	return slices.ContainsFunc(table, func(k key) bool { return k.name == name })
}

// placeholder matches what a template engine leaves where it had no value, or
// did not run.
var placeholder = regexp.MustCompile(`<no value>|<nil>|\{\{.*\}\}|\[\[.*\]\]|\$\{.*\}`)

func (k key) read(config map[string]string) error {
	raw, present := config[k.name]
	value := cmp.Or(tidy(raw), k.preset)
	switch {
	case k.verbatim && present:
		value = raw
	case value == "" && k.required != "":
		return fmt.Errorf("%s is missing or empty; set it, as in %s = %q", k.name, k.name, k.required)
	case value == "":
		return nil
	case placeholder.MatchString(value):
		return fmt.Errorf("%s: a template variable was not filled in; check what renders this file", k.show(raw))
	}
	if err := k.field.set(value); err != nil {
		return fmt.Errorf("%s: %w", k.show(raw), err)
	}
	return nil
}

// show writes the key and its value as the operator did, unless the value is
// secret or is an address with a password in it.
func (k key) show(raw string) string {
	if k.secret || (k.name == keyNomadAddress && strings.Contains(raw, "@")) {
		return k.name
	}
	return k.name + " = " + quote(raw)
}

// quotePairs are the marks that end up around a pasted value.
var quotePairs = [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}}

// tidy strips what copying and templating leave around a value: white space,
// invisible characters, and one pair of quotes.
func tidy(value string) string {
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	value = strings.TrimFunc(value, blank)
	for _, pair := range quotePairs {
		rest, opened := strings.CutPrefix(value, pair[0])
		inner, closed := strings.CutSuffix(rest, pair[1])
		if opened && closed && !strings.Contains(inner, pair[1]) {
			return strings.TrimFunc(inner, blank)
		}
	}
	return value
}
