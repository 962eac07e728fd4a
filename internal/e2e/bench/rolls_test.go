//go:build bench

package bench

import (
	"slices"
	"syscall"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// TestBenchRolls has a subtest for each row, so that -run can pick one.
func TestBenchRolls(t *testing.T) {
	const (
		boot, shutdown = 20 * time.Second, 20 * time.Second
		statusChecks   = 2 * time.Minute
		word           = 40 * time.Second // from a boot until the guest writes its ready tag
		drain          = 300 * time.Second
		// A member holds its place in a wave for at least this long.
		turn        = boot + shutdown
		checkedTurn = turn + statusChecks

		unchecked = "wait_for_status_checks = false"
		newData   = `user_data = "echo new"`
	)
	slowOnes := func(o *sim.Options) {
		o.Fate = func(n int) sim.Fate {
			if n >= 1000 && n%100 == 50 {
				return sim.Fate{Boot: 3 * time.Minute}
			}
			return sim.Fate{Boot: boot}
		}
	}
	reporting := func(o *sim.Options) { o.Guest = GuestThat(SaysAfter(word, "true")) }
	draining := func(o *sim.Options) { o.Drain = drain }
	header("Rolls and resizes (virtual time; 20 s to boot and to stop; status checks off unless named)",
		"Job", "Time", "Floor", "Ratio", "Time a member", "Calls", "Throttles", "CPU time")
	for _, c := range []struct {
		test, name string
		n          int
		floor      time.Duration // 0 where it depends on which members share a wave
		options    func(*sim.Options)
		lines      []string
	}{
		{"roll", "Roll 1,000, `max_surge = 100`", 1000, 10 * turn, nil,
			[]string{AMI(NewAMI), Rolling(100, 0), unchecked}},
		{"roll-slow", "The same, with one in 100 taking 3 minutes to boot", 1000, 0, slowOnes,
			[]string{AMI(NewAMI), Rolling(100, 0), unchecked}},
		{"roll-checked", "Roll 1,000, `max_surge = 100`, with status checks that pass after 2 minutes", 1000, 10 * checkedTurn, nil,
			[]string{AMI(NewAMI), Rolling(100, 0)}},
		{"roll-tagged", "The same, with a `ready_tag` that is written after 40 s instead", 1000, 10 * (turn + word), reporting,
			[]string{AMI(NewAMI), Rolling(100, 0), ReadyTag}},
		{"resize", "Resize 1,000, `max_unavailable = 100`", 1000, 10 * turn, nil,
			[]string{Bigger, Rolling(0, 100), unchecked}},
		{"resize-free", "The same, if dry runs spend no instance tokens", 1000, 10 * turn, nil,
			[]string{Bigger, Rolling(0, 100), unchecked}},
		{"resize-checked", "The same, with status checks that pass after 2 minutes", 1000, 10 * checkedTurn, nil,
			[]string{Bigger, Rolling(0, 100)}},
		{"user-data", "New user data for 1,000, `max_unavailable = 100`", 1000, 10 * turn, nil,
			[]string{newData, Rolling(0, 100), unchecked}},
		{"singly-100", "Resize 100, one at a time", 100, 100 * turn, nil, []string{Bigger, unchecked}},
		{"singly-2000", "Resize 2,000, one at a time", 2000, 2000 * turn, nil, []string{Bigger, unchecked}},
		{"drained-100", "Resize 100, one at a time, with a drain of 300 s", 100, 100 * (turn + drain), draining, []string{Bigger, InGroup}},
		{"drained-1000", "The same for 1,000", 1000, 1000 * (turn + drain), draining, []string{Bigger, InGroup}},
	} {
		t.Run(c.test, func(t *testing.T) {
			options := sim.Options{Boot: boot, Shutdown: shutdown, StatusChecks: statusChecks}
			if c.options != nil {
				c.options(&options)
			}
			kept := slices.DeleteFunc(slices.Clone(c.lines), func(line string) bool { return line != InGroup })
			var took, cpu time.Duration
			var calls sim.Log
			measure(t, options, sim.Limits{DryRunsAreFree: c.test == "resize-free"}, func(w *Workspace) string {
				w.MustApply(append(kept, Count(c.n))...)
				time.Sleep(time.Hour)
				cpuBefore := cpuTime(t)
				took = Timed(func() { calls = w.CallsDuring(func() { w.MustApply(append(c.lines, Count(c.n))...) }) })
				cpu = cpuTime(t) - cpuBefore
				w.HoldsExactly(c.n, w.IDs())
				replaced := len(w.Instances()) > c.n
				Equal(w.T, "members were replaced", replaced, slices.Contains(c.lines, AMI(NewAMI)))
				return ""
			})
			each := took / time.Duration(c.n)
			if c.floor == 0 {
				row(c.name, took, "", "", each, len(calls), calls.Throttles(), cpu)
			} else {
				row(c.name, took, c.floor, ratio(took, c.floor), each, len(calls), calls.Throttles(), cpu)
			}
		})
	}
}

func TestBenchCreateWithAReadyTag(t *testing.T) {
	const boot, word = 20 * time.Second, 40 * time.Second
	var lastWord time.Time
	speak := sim.Act{After: word, Do: func(i *sim.Instance) {
		sim.WriteTag("Ready", "true")(i)
		lastWord = time.Now()
	}}
	m := measure(t, sim.Options{Boot: boot, Guest: GuestThat(speak)}, sim.Limits{}, func(w *Workspace) string {
		return w.MustApply(Count(1000), ReadyTag)
	})
	header("Create 1,000 with a `ready_tag` that is written 40 s after boot (virtual time)", "Time", "After the last guest's word", "Calls")
	row(m.took, m.started.Add(m.took).Sub(lastWord), len(m.calls))
}

// cpuTime is that of the whole process, the simulator included.
func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
