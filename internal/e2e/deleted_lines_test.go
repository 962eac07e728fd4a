package e2e

import (
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestADeletedBlockCostsNoDiskAndNoTag(t *testing.T) {
	const kept = "delete_on_termination = false\ntags = { Backup = \"daily\" }\n"
	for name, volumeTags := range map[string]string{"alone": "", "beside volume_tags": `volume_tags = { env = "prod" }`} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(1), volumeTags, "root_block_device {\n"+kept+"}",
					"ebs_block_device {\ndevice_name = \"/dev/sdf\"\nvolume_size = 5\ntags = { Backup = \"daily\" }\n}")
				id := w.ids()["0"]
				calls := w.calls(func() {
					says(t, w.apply(count(1), volumeTags), "keep what they have", "root_block_device.delete_on_termination")
				})
				equal(t, "removals of tags", calls.Of("DeleteTags"), nil)
				w.settled(1)

				w.apply(count(1), volumeTags, ami(newAMI))
				volumes := w.Instance(id).Volumes
				equal(t, "the old root goes with its instance", volumes[0].DeleteOnTermination, false)
				equal(t, "tags", []string{volumes[0].Tags["Backup"], volumes[1].Tags["Backup"]}, []string{"daily", "daily"})
			})
		})
	}
}

func TestAnUndoneLineIsShownFromWhatToWhat(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), `iam_instance_profile = "web"`, "monitoring = true")
		says(t, w.apply(count(1)), "from web to none, as its line was deleted", "from true to false, as its line was deleted")
		w.finish(1)
	})
}
