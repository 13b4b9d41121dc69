package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/samber/lo"

	"aws-ec2/test/day"
	"aws-ec2/test/rig"
)

// movedBefore is how many allocations the arm with patterns moves on each day if a swap is not weighed against the
// work that it disturbs. Its median is the limit for the target on moved allocations.
var movedBefore = []int{388, 329, 280, 409, 459}

// days are the bills of one arm, by seed.
type days []day.Bill

// figure is a number that each day has. A higher number is worse.
type figure func(day.Bill) float64

func (d days) sorted(f figure) []float64 {
	return slices.Sorted(slices.Values(lo.Map(d, func(b day.Bill, _ int) float64 { return f(b) })))
}

func (d days) median(f figure) float64 { return d.sorted(f)[len(d)/2] }

// show gives the median, and the worst day's in brackets.
func (d days) show(format string, f figure) string {
	return fmt.Sprintf(format+" ("+format+")", d.median(f), slices.Max(d.sorted(f)))
}

func timesBound(b day.Bill) float64     { return b.Cost / b.Bound }
func timesReachable(b day.Bill) float64 { return b.Cost / b.Reachable }
func moved(b day.Bill) float64          { return float64(b.Moved) }

// dayTargets has the simulation replay the days. That runs as a test, since only a test has virtual time.
func dayTargets(t rig.T) []target {
	bills := replayDays(t)
	byArm := map[string]days{}
	for _, b := range bills {
		byArm[b.Arm] = append(byArm[b.Arm], b)
	}
	fixed := lo.KeyBy(byArm[day.OneType], func(b day.Bill) uint64 { return b.Seed })
	costShare := func(b day.Bill) float64 { return b.Cost / fixed[b.Seed].Cost }
	waitingShare := func(b day.Bill) float64 { return b.Waiting / fixed[b.Seed].Waiting }

	fmt.Println("\nFive days of mixed load: the median, and the worst in brackets")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tcost\ttimes the bound\ttimes the reachable\ttimes one type\twaiting\ttimes one type\tmoved")
	for _, arm := range lo.UniqMap(bills, func(b day.Bill, _ int) string { return b.Arm }) {
		d := byArm[arm]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			arm,
			d.show("%.2f", func(b day.Bill) float64 { return b.Cost }),
			d.show("%.2f", timesBound),
			d.show("%.2f", timesReachable),
			d.show("%.2f", costShare),
			d.show("%.0f", func(b day.Bill) float64 { return b.Waiting }),
			d.show("%.2f", waitingShare),
			d.show("%.0f", moved),
		)
	}
	_ = table.Flush()
	patterns := byArm[day.Patterns]
	spare := byArm[day.Spare]
	printGap(patterns)
	drawDay(t, lo.Filter(bills, func(b day.Bill, _ int) bool { return b.Seed == bills[0].Seed }))

	mostMoved := slices.Sorted(slices.Values(movedBefore))[len(movedBefore)/2]
	return []target{
		atMost("day with patterns, times the reachable bound", patterns.median(timesReachable), 1.15),
		atMost("day with patterns, times the bound", patterns.median(timesBound), 1.35),
		atMost("day with patterns, allocations moved", patterns.median(moved), float64(mostMoved)),
		atMost("day with spare_for, times the waiting of one type at 70%", spare.median(waitingShare), 1),
		atLeast("day with spare_for, per cent cheaper than one type at 70%", 100*(1-spare.median(costShare)), 25),
	}
}

func replayDays(t rig.T) (bills []day.Bill) {
	path := filepath.Join(t.TempDir(), "bills.json")
	replay := exec.Command("go", "test", "-count=1", "-run", "^TestTheDaysOfTheBenchmark$", "./test/sim")
	replay.Dir = rig.Root(t)
	replay.Env = append(os.Environ(), "DAY_BILLS="+path)
	output, err := replay.CombinedOutput()
	text, _ := os.ReadFile(path)
	if err != nil || json.Unmarshal(text, &bills) != nil {
		t.Fatalf("replay the days: %v\n%s", err, output)
	}
	return bills
}

// gapParts are the rows of the breakdown.
var gapParts = []struct {
	name string
	of   func(day.Gap) float64
}{
	{"spot above the cheapest of its type", func(g day.Gap) float64 { return g.SpotPrice }},
	{"on-demand in place of spot", func(g day.Gap) float64 { return g.OnDemand }},
	{"the choice of type", func(g day.Gap) float64 { return g.TypeChoice }},
	{"gaps in the packing", func(g day.Gap) float64 { return g.Packing }},
	{"system jobs and reserved resources", func(g day.Gap) float64 { return g.System }},
	{"boots and drains", func(g day.Gap) float64 { return g.BootsAndDrains }},
	{"idle nodes", func(g day.Gap) float64 { return g.Idle }},
	{"the most that several nodes into one could save", func(g day.Gap) float64 { return g.Mergeable }},
	{"the most that spot for cheaper spot could save", func(g day.Gap) float64 { return g.MuchCheaperSpot }},
}

func printGap(d days) {
	fmt.Printf("\nAbove the bound, in per cent of the bill with %s\n", d[0].Arm)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, part := range gapParts {
		percent := func(b day.Bill) float64 { return 100 * part.of(b.Gap) / b.Cost }
		fmt.Fprintf(table, "%s\t%s\n", part.name, d.show("%.1f", percent))
	}
	_ = table.Flush()
}
