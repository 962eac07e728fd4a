package e2e

import (
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAccEverydayEditsKeepTheMachines(t *testing.T) {
	byRootType := func(i *sim.Instance) string { return i.Volumes[0].Setting("VolumeType") }
	byRootID := func(i *sim.Instance) string { return i.Volumes[0].ID }
	byTokens := func(i *sim.Instance) string { return i.Setting("MetadataOptions.HttpTokens") }

	c := newCLI(t, sim.Options{})
	c.configure(count(3), script("echo one"), `instance_type = "m5.large"
		root_block_device {
			volume_type = "gp2"
			volume_size = 20
		}`)
	c.apply()
	members := c.ids()
	roots := c.liveBy(byRootID)

	c.configure(count(3), script("echo two"), `instance_type = "c5.large"
		root_block_device {
			volume_type = "gp3"
			volume_size = 40
		}
		metadata_options { http_tokens = "required" }`)
	says(t, c.apply(), "instance_type, 3 members: changed while stopped", "user_data, 3 members: changed while stopped")

	equal(t, "members", c.ids(), members)
	equal(t, "ever launched", len(c.Instances()), 3)
	equal(t, "root volumes", c.liveBy(byRootID), roots)
	equal(t, "states", c.liveBy(byState), map[string]int{"running": 3})
	equal(t, "types", c.liveBy(byType), map[string]int{"c5.large": 3})
	equal(t, "user data", c.liveBy(byUserData), map[string]int{"echo two": 3})
	equal(t, "root types", c.liveBy(byRootType), map[string]int{"gp3": 3})
	equal(t, "root sizes", c.liveBy(byRootSize), map[string]int{"40": 3})
	equal(t, "metadata tokens", c.liveBy(byTokens), map[string]int{"required": 3})

	// The type and the user data share a stop, and the volume's type and size a modification.
	equal(t, "stops", len(c.Log().Of("StopInstances")), 3)
	equal(t, "volume modifications", len(c.Log().Of("ModifyVolume")), 3)
	c.finish(3)
}
