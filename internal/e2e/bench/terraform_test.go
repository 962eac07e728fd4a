//go:build bench

package bench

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

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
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
	t.Setenv(DisablePluginTLS, "")
}

func TestBenchCountOnTheResource(t *testing.T) {
	runAsUsersDo(t)
	header("count = 100 on the resource, -parallelism=100 (real Terraform; the floor is 47.5 s)",
		"Apply", "Ratio", "DescribeInstances calls", "Throttles", "Calls of the next plan")
	for range 5 {
		c := NewAccount(t, sim.Options{}, sim.Limits{}).NewCLI(TerraformPath)
		c.Declare("count = 100", `name = "web-${count.index}"`, Count(1))
		took := Timed(func() { c.MustApply("-parallelism=100") })
		Equal(t, "live instances", len(c.Live()), 100)
		calls := c.Log()
		row(took, ratio(took, seconds(callersFloor)), len(calls.Of("DescribeInstances")), calls.Throttles(), len(c.CallsDuring(func() { c.Must("plan", "-parallelism=100") })))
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
			planCase{name: fmt.Sprint(n, " counted, with `member_tags`"), size: Count(n) + withNames, runs: runs},
			planCase{name: fmt.Sprint(n, " in `members`"), size: fmt.Sprintf(named, n/100), runs: runs})
	}
	const withRootSizes = `members = { for n in range(1000) : n => { tags = { role = "web" }, root_block_device = { volume_size = 10 + n } } }`
	cases = append(cases,
		planCase{name: "1000 in `members`, each with its own root size", size: withRootSizes, baselineSize: fmt.Sprintf(named, 10), runs: 7},
		planCase{name: "1000 counted, one rebuilt", size: Count(1000), change: `replace_triggers = { 77 = "x" }`, runs: 3},
		planCase{name: "1000 counted, 1000 dependents added", size: Count(1000), more: dependents, runs: 3})

	header("Plans (real Terraform; medians)", "Batch", "Plan", "x baseline", "Calls", "Lines printed", "State", "Provider's peak memory", "The baseline's")
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			prepare := func(binary, size string) CLI {
				w := NewAccount(t, sim.Options{}, sim.Limits{Scale: 200}).NewCLI(TerraformPath)
				if binary != "" {
					w.Mirror = MirrorOf(t, binary)
				}
				lines := []string{size, ThreeSubnets, "associate_public_ip_address = true", `tags = { Name = "web" }`}
				w.WriteMain(Required + unlimited + ResourceBlock(lines...))
				w.MustApply()
				w.WriteMain(Required + unlimited + ResourceBlock(append(lines, c.change)...) + c.more)
				return w
			}
			w, other := prepare("", c.size), CLI{}
			if *baseline != "" && c.change+c.more == "" {
				other = prepare(*baseline, cmp.Or(c.baselineSize, c.size))
			}
			var output, compared, othersMemory string
			var calls sim.Log
			times, others := make([]time.Duration, c.runs), make([]time.Duration, c.runs)
			// The two take turns, so that they share whatever else the machine is doing.
			for n := range times {
				if calls = w.CallsDuring(func() { times[n] = Timed(func() { output = w.Must("plan") }) }); other.Account != nil {
					others[n] = Timed(func() { other.Must("plan") })
				}
			}
			slices.Sort(times)
			if slices.Sort(others); other.Account != nil {
				compared = fmt.Sprintf("%.2f", ratio(times[c.runs/2], others[c.runs/2]))
				othersMemory = peakMemoryOfPlan(other)
			}
			row(c.name, fmt.Sprintf("%.2f s", times[c.runs/2].Seconds()), compared, len(calls), strings.Count(output, "\n"),
				fmt.Sprintf("%.2f MB", float64(len(w.StateFile()))/1e6), peakMemoryOfPlan(w), othersMemory)
		})
	}
}

func TestBenchTooManyMembers(t *testing.T) {
	runAsUsersDo(t)
	const members = `merge({ one = {} }, { for pair in setproduct(range(100), range(100)) : join("-", pair) => { tags = { role = "web" } } })`
	header("terraform validate of 10,001 members", "Refused after", "Terraform alone, with them in a local value")
	c := NewAccount(t, sim.Options{}, sim.Limits{}).NewCLI(TerraformPath)
	c.Declare("members = " + members)
	refused := Timed(func() { Says(t, c.Exits(1, "validate"), "It has 10001 members") })
	c.WriteMain("locals { members = " + members + " }")
	row(refused, Timed(func() { c.Must("validate") }))
}

// peakMemoryOfPlan plans with a provider that we started, so that its process is ours to look at.
func peakMemoryOfPlan(c CLI) string {
	binaries, err := filepath.Glob(filepath.Join(c.Mirror, "registry.terraform.io", "throttlesafe", "*", "*", "*", "*"))
	NoError(c.T, err)
	provider := exec.CommandContext(c.T.Context(), binaries[0], "-debug")
	provider.Env = append(os.Environ(), "AWS_ENDPOINT_URL="+c.Endpoint)
	stdout, err := provider.StdoutPipe()
	NoError(c.T, err)
	NoError(c.T, provider.Start())
	defer func() { _, _ = provider.Process.Kill(), provider.Wait() }()

	for lines := bufio.NewScanner(stdout); len(c.Env) == 0 && lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "TF_REATTACH_PROVIDERS=") {
			c.Env = []string{strings.ReplaceAll(line, "'", "")}
		}
	}
	c.Must("plan")
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", provider.Process.Pid))
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if peak == nil {
		return "measured on Linux only"
	}
	kibibytes, _ := strconv.Atoi(string(peak[1])) // digits
	return fmt.Sprintf("%d MB", kibibytes*1024/1e6)
}
