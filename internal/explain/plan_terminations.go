package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// because completes "N instances are".
func because(reason diff.Reason) string {
	return map[diff.Reason]string{
		diff.SpecChanged:    "replaced because a launch setting changed",
		diff.TypeDropped:    "replaced because of the instance type",
		diff.SubnetDropped:  "replaced because the subnet is no longer among those configured",
		diff.TriggerChanged: "replaced because replace_triggers changed",
		diff.Displaced:      "replaced because adopt_instance_ids names another instance",
		diff.Unknown:        "replaced because a value is unknown until apply; if it turns out unchanged they are kept",
		diff.KeyRemoved:     "terminated because the key is gone from the configuration",
		diff.Surplus:        "terminated as unneeded leftovers of an interrupted apply",
	}[reason]
}

// terminationsAreCertain is false if any depends on a value that is unknown until apply.
func (p *Plan) terminationsAreCertain() bool {
	return !p.Any(func(o *diff.Outcome) bool { return o.Terminate == diff.May || o.TerminateSuccessor == diff.May })
}

func (p *Plan) warnOfTerminations() {
	total := len(p.AtRisk())
	if total == 0 {
		return
	}
	if p.Batch.KeysUnknown {
		p.warn(fmt.Sprintf(": this apply may terminate up to %s", plural(total, "instance")),
			"instance_count or members is unknown until apply, so the plan cannot tell which members stay. To see that first, apply what it depends on with -target.")
		return
	}
	p.warn(fmt.Sprintf(": this apply %s terminate %s", willOrMay(p.terminationsAreCertain()), plural(total, "instance")),
		p.byReason(total).String(), p.orderOfTerminations(), p.waysToKeep())
}

// byReason accounts for each of the total instances that will or may be terminated.
func (p *Plan) byReason(total int) (lines bullets) {
	terminated := p.Where((*diff.Outcome).Terminates)
	groups := map[diff.Reason]diff.Outcomes{}
	for _, o := range terminated {
		groups[o.Reason] = append(groups[o.Reason], o)
	}
	for _, reason := range slices.Sorted(maps.Keys(groups)) {
		lines.add(groups[reason], because(reason))
		lines = append(lines, p.causes(reason, groups[reason])...)
	}
	unread := p.Where(func(o *diff.Outcome) bool { return o.Unread() && o.Terminate != diff.No })
	lines.add(unread, "could not be compared with the configuration, so the plan cannot rule out their replacement")
	if spares := total - len(terminated) - len(unread); spares > 0 {
		lines = append(lines, fmt.Sprintf("- %d left by an interrupted apply, if the values that are unknown until apply leave no use for them", spares))
	}
	return lines
}

// orderOfTerminations says how many members go at a time, and whether before or after their replacements come.
func (p *Plan) orderOfTerminations() string {
	var text string
	if p.Any((*diff.Outcome).SuccessorComesFirst) {
		text = fmt.Sprintf("Replacements go a few at a time, with at most %d extra and %d unavailable. An extra one that does not become healthy is terminated. ",
			p.Batch.Roll.Surge, p.Batch.Roll.Unavailable)
	}
	if p.Any((*diff.Outcome).GoesFirst) {
		text += fmt.Sprintf("A member with a fixed address, an interface or volumes is terminated first, %d at a time, and its replacement takes them over.", p.atATime())
	}
	if p.With(diff.Removed).Any((*diff.Outcome).Terminates) {
		text += " Those that are not replaced are terminated all at once, and not as a roll."
	}
	return strings.TrimSpace(text)
}

// causes names the arguments behind a reason, as lines to go under that of the reason.
func (p *Plan) causes(reason diff.Reason, members diff.Outcomes) (lines []string) {
	switch reason {
	case diff.SpecChanged, diff.TypeDropped, diff.SubnetDropped:
		lines = p.bySetting(members, func(d diff.Difference) string { return when(d.Remedy == diff.Replace, "replaced") })
	case diff.Unknown:
		lines = p.bySetting(members, func(d diff.Difference) string { return when(d.Remedy == diff.Replace, "(known after apply)") })
		for _, name := range []string{"replace_triggers", "adopt_instance_ids"} {
			if p.Unknown(name) {
				lines = append(lines, "- "+name+": (known after apply)")
			}
		}
	}
	// The line above has named the members, so a cause that all of them share does not repeat that.
	allMembers := ": " + labels(members)
	return fleet.Map(lines, func(line string) string { return "  " + strings.TrimSuffix(line, allMembers) })
}

// waysToKeep explains the replacements that are due only to an argument such as resize_in_place, or to being a spot instance.
func (p *Plan) waysToKeep() string {
	var ways []string
	for _, o := range p.With(diff.Replaced) {
		var reasons []string
		for _, d := range o.Differences {
			if d.Remedy == diff.Replace {
				reasons = append(reasons, whyNotInPlace(d, o.Member))
			}
		}
		replacedAnyway := slices.Contains(reasons, "")
		if !replacedAnyway {
			ways = append(ways, reasons...)
		}
	}
	return strings.Join(fleet.Distinct(ways), " ")
}

// whyNotInPlace is "" for a setting that only a new instance can have.
func whyNotInPlace(d diff.Difference, m *fleet.Member) string {
	switch {
	case d.Way == fleet.ByRestart && m.Spot:
		return "A spot member cannot be stopped, so it is replaced for a new type or user data."
	case d.Action == fleet.SetUserData:
		return "Without user_data_replace_on_change = true, new user data is a stop and a start."
	case d.Way == fleet.ByRestart, d.Way == fleet.ByGrowth && !d.Shrinks():
		return "Without resize_in_place = false, a new type or a larger volume keeps the machine."
	case d.Way == fleet.ByUpdate:
		return "Without update_in_place = false, such a change is made while the members run."
	}
	return ""
}

// Takeover says what a create will do with the instances that earlier, unfinished creates of its name have left.
func (p *Plan) Takeover(terminates bool) {
	found := slices.DeleteFunc(p.Record.Live(), func(m *fleet.Member) bool { return m.Origin == fleet.Inherited })
	if len(found) == 0 {
		return
	}
	batchIDs := fleet.Distinct(fleet.Map(found, func(m *fleet.Member) string { return m.Identity().ID }))
	detail := fmt.Sprintf("An unfinished create of this name (%s) left %s. This one takes over those that still run then and that it has room for.",
		strings.Join(batchIDs, ", "), plural(len(found), "instance"))
	p.warnOfUnnamedVolumes()
	if !terminates {
		p.warn(": this apply takes over "+plural(len(found), "instance"), detail)
		return
	}
	verb := "may terminate up to"
	if p.terminationsAreCertain() {
		verb = "will terminate"
	}
	p.warn(": this apply "+verb+" "+plural(len(p.AtRisk()), "instance"),
		detail+" It terminates the rest, with any more that it left and that EC2 does not list yet. "+
			"A plan that was made before these were listed does not permit that: Terraform then stops with an \"inconsistent final plan\", and you plan again.")
}

// warnOfUnnamedVolumes is for a create that takes members over. It has no state that could say which volumes an earlier attempt attached.
func (p *Plan) warnOfUnnamedVolumes() {
	var volumes []string
	for _, o := range p.staying() {
		for _, v := range o.Member.Volumes {
			unnamed := p.Batch.Naming(v.ID) == nil && !o.Slot.AttachmentsUnknown
			if unnamed && !p.Batch.OwnsVolume(o.Slot, v) {
				volumes = append(volumes, fmt.Sprintf("%s on %s", v.ID, label(o)))
			}
		}
	}
	if len(volumes) > 0 {
		p.warn(": members keep volumes that the configuration does not name", fleet.List(volumes, fleet.KeysShown)+".",
			"A create cannot tell whether an earlier attempt attached them, or someone else. Detach any that you do not want.")
	}
}

// Rename warns that a new name replaces the batch.
func (s *Situation) Rename(nameKnown bool) {
	detail := "A new name replaces the whole batch at once, without a roll."
	if !nameKnown {
		detail = "name is unknown until apply, so Terraform replaces the whole batch at once, even if the name turns out the same."
	}
	s.warn(": this apply will terminate "+plural(len(s.Record.Live()), "instance"), detail)
}
