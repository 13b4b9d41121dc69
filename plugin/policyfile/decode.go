package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aws-ec2/plugin/spec"
)

const (
	// maxDiagnostics is how many of a file's syntax errors are shown. Later ones
	// mostly follow from the first.
	maxDiagnostics = 5
	// maxDepth keeps the parser, which recurses, from overflowing its stack.
	maxDepth = 1000
)

// hints add the fix to the commonest diagnostics, by a phrase in each.
var hints = []struct{ phrase, fix string }{
	{"have tuple", `write a list as one string with commas, such as "a,b"`},
	{`Blocks of type "job"`, "this is a Nomad job; pass the policy that its template renders"},
	{`Blocks of type "apm"`, "this is the agent's config; pass it with -config, and then a policy"},
	{`"plugin_dir"`, "this is the agent's config; pass it with -config, and then a policy"},
}

// decode reads the policies of one file.
func decode(name string, raw []byte) ([]spec.Policy, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if depth(text) > maxDepth {
		return nil, fmt.Errorf("%s: brackets nest more than %d deep; is this a policy file?", name, maxDepth)
	}
	blocks, withoutEnabled, err := scalingBlocks(name, text, functions)
	if err != nil {
		return nil, err
	}
	flaws := fileFlaws(name, raw, text)
	for _, block := range blocks {
		if block.Doc == nil {
			return nil, fmt.Errorf("%s: scaling %q has no policy block, which crashes the agent; add one",
				name, block.Name)
		}
		flaws = lo.Union(flaws, durationFlaws(block.Doc))
	}
	// A file that decodes only with the functions must call one of them.
	_, _, errWithoutFunctions := scalingBlocks(name, text, nil)
	callsFunctions := errWithoutFunctions != nil

	policies := make([]spec.Policy, 0, len(blocks))
	for _, block := range blocks {
		if slices.ContainsFunc(policies, func(p spec.Policy) bool { return p.Name == block.Name }) {
			return nil, fmt.Errorf("%s: two scaling blocks are named %q, and the agent would drop the first; "+
				"rename one", name, block.Name)
		}
		p := newPolicy(name, block, flaws)
		if slices.Contains(withoutEnabled, p.Name) {
			p.Faults = append(p.Faults,
				"the agent skips a policy that does not say that it is enabled; add enabled = true")
		}
		if callsFunctions {
			p.Warnings = append(p.Warnings, "Nomad Autoscaler 0.5.0 cannot read a file that calls jsonencode; "+
				`unless yours is later, write a list as one string, such as "a,b"`)
		}
		policies = append(policies, p)
	}
	return policies, nil
}

// depth returns how deep brackets nest in text.
func depth(text []byte) int {
	open, deepest := 0, 0
	for _, c := range text {
		switch c {
		case '(', '[', '{':
			open++
		case ')', ']', '}':
			open = max(open-1, 0)
		}
		deepest = max(deepest, open)
	}
	return deepest
}

// fileFlaws returns why the agent would not read a file that decodes here.
func fileFlaws(name string, raw, text []byte) []string {
	var flaws []string
	if name != stdinName && !slices.Contains(extensions, filepath.Ext(name)) {
		flaws = append(flaws, "the agent skips a file of this name; give it the ending .hcl or .json")
	}
	if !bytes.Equal(raw, text) {
		if _, _, err := scalingBlocks(name, raw, functions); err != nil {
			flaws = append(flaws, "the agent cannot read this file's encoding; "+
				"save it as UTF-8 without a byte order mark")
		}
	}
	return flaws
}

// functions are what a policy may call in the agent's releases after 0.5.0.
var functions = &hcl.EvalContext{Functions: map[string]function.Function{"jsonencode": stdlib.JSONEncodeFunc}}

// scalingBlocks decodes a file's scaling blocks. It also returns the names of those without an enabled line.
func scalingBlocks(name string, text []byte, scope *hcl.EvalContext) ([]*sdk.FileDecodeScalingPolicy, []string, error) {
	parse := hclparse.NewParser().ParseHCL
	if isJSON(name, text) {
		parse = hclparse.NewParser().ParseJSON
		scope = nil // With a scope, HCL would read the strings of a JSON file as templates.
	}
	var content sdk.FileDecodeScalingPolicies
	f, diagnostics := parse(text, name)
	if !diagnostics.HasErrors() {
		diagnostics = gohcl.DecodeBody(f.Body, scope, &content)
	}
	if diagnostics.HasErrors() {
		return nil, nil, explain(diagnostics)
	}
	return content.ScalingPolicies, namesWithoutEnabled(f.Body, scope), nil
}

// namesWithoutEnabled decodes the file again, since the agent's type cannot tell a missing line from enabled = false.
func namesWithoutEnabled(file hcl.Body, scope *hcl.EvalContext) (names []string) {
	var content struct {
		Blocks []struct {
			Name    string   `hcl:"name,label"`
			Enabled *bool    `hcl:"enabled"`
			Rest    hcl.Body `hcl:",remain"`
		} `hcl:"scaling,block"`
	}
	_ = gohcl.DecodeBody(file, scope, &content) // The file has just passed a stricter decoding.
	for _, block := range content.Blocks {
		if block.Enabled == nil {
			names = append(names, block.Name)
		}
	}
	return names
}

// isJSON goes by the file's ending, as the agent does. Standard input has no ending, so its
// first character decides: no HCL file starts with a brace.
func isJSON(name string, text []byte) bool {
	ending := filepath.Ext(name)
	if slices.Contains(extensions, ending) {
		return ending == ".json"
	}
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// explain gives the first diagnostics, in the order of the file, a line each.
func explain(diagnostics hcl.Diagnostics) error {
	start := func(d *hcl.Diagnostic) int {
		if d.Subject == nil {
			return 0
		}
		return d.Subject.Start.Byte
	}
	slices.SortStableFunc(diagnostics, func(a, b *hcl.Diagnostic) int { return start(a) - start(b) })
	// One bad value gives a second diagnostic that only says it has no value.
	diagnostics = slices.CompactFunc(diagnostics, func(a, b *hcl.Diagnostic) bool { return start(a) == start(b) })
	shown := diagnostics[:min(len(diagnostics), maxDiagnostics)]
	err := errors.Join(shown.Errs()...)
	for _, hint := range hints {
		if strings.Contains(err.Error(), hint.phrase) {
			return fmt.Errorf("%w\nHint: %s", err, hint.fix)
		}
	}
	return err
}
