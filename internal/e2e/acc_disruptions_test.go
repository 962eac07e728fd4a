package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests read saved plans as a reviewer and a policy tool do, neither of whom sees a warning.

// builtJQ returns a directory in which gojq goes by the name of jq, so that the tests need only Go.
var builtJQ = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "jq")
	install := exec.Command("go", "install", "github.com/itchyny/gojq/cmd/gojq@v0.12.20")
	install.Env = append(os.Environ(), "GOBIN="+dir)
	output, err := install.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building gojq: %w\n%s", err, output)
	}
	return dir, errors.Join(os.Symlink("gojq", filepath.Join(dir, "jq")), os.Symlink(terraformPath, filepath.Join(dir, "terraform")))
})

// releasedCheck is the check that the guide of 0.1.0 gave, and that users have copied.
const releasedCheck = `terraform show -json plan | jq -en '[input.resource_changes[]?
  | select(.mode == "managed" and .type == "throttlesafe_instance_batch") | .change
  | any(.actions[]; . == "delete") or .after.disruptions.terminate
    or (.after_unknown | .disruptions == true or .disruptions.terminate or .surplus_count)
] | any | not'`

// policyCheck runs the guide's check, word for word, on the file "plan". It returns the exit code and all that was printed.
func (c cli) policyCheck() (int, string) {
	c.t.Helper()
	guide, err := os.ReadFile(filepath.Join("..", "..", "docs", "guides", "day-to-day.md"))
	noError(c.t, err)
	found := regexp.MustCompile("(?s)# A policy check\n.*?```shell\n(.*?)```").FindSubmatch(guide)
	equal(c.t, "the guide has a policy check", found != nil, true)
	return c.shell(string(found[1]))
}

func (c cli) shell(script string) (int, string) {
	c.t.Helper()
	tools, err := builtJQ()
	noError(c.t, err)

	shell := exec.CommandContext(c.t.Context(), "sh", "-c", script)
	shell.Dir = c.Dir
	shell.Env = c.Command(c.t.Context(), "show").Env
	shell.Env = append(shell.Env, "PATH="+tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	if shell.ProcessState == nil {
		c.t.Fatal(err)
	}
	return shell.ProcessState.ExitCode(), string(output)
}

// review saves a plan, holds the policy check to its verdict, and returns what terraform show prints.
func (c cli) review(passes bool, options ...string) string {
	c.t.Helper()
	c.ok(append([]string{"plan", "-out=plan"}, options...)...)
	shown := c.ok("show", "plan")
	code, output := c.policyCheck()
	// An error in the check fails it too, but prints no verdict.
	if output != fmt.Sprintln(passes) || passes != (code == 0) {
		c.t.Fatalf("the policy check exits with %d and prints %q, want %t for:\n%s", code, output, passes, shown)
	}
	return shown
}

const (
	checkPasses = true
	checkFails  = false

	// Anything that uses laterImage is unknown until apply.
	laterImage       = `resource "terraform_data" "image" { input = "` + newAMI + `" }` + "\n"
	withUnknownAMI   = "ami = terraform_data.image.output"
	inTheFirstSubnet = `subnet_id = "subnet-a"`
)

func TestAccThePolicyCheckFailsWhateverMayTerminate(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(2))
	code, _ := c.policyCheck()
	equal(t, "the check passes without a plan", code == 0, false)
	c.review(checkPasses)
	c.ok("apply", "plan")

	for _, edit := range []struct {
		lines   []string
		options []string
		passes  bool
		shows   string
	}{
		{[]string{count(3), `tags = { a = "b" }`}, nil, checkPasses, "updated in-place"},
		{[]string{count(1)}, nil, checkFails, "+ terminate = 1"},
		{[]string{count(1), withUnknownAMI}, nil, checkFails, "+ terminate = (known after apply)"},
		{[]string{count(2), withUnknownAMI}, nil, checkFails, "+ terminate = (known after apply)"},
		{[]string{count(2), "user_data = terraform_data.image.output"}, nil, checkPasses, "+ stop = (known after apply)"},
		{[]string{count(2), `instance_type = "c5.${terraform_data.image.output}"`}, nil, checkPasses, "+ stop = (known after apply)"},
		{[]string{count(2), `name = "api"`}, nil, checkFails, "must be replaced"},
		{[]string{count(2)}, []string{"-replace=" + address}, checkFails, "will be replaced"},
		{[]string{count(2)}, []string{"-destroy"}, checkFails, "will be destroyed"},
	} {
		c.write(required + laterImage + resourceBlock(edit.lines...))
		says(t, c.review(edit.passes, edit.options...), edit.shows)
		_, verdict := c.shell(releasedCheck)
		equal(t, "the released check", verdict, fmt.Sprintln(edit.passes))
	}
}

func TestAccThePolicyCheckFailsACreateThatTerminatesASurplus(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(2))
	c.signalled(os.Kill, 1)
	c.review(checkPasses, "-lock=false")
	c.configure(count(1))
	says(t, c.review(checkFails, "-lock=false"), "+ surplus_count = (known after apply)")
}

func TestAccASavedPlanShowsItsDisruptions(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.putNamed(1)
	c.configure(inTheFirstSubnet, membersWith(1, withVolume))
	c.apply()

	c.configure(inTheFirstSubnet, membersWith(1), bigger)
	says(t, c.review(checkPasses), "+ detach = 1", "+ stop = 1")
	c.ok("apply", "plan")

	// Terraform would hide a count that is the same as in state.
	for _, image := range []string{newAMI, oldAMI} {
		c.configure(inTheFirstSubnet, membersWith(1), bigger, ami(image))
		says(t, c.review(checkFails), "+ terminate = 1", "0 to destroy")
		c.ok("apply", "plan")
	}
	equal(t, "ever launched", len(c.Instances()), 3)

	for _, option := range []string{"-refresh=true", "-refresh-only", "-refresh=false"} {
		shown := c.review(checkPasses, option)
		says(t, shown, "No changes.")
		equal(t, "drift with "+option, strings.Contains(shown, "disruptions"), false)
	}
	c.finish(1)
}

func TestAccAnEditThatErasesLocalDisksMeetsTheGuardAndThePolicyCheck(t *testing.T) {
	const withLocalDisks = `instance_type = "r5d.large"`
	const edited = `user_data = "# a comment"`
	c := newCLI(t, sim.Options{})
	c.configure(count(3), withLocalDisks)
	c.apply()
	c.configure(count(3), withLocalDisks, edited)
	says(t, c.review(checkFails), "+ erase = 3")

	c.configure(count(3), withLocalDisks, edited, "max_terminations = 0")
	says(t, c.exits(1, "apply", "-auto-approve"), "max_terminations forbids", "stop 3 whose local disks")

	c.always("DescribeInstanceTypes", refused("UnauthorizedOperation", "You may not look."))
	says(t, c.review(checkFails), "+ erase = (known after apply)")
	says(t, c.exits(1, "apply", "plan"), "max_terminations forbids")
	equal(t, "stops", c.Log().Of("StopInstances"), nil)
	c.SetFaults(nil)

	c.configure(count(3), withLocalDisks, `instance_state = "stopped"`, "max_terminations = 0")
	says(t, c.apply(), "+ erase = 3")
	equal(t, "states", c.Count(), map[string]int{"stopped": 3})
}

func TestAccAnUnfinishedCreatePassesThePolicyCheckOnceUntainted(t *testing.T) {
	c := newCLI(t, sim.Options{VCPUQuota: 2})
	c.configure(count(2))
	c.exits(1, "apply", "-auto-approve")
	c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
	c.review(checkFails)
	c.ok("untaint", address)
	c.review(checkPasses)
	c.ok("apply", "plan")
	equal(t, "ever launched", len(c.Instances()), 2)
	c.finish(2)
}
