package e2e

import (
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestATemplateThatRulesOutANamedInterfaceIsRefusedByThePlan(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(1)
		const template = `launch_template { name = "base" }`
		w.Declare([]string{MembersWith(1, WithInterface), template})
		for want, base := range map[string]sim.Template{"tags network interfaces": {TagsInterfaces: true}, "has security groups": {Groups: []string{"sg-1"}}} {
			w.PutTemplate("base", base)
			Says(t, w.Plan(t.Context()).Errors, `members["0"]`, "network_interface_id", want)
		}
		// The tags go to the second interface, and the groups are those of the one that is replaced.
		w.PutTemplate("base", sim.Template{TagsInterfaces: true, InterfaceGroups: []string{"sg-1"}, SecondInterface: true})
		w.MustApply()
		w.Finish(1)
	})
}

func TestEachOfATemplatesInterfacesThatHasNoSubnetGetsTheBatchs(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutTemplate("base", sim.Template{InterfaceGroups: []string{"sg-8"}, SecondInterface: true, SecondLacksSubnet: true})
		w.MustApply(Count(1), `subnet_id = "subnet-b"`, ofTemplate)
		Equal(t, "subnet of the second", w.Live()[0].Request.Get("NetworkInterface.2.SubnetId"), "subnet-b")
		w.Finish(1)
	})
}
