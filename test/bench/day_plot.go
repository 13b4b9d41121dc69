package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-analyze/charts"
	"github.com/samber/lo"

	"aws-ec2/test/day"
	"aws-ec2/test/rig"
)

const (
	plotPath               = "docs/day.svg"
	plotWidth, plotHeight  = 1000, 640
	hoursBetweenAxisLabels = 3
)

// drawDay plots the demand, and each arm's capacity and cost. The bills are of one day.
func drawDay(t rig.T, bills []day.Bill) {
	series := func(b day.Bill, of func(day.Point) float64) []float64 {
		return lo.Map(b.Curve, func(p day.Point, _ int) float64 { return of(p) })
	}
	arms := lo.Map(bills, func(b day.Bill, _ int) string { return b.Arm })
	var capacities, costs [][]float64
	for _, b := range bills {
		capacities = append(capacities, series(b, func(p day.Point) float64 { return p.Capacity }))
		costs = append(costs, series(b, func(p day.Point) float64 { return p.Hourly }))
	}
	capacities = append(capacities, series(bills[0], func(p day.Point) float64 { return p.Demand }))
	hours := lo.Map(bills[0].Curve, func(p day.Point, _ int) string { return fmt.Sprintf("%.0f h", p.Hour) })

	page := charts.NewPainter(charts.PainterOptions{
		OutputFormat: charts.ChartOutputSVG,
		Width:        plotWidth,
		Height:       plotHeight,
	})
	upper := page.Child(charts.PainterBoxOption(charts.NewBox(0, 0, plotWidth, plotHeight/2)))
	lower := page.Child(charts.PainterBoxOption(charts.NewBox(0, plotHeight/2, plotWidth, plotHeight)))
	err := errors.Join(
		upper.LineChart(lines("GHz", hours, slices.Concat(arms, []string{"demand"}), capacities)),
		lower.LineChart(lines("cost by the hour", hours, arms, costs)),
	)
	svg, renderErr := page.Bytes()
	err = errors.Join(err, renderErr)
	if err == nil {
		err = os.WriteFile(filepath.Join(rig.Root(t), plotPath), svg, 0o644)
	}
	if err != nil {
		t.Fatalf("draw %s: %v", plotPath, err)
	}
}

func lines(unit string, hours, names []string, values [][]float64) charts.LineChartOption {
	chart := charts.NewLineChartOptionWithData(values)
	chart.LineStrokeWidth = 1.2
	chart.Symbol = charts.Symbol{Shape: charts.SymbolNone}
	chart.Legend.SeriesNames = names
	chart.Legend.FontStyle.FontSize = 9
	chart.XAxis.Labels = hours
	chart.XAxis.LabelCount = 24/hoursBetweenAxisLabels + 1
	chart.YAxis = []charts.YAxisOption{{Title: unit, Min: new(0.0), PreferNiceIntervals: new(true)}}
	return chart
}
