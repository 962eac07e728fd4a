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

const (
	settingsShown     = 20
	valuesShown       = 3
	longestValueShown = 80
)

// finding is one setting, and the members in which it differs and gets the same treatment.
type finding struct {
	argument, treatment string
	members             diff.Outcomes
	shown               []string
}

// findings has a line for each setting of the members for which treat says what is done, and not "".
func (p *Plan) findings(members diff.Outcomes, treat func(diff.Difference) string) (lines []string) {
	var all []*finding
	for _, o := range members {
		for _, d := range o.Differences {
			treatment := treat(d)
			if treatment == "" {
				continue
			}
			n := slices.IndexFunc(all, func(f *finding) bool { return f.argument == d.Path() && f.treatment == treatment })
			if n < 0 {
				n, all = len(all), append(all, &finding{argument: d.Path(), treatment: treatment})
			}
			f := all[n]
			if f.members = append(f.members, o); d.Observed != "" && len(f.shown) <= valuesShown && !slices.Contains(f.shown, d.Observed) && (o.Member.Borrowed || p.drifted(d)) {
				f.shown = append(f.shown, d.Observed)
			}
		}
	}
	for _, f := range all[:min(len(all), settingsShown)] {
		lines = append(lines, fmt.Sprintf("- %s, %s: %s%s: %s", f.argument, plural(len(f.members), "member"), f.treatment, ec2Shows(f.shown), labels(f.members)))
	}
	return lines
}

// drifted is false of an edit. Its values are left to Terraform's own diff, which alone knows what is sensitive.
func (p *Plan) drifted(d diff.Difference) bool {
	allowsSeveral := d.Setting == fleet.InstanceType || d.Setting == fleet.Subnet
	return !p.isEdited(d) && (!d.Edited || allowsSeveral)
}

// isEdited reports whether this plan changes an argument that the setting can be written in.
func (p *Plan) isEdited(d diff.Difference) bool {
	alias := map[string]string{"instance_type": "fallback_instance_types", "subnet_id": "subnet_ids", "user_data": "user_data_base64"}
	argument := fleet.Argument(d.Argument())
	return p.Changed(argument, cmp.Or(alias[argument], argument), "members")
}

func ec2Shows(values []string) string {
	if len(values) == 0 {
		return ""
	}
	shown := fleet.Map(values[:min(len(values), valuesShown)], func(value string) string { return fmt.Sprintf("%.*s", longestValueShown, value) })
	if len(values) > valuesShown {
		shown = append(shown, "more")
	}
	return " (EC2 shows " + strings.Join(shown, "; ") + ")"
}

// treatment says what becomes of a difference in a member that stays.
func (p *Plan) treatment(d diff.Difference) string {
	switch {
	case d.Unknown && d.Remedy == diff.Restart:
		return "changed while stopped, if the value that is unknown until apply differs"
	case d.Unknown:
		return when(d.Remedy == diff.Update, "changed in place, if the value that is unknown until apply differs")
	case d.Remedy == diff.Restart:
		return "changed while stopped"
	case d.Remedy == diff.Update && d.Way == fleet.ByGrowth:
		return "grown in place, after which the guest has to extend its file system"
	case d.Remedy == diff.Update && d.Name == "volume_type" && d.Wanted == "gp3" && min(p.Batch.Spec.Disk(d.Device).IOPS, p.Batch.Spec.Disk(d.Device).Throughput) == 0:
		return "changed in place; without iops and throughput they get 3,000 IOPS and 125 MiB/s, which is less than a large gp2 or an io volume has"
	case d.Remedy == diff.Update && d.Wanted == fleet.None:
		return "removed in place"
	case d.Remedy == diff.Update:
		return "changed in place"
	case d.Remedy == diff.Postpone:
		return "grown in place, once this apply has adopted the instance"
	case d.Remedy != diff.Leave:
		return ""
	case d.Edited && d.Device != "":
		return "left as it is, as the volume at that device is not the one made at launch"
	}
	return "left as it is" + when(d.Way == fleet.ByUpdate && !p.Batch.UpdateInPlace, ", since update_in_place is false")
}

// warnOfUpdates is for the edits of settings that members get as they run.
func (p *Plan) warnOfUpdates() {
	lines := p.findings(p.staying(), func(d diff.Difference) string { return when(d.Remedy == diff.Update && !p.drifted(d), p.treatment(d)) })
	add := func(what string, members diff.Outcomes) {
		if len(members) > 0 {
			lines = append(lines, line(members, what))
		}
	}
	detaching := func(chance diff.Chance) diff.Outcomes {
		return p.Where(func(o *diff.Outcome) bool { return o.Detach == chance })
	}
	add("to have a volume detached, which has to be unmounted first", detaching(diff.Will))
	add("may have a volume detached, depending on values that are unknown until apply", detaching(diff.May))
	add("to have a volume of volume_attachments attached", p.staying().Where(func(o *diff.Outcome) bool { return len(o.Slot.Lacks(&o.Member.Instance)) > 0 }))
	add("to have a named volume or interface set to outlive the instance", slices.DeleteFunc(p.Where((*diff.Outcome).HoldsKey), func(o *diff.Outcome) bool {
		return !p.Record.WouldDeleteNamed(p.Batch, &o.Member.Instance)
	}))
	if len(lines) > 0 {
		p.warn(": this apply changes members in place", strings.Join(lines, "\n"), when(p.Any(func(o *diff.Outcome) bool { return o.Swaps }),
			fmt.Sprintf("Members give up a volume %d at a time. Where they exchange volumes, one more is without its volume meanwhile.", max(p.Batch.Roll.Unavailable, 1))))
	}
}

// drift has the lines for settings that differ though no argument has changed, or that nothing will change.
func (p *Plan) drift() (lines []string, advice string) {
	own := slices.DeleteFunc(slices.Clone(p.staying()), func(o *diff.Outcome) bool { return o.Member.Borrowed })
	lines = p.findings(own, func(d diff.Difference) string {
		if d.Remedy == diff.Leave {
			advice = "To rebuild a member as configured, give it an entry in replace_triggers. To keep what it has, and end this warning, configure that."
		}
		return when(d.Remedy == diff.Leave || d.Remedy == diff.Update && p.drifted(d), p.treatment(d))
	})
	return lines, advice
}

// tagDrift returns what EC2 shows of the tags that the edits set or remove.
func (p *Plan) tagDrift() (shown []string) {
	for _, e := range p.Edits {
		has := e.Member.Tags
		if v := e.Member.Volume(e.Resource); v != nil {
			has = v.Tags
		}
		for _, key := range e.Tags.Keys() {
			text := "no " + strconv.Quote(key)
			if value, ok := has[key]; ok {
				text = fmt.Sprintf("%q = %q", key, value)
			}
			if len(shown) <= valuesShown && !slices.Contains(shown, text) && !strings.HasPrefix(key, fleet.TagPrefix) {
				shown = append(shown, text)
			}
		}
	}
	return shown
}

// warnOfDealtKeys follows an import.
func (p *Plan) warnOfDealtKeys() {
	if guessed := p.Where(func(o *diff.Outcome) bool { return o.Guessed }); len(guessed) > 0 {
		p.warn(": "+plural(len(guessed), "imported member")+" may not get the key that they had", "Nothing that EC2 shows tells which had which, so they are dealt out: "+labels(guessed)+".",
			"To choose, give their IDs in adopt_instance_ids. member_tags makes members carry their keys from then on.")
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// labels names the first few members by key, ID and Name.
func labels(members diff.Outcomes) string {
	members = slices.SortedFunc(slices.Values(members), func(a, b *diff.Outcome) int { return fleet.CompareKeys(a.Key, b.Key) })
	return fleet.List(fleet.Map(members, func(o *diff.Outcome) string {
		name := when(o.Member.Tags["Name"] != "", ", "+o.Member.Tags["Name"])
		if o.Key == "" {
			return o.Member.ID + name
		}
		return fmt.Sprintf("%q (%s%s)", o.Key, o.Member.ID, name)
	}), fleet.KeysShown)
}

// line is one entry of a list of changes.
func line(members diff.Outcomes, what string) string {
	return fmt.Sprintf("- %d %s: %s", len(members), what, labels(members))
}
