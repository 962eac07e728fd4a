package diff

import (
	"cmp"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// match says whether a slot would take a spare.
type match func(*fleet.Slot, *fleet.Member) bool

// assignSpares gives keys to spares. The strongest claims are met first, and each step sees only
// the spares and slots that the steps before it have left:
//
//  1. a spare that was meant for a key gets that key;
//  2. a spare gets the key that names its address, its interface or a volume of it;
//  3. as many as can be get a key under which they need not be replaced;
//  4. outdated spares fill the keys that are still empty, until the roll replaces them;
//  5. in a Create, orphans that are left take the keys of its own launches.
func (a *assigner) assignSpares() {
	a.holdBackStandIns()
	a.offerOwnKey(a.inheritedAndFits)
	a.offerOwnKey(a.meantFor)
	if len(a.spares) == 0 {
		return
	}
	a.offer(a.namingSlot, func(slot *fleet.Slot, m *fleet.Member) bool {
		return a.fits(slot, m) || a.mayFillOutdated(slot, m)
	})

	fleet.SortByLaunch(a.spares)
	x := a.newMatching()
	x.matchThoseThatStay()
	x.matchOutdated()
	if a.record.Unfinished {
		x.matchOrphans()
	}
}

// matchThoseThatStay asks for less at each pass, and a later pass never takes a key from a spare.
// A slot looks only within its group, which saves comparing every spare with every slot.
func (x *matching) matchThoseThatStay() {
	undisturbed := x.ifNeeded(x.staysUndisturbed)
	x.keepGuesses(undisturbed)
	for _, pass := range []struct {
		within  grouping
		accepts match
	}{
		{bySpec().and(x.byTags), undisturbed},     // launched as the slot would launch it
		{x.byUserData.and(x.byTags), undisturbed}, // needs no stop and no new tags
		{x.byUserData, x.ifNeeded(x.fits)},        // needs only new tags
		{x.byUserData, undisturbed},               // needs no stop
	} {
		x.extend(pass.within, pass.accepts)
	}
	x.matchTagsFirst(x.ifNeeded(x.stays))
}

func (x *matching) matchOutdated() {
	if !x.record.KeysGuessed {
		x.offerOwnKey(x.mayFillOutdated)
	}
	x.matchTagsFirst(x.ifNeeded(x.mayFillOutdated))
}

// matchTagsFirst pairs spares with slots whose tags they have, then with any, and gives out the keys.
func (x *matching) matchTagsFirst(accepts match) {
	x.keepGuesses(accepts)
	x.extend(x.byTags, accepts)
	x.extend(allTogether(), accepts)
	x.settle(x.give)
}

// matchOrphans is for a Create that finds orphans which its plan did not show. It may not
// terminate those, so to end with the right number it terminates launches of its own instead.
func (x *matching) matchOrphans() {
	x.extend(x.byUserData, x.mayDisplaceLaunch)
	x.settle(func(slot *fleet.Slot, orphan *fleet.Member) {
		x.makeSurplus(x.members[slot.Key], "")
		delete(x.members, slot.Key)
		x.give(slot, orphan)
	})
}

func (a *assigner) mayDisplaceLaunch(slot *fleet.Slot, orphan *fleet.Member) bool {
	member := a.members[slot.Key]
	if member == nil || member.Origin != fleet.Launched || slot.Pinned() {
		return false
	}
	usable := a.mayServe(orphan) && a.batch.MayChange(orphan)
	return usable && !a.permit.MayTerminate(orphan) && a.fits(slot, orphan)
}

// inheritedAndFits picks out what a Delete has just handed over. Any other spare may be dead, and only listed as live.
func (a *assigner) inheritedAndFits(slot *fleet.Slot, m *fleet.Member) bool {
	return m.Origin == fleet.Inherited && a.fits(slot, m)
}

// meantFor reports whether there is proof that the spare was launched or tagged for the slot.
func (a *assigner) meantFor(slot *fleet.Slot, m *fleet.Member) bool {
	hasKeyTag := m.Tags[fleet.TagMember] == slot.Key
	switch {
	case a.record.KeysGuessed:
		return hasKeyTag
	case m.Origin == fleet.Launched:
		return true
	}
	return a.fits(slot, m) && (hasKeyTag || m.Tags.Includes(slot.Tags))
}

// mayFillOutdated reports whether the spare may have an empty key even if it is outdated.
// It may be carrying traffic, so it is better replaced by the roll than terminated at once.
func (a *assigner) mayFillOutdated(slot *fleet.Slot, m *fleet.Member) bool {
	rolls := a.batch.ReplaceOutdated && !a.record.Unfinished
	if !rolls && !a.record.KeysGuessed {
		return false
	}
	return a.members[slot.Key] == nil && a.permit.MayTerminate(m)
}

// stays reports whether the spare could have the slot's key without being replaced.
func (a *assigner) stays(slot *fleet.Slot, m *fleet.Member) bool {
	return a.fits(slot, m) || a.mayFillOutdated(slot, m) && a.misfit(slot, m) == none
}

// staysUndisturbed is stays, with no stop and no edit that fails the plan.
func (a *assigner) staysUndisturbed(slot *fleet.Slot, m *fleet.Member) bool {
	return a.stays(slot, m) && !anyHas(a.Differences(slot, m), Restart, Refuse)
}

// holdBackStandIns keeps from other keys each successor that still serves in place of its own member.
func (a *assigner) holdBackStandIns() {
	a.spares = slices.DeleteFunc(a.spares, func(m *fleet.Member) bool {
		needed := a.standsInFor(m, a.members[m.Key()])
		if needed {
			a.leave(m)
		}
		return needed
	})
}

// ifNeeded narrows a match to the slots that need an instance.
func (a *assigner) ifNeeded(accepts match) match {
	return func(slot *fleet.Slot, m *fleet.Member) bool { return a.needs(slot, m) && accepts(slot, m) }
}

// needs reports whether the slot has a use for the spare: as its member, or as the successor of an outdated one.
func (a *assigner) needs(slot *fleet.Slot, spare *fleet.Member) bool {
	if !a.permit.MayFill(slot.Key) || a.adopting(slot) {
		return false
	}
	member := a.members[slot.Key]
	if member == nil {
		return true
	}
	if a.successors[slot.Key] != nil || slot.Pinned() {
		return false
	}
	return a.mayServe(spare) && a.permit.MayTerminate(member) && a.outdated(slot, member) != none
}

// mayServe is false of an instance that did not become ready, or that an earlier run left stopped and nothing will start.
func (a *assigner) mayServe(m *fleet.Member) bool {
	leftStopped := m.Off() && a.batch.State == "" && m.Origin != fleet.Launched
	return !m.GivenUp && !leftStopped
}

// neediestFirst puts empty slots before replacements, and slots that few spares would suit before those that take any.
func (a *assigner) neediestFirst() []*fleet.Slot {
	rank := func(slot *fleet.Slot) int {
		if a.members[slot.Key] != nil {
			return fleet.MaxMembers
		}
		return len(slot.Subnets) + len(slot.Types) - len(slot.Tags)
	}
	return slices.SortedStableFunc(slices.Values(a.batch.Slots), func(x, y *fleet.Slot) int { return cmp.Compare(rank(x), rank(y)) })
}

// offerOwnKey offers each spare to the slot of the key that it carries.
func (a *assigner) offerOwnKey(accepts match) {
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

// offer gives each spare to the one slot that slotFor picks, if that slot needs and accepts it.
func (a *assigner) offer(slotFor func(*fleet.Member) *fleet.Slot, accepts match) {
	accepts = a.ifNeeded(accepts)
	a.spares = slices.DeleteFunc(a.spares, func(m *fleet.Member) bool {
		slot := slotFor(m)
		if slot == nil || !accepts(slot, m) {
			return false
		}
		a.give(slot, m)
		return true
	})
}
