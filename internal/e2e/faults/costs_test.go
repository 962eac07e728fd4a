package faults

import (
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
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
func (d difference) kind() edits.Kind {
	switch {
	case d.deleted:
		return edits.Deleted
	case d.actual == none || d.actual == onDemand:
		return edits.Added
	}
	return edits.Changed
}

// defaultCost is the cost when no switch is set. It is a roll only where aws_instance replaces its machine.
func (d difference) defaultCost() edits.OurEffect {
	listed := edits.RowsFor(d.setting, d.kind())[0].Ours
	switch {
	case d.isOfSize() && d.shrinks():
		return edits.WeRefuse
	case d.isOfSize():
		return edits.WeUpdate
	case listed == edits.WeRoll && !edits.AWSInstanceReplaces(d.setting, d.kind()):
		return edits.WeRefuse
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
func (c config) costOf(d difference, i *sim.Instance) edits.OurEffect {
	cost := d.defaultCost()
	rolls := c.rolls(d.rollSwitch())
	cannotRestart := cost == edits.WeRestart && i.Spot()
	if rolls == on || cannotRestart {
		cost = edits.WeRoll
	}

	restartIsAskedFor := cost == edits.WeRestart && rolls == off
	mustKeepRunning := c.state != "stopped" && !i.Stopped
	resetsCPUOptions := d.setting == "instance_type" && d.besideCPUOptions
	conflictsWithBounds := c.forbidsUnavailable() && !restartIsAskedFor
	switch {
	case cost == edits.WeUpdate:
		return cost
	case c.replaceOutdated == off && !restartIsAskedFor:
		return edits.WeKeep
	case cost == edits.WeRestart && resetsCPUOptions:
		return edits.WeRefuse
	case cost == edits.WeRestart && conflictsWithBounds && mustKeepRunning:
		return edits.WeRefuse
	}
	return cost
}
