package e2e

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// checkOutcome holds what a command has left, and said, to the rules. It runs the moment the command ends.
func (s *simulation) checkOutcome(c *command) {
	for _, i := range s.Live() {
		s.mayBeStopped[i.ID] = s.mayBeStopped[i.ID] || c.want.state == "stopped"
	}
	if c.cutShort && c.Errors != "" || c.plan.Errors != "" {
		return
	}
	s.checkSuccessIsTrue(c)
	s.checkMembersAreInTheirGroups(c)
	if !c.noisy && c.rival == nil {
		equal(s.t, "it went on until its timeout", strings.Contains(c.Errors, "imed out after"), false)
		s.checkOthersWentOn(c)
		s.checkShortageIsWorkedAround(c)
		s.checkStopsAndStarts(c)
		s.checkRestWereResized(c)
		s.checkOthersWereLaunched(c)
		s.checkHolderIsNamed(c)
	}
}

var (
	shortfall = regexp.MustCompile(`is short: \d+ of \d+`)
	// unnamed is the end of a list of members that are not in the wanted state.
	unnamed = regexp.MustCompile(`(?m)^(?:Not \w+: )?"\d+" \(i-.* and (\d+) more\.`)
)

// reachedProvider is false if Terraform had nothing to apply, as when unknown values turn out unchanged.
func (c *command) reachedProvider() bool { return c.State != c.plan.Refreshed }

// couldNotKnow is true of a change in the instance's state that no listing of the command has to show.
func (s *simulation) couldNotKnow(c *command, i *sim.Instance) bool {
	last := c.started
	if listings := c.calls.Of("DescribeInstances"); len(listings) > 0 {
		last = listings[len(listings)-1].At
	}
	return c.rival != nil || !s.stateIsListed(i, last) || i.StateAt(last) != i.State() || !c.reachedProvider() && c.trouble == stalePlan
}

func (s *simulation) checkSuccessIsTrue(c *command) {
	if c.Errors != "" || c.plan.Action == tfcore.Delete || len(c.Objects()) == 0 {
		return
	}
	live := 0
	leftUnnamed := total(unnamed, c.reported())
	for key, id := range c.ids() {
		i := s.Instance(id)
		state := i.State()
		settled := i.Live() && state != "pending"
		switch {
		case s.couldNotKnow(c, i):
		case !i.Live() && shortfall.MatchString(c.Warnings):
			continue
		case state == cmp.Or(c.want.state, "running"):
			s.checkSettingsAfterSuccess(c, key, i)
		case settled && c.want.state == "" && s.mayBeStopped[id]:
		case settled && strings.Contains(c.reported(), id):
		case settled && leftUnnamed > 0:
			leftUnnamed--
		default:
			s.t.Fatalf("the apply succeeded, but member %s (%s) is %s", key, id, state)
		}
		live++
	}
	if !shortfall.MatchString(c.Warnings) {
		equal(s.t, "members in state after a success", len(c.ids()), len(c.want.keys))
	}
	least, err := strconv.Atoi(c.want.least)
	if err != nil {
		// Without min_instance_count, only a member that was lost since the plan may be missing, and not all may.
		planned := sortedValues(c.plan.Refreshed.Strings("instance_ids"))
		lost := len(slices.DeleteFunc(planned, func(id string) bool {
			return s.Instance(id).Live() || s.Instance(id).EndedByAPI && c.rival == nil && slices.ContainsFunc(c.terminated, hasID(id))
		}))
		least = max(len(c.want.keys)-lost, min(len(c.want.keys), 1))
	}
	atLeast(s.t, "live members after a success", live, least)
}

// checkSettingsAfterSuccess passes over a member of which the plan could not see all.
func (s *simulation) checkSettingsAfterSuccess(c *command, key string, i *sim.Instance) {
	before := c.atStart(i.ID)
	seen := before == nil || s.isListed(before, c.started) && !c.misread[i.ID]
	if seen && c.reachedProvider() && !c.meddledWith[i.ID] {
		s.checkSettings(c.want, key, i)
		s.checkTriggerRebuilt(c, key, i.ID)
	}
}

// checkTriggerRebuilt is for a member after an update that has succeeded.
func (s *simulation) checkTriggerRebuilt(c *command, key, id string) {
	trigger := c.want.triggers[key]
	had := s.triggersOf[id]
	isNew := trigger != "" && len(had) > 0 && !slices.Contains(had, trigger)
	stayed := c.plan.Action == tfcore.Update && c.keyOf(id) == key && !s.keyIsGuessed[id] && !s.borrowed(id)
	if isNew && stayed && c.newKeys[id] == "" {
		s.t.Fatalf("member %s (%s) was not rebuilt for its entry of replace_triggers", key, id)
	}
}

// checkMembersAreInTheirGroups holds after a failure too: whatever was drained, and runs on, is put back.
func (s *simulation) checkMembersAreInTheirGroups(c *command) {
	if c.plan.Action == tfcore.Replace && c.Errors != "" || c.trouble == groupMissing || c.rival != nil {
		return
	}
	groups := c.want.targets
	if c.plan.Action == tfcore.Delete {
		groups = c.groups()
	}
	// One member's trouble keeps no other from being registered.
	complete := c.Errors == "" || !c.noisy && c.updateFailed && len(c.refusals) > 0 && c.trouble == oneRefused
	for key, id := range c.ids() {
		i := s.Instance(id)
		refused := slices.ContainsFunc(c.refusals.Of("RegisterTargets"), func(e sim.Entry) bool { return e.Names(id) })
		for _, group := range groups {
			owed := slices.Contains(c.registered, registration{id, group}) && !slices.ContainsFunc(c.stopped, hasID(id)) ||
				complete && slices.Contains(c.want.keys, key) && id != c.victim
			if owed && i.State() == "running" && !s.isRegistered(id, group) && !refused && !s.couldNotKnow(c, i) {
				s.t.Fatalf("member %s (%s) runs, and is not in %s", key, id, group)
			}
		}
	}
}

// checkOthersWentOn follows a command in which calls were refused for one member alone.
func (s *simulation) checkOthersWentOn(c *command) {
	if c.trouble != oneRefused && c.trouble != oneProtected || len(c.plan.Prior().Objects()) != 1 || c.victim == "" || c.plan.Action == tfcore.Replace || s.keyIsGuessed[c.victim] {
		return
	}
	if c.trouble == oneProtected && c.want.force && c.plan.Action == tfcore.Update {
		equal(s.t, "protection stood in the way of force_destroy", strings.Contains(c.Errors, "disableApi"), false)
	}
	if !strings.Contains(c.Errors, c.victim) {
		for _, code := range []string{"NobodyKnowsThisCode", "TagLimitExceeded", "UnauthorizedOperation"} {
			equal(s.t, "an error with "+code+" does not name the member", strings.Contains(c.Errors, code), false)
		}
		return
	}
	for key, id := range c.ids() {
		switch i := s.Instance(id); {
		case id == c.victim || !i.Live():
		case c.plan.Action != tfcore.Update || !slices.Contains(c.want.keys, key):
			s.t.Fatalf("member %s (%s) lives on, though only %s was refused", key, id, c.victim)
		case i.Tags["env"] != c.want.env || c.want.state != "" && i.State() != c.want.state:
			s.t.Fatalf("member %s (%s) was not updated, though only %s was refused", key, id, c.victim)
		}
	}
}

// checkRestWereResized follows a resize in which the first member took the type, and some later ones were refused it.
func (s *simulation) checkRestWereResized(c *command) {
	if c.trouble != typeRefused || len(c.refusals) == 0 {
		return
	}
	for key, id := range c.ids() {
		refused := slices.ContainsFunc(c.refusals, func(e sim.Entry) bool { return e.Names(id) })
		if !refused && s.mayCost(weRestart, c.want, key, s.Instance(id)) {
			s.t.Fatalf("member %s (%s) was not resized, though only others were refused", key, id)
		}
	}
}

func (s *simulation) checkStopsAndStarts(c *command) {
	equal(s.t, "a start was given up for want of capacity that came soon", c.trouble == slowCapacity && strings.Contains(c.Errors, "Not yet."), false)
	for _, call := range c.calls.Of("StopInstances") {
		for _, id := range call.List("InstanceId.%d") {
			if i := s.Instance(id); s.launchedBy[i.Token] == c && call.At.Sub(i.LaunchedAt()) < s.firstBoot {
				s.t.Fatalf("it stopped %s during its first boot", id)
			}
		}
	}
	for key, id := range c.plan.Refreshed.Strings("instance_ids") {
		n, i := slices.IndexFunc(c.before, hasID(id)), s.Instance(id)
		switch {
		case n < 0 || c.plan.Action != tfcore.Update || !s.isListed(c.before[n], c.started) || len(c.want.unknown) > 0 || c.trouble == stalePlan:
		case slices.ContainsFunc(c.stopped, hasID(id)) && c.before[n].Type == "r5d.large" && !strings.Contains(c.plan.Warnings, "local disks"):
			s.t.Fatalf("it stopped %s, and its plan did not say that this erases its instance store", id)
		case (c.trouble == unhealthy || c.trouble == quota) && c.want.state == "running" && strings.Contains(c.Errors, "roll") && c.updateFailed && i.State() == "stopped":
			s.t.Fatalf("member %s (%s) was not woken, as the roll has stopped", key, id)
		case c.want.replaceOutdated != off && (i.Subnet == farSubnet) != (c.want.subnets[0] == farSubnet) &&
			slices.ContainsFunc(c.calls.Of("ModifyInstanceAttribute"), func(e sim.Entry) bool { return e.Names(id) && e.Params.Has("GroupId.1") }):
			s.t.Fatalf("member %s (%s) was given the groups of another VPC", key, id)
		}
	}
}

func (s *simulation) checkShortageIsWorkedAround(c *command) {
	said := c.Errors + c.Warnings
	if !strings.Contains(said, "VcpuLimitExceeded") && !strings.Contains(said, "InsufficientInstanceCapacity") {
		return
	}
	if c.trouble == shortOfType && len(c.want.fallbacks) > 0 {
		s.t.Fatal("it ran short, though the fallback types had room")
	}
	if empty := len(c.want.keys) - len(c.ids()); strings.Contains(c.Errors, "roll stopped") && empty < c.want.unavailable && !c.want.pinsAny() && !strings.Contains(c.Errors, "without a key") {
		s.t.Fatalf("the roll stopped with %d slots empty, though max_unavailable is %d", empty, c.want.unavailable)
	}
	if !strings.Contains(c.Errors, "members exist") {
		return
	}
	if least, err := strconv.Atoi(c.want.least); err == nil && len(c.ids()) >= least && !strings.Contains(c.Errors, "roll stopped") {
		s.t.Fatalf("it failed with %d members, though min_instance_count is %d", len(c.ids()), least)
	}
}

// checkRetryGoesNoFurther follows a roll that has stopped, and is run again with nothing mended.
func (s *simulation) checkRetryGoesNoFurther(first, again *command) {
	if first.plan.Action != tfcore.Update || again.plan.Errors != "" {
		return
	}
	equal(s.t, "the retry of a roll that cannot work succeeded", again.Errors == "", false)
	for _, id := range again.plan.Refreshed.Strings("instance_ids") {
		// One that the first attempt had drained, and put back as it stopped, is of the same wave.
		sameWave := slices.ContainsFunc(first.calls.Of("DeregisterTargets"), func(e sim.Entry) bool { return e.Names(id) })
		if slices.ContainsFunc(again.terminated, hasID(id)) && !sameWave {
			s.t.Fatalf("the retry went on, and terminated %s", id)
		}
	}
}
