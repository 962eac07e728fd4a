package faults

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// checkOutcome checks what a command has left and what it has said. It runs the moment the command ends.
func (s *simulation) checkOutcome(c *command) {
	for _, i := range s.Live() {
		s.mayBeStopped[i.ID] = s.mayBeStopped[i.ID] || c.want.state == "stopped"
	}
	interrupted := c.cutShort && c.Errors != ""
	if interrupted || c.plan.Errors != "" {
		return
	}
	s.checkSuccessIsTrue(c)
	s.checkMembersAreInTheirGroups(c)
	if !c.noisy && c.rival == nil {
		Equal(s.T, "it went on until its timeout", strings.Contains(c.Errors, "imed out after"), false)
		s.checkOthersWentOn(c)
		s.checkShortageIsWorkedAround(c)
		s.checkStopsAndStarts(c)
		s.checkRestWereResized(c)
		s.checkMembersArePutBack(c)
		s.checkAFallFailsTheRoll(c)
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

// checkSuccessIsTrue checks that after a success each member is in the wanted state or is reported, and that there are enough.
func (s *simulation) checkSuccessIsTrue(c *command) {
	if c.Errors != "" || c.plan.Action == tfcore.Delete || len(c.Objects()) == 0 {
		return
	}
	live := 0
	leftUnnamed := total(unnamed, c.reported())
	for key, id := range c.IDs() {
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
			s.T.Fatalf("the apply succeeded, but member %s (%s) is %s", key, id, state)
		}
		live++
	}
	if !shortfall.MatchString(c.Warnings) {
		Equal(s.T, "members in state after a success", len(c.IDs()), len(c.want.keys))
	}
	AtLeast(s.T, "live members after a success", live, s.fewestAfterSuccess(c))
}

func (s *simulation) checkSettingsAfterSuccess(c *command, key string, i *sim.Instance) {
	if s.planSawSettings(c, i.ID) {
		s.checkSettings(c.want, key, i)
		s.checkTriggerRebuilt(c, key, i.ID)
	}
}

// checkTriggerRebuilt is for a member after an update that has succeeded.
func (s *simulation) checkTriggerRebuilt(c *command, key, id string) {
	trigger := c.want.triggers[key]
	had := s.triggersOf[id]
	isNew := trigger != "" && len(had) > 0 && !slices.Contains(had, trigger)
	stayed := c.plan.Action == tfcore.Update && c.keyOf(id) == key && s.holdsKeyForCertain(id)
	if isNew && stayed && c.newKeys[id] == "" {
		s.T.Fatalf("member %s (%s) was not rebuilt for its entry of replace_triggers", key, id)
	}
}

// checkMembersAreInTheirGroups holds after a failure too: whatever was drained, and runs on, is put back.
func (s *simulation) checkMembersAreInTheirGroups(c *command) {
	failedReplacement := c.plan.Action == tfcore.Replace && c.Errors != ""
	if failedReplacement || c.trouble == groupMissing || c.rival != nil {
		return
	}
	groups := c.want.targets
	if c.plan.Action == tfcore.Delete {
		groups = c.groups()
	}
	// One member's trouble keeps no other from being registered.
	onlyOneRefused := c.trouble == oneRefused && !c.noisy && len(c.refusals) > 0
	complete := c.Errors == "" || (c.updateFailed && onlyOneRefused)
	for key, id := range c.IDs() {
		i := s.Instance(id)
		refused := AnyNames(c.refusals.Of("RegisterTargets"), id)
		for _, group := range groups {
			wasRegistered := slices.Contains(c.registered, registration{id, group}) && !includes(c.stopped, id)
			isToBeRegistered := complete && slices.Contains(c.want.keys, key) && id != c.victim
			if !wasRegistered && !isToBeRegistered {
				continue
			}
			missing := i.State() == "running" && !s.isRegistered(id, group)
			if missing && !refused && !s.couldNotKnow(c, i) {
				s.T.Fatalf("member %s (%s) runs, and is not in %s", key, id, group)
			}
		}
	}
}

// checkOthersWentOn follows a command in which calls were refused for one member alone.
func (s *simulation) checkOthersWentOn(c *command) {
	hitsOne := c.trouble == oneRefused || c.trouble == oneProtected
	if !hitsOne || c.victim == "" || s.keyIsGuessed[c.victim] {
		return
	}
	if !c.aloneInState() || c.plan.Action == tfcore.Replace {
		return
	}
	if c.trouble == oneProtected && c.want.force && c.plan.Action == tfcore.Update {
		Equal(s.T, "protection stood in the way of force_destroy", strings.Contains(c.Errors, "disableApi"), false)
	}
	if !strings.Contains(c.Errors, c.victim) {
		for _, code := range []string{"NobodyKnowsThisCode", "TagLimitExceeded", "UnauthorizedOperation"} {
			Equal(s.T, "an error with "+code+" does not name the member", strings.Contains(c.Errors, code), false)
		}
		return
	}
	for key, id := range c.IDs() {
		switch i := s.Instance(id); {
		case id == c.victim || !i.Live():
		case c.plan.Action != tfcore.Update || !slices.Contains(c.want.keys, key):
			s.T.Fatalf("member %s (%s) lives on, though only %s was refused", key, id, c.victim)
		case i.Tags["env"] != c.want.env,
			c.want.state != "" && i.State() != c.want.state:
			s.T.Fatalf("member %s (%s) was not updated, though only %s was refused", key, id, c.victim)
		}
	}
}

// checkRestWereResized follows a resize in which the first member took the type, and some later ones were refused it.
func (s *simulation) checkRestWereResized(c *command) {
	if c.trouble != typeRefused || len(c.refusals) == 0 {
		return
	}
	for key, id := range c.IDs() {
		refused := AnyNames(c.refusals, id)
		if !refused && s.mayCost(edits.WeRestart, c.want, key, s.Instance(id)) {
			s.T.Fatalf("member %s (%s) was not resized, though only others were refused", key, id)
		}
	}
}

func (s *simulation) checkStopsAndStarts(c *command) {
	Equal(s.T, "a start was given up for want of capacity that came soon", c.trouble == slowCapacity && strings.Contains(c.Errors, "Not yet."), false)
	for _, call := range c.calls.Of("StopInstances") {
		for _, id := range call.List("InstanceId.%d") {
			i := s.Instance(id)
			if s.launchedBy[i.Token] == c && call.At.Sub(i.LaunchedAt()) < s.firstBootOf(c.want) {
				s.T.Fatalf("it stopped %s during its first boot", id)
			}
		}
	}
	planKnewAll := len(c.want.unknown) == 0 && c.trouble != stalePlan
	if c.plan.Action != tfcore.Update || !planKnewAll {
		return
	}
	troubleStopsRolls := c.trouble == unhealthy || c.trouble == quota
	rollStopped := troubleStopsRolls && c.updateFailed && strings.Contains(c.Errors, "roll")
	for key, id := range c.plan.Refreshed.Strings("instance_ids") {
		before := c.atStart(id)
		if before == nil || !s.isListed(before, c.started) {
			continue
		}
		i := s.Instance(id)
		onlyStopped := includes(c.stopped, id) && !includes(c.terminated, id)
		lostInstanceStore := onlyStopped && before.Type == typeWithLocalDisks
		inOtherVPC := (i.Subnet == FarSubnet) != (c.want.subnets[0] == FarSubnet)
		regrouped := slices.ContainsFunc(c.calls.Of("ModifyInstanceAttribute"), func(e sim.Entry) bool { return e.Names(id) && e.Params.Has("GroupId.1") })
		switch {
		case lostInstanceStore && !strings.Contains(c.plan.Warnings, "local disks"):
			s.T.Fatalf("it stopped %s, and its plan did not say that this erases its instance store", id)
		case rollStopped && c.want.state == "running" && i.State() == "stopped":
			s.T.Fatalf("member %s (%s) was not woken, as the roll has stopped", key, id)
		case c.want.replaceOutdated != off && inOtherVPC && regrouped:
			s.T.Fatalf("member %s (%s) was given the groups of another VPC", key, id)
		}
	}
}

func (s *simulation) checkShortageIsWorkedAround(c *command) {
	// A start that is refused is no shortage of launches.
	if c.trouble == startRefused || !containsAny(c.Errors+c.Warnings, "VcpuLimitExceeded", "InsufficientInstanceCapacity") {
		return
	}
	hasOtherType := slices.ContainsFunc(c.want.fallbacks, func(name string) bool { return name != c.want.instanceType })
	if c.trouble == shortOfType && hasOtherType {
		s.T.Fatal("it ran short, though the fallback types had room")
	}
	rollStopped := strings.Contains(c.Errors, "roll stopped")
	empty := len(c.want.keys) - len(c.IDs())
	couldMakeRoom := empty < c.want.unavailable && !c.want.pinsAny() && !strings.Contains(c.Errors, "without a key")
	if rollStopped && couldMakeRoom {
		s.T.Fatalf("the roll stopped with %d slots empty, though max_unavailable is %d", empty, c.want.unavailable)
	}
	if !strings.Contains(c.Errors, "members exist") {
		return
	}
	least, err := strconv.Atoi(c.want.least)
	if err == nil && len(c.IDs()) >= least && !rollStopped {
		s.T.Fatalf("it failed with %d members, though min_instance_count is %d", len(c.IDs()), least)
	}
}

// checkRetryGoesNoFurther follows a roll that has stopped, and is run again with nothing mended.
func (s *simulation) checkRetryGoesNoFurther(first, again *command) {
	if first.plan.Action != tfcore.Update || again.plan.Errors != "" {
		return
	}
	Equal(s.T, "the retry of a roll that cannot work succeeded", again.Errors == "", false)
	for _, id := range again.plan.Refreshed.Strings("instance_ids") {
		if includes(again.terminated, id) && !first.hadBegunWith(id) {
			s.T.Fatalf("the retry went on, and terminated %s", id)
		}
	}
}
