package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// settingLine is one setting, and the members in which it differs and gets the same treatment.
type settingLine struct {
	path, treatment string
	members         diff.Outcomes
	observed        []string
}

// bySetting groups the members' differences into lines such as
//
//   - monitoring, 2 members: changed in place (EC2 shows false): "a" (i-1), "b" (i-2)
//
// treat says what is done about a difference, or returns "" to leave it out.
func (p *Plan) bySetting(members diff.Outcomes, treat func(diff.Difference) string) bullets {
	var lines []*settingLine
	for _, o := range members {
		for _, d := range o.Differences {
			treatment := treat(d)
			if treatment == "" {
				continue
			}
			n := slices.IndexFunc(lines, func(l *settingLine) bool { return l.path == d.Path() && l.treatment == treatment })
			if n < 0 {
				n = len(lines)
				lines = append(lines, &settingLine{path: d.Path(), treatment: treatment})
			}
			line := lines[n]
			line.members = append(line.members, o)
			// The values of an edit are left to Terraform's own diff, which alone knows whether they are sensitive.
			mayPrintValue := o.Member.Borrowed || p.drifted(d)
			if mayPrintValue && d.Observed != "" {
				line.observed = addValue(line.observed, d.Observed)
			}
		}
	}
	return fleet.Map(atMost(linesShown, lines), func(l *settingLine) string {
		return fmt.Sprintf("- %s, %s: %s%s: %s", l.path, plural(len(l.members), "member"), l.treatment, ec2Shows(l.observed), labels(l.members))
	})
}

// drifted reports whether the member has changed, rather than the configuration.
func (p *Plan) drifted(d diff.Difference) bool {
	// A type or subnet outside the configured list always counts as Edited, so only the plan can tell drift in those.
	isList := d.Setting == fleet.InstanceType || d.Setting == fleet.Subnet
	return !p.isEdited(d) && (!d.Edited || isList)
}

// isEdited reports whether this plan changes an argument that the setting can be written in.
func (p *Plan) isEdited(d diff.Difference) bool {
	alias := map[string]string{"instance_type": "fallback_instance_types", "subnet_id": "subnet_ids", "user_data": "user_data_base64"}
	argument := fleet.Argument(d.Argument())
	return p.Changed(argument, cmp.Or(alias[argument], argument), "members")
}

// addValue collects distinct values for ec2Shows. It keeps one more than is shown, so that "more" can be said.
func addValue(values []string, value string) []string {
	if len(values) > valuesShown || slices.Contains(values, value) {
		return values
	}
	return append(values, value)
}

func ec2Shows(values []string) string {
	if len(values) == 0 {
		return ""
	}
	shorten := func(value string) string { return fmt.Sprintf("%.*s", longestValueShown, value) }
	shown := strings.Join(fleet.Map(atMost(valuesShown, values), shorten), "; ")
	return " (EC2 shows " + shown + when(len(values) > valuesShown, "; more") + ")"
}

// treatment says what becomes of a difference in a member that stays, or returns "" if there is nothing to say.
func (p *Plan) treatment(d diff.Difference) string {
	const ifItDiffers = ", if the value that is unknown until apply differs"
	switch {
	case d.Remedy == diff.Restart:
		return "changed while stopped" + when(d.Unknown, ifItDiffers)
	case d.Unknown:
		return when(d.Remedy == diff.Update, "changed in place"+ifItDiffers)
	case d.Remedy == diff.Update:
		return inPlace(d)
	case d.Remedy == diff.Postpone:
		return "grown in place, once this apply has adopted the instance"
	case d.Remedy != diff.Leave:
		return ""
	case d.Edited && d.Device != "":
		return "left as it is, as the volume at that device is not the one made at launch"
	}
	return "left as it is" + when(d.Way == fleet.ByUpdate && !p.Batch.UpdateInPlace, ", since update_in_place is false")
}

// inPlace is the treatment of a difference that is mended while the member runs.
func inPlace(d diff.Difference) string {
	switch {
	case d.Way == fleet.ByGrowth:
		return "grown in place, after which the guest has to extend its file system"
	case d.Name == "volume_type" && d.Wanted == "gp3" && d.Disk.IOPS == 0:
		return "changed in place; without iops they get 3,000 IOPS" + when(d.Disk.Throughput == 0, " and 125 MiB/s") + ", which is less than a large gp2 or an io volume has"
	case d.Deleted:
		return fmt.Sprintf("changed in place from %s to %s, as its line was deleted", cmp.Or(d.Observed, "what they have"), d.Wanted)
	}
	return "changed in place"
}

// warnOfUpdates is for the edits that members get while they run.
func (p *Plan) warnOfUpdates() {
	lines := p.bySetting(p.staying(), func(d diff.Difference) string {
		return when(d.Remedy == diff.Update && !p.drifted(d), p.treatment(d))
	})
	willDetach := func(o *diff.Outcome) bool { return o.Detach == diff.Will }
	mayDetach := func(o *diff.Outcome) bool { return o.Detach == diff.May }
	lacksVolume := func(o *diff.Outcome) bool { return o.Stays() && len(o.Slot.Lacks(&o.Member.Instance)) > 0 }
	wouldDeleteNamed := func(o *diff.Outcome) bool {
		return o.HoldsKey() && p.Record.WouldDeleteNamed(p.Batch, &o.Member.Instance)
	}
	lines.add(p.Where(willDetach), "to have a volume detached, which has to be unmounted first")
	lines.add(p.Where(mayDetach), "may have a volume detached, depending on values that are unknown until apply")
	lines.add(p.Where(lacksVolume), "to have a volume of volume_attachments attached")
	lines.add(p.Where(wouldDeleteNamed), "to have a named volume or interface set to outlive the instance")
	if len(lines) == 0 {
		return
	}
	swaps := p.Any(func(o *diff.Outcome) bool { return o.Swaps })
	p.warn(": this apply changes members in place", lines.String(),
		when(swaps, fmt.Sprintf("Members give up a volume %d at a time. Where they exchange volumes, one more is without its volume meanwhile.", p.atATime())))
}

// drift lists the settings that have drifted and are repaired, and those that differ and are left as they are.
// It skips the instances that are being adopted, which Adoptions covers.
func (p *Plan) drift() (lines bullets, advice string) {
	own := p.staying().Where(func(o *diff.Outcome) bool { return !o.Member.Borrowed })
	lines = p.bySetting(own, func(d diff.Difference) string {
		left := d.Remedy == diff.Leave
		repaired := d.Remedy == diff.Update && p.drifted(d)
		if left {
			advice = "To rebuild a member as configured, give it an entry in replace_triggers. To keep what it has, and end this warning, configure that."
		}
		return when(left || repaired, p.treatment(d))
	})
	return lines, advice
}

// tagDrift returns the present values of the user's tags that this plan sets or removes.
func (p *Plan) tagDrift() (observed []string) {
	for _, edit := range p.Edits {
		tags := edit.Member.Tags
		if volume := edit.Member.Volume(edit.Resource); volume != nil {
			tags = volume.Tags
		}
		for _, key := range edit.Tags.Keys() {
			if strings.HasPrefix(key, fleet.TagPrefix) {
				continue
			}
			text := "no " + strconv.Quote(key)
			if value, ok := tags[key]; ok {
				text = fmt.Sprintf("%q = %q", key, value)
			}
			observed = addValue(observed, text)
		}
	}
	return observed
}

// warnOfGuessedKeys is for imported members that are alike, so that nothing ties each to its former key.
func (p *Plan) warnOfGuessedKeys() {
	guessed := p.Where(func(o *diff.Outcome) bool { return o.Guessed })
	if len(guessed) > 0 {
		p.warn(": "+plural(len(guessed), "imported member")+" may not get the key that they had",
			"Nothing that EC2 shows tells which had which, so the choice is arbitrary: "+labels(guessed)+".",
			"To choose, give their IDs in adopt_instance_ids. member_tags makes members carry their keys from then on.")
	}
}
