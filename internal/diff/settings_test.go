package diff

import (
	"cmp"
	"slices"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// remedies edits one setting of a member that was launched with had, and that EC2 now shows with shown.
func remedies(argument, had, shown, wanted string, edits ...func(*fleet.Batch)) []Remedy {
	spec := func(value string) fleet.Spec {
		spec := specWith(fleet.Settings{"ami": "ami-1", argument: value})
		if argument == fleet.UserDataSetting {
			spec.SetUserDataText(value)
		}
		return spec
	}
	b := batchOf(1, append(edits, func(b *fleet.Batch) {
		b.Spec = spec(wanted)
		b.Slots[0].SpecHash = b.Spec.Hash()
	})...)
	m := current("0", spec(had).Hash(), func(m *fleet.Member) {
		m.Observed = spec(shown)
		m.UserDataRead = had != ""
		root := m.Observed.Root
		root.Device = fleet.RootDevice
		m.Volumes = []*fleet.Volume{{Disk: root}}
	})
	record := &fleet.Record{Members: []*fleet.Member{m}, Specs: map[string]fleet.RecordedSpec{m.SpecHash: {Settings: spec(had).Settings(), Configured: true}}}
	changes := Plan(b, record)
	return fleet.Map(changes.Differences(b.Slots[0], m), func(d Difference) Remedy { return d.Remedy })
}

func TestWhatIsDoneAboutASetting(t *testing.T) {
	const (
		size, tokens, cores = "root_block_device.volume_size", "metadata_options.http_tokens", "cpu_options.core_count"
		profile, script     = "iam_instance_profile", fleet.UserDataSetting
	)
	noUpdates := func(b *fleet.Batch) { b.UpdateInPlace = false }
	noResizes := func(b *fleet.Batch) { b.ResizeInPlace = fleet.Off }
	scriptReplaces := func(b *fleet.Batch) { b.UserDataInPlace = fleet.Off }
	scriptRestarts := func(b *fleet.Batch) { b.UserDataInPlace = fleet.On }
	spare := func(b *fleet.Batch) { b.ReplaceOutdated = false }
	for name, c := range map[string]struct{ got, want []Remedy }{
		"an edit":                        {remedies("key_name", "a", "a", "b"), []Remedy{Replace}},
		"an edit to what it has":         {remedies("key_name", "a", "b", "b"), nil},
		"drift":                          {remedies("key_name", "a", "b", "a"), []Remedy{Leave}},
		"drift that can be repaired":     {remedies("monitoring", "", "true", "false"), []Remedy{Update}},
		"drift of what is unset":         {remedies("monitoring", "", "true", ""), nil},
		"a line deleted":                 {remedies("key_name", "a", "a", ""), nil},
		"the same, with a switch":        {remedies(tokens, "required", "required", "", noUpdates), nil},
		"a profile deleted":              {remedies(profile, "a", "a", ""), []Remedy{Update}},
		"deleted, with a switch to roll": {remedies(profile, "a", "a", "", noUpdates), []Remedy{Update}},
		"a name and its ARN":             {remedies(profile, "a", "a", "arn:aws:iam::1:instance-profile/x/a"), nil},
		"in place":                       {remedies(tokens, "", "optional", "required"), []Remedy{Update}},
		"asked to roll":                  {remedies(tokens, "", "optional", "required", noUpdates), []Remedy{Replace}},
		"added, and not shown":           {remedies("associate_public_ip_address", "", "", "true"), []Remedy{Trust}},
		"changed, and not shown":         {remedies("associate_public_ip_address", "false", "", "true"), []Remedy{Replace}},
		"a larger volume":                {remedies(size, "", "8", "9"), []Remedy{Update}},
		"a smaller one":                  {remedies(size, "", "8", "4"), []Remedy{Refuse}},
		"a smaller one, asked to roll":   {remedies(size, "", "8", "4", noResizes), []Remedy{Replace}},
		"one that has not been read":     {remedies(size, "8", "", "9", noResizes), []Remedy{Read}},
		"fewer cores":                    {remedies(cores, "", "2", "1"), []Remedy{Refuse}},
		"fewer cores, asked to roll":     {remedies(cores, "", "2", "1", noUpdates), []Remedy{Replace}},
		"fewer cores, for new members":   {remedies(cores, "", "2", "1", spare), []Remedy{Withhold}},
		"new user data":                  {remedies(script, "#a", "", "#b"), []Remedy{Restart}},
		"user data deleted":              {remedies(script, "#a", "", ""), []Remedy{Restart}},
		"user data, asked to roll":       {remedies(script, "#a", "", "#b", scriptReplaces), []Remedy{Replace}},
		"user data that it may have":     {remedies(script, "", "", "#b", scriptReplaces), []Remedy{Read}},
		"user data for new members":      {remedies(script, "#a", "", "#b", spare), []Remedy{Withhold}},
		"the same, with a stop written":  {remedies(script, "#a", "", "#b", spare, scriptRestarts), []Remedy{Restart}},
		"another template name":          {remedies("launch_template.name", "a", "", "b"), []Remedy{Replace}},
		"a template deleted":             {remedies("launch_template.id", "lt-1", "lt-1", ""), []Remedy{Replace}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: %v, want %v", name, c.got, c.want)
		}
	}
}

// specWith is the inverse of AllSettings, but for user data, which it takes as text.
func specWith(settings fleet.Settings) (spec fleet.Spec) {
	for _, row := range fleet.SpecRows {
		row.Set(&spec, cmp.Or(settings[row.Name], row.Argument(&spec)))
	}
	disk := func(device string) (d fleet.Disk) {
		for _, row := range fleet.DiskRows {
			row.Set(&d, settings[fleet.BlockOf(device)+row.Name])
		}
		return d
	}
	spec.Root = disk(fleet.RootDevice)
	spec.Disks = fleet.Map(settings.Devices(), disk)
	return spec
}
