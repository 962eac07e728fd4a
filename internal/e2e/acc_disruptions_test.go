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

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests read saved plans as a reviewer and a policy tool do, neither of whom sees a warning.

// builtJQ returns a directory in which gojq goes by the name of jq, so that the tests need only Go.
var builtJQ = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(Scratch, "jq")
	install := exec.Command("go", "install", "github.com/itchyny/gojq/cmd/gojq@v0.12.20")
	install.Env = append(os.Environ(), "GOBIN="+dir)
	output, err := install.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building gojq: %w\n%s", err, output)
	}
	return dir, errors.Join(os.Symlink("gojq", filepath.Join(dir, "jq")), os.Symlink(TerraformPath, filepath.Join(dir, "terraform")))
})

// releasedCheck is the check that the guide of 0.1.0 gave, and that users have copied.
const releasedCheck = `terraform show -json plan | jq -en '[input.resource_changes[]?
  | select(.mode == "managed" and .type == "throttlesafe_instance_batch") | .change
  | any(.actions[]; . == "delete") or .after.disruptions.terminate
    or (.after_unknown | .disruptions == true or .disruptions.terminate or .surplus_count)
] | any | not'`

// policyCheck runs the guide's check, word for word, on the file "plan". It returns the exit code and all that was printed.
func policyCheck(c CLI) (int, string) {
	c.T.Helper()
	guide, err := os.ReadFile(Path("docs", "guides", "day-to-day.md"))
	NoError(c.T, err)
	found := regexp.MustCompile("(?s)# A policy check\n.*?```shell\n(.*?)```").FindSubmatch(guide)
	Equal(c.T, "the guide has a policy check", found != nil, true)
	return shell(c, string(found[1]))
}

func shell(c CLI, script string) (int, string) {
	c.T.Helper()
	tools, err := builtJQ()
	NoError(c.T, err)

	shell := exec.CommandContext(c.T.Context(), "sh", "-c", script)
	shell.Dir = c.Dir
	shell.Env = c.Command(c.T.Context(), "show").Env
	shell.Env = append(shell.Env, "PATH="+tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	if shell.ProcessState == nil {
		c.T.Fatal(err)
	}
	return shell.ProcessState.ExitCode(), string(output)
}

// review saves a plan, holds the policy check to its verdict, and returns what terraform show prints.
func review(c CLI, passes bool, options ...string) string {
	c.T.Helper()
	c.Must(append([]string{"plan", "-out=plan"}, options...)...)
	shown := c.Must("show", "plan")
	code, output := policyCheck(c)
	// An error in the check fails it too, but prints no verdict.
	if output != fmt.Sprintln(passes) || passes != (code == 0) {
		c.T.Fatalf("the policy check exits with %d and prints %q, want %t for:\n%s", code, output, passes, shown)
	}
	return shown
}

const (
	checkPasses = true
	checkFails  = false

	// Anything that uses laterImage is unknown until apply.
	laterImage       = `resource "terraform_data" "image" { input = "` + NewAMI + `" }` + "\n"
	withUnknownAMI   = "ami = terraform_data.image.output"
	inTheFirstSubnet = `subnet_id = "subnet-a"`
)

func TestAccThePolicyCheckFailsWhateverMayTerminate(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(2))
	code, _ := policyCheck(c)
	Equal(t, "the check passes without a plan", code == 0, false)
	review(c, checkPasses)
	c.Must("apply", "plan")

	for _, edit := range []struct {
		lines   []string
		options []string
		passes  bool
		shows   string
	}{
		{[]string{Count(3), `tags = { a = "b" }`}, nil, checkPasses, "updated in-place"},
		{[]string{Count(1)}, nil, checkFails, "+ terminate = 1"},
		{[]string{Count(1), withUnknownAMI}, nil, checkFails, "+ terminate = (known after apply)"},
		{[]string{Count(2), withUnknownAMI}, nil, checkFails, "+ terminate = (known after apply)"},
		{[]string{Count(2), "user_data = terraform_data.image.output"}, nil, checkPasses, "+ stop = (known after apply)"},
		{[]string{Count(2), `instance_type = "c5.${terraform_data.image.output}"`}, nil, checkPasses, "+ stop = (known after apply)"},
		{[]string{Count(2), `name = "api"`}, nil, checkFails, "must be replaced"},
		{[]string{Count(2)}, []string{"-replace=" + Address}, checkFails, "will be replaced"},
		{[]string{Count(2)}, []string{"-destroy"}, checkFails, "will be destroyed"},
	} {
		c.WriteMain(Required + laterImage + ResourceBlock(edit.lines...))
		Says(t, review(c, edit.passes, edit.options...), edit.shows)
		_, verdict := shell(c, releasedCheck)
		Equal(t, "the released check", verdict, fmt.Sprintln(edit.passes))
	}
}

func TestAccThePolicyCheckFailsACreateThatTerminatesASurplus(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(2))
	c.Signalled(os.Kill, 1)
	review(c, checkPasses, "-lock=false")
	c.Declare(Count(1))
	Says(t, review(c, checkFails, "-lock=false"), "+ surplus_count = (known after apply)")
}

func TestAccASavedPlanShowsItsDisruptions(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.PutNamed(1)
	c.Declare(inTheFirstSubnet, MembersWith(1, WithVolume))
	c.MustApply()

	c.Declare(inTheFirstSubnet, MembersWith(1), Bigger)
	Says(t, review(c, checkPasses), "+ detach = 1", "+ stop = 1")
	c.Must("apply", "plan")

	// Terraform would hide a count that is the same as in state.
	for _, image := range []string{NewAMI, OldAMI} {
		c.Declare(inTheFirstSubnet, MembersWith(1), Bigger, AMI(image))
		Says(t, review(c, checkFails), "+ terminate = 1", "0 to destroy")
		c.Must("apply", "plan")
	}
	Equal(t, "ever launched", len(c.Instances()), 3)

	for _, option := range []string{"-refresh=true", "-refresh-only", "-refresh=false"} {
		shown := review(c, checkPasses, option)
		Says(t, shown, "No changes.")
		Equal(t, "drift with "+option, strings.Contains(shown, "disruptions"), false)
	}
	c.Finish(1)
}

func TestAccAnEditThatErasesLocalDisksMeetsTheGuardAndThePolicyCheck(t *testing.T) {
	const withLocalDisks = `instance_type = "r5d.large"`
	const edited = `user_data = "# a comment"`
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(3), withLocalDisks)
	c.MustApply()
	c.Declare(Count(3), withLocalDisks, edited)
	Says(t, review(c, checkFails), "+ erase = 3")

	c.Declare(Count(3), withLocalDisks, edited, "max_terminations = 0")
	Says(t, c.Exits(1, "apply", "-auto-approve"), "max_terminations forbids", "stop 3 whose local disks")

	c.Always("DescribeInstanceTypes", Refused("UnauthorizedOperation", "You may not look."))
	Says(t, review(c, checkFails), "+ erase = (known after apply)")
	Says(t, c.Exits(1, "apply", "plan"), "max_terminations forbids")
	Equal(t, "stops", c.Log().Of("StopInstances"), nil)
	c.SetFaults(nil)

	c.Declare(Count(3), withLocalDisks, `instance_state = "stopped"`, "max_terminations = 0")
	Says(t, c.MustApply(), "+ erase = 3")
	Equal(t, "states", c.Count(), map[string]int{"stopped": 3})
}

func TestAccAnUnfinishedCreatePassesThePolicyCheckOnceUntainted(t *testing.T) {
	c := NewCLI(t, sim.Options{VCPUQuota: 2})
	c.Declare(Count(2))
	c.Exits(1, "apply", "-auto-approve")
	c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
	review(c, checkFails)
	c.Must("untaint", Address)
	review(c, checkPasses)
	c.Must("apply", "plan")
	Equal(t, "ever launched", len(c.Instances()), 2)
	c.Finish(2)
}
