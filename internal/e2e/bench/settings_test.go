//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestBenchSettings(t *testing.T) {
	const n, gp2 = 1000, `root_block_device { volume_type = "gp2" }`
	const profile, tokens, gp3 = `iam_instance_profile = "locked"`, `metadata_options { http_tokens = "required" }`, `root_block_device { volume_type = "gp3" }`
	const open, monitoring = `iam_instance_profile = "open"`, "monitoring = true"
	header("A new setting for 1,000 members (virtual time)", "Setting", "Time", "Floor", "Ratio", "Calls", "Throttles")
	for _, c := range []struct {
		name  string
		floor float64 // 0 for a change in bulk
		lines []string
	}{
		{"`metadata_options`", (n - 100) / 5, []string{open, gp2, tokens}},
		{"`iam_instance_profile`", (n - 50) / 5, []string{profile, gp2}},
		{"`volume_type`", (n - 50) / 5, []string{open, gp3}},
		{"`disable_api_termination`", (n - 50) / 5, []string{open, gp2, "disable_api_termination = true"}},
		{"`monitoring`", 0, []string{open, gp2, monitoring}},
		{"`credit_specification`", 0, []string{open, gp2, `credit_specification { cpu_credits = "standard" }`}},
		{"Metadata, profile, volume type and monitoring at once", (n - 50) / 5, []string{profile, gp3, tokens, monitoring}},
	} {
		measure(t, sim.Options{}, sim.Limits{}, func(w *Workspace) string {
			w.MustApply(Count(n), Burstable, open, gp2)
			time.Sleep(time.Hour)
			benchApply(w, c.name, c.floor, append(c.lines, Count(n), Burstable, Updating)...)
			Equal(w.T, "ever launched", len(w.Instances()), n)
			w.Settled(n)
			return ""
		})
	}
}

func TestBenchCallsOfAPlan(t *testing.T) {
	const n = 1000
	header("Calls of a plan that changes nothing, for 1,000 members", "Configuration", "Calls", "DescribeInstances", "DescribeVolumes")
	for _, c := range []struct{ name, line string }{
		{"No disk", ""},
		{"A root disk", "root_block_device {\nvolume_size = 20\nvolume_type = \"gp3\"\n}"},
	} {
		measure(t, sim.Options{}, sim.Limits{}, func(w *Workspace) string {
			w.MustApply(Count(n), c.line)
			time.Sleep(time.Hour)
			calls := w.CallsDuring(func() { w.Settled(n) })
			row(c.name, len(calls), len(calls.Of("DescribeInstances")), len(calls.Of("DescribeVolumes")))
			return ""
		})
	}
}

func TestBenchNamed(t *testing.T) {
	const n = 500
	header("500 members with something of their own (virtual time; no boot time)", "Each has", "Time", "Floor", "Ratio", "Calls", "Throttles")
	for _, c := range []struct {
		name  string
		floor float64
		own   func(int) string
	}{{"A fixed address", (n - 5) / 2.0, WithAddress}, {"A volume", (n - 50) / 5, WithVolume}} {
		measure(t, sim.Options{}, sim.Limits{}, func(w *Workspace) string {
			w.PutNamed(n)
			Says(w.T, benchApply(w, c.name, c.floor, MembersWith(n, c.own)), "takes about "+seconds(c.floor).Round(time.Second).String())
			fmt.Printf("Launch calls: %d.\n", len(w.Log().Of("RunInstances")))
			w.Settled(n)
			return ""
		})
	}
}

// benchApply prints a row for one apply, its plan included.
func benchApply(w *Workspace, name string, floor float64, lines ...string) (warnings string) {
	var calls sim.Log
	took := Timed(func() { calls = w.CallsDuring(func() { warnings = w.MustApply(lines...) }) })
	if floor == 0 {
		row(name, took, "", "", len(calls), calls.Throttles())
	} else {
		row(name, took, seconds(floor), ratio(took, seconds(floor)), len(calls), calls.Throttles())
	}
	return warnings
}
