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

// policyCheck runs the guide's check, word for word, on the file "plan". It returns the exit code and all that was printed.
func (c cli) policyCheck() (int, string) {
	c.t.Helper()
	guide, err := os.ReadFile(filepath.Join("..", "..", "docs", "guides", "day-to-day.md"))
	noError(c.t, err)
	found := regexp.MustCompile("(?s)# A policy check\n.*?```shell\n(.*?)```").FindSubmatch(guide)
	equal(c.t, "the guide has a policy check", found != nil, true)
	tools, err := builtJQ()
	noError(c.t, err)

	shell := exec.CommandContext(c.t.Context(), "sh", "-c", string(found[1]))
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
		{[]string{count(1)}, nil, checkFails, `+ disruptions = { + "terminate" = 1 }`},
		{[]string{count(1), withUnknownAMI}, nil, checkFails, `+ disruptions = { + "terminate" = (known after apply) }`},
		{[]string{count(2), withUnknownAMI}, nil, checkFails, "+ disruptions = (known after apply)"},
		{[]string{count(2), `name = "api"`}, nil, checkFails, "must be replaced"},
		{[]string{count(2)}, []string{"-replace=" + address}, checkFails, "will be replaced"},
		{[]string{count(2)}, []string{"-destroy"}, checkFails, "will be destroyed"},
	} {
		c.write(required + laterImage + resourceBlock(edit.lines...))
		says(t, c.review(edit.passes, edit.options...), edit.shows)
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
	says(t, c.review(checkPasses), `+ disruptions = { + "detach" = 1 + "stop" = 1 }`)
	c.ok("apply", "plan")

	// Terraform would hide a count that is the same as in state.
	for _, image := range []string{newAMI, oldAMI} {
		c.configure(inTheFirstSubnet, membersWith(1), bigger, ami(image))
		says(t, c.review(checkFails), `+ disruptions = { + "terminate" = 1 }`, "0 to destroy")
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
