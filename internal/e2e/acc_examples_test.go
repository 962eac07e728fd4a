package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// variables sets the examples' common variables, and the given ones.
func variables(c CLI, image string, lines ...string) {
	c.T.Helper()
	NoError(c.T, c.Write("terraform.tfvars", strings.Join(append(lines, AMI(image), ThreeSubnets), "\n")))
}

func TestAccRegistryExample(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Example("provider")
	c.Example("resources/throttlesafe_instance_batch")
	variables(c, OldAMI)
	c.MustApply()
	Equal(t, "default tags", c.LiveBy(ByTag("team")), map[string]int{"platform": 500})
	c.Finish(500)
}

func TestSlowAccLoadTestExample(t *testing.T) {
	c := NewCLI(t, sim.Options{VCPUQuota: 2 * 57})
	for _, subnet := range []string{"subnet-a", "subnet-b", "subnet-c"} {
		c.SetCapacity(subnet, "c6i.large", 10)
	}
	c.Example("load-test")
	variables(c, OldAMI, "workers = 60")
	Says(t, c.MustApply(), "is short: 57 of 60")
	Equal(t, "types", c.LiveBy(ByType), map[string]int{"c6i.large": 30, "c6a.large": 27})
	Equal(t, "hosts in the inventory", strings.Count(c.Must("output", "-raw", "inventory"), "ansible_host=10."), 57)

	c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
	c.Reclaim(c.LiveIDs()[:7]...)
	Says(t, c.MustApply(), "10 to launch")
	c.Finish(60)
}

func TestSlowAccTrainingLabExample(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Example("training-lab")
	variables(c, OldAMI)
	c.MustApply()
	Equal(t, "distinct names", len(c.LiveBy(ByTag("Name"))), 120)
	before := c.IDs()

	variables(c, OldAMI, `rebuilds = { seat-003 = "disk full" }`, `dropped = ["seat-007"]`)
	Says(t, c.MustApply(), "0 to add, 2 to change, 1 to destroy", "will terminate 2 instances", `replace_triggers changed: "seat-003"`, `"seat-007"`)
	Equal(t, "keys that changed", ChangedKeys(before, c.IDs()), []string{"seat-003", "seat-007"})

	c.Edit(before["seat-010"], func(i *sim.Instance) { i.Stopped = true })
	Equal(t, "writes for a stopped seat", len(Writes(c.CallsDuring(func() { c.MustApply() }))), 0)
	c.Finish(119)
}

// The conformance tests apply the same files to real aws_instance resources.
func TestAccMovingInExample(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	var ids []string
	for n := range 12 {
		id := c.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: fmt.Sprintf("subnet-%c", 'a'+n%3), Tags: map[string]string{"Name": "web"}})
		c.PutTarget(Group, id, 80)
		ids = append(ids, id)
	}
	settings := []string{"instance_ids = " + HCLList(ids), fmt.Sprintf("target_group_arn = %q", Group), "wave = 4"}
	c.Example("moving-in")
	variables(c, OldAMI, settings...)
	calls := c.CallsDuring(func() { c.MustApply() })
	Equal(t, "writes other than of tags", len(Writes(calls))-len(calls.Of("CreateTags", "DeleteTags")), 0)
	Equal(t, "member 11", c.IDs()["11"], ids[11])
	c.Must("plan", "-detailed-exitcode")

	variables(c, NewAMI, settings...)
	c.Signalled(os.Interrupt, 4)
	seen := watch(c.Account)
	Says(t, c.MustApply(), "will terminate 8 instances")
	Equal(t, "images", c.LiveBy(ByAMI), map[string]int{NewAMI: 12})
	Equal(t, "fewest healthy", seen.leastHealthy, 12)
	Equal(t, "ever launched", len(c.Instances()), 24)
	drained(c.Account)

	members := c.IDs()
	c.WriteMain(Required + "removed {\nfrom = " + Address + "\nlifecycle { destroy = false }\n}")
	NoError(t, c.Write("terraform.tfvars", ""))
	Equal(t, "writes on the way out", len(Writes(c.CallsDuring(func() { c.MustApply() }))), 0)
	c.HoldsExactly(12, members)
}

// exampleAlone leaves out the files that need another provider.
func exampleAlone(c CLI, name string) {
	c.T.Helper()
	c.UnderExamplePolicy()
	content, err := os.ReadFile(Path("examples", name, "main.tf"))
	NoError(c.T, err)
	c.WriteMain(string(content))
}

func TestSlowAccFixedAddressesExample(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Example("fixed-addresses")
	NoError(t, c.Write("terraform.tfvars", AMI(OldAMI)+`
		subnet_id = "subnet-a"
		cidr      = "10.9.0.0/24"
		roles     = { control = { security_group_id = "sg-c", instance_profile = "c" }, worker = { security_group_id = "sg-w", instance_profile = "w" } }`))
	c.MustApply()
	Equal(t, "the last address", c.Instance(c.IDs()["worker-59"]).Address(), "10.9.0.69")
	Equal(t, "roles", c.LiveBy(func(i *sim.Instance) string { return i.Groups[0] + " " + i.Setting("IamInstanceProfile.Name") }), map[string]int{"sg-c c": 12, "sg-w w": 48})
	c.Finish(60)
}

func TestSlowAccHardeningExample(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Example("hardening")
	variables(c, OldAMI, "size = 60")
	c.MustApply()
	variables(c, OldAMI, "size = 60", "hardened = true")
	Says(t, c.MustApply(), "iam_instance_profile, 60 members: changed in place")
	Equal(t, "settings", c.LiveBy(bySettings), map[string]int{"fleet-least-privilege  required  gp3   true": 60})
	Equal(t, "ever launched, and stops", []int{len(c.Instances()), len(c.Log().Of("StopInstances"))}, []int{60, 0})
	c.Finish(60)
}

func TestSlowAccSleepingLabExample(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	exampleAlone(c, "sleeping-lab")
	variables(c, OldAMI)
	c.MustApply()
	Equal(t, "launch calls", len(c.Log().Of("RunInstances")), 3)
	Equal(t, "seat 77", c.Instance(c.IDs()["77"]).Tags["Name"], "seat-77")
	c.MustApply("-var=parked=true")
	Equal(t, "states", c.LiveBy(ByState), map[string]int{"stopped": 120})
	c.MustApply()
	c.Finish(120)
}

func TestAccModuleExample(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Example("module")
	Says(t, c.Must("test"), "2 passed, 0 failed")
	Equal(t, "calls under the mock", len(c.Log()), 0)

	const name, machines = `name = "workers"`, `machines = {
		db  = { root_block_device = { volume_size = 200 }, ebs_block_device = [{ device_name = "/dev/sdf", volume_size = 500 }] }
		web = {}
	`
	variables(c, OldAMI, name, machines+"}")
	c.MustApply()
	Equal(t, "the database", machineOf(c.Instance(c.IDs()["db"])),
		"workers-db m6i.large key= spot=false, /dev/xvda 200 GiB encrypted=true map[], /dev/sdf 500 GiB encrypted=true map[]")
	variables(c, OldAMI, name, machines+"burst = { instance_market_options = {} }\n}")
	Says(t, c.MustApply(), "Plan: 1 to add, 1 to change, 0 to destroy")
	Equal(t, "the new member is spot", c.Instance(c.IDs()["burst"]).Spot(), true)

	other := c.NewCLI(TerraformPath)
	other.Example("data-sources/throttlesafe_instance_batch")
	other.MustApply()
	var byKey map[string]string
	NoError(t, json.Unmarshal([]byte(other.Must("output", "-json", "private_ips")), &byKey))
	var inOrder []string
	NoError(t, json.Unmarshal([]byte(c.Must("output", "-json", "private_ips")), &inOrder))
	Equal(t, "addresses from the other workspace", []string{byKey["burst"], byKey["db"], byKey["web"]}, inOrder)
	provisioned, err := os.ReadFile(filepath.Join(c.Dir, "provisioned.txt"))
	NoError(t, err)
	Says(t, string(provisioned), "db "+byKey["db"], "web "+byKey["web"], "burst "+byKey["burst"])

	c.MustApply("-var=enabled=false")
	Equal(t, "instances once disabled", len(c.Live()), 0)
	Says(t, other.Exits(1, "plan"), "No live instance carries this name")
}

// The day-to-day guide's policy check rests on this.
func TestAccTerminationsCanBeCountedInAPlan(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Declare(Count(5))
	c.MustApply()
	c.Declare(Count(3), `replace_triggers = { 0 = "x" }`)
	c.Must("plan", "-out=plan")
	type attributes struct {
		IDs map[string]string `json:"instance_ids"`
	}
	var plan struct {
		Changes []struct {
			Change struct{ Before, After attributes }
		} `json:"resource_changes"`
	}
	NoError(t, json.Unmarshal([]byte(c.Must("show", "-json", "plan")), &plan))
	Equal(t, "keys", ChangedKeys(plan.Changes[0].Change.Before.IDs, plan.Changes[0].Change.After.IDs), []string{"0", "3", "4"})
}
