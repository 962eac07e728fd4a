package e2e

import (
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestMemberTags(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const tags = "tags = { literal = \"{key}\" }\nmember_tags = { Name = \"席-{key}-{key}\", role = \"web\" }"
		w.MustApply(tags, `members = { a = {}, b = { tags = { Name = "own" }, volume_tags = { disk = "b" }, ami = "`+NewAMI+`" }, c = {} }`)
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string {
			return strings.Join([]string{i.Tags["throttlesafe:member"], i.Tags["Name"], i.Tags["role"], i.Tags["literal"], i.Volumes[0].Tags["disk"], i.AMI}, " ")
		}), map[string]int{"a 席-a-a web {key}  " + OldAMI: 1, "b own web {key} b " + NewAMI: 1, "c 席-c-c web {key}  " + OldAMI: 1})
		Equal(t, "launch calls", len(w.Log().Of("RunInstances")), 2)
		Equal(t, "the next plan", w.MustPlan().Action, tfcore.NoOp)
	})
}

func TestKeysAndZonesInAPlan(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const members = `members = { n10 = { subnet_id = "subnet-a" }, n2 = { subnet_id = "subnet-b" }, free = {} }`
		create := w.MustPlan(members, ThreeSubnets)
		Equal(t, "keys", create.Planned.Value.GetAttr("member_keys").GoString(), `cty.ListVal([]cty.Value{cty.StringVal("free"), cty.StringVal("n2"), cty.StringVal("n10")})`)
		Equal(t, "the zones of a create are one unknown value", create.Planned.Value.GetAttr("availability_zones").IsKnown(), false)
		w.ApplySaved(create)
		pinned := map[string]string{"n10": "sim-1a", "n2": "sim-1b"}
		Equal(t, "zones that differ", ChangedKeys(pinned, w.State.Strings("availability_zones")), nil)
		Says(t, w.State.Strings("private_dns_names")["n2"], "ip-"+strings.ReplaceAll(w.State.Strings("private_ips")["n2"], ".", "-"))

		w.Reclaim(w.IDs()["n2"])
		roll := w.MustPlan(members, ThreeSubnets, `ami = later("`+NewAMI+`")`)
		Equal(t, "zones known through a replacement and a refill", roll.Planned.Strings("availability_zones"), pinned)
		Equal(t, "names known through it", roll.Planned.Strings("private_dns_names"), nil)
		w.ApplySaved(roll)

		moved := w.MustPlan(strings.Replace(members, `"subnet-b"`, `"subnet-a"`, 1), ThreeSubnets, AMI(NewAMI))
		Equal(t, "zone after a move to a subnet that is known", moved.Planned.Strings("availability_zones")["n2"], "sim-1a")
	})
}
