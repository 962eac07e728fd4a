package e2e

import (
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAMemberWithAZoneGetsThatZonesSubnet(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const members = `members = { a = { availability_zone = "sim-1c" }, b = { availability_zone = "sim-1c" }, c = { availability_zone = "sim-1b" } }`
		w.apply(threeSubnets, members)
		equal(t, "subnets", w.liveBy(bySubnet), map[string]int{"subnet-c": 2, "subnet-b": 1})

		w.apply(threeSubnets, members, ami(newAMI))
		equal(t, "subnets after a roll", w.liveBy(bySubnet), map[string]int{"subnet-c": 2, "subnet-b": 1})
		w.finish(3)
	})
}

func TestAZoneWithoutASubnetIsRefused(t *testing.T) {
	for name, zone := range map[string]string{"known": `"sim-1c"`, "unknown until apply": `later("sim-1c")`} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				const subnets = `subnet_ids = ["subnet-a", "subnet-b"]`
				w.apply(count(2), subnets)
				calls := w.calls(func() {
					says(t, w.applyFails(count(2), subnets, "availability_zone = "+zone), `"0" is to be in sim-1c`, "Add a subnet in that zone")
				})
				equal(t, "writes", len(writes(calls)), 0)
			})
		})
	}
}

func TestAClusterPlacementGroupGetsAllMembersInItsZone(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const cluster = `placement_group = "close"`
		w.PutClusterGroup("close")
		w.apply(count(6), threeSubnets, cluster)
		w.apply(count(7), threeSubnets, cluster, ami(newAMI), rolling(0, 2))
		equal(t, "members by subnet", w.liveBy(bySubnet), map[string]int{"subnet-a": 7})
		w.settled(7)
		says(t, w.applyFails(count(7), `subnet_id = "subnet-b"`, cluster, ami(newAMI)), "InvalidPlacementGroup.InUse")
	})
}
