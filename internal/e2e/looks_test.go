package e2e

import (
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests are about the look that comes before anything is taken from a member.

func TestALaunchThatIsRefusedHoldsUpNoOther(t *testing.T) {
	for name, own := range map[string]string{"partition": "placement_partition_number = 7", "image": `ami = "` + newAMI + `"`} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.Hide(newAMI, time.Hour)
				w.SetFaults(func(call sim.Call) sim.Fault {
					if call.Params.Get("Placement.PartitionNumber") == "7" {
						return refused("InvalidParameterValue", "The group has three partitions.")
					}
					return sim.Fault{}
				})
				members := "members = { a = { " + own + " }, b = { placement_partition_number = 1 }, c = { placement_partition_number = 2 } }"
				says(t, w.applyFails(members, `placement_group = "racks"`), `AWS would not launch "a":`, "2 of 3 members exist")
			})
		})
	}
}
