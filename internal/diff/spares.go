package diff

import (
	"cmp"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// match says whether a slot would take a spare.
type match func(*fleet.Slot, *fleet.Member) bool

// assignSpares gives keys to spares, best match first. Each pass is linear in slots and spares.
func (a *assigner) assignSpares() {
	// What a Delete has handed over comes first. Any other spare may be dead already, and only listed as live.
	a.byOwnKey(func(slot *fleet.Slot, m *fleet.Member) bool { return m.Origin == fleet.Inherited && a.fits(slot, m) })
	a.byOwnKey(func(slot *fleet.Slot, m *fleet.Member) bool {
		tagged := m.Tags[fleet.TagMember] == slot.Key
		return m.Origin == fleet.Launched || a.fits(slot, m) && (m.Tags.Includes(slot.Tags) || tagged) || a.record.Imported && tagged
	})
	if len(a.spares) == 0 {
		return
	}
	fleet.SortByLaunch(a.spares)
	slots := a.neediestFirst()
	a.byGroup(slots, a.sameSpecAndTags(), a.needing(a.fits), a.give)
	a.byGroup(slots, a.sameSpec(), a.needing(a.fits), a.give)

	// An outdated spare may be carrying traffic. It holds an empty key until the roll reaches it.
	if a.record.Imported || a.batch.ReplaceOutdated && !a.record.Unfinished {
		standsIn := func(slot *fleet.Slot, m *fleet.Member) bool {
			return a.members[slot.Key] == nil && a.permit.MayTerminate(m)
		}
		a.byOwnKey(standsIn)
		a.byGroup(slots, oneGroup(), a.needing(standsIn), a.give)
	}

	// A Create may find orphans that its plan did not show. It may not terminate those, but
	// it may terminate what it has launched in their place.
	if a.record.Unfinished {
		a.byGroup(slots, a.sameSpec(), func(slot *fleet.Slot, m *fleet.Member) bool {
			member := a.members[slot.Key]
			return member != nil && member.Origin == fleet.Launched && a.fits(slot, m) && a.mayServe(m) && !a.permit.MayTerminate(m) && a.batch.MayChange(m)
		}, func(slot *fleet.Slot, m *fleet.Member) {
			launched := a.members[slot.Key]
			a.leaving = append(a.leaving, Termination{launched, "", Surplus})
			a.assignments = append(a.assignments, Assignment{launched, fleet.Spare, "", ""})
			delete(a.members, slot.Key)
			a.give(slot, m)
		})
	}
}

// needing narrows a match to the slots that lack a member, or a successor for an outdated one.
func (a *assigner) needing(accepts match) match {
	return func(slot *fleet.Slot, m *fleet.Member) bool {
		if !a.permit.MayFill(slot.Key) || a.adopting(slot) {
			return false
		}
		member := a.members[slot.Key]
		return (member == nil || a.successors[slot.Key] == nil && a.mayServe(m) && a.toReplace(slot, member) != none) && accepts(slot, m)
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
	accepts = a.needing(accepts)
	a.spares = slices.DeleteFunc(a.spares, func(m *fleet.Member) bool {
		slot := a.batch.Slot(m.Key())
		if slot == nil || !accepts(slot, m) {
			return false
		}
		a.give(slot, m)
		return true
	})
}

// grouping sorts slots and spares into groups, so that a slot need look only at its own.
type grouping struct {
	ofSlot  func(*fleet.Slot) string
	ofSpare func(*fleet.Member) string
}

func oneGroup() grouping {
	return grouping{func(*fleet.Slot) string { return "" }, func(*fleet.Member) string { return "" }}
}

func (a *assigner) sameSpec() grouping {
	return grouping{func(slot *fleet.Slot) string { return slot.SpecHash }, a.hashOf}
}

// sameSpecAndTags also compares the tags in which slots differ.
func (a *assigner) sameSpecAndTags() grouping {
	varying := map[string]bool{}
	for _, slot := range a.batch.Slots {
		for key := range slot.Tags {
			varying[key] = true
		}
	}
	group := func(spec string, tags fleet.Tags) string {
		telling := fleet.Tags{}
		for key, value := range tags {
			if varying[key] {
				telling[key] = value
			}
		}
		return spec + telling.Signature()
	}
	return grouping{
		func(slot *fleet.Slot) string { return group(slot.SpecHash, a.batch.Tags.With(slot.Tags)) },
		func(m *fleet.Member) string { return group(a.hashOf(m), m.Tags) },
	}
}

// byGroup offers each slot the first spare of its group that it accepts. Spares that no match
// can tell apart share a queue, so that only the head of each of a few queues is tried.
func (a *assigner) byGroup(slots []*fleet.Slot, by grouping, accepts match, give func(*fleet.Slot, *fleet.Member)) {
	if len(a.spares) == 0 {
		return
	}
	type kind struct {
		group                       string
		pool                        fleet.Pool
		serves, terminable, settled bool
	}
	queues, kinds := map[kind][]int{}, map[string][]kind{}
	for n, m := range a.spares {
		k := kind{by.ofSpare(m), fleet.Pool{Subnet: m.Subnet, Type: m.Type}, a.mayServe(m), a.permit.MayTerminate(m), a.batch.MayChange(m)}
		if queues[k] == nil {
			kinds[k.group] = append(kinds[k.group], k)
		}
		queues[k] = append(queues[k], n)
	}
	taken := map[*fleet.Member]bool{}
	for _, slot := range slots {
		var best *kind
		for _, k := range kinds[by.ofSlot(slot)] {
			if queue := queues[k]; len(queue) > 0 && accepts(slot, a.spares[queue[0]]) && (best == nil || queue[0] < queues[*best][0]) {
				best = &k
			}
		}
		if best != nil {
			m := a.spares[queues[*best][0]]
			queues[*best], taken[m] = queues[*best][1:], true
			give(slot, m)
		}
	}
	a.spares = slices.DeleteFunc(a.spares, func(m *fleet.Member) bool { return taken[m] })
}
