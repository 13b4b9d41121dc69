// Package report presents plans, pools and findings as text or JSON. Both come
// from the same types, so they cannot disagree. It does no I/O.
//
// Scripts depend on the JSON. A field may be added, but never renamed, removed
// or given another meaning without a new formatVersion.
package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/fatih/color"
	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
)

const formatVersion = 1

// Entry is what a command has to say of one policy. It holds one of Plan,
// Status and Findings, unless Error says why the command could not finish.
type Entry struct {
	File     string    `json:"file"`
	Policy   string    `json:"policy"`
	Plan     *Plan     `json:"plan,omitempty"`
	Status   *Status   `json:"status,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	Error    string    `json:"error,omitempty"`
}

// Note is a named reason with its evidence.
type Note struct {
	Reason string `json:"reason"`
	Detail string `json:"detail"`
}

// Identity says which instance a line is about.
type Identity struct {
	Instance string `json:"instance_id"`
	Name     string `json:"name"`
	Node     string `json:"node_id"`
	Zone     string `json:"zone"`
}

// Text returns entries as a person reads them. It leaves out their errors.
func Text(entries []Entry, style Style) string {
	p := page{Style: style}
	for _, e := range entries {
		if e.Plan == nil && e.Status == nil && e.Findings == nil {
			continue
		}
		p.heading(fmt.Sprintf("Policy %q in %s", e.Policy, e.File))
		switch {
		case e.Plan != nil:
			e.Plan.write(&p)
		case e.Status != nil:
			e.Status.write(&p)
		default:
			writeFindings(&p, e.Findings, e.Error == "")
		}
	}
	return p.text()
}

// JSON returns entries as one document.
func JSON(entries []Entry) (string, error) {
	return encode(struct {
		FormatVersion int     `json:"format_version"`
		Policies      []Entry `json:"policies"`
	}{formatVersion, entries})
}

func encode[Document any](document Document) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(document)

	// JSON lets through some characters that a terminal obeys.
	var safe strings.Builder
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String(), err
}

func noteOf(n reason.Note) Note { return Note{Reason: string(n.Reason), Detail: n.Detail} }

// optionalNote returns nil for a note that says nothing.
func optionalNote(n reason.Note) *Note {
	if !n.Set() {
		return nil
	}
	return new(noteOf(n))
}

// each converts a list, and never returns nil: JSON shows an empty one as [].
func each[From, To any](list []From, convert func(From) To) []To {
	return lo.Map(list, func(item From, _ int) To { return convert(item) })
}

func identityOf(m *plan.Step) Identity {
	return Identity{Instance: m.ID(), Name: m.Name(), Node: lo.FromPtr(m.Node).ID, Zone: m.Zone()}
}

// writeTrouble writes what needs a person, and then the warnings that do not.
func writeTrouble(p *page, attention, warnings []Note) {
	write := func(ink color.Attribute, title string, notes []Note) {
		if len(notes) > 0 {
			p.heading(title)
		}
		for _, n := range notes {
			p.prose(ink, "  * ", n.Reason+": "+n.Detail)
		}
	}
	warnings = lo.Without(warnings, attention...)
	write(deletion, "Needs attention", attention)
	write(caution, words.Plural(len(warnings), "warning"), warnings)
}

// writeNote writes a note, if there is one, under a label.
func writeNote(p *page, label string, n *Note) {
	if n != nil {
		p.prose(caution, "", fmt.Sprintf("%s (%s): %s", label, n.Reason, n.Detail))
	}
}
