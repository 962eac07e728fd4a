package faults

import (
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// excuses is all that the checker lets pass. Each entry covers one instance, and is dropped once its reason has gone.
type excuses struct {
	// drifted is the settings in which a member differs without an edit: someone changed it by hand, or it was
	// adopted so. The value is what was configured then. Drift is no cause to replace or restart a member.
	drifted map[settingOf]string
	// inDoubt is the settings whose difference may be an edit or drift: only a lost state could tell.
	// The provider may go either way, until an apply has left the member with the configured value.
	inDoubt map[settingOf]bool
	// changedAt is when a setting of the instance last changed. Reads show the old value for a while.
	changedAt map[string]time.Time
	// volumeMovedAt is when a volume was last attached to the instance, or detached. Listings show that late too.
	volumeMovedAt map[string]time.Time
	// keyIsGuessed lasts from an import until an apply has succeeded.
	keyIsGuessed map[string]bool
	// mayBeStopped is true if it was stopped by hand, by instance_state, or as an apply has said. That lasts until it runs again.
	mayBeStopped map[string]bool
	// touchedByKilled is true if an apply wrote to it, and was killed.
	touchedByKilled map[string]bool
	// strandedTargets are registrations that the provider had no way to end. That lasts until they have ended.
	strandedTargets map[target]bool
}

type settingOf struct{ instance, setting string }

func newExcuses() excuses {
	return excuses{
		drifted:         map[settingOf]string{},
		inDoubt:         map[settingOf]bool{},
		changedAt:       map[string]time.Time{},
		volumeMovedAt:   map[string]time.Time{},
		keyIsGuessed:    map[string]bool{},
		mayBeStopped:    map[string]bool{},
		touchedByKilled: map[string]bool{},
		strandedTargets: map[target]bool{},
	}
}

func (s *simulation) hasDrifted(id string, d difference) bool {
	return s.drifted[settingOf{id, d.setting}] == d.wanted
}

func (s *simulation) isInDoubt(id string, d difference) bool {
	return s.inDoubt[settingOf{id, d.setting}]
}

// changedLately is true if reads at that time could still show a former setting of the instance.
func (s *simulation) changedLately(id string, at time.Time) bool {
	return !s.changedAt[id].Add(s.lag + s.volumeLag).Before(at)
}

// volumeMovedLately is true if listings at that time could still show other volumes than the instance has.
func (s *simulation) volumeMovedLately(id string, at time.Time) bool {
	return !s.volumeMovedAt[id].Add(s.lag + s.attaching).Before(at)
}

func (s *simulation) editByHand(key, id string, edit func(*sim.Instance)) {
	s.byHand(key, id, func() { s.Edit(id, edit) })
}

// byHand runs a change that someone makes at the console, and notes the settings that have drifted by it.
func (s *simulation) byHand(key, id string, change func()) {
	before := s.Instance(id)
	edited := s.want.differences(key, before)
	change()
	after := s.Instance(id)
	s.changedAt[id] = time.Now()

	for name, setting := range checkedSettings {
		if setting.read(before) == setting.read(after) {
			continue
		}
		editIsPending := slices.ContainsFunc(edited, func(d difference) bool { return d.setting == name })
		if editIsPending || !s.applied {
			s.doubt(id, name)
		} else {
			s.drifted[settingOf{id, name}] = wanted(s.want.written(key), name)
		}
	}
}

// setProtections changes an instance by hand, in a way that no listing shows.
func (s *simulation) setProtections(id string, fromStop, fromTermination bool) {
	s.Edit(id, func(i *sim.Instance) {
		i.StopProtected = fromStop
		i.Protected = fromTermination
	})
	s.doubt(id, "disable_api_stop")
	s.doubt(id, "disable_api_termination")
}

func (s *simulation) doubt(id, setting string) {
	delete(s.drifted, settingOf{id, setting})
	s.inDoubt[settingOf{id, setting}] = true
}

// forget excuses what the provider can no longer know of an instance, once its state is lost.
func (s *simulation) forget(id string) {
	for name, setting := range checkedSettings {
		_, drifted := s.drifted[settingOf{id, name}]
		onlyStateKnew := setting.unlisted || setting.onceDeleted != ""
		if drifted || onlyStateKnew || s.everChanged[settingOf{id, name}] {
			s.doubt(id, name)
		}
	}
	for _, t := range s.targetsOf(id) {
		s.strandedTargets[t] = true
	}
}

// replaceState is for a state that is lost, or restored from a backup.
func (s *simulation) replaceState(file tfcore.StateFile) {
	s.StateFile = file
	for _, i := range s.Live() {
		s.forget(i.ID)
	}
	for key, id := range s.IDs() {
		s.noteTrigger(id, file.State.Strings("replace_triggers")[key])
		s.keyIsGuessed[id] = s.imported[file.State]
	}
}

// beginExcuses runs before an apply. A drifted setting that has since been edited is now in doubt,
// and every difference of an instance to adopt counts as drift.
func (s *simulation) beginExcuses(c *command) {
	for key, id := range c.IDs() {
		written := c.want.written(key)
		for name := range checkedSettings {
			was, drifted := s.drifted[settingOf{id, name}]
			if drifted && was != wanted(written, name) {
				s.doubt(id, name)
			}
		}
		s.doubtPublicAddress(c, key, s.Instance(id))
	}
	for key, id := range c.want.adopt {
		if !s.borrowed(id) {
			continue
		}
		for _, d := range c.want.differences(key, s.Instance(id)) {
			s.drifted[settingOf{id, d.setting}] = d.wanted
		}
	}
}

// doubtPublicAddress is for a stopped member that is now to have one. EC2 does not show whether it gets one as it starts.
func (s *simulation) doubtPublicAddress(c *command, key string, i *sim.Instance) {
	const setting = "associate_public_ip_address"
	asksForOne := func(d difference) bool { return d.setting == setting && d.wanted == "true" }
	if i.Stopped && slices.ContainsFunc(c.want.differences(key, i), asksForOne) {
		s.doubt(i.ID, setting)
	}
}

// endExcuses follows a command. It drops those whose reason has gone, and adds those that the command has given.
func (s *simulation) endExcuses(c *command) {
	maps.DeleteFunc(s.strandedTargets, func(t target, _ bool) bool { return !slices.Contains(s.targetsOf(t.id), t) })
	for _, i := range s.Live() {
		if c.Errors == "killed" && c.touched(i) {
			s.forget(i.ID)
			s.touchedByKilled[i.ID] = true
		}
		if c.leftProtectionOpen(i.ID) {
			s.doubt(i.ID, "disable_api_stop")
			s.doubt(i.ID, "disable_api_termination")
		}
	}
	// If the user now reverts the edit, what the failed apply has already changed looks like drift.
	if c.Errors != "" {
		for _, changed := range s.changedBy(c) {
			s.doubt(changed.instance, changed.setting)
		}
	}
	if c.trouble == groupMissing {
		s.strandInMissingGroup(c)
	}
	if c.Errors != "" || c.Workspace != s.Workspace {
		return
	}
	for key, id := range c.IDs() {
		s.endExcusesOf(c, key, s.Instance(id))
	}
}

// endExcusesOf is for a member after an apply that has succeeded.
func (s *simulation) endExcusesOf(c *command, key string, i *sim.Instance) {
	delete(s.keyIsGuessed, i.ID)
	runsAgain := c.want.state != "stopped" && i.State() == "running" && !s.couldNotKnow(c, i)
	if runsAgain {
		delete(s.mayBeStopped, i.ID)
	}
	if s.changedLately(i.ID, c.started) {
		return
	}
	written := c.want.written(key)
	for name, setting := range checkedSettings {
		if setting.read(i) == wanted(written, name) {
			delete(s.drifted, settingOf{i.ID, name})
			delete(s.inDoubt, settingOf{i.ID, name})
		}
	}
}

// strandInMissingGroup is for a group that a command stopped using while it could not be found. ELB never brings
// a deleted group back, so the provider is right to forget it. The simulator does, with its targets.
func (s *simulation) strandInMissingGroup(c *command) {
	for _, i := range s.Live() {
		for _, t := range s.targetsOf(i.ID) {
			if t.group == Group && !c.want.wantsTarget(t) {
				s.strandedTargets[t] = true
			}
		}
	}
}

// touched reports whether the command launched the instance, or wrote to it or a volume of it.
func (c *command) touched(i *sim.Instance) bool {
	before := c.atStart(i.ID)
	return before == nil || before.Writes != i.Writes
}

// leftProtectionOpen is true if the command changed a protection of the instance, and may have lost the reply.
func (c *command) leftProtectionOpen(id string) bool {
	if !c.noisy || c.Errors == "" {
		return false
	}
	return slices.ContainsFunc(c.calls.Of("ModifyInstanceAttribute"), func(e sim.Entry) bool {
		return e.Names(id) && strings.Contains(e.Params.Encode(), "DisableApi")
	})
}

// adoptedUnsaved is true if the apply that adopted the instance had made its last write, and was killed before
// it saved state. The adoption is complete in the account, so the user who imports the batch gets the instance.
func (s *simulation) adoptedUnsaved(id string) bool {
	return s.touchedByKilled[id] && strings.HasPrefix(s.Instance(id).Tags["throttlesafe:spec"], "v1-")
}
