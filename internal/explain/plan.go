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

// Plan is a Situation with the changes that are planned for it.
type Plan struct {
	*Situation
	*diff.Changes
	// Unknown reports whether any of the arguments holds a value that is unknown until apply.
	Unknown func(arguments ...string) bool
	// Changed reports whether this plan edits any of the arguments.
	Changed func(arguments ...string) bool
}

func (p *Plan) staying() diff.Outcomes { return p.Where((*diff.Outcome).Stays) }

// atATime is how many members a roll takes down together, where it has to take down any.
func (p *Plan) atATime() int { return max(p.Batch.Roll.Unavailable, 1) }

// Update warns of all that an update will do.
func (p *Plan) Update() {
	p.warnOfTerminations()
	p.warnOfRestarts()
	p.warnOfErasures()
	p.warnOfUnknownPower()
	p.warnOfStoppedAdoptees()
	p.warnOfUpdates()
	p.warnOfGuessedKeys()
	p.warnOfRepairs()
	p.warnOfRemovedTags()
}

// warnOfRestarts is for the members that will or may be stopped for a new type or user data.
func (p *Plan) warnOfRestarts() {
	restarted := p.With(diff.Restarted)
	uncertain := p.Where(func(o *diff.Outcome) bool { return o.Fate != diff.Restarted && o.Stop == diff.May })
	stopping := slices.Concat(restarted, uncertain)
	if len(stopping) == 0 {
		return
	}
	var certain, newUserData, resizedByHand bool
	lines := p.bySetting(restarted, func(d diff.Difference) string {
		if d.Remedy != diff.Restart {
			return ""
		}
		certain = certain || !d.Unknown
		newUserData = newUserData || d.Action == fleet.SetUserData
		resizedByHand = resizedByHand || d.Action == fleet.Retype && p.drifted(d)
		return p.treatment(d)
	})
	lines.add(uncertain, "may be stopped, depending on values that are unknown until apply")

	steps := when(len(p.Batch.TargetGroups) > 0, "drained, ") + "stopped and started"
	losesAddress := func(o *diff.Outcome) bool { return o.Member.PublicIP != "" && !o.Member.Interface.HasElasticIP }
	p.warn(": this apply "+willOrMay(certain)+" stop and start members", lines.String(),
		fmt.Sprintf("Those that run are %s, %d at a time (rolling_update.max_unavailable).", steps, p.atATime())+
			when(stopping.Any(losesAddress), " Their public addresses change."),
		when(newUserData, "First-boot scripts do not run again. To replace the members for new user data, set user_data_replace_on_change = true."),
		when(resizedByHand, "To keep a member that was resized by hand as it is, set replace_outdated_members = false; ignore_changes does not reach members."))
}

// warnOfUnknownPower is for the stops and starts that the diff cannot list, since instance_state or the keys are unknown.
func (p *Plan) warnOfUnknownPower() {
	live := p.Record.Live()
	inOtherState := func(m *fleet.Member) bool { return m.Off() != (p.Batch.State == fleet.Stopped) }
	anyInOtherState := p.Batch.State != "" && slices.ContainsFunc(live, inOtherState)
	if p.Batch.StateUnknown && len(live) > 0 || p.Batch.KeysUnknown && anyInOtherState {
		p.warn(": this apply may stop or start members",
			"instance_state, instance_count or members is unknown until apply, so the plan cannot tell which. "+
				"A stop for instance_state takes all members at once, whatever max_unavailable says.")
	}
}

func (p *Plan) warnOfStoppedAdoptees() {
	keys := fleet.KeysOf(p.AdopteesToStop())
	if len(keys) > 0 {
		p.warn(": this apply may stop the instances that it adopts",
			when(!p.Batch.KeysUnknown, "Keys: "+fleet.Sample(keys)+". ")+`Under instance_state = "stopped", any that runs is stopped, which erases its instance store.`)
	}
}

// warnOfErasures names the members whose local disks a stop erases.
func (p *Plan) warnOfErasures() {
	losing := p.Where(func(o *diff.Outcome) bool { return o.Stop != diff.No && p.Record.InstanceStore[o.Member.Type] })
	if len(losing) > 0 {
		p.warn(": stopping erases the local disks of "+plural(len(losing), "member"),
			bullet(losing, "have instance store, as "+losing[0].Member.Type+" does"), "All that is on it is lost when they stop. EBS volumes are kept.")
	}
}

// Held warns of the addresses, interfaces and volumes that members name, and that are in use outside the batch.
func (p *Plan) Held(held []reconcile.Held) {
	if len(held) == 0 {
		return
	}
	lines := fleet.Map(atMost(linesShown, held), func(h reconcile.Held) string { return "- " + h.Error() })
	p.warn(": what a member names is in use", strings.Join(lines, "\n"),
		fmt.Sprintf("The provider takes nothing from another instance. A member waits up to %.0f minutes for the holder to let go, in case this plan destroys the holder. ", fleet.ReleaseLag.Minutes())+
			"Where a member would be terminated or lose a volume meanwhile, the apply fails before it changes anything.")
}

// warnOfRemovedTags is for tags that someone else set, whose removal Terraform's own diff does not show.
func (p *Plan) warnOfRemovedTags() {
	if keys := p.RemovedTags(); len(keys) > 0 {
		p.warn(": this apply removes tags that it did not set", p.lostTags(keys))
	}
}

func (p *Plan) lostTags(keys []string) string {
	certain := !p.Unknown("default_tags", "tags", "member_tags", "members", "volume_tags", "remove_other_tags", "ready_tag")
	return fmt.Sprintf("These tag keys %s be removed: %s. To keep them, set remove_other_tags = false, or list them in the provider's ignore_tags.",
		willOrMay(certain), quoted(fleet.Distinct(keys), tagKeysShown))
}

// OtherPort warns that some instances are registered on a port that the batch does not use. port is 0 if none is.
func (p *Plan) OtherPort(who, group string, port int32, err error) {
	if err != nil {
		p.Skipped(fmt.Errorf("the ports of the %s were not compared with their target group's: %w", who, err))
	} else if port != 0 {
		p.warn(fmt.Sprintf(": %s are registered on port %d", who, port), fmt.Sprintf(
			"The batch registers new and restarted members of %s on another. To keep to this one, set:\n\n  target_ports = { %[1]q = %d }", group, port))
	}
}

// warnOfRepairs explains the changes that no edit of the configuration accounts for, such as a member that has died.
func (p *Plan) warnOfRepairs() {
	lines, advice := p.drift()
	empty := p.With(diff.Launched).Slots()
	if len(empty) > 0 && !p.Changed("instance_count", "members") {
		lines = append(lines, fmt.Sprintf("- %d to launch, as the key has no member: %s", len(empty), fleet.Sample(fleet.KeysOf(empty))))
	}
	// After an import every member gets its key anew, which is no news.
	if !p.Record.KeysGuessed {
		recovered := p.Where(func(o *diff.Outcome) bool { return o.Recovered })
		renamed := recovered.Where(func(o *diff.Outcome) bool { return o.Member.Role() == fleet.Current })
		spares := recovered.Where(func(o *diff.Outcome) bool { return o.Member.Role() == fleet.Spare })
		lines.add(renamed, "to keep running under a new key, which names their address, interface or volume")
		lines.add(spares, "to fill with an instance that runs already")
	}
	if !p.Changed("tags", "member_tags", "members", "volume_tags", "root_block_device", "ebs_block_device") {
		lines.add(p.edited(fleet.Tag, fleet.Untag), "to retag, on the instance or a volume"+ec2Shows(p.tagDrift()))
	}
	unready := p.Where(func(o *diff.Outcome) bool { return o.Unfinished })
	lines.add(unready, "to wait for, as the apply that launched or started them did not finish")
	if !p.Changed("instance_state") {
		lines.add(p.Where(func(o *diff.Outcome) bool { return o.Power == diff.Stopped }), "to stop")
		lines.add(p.Where(func(o *diff.Outcome) bool { return o.Power == diff.Started }), "to start")
	}
	if !p.Changed("target_group_arns", "target_ports", "instance_state") {
		lines.add(p.edited(fleet.Register, fleet.Deregister), "to register in or remove from a target group")
	}
	if len(lines) > 0 {
		p.warn(": members differ from the configuration", lines.String(), advice)
	}
}

// edited returns the members that stay, and get an edit with one of the actions.
func (p *Plan) edited(actions ...*fleet.Action) diff.Outcomes {
	edited := map[*fleet.Member]bool{}
	for _, m := range p.Edited(actions...) {
		edited[m] = true
	}
	return p.staying().Where(func(o *diff.Outcome) bool { return edited[o.Member] })
}

// Time warns of a long apply, and of a timeout that is too short for it.
// The apply takes the longer of what the rate limits need and what the waves of a roll need. timeout is 0 unless the user has set one.
func (p *Plan) Time(rateLimits, waves, timeout time.Duration, operation string) {
	const (
		longRoll    = 15 * time.Minute
		worthSaving = 2 * time.Hour
	)
	least := max(rateLimits, waves).Round(time.Second)
	if least > time.Hour {
		least = least.Round(10 * time.Minute)
	}
	summary := fmt.Sprintf(": this apply takes about %s or more", least)
	switch {
	case rateLimits >= waves && rateLimits > time.Minute:
		p.warn(summary, "AWS's rate limits allow no less, and booting and draining come on top. If the account's limits were raised, set the provider's rate_limits.")
	case waves > longRoll:
		tenth, saved := reconcile.TenthUnavailable(p.Batch, p.Changes)
		p.warn(summary, "Members are changed in waves, each of which has to boot"+when(p.RollGoesByChecks(), " and pass its status checks")+
			". rolling_update sets their size.",
			when(saved >= worthSaving, fmt.Sprintf("Members go down %d at a time. With max_unavailable = %d, the waves take about %d hours less.",
				p.atATime(), tenth, int(saved.Hours()))))
	}
	if timeout > 0 && timeout < least {
		p.warn(fmt.Sprintf(": timeouts.%s is too short", operation), fmt.Sprintf(
			"It is %s, and the apply needs about %s, so it is likely to stop partway. Raise it, or remove it to get a default that fits.", timeout, least))
	}
}
