//go:build bench

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// The benchmarks are tests because testing/synctest needs a *testing.T. They print Markdown
// tables, and fail only on a wrong outcome, never on a time.

// repeats is how often a case is run whose result depends on jitter.
const repeats = 9

func header(title string, columns ...any) {
	fmt.Printf("\n%s\n\n", title)
	row(columns...)
	row(slices.Repeat([]any{"---"}, len(columns))...)
}

func row(cells ...any) {
	for _, cell := range cells {
		switch value := cell.(type) {
		case time.Duration:
			fmt.Printf("| %.1f s ", value.Seconds())
		case float64:
			fmt.Printf("| %.3f ", value)
		default:
			fmt.Printf("| %v ", value)
		}
	}
	fmt.Println("|")
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

// measurement is one run on virtual time.
type measurement struct {
	took     time.Duration
	calls    sim.Log
	started  time.Time
	remark   string
	launched int
}

func measure(t *testing.T, options sim.Options, limits sim.Limits, run func(*workspace) (remark string)) (m measurement) {
	synctest.Test(t, func(t *testing.T) {
		w := newAccount(t, options, limits).workspace()
		m.started = time.Now()
		m.took = timed(func() { m.remark = run(w) })
		m.calls, m.launched = w.Log(), len(w.Live())
	})
	return m
}

// repeated returns the runs with the median and the longest time.
func repeated(t *testing.T, limits sim.Limits, run func(*workspace) string) (median, worst measurement) {
	runs := make([]measurement, repeats)
	for n := range runs {
		runs[n] = measure(t, sim.Options{Seed: uint64(n)}, limits, run)
	}
	slices.SortFunc(runs, func(a, b measurement) int { return int(a.took - b.took) })
	return runs[repeats/2], runs[repeats-1]
}

func TestBenchLargeBatches(t *testing.T) {
	const boot, shutdown = 20 * time.Second, 20 * time.Second
	header("Large batches (virtual time; 20 s to boot and to shut down)",
		"Instances", "Apply", "Floor", "Ratio", "Destroy", "Floor", "Ratio", "Calls", "Throttles")
	for _, n := range []int{2000, 5000, 10000} {
		var up, down time.Duration
		m := measure(t, sim.Options{Boot: boot, Shutdown: shutdown}, sim.Limits{}, func(w *workspace) string {
			up = timed(func() { w.apply(count(n), threeSubnets) })
			w.holdsExactly(n, w.ids())
			down = timed(w.destroy)
			return ""
		})
		equal(t, "instances after destroy", m.launched, 0)
		upFloor, downFloor := seconds(float64(n-1000)/2)+boot, seconds(float64(n-1000)/20)+shutdown
		row(n, up, upFloor, ratio(up, upFloor), down, downFloor, ratio(down, downFloor), len(m.calls), m.calls.Throttles())
	}
}

func TestBenchContention(t *testing.T) {
	one := func(n int, prepare func(*workspace)) func(*workspace) string {
		return func(w *workspace) string {
			prepare(w)
			w.apply(count(n))
			w.holdsExactly(n, w.ids())
			return ""
		}
	}
	emptied, asItIs := (*workspace).EmptyLaunchBuckets, func(*workspace) {}
	header("When our picture of the buckets is wrong (virtual time; median and worst of 9 runs)",
		"Case", "Floor", "Median", "Ratio", "Worst ratio", "Launch calls", "Throttled")
	for _, c := range []struct {
		name   string
		floor  float64
		limits sim.Limits
		run    func(*workspace) string
	}{
		{"100 instances, buckets just emptied", 50, sim.Limits{}, one(100, emptied)},
		{"1,000 instances, buckets just emptied", 500, sim.Limits{}, one(1000, emptied)},
		{"1,000 instances, limits a quarter of ours", (1000 - 250) / 0.5, sim.Limits{Scale: 0.25}, one(1000, asItIs)},
		// The bystander takes a twentieth of the refill.
		{"Four applies of 400 and a bystander", (1600 - 1000) / 1.9, sim.Limits{}, func(w *workspace) string {
			stop := w.bystander()
			w.concurrently(4, "", count(400))
			tried, launched := stop()
			return fmt.Sprintf(", who got %d of %d", launched, tried)
		}},
	} {
		median, worst := repeated(t, c.limits, c.run)
		floor, launches := seconds(c.floor), median.calls.Of("RunInstances")
		row(c.name+median.remark, floor, median.took, ratio(median.took, floor), ratio(worst.took, floor), len(launches), launches.Throttles())
	}
}
