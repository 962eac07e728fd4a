package explain

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Unchanged warns of the edits that leave existing members as they are. prior is the batch before them, or nil if there are none.
func (p *Plan) Unchanged(prior *fleet.Batch) {
	if prior == nil {
		return
	}
	var spared bool
	lines := p.bySetting(p.staying(), func(d diff.Difference) string {
		switch {
		case !p.isEdited(d):
			return ""
		case d.Remedy == diff.Withhold:
			spared = true
			return "not changed, since replace_outdated_members is false"
		case d.Remedy == diff.Trust:
			return "not changed, since EC2 does not show whether they have the value"
		}
		return ""
	})
	settings, members := p.Deleted(prior)
	// An import fills in every argument. Those that the configuration lacks look deleted, but were never written.
	if p.Record.KeysGuessed {
		settings = nil
	}
	if len(settings) > 0 {
		deleted := fleet.List(fleet.Map(settings, fleet.PathOf), linesShown)
		lines = append(lines, bullet(members, "keep what they have for "+deleted+", which the configuration no longer sets"))
	}
	isCPUOption := func(name string) bool { return fleet.Argument(name) == "cpu_options" }
	if slices.ContainsFunc(settings, isCPUOption) {
		lines = append(lines, "- EC2 resets cpu_options when a member gets a new instance_type")
	}
	if len(lines) == 0 {
		return
	}
	p.warn(": an edit applies to new members only", lines.String(),
		"To rebuild a member as configured, give it an entry in replace_triggers."+
			when(spared, " To stop and start members for a new type or user data, write resize_in_place = true or user_data_replace_on_change = false."))
}
