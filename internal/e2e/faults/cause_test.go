package faults

import (
	"maps"
	"slices"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file checks that each termination, stop and failed plan has a cause in the configuration.

// holders returns the members that the command's plan found, by key. One whose key is renamed has the new one.
func (c *command) holders() map[string]string { return maps.Clone(c.members) }

// keyOf is "" for an instance that held no key when the command was planned.
func (c *command) keyOf(id string) string {
	for key, holder := range c.holders() {
		if holder == id {
			return key
		}
	}
	return ""
}

// edits returns the differences between a member and its configuration, less those known to be drift.
func (s *simulation) edits(want config, key string, i *sim.Instance) []difference {
	return slices.DeleteFunc(want.differences(key, i), func(d difference) bool { return s.hasDrifted(i.ID, d) })
}

// mayCost reports whether any edit has that cost to the member, such as a roll or a restart.
func (s *simulation) mayCost(cost edits.OurEffect, want config, key string, i *sim.Instance) bool {
	return slices.ContainsFunc(s.edits(want, key, i), func(d difference) bool { return want.costOf(d, i) == cost })
}

// possibleKeys is the member's own key, or every key if an import has only guessed that.
func (s *simulation) possibleKeys(c *command, id string) []string {
	if s.keyIsGuessed[id] {
		return slices.Concat(c.want.keys, slices.Collect(maps.Keys(c.holders())))
	}
	if c.newKeys[id] != "" {
		return []string{c.keyOf(id), c.newKeys[id]}
	}
	return []string{c.keyOf(id)}
}

// mayReplace reports whether the configuration gives cause to terminate the instance, if it holds that key.
func (s *simulation) mayReplace(want config, key string, i *sim.Instance) bool {
	keyIsGone := !slices.Contains(want.keys, key)
	displaced := want.adopt[key] != "" && want.adopt[key] != i.ID
	trigger := want.triggers[key]
	triggered := trigger != "" && slices.ContainsFunc(s.triggersOf[i.ID], func(had string) bool { return had != trigger })
	losesKey := keyIsGone || displaced
	return losesKey || triggered || s.mayCost(edits.WeRoll, want, key, i)
}

// mayTerminate reports whether the command has cause to terminate the member. i is a snapshot from during the command.
func (s *simulation) mayTerminate(c *command, i *sim.Instance) bool {
	if c.staleSettings[i.ID] {
		return true
	}
	return slices.ContainsFunc(s.possibleKeys(c, i.ID), func(key string) bool { return s.mayReplace(c.want, key, i) })
}

// mayStop reports whether the command has cause to stop the instance. i is a snapshot from during the command.
func (s *simulation) mayStop(c *command, i *sim.Instance) bool {
	if c.want.state == "stopped" || c.staleSettings[i.ID] {
		return true
	}
	keys := s.possibleKeys(c, i.ID)
	if c.keyOf(i.ID) == "" {
		keys = c.want.keys // an earlier apply left it, and this one gives it a key
	}
	return slices.ContainsFunc(keys, func(key string) bool { return s.mayCost(edits.WeRestart, c.want, key, i) })
}

// resumes is true if the command replaces an unfinished batch by one of the same name, which takes the members over.
func (c *command) resumes() bool {
	sameName := c.plan.Refreshed.String("name") == c.want.name && !slices.Contains(c.want.unknown, "name")
	alone := c.aloneInState() && c.rival == nil
	destroysFirst := c.plan.Action == tfcore.Replace && !c.CreateBeforeDestroy
	saysSo := strings.Contains(c.plan.Warnings, "keeps the running members")
	return destroysFirst && sameName && alone && saysSo
}

func (s *simulation) checkEachTerminationHadCause(c *command) {
	for _, i := range c.terminated {
		key := c.keyOf(i.ID)
		switch {
		case key == "": // no member, so checkOnlyWhatWasShown judges it
		case s.mayDestroy(c, i) && !c.resumes():
		case s.mayTerminate(c, i):
		case c.resumes() && !s.isAsLaunched(c, key, i):
		default:
			s.T.Fatalf("it terminated member %s (%s) without cause; it differs in %+v", key, i.ID, c.want.differences(key, i))
		}
	}
}

// unknownsMayReplace is false if members would stay whatever the unknown values turn out to be.
func (c config) unknownsMayReplace() bool {
	harmless := []string{
		"tags", "volume_tags", "member_tags", "remove_other_tags", "target_group_arns", "target_ports", "instance_state",
		"vpc_security_group_ids", "source_dest_check", "disable_api_termination", "disable_api_stop",
		"force_destroy", "max_terminations", "min_instance_count", "wait_for_status_checks", "ready_tag",
	}
	if c.updateInPlace != off {
		harmless = append(harmless, "monitoring", "iam_instance_profile", oddProfile)
	}
	return slices.ContainsFunc(c.unknown, func(name string) bool { return !slices.Contains(harmless, name) })
}

// checkPlanKeepsMembers runs once the plan is made. Even if the apply then spares a member,
// a plan that gives up its ID has Terraform replace whatever depends on it.
func (s *simulation) checkPlanKeepsMembers(c *command) {
	if c.plan.Action != tfcore.Update || c.plan.Errors != "" || c.want.unknownsMayReplace() {
		return
	}
	planned := c.plan.Planned.Strings("instance_ids")
	for key, id := range c.holders() {
		i := c.atStart(id)
		gone := i == nil || !s.Instance(id).Live()
		if gone || !s.holdsKeyForCertain(id) || c.newKeys[id] != "" {
			continue
		}
		if planned[key] != id && !s.mayTerminate(c, i) {
			s.T.Fatalf("it plans to replace member %s (%s) without cause:\n%s", key, id, c.plan.Warnings)
		}
	}
}

// isAsLaunched reports whether the instance is just what the command would launch for the key, and listings show that.
func (s *simulation) isAsLaunched(c *command, key string, i *sim.Instance) bool {
	launcher := s.launchedBy[i.Token]
	if launcher == nil || !s.isListed(i, c.started) {
		return false
	}
	return maps.Equal(launcher.want.written(key), c.want.written(key)) && len(c.want.differences(key, i)) == 0
}

func (s *simulation) checkEachStopHadCause(c *command) {
	for _, i := range c.stopped {
		if !s.mayStop(c, i) {
			key := c.keyOf(i.ID)
			s.T.Fatalf("it stopped member %s (%s) without cause; it differs in %+v", key, i.ID, c.want.differences(key, i))
		}
	}
}

// switchesInTheWay returns the arguments, such as update_in_place, without which a plan may refuse the edits.
// certain is true if it has to refuse them.
func (s *simulation) switchesInTheWay(want config, members map[string]string) (switches []string, certain bool) {
	for key, id := range members {
		i := s.Instance(id)
		if !i.Live() || !slices.Contains(want.keys, key) {
			continue
		}
		// Nothing need be refused for a member that goes anyway.
		stays := s.holdsKeyForCertain(id) && !s.mayReplace(want, key, i)
		for _, d := range s.edits(want, key, i) {
			if want.costOf(d, i) != edits.WeRefuse {
				continue
			}
			switches = append(switches, d.rollSwitch())
			certain = certain || (stays && !s.isInDoubt(id, d))
		}
	}
	slices.Sort(switches)
	return slices.Compact(switches), certain
}

// checkRefusal is for an edit that cannot be made in place, while no switch asks for a roll.
// If unknown values have let the plan pass, it is the apply that has to fail.
func (s *simulation) checkRefusal(c *command) {
	if len(c.needsSwitch) == 0 {
		return
	}
	if c.Errors == "" {
		s.T.Fatalf("it succeeded, though the edit needs one of %v", c.needsSwitch)
	}
	Equal(s.T, "writes of a command that has to be refused", len(Writes(c.calls)), 0)
}

// expectRefusal notes, after a plan that has passed, whether the apply has to refuse the edits.
// A plan that fails is checked elsewhere: unless it names the switch, followAdvice finds no way out.
func (s *simulation) expectRefusal(c *command) {
	updates := c.plan.Action == tfcore.Update || c.plan.Action == tfcore.NoOp
	mayMissMembers := c.noisy || c.trouble.hidesMembers()
	if !updates || !c.aloneInState() || mayMissMembers {
		return
	}
	members := c.holders()
	maps.DeleteFunc(members, func(_, id string) bool { return c.staleSettings[id] || !s.isListed(s.Instance(id), c.started) })
	switches, certain := s.switchesInTheWay(c.want, members)
	if certain {
		c.needsSwitch = switches
	}
}

// checkProtectionFailsThePlan plans a roll of protected members, and a replacement of the whole batch, without force_destroy.
func (s *simulation) checkProtectionFailsThePlan() {
	protected := slices.ContainsFunc(SortedValues(s.IDs()), func(id string) bool { return s.Instance(id).Protected })
	if s.want.protection != on || !protected {
		return
	}
	roll := s.want
	roll.force = false
	s.checkProtectionFailsAReplacement(roll)
	roll.guard = ""
	roll.adopt = nil
	roll.triggers = map[string]string{}
	for _, key := range roll.keys {
		roll.triggers[key] = "rebuild"
	}
	s.Declare(roll.lines())
	Says(s.T, s.Plan(s.T.Context()).Errors, "disable_api_termination")
}

// checkProtectionFailsAReplacement first applies the configuration without force_destroy, as a Delete goes by what state has.
func (s *simulation) checkProtectionFailsAReplacement(unforced config) {
	state := s.StateFile
	s.MustApply(unforced.lines()...)
	s.Replace = true
	Says(s.T, s.Plan(s.T.Context()).Errors, "disable_api_termination")
	s.Replace = false
	unforced.name = "successor"
	s.Declare(unforced.lines())
	Says(s.T, s.Plan(s.T.Context()).Errors, "disable_api_termination")
	s.StateFile = state
}
