package faults

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// This file checks what a plan shows against the configuration, and against what its apply did.

// plannedCount reads one count of disruptions.
func (c *command) plannedCount(key string) (n int, known bool) {
	count := c.plan.Planned.Value.GetAttr("disruptions").AsValueMap()[key]
	if !count.IsKnown() || count.IsNull() {
		return 0, count.IsKnown()
	}
	whole, _ := count.AsBigFloat().Int64() // counts are whole
	return int(whole), true
}

func (c *command) detachedFrom() (ids []string) {
	for _, call := range c.calls.Of("DetachVolume") {
		ids = append(ids, call.Params.Get("InstanceId"))
	}
	return ids
}

// erased returns those of the instances that had instance store as the command stopped them.
func (c *command) erased(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return findInstance(c.stopped, id).Type != typeWithLocalDisks })
}

func idsOf(instances []*sim.Instance) (ids []string) {
	for _, i := range instances {
		ids = append(ids, i.ID)
	}
	return ids
}

// disrupted counts the instances that the update found, leaving out what it launched and what another object's Delete took.
func (s *simulation) disrupted(c *command, ids []string) int {
	return len(slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool {
		i := s.Instance(id)
		return s.launchedBy[i.Token] == c || s.mayDestroy(c, i)
	}))
}

func (s *simulation) checkDisruptions(c *command) {
	if c.plan.Action != tfcore.Update || c.plan.Errors != "" {
		return
	}
	terminated := idsOf(c.terminated)
	survivors := func(ids []string) []string {
		return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(terminated, id) })
	}
	s.checkCount(c, "terminate", s.disrupted(c, terminated), 0)
	s.checkCount(c, "detach", s.disrupted(c, survivors(c.detachedFrom())), 0)

	stopped := survivors(idsOf(c.stopped))
	wereToGo := s.wereToGo(c, stopped)
	s.checkCount(c, "stop", s.disrupted(c, stopped), s.disrupted(c, wereToGo))
	s.checkCount(c, "erase", s.disrupted(c, c.erased(stopped)), s.disrupted(c, c.erased(wereToGo)))
}

// checkCount compares one count of disruptions with the number of instances that the update did that to.
func (s *simulation) checkCount(c *command, key string, done, excused int) {
	planned, known := c.plannedCount(key)
	switch {
	case !known:
		Equal(s.T, "the plan says why "+key+" is unknown", containsAny(c.plan.Warnings, " may ", "was not checked"), true)
	case s.wasUndisturbed(c):
		Equal(s.T, "instances that it did "+key+", against disruptions", done, planned)
	default:
		AtMost(s.T, "instances that it did "+key+", against disruptions", done-excused, planned)
	}
}

// checkOnlyShownTagsGo is for someone else's tags on a member, or on an instance to adopt.
func (s *simulation) checkOnlyShownTagsGo(c *command) {
	for _, call := range c.calls.Of("DeleteTags") {
		keys := call.List("Tag.%d.Key")
		for _, i := range c.atApply {
			atPlan := c.atStart(i.ID)
			isMember := c.plan.Action == tfcore.Update && c.keyOf(i.ID) != ""
			managed := isMember || s.borrowed(i.ID)
			if atPlan == nil || !managed {
				continue
			}
			// A listing that lags may have the apply remove a tag that is gone already.
			if call.Names(i.ID) && slices.Contains(keys, theirTag) && i.Tags[theirTag] != "" {
				s.checkTagWasShown(c, i.ID, theirTag, atPlan.Tags)
			}
			root := i.Volumes[0]
			if call.Names(root.ID) && slices.Contains(keys, theirVolumeTag) && root.Tags[theirVolumeTag] != "" {
				s.checkTagWasShown(c, i.ID, theirVolumeTag, atPlan.Volumes[0].Tags)
			}
		}
	}
}

func (s *simulation) checkTagWasShown(c *command, id, key string, tagsAtPlan map[string]string) {
	if tagsAtPlan[key] == "" {
		s.T.Fatalf("it removed the tag %s of %s, which came after its plan", key, id)
	}
	inDiff := c.plan.Refreshed.Strings("tags_all")[key] != ""
	named := inDiff || strings.Contains(c.plan.Warnings, strconv.Quote(key))
	if !named && !s.tagsWereOpen(c, id) {
		s.T.Fatalf("it removed the tag %s of %s, which its plan did not show", key, id)
	}
}

func (s *simulation) checkOnlyShownVolumesGo(c *command) {
	for _, call := range c.calls.Of("DetachVolume") {
		i := c.atStart(call.Params.Get("InstanceId"))
		volume := call.Params.Get("VolumeId")
		if i != nil && namedVolumeOf(i) != volume && !c.staleVolumes[i.ID] {
			s.T.Fatalf("it detached %s from %s, which got it after the plan", volume, i.ID)
		}
	}
}

// checkFixedOutputsAreKnown runs once the plan is made. Terraform replaces what depends on an output that turns unknown.
func (s *simulation) checkFixedOutputsAreKnown(c *command) {
	fixing := []string{"members", "instance_count", "adopt_instance_ids", "availability_zone", "subnet_id", "subnet_ids"}
	open := slices.ContainsFunc(c.want.unknown, func(name string) bool { return slices.Contains(fixing, name) })
	if c.plan.Action != tfcore.Update || c.plan.Errors != "" || open {
		return
	}
	for _, key := range c.want.keys {
		id := c.holders()[key]
		if c.want.adopt[key] != "" || !s.holdsKeyForCertain(id) {
			continue
		}
		for output, fixed := range c.want.fixedOutputs(key, c.atStart(id)) {
			Equal(s.T, "the planned "+output+" of "+key, c.plan.Planned.Strings(output)[key], fixed)
		}
	}
}

// fixedOutputs returns the values that the key has whether its member stays or not. The member is nil if there is none.
func (c config) fixedOutputs(key string, i *sim.Instance) map[string]string {
	written := c.written(key)
	fixed := map[string]string{"private_ips": written["private_ip"], "availability_zones": written["availability_zone"]}
	if i != nil {
		has := map[string]string{"private_ips": i.Address(), "availability_zones": i.Zone()}
		maps.DeleteFunc(fixed, func(output, value string) bool { return value != has[output] })
		if i.Interface != "" && written["network_interface_id"] == i.Interface {
			fixed = has
		}
		if written["subnet_id"] == i.Subnet {
			fixed["availability_zones"] = i.Zone()
		}
	}
	maps.DeleteFunc(fixed, func(_, value string) bool { return value == "" })
	return fixed
}
