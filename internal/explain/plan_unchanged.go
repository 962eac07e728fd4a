package explain

import (
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Unchanged warns of the edits that leave existing members as they are. prior is the batch before them, or nil if there are none.
func (p *Plan) Unchanged(prior *fleet.Batch) {
	if prior == nil {
		return
	}
	var spared bool
	lines := p.findings(p.staying(), func(d diff.Difference) string {
		switch {
		case !p.isEdited(d):
		case d.Remedy == diff.Spare:
			spared = true
			return "not changed, since replace_outdated_members is false"
		case d.Remedy == diff.Trust:
			return "not changed, since EC2 does not show whether they have the value"
		}
		return ""
	})
	// An import fills in every argument, and nobody has deleted those that the configuration lacks.
	settings, members := p.Deleted(prior)
	if p.Record.KeysGuessed {
		settings = nil
	}
	if len(settings) > 0 {
		lines = append(lines, line(members, "keep what they have for "+fleet.List(fleet.Map(settings, fleet.PathOf), settingsShown)+", which the configuration no longer sets"))
	}
	resets := func(name string) bool { return fleet.Argument(name) == "cpu_options" }
	if slices.ContainsFunc(settings, resets) {
		lines = append(lines, "- EC2 resets cpu_options when a member gets a new instance_type")
	}
	if len(lines) == 0 {
		return
	}
	p.warn(": an edit applies to new members only", strings.Join(lines, "\n"),
		"To rebuild a member as configured, give it an entry in replace_triggers."+
			when(spared, " To stop and start members for a new type or user data, write resize_in_place = true or user_data_replace_on_change = false."))
}
