package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

const tagKeysShown = 50

// Plan is what can be said of the changes of a plan.
type Plan struct {
	*Situation
	*diff.Changes
	// Unknown reports whether any of the arguments holds a value that is unknown until apply, and Changed whether any is edited.
	Unknown, Changed func(arguments ...string) bool
}

func (p *Plan) staying() diff.Outcomes { return p.Where((*diff.Outcome).Stays) }

func (p *Plan) switched(to diff.Power) diff.Outcomes {
	return p.Where(func(o *diff.Outcome) bool { return o.Power == to })
}

// Update warns of all that an update will do.
func (p *Plan) Update() {
	p.warnOfTerminations()
	p.warnOfRestarts()
	p.warnOfUnknownPower()
	p.warnOfStoppedAdoptees()
	p.warnOfUpdates()
	p.warnOfDealtKeys()
	p.warnOfRepairs()
	p.warnOfRemovedTags()
}

// warnOfRestarts is for the members that are, or may be, stopped for a new type or user data.
func (p *Plan) warnOfRestarts() {
	restarted := p.With(diff.Restarted)
	open := p.Where(func(o *diff.Outcome) bool { return o.Fate != diff.Restarted && o.Stop == diff.May })
	if len(restarted)+len(open) == 0 {
		return
	}
	verb := "may"
	var userData, resizedByHand bool
	lines := p.findings(restarted, func(d diff.Difference) string {
		if d.Remedy != diff.Restart {
			return ""
		}
		if !d.Unknown {
			verb = "will"
		}
		userData = userData || d.Action == fleet.SetUserData
		resizedByHand = resizedByHand || d.Action == fleet.Retype && p.drifted(d)
		return p.treatment(d)
	})
	if len(open) > 0 {
		lines = append(lines, line(open, "may be stopped, depending on values that are unknown until apply"))
	}
	stopping := slices.Concat(restarted, open)
	steps := when(len(p.Batch.TargetGroups) > 0, "drained, ") + "stopped and started"
	public := stopping.Any(func(o *diff.Outcome) bool { return o.Member.PublicIP != "" && !o.Member.Interface.HasElasticIP })
	p.warn(fmt.Sprintf(": this apply %s stop and start members", verb), strings.Join(lines, "\n"),
		fmt.Sprintf("Those that run are %s, %d at a time (rolling_update.max_unavailable).", steps, max(p.Batch.Roll.Unavailable, 1))+
			when(public, " Their public addresses change."),
		when(userData, "First-boot scripts do not run again. To replace the members for new user data, set user_data_replace_on_change = true."),
		when(resizedByHand, "To keep a member that was resized by hand as it is, set replace_outdated_members = false; ignore_changes does not reach members."))
}

// warnOfUnknownPower is for stops and starts that unknown values keep the diff from listing.
func (p *Plan) warnOfUnknownPower() {
	differs := func(m *fleet.Member) bool { return m.Off() != (p.Batch.State == fleet.Stopped) }
	if live := p.Record.Live(); p.Batch.StateUnknown && len(live) > 0 || p.Batch.KeysUnknown && p.Batch.State != "" && slices.ContainsFunc(live, differs) {
		p.warn(": this apply may stop or start members",
			"instance_state, instance_count or members is unknown until apply, so the plan cannot tell which. "+
				"A stop for instance_state takes all members at once, whatever max_unavailable says.")
	}
}

func (p *Plan) warnOfStoppedAdoptees() {
	keys := fleet.KeysOf(p.Where(p.MayStopAdoptee).Slots())
	if len(keys) > 0 {
		p.warn(": this apply may stop the instances that it adopts",
			"Keys: "+fleet.Sample(keys)+`. Under instance_state = "stopped", any that runs is stopped, which erases its instance store.`)
	}
}

// InstanceStore names the members whose local disks a stop erases.
func (p *Plan) InstanceStore(stopping diff.Outcomes, types map[string]fleet.TypeInfo, err error) {
	if err != nil {
		p.Skipped(fmt.Errorf("a stop erases instance store, and whether the members have any was not checked: %w", err))
	}
	if losing := slices.DeleteFunc(slices.Clone(stopping), func(o *diff.Outcome) bool { return !types[o.Member.Type].InstanceStore }); len(losing) > 0 {
		p.warn(": stopping erases the local disks of "+plural(len(losing), "member"),
			line(losing, "have instance store, as "+losing[0].Member.Type+" does"), "All that is on it is lost when they stop. EBS volumes are kept.")
	}
}

// Held warns of what members are to get, and someone else has.
func (p *Plan) Held(held []reconcile.Held) {
	if len(held) == 0 {
		return
	}
	lines := fleet.Map(held[:min(len(held), settingsShown)], func(h reconcile.Held) string { return "- " + h.Error() })
	p.warn(": what a member names is in use", strings.Join(lines, "\n"),
		fmt.Sprintf("The provider takes nothing from another instance. A member waits up to %.0f minutes for the holder to let go, in case this plan destroys the holder. ", fleet.ReleaseLag.Minutes())+
			"Where a member would be terminated or lose a volume meanwhile, the apply fails before it changes anything.")
}

// warnOfRemovedTags names the keys that no diff of an argument shows.
func (p *Plan) warnOfRemovedTags() {
	if keys := p.RemovedTags(); len(keys) > 0 {
		p.warn(": this apply removes tags that it did not set", p.lostTags(keys))
	}
}

func (p *Plan) lostTags(keys []string) string {
	keys, verb := slices.Compact(slices.Sorted(slices.Values(keys))), "will"
	if p.Unknown("default_tags", "tags", "member_tags", "members", "volume_tags", "remove_other_tags") {
		verb = "may"
	}
	return fmt.Sprintf("These tag keys %s be removed: %s. To keep them, set remove_other_tags = false, or list them in the provider's ignore_tags.",
		verb, quoted(keys, tagKeysShown))
}

// OtherPort warns that some instances are registered on a port that the batch does not use.
func (p *Plan) OtherPort(who, group string, port int32, err error) {
	if err != nil {
		p.Skipped(fmt.Errorf("the ports of the %s were not compared with their target group's: %w", who, err))
	} else if port != 0 {
		p.warn(fmt.Sprintf(": %s are registered on port %d", who, port), fmt.Sprintf(
			"The batch registers new and restarted members of %s on another. To keep to this one, set:\n\n  target_ports = { %[1]q = %d }", group, port))
	}
}

// warnOfRepairs explains what no changed argument accounts for.
func (p *Plan) warnOfRepairs() {
	lines, advice := p.drift()
	add := func(members diff.Outcomes, what string, arguments ...string) {
		if len(members) > 0 && !p.Changed(arguments...) {
			lines = append(lines, line(members, what))
		}
	}
	if empty := p.With(diff.Launched).Slots(); len(empty) > 0 && !p.Changed("instance_count", "members") {
		lines = append(lines, fmt.Sprintf("- %d to launch, as the slot is empty: %s", len(empty), fleet.Sample(fleet.KeysOf(empty))))
	}
	if !p.Record.KeysGuessed {
		add(p.Where(func(o *diff.Outcome) bool { return o.Recovered && o.Member.Role() == fleet.Current }), "to keep running under a new key, which names their address, interface or volume")
		add(p.Where(func(o *diff.Outcome) bool { return o.Recovered && o.Member.Role() == fleet.Spare }), "to fill with an instance that runs already")
	}
	add(p.edited(p.staying(), fleet.Tag, fleet.Untag), "to retag, on the instance or a volume"+ec2Shows(p.tagDrift()), "tags", "member_tags", "members", "volume_tags", "root_block_device", "ebs_block_device")
	add(p.Where(func(o *diff.Outcome) bool { return o.Unfinished }), "to wait for, as they were launched or started and have not been seen ready")
	add(p.switched(diff.Stopped), "to stop", "instance_state")
	add(p.switched(diff.Started), "to start", "instance_state")
	add(p.edited(p.staying(), fleet.Register, fleet.Deregister), "to register in or remove from a target group", "target_group_arns", "target_ports", "instance_state")
	if len(lines) > 0 {
		p.warn(": members differ from the configuration", strings.Join(lines, "\n"), advice)
	}
}

// edited returns those of the members that get an edit with one of the actions.
func (p *Plan) edited(among diff.Outcomes, actions ...*fleet.Action) diff.Outcomes {
	edited := map[*fleet.Member]bool{}
	for _, m := range p.Edited(actions...) {
		edited[m] = true
	}
	return slices.DeleteFunc(slices.Clone(among), func(o *diff.Outcome) bool { return !edited[o.Member] })
}

// Time warns of a long apply. buckets is what the rate limits alone need. timeout is 0 unless the user has set one.
func (p *Plan) Time(buckets, waves, timeout time.Duration, operation string) {
	const longRoll, hours = 15 * time.Minute, 2 * time.Hour
	least := max(buckets, waves).Round(time.Second)
	if least > time.Hour {
		least = least.Round(10 * time.Minute)
	}
	summary := fmt.Sprintf(": this apply takes about %s or more", least)
	switch tenth, saved := reconcile.TenthUnavailable(p.Batch, p.Changes); {
	case buckets >= waves && buckets > time.Minute:
		p.warn(summary, "AWS's rate limits allow no less, and booting and draining come on top. If the account's limits were raised, set the provider's rate_limits.")
	case waves > longRoll:
		p.warn(summary, "Members are changed in waves, each of which has to boot"+when(p.Batch.ChecksStatusInRolls(), " and pass its status checks")+
			". rolling_update sets their size.",
			when(saved >= hours, fmt.Sprintf("Members go down %d at a time. With max_unavailable = %d, the waves take about %d hours less.",
				max(p.Batch.Roll.Unavailable, 1), tenth, int(saved.Hours()))))
	}
	if timeout > 0 && timeout < least {
		p.warn(fmt.Sprintf(": timeouts.%s is too short", operation), fmt.Sprintf(
			"It is %s, and the apply needs about %s, so it is likely to stop partway. Raise it, or remove it to get a default that fits.", timeout, least))
	}
}
