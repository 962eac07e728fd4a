package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Terraform folds warnings that share a summary, so each summary names its batch.

// because completes "N instances are".
func because(reason diff.Reason) string {
	return map[diff.Reason]string{
		diff.SpecChanged:    "replaced because the launch spec changed",
		diff.TypeDropped:    "replaced because the instance type is no longer listed",
		diff.SubnetDropped:  "replaced because the subnet is no longer listed",
		diff.TriggerChanged: "replaced because replace_triggers changed",
		diff.Displaced:      "replaced because adopt_instance_ids names another instance",
		diff.HalfReplaced:   "replaced because an earlier apply began to replace them",
		diff.Unknown:        "replaced because a value is unknown until apply; if it turns out unchanged they are kept",
		diff.KeyRemoved:     "terminated because the key is gone from the configuration",
		diff.Surplus:        "terminated as surplus from an interrupted apply",
	}[reason]
}

// atRisk returns the instances that the apply will or may terminate.
func (p *planning) atRisk(c *diff.Changes) []*fleet.Member {
	members := convert(c.Terminations(), func(t diff.Termination) *fleet.Member { return t.Member })
	if !p.unsure() {
		return members
	}
	// Which spare fits where depends on every slot.
	for _, k := range c.Keep {
		if k.Member.Role() == fleet.Spare {
			members = append(members, k.Member)
		}
	}
	for _, r := range c.Replace {
		if r.Successor != nil {
			members = append(members, r.Successor)
		}
	}
	return members
}

// unsure is true if unknown values leave open what is terminated.
func (p *planning) unsure() bool {
	return p.batch.KeysUnknown || p.args.unknown.within("replace_outdated_members") ||
		slices.ContainsFunc(p.batch.Slots, func(s *fleet.Slot) bool { return s.SpecUnknown || s.TriggerUnknown })
}

func (p *planning) warnOfTerminations(c *diff.Changes) {
	total := len(p.atRisk(c))
	if total == 0 {
		return
	}
	if p.batch.KeysUnknown {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply may terminate up to %s", p.batch.Name, plural(total, "instance")),
			"instance_count or members is unknown until apply, so the plan cannot tell which members stay. To see that first, apply what it depends on with -target.")
		return
	}
	byReason := map[diff.Reason][]string{}
	for _, t := range c.Terminations() {
		byReason[t.Reason] = append(byReason[t.Reason], cmp.Or(t.Key, t.Member.ID))
	}
	var lines []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		lines = append(lines, line(byReason[reason], because(reason)))
	}
	if spares := total - len(c.Terminations()); spares > 0 {
		lines = append(lines, fmt.Sprintf("- %d left by an interrupted apply, if the values that are unknown until apply leave no use for them", spares))
	}
	verb, pace := "will", ""
	if p.unsure() {
		verb = "may"
	}
	if len(c.Replace) > 0 {
		pace = fmt.Sprintf("Replacements go in waves, with at most %d extra and %d unavailable. One that does not become healthy is terminated.",
			p.batch.Roll.Surge, p.batch.Roll.Unavailable)
	}
	p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply %s terminate %s", p.batch.Name, verb, plural(total, "instance")), paragraphs(strings.Join(lines, "\n"), pace))
}

// warnOfTakeover says what a create will do with the instances of earlier attempts.
func (p *planning) warnOfTakeover(c *diff.Changes) {
	found := slices.DeleteFunc(p.record.Live(), func(m *fleet.Member) bool { return m.Origin == fleet.Inherited })
	if len(found) == 0 {
		return
	}
	ids := slices.Compact(slices.Sorted(slices.Values(convert(found, func(m *fleet.Member) string { return m.Identity().ID }))))
	summary := "this apply takes over " + plural(len(found), "instance")
	detail := fmt.Sprintf("An unfinished create of this name (%s) left %s. This one takes over those that still run then and that it has room for.",
		strings.Join(ids, ", "), plural(len(found), "instance"))
	if surplus := len(p.atRisk(c)); !p.values[surplusCount].IsKnown() {
		summary = "this apply will terminate " + plural(surplus, "instance")
		if p.unsure() {
			summary = "this apply may terminate up to " + plural(surplus, "instance")
		}
		detail += " It terminates the rest, with any more that it left and that EC2 does not list yet. " +
			"A plan that was made before these were listed does not permit that: Terraform then stops with an \"inconsistent final plan\", and you plan again."
	}
	p.diags.AddWarning(fmt.Sprintf("Batch %q: %s", p.batch.Name, summary), detail)
}

// warnOfAdoptions has no instances if they could not be looked up.
func (p *planning) warnOfAdoptions(slots []*fleet.Slot, instances []*fleet.Instance) {
	var unchecked string
	if instances == nil {
		unchecked = "They could not be checked now, so the apply may yet refuse them."
	}
	p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply will adopt %s", p.batch.Name, plural(len(slots), "instance")), paragraphs(
		fmt.Sprintf("Keys: %s. They get the configured tags and security groups, and lose other tags that ignore_tags does not cover. "+
			"Destroying the batch will terminate them.", sample(keysOf(slots))), unchecked))
}

// warnOfRepairs explains work that no changed argument accounts for.
func (p *planning) warnOfRepairs(c *diff.Changes) {
	staying := map[*fleet.Member]string{}
	for _, k := range c.Keep {
		staying[k.Member] = k.Slot.Key
	}
	kept := func(members []*fleet.Member) (keys []string) {
		for _, m := range members {
			if key, stays := staying[m]; stays {
				keys = append(keys, key)
			}
		}
		return keys
	}
	var lines []string
	add := func(keys []string, what string, arguments ...string) {
		if len(keys) > 0 && !slices.ContainsFunc(arguments, func(name string) bool { return !p.values[name].Equal(p.prior[name]) }) {
			lines = append(lines, line(keys, what))
		}
	}
	add(keysOf(c.Launch), "to launch, as the slot is empty", "instance_count", "members")
	add(c.Recover, "to fill with an instance that runs already")
	add(kept(c.Retagged()), "to retag, on the instance or a volume", "tags", "members", "volume_tags", "root_block_device", "ebs_block_device")
	add(kept(c.Regroup), "to get the configured security groups", "vpc_security_group_ids")
	add(kept(diff.MembersOf(slices.Concat(c.Register, c.Deregister))), "to register in or remove from a target group", "target_group_arns")
	if len(lines) > 0 {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: members differ from the configuration", p.batch.Name), strings.Join(lines, "\n"))
	}
}

func (p *planning) warnOfTime(least time.Duration, operation string) {
	least = least.Round(time.Second)
	if least > time.Minute {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply takes at least %s", p.batch.Name, least),
			"AWS's rate limits allow no less, and booting and draining come on top. If the account's limits were raised, set the provider's rate_limits.")
	}
	if timeout := p.args.configuredTimeout(operation); timeout > 0 && timeout < least {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: timeouts.%s is too short", p.batch.Name, operation), fmt.Sprintf(
			"It is %s, and the rate limits need %s, so the apply will stop partway. Raise it, or remove it to get a default that fits.", timeout, least))
	}
}

func renameWarning(oldName string, record *fleet.Record, nameKnown bool) diag.Diagnostic {
	detail := "A new name replaces the whole batch at once, without a roll."
	if !nameKnown {
		detail = "name is unknown until apply, so Terraform replaces the whole batch at once, even if the name turns out the same."
	}
	return diag.NewWarningDiagnostic(fmt.Sprintf("Batch %q: this apply will terminate %s", oldName, plural(len(record.Live()), "instance")), detail)
}

func keysOf(slots []*fleet.Slot) []string {
	return convert(slots, func(slot *fleet.Slot) string { return slot.Key })
}

// line is one entry of a list of changes.
func line(keys []string, what string) string {
	keys = slices.Compact(slices.SortedFunc(slices.Values(keys), fleet.CompareKeys))
	return fmt.Sprintf("- %d %s: %s", len(keys), what, sample(keys))
}
