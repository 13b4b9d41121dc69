// Package report presents plans, pools and findings as text or JSON. Both come
// from the same types, so they cannot disagree. It does no I/O.
// It may import the planner's packages, spec, cloud and scaleutils, and never package pool or a client.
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

// maxNotes is how many notes one heading shows, unless the style is verbose.
const maxNotes = 20

// Entry is what a command has to say of one policy. It holds that command's
// result, unless Error says why the command could not finish.
type Entry struct {
	File     string    `json:"file"`
	Policy   string    `json:"policy"`
	View     *View     `json:"view,omitempty"`
	Plan     *Plan     `json:"plan,omitempty"`
	Status   *Status   `json:"status,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	Why      []Answer  `json:"why,omitempty"`
	History  *History  `json:"history,omitempty"`
	Order    *Order    `json:"order,omitempty"`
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
		body := page{Style: style}
		e.write(&body)
		if len(body.lines) > 0 {
			p.heading(fmt.Sprintf("Policy %q in %s", e.Policy, e.File))
			e.View.write(&p)
			p.lines = append(p.lines, body.lines...)
		}
	}
	return p.text()
}

func (e Entry) write(out *page) {
	switch {
	case e.Order != nil:
		e.Order.write(out)
	case e.Plan != nil:
		e.Plan.write(out)
	case e.Status != nil:
		e.Status.write(out)
	case e.History != nil:
		e.History.write(out)
	case e.Why != nil:
		writeAnswers(out, e.Why)
	case e.Findings != nil:
		writeFindings(out, e.Findings, e.Error == "")
	}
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

// writeAttention writes what needs a person. It comes before everything but the title.
func writeAttention(p *page, attention []Note) {
	if len(attention) > 0 {
		writeNotes(p, deletion, "Needs attention", attention)
		p.gap()
	}
}

// writeWarnings leaves out those that writeAttention has shown.
func writeWarnings(p *page, warnings, attention []Note) {
	warnings = lo.Without(warnings, attention...)
	if len(warnings) > 0 {
		writeNotes(p, caution, words.Plural(len(warnings), "warning"), warnings)
	}
}

func writeNotes(p *page, ink color.Attribute, title string, notes []Note) {
	p.heading(title)
	lines := each(notes, func(n Note) string { return n.Reason + ": " + n.Detail })
	for _, line := range p.few(lines, maxNotes) {
		p.prose(ink, "  * ", line)
	}
}

// writeNote writes a note, if there is one, under a label.
func writeNote(p *page, label string, n *Note) {
	if n != nil {
		p.prose(caution, "", fmt.Sprintf("%s (%s): %s", label, n.Reason, n.Detail))
	}
}
