package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const createFirst = "lifecycle { create_before_destroy = true }"

func TestAccCtrlC(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(210))
	cmd, output := c.signalled(os.Interrupt, 1)
	equal(t, "exit code", cmd.ProcessState.ExitCode(), 1)
	says(t, output, "is unfinished", "Interrupted", "A launch went unanswered")
	equal(t, "launch calls", len(c.Log().Of("RunInstances")), 1)

	c.apply()
	equal(t, "ever launched", len(c.Instances()), 210)
	c.finish(210)
}

func TestAccKill9(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(400))
	c.signalled(os.Kill, 2)
	equal(t, "orphans", len(c.Live()), 400)

	c.configure(count(600))
	c.apply()
	equal(t, "ever launched", len(c.Instances()), 600)
	c.finish(600)
}

func TestSlowAccTaintedBatch(t *testing.T) {
	for name, step := range map[string]struct {
		resume   func(c cli)
		launched int
	}{
		"plain apply":           {func(c cli) { c.apply() }, 10},
		"saved plan":            {func(c cli) { c.ok("plan", "-out=saved"); c.apply("saved") }, 10},
		"without refresh":       {func(c cli) { c.apply("-refresh=false") }, 10},
		"after untaint":         {func(c cli) { c.ok("untaint", address); c.apply() }, 10},
		"create_before_destroy": {func(c cli) { c.configure(count(10), createFirst); c.apply() }, 10},
		"name changed":          {func(c cli) { c.configure(count(10), `name = "other"`); c.apply() }, 19},
		"spec changed":          {func(c cli) { c.configure(count(10), ami(newAMI)); c.apply() }, 19},
		"spec changed, create_before_destroy": {
			func(c cli) { c.configure(count(10), ami(newAMI), createFirst); c.apply() }, 19,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCLI(t, sim.Options{VCPUQuota: 18})
			c.configure(count(10))
			says(t, c.exits(1, "apply", "-auto-approve"), "9 of 10", "VcpuLimitExceeded")
			c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
			step.resume(c)
			equal(t, "ever launched", len(c.Instances()), step.launched)
			equal(t, "pending tags", c.liveBy(byTag("throttlesafe:pending")), map[string]int{"": 10})
			c.finish(10)
		})
	}
}

func TestAccTaintedBatchIsDestroyed(t *testing.T) {
	for name, remove := range map[string]func(cli){
		"destroy":       func(c cli) { c.ok("destroy", "-auto-approve") },
		"block removed": func(c cli) { c.write(required); c.apply() },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCLI(t, sim.Options{VCPUQuota: 18})
			c.configure(count(10))
			c.exits(1, "apply", "-auto-approve")
			says(t, c.ok("plan"), "keeps the running members")
			remove(c)
			equal(t, "states", c.Count(), map[string]int{"terminated": 9})
		})
	}
}

func TestAccFinishedBatchIsReallyReplaced(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(5))
	c.apply()
	c.apply("-replace=" + address)
	equal(t, "ever launched, after -replace", len(c.Instances()), 10)
	c.ok("taint", address)
	c.apply()
	equal(t, "ever launched, after taint", len(c.Instances()), 15)
	c.finish(5)
}

func TestAccLostStateIsImported(t *testing.T) {
	for name, takeIn := range map[string]func(cli){
		"command": func(c cli) { c.ok("import", address, "web") },
		"block": func(c cli) {
			noError(c.t, c.Write("import.tf", "import {\nto = "+address+"\nid = \"web\"\n}"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCLI(t, sim.Options{})
			c.configure(namedMembers(5), threeSubnets, `root_block_device { volume_size = 20 }`)
			c.apply()
			members := c.ids()
			noError(t, os.Remove(filepath.Join(c.Dir, "terraform.tfstate")))
			says(t, c.exits(1, "apply", "-auto-approve"), "terraform import ADDRESS 'web'")

			takeIn(c)
			calls := c.calls(func() { says(t, c.apply(), "0 to add, 1 to change, 0 to destroy") })
			equal(t, "writes", len(writes(calls)), 0)
			equal(t, "members", c.ids(), members)
			c.finish(5)
		})
	}
}

func TestAccRenamedBlock(t *testing.T) {
	for name, quota := range map[string]int{"unfinished": 8, "finished": 0} {
		t.Run(name, func(t *testing.T) {
			c := newCLI(t, sim.Options{VCPUQuota: quota})
			c.configure(count(6))
			c.exits(min(quota, 1), "apply", "-auto-approve")
			c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
			c.always("TerminateInstances", sim.Fault{Delay: 1500 * time.Millisecond})
			c.write(required + strings.Replace(resourceBlock(count(6)), `"web" {`, `"renamed" {`, 1))
			c.apply()
			c.finish(6)
		})
	}
}

func TestAccRestoredState(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(3))
	c.apply()
	backup := c.stateFile()
	c.apply("-replace=" + address)
	noError(t, c.Write("terraform.tfstate", string(backup)))
	says(t, c.exits(1, "apply", "-auto-approve"), "terraform import ADDRESS 'web'")
	says(t, c.ok("destroy", "-auto-approve"), "another batch of this name", "has 3 instances")
	c.ok("import", address, "web")
	c.apply()
	c.finish(3)
}

func TestAccSurplusOfAKilledCreate(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(4))
	c.ok("plan", "-out=early")
	other := c.cli(terraformPath)
	other.configure(count(10))
	other.signalled(os.Kill, 1)

	says(t, c.exits(1, "apply", "early"), "inconsistent final plan", "surplus_count")
	equal(t, "live instances", len(c.Live()), 10)
	says(t, c.ok("plan", "-out=saved"), "will terminate 6 instances")
	c.apply("saved")
	c.finish(4)
}

func TestAccAnUpdateCannotTerminateWhatAnotherBlockAdopts(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(2))
	c.apply()
	id := c.ids()["1"]

	// Each depends on the other in turn, so that both are planned first once.
	for _, order := range [][2]string{{"depends_on = [throttlesafe_instance_batch.api]", ""}, {"", "depends_on = [throttlesafe_instance_batch.web]"}} {
		c.write(required + resourceBlock(count(1), order[0]) + `resource "throttlesafe_instance_batch" "api" {` +
			batch(`name = "api"`, count(1), `adopt_instance_ids = { 0 = "`+id+`" }`, order[1]) + "}\n")
		c.refuseLookupsByID()
		calls := c.calls(func() { says(t, c.exits(1, "apply", "-auto-approve"), id, "Nothing was changed.") })
		equal(t, "writes", len(writes(calls)), 0)
	}
}

func TestAccTwoBlocksAdoptOneInstance(t *testing.T) {
	c := newCLI(t, sim.Options{})
	id := c.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
	c.configure("count = 2", `name = "web-${count.index}"`, count(1), `adopt_instance_ids = { 0 = "`+id+`" }`)
	says(t, c.exits(1, "apply", "-auto-approve"), "is also to be adopted by the batch")
	equal(t, "writes", len(writes(c.Log())), 0)
}
