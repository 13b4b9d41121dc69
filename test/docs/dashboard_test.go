package docs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/report"
)

type dashboardQuery struct{ Expr, LegendFormat string }

type dashboard struct {
	Panels     []struct{ Targets []dashboardQuery }
	Templating struct {
		List []struct{ Name, Query string }
	}
}

func readDashboard(t *testing.T) (board dashboard, queries []dashboardQuery) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(read(t, "examples/grafana-dashboard.json")), &board))
	for _, panel := range board.Panels {
		queries = append(queries, panel.Targets...)
	}
	require.NotEmpty(t, queries)
	return board, queries
}

// findPromtool skips the test if there is no promtool, except in CI.
func findPromtool(t *testing.T) string {
	t.Helper()
	for _, name := range []string{filepath.Join(root, ".tools/prometheus/usr/bin/promtool"), "promtool"} {
		path, err := exec.LookPath(name)
		if err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI must parse the dashboard's queries: run make test-alerts")
	t.Skip("the dashboard's queries were not parsed: there is no promtool")
	return ""
}

func TestEveryDashboardQueryParses(t *testing.T) {
	_, queries := readDashboard(t)
	rules := []byte("groups:\n- name: dashboard\n  rules:\n")
	for i, query := range queries {
		rules = fmt.Appendf(rules, "  - {record: query_%d, expr: %q}\n", i, query.Expr)
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(file, rules, 0o600))

	out, err := exec.CommandContext(t.Context(), findPromtool(t), "check", "rules", file).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), fmt.Sprintf("%d rules found", len(queries)))
}

func TestTheDashboardNamesOnlyGaugesAndLabelsThatExist(t *testing.T) {
	labelsOf := lo.SliceToMap(report.Gauges, func(g report.Gauge) (string, []string) {
		return g.Name, slices.Concat(g.Labels, []string{"pool"})
	})
	board, queries := readDashboard(t)
	stringsAndRanges := regexp.MustCompile(`"[^"]*"|\[\w+\]`)
	for _, query := range queries {
		// Without its strings, ranges and operators, a query holds one gauge and labels of that gauge.
		names := all(t, `([A-Za-z_]\w*)`, stringsAndRanges.ReplaceAllString(query.Expr, ""))
		names = lo.Without(names, "sum", "min", "max", "by", "increase")
		gauges, labels := lo.FilterReject(names, func(name string, _ int) bool { return lo.HasKey(labelsOf, name) })
		require.Len(t, gauges, 1, query.Expr)
		assert.Subset(t, labelsOf[gauges[0]], labels, query.Expr)
		assert.Contains(t, query.Expr, `pool=~"$pool"`)

		grouping := strings.Split(all(t, `by \(([^)]+)\)`, query.Expr)[0], ", ")
		assert.ElementsMatch(t, grouping, all(t, `\{\{(\w+)\}\}`, query.LegendFormat), query.Expr)
	}

	variables := board.Templating.List
	require.Len(t, variables, 2)
	assert.Equal(t, []string{"datasource", "pool"}, []string{variables[0].Name, variables[1].Name})
	assert.Contains(t, labelsOf, all(t, `^label_values\((\w+), pool\)$`, variables[1].Query)[0])
}
