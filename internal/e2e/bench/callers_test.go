//go:build bench

package bench

import (
	"context"
	"fmt"
	"image/color"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	callers      = 100
	callersFloor = (callers - 5) / 2.0 // seconds
	chartFile    = "docs/guides/launches.png"
	chartSeconds = 80
)

func everyCaller(launch func(w *Workspace)) func(*Workspace) string {
	return func(w *Workspace) string {
		var all sync.WaitGroup
		for range callers {
			all.Go(func() { launch(w) })
		}
		all.Wait()
		return ""
	}
}

func withRetryer(retryer func() aws.Retryer) func(*Workspace) string {
	return everyCaller(func(w *Workspace) { _ = w.LaunchOne(w.T.Context(), retryer()) }) // failures show in the count
}

// adaptive lets virtual time pass while the SDK's limiter waits. Its last wait for a token
// rounds to zero, and would otherwise be repeated for ever on a clock that stands still.
type adaptive struct{ *retry.AdaptiveMode }

func (a adaptive) GetAttemptToken(ctx context.Context) (func(error) error, error) {
	return a.AdaptiveMode.GetAttemptToken(ticking{ctx})
}

type ticking struct{ context.Context }

func (t ticking) Done() <-chan struct{} {
	time.Sleep(time.Microsecond)
	return t.Context.Done()
}

// handWritten waits a random one of 20 half-second slots, then tries 30 s apart.
func handWritten(attempts int) func(*Workspace) string {
	return everyCaller(func(w *Workspace) {
		time.Sleep(seconds(float64(rand.N(20)) / 2))
		for attempt := 1; w.LaunchOne(w.T.Context(), aws.NopRetryer{}) != nil && attempt < attempts; attempt++ {
			time.Sleep(30 * time.Second)
		}
	})
}

func TestBenchHundredCallers(t *testing.T) {
	chart := plot.New()
	chart.Title.Text = "100 instances under EC2's default limits (simulated)"
	chart.X.Label.Text, chart.Y.Label.Text = "seconds", "instances launched"
	chart.Add(plotter.NewGrid())
	floor := addLine(t, chart, "floor at one instance a call", 0x000000, plotter.XYs{{Y: 5}, {X: callersFloor, Y: callers}, {X: chartSeconds, Y: callers}})
	floor.Dashes, floor.Width = []vg.Length{4, 4}, 1

	header("100 independent callers, one instance each (virtual time; median and worst of 9 runs; the floor is 47.5 s)",
		"Approach", "Launched", "Median", "Ratio", "Worst ratio", "Launch calls per instance")
	for _, c := range []struct {
		name  string
		color uint32 // 0 is not drawn
		run   func(*Workspace) string
	}{
		{"throttlesafe, one batch", 0x0072b2, func(w *Workspace) string { return w.MustApply(Count(callers)) }},
		{"throttlesafe, 100 separate applies", 0x56b4e9, func(w *Workspace) string { w.Concurrently(callers, "", Count(1)); return "" }},
		{"hand-written handler, 3 tries", 0xe69f00, handWritten(3)},
		{"hand-written handler, never giving up", 0, handWritten(1000)},
		{"SDK adaptive retryer", 0x009e73, withRetryer(func() aws.Retryer { return adaptive{retry.NewAdaptiveMode()} })},
		{"SDK standard retryer", 0xcc79a7, withRetryer(func() aws.Retryer { return retry.NewStandard() })},
		{"no retry", 0xd55e00, withRetryer(func() aws.Retryer { return aws.NopRetryer{} })},
	} {
		median, worst := repeated(t, repeats, sim.Limits{}, c.run)
		perInstance := fmt.Sprintf("%.2f", float64(len(median.calls.Of("RunInstances")))/float64(median.launched))
		if floor := seconds(callersFloor); median.launched == callers && median.took >= floor {
			row(c.name, median.launched, median.took, ratio(median.took, floor), ratio(worst.took, floor), perInstance)
		} else {
			row(c.name, median.launched, median.took, "", "", perInstance)
		}
		if c.color != 0 {
			addLine(t, chart, c.name, c.color, launchesOverTime(median)).StepStyle = plotter.PostStep
		}
	}
	chart.X.Max, chart.Y.Max, chart.Legend.YOffs = chartSeconds, 105, 55
	NoError(t, chart.Save(20*vg.Centimeter, 12*vg.Centimeter, Path(chartFile)))
}

func launchesOverTime(m measurement) plotter.XYs {
	points, total := plotter.XYs{{}}, 0.0
	for _, call := range m.calls.Of("RunInstances") {
		if at := call.At.Sub(m.started).Seconds(); !call.Failed && at < chartSeconds {
			total += float64(call.Int("MaxCount"))
			points = append(points, plotter.XY{X: at, Y: total})
		}
	}
	return append(points, plotter.XY{X: chartSeconds, Y: total})
}

func addLine(t *testing.T, chart *plot.Plot, name string, rgb uint32, points plotter.XYs) *plotter.Line {
	line, err := plotter.NewLine(points)
	NoError(t, err)
	line.Color, line.Width = color.RGBA{R: uint8(rgb >> 16), G: uint8(rgb >> 8), B: uint8(rgb), A: 0xff}, 2
	chart.Add(line)
	chart.Legend.Add(name, line)
	return line
}
