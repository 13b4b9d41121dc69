package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/fatih/color"
	"github.com/mitchellh/go-wordwrap"
)

const (
	// maxAlike is how many rows of one kind a table shows, unless it is verbose.
	maxAlike = 10
	// maxCell keeps one long name from pushing a whole table off the screen.
	maxCell = 48
	// minWrap is the narrowest column that prose is wrapped to.
	minWrap = 30
)

// Style is how text is laid out. The zero Style suits a log or a pipe.
type Style struct {
	Color bool
	// Width is where prose wraps; 0 is nowhere.
	Width int
	// Verbose shows every row of a long table.
	Verbose bool
}

// The inks that a line can be written in.
const (
	plain    = color.Reset
	strong   = color.Bold
	addition = color.FgGreen
	deletion = color.FgRed
	caution  = color.FgYellow
	update   = color.FgCyan
)

// Safe spells out every character that a terminal would obey or hide, so that
// a name from a job, node or tag can only be text.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// page collects lines. All text reaches it through line, which makes it safe.
type page struct {
	Style
	lines []string
}

func (p *page) text() string {
	if len(p.lines) == 0 {
		return ""
	}
	return strings.Join(p.lines, "\n") + "\n"
}

func (p *page) line(ink color.Attribute, text string) {
	text = strings.TrimRight(Safe(text), " ")
	if p.Color && ink != plain {
		pen := color.New(ink)
		pen.EnableColor()
		text = pen.Sprint(text)
	}
	p.lines = append(p.lines, text)
}

// gap leaves one blank line.
func (p *page) gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

func (p *page) heading(text string) {
	p.gap()
	p.line(strong, text)
}

// prose writes text after lead, wrapped so that it stays clear of lead's column.
func (p *page) prose(ink color.Attribute, lead, text string) {
	text = Safe(text)
	if p.Width > 0 {
		text = wordwrap.WrapString(text, uint(max(p.Width-len(lead), minWrap)))
	}
	for part := range strings.SplitSeq(text, "\n") {
		p.line(ink, lead+part)
		lead = strings.Repeat(" ", len(lead))
	}
}

// row is one row of a table.
type row struct {
	ink   color.Attribute
	cells []string
	// notes go on lines of their own below the row.
	notes []string
	// sharesNotes is true if the rows in a run that have the same notes show them once, below the last.
	sharesNotes bool
	// kind describes the rows that this one may be folded with, as in "more
	// <kind>". A row without one is always shown.
	kind string
}

// table writes rows in aligned columns, and counts those that it folds away.
func (p *page) table(rows []row) {
	var shown []row
	var folded []string
	alike := map[string]int{}
	for _, r := range rows {
		alike[r.kind]++
		if r.kind == "" || p.Verbose || alike[r.kind] <= maxAlike {
			shown = append(shown, r)
		} else if alike[r.kind] == maxAlike+1 {
			folded = append(folded, r.kind)
		}
	}
	sharing := 0
	for i, line := range align(shown) {
		r := shown[i]
		p.line(r.ink, line)
		sharing++
		if r.sharesNotes && i+1 < len(shown) && slices.Equal(r.notes, shown[i+1].notes) {
			continue
		}
		if sharing > 1 {
			p.line(plain, fmt.Sprintf("      each of these %d is", sharing))
		}
		for _, note := range r.notes {
			p.prose(plain, "      ", note)
		}
		sharing = 0
	}
	for _, kind := range folded {
		p.line(plain, fmt.Sprintf("  ... and %d more %s", alike[kind]-maxAlike, kind))
	}
}

// align returns a line for each row.
func align(rows []row) []string {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		fmt.Fprintln(w, strings.Join(each(r.cells, cell), "\t"))
	}
	w.Flush() // A strings.Builder takes every write.
	return strings.Split(aligned.String(), "\n")[:len(rows)]
}

func cell(text string) string {
	runes := []rune(Safe(text))
	if len(runes) > maxCell {
		return string(runes[:maxCell-3]) + "..."
	}
	return Safe(text)
}

// few returns the first of items, and a count of the rest.
func (s Style) few(items []string, limit int) []string {
	if s.Verbose || len(items) <= limit+1 {
		return items
	}
	return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
}
