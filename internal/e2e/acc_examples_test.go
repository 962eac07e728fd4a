package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// variables sets the examples' common variables, and the given ones.
func (c cli) variables(image string, lines ...string) {
	c.t.Helper()
	noError(c.t, c.Write("terraform.tfvars", strings.Join(append(lines, ami(image), threeSubnets), "\n")))
}

func hclList(values []string) string {
	encoded, _ := json.Marshal(append([]string{}, values...)) // strings always encode
	return string(encoded)
}

func TestAccRegistryExample(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.example("provider")
	c.example("resources/throttlesafe_instance_batch")
	c.variables(oldAMI)
	c.apply()
	equal(t, "default tags", c.liveBy(byTag("team")), map[string]int{"platform": 500})
	c.finish(500)
}

func TestSlowAccLoadTestExample(t *testing.T) {
	c := newCLI(t, sim.Options{VCPUQuota: 2 * 57})
	for _, subnet := range []string{"subnet-a", "subnet-b", "subnet-c"} {
		c.SetCapacity(subnet, "c6i.large", 10)
	}
	c.example("load-test")
	c.variables(oldAMI, "workers = 60")
	says(t, c.apply(), "is short: 57 of 60")
	equal(t, "types", c.liveBy(byType), map[string]int{"c6i.large": 30, "c6a.large": 27})
	equal(t, "hosts in the inventory", strings.Count(c.ok("output", "-raw", "inventory"), "ansible_host=10."), 57)

	c.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
	c.Reclaim(c.liveIDs()[:7]...)
	says(t, c.apply(), "10 to launch")
	c.finish(60)
}

func TestSlowAccTrainingLabExample(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.example("training-lab")
	c.variables(oldAMI)
	c.apply()
	equal(t, "distinct names", len(c.liveBy(byTag("Name"))), 120)
	before := c.ids()

	c.variables(oldAMI, `rebuilds = { seat-003 = "disk full" }`, `dropped = ["seat-007"]`)
	says(t, c.apply(), "0 to add, 2 to change, 1 to destroy", "will terminate 2 instances", `replace_triggers changed: "seat-003"`, `"seat-007"`)
	equal(t, "keys that changed", changedKeys(before, c.ids()), []string{"seat-003", "seat-007"})

	c.Edit(before["seat-010"], func(i *sim.Instance) { i.Stopped = true })
	equal(t, "writes for a stopped seat", len(writes(c.calls(func() { c.apply() }))), 0)
	c.finish(119)
}

// The conformance tests apply the same files to real aws_instance resources.
func TestAccMovingInExample(t *testing.T) {
	c := newCLI(t, sim.Options{})
	var ids []string
	for n := range 12 {
		id := c.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: fmt.Sprintf("subnet-%c", 'a'+n%3), Tags: map[string]string{"Name": "web"}})
		c.PutTarget(group, id, 80)
		ids = append(ids, id)
	}
	settings := []string{"instance_ids = " + hclList(ids), fmt.Sprintf("target_group_arn = %q", group), "wave = 4"}
	c.example("moving-in")
	c.variables(oldAMI, settings...)
	calls := c.calls(func() { c.apply() })
	equal(t, "writes other than of tags", len(writes(calls))-len(calls.Of("CreateTags", "DeleteTags")), 0)
	equal(t, "member 11", c.ids()["11"], ids[11])
	c.ok("plan", "-detailed-exitcode")

	c.variables(newAMI, settings...)
	c.signalled(os.Interrupt, 4)
	seen := c.watch()
	says(t, c.apply(), "will terminate 8 instances")
	equal(t, "images", c.liveBy(byAMI), map[string]int{newAMI: 12})
	equal(t, "fewest healthy", seen.leastHealthy, 12)
	equal(t, "ever launched", len(c.Instances()), 24)
	c.drained()

	members := c.ids()
	c.write(required + "removed {\nfrom = " + address + "\nlifecycle { destroy = false }\n}")
	noError(t, c.Write("terraform.tfvars", ""))
	equal(t, "writes on the way out", len(writes(c.calls(func() { c.apply() }))), 0)
	c.holdsExactly(12, members)
}

// exampleAlone leaves out the files that need another provider.
func (c cli) exampleAlone(name string) {
	c.t.Helper()
	c.underExamplePolicy()
	content, err := os.ReadFile(filepath.Join("..", "..", "examples", name, "main.tf"))
	noError(c.t, err)
	c.write(string(content))
}

func TestSlowAccFixedAddressesExample(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.example("fixed-addresses")
	noError(t, c.Write("terraform.tfvars", ami(oldAMI)+`
		subnet_id = "subnet-a"
		cidr      = "10.9.0.0/24"
		roles     = { control = { security_group_id = "sg-c", instance_profile = "c" }, worker = { security_group_id = "sg-w", instance_profile = "w" } }`))
	c.apply()
	equal(t, "the last address", c.Instance(c.ids()["worker-59"]).Address(), "10.9.0.69")
	equal(t, "roles", c.liveBy(func(i *sim.Instance) string { return i.Groups[0] + " " + i.Setting("IamInstanceProfile.Name") }), map[string]int{"sg-c c": 12, "sg-w w": 48})
	c.finish(60)
}

func TestSlowAccHardeningExample(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.example("hardening")
	c.variables(oldAMI, "size = 60")
	c.apply()
	c.variables(oldAMI, "size = 60", "hardened = true")
	says(t, c.apply(), "iam_instance_profile, 60 members: changed in place")
	equal(t, "settings", c.liveBy(bySettings), map[string]int{"fleet-least-privilege  required  gp3   true": 60})
	equal(t, "ever launched, and stops", []int{len(c.Instances()), len(c.Log().Of("StopInstances"))}, []int{60, 0})
	c.finish(60)
}

func TestSlowAccSleepingLabExample(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.exampleAlone("sleeping-lab")
	c.variables(oldAMI)
	c.apply()
	equal(t, "launch calls", len(c.Log().Of("RunInstances")), 3)
	equal(t, "seat 77", c.Instance(c.ids()["77"]).Tags["Name"], "seat-77")
	c.apply("-var=parked=true")
	equal(t, "states", c.liveBy(byState), map[string]int{"stopped": 120})
	c.apply()
	c.finish(120)
}

func TestAccModuleExample(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.example("module")
	says(t, c.ok("test"), "2 passed, 0 failed")
	equal(t, "calls under the mock", len(c.Log()), 0)

	const name, machines = `name = "workers"`, `machines = {
		db  = { root_block_device = { volume_size = 200 }, ebs_block_device = [{ device_name = "/dev/sdf", volume_size = 500 }] }
		web = {}
	`
	c.variables(oldAMI, name, machines+"}")
	c.apply()
	equal(t, "the database", machineOf(c.Instance(c.ids()["db"])),
		"workers-db m6i.large key= spot=false, /dev/xvda 200 GiB encrypted=true map[], /dev/sdf 500 GiB encrypted=true map[]")
	c.variables(oldAMI, name, machines+"burst = { instance_market_options = {} }\n}")
	says(t, c.apply(), "Plan: 1 to add, 1 to change, 0 to destroy")
	equal(t, "the new member is spot", c.Instance(c.ids()["burst"]).Spot(), true)

	other := c.cli(terraformPath)
	other.example("data-sources/throttlesafe_instance_batch")
	other.apply()
	var byKey map[string]string
	noError(t, json.Unmarshal([]byte(other.ok("output", "-json", "private_ips")), &byKey))
	var inOrder []string
	noError(t, json.Unmarshal([]byte(c.ok("output", "-json", "private_ips")), &inOrder))
	equal(t, "addresses from the other workspace", []string{byKey["burst"], byKey["db"], byKey["web"]}, inOrder)
	provisioned, err := os.ReadFile(filepath.Join(c.Dir, "provisioned.txt"))
	noError(t, err)
	says(t, string(provisioned), "db "+byKey["db"], "web "+byKey["web"], "burst "+byKey["burst"])

	c.apply("-var=enabled=false")
	equal(t, "instances once disabled", len(c.Live()), 0)
	says(t, other.exits(1, "plan"), "No live instance carries this name")
}

// The day-to-day guide's policy check rests on this.
func TestAccTerminationsCanBeCountedInAPlan(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.configure(count(5))
	c.apply()
	c.configure(count(3), `replace_triggers = { 0 = "x" }`)
	c.ok("plan", "-out=plan")
	type attributes struct {
		IDs map[string]string `json:"instance_ids"`
	}
	var plan struct {
		Changes []struct {
			Change struct{ Before, After attributes }
		} `json:"resource_changes"`
	}
	noError(t, json.Unmarshal([]byte(c.ok("show", "-json", "plan")), &plan))
	equal(t, "keys", changedKeys(plan.Changes[0].Change.Before.IDs, plan.Changes[0].Change.After.IDs), []string{"0", "3", "4"})
}
