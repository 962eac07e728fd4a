//go:build bench

package e2e

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// unlimited lets a batch of any size come up at once, so that its plans can be timed.
const unlimited = `
provider "throttlesafe" {
  rate_limits = { RunInstances = { burst = 1000, instance_burst = 20000 }, CreateTags = { burst = 20000 } }
}
`

var baseline = flag.String("baseline", "", "another build of the provider, whose counted plans TestBenchPlans compares with")

func TestBenchCountOnTheResource(t *testing.T) {
	header("count = 100 on the resource, -parallelism=100 (real Terraform; the floor is 47.5 s)",
		"Apply", "Ratio", "DescribeInstances calls", "Throttles", "Calls of the next plan")
	for range 5 {
		c := newAccount(t, sim.Options{}, sim.Limits{}).cli(terraformPath)
		c.configure("count = 100", `name = "web-${count.index}"`, count(1))
		took := timed(func() { c.apply("-parallelism=100") })
		equal(t, "live instances", len(c.Live()), 100)
		calls := c.Log()
		row(took, ratio(took, seconds(callersFloor)), len(calls.Of("DescribeInstances")), calls.Throttles(), len(c.calls(func() { c.ok("plan", "-parallelism=100") })))
	}
}

func TestBenchPlans(t *testing.T) {
	const dependents = `
		resource "terraform_data" "member" {
		  count = 1000
		  input = throttlesafe_instance_batch.web.private_ips[count.index]
		}`
	const named = `members = { for pair in setproduct(range(%d), range(100)) : join("-", pair) => { tags = { role = "web" } } }`
	const withNames = "\nmember_tags = { seat = \"{key}\" }"
	type planCase struct {
		name, size, change, more string
		members                  int // if it is compared with the baseline's plan of as many
		isBaseline               bool
	}
	var cases []planCase
	for _, n := range []int{1000, 10000} {
		cases = append(cases,
			planCase{name: fmt.Sprint(n, " counted, baseline"), size: count(n), members: n, isBaseline: true},
			planCase{name: fmt.Sprint(n, " counted, with `member_tags`"), size: count(n) + withNames, members: n},
			planCase{name: fmt.Sprint(n, " in `members`"), size: fmt.Sprintf(named, n/100), members: n})
	}
	cases = append(cases, planCase{name: "1000 counted, one rebuilt", size: count(1000), change: `replace_triggers = { 77 = "x" }`},
		planCase{name: "1000 counted, 1000 dependents added", size: count(1000), more: dependents})

	header("Plans (real Terraform; median of 3, but one run at 10,000)", "Batch", "Plan", "x baseline", "With -json, one run", "Calls", "Lines printed", "State", "Provider's peak memory")
	baselines := map[int]time.Duration{}
	for _, c := range cases {
		if c.isBaseline && *baseline == "" {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			w := newAccount(t, sim.Options{}, sim.Limits{Scale: 200}).cli(terraformPath)
			if c.isBaseline {
				w.Mirror = mirrorOf(t, *baseline)
			}
			lines := []string{c.size, threeSubnets, "associate_public_ip_address = true", `tags = { Name = "web" }`}
			w.write(required + unlimited + resourceBlock(lines...))
			w.apply()
			w.write(required + unlimited + resourceBlock(append(lines, c.change)...) + c.more)

			var output, compared string
			var calls sim.Log
			times := make([]time.Duration, 3)
			if c.members > 1000 {
				times = times[:1]
			}
			for n := range times {
				calls = w.calls(func() { times[n] = timed(func() { output = w.ok("plan") }) })
			}
			if slices.Sort(times); c.isBaseline {
				baselines[c.members] = times[len(times)/2]
			} else if baselines[c.members] > 0 {
				compared = fmt.Sprintf("%.2f", ratio(times[len(times)/2], baselines[c.members]))
			}
			row(c.name, fmt.Sprintf("%.2f s", times[len(times)/2].Seconds()), compared, timed(func() { w.ok("plan", "-json") }), len(calls), strings.Count(output, "\n"),
				fmt.Sprintf("%.2f MB", float64(len(w.stateFile()))/1e6), w.peakMemoryOfPlan())
		})
	}
}

func mirrorOf(t *testing.T, binary string) string {
	mirror := t.TempDir()
	dir := filepath.Join(mirror, "built", "throttlesafe", "throttlesafe", "0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	noError(t, errors.Join(os.MkdirAll(dir, 0o755), os.Symlink(binary, filepath.Join(dir, "terraform-provider-throttlesafe_v0.0.1")), sandbox.AddToMirror(mirror, dir)))
	return mirror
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
