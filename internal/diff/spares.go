package diff

import (
	"cmp"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// match says whether a slot would take a spare.
type match func(*fleet.Slot, *fleet.Member) bool

// assignSpares gives keys to spares, best match first.
func (a *assigner) assignSpares() {
	a.holdBackStandIns()
	// What a Delete has handed over comes first. Any other spare may be dead already, and only listed as live.
	a.byOwnKey(func(slot *fleet.Slot, m *fleet.Member) bool { return m.Origin == fleet.Inherited && a.fits(slot, m) })
	guessed := a.record.KeysGuessed
	tagged := func(slot *fleet.Slot, m *fleet.Member) bool { return m.Tags[fleet.TagMember] == slot.Key }
	a.byOwnKey(func(slot *fleet.Slot, m *fleet.Member) bool {
		if guessed {
			return tagged(slot, m)
		}
		return m.Origin == fleet.Launched || a.fits(slot, m) && (m.Tags.Includes(slot.Tags) || tagged(slot, m))
	})
	if len(a.spares) == 0 {
		return
	}
	// An outdated spare may be carrying traffic. It holds an empty key until the roll reaches it.
	standsIn := func(slot *fleet.Slot, m *fleet.Member) bool {
		return (guessed || a.batch.ReplaceOutdated && !a.record.Unfinished) && a.members[slot.Key] == nil && a.permit.MayTerminate(m)
	}
	stays := func(slot *fleet.Slot, m *fleet.Member) bool {
		return a.fits(slot, m) || standsIn(slot, m) && a.misfit(slot, m) == none
	}
	undisturbed := func(slot *fleet.Slot, m *fleet.Member) bool {
		return stays(slot, m) && !anyHas(a.Differences(slot, m), Restart, Refuse)
	}
	a.offer(a.namingSlot, func(slot *fleet.Slot, m *fleet.Member) bool { return a.fits(slot, m) || standsIn(slot, m) })
	fleet.SortByLaunch(a.spares)
	byScript, byTags, x := a.byUserData(), a.byTags(), a.newMatching()
	x.keepGuesses(byTags, a.needing(undisturbed))
	x.extend(byScript.and(byTags), a.needing(undisturbed))
	x.extend(byScript, a.needing(a.fits))
	x.extend(byScript, a.needing(undisturbed))
	x.keepGuesses(byTags, a.needing(stays))
	x.extend(byTags, a.needing(stays))
	x.extend(allTogether(), a.needing(stays))
	x.settle(byTags, a.give)
	if !guessed {
		a.byOwnKey(standsIn)
	}
	x.keepGuesses(byTags, a.needing(standsIn))
	x.extend(byTags, a.needing(standsIn))
	x.extend(allTogether(), a.needing(standsIn))
	x.settle(byTags, a.give)

	// A Create may find orphans that its plan did not show. It may not terminate those, but
	// it may terminate what it has launched in their place.
	if a.record.Unfinished {
		x.extend(byScript, func(slot *fleet.Slot, m *fleet.Member) bool {
			member := a.members[slot.Key]
			return member != nil && member.Origin == fleet.Launched && !slot.Pinned() && a.mayServe(m) && !a.permit.MayTerminate(m) && a.batch.MayChange(m) && a.fits(slot, m)
		})
		x.settle(byTags, func(slot *fleet.Slot, m *fleet.Member) {
			launched := a.members[slot.Key]
			a.remove(launched, "", Surplus)
			a.assignments = append(a.assignments, assignment{launched, fleet.Spare, "", ""})
			delete(a.members, slot.Key)
			a.give(slot, m)
		})
	}
}

// holdBackStandIns keeps from other keys each successor that still serves in place of its own member.
func (a *assigner) holdBackStandIns() {
	a.spares = slices.DeleteFunc(a.spares, func(m *fleet.Member) bool {
		needed := standsInFor(a.batch, m, a.members[m.Key()])
		if needed {
			a.leave(m)
		}
		return needed
	})
}

// needing narrows a match to the slots that lack a member, or a successor for an outdated one.
func (a *assigner) needing(accepts match) match {
	return func(slot *fleet.Slot, m *fleet.Member) bool {
		if !a.permit.MayFill(slot.Key) || a.adopting(slot) {
			return false
		}
		member := a.members[slot.Key]
		return (member == nil || a.successors[slot.Key] == nil && !slot.Pinned() && a.mayServe(m) && a.toReplace(slot, member) != none) && accepts(slot, m)
	}
}

// mayServe is false of an instance that did not become ready, or that an earlier run left stopped and nothing will start.
func (a *assigner) mayServe(m *fleet.Member) bool {
	return !m.GivenUp && (!m.Off() || a.batch.State != "" || m.Origin == fleet.Launched)
}

// neediestFirst puts empty slots before replacements, and choosy slots before those that take anything.
func (a *assigner) neediestFirst() []*fleet.Slot {
	rank := func(slot *fleet.Slot) int {
		if a.members[slot.Key] != nil {
			return fleet.MaxMembers
		}
		return len(slot.Subnets) + len(slot.Types) - len(slot.Tags)
	}
	return slices.SortedStableFunc(slices.Values(a.batch.Slots), func(x, y *fleet.Slot) int { return cmp.Compare(rank(x), rank(y)) })
}

// byOwnKey offers each spare to the slot that it was meant for.
func (a *assigner) byOwnKey(accepts match) {
	a.offer(func(m *fleet.Member) *fleet.Slot { return a.batch.Slot(m.Key()) }, accepts)
}

// namingSlot returns the slot that names the instance's interface, its address or a volume of it, or nil.
func (a *assigner) namingSlot(m *fleet.Member) *fleet.Slot {
	slot := cmp.Or(a.batch.Naming(m.Interface.ID), a.batch.Naming(m.PrivateIP))
	for _, v := range m.Volumes {
		if v.Device != fleet.RootDevice {
			slot = cmp.Or(slot, a.batch.Naming(v.ID))
		}
	}
	return slot
}

func (a *assigner) offer(to func(*fleet.Member) *fleet.Slot, accepts match) {
	accepts = a.needing(accepts)
	a.spares = slices.DeleteFunc(a.spares, func(m *fleet.Member) bool {
		slot := to(m)
		if slot == nil || !accepts(slot, m) {
			return false
		}
		a.give(slot, m)
		return true
	})
}

// byUserData spares a batch with a script for each member the comparison of each with each.
func (a *assigner) byUserData() grouping {
	digests := map[string]string{}
	for hash, spec := range a.record.Specs {
		digests[hash] = spec.Settings[fleet.UserDataSetting]
	}
	for _, slot := range a.batch.Slots {
		if !a.record.Specs[slot.SpecHash].Configured {
			digests[slot.SpecHash] = slot.Spec.Settings()[fleet.UserDataSetting]
		}
	}
	return grouping{func(slot *fleet.Slot) string { return digests[slot.SpecHash] }, func(m *fleet.Member) string { return digests[m.SpecHash] }}
}

// byTags groups by the tags in which slots differ, those of the root volume too.
func (a *assigner) byTags() grouping {
	own, onVolumes := fleet.Tags{}, fleet.Tags{}
	for _, slot := range a.batch.Slots {
		maps.Copy(own, slot.Tags)
		maps.Copy(onVolumes, slot.VolumeTags)
	}
	return grouping{func(slot *fleet.Slot) string {
		return a.batch.Tags.With(slot.Tags).Only(own).Signature() + a.batch.VolumeTags.With(slot.VolumeTags).Only(onVolumes).Signature()
	}, func(m *fleet.Member) string {
		return m.Tags.Only(own).Signature() + cmp.Or(m.VolumeAt(fleet.RootDevice), &fleet.Volume{}).Tags.Only(onVolumes).Signature()
	}}
}
