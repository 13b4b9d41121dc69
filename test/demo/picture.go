package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/go-analyze/charts"
	"github.com/samber/lo"

	"aws-ec2/test/rig"
)

const (
	// defaultPicture is where the picture goes unless DEMO_PICTURE names a file. Git ignores it.
	defaultPicture = ".tools/demo.svg"

	pictureWidth  = 900
	pictureHeight = 420
	// batchWidth and nodesHeight divide the picture into its four charts.
	batchWidth  = 360
	nodesHeight = 240

	pointsPerSecond = 2
	// timeIntervals is how many parts the labels cut a time axis into.
	timeIntervals = 4
	// maxCountIntervals is the most parts that the labels cut an axis of counts into.
	maxCountIntervals = 6
)

// sample is what the picture shows of one moment.
type sample struct {
	at time.Duration
	// nodes counts the instances that have joined Nomad, by zone. It includes those that drain.
	nodes   map[string]int
	running int
	waiting int
}

// history is the samples of one pool, oldest first.
type history struct {
	title   string
	zones   []string
	samples []sample
}

func (h *history) add(at time.Duration, v view) {
	nodes := map[string]int{}
	for _, i := range v.instances {
		if i.phase != booting {
			nodes[i.Zone]++
		}
	}
	h.zones = v.zones
	h.samples = append(h.samples, sample{at: at, nodes: nodes, running: v.running, waiting: v.waiting})
}

// seconds is the length of the time axis. It is rounded up, so that each label is a whole number.
func (h *history) seconds() int {
	last := h.samples[len(h.samples)-1].at
	return timeIntervals * int(math.Ceil(last.Seconds()/timeIntervals))
}

// series returns a value at even intervals, as a chart needs it. Each point has the latest sample before it.
func (h *history) series(value func(sample) int) []float64 {
	points := make([]float64, h.seconds()*pointsPerSecond+1)
	var latest sample
	later := h.samples
	for i := range points {
		at := time.Duration(i) * time.Second / pointsPerSecond
		for len(later) > 0 && later[0].at <= at {
			latest = later[0]
			later = later[1:]
		}
		points[i] = float64(value(latest))
	}
	return points
}

func (h *history) peak(value func(sample) int) int {
	return lo.Max(lo.Map(h.samples, func(s sample, _ int) int { return value(s) }))
}

func (h *history) nodesChart() charts.LineChartOption {
	var values [][]float64
	for _, zone := range h.zones {
		values = append(values, h.series(func(s sample) int { return s.nodes[zone] }))
	}
	chart := h.chart(h.zones, values)
	chart.Title.Text = h.title
	chart.Title.FontStyle.FontSize = 11
	chart.Legend.Offset.Top = "22"
	chart.StackSeries = new(true)
	chart.YAxis = countAxis("nodes", h.peak(func(s sample) int { return lo.Sum(lo.Values(s.nodes)) }))
	return chart
}

func (h *history) workChart() charts.LineChartOption {
	chart := h.chart([]string{"running", "waiting"}, [][]float64{
		h.series(func(s sample) int { return s.running }),
		h.series(func(s sample) int { return s.waiting }),
	})
	chart.YAxis = countAxis("allocations", h.peak(func(s sample) int { return max(s.running, s.waiting) }))
	chart.Theme = charts.GetDefaultTheme().WithSeriesColors([]charts.Color{charts.ColorGray, charts.ColorRed})
	return chart
}

func (h *history) chart(names []string, values [][]float64) charts.LineChartOption {
	chart := charts.NewLineChartOptionWithData(values)
	chart.Padding = charts.NewBoxEqual(10)
	chart.LineStrokeWidth = 1.2
	chart.Symbol = charts.Symbol{Shape: charts.SymbolNone}
	chart.Legend.SeriesNames = names
	chart.Legend.FontStyle.FontSize = 9
	chart.XAxis.Labels = lo.Times(len(values[0]), func(i int) string { return fmt.Sprintf("%d s", i/pointsPerSecond) })
	chart.XAxis.LabelCount = timeIntervals + 1
	chart.XAxis.BoundaryGap = new(false)
	return chart
}

// countAxis reaches above the highest value, with a whole number at each label.
func countAxis(title string, highest int) []charts.YAxisOption {
	step := highest/maxCountIntervals + 1
	intervals := highest/step + 1
	return []charts.YAxisOption{{
		Title:      title,
		Min:        new(0.0),
		Max:        new(float64(intervals * step)),
		LabelCount: intervals + 1,
	}}
}

// render draws each pool as a column, with its nodes above its work.
func render(batch, services *history) ([]byte, error) {
	page := charts.NewPainter(charts.PainterOptions{
		OutputFormat: charts.ChartOutputSVG,
		Width:        pictureWidth,
		Height:       pictureHeight,
	})
	column := func(h *history, left, right int) error {
		upper := page.Child(charts.PainterBoxOption(charts.NewBox(left, 0, right, nodesHeight)))
		lower := page.Child(charts.PainterBoxOption(charts.NewBox(left, nodesHeight, right, pictureHeight)))
		return errors.Join(upper.LineChart(h.nodesChart()), lower.LineChart(h.workChart()))
	}
	err := errors.Join(column(batch, 0, batchWidth), column(services, batchWidth, pictureWidth))
	if err != nil {
		return nil, err
	}
	return page.Bytes()
}

// draw writes the picture of the run, and says where it is.
func draw(t rig.T, batch, services *history) {
	svg, err := render(batch, services)
	if err != nil {
		t.Fatalf("draw the picture: %v", err)
	}
	path := cmp.Or(os.Getenv("DEMO_PICTURE"), filepath.Join(rig.Root(t), defaultPicture))
	err = os.WriteFile(path, svg, 0o644)
	if err != nil {
		t.Fatalf("write the picture: %v; set DEMO_PICTURE to a file in a folder that exists", err)
	}
	heading("A picture of this run is in " + path)
}
