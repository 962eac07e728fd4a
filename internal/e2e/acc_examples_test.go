package e2e

import (
	"encoding/json"
	"fmt"
	"os"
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

func TestAccLoadTestExample(t *testing.T) {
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

func TestAccTrainingLabExample(t *testing.T) {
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
	c.signalled(os.Interrupt, "RunInstances", 4)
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
