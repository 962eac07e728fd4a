package diff

import (
	"slices"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func TestWhatIsDoneAboutASetting(t *testing.T) {
	type settings = fleet.Settings
	const size, tokens = "root_block_device.volume_size", "metadata_options.http_tokens"
	updating, resizing := func(b *fleet.Batch) { b.UpdateInPlace = true }, func(b *fleet.Batch) { b.ResizeInPlace = true }
	plain := func(*fleet.Batch) {}
	for name, c := range map[string]struct {
		argument             string
		asked, shown, wanted string
		batch                func(*fleet.Batch)
		want                 []Remedy
	}{
		"an edit":                    {"key_name", "a", "a", "b", plain, []Remedy{Replace}},
		"an edit to what it has":     {"key_name", "a", "b", "b", plain, nil},
		"drift":                      {"key_name", "a", "b", "a", updating, []Remedy{Leave}},
		"removed, which means none":  {"iam_instance_profile", "a", "a", "", updating, []Remedy{Update}},
		"a name and its ARN":         {"iam_instance_profile", "a", "a", "arn:aws:iam::1:instance-profile/x/a", plain, nil},
		"removed, so EC2 chooses":    {tokens, "required", "required", "", plain, []Remedy{Replace}},
		"the same, in place":         {tokens, "required", "required", "", updating, nil},
		"drift that can be repaired": {"monitoring", "", "true", "", updating, []Remedy{Update}},
		"what EC2 does not show":     {"launch_template.name", "a", "", "b", plain, []Remedy{Replace}},
		"a larger volume":            {size, "", "8", "9", resizing, []Remedy{Update}},
		"a smaller one":              {size, "", "8", "4", resizing, []Remedy{Replace}},
		"one that never grew":        {size, "9", "8", "9", resizing, []Remedy{Leave}},
	} {
		spec := func(value string) fleet.Spec { return settings{"ami": "ami-1", c.argument: value}.Spec() }
		b := batchOf(1, c.batch, func(b *fleet.Batch) { b.Spec = spec(c.wanted); b.Slots[0].SpecHash = b.Spec.Hash() })
		m := current("0", spec(c.asked).Hash(), func(m *fleet.Member) {
			m.Shown, m.Volumes = spec(c.shown), []*fleet.Volume{{Disk: fleet.Disk{Device: fleet.RootDevice, SizeGiB: spec(c.shown).Root.SizeGiB}}}
		})
		changes := Compute(b, &fleet.Record{Members: []*fleet.Member{m}, Specs: map[string]settings{m.SpecHash: spec(c.asked).Settings()}}, Everything())
		if got := fleet.Each(changes.Differences(b.Slots[0], m), func(d Difference) Remedy { return d.Remedy }); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
