package e2e

import (
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAMemberWithAZoneGetsThatZonesSubnet(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const members = `members = { a = { availability_zone = "sim-1c" }, b = { availability_zone = "sim-1c" }, c = { availability_zone = "sim-1b" } }`
		w.MustApply(ThreeSubnets, members)
		Equal(t, "subnets", w.LiveBy(BySubnet), map[string]int{"subnet-c": 2, "subnet-b": 1})

		w.MustApply(ThreeSubnets, members, AMI(NewAMI))
		Equal(t, "subnets after a roll", w.LiveBy(BySubnet), map[string]int{"subnet-c": 2, "subnet-b": 1})
		w.Finish(3)
	})
}

func TestAZoneWithoutASubnetIsRefused(t *testing.T) {
	for name, zone := range map[string]string{"known": `"sim-1c"`, "unknown until apply": `later("sim-1c")`} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				const subnets = `subnet_ids = ["subnet-a", "subnet-b"]`
				w.MustApply(Count(2), subnets)
				calls := w.CallsDuring(func() {
					Says(t, w.ApplyFails(Count(2), subnets, "availability_zone = "+zone), `"0" is to be in sim-1c`, "Add a subnet in that zone")
				})
				Equal(t, "writes", len(Writes(calls)), 0)
			})
		})
	}
}

func TestAClusterPlacementGroupGetsAllMembersInItsZone(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const cluster = `placement_group = "close"`
		w.PutClusterGroup("close")
		w.MustApply(Count(6), ThreeSubnets, cluster)
		w.MustApply(Count(7), ThreeSubnets, cluster, AMI(NewAMI), Rolling(0, 2))
		Equal(t, "members by subnet", w.LiveBy(BySubnet), map[string]int{"subnet-a": 7})
		w.Settled(7)
		Says(t, w.ApplyFails(Count(7), `subnet_id = "subnet-b"`, cluster, AMI(NewAMI)), "InvalidPlacementGroup.InUse")
	})
}
