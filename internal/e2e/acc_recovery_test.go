package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const createFirst = "lifecycle { create_before_destroy = true }"

func TestAccCtrlC(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(210))
	cmd, output := c.Signalled(os.Interrupt, 1)
	Equal(t, "exit code", cmd.ProcessState.ExitCode(), 1)
	Says(t, output, "is unfinished", "Interrupted", "A launch went unanswered")
	Equal(t, "launch calls", len(c.Log().Of("RunInstances")), 1)

	c.MustApply()
	Equal(t, "ever launched", len(c.Instances()), 210)
	c.Finish(210)
}

func TestAccKill9(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(400))
	c.Signalled(os.Kill, 2)
	Equal(t, "orphans", len(c.Live()), 400)

	c.Declare(Count(600))
	c.MustApply()
	Equal(t, "ever launched", len(c.Instances()), 600)
	c.Finish(600)
}

func TestSlowAccTaintedBatch(t *testing.T) {
	for name, step := range map[string]struct {
		resume   func(c CLI)
		launched int
	}{
		"plain apply":           {func(c CLI) { c.MustApply() }, 10},
		"saved plan":            {func(c CLI) { c.Must("plan", "-out=saved"); c.MustApply("saved") }, 10},
		"without refresh":       {func(c CLI) { c.MustApply("-refresh=false") }, 10},
		"after untaint":         {func(c CLI) { c.Must("untaint", Address); c.MustApply() }, 10},
		"create_before_destroy": {func(c CLI) { c.Declare(Count(10), createFirst); c.MustApply() }, 10},
		"name changed":          {func(c CLI) { c.Declare(Count(10), `name = "other"`); c.MustApply() }, 19},
		"spec changed":          {func(c CLI) { c.Declare(Count(10), AMI(NewAMI)); c.MustApply() }, 19},
		"spec changed, create_before_destroy": {
			func(c CLI) { c.Declare(Count(10), AMI(NewAMI), createFirst); c.MustApply() }, 19,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := NewCLI(t, sim.Options{VCPUQuota: 18})
			c.Declare(Count(10))
			Says(t, c.Exits(1, "apply", "-auto-approve"), "9 of 10", "VcpuLimitExceeded")
			c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
			step.resume(c)
			Equal(t, "ever launched", len(c.Instances()), step.launched)
			Equal(t, "pending tags", c.LiveBy(ByTag("throttlesafe:pending")), map[string]int{"": 10})
			c.Finish(10)
		})
	}
}

func TestAccTaintedBatchIsDestroyed(t *testing.T) {
	for name, remove := range map[string]func(CLI){
		"destroy":       func(c CLI) { c.Must("destroy", "-auto-approve") },
		"block removed": func(c CLI) { c.WriteMain(Required); c.MustApply() },
	} {
		t.Run(name, func(t *testing.T) {
			c := NewCLI(t, sim.Options{VCPUQuota: 18})
			c.Declare(Count(10))
			c.Exits(1, "apply", "-auto-approve")
			Says(t, c.Must("plan"), "keeps the running members")
			remove(c)
			Equal(t, "states", c.Count(), map[string]int{"terminated": 9})
		})
	}
}

func TestAccFinishedBatchIsReallyReplaced(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(5))
	c.MustApply()
	c.MustApply("-replace=" + Address)
	Equal(t, "ever launched, after -replace", len(c.Instances()), 10)
	c.Must("taint", Address)
	c.MustApply()
	Equal(t, "ever launched, after taint", len(c.Instances()), 15)
	c.Finish(5)
}

func TestAccLostStateIsImported(t *testing.T) {
	for name, takeIn := range map[string]func(CLI){
		"command": func(c CLI) { c.Must("import", Address, "web") },
		"block": func(c CLI) {
			NoError(c.T, c.Write("import.tf", "import {\nto = "+Address+"\nid = \"web\"\n}"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := NewCLI(t, sim.Options{})
			c.Declare(NamedMembers(5), ThreeSubnets, `root_block_device { volume_size = 20 }`)
			c.MustApply()
			members := c.IDs()
			NoError(t, os.Remove(filepath.Join(c.Dir, "terraform.tfstate")))
			Says(t, c.Exits(1, "apply", "-auto-approve"), "terraform import ADDRESS 'web'")

			takeIn(c)
			calls := c.CallsDuring(func() { Says(t, c.MustApply(), "0 to add, 1 to change, 0 to destroy") })
			Equal(t, "writes", len(Writes(calls)), 0)
			Equal(t, "members", c.IDs(), members)
			c.Finish(5)
		})
	}
}

func TestAccRenamedBlock(t *testing.T) {
	for name, quota := range map[string]int{"unfinished": 8, "finished": 0} {
		t.Run(name, func(t *testing.T) {
			c := NewCLI(t, sim.Options{VCPUQuota: quota})
			c.Declare(Count(6))
			c.Exits(min(quota, 1), "apply", "-auto-approve")
			c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
			c.Always("TerminateInstances", sim.Fault{Delay: 1500 * time.Millisecond})
			c.WriteMain(Required + strings.Replace(ResourceBlock(Count(6)), `"web" {`, `"renamed" {`, 1))
			c.MustApply()
			c.Finish(6)
		})
	}
}

func TestAccRestoredState(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(3))
	c.MustApply()
	backup := c.StateFile()
	c.MustApply("-replace=" + Address)
	NoError(t, c.Write("terraform.tfstate", string(backup)))
	Says(t, c.Exits(1, "apply", "-auto-approve"), "terraform import ADDRESS 'web'")
	Says(t, c.Must("destroy", "-auto-approve"), "another batch of this name", "has 3 instances")
	c.Must("import", Address, "web")
	c.MustApply()
	c.Finish(3)
}

func TestAccSurplusOfAKilledCreate(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(4))
	c.Must("plan", "-out=early")
	other := c.NewCLI(TerraformPath)
	other.Declare(Count(10))
	other.Signalled(os.Kill, 1)

	Says(t, c.Exits(1, "apply", "early"), "inconsistent final plan", "surplus_count")
	Equal(t, "live instances", len(c.Live()), 10)
	Says(t, c.Must("plan", "-out=saved"), "will terminate 6 instances")
	c.MustApply("saved")
	c.Finish(4)
}

func TestAccAnUpdateCannotTerminateWhatAnotherBlockAdopts(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(2))
	c.MustApply()
	id := c.IDs()["1"]

	// Each depends on the other in turn, so that both are planned first once.
	for _, order := range [][2]string{{"depends_on = [throttlesafe_instance_batch.api]", ""}, {"", "depends_on = [throttlesafe_instance_batch.web]"}} {
		c.WriteMain(Required + ResourceBlock(Count(1), order[0]) + `resource "throttlesafe_instance_batch" "api" {` +
			Batch(`name = "api"`, Count(1), `adopt_instance_ids = { 0 = "`+id+`" }`, order[1]) + "}\n")
		refuseLookupsByID(c.Account)
		calls := c.CallsDuring(func() { Says(t, c.Exits(1, "apply", "-auto-approve"), id, "Nothing was changed.") })
		Equal(t, "writes", len(Writes(calls)), 0)
	}
}

func TestAccTwoBlocksAdoptOneInstance(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	id := c.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
	c.Declare("count = 2", `name = "web-${count.index}"`, Count(1), `adopt_instance_ids = { 0 = "`+id+`" }`)
	Says(t, c.Exits(1, "apply", "-auto-approve"), "is also to be adopted by the batch")
	Equal(t, "writes", len(Writes(c.Log())), 0)
}
