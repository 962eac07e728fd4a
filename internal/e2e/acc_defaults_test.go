package e2e

import (
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestAccEverydayEditsKeepTheMachines(t *testing.T) {
	byRootType := func(i *sim.Instance) string { return i.Volumes[0].Setting("VolumeType") }
	byRootID := func(i *sim.Instance) string { return i.Volumes[0].ID }
	byTokens := func(i *sim.Instance) string { return i.Setting("MetadataOptions.HttpTokens") }

	c := NewCLI(t, sim.Options{})
	c.Declare(Count(3), script("echo one"), `instance_type = "m5.large"
		root_block_device {
			volume_type = "gp2"
			volume_size = 20
		}`)
	c.MustApply()
	members := c.IDs()
	roots := c.LiveBy(byRootID)

	c.Declare(Count(3), script("echo two"), `instance_type = "c5.large"
		root_block_device {
			volume_type = "gp3"
			volume_size = 40
		}
		metadata_options { http_tokens = "required" }`)
	Says(t, c.MustApply(), "instance_type, 3 members: changed while stopped", "user_data, 3 members: changed while stopped")

	Equal(t, "members", c.IDs(), members)
	Equal(t, "ever launched", len(c.Instances()), 3)
	Equal(t, "root volumes", c.LiveBy(byRootID), roots)
	Equal(t, "states", c.LiveBy(ByState), map[string]int{"running": 3})
	Equal(t, "types", c.LiveBy(ByType), map[string]int{"c5.large": 3})
	Equal(t, "user data", c.LiveBy(byUserData), map[string]int{"echo two": 3})
	Equal(t, "root types", c.LiveBy(byRootType), map[string]int{"gp3": 3})
	Equal(t, "root sizes", c.LiveBy(byRootSize), map[string]int{"40": 3})
	Equal(t, "metadata tokens", c.LiveBy(byTokens), map[string]int{"required": 3})

	// The type and the user data share a stop, and the volume's type and size a modification.
	Equal(t, "stops", len(c.Log().Of("StopInstances")), 3)
	Equal(t, "volume modifications", len(c.Log().Of("ModifyVolume")), 3)
	c.Finish(3)
}
