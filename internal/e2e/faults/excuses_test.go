package faults

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file has all that the checker lets pass.

// excuses is those that last from one command to the next. Each entry covers one instance, and is dropped once its reason has gone.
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
		onlyStateKnew := setting.unlisted || setting.onceDeleted != "" || name == "ipv6_address_count" // which may be the subnet's doing
		if drifted || onlyStateKnew || s.everChanged[settingOf{id, name}] {
			s.doubt(id, name)
		}
	}
	s.doubt(id, "tags")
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

// adoptedUnsaved is true if the apply that adopted the instance had made its last write, and was killed before
// it saved state. The adoption is complete in the account, so the user who imports the batch gets the instance.
func (s *simulation) adoptedUnsaved(id string) bool {
	return s.touchedByKilled[id] && strings.HasPrefix(s.Instance(id).Tags["throttlesafe:spec"], "v1-")
}

// The rest of this file excuses by a rule, and keeps no record.

// uncountable is by how many instances a roll may miss its floors.
func (s *simulation) uncountable(c *command) (n int) {
	for _, i := range s.Instances() {
		justChanged := i.StateAt(time.Now().Add(-s.lag-time.Second)) != i.State()
		justLaunched := time.Since(i.LaunchedAt()) < max(s.lag, s.flicker)
		if justChanged || justLaunched {
			n++ // no listing need show it as it is
		}
	}
	for key, id := range c.holders() {
		if s.keyIsGuessed[id] && !slices.Contains(c.want.keys, key) {
			n++ // it may yet get a key that is wanted
		}
	}
	if c.exchanges {
		n++ // two members that exchange volumes must both go down, or each would wait for the other
	}
	return n
}

// wentByItself is true of an instance that the update has not taken down, or that had gone bad without its help.
func (b *rollBounds) wentByItself(id string) bool {
	c := b.command
	tookDown := AnyNames(c.calls.Of("DeregisterTargets", "StopInstances", "TerminateInstances", "DetachVolume"), id)
	return !tookDown || c.falls.has(id)
}

// joinedSince is true of an instance of a finished batch that the user has since imported, or offered for adoption.
func (s *simulation) joinedSince(c *command, i *sim.Instance) bool {
	return c.keyOf(i.ID) != "" && s.keyIsGuessed[i.ID] || slices.Contains(s.offered, i.ID)
}

// mayBeTakenOver is true of a rival's launch whose tags have changed since.
func mayBeTakenOver(i *sim.Instance) bool {
	return !i.ChangedAt().Equal(i.LaunchedAt())
}

// hadBegunWith is true of a member that the roll had drained, and put back as it stopped. A retry may finish that wave.
func (c *command) hadBegunWith(id string) bool { return AnyNames(c.calls.Of("DeregisterTargets"), id) }

// planSawSettings is false of a member whose settings changed too late for the plan's reads, or after them.
func (s *simulation) planSawSettings(c *command, id string) bool {
	before := c.atStart(id)
	seen := before == nil || s.isListed(before, c.started) && !c.staleSettings[id]
	return seen && c.reachedProvider() && !c.meddledWith[id]
}

// wereToGo returns those of the stopped members that the plan counts only as terminated.
// Under instance_state = "stopped" such a member is stopped first, and a failure may leave it so.
func (s *simulation) wereToGo(c *command, stopped []string) []string {
	planned := SortedValues(c.plan.Planned.Strings("instance_ids"))
	return slices.DeleteFunc(slices.Clone(stopped), func(id string) bool {
		return c.want.state != "stopped" || slices.Contains(planned, id) || !s.mayTerminate(c, s.Instance(id))
	})
}

// tagsWereOpen is true if the plan had unknown values, or said that it had not looked at the instance to adopt.
func (s *simulation) tagsWereOpen(c *command, id string) bool {
	return len(c.want.unknown) > 0 || s.borrowed(id) && containsAny(c.plan.Warnings, "may adopt", "were not compared")
}

// noteStaleReads finds the instances whose former settings or volumes the command may still read.
func (s *simulation) noteStaleReads(c *command) {
	c.staleSettings = map[string]bool{}
	for id := range s.changedAt {
		c.staleSettings[id] = s.changedLately(id, c.started)
	}
	c.staleVolumes = map[string]bool{}
	for id := range s.volumeMovedAt {
		c.staleVolumes[id] = s.volumeMovedLately(id, c.started)
	}
}

// isListed is true if every listing from the given time on shows the instance as it was then.
func (s *simulation) isListed(i *sim.Instance, from time.Time) bool {
	return i.ChangedAt().Add(s.lag).Before(from) && s.stateIsListed(i, from)
}

// stateIsListed is isListed for the instance's state alone: its tags may still lag.
func (s *simulation) stateIsListed(i *sim.Instance, from time.Time) bool {
	return i.LaunchedAt().Add(max(s.lag, s.flicker)).Before(from) && i.StateAt(from.Add(-s.lag)) == i.StateAt(from)
}

// poweredOffIn is true of a member that stopped by itself, as the command has said.
func (s *simulation) poweredOffIn(c *command, i *sim.Instance) bool {
	return i.Stopped && strings.Contains(c.Warnings, "did not keep running")
}

// couldNotKnow is true if the instance's state changed too late for the command's listings to be sure to show it.
func (s *simulation) couldNotKnow(c *command, i *sim.Instance) bool {
	last := c.started
	if listings := c.calls.Of("DescribeInstances"); len(listings) > 0 {
		last = listings[len(listings)-1].At
	}
	changedTooLate := !s.stateIsListed(i, last) || i.StateAt(last) != i.State()
	neverLookedAgain := c.trouble == stalePlan && !c.reachedProvider()
	return c.rival != nil || changedTooLate || neverLookedAgain || s.fellAfterCreate(c, i.ID)
}

// fewestAfterSuccess is min_instance_count. Without that, only members lost since the plan may be missing, and not all.
func (s *simulation) fewestAfterSuccess(c *command) int {
	if least, err := strconv.Atoi(c.want.least); err == nil {
		return least
	}
	lost := 0
	for _, id := range c.plan.Refreshed.Strings("instance_ids") {
		i := s.Instance(id)
		endedByCommand := i.EndedByAPI && c.rival == nil && includes(c.terminated, id)
		if !i.Live() && !endedByCommand {
			lost++
		}
	}
	for _, f := range c.falls.sofar() {
		if !s.Instance(f.id).Live() && s.fellAfterCreate(c, f.id) {
			lost++
		}
	}
	return max(len(c.want.keys)-lost, min(len(c.want.keys), 1))
}

// hadToReport is true if the command must have known of the instance, and what it said does not cover it.
func (s *simulation) hadToReport(c *command, i *sim.Instance, said string) bool {
	namesBatchOf := func(i *sim.Instance) bool { return i.Tags[TagID] != "" && strings.Contains(said, i.Tags[TagID]) }
	before := c.atStart(i.ID)
	switch {
	case namesBatchOf(i):
		return false
	case before == nil: // launched during the command
		return !strings.Contains(said, "unanswered")
	case !s.isListed(before, c.started) || namesBatchOf(before):
		return false
	}
	droppedFromState := inState(c.prior, i.ID) && c.prior.State.String("name") == s.nameOf(i) && !c.cutShort
	listedItsName := !c.noisy && s.nameOf(i) == c.want.name && len(c.want.keys)+len(c.prior.Objects()) > 0
	return droppedFromState || listedItsName
}

// wasUndisturbed is true of a success that met no trouble, and whose plan saw every instance as it was.
func (s *simulation) wasUndisturbed(c *command) bool {
	unsettled := slices.ContainsFunc(c.before, func(i *sim.Instance) bool {
		lately := c.staleSettings[i.ID] || c.staleVolumes[i.ID] || !s.isListed(i, c.started)
		return lately || i.StateAt(c.started) == "pending"
	})
	goneButListed := slices.ContainsFunc(SortedValues(c.plan.Refreshed.Strings("instance_ids")), func(id string) bool {
		return c.atStart(id) == nil && !s.stateIsListed(s.Instance(id), c.started)
	})
	return c.Errors == "" && c.conditions == noFaults && !unsettled && !goneButListed
}

// mayRemain reports whether an apply may succeed, and leave the difference.
func (s *simulation) mayRemain(want config, i *sim.Instance, d difference) bool {
	cost := want.costOf(d, i)
	// A member keeps an interface whose line is deleted, and a launch gives a public address only to one that it makes.
	keptItsInterface := d.setting == "associate_public_ip_address" && i.Interface != ""
	if cost == edits.WeKeep || keptItsInterface {
		return true
	}
	if !s.hasDrifted(i.ID, d) && !s.isInDoubt(i.ID, d) {
		return false
	}
	switch {
	case d.deleted:
		return true
	case d.setting == "instance_type":
		return false
	case strings.HasPrefix(d.setting, "disable_api_") && d.wanted == "true":
		return false // every refresh reads it
	case d.setting == "user_data":
		return slices.Contains(s.offered, i.ID) // that of an adopted instance is taken on trust
	case d.argument() == "ebs_block_device" && s.hasTheirDataDisk(i):
		return true
	case d.isOfSize() && (s.borrowed(i.ID) || want.updateInPlace == off):
		return true // growth cannot be undone
	}
	return cost != edits.WeUpdate || checkedSettings[d.setting].unlisted
}

func (s *simulation) hasTheirDataDisk(i *sim.Instance) bool {
	return dataDisk(i) != nil && slices.Contains(s.theirVolumes, dataDisk(i).ID)
}

// hasSideEffect is true of a setting that something else in the configuration may change.
func (c *command) hasSideEffect(setting string, before, after *sim.Instance) bool {
	switch setting {
	case "disable_api_termination", "disable_api_stop":
		return c.want.force
	case "cpu_options.core_count", "cpu_options.threads_per_core":
		return before.Type != after.Type // EC2 resets them
	case "root_block_device.iops", "root_block_device.throughput":
		return c.want.rootType != "" // a new volume type resets them
	}
	return false
}

// isSilentAdoptee is true of a running instance that was offered without the ready tag. Nothing is awaited of one that the update has not started.
func (s *simulation) isSilentAdoptee(c *command, i *sim.Instance) bool {
	silent := i.State() == "running" && i.Tags[readyKey] == ""
	return silent && slices.Contains(s.offered, i.ID) && !AnyNames(c.calls.Of("StartInstances"), i.ID)
}

// tookOver is true of a rival's launch that the create has made a member, or has named as one more than it needs.
func (c *command) tookOver(i *sim.Instance) bool {
	return hasMember(c.State, i.ID) || strings.Contains(c.Warnings, "more than it needs") && strings.Contains(c.Warnings, i.ID)
}

// fellAfterCreate is true of a member that no listing showed to be bad until its create had begun to remove the pending tag.
func (s *simulation) fellAfterCreate(c *command, id string) bool {
	return slices.ContainsFunc(c.falls.sofar(), func(f *fall) bool {
		return f.id == id && slices.ContainsFunc(c.calls.Of("DeleteTags"), func(e sim.Entry) bool {
			return e.Names("throttlesafe:pending") && e.At.Before(f.at.Add(s.lag+time.Second))
		})
	})
}

// mayKeepName is true if only a lost state knew that the Name tag is the batch's, and other people's tags are to stay.
func (s *simulation) mayKeepName(id string) bool {
	return s.inDoubt[settingOf{id, "tags"}] && (s.want.keepsOtherTags || s.want.has(withTemplate))
}

// mayHaveAdopted is true if the apply was cut short, perhaps after it had begun to make its adoptions final.
func (c *command) mayHaveAdopted() bool { return c.cutShort }
