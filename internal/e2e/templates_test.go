package e2e

import (
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestATemplateThatRulesOutANamedInterfaceIsRefusedByThePlan(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(1)
		const template = `launch_template { name = "base" }`
		w.configure([]string{membersWith(1, withInterface), template})
		for want, base := range map[string]sim.Template{"tags network interfaces": {TagsInterfaces: true}, "has security groups": {Groups: []string{"sg-1"}}} {
			w.PutTemplate("base", base)
			says(t, w.Plan(t.Context()).Errors, `members["0"]`, "network_interface_id", want)
		}
		// The tags go to the second interface, and the groups are those of the one that is replaced.
		w.PutTemplate("base", sim.Template{TagsInterfaces: true, InterfaceGroups: []string{"sg-1"}, SecondInterface: true})
		w.apply()
		w.finish(1)
	})
}

func TestEachOfATemplatesInterfacesThatHasNoSubnetGetsTheBatchs(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutTemplate("base", sim.Template{InterfaceGroups: []string{"sg-8"}, SecondInterface: true, SecondLacksSubnet: true})
		w.apply(count(1), `subnet_id = "subnet-b"`, ofTemplate)
		equal(t, "subnet of the second", w.Live()[0].Request.Get("NetworkInterface.2.SubnetId"), "subnet-b")
		w.finish(1)
	})
}
