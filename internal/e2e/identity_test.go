package e2e

import (
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestMemberTags(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const tags = "tags = { literal = \"{key}\" }\nmember_tags = { Name = \"席-{key}-{key}\", role = \"web\" }"
		w.apply(tags, `members = { a = {}, b = { tags = { Name = "own" }, volume_tags = { disk = "b" }, ami = "`+newAMI+`" }, c = {} }`)
		equal(t, "members", w.liveBy(func(i *sim.Instance) string {
			return strings.Join([]string{i.Tags["throttlesafe:member"], i.Tags["Name"], i.Tags["role"], i.Tags["literal"], i.Volumes[0].Tags["disk"], i.AMI}, " ")
		}), map[string]int{"a 席-a-a web {key}  " + oldAMI: 1, "b own web {key} b " + newAMI: 1, "c 席-c-c web {key}  " + oldAMI: 1})
		equal(t, "launch calls", len(w.Log().Of("RunInstances")), 2)
		equal(t, "the next plan", w.plan().Action, tfcore.NoOp)
	})
}

func TestKeysAndZonesInAPlan(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const members = `members = { n10 = { subnet_id = "subnet-a" }, n2 = { subnet_id = "subnet-b" }, free = {} }`
		create := w.plan(members, threeSubnets)
		equal(t, "keys", create.Planned.Value.GetAttr("member_keys").GoString(), `cty.ListVal([]cty.Value{cty.StringVal("free"), cty.StringVal("n2"), cty.StringVal("n10")})`)
		equal(t, "the zones of a create are one unknown value", create.Planned.Value.GetAttr("availability_zones").IsKnown(), false)
		w.applySaved(create)
		pinned := map[string]string{"n10": "sim-1a", "n2": "sim-1b"}
		equal(t, "zones that differ", changedKeys(pinned, w.State.Strings("availability_zones")), nil)
		says(t, w.State.Strings("private_dns_names")["n2"], "ip-"+strings.ReplaceAll(w.State.Strings("private_ips")["n2"], ".", "-"))

		w.Reclaim(w.ids()["n2"])
		roll := w.plan(members, threeSubnets, `ami = later("`+newAMI+`")`)
		equal(t, "zones known through a replacement and a refill", roll.Planned.Strings("availability_zones"), pinned)
		equal(t, "names known through it", roll.Planned.Strings("private_dns_names"), nil)
		w.applySaved(roll)

		moved := w.plan(strings.Replace(members, `"subnet-b"`, `"subnet-a"`, 1), threeSubnets, ami(newAMI))
		equal(t, "zone after a move to a subnet that is known", moved.Planned.Strings("availability_zones")["n2"], "sim-1a")
	})
}
