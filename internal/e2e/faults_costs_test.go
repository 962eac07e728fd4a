package e2e

import (
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file says what it may cost to bring a member in line with its configuration: an update, a restart, a roll or a refusal.
// The table of edits gives the default, and these three arguments, the switches, can change it.

const (
	updateSwitch   = "update_in_place"
	resizeSwitch   = "resize_in_place"
	userDataSwitch = "user_data_replace_on_change"
)

// kind is the edit that would have made the difference.
func (d difference) kind() editKind {
	switch {
	case d.deleted:
		return editDeleted
	case d.actual == none || d.actual == onDemand:
		return editAdded
	}
	return editChanged
}

// defaultCost is the cost when no switch is set. It is a roll only where aws_instance replaces its machine.
func (d difference) defaultCost() ourEffect {
	listed := editRowsFor(d.setting, d.kind())[0].ours
	switch {
	case d.isOfSize() && d.shrinks():
		return weRefuse
	case d.isOfSize():
		return weUpdate
	case listed == weRoll && !awsInstanceReplaces(d.setting, d.kind()):
		return weRefuse
	}
	return listed
}

func (d difference) isOfSize() bool { return strings.HasSuffix(d.setting, ".volume_size") }

func (d difference) shrinks() bool {
	wanted, _ := strconv.Atoi(d.wanted) // sizes are numbers
	actual, _ := strconv.Atoi(d.actual)
	return wanted < actual
}

// rollSwitch is the argument that asks for a roll instead of the default cost, or "".
func (d difference) rollSwitch() string {
	alwaysInPlace := []string{
		"vpc_security_group_ids", "source_dest_check",
		"disable_api_termination", "disable_api_stop", "instance_initiated_shutdown_behavior",
	}
	switch {
	case d.setting == "user_data":
		return userDataSwitch
	case d.deleted || slices.Contains(alwaysInPlace, d.setting):
		return ""
	case d.setting == "instance_type" || d.isOfSize():
		return resizeSwitch
	}
	return updateSwitch
}

// rolls says whether the configuration turns a switch towards a roll, away from it, or leaves it unset.
func (c config) rolls(rollSwitch string) optionalBool {
	return map[string]optionalBool{
		updateSwitch:   c.updateInPlace.not(),
		resizeSwitch:   c.resizeInPlace.not(),
		userDataSwitch: c.userDataReplaces,
	}[rollSwitch]
}

// costOf is what becomes of the instance, if an edit made the difference.
func (c config) costOf(d difference, i *sim.Instance) ourEffect {
	cost := d.defaultCost()
	rolls := c.rolls(d.rollSwitch())
	cannotRestart := cost == weRestart && i.Spot()
	if rolls == on || cannotRestart {
		cost = weRoll
	}

	restartIsAskedFor := cost == weRestart && rolls == off
	mustKeepRunning := c.state != "stopped" && !i.Stopped
	resetsCPUOptions := d.setting == "instance_type" && d.besideCPUOptions
	conflictsWithBounds := c.forbidsUnavailable() && !restartIsAskedFor
	switch {
	case cost == weUpdate:
		return cost
	case c.replaceOutdated == off && !restartIsAskedFor:
		return weKeep
	case cost == weRestart && resetsCPUOptions:
		return weRefuse
	case cost == weRestart && conflictsWithBounds && mustKeepRunning:
		return weRefuse
	}
	return cost
}
