//go:build bench

package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestBenchRolls(t *testing.T) {
	const boot = 20 * time.Second
	slowOnes := func(n int) sim.Fate {
		if n >= 1000 && n%100 == 50 {
			return sim.Fate{Boot: 3 * time.Minute}
		}
		return sim.Fate{Boot: boot}
	}
	header("Rolls and resizes (virtual time; 20 s to boot and to stop)", "Job", "Time", "Calls", "Throttles", "CPU time")
	for _, c := range []struct {
		name   string
		n      int
		change string
		fate   func(int) sim.Fate
	}{
		{"Roll 1,000, `max_surge = 100`", 1000, ami(newAMI) + "\n" + rolling(100, 0), nil},
		{"The same, with one in 100 taking 3 minutes to boot", 1000, ami(newAMI) + "\n" + rolling(100, 0), slowOnes},
		{"Resize 1,000, `max_unavailable = 100`", 1000, inPlace + "\n" + bigger + "\n" + rolling(0, 100), nil},
		{"Resize 100, one at a time", 100, inPlace + "\n" + bigger, nil},
		{"Resize 400, one at a time", 400, inPlace + "\n" + bigger, nil},
		{"Resize 2,000, one at a time", 2000, inPlace + "\n" + bigger, nil},
	} {
		var took time.Duration
		var calls sim.Log
		var cpu time.Duration
		measure(t, sim.Options{Boot: boot, Shutdown: boot, Fate: c.fate}, sim.Limits{}, func(w *workspace) string {
			w.apply(count(c.n))
			time.Sleep(time.Hour)
			cpu = -cpuTime(t)
			took = timed(func() { calls = w.calls(func() { w.apply(count(c.n), c.change) }) })
			cpu += cpuTime(t)
			w.holdsExactly(c.n, w.ids())
			return ""
		})
		row(c.name, took, len(calls), calls.Throttles(), cpu)
	}
}

// cpuTime is that of the whole process, the simulator included.
func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	noError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
