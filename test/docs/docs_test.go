// Package docs checks that the manual agrees with the code, and that the code keeps to its architecture.
package docs

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(text)
}

// all returns the first group of every match. It fails the test if nothing matches.
func all(t *testing.T, pattern, text string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, pattern)
	return found
}

// section returns the first column of the tables under a heading.
func section(t *testing.T, page, heading string) []string {
	t.Helper()
	_, text, _ := strings.Cut(read(t, page), "\n## "+heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	return firstColumn(t, text)
}

func firstColumn(t *testing.T, text string) []string {
	t.Helper()
	return all(t, "`([^`]+)`", strings.Join(all(t, `(?m)^\| ([^|]+)`, text), " "))
}

func TestEveryReasonIsExplained(t *testing.T) {
	reasons := all(t, `Reason = "(.+)"`, read(t, "plugin/plan/reason/reason.go"))
	assert.ElementsMatch(t, reasons, firstColumn(t, read(t, "docs/reasons.md")))
}

func TestEveryGaugeAndAlertIsExplained(t *testing.T) {
	gauges := all(t, `Name: +"(\w+)"`, read(t, "plugin/report/gauges.go"))
	assert.Equal(t, gauges, section(t, "docs/monitoring.md", "Gauges"))
	rules := read(t, "examples/alerts.yml")
	assert.Equal(t, all(t, `alert: (\w+)`, rules), section(t, "docs/monitoring.md", "What to alert on"))
	runbook := all(t, `(?m)^### (Pool\w+)`, read(t, "docs/monitoring.md"))
	assert.Equal(t, all(t, `alert: (\w+)`, rules), runbook, "the runbook")
	assert.Subset(t, section(t, "docs/monitoring.md", "Gauges"), all(t, `(aws_ec2_\w+)`, rules))
}

func TestEveryStoredKeyIsExplained(t *testing.T) {
	tags := []string{"Name"}
	for _, name := range all(t, `TagPrefix \+ "(.+)"`, read(t, "cloud/tags.go")) {
		tags = append(tags, "nomad-autoscaler:"+name)
	}
	assert.ElementsMatch(t, tags, lo.Union(
		section(t, "docs/state.md", "Tags"),
		section(t, "docs/state.md", "The tags of a data volume"),
		section(t, "docs/state.md", "The tags of a group"),
	))
	markerKeys := all(t, `meta\w+ += "(.+)"`, read(t, "scaleutils/nomad/drain.go"))
	assert.ElementsMatch(t, markerKeys, section(t, "docs/state.md", "The drain marker"))
}

func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	table := section(t, "docs/architecture.md", "Packages")
	for _, top := range []string{"plugin", "scaleutils", "cloud", "zones", "words"} {
		require.NoError(t, fs.WalkDir(os.DirFS(root), top, func(dir string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() || strings.Contains(dir, "testdata") {
				return err
			}
			require.Contains(t, table, dir)
			pkg, err := build.ImportDir(filepath.Join(root, dir), 0)
			for _, path := range pkg.Imports {
				if ours, ok := strings.CutPrefix(path, "aws-ec2/"); ok {
					assert.Greater(t, slices.Index(table, ours), slices.Index(table, dir), "%s imports %s", dir, ours)
				}
			}
			return err
		}))
	}
}

// A type with many methods has many jobs, and each of them can touch all of its state.
func TestNoTypeHasManyMethods(t *testing.T) {
	const most = 27
	receiver := regexp.MustCompile(`(?m)^func \((?:\w+ )?\*?(\w+)`)
	methods := map[string]int{}
	for _, dir := range section(t, "docs/architecture.md", "Packages") {
		for _, file := range sourcesIn(t, dir) {
			source := read(t, file)
			for _, match := range receiver.FindAllStringSubmatch(source, -1) {
				methods[dir+"."+match[1]]++
			}
		}
	}
	require.NotEmpty(t, methods)
	assert.Empty(t, lo.PickBy(methods, func(_ string, n int) bool { return n > most }))
}

func TestOnlyTheApplierAndTheBackEndsCanWrite(t *testing.T) {
	for _, dir := range []string{"plugin/pool/observe", "plugin/pool/journal"} {
		for _, file := range sourcesIn(t, dir) {
			assert.NotRegexp(t, `client\.(Set|Cloud|Groups|Balancers|Cluster)\b`, read(t, file), file)
		}
	}
}

func sourcesIn(t *testing.T, dir string) []string {
	pkg, err := build.ImportDir(filepath.Join(root, dir), 0)
	require.NoError(t, err)
	return lo.Map(pkg.GoFiles, func(name string, _ int) string { return filepath.Join(dir, name) })
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, err := fs.Glob(os.DirFS(root), "docs/*.md")
	require.NoError(t, err)
	// The first group is the link's path, and the second is its anchor.
	links := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	for _, page := range append(pages, "README.md") {
		for _, link := range links.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(filepath.Join(root, target))
			if assert.NoError(t, err, page) && link[2] != "" {
				assert.Contains(t, anchors(t, target), link[2], page)
			}
		}
	}
}

func anchors(t *testing.T, page string) []string {
	headings := all(t, `(?m)^#+ (.+)`, read(t, page))
	for i, heading := range headings {
		bare := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
		headings[i] = strings.ReplaceAll(bare, " ", "-")
	}
	return headings
}
