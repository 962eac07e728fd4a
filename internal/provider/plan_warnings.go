package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

const tagKeysShown = 50

// warnOfResizes returns the members that are, or may be, stopped for a new type.
func (p *planning) warnOfResizes(c *diff.Changes) (stopping []diff.Kept) {
	var lines []string
	verb, pace := "will", fmt.Sprintf("    Those that run are drained, stopped and started, %d at a time, and lose an automatic public address.", max(p.batch.Roll.Unavailable, 1))
	if len(c.Resize) > 0 {
		k := c.Resize[0]
		lines = append(lines, line(keptKeys(c.Resize), fmt.Sprintf("get a new instance_type, such as %s -> %s", k.Member.Type, k.Slot.Types[0])), pace)
	}
	open := p.mayResize(c)
	if len(open) > 0 {
		verb, lines = "may", append(lines, line(keptKeys(open), "may get a new instance_type, depending on values that are unknown until apply"), pace)
	}
	if len(c.Grow) > 0 {
		lines = append(lines, line(keptKeys(c.Grow), "get a larger volume_size"), "    They keep running. The guest has to extend its file system.")
	}
	if len(lines) > 0 {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply %s resize members in place", p.batch.Name, verb), strings.Join(lines, "\n"))
	}
	return slices.Concat(c.Resize, open)
}

// mayResize returns the members that unknown values keep the diff from resizing, and that may be resized once those are known.
func (p *planning) mayResize(c *diff.Changes) (open []diff.Kept) {
	if !p.unsure() || !p.batch.ResizeInPlace && !p.args.unknown.within("resize_in_place") {
		return nil
	}
	typesUnknown, certain := p.args.unknown.within("instance_type", "fallback_instance_types", "members"), map[*fleet.Member]bool{}
	for _, k := range c.Resize {
		certain[k.Member] = true
	}
	for key, m := range p.record.Holders() {
		slot := p.batch.Slot(key)
		if slot == nil && p.batch.KeysUnknown {
			slot = &fleet.Slot{Key: key, Types: append(toStrings(p.args.FallbackTypes), p.args.InstanceType.ValueString())}
		}
		if slot != nil && !m.Spot && !certain[m] && (typesUnknown || !slot.AllowsType(m.Type)) {
			open = append(open, diff.Kept{Slot: slot, Member: m})
		}
	}
	return open
}

// warnOfUnknownPower is for stops and starts that unknown values keep the diff from listing.
func (p *planning) warnOfUnknownPower() {
	differs := func(m *fleet.Member) bool { return m.Off() != (p.batch.State == fleet.Stopped) }
	if live := p.record.Live(); p.args.unknown.within("instance_state") && len(live) > 0 || p.batch.KeysUnknown && p.batch.State != "" && slices.ContainsFunc(live, differs) {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply may stop or start members", p.batch.Name),
			"instance_state, instance_count or members is unknown until apply, so the plan cannot tell which.")
	}
}

// warnOfInstanceStore names the members whose local disks a stop erases.
func (p *planning) warnOfInstanceStore(ctx context.Context, runner reconcile.Runner, stopping []diff.Kept) {
	types := slices.Compact(slices.Sorted(slices.Values(fleet.Each(stopping, func(k diff.Kept) string { return k.Member.Type }))))
	local, err := runner.Cloud.HaveInstanceStore(ctx, types)
	if err != nil {
		warnOfSkipped(p.diags, p.batch.Name, []error{fmt.Errorf("a stop erases instance store, and whether the members have any was not checked: %w", err)})
	}
	if losing := slices.DeleteFunc(slices.Clone(stopping), func(k diff.Kept) bool { return !local[k.Member.Type] }); len(losing) > 0 {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: stopping erases the local disks of %s", p.batch.Name, plural(len(losing), "member")),
			line(keptKeys(losing), "have instance store, as "+losing[0].Member.Type+" does")+"\n\nAll that is on it is lost when they stop. EBS volumes are kept.")
	}
}

// warnOfRemovedTags names the keys that no diff of an argument shows.
func (p *planning) warnOfRemovedTags(c *diff.Changes) {
	var keys []string
	for _, edit := range c.Edits {
		if edit.Action == fleet.Untag {
			keys = append(keys, edit.Tags.Keys()...)
		}
	}
	keys = slices.DeleteFunc(keys, func(key string) bool {
		return strings.HasPrefix(key, fleet.TagPrefix) || slices.Contains(p.record.TagKeys, key) || slices.Contains(p.record.VolumeTagKeys, key)
	})
	if len(keys) > 0 {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply removes tags that it did not set", p.batch.Name), p.lostTags(keys))
	}
}

func (p *planning) lostTags(keys []string) string {
	keys, verb := slices.Compact(slices.Sorted(slices.Values(keys))), "will"
	if p.account.tagsUnknown || p.args.unknown.within("tags", "member_tags", "members", "volume_tags", "remove_other_tags") {
		verb = "may"
	}
	return fmt.Sprintf("These tag keys %s be removed: %s. To keep them, set remove_other_tags = false, or list them in the provider's ignore_tags.",
		verb, quoted(keys, tagKeysShown))
}

func (p *planning) warnOfPorts(ctx context.Context, runner reconcile.Runner, who string, groups []string, instances []*fleet.Instance) {
	for _, group := range groups {
		switch port, err := runner.OtherPort(ctx, group, p.batch.TargetPorts[group], instances); {
		case err != nil:
			warnOfSkipped(p.diags, p.batch.Name, []error{fmt.Errorf("the ports of the %s were not compared with their target group's: %w", who, err)})
			return
		case port != 0:
			p.diags.AddWarning(fmt.Sprintf("Batch %q: %s are registered on port %d", p.batch.Name, who, port), fmt.Sprintf(
				"The batch registers new and restarted members of %s on another. To keep to this one, set:\n\n  target_ports = { %[1]q = %d }", group, port))
		}
	}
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
		if len(keys) > 0 && !p.changed(arguments...) {
			lines = append(lines, line(keys, what))
		}
	}
	add(keysOf(c.Launch), "to launch, as the slot is empty", "instance_count", "members")
	add(c.Recover, "to fill with an instance that runs already")
	add(kept(c.Edited(fleet.Tag, fleet.Untag)), "to retag, on the instance or a volume", "tags", "member_tags", "members", "volume_tags", "root_block_device", "ebs_block_device")
	add(keptKeys(c.Finish), "to wait for, as they were launched or started and have not been seen ready")
	add(keptKeys(c.Park), "to stop", "instance_state")
	add(keptKeys(c.Wake), "to start", "instance_state")
	add(kept(c.Edited(fleet.SwitchCheck)), "to get the configured source_dest_check", "source_dest_check")
	add(kept(c.Edited(fleet.Regroup)), "to get the configured security groups", "vpc_security_group_ids")
	add(kept(c.Edited(fleet.Register, fleet.Deregister)), "to register in or remove from a target group", "target_group_arns", "target_ports", "instance_state")
	if len(lines) > 0 {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: members differ from the configuration", p.batch.Name), strings.Join(lines, "\n"))
	}
}

func (p *planning) warnOfTime(least time.Duration, operation string) {
	least = least.Round(time.Second)
	if least > time.Minute {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply takes at least %s", p.batch.Name, least),
			"AWS's rate limits and any pause allow no less, and booting and draining come on top. If the account's limits were raised, set the provider's rate_limits.")
	}
	if timeout := p.args.configuredTimeout(operation); timeout > 0 && timeout < least {
		p.diags.AddWarning(fmt.Sprintf("Batch %q: timeouts.%s is too short", p.batch.Name, operation), fmt.Sprintf(
			"It is %s, and the rate limits need %s, so the apply will stop partway. Raise it, or remove it to get a default that fits.", timeout, least))
	}
}

func keysOf(slots []*fleet.Slot) []string {
	return fleet.Each(slots, func(slot *fleet.Slot) string { return slot.Key })
}

func keptKeys(kept []diff.Kept) []string {
	return fleet.Each(kept, func(k diff.Kept) string { return k.Slot.Key })
}

// line is one entry of a list of changes.
func line(keys []string, what string) string {
	keys = slices.Compact(slices.SortedFunc(slices.Values(keys), fleet.CompareKeys))
	return fmt.Sprintf("- %d %s: %s", len(keys), what, sample(keys))
}
