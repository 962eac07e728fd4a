//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// The benchmarks are tests because testing/synctest needs a *testing.T. They print Markdown
// tables, and fail only on a wrong outcome, never on a time.

const (
	// repeats is how often a case is run whose result depends on jitter.
	repeats = 9
	// tailRepeats is for a case whose slow runs are too rare to show in so few.
	tailRepeats = 40
)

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
	// The medians over the runs, in the run that repeated returns as the median.
	launchCalls, throttles int
}

func measure(t *testing.T, options sim.Options, limits sim.Limits, run func(*Workspace) (remark string)) (m measurement) {
	synctest.Test(t, func(t *testing.T) {
		w := NewAccount(t, options, limits).NewWorkspace()
		m.started = time.Now()
		m.took = Timed(func() { m.remark = run(w) })
		m.calls, m.launched = w.Log(), len(w.Live())
	})
	return m
}

// repeated returns the runs with the median and the longest time.
func repeated(t *testing.T, times int, limits sim.Limits, run func(*Workspace) string) (median, worst measurement) {
	runs := make([]measurement, times)
	for n := range runs {
		runs[n] = measure(t, sim.Options{Seed: uint64(n)}, limits, run)
	}
	slices.SortFunc(runs, func(a, b measurement) int { return int(a.took - b.took) })
	middle := func(of func(sim.Log) int) int {
		counts := make([]int, times)
		for n, run := range runs {
			counts[n] = of(slices.DeleteFunc(run.calls.Of("RunInstances"), func(e sim.Entry) bool { return e.AccessKey == "other" }))
		}
		slices.Sort(counts)
		return counts[times/2]
	}
	median = runs[times/2]
	median.launchCalls, median.throttles = middle(func(l sim.Log) int { return len(l) }), middle(sim.Log.Throttles)
	return median, runs[times-1]
}

func TestBenchLargeBatches(t *testing.T) {
	const boot, shutdown = 20 * time.Second, 20 * time.Second
	header("Large batches (virtual time; 20 s to boot and to shut down)",
		"Instances", "Apply", "Floor", "Ratio", "Destroy", "Floor", "Ratio", "Calls", "Throttles")
	for _, n := range []int{2000, 5000, 10000} {
		var up, down time.Duration
		m := measure(t, sim.Options{Boot: boot, Shutdown: shutdown}, sim.Limits{}, func(w *Workspace) string {
			up = Timed(func() { w.MustApply(Count(n), ThreeSubnets) })
			w.HoldsExactly(n, w.IDs())
			down = Timed(w.MustDestroy)
			return ""
		})
		Equal(t, "instances after destroy", m.launched, 0)
		upFloor, downFloor := seconds(float64(n-1000)/2)+boot, seconds(float64(n-1000)/20)+shutdown
		row(n, up, upFloor, ratio(up, upFloor), down, downFloor, ratio(down, downFloor), len(m.calls), m.calls.Throttles())
	}
}

func TestBenchContention(t *testing.T) {
	one := func(n int, prepare func(*Workspace)) func(*Workspace) string {
		return func(w *Workspace) string {
			prepare(w)
			w.MustApply(Count(n))
			w.HoldsExactly(n, w.IDs())
			return ""
		}
	}
	emptied, asItIs := (*Workspace).EmptyLaunchBuckets, func(*Workspace) {}
	header("When our picture of the buckets is wrong (virtual time; median and worst of the runs)",
		"Case", "Runs", "Floor", "Median", "Ratio", "Worst", "Worst ratio", "Launch calls", "Throttled")
	for _, c := range []struct {
		name   string
		runs   int
		floor  float64
		limits sim.Limits
		run    func(*Workspace) string
	}{
		{"100 instances, buckets just emptied", repeats, 50, sim.Limits{}, one(100, emptied)},
		{"1,000 instances, buckets just emptied", repeats, 500, sim.Limits{}, one(1000, emptied)},
		{"1,000 instances, limits a quarter of ours", repeats, (1000 - 250) / 0.5, sim.Limits{Scale: 0.25}, one(1000, asItIs)},
		{"Four applies of 120, buckets just emptied", repeats, 240, sim.Limits{}, func(w *Workspace) string {
			w.EmptyLaunchBuckets()
			w.Concurrently(4, "", Count(120))
			return ""
		}},
		// Two calls a second would get a third of the refill.
		{"100 instances, buckets just emptied, and a rival that tries 4 a second", repeats, 150, sim.Limits{}, func(w *Workspace) string {
			w.EmptyLaunchBuckets()
			defer w.RudeRival()()
			return w.MustApply(Count(100))
		}},
		{"500 with `member_tags`, and half of all calls throttled at random", tailRepeats, 40, sim.Limits{}, func(w *Workspace) string {
			w.ThrottleHalf()
			return w.MustApply(Count(500), `member_tags = { Name = "web-{key}" }`)
		}},
		// The bystander takes a twentieth of the refill.
		{"Four applies of 400 and a bystander", repeats, (1600 - 1000) / 1.9, sim.Limits{}, func(w *Workspace) string {
			stop := w.Bystander()
			w.Concurrently(4, "", Count(400))
			tried, launched := stop()
			return fmt.Sprintf(", who got %d of %d", launched, tried)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			median, worst := repeated(t, c.runs, c.limits, c.run)
			floor := seconds(c.floor)
			row(c.name+median.remark, c.runs, floor, median.took, ratio(median.took, floor), worst.took, ratio(worst.took, floor), median.launchCalls, median.throttles)
		})
	}
}

// A rival takes half of the refill, and stops at a different moment in each run.
func TestBenchRivalStops(t *testing.T) {
	const window, fullRate = time.Minute, 2.0
	header("A rival stops halfway (virtual time; 9 runs)", "Median time until a minute runs at 90% of the full rate", "Worst")
	recoveries := make([]time.Duration, repeats)
	for n := range recoveries {
		rivalry := 500*time.Second + time.Duration(n)*11*time.Second
		m := measure(t, sim.Options{Seed: uint64(n)}, sim.Limits{}, func(w *Workspace) string {
			w.EmptyLaunchBuckets()
			go func() {
				for began := time.Now(); time.Since(began) < rivalry; time.Sleep(time.Second) {
					go func() { _ = w.LaunchOne(w.T.Context(), aws.NopRetryer{}) }() // it may be throttled too
				}
			}()
			return w.MustApply(Count(1400))
		})
		for launched := 0; float64(launched) < 0.9*fullRate*window.Seconds(); recoveries[n] += time.Second {
			launched = 0
			for _, call := range m.calls.Of("RunInstances") {
				if ago := m.started.Add(rivalry + recoveries[n]).Sub(call.At); !call.Failed && call.AccessKey != "other" && ago >= 0 && ago < window {
					launched += call.Int("MaxCount")
				}
			}
			AtMost(t, "time to recover", recoveries[n], time.Hour)
		}
	}
	slices.Sort(recoveries)
	row(recoveries[repeats/2], recoveries[repeats-1])
}

func TestBenchParkingAndNames(t *testing.T) {
	const boot = 20 * time.Second
	header("Parking and names (virtual time; 20 s to boot and to stop)", "Job", "Time", "Floor", "Ratio", "Calls", "Throttles")
	job := func(w *Workspace, name string, floor time.Duration, lines ...string) (calls sim.Log) {
		took := Timed(func() { calls = w.CallsDuring(func() { w.MustApply(lines...) }) })
		row(name, took, floor, ratio(took, floor), len(calls), calls.Throttles())
		return calls
	}
	slow := sim.Options{Boot: boot, Shutdown: boot}
	measure(t, slow, sim.Limits{}, func(w *Workspace) string {
		w.MustApply(Count(2000))
		job(w, "Stop 2,000", 50*time.Second+boot, Count(2000), Parked)
		job(w, "Start 2,000", 500*time.Second+boot, Count(2000), Awake)
		Equal(w.T, "states", w.LiveBy(ByState), map[string]int{"running": 2000})
		return ""
	})
	var plain, named int
	plain = len(measure(t, slow, sim.Limits{}, func(w *Workspace) string { return w.MustApply(Count(1000), ThreeSubnets) }).calls.Of("RunInstances"))
	measure(t, slow, sim.Limits{}, func(w *Workspace) string {
		named = len(job(w, "Launch and name 1,000", 90*time.Second, Count(1000), ThreeSubnets, `member_tags = { Name = "web-{key}" }`).Of("RunInstances"))
		Equal(w.T, "names", len(w.LiveBy(ByTag("Name"))), 1000)
		return ""
	})
	fmt.Printf("\nLaunch calls for 1,000: %d with member_tags, and %d without.\n", named, plain)
	for _, options := range []sim.Options{{}, slow} {
		measure(t, options, sim.Limits{}, func(w *Workspace) string {
			w.MustApply(Count(200))
			calls := w.CallsDuring(func() { w.MustApply(Count(200), Parked); w.MustApply(Count(200), Awake) })
			fmt.Printf("Calls to stop and start 200, plans included, with %s for each: %d.\n", options.Boot, len(calls))
			return ""
		})
	}
}
