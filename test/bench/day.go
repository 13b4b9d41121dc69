package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"

	"aws-ec2/test/rig"
)

// dayTargets has the simulation replay a day. That runs as a test, since only a test has virtual time.
func dayTargets(t rig.T) []target {
	path := filepath.Join(t.TempDir(), "bills.json")
	replay := exec.Command("go", "test", "-count=1", "-run", "^TestADayOfMixedLoad$", "./test/sim")
	replay.Dir, replay.Env = rig.Root(t), append(os.Environ(), "DAY_BILLS="+path)
	output, err := replay.CombinedOutput()
	text, _ := os.ReadFile(path)
	var bills [3]struct{ Cost, Bound, Waiting, Launches float64 }
	if err != nil || json.Unmarshal(text, &bills) != nil {
		t.Fatalf("replay a day: %v\n%s", err, output)
	}
	fmt.Println("\nA day of mixed load")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tcost\tbound\tallocation-minutes of waiting\tlaunches")
	for i, name := range []string{"one type at 70%", "needed_nodes", "with consolidate"} {
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.0f\t%.0f\n", name, bills[i].Cost, bills[i].Bound, bills[i].Waiting, bills[i].Launches)
	}
	_ = table.Flush()
	fixed, ours := bills[0], bills[2]
	return []target{
		atMost("day, times the bound", ours.Cost/ours.Bound, 1.35),
		atLeast("day, per cent under one type at 70%", 100*(1-ours.Cost/fixed.Cost), 25),
		atMost("day, times its waiting", ours.Waiting/fixed.Waiting, 1),
	}
}
