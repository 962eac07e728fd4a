//go:build bench

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// unlimited lets a batch of any size come up at once, so that its plans can be timed.
const unlimited = `
provider "throttlesafe" {
  rate_limits = { RunInstances = { burst = 1000, instance_burst = 20000 } }
}
`

func TestBenchCountOnTheResource(t *testing.T) {
	c := newAccount(t, sim.Options{}, sim.Limits{}).cli(terraformPath)
	c.configure("count = 100", `name = "web-${count.index}"`, count(1))
	took := timed(func() { c.apply("-parallelism=100") })
	header("count = 100 on the resource, -parallelism=100 (real Terraform; the floor is 47.5 s)", "Launched", "Apply", "Calls", "Throttles")
	row(len(c.Live()), took, len(c.Log()), c.Log().Throttles())
}

func TestBenchPlans(t *testing.T) {
	const dependents = `
		resource "terraform_data" "member" {
		  count = 1000
		  input = throttlesafe_instance_batch.web.private_ips[count.index]
		}`
	const named = `members = { for pair in setproduct(range(%d), range(100)) : join("-", pair) => { tags = { role = "web" } } }`
	header("Plans (real Terraform; median of 3)", "Batch", "Plan", "Calls", "Lines printed", "State", "Provider's peak memory")
	for _, c := range []struct{ name, size, change, more string }{
		{name: "1,000 counted", size: count(1000)},
		{name: "5,000 counted", size: count(5000)},
		{name: "10,000 counted", size: count(10000)},
		{name: "5,000 counted, one rebuilt", size: count(5000), change: `replace_triggers = { 77 = "x" }`},
		{name: "5,000 counted, 1,000 dependents added", size: count(5000), more: dependents},
		{name: "1,000 in `members`", size: fmt.Sprintf(named, 10)},
		{name: "10,000 in `members`", size: fmt.Sprintf(named, 100)},
	} {
		w := newAccount(t, sim.Options{}, sim.Limits{Scale: 200}).cli(terraformPath)
		lines := []string{c.size, threeSubnets, "associate_public_ip_address = true", `tags = { Name = "web" }`}
		w.write(required + unlimited + resourceBlock(lines...))
		w.apply()
		w.write(required + unlimited + resourceBlock(append(lines, c.change)...) + c.more)

		var output string
		var calls sim.Log
		times := make([]time.Duration, 3)
		for n := range times {
			times[n] = timed(func() { calls = w.calls(func() { output = w.ok("plan") }) })
		}
		slices.Sort(times)
		row(c.name, times[1], len(calls), strings.Count(output, "\n"), fmt.Sprintf("%.2f MB", float64(len(w.stateFile()))/1e6), w.peakMemoryOfPlan())
	}
}

// peakMemoryOfPlan plans with a provider that we started, so that its process is ours to look at.
func (c cli) peakMemoryOfPlan() string {
	binaries, err := filepath.Glob(filepath.Join(c.Mirror, "registry.terraform.io", "throttlesafe", "*", "*", "*", "*"))
	noError(c.t, err)
	provider := exec.CommandContext(c.t.Context(), binaries[0], "-debug")
	provider.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+c.Endpoint)
	stdout, err := provider.StdoutPipe()
	noError(c.t, err)
	noError(c.t, provider.Start())
	defer func() { _, _ = provider.Process.Kill(), provider.Wait() }()

	for lines := bufio.NewScanner(stdout); len(c.Env) == 0 && lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "TF_REATTACH_PROVIDERS=") {
			c.Env = []string{strings.ReplaceAll(line, "'", "")}
		}
	}
	c.ok("plan")
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", provider.Process.Pid))
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if peak == nil {
		return "measured on Linux only"
	}
	kibibytes, _ := strconv.Atoi(string(peak[1])) // digits
	return fmt.Sprintf("%d MB", kibibytes*1024/1e6)
}
