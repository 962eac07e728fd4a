package faults

import (
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/edits"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file checks that writes of tags and settings touch only what the batch owns and manages.

// ignoredTag is a key that every provider of the simulation has in ignore_tags.
const (
	ignoredTag = "audit"
	ignoreTags = `ignore_tags { keys = ["` + ignoredTag + `"] }` + "\n"
)

// settingActions are the calls that change one of checkedSettings.
var settingActions = []string{
	"ModifyInstanceAttribute", "ModifyInstanceMetadataOptions", "ModifyInstanceCreditSpecification", "ModifyInstanceCpuOptions",
	"MonitorInstances", "UnmonitorInstances", "ModifyVolume",
	"AssociateIamInstanceProfile", "ReplaceIamInstanceProfileAssociation", "DisassociateIamInstanceProfile",
}

// subjects returns the live instances that a call names, directly or through a volume or a profile's association.
func (s *simulation) subjects(call sim.Call) []*sim.Instance {
	return slices.DeleteFunc(s.Live(), func(i *sim.Instance) bool {
		ownVolume := slices.ContainsFunc(i.Volumes, func(v *sim.Volume) bool { return call.Names(v.ID) })
		return !call.Names(i.ID) && !ownVolume && !strings.HasSuffix(call.Params.Get("AssociationId"), i.ID)
	})
}

// recordSettingCall notes a call of settingActions that is about to take effect.
func (s *simulation) recordSettingCall(c *command, call sim.Call) {
	for _, i := range s.subjects(call) {
		s.changedAt[i.ID] = time.Now()
		if call.Action == "ModifyVolume" && call.Params.Has("Size") {
			c.grown = append(c.grown, i)
		}
		if call.Params.Has("UserData.Value") {
			c.rewritten = append(c.rewritten, i)
		}
	}
}

func (s *simulation) checkOnlyOursIsWritten(c *command) {
	for _, call := range c.calls.Of("DeleteTags") {
		if slices.Contains(call.List("Tag.%d.Key"), ignoredTag) {
			s.T.Fatalf("it removed a tag that ignore_tags covers from %v", call.List("ResourceId.%d"))
		}
	}
	for _, call := range c.calls.Of("CreateTags", "DeleteTags", "ModifyVolume") {
		if call.Names(s.theirVolumes...) {
			s.T.Fatalf("%s of a volume that no launch made: %s", call.Action, call.Params.Encode())
		}
	}
}

// checkProfilesAreKept wants no member left between its old profile and its new one, unless AWS refused to give it either.
func (s *simulation) checkProfilesAreKept(c *command) {
	const setting = "iam_instance_profile"
	if c.plan.Action != tfcore.Update || c.noisy {
		return
	}
	for key, id := range c.holders() {
		i := s.Instance(id)
		lost := c.settingsBefore[settingOf{id, setting}] != none && checkedSettings[setting].read(i) == none
		refused := AnyNames(c.refusals.Of("AssociateIamInstanceProfile"), id)
		wantsOne := c.want.written(key)[setting] != "" && !s.keyIsGuessed[id]
		leftWithout := i.Live() && lost && wantsOne
		if leftWithout && !refused {
			s.T.Fatalf("member %s (%s) is left without a profile", key, id)
		}
	}
}

// checkTypeComesBeforeGrowth holds because a new type can be taken back, and a larger volume cannot.
func (s *simulation) checkTypeComesBeforeGrowth(c *command) {
	for _, i := range c.grown {
		key := c.keyOf(i.ID)
		if key == "" || s.keyIsGuessed[i.ID] || c.staleSettings[i.ID] {
			continue
		}
		for _, d := range s.edits(c.want, key, i) {
			if d.setting == "instance_type" && c.want.costOf(d, i) == edits.WeRestart {
				s.T.Fatalf("it grew a volume of member %s (%s) before it had changed its type", key, i.ID)
			}
		}
	}
}

// checkBorrowedDisksDoNotGrow holds because an adoption that fails is undone, and growth cannot be.
func (s *simulation) checkBorrowedDisksDoNotGrow(c *command) {
	for _, i := range c.grown {
		if s.borrowed(i.ID) && !c.batchSucceeded() && !c.mayHaveAdopted() {
			s.T.Fatalf("it grew a volume of %s, which no apply has adopted with success", i.ID)
		}
	}
}

// checkUserDataIsMarkedFirst holds because no listing shows user data, so after a crash only the tag tells that it may have changed.
func (s *simulation) checkUserDataIsMarkedFirst(c *command) {
	for _, i := range c.rewritten {
		Equal(s.T, "the spec tag of "+i.ID+" as its user data was written", i.Tags["throttlesafe:spec"], "changing")
	}
}

// checkPendingTagOutlivesTerraform holds because no state is saved then, and the next create finds the members by that tag.
func (s *simulation) checkPendingTagOutlivesTerraform(c *command) {
	for _, call := range c.calls.Of("DeleteTags") {
		if !c.diedAt.IsZero() && call.At.After(c.diedAt) && call.Names("throttlesafe:pending") {
			s.T.Fatal("it removed the pending tag after Terraform had died")
		}
	}
}

// checkUnsetIsNotManaged compares each member before and after an update, in the settings that no line sets.
func (s *simulation) checkUnsetIsNotManaged(c *command) {
	if c.plan.Action != tfcore.Update || c.rival != nil {
		return
	}
	for key, id := range c.holders() {
		before := c.atStart(id)
		keepsKey := !s.keyIsGuessed[id] && slices.Contains(c.want.keys, key)
		if before == nil || !keepsKey || c.staleSettings[id] {
			continue
		}
		after := s.Instance(id)
		written := c.want.written(key)
		for name, setting := range checkedSettings {
			was := c.settingsBefore[settingOf{id, name}]
			is := setting.read(after)
			_, byHand := s.drifted[settingOf{id, name}]
			undone := is == wanted(written, name) && !byHand
			changed := was != is && was != "" && is != ""
			unmanaged := written[name] == "" && !undone
			if changed && unmanaged && !c.hasSideEffect(name, before, after) {
				s.T.Fatalf("it changed %s of member %s (%s) from %s to %s, though no line sets that", name, key, id, was, is)
			}
		}
	}
}

// readSettings gives the true settings of the instances at this moment.
func readSettings(instances []*sim.Instance) map[settingOf]string {
	values := map[settingOf]string{}
	for _, i := range instances {
		for name, setting := range checkedSettings {
			values[settingOf{i.ID, name}] = setting.read(i)
		}
	}
	return values
}
