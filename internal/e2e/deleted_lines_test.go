package e2e

import (
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestADeletedBlockCostsNoDiskAndNoTag(t *testing.T) {
	const kept = "delete_on_termination = false\ntags = { Backup = \"daily\" }\n"
	for name, volumeTags := range map[string]string{"alone": "", "beside volume_tags": `volume_tags = { env = "prod" }`} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(1), volumeTags, "root_block_device {\n"+kept+"}",
					"ebs_block_device {\ndevice_name = \"/dev/sdf\"\nvolume_size = 5\ntags = { Backup = \"daily\" }\n}")
				id := w.IDs()["0"]
				calls := w.CallsDuring(func() {
					Says(t, w.MustApply(Count(1), volumeTags), "keep what they have", "root_block_device.delete_on_termination")
				})
				Equal(t, "removals of tags", calls.Of("DeleteTags"), nil)
				w.Settled(1)

				w.MustApply(Count(1), volumeTags, AMI(NewAMI))
				volumes := w.Instance(id).Volumes
				Equal(t, "the old root goes with its instance", volumes[0].DeleteOnTermination, false)
				Equal(t, "tags", []string{volumes[0].Tags["Backup"], volumes[1].Tags["Backup"]}, []string{"daily", "daily"})
			})
		})
	}
}

func TestAnUndoneLineIsShownFromWhatToWhat(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), `iam_instance_profile = "web"`, "monitoring = true")
		Says(t, w.MustApply(Count(1)), "from web to none, as its line was deleted", "from true to false, as its line was deleted")
		w.Finish(1)
	})
}
