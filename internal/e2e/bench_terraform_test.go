//go:build bench

package e2e

import (
	"bufio"
	"cmp"
	"flag"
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
  rate_limits = { RunInstances = { burst = 1000, instance_burst = 20000 }, CreateTags = { burst = 20000 } }
}
`

var baseline = flag.String("baseline", "", "another build of the provider, whose plans TestBenchPlans compares with")

// runAsUsersDo keeps Terraform and the provider from inheriting the settings that speed up the tests.
func runAsUsersDo(t *testing.T) {
	t.Setenv("GOGC", "100")
	t.Setenv(disablePluginTLS, "")
}

func TestBenchCountOnTheResource(t *testing.T) {
	runAsUsersDo(t)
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
	runAsUsersDo(t)
	const dependents = `
		resource "terraform_data" "member" {
		  count = 1000
		  input = throttlesafe_instance_batch.web.private_ips[count.index]
		}`
	const named = `members = { for pair in setproduct(range(%d), range(100)) : join("-", pair) => { tags = { role = "web" } } }`
	const withNames = "\nmember_tags = { seat = \"{key}\" }"
	type planCase struct {
		name, size, change, more string
		baselineSize             string // if the baseline is to plan another batch
		runs                     int
	}
	var cases []planCase
	for n, runs := 1000, 7; n <= 10000; n, runs = n*10, 1 {
		cases = append(cases,
			planCase{name: fmt.Sprint(n, " counted, with `member_tags`"), size: count(n) + withNames, runs: runs},
			planCase{name: fmt.Sprint(n, " in `members`"), size: fmt.Sprintf(named, n/100), runs: runs})
	}
	const withRootSizes = `members = { for n in range(1000) : n => { tags = { role = "web" }, root_block_device = { volume_size = 10 + n } } }`
	cases = append(cases,
		planCase{name: "1000 in `members`, each with its own root size", size: withRootSizes, baselineSize: fmt.Sprintf(named, 10), runs: 7},
		planCase{name: "1000 counted, one rebuilt", size: count(1000), change: `replace_triggers = { 77 = "x" }`, runs: 3},
		planCase{name: "1000 counted, 1000 dependents added", size: count(1000), more: dependents, runs: 3})

	header("Plans (real Terraform; medians)", "Batch", "Plan", "x baseline", "Calls", "Lines printed", "State", "Provider's peak memory", "The baseline's")
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			prepare := func(binary, size string) cli {
				w := newAccount(t, sim.Options{}, sim.Limits{Scale: 200}).cli(terraformPath)
				if binary != "" {
					w.Mirror = mirrorOf(t, binary)
				}
				lines := []string{size, threeSubnets, "associate_public_ip_address = true", `tags = { Name = "web" }`}
				w.write(required + unlimited + resourceBlock(lines...))
				w.apply()
				w.write(required + unlimited + resourceBlock(append(lines, c.change)...) + c.more)
				return w
			}
			w, other := prepare("", c.size), cli{}
			if *baseline != "" && c.change+c.more == "" {
				other = prepare(*baseline, cmp.Or(c.baselineSize, c.size))
			}
			var output, compared, othersMemory string
			var calls sim.Log
			times, others := make([]time.Duration, c.runs), make([]time.Duration, c.runs)
			// The two take turns, so that they share whatever else the machine is doing.
			for n := range times {
				if calls = w.calls(func() { times[n] = timed(func() { output = w.ok("plan") }) }); other.account != nil {
					others[n] = timed(func() { other.ok("plan") })
				}
			}
			slices.Sort(times)
			if slices.Sort(others); other.account != nil {
				compared = fmt.Sprintf("%.2f", ratio(times[c.runs/2], others[c.runs/2]))
				othersMemory = other.peakMemoryOfPlan()
			}
			row(c.name, fmt.Sprintf("%.2f s", times[c.runs/2].Seconds()), compared, len(calls), strings.Count(output, "\n"),
				fmt.Sprintf("%.2f MB", float64(len(w.stateFile()))/1e6), w.peakMemoryOfPlan(), othersMemory)
		})
	}
}

func TestBenchTooManyMembers(t *testing.T) {
	runAsUsersDo(t)
	const members = `merge({ one = {} }, { for pair in setproduct(range(100), range(100)) : join("-", pair) => { tags = { role = "web" } } })`
	header("terraform validate of 10,001 members", "Refused after", "Terraform alone, with them in a local value")
	c := newAccount(t, sim.Options{}, sim.Limits{}).cli(terraformPath)
	c.configure("members = " + members)
	refused := timed(func() { says(t, c.exits(1, "validate"), "It has 10001 members") })
	c.write("locals { members = " + members + " }")
	row(refused, timed(func() { c.ok("validate") }))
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
