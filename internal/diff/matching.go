package diff

import (
	"fmt"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// grouping sorts slots and spares into groups, so that a slot need look only at its own.
type grouping struct {
	ofSlot  func(*fleet.Slot) string
	ofSpare func(*fleet.Member) string
}

func allTogether() grouping {
	return grouping{func(*fleet.Slot) string { return "" }, func(*fleet.Member) string { return "" }}
}

func (g grouping) and(other grouping) grouping {
	return grouping{
		func(slot *fleet.Slot) string { return g.ofSlot(slot) + other.ofSlot(slot) },
		func(m *fleet.Member) string { return g.ofSpare(m) + other.ofSpare(m) },
	}
}

// matching pairs as many slots with spares as can be. Say slot A takes subnet a or b and has the
// spare in a, and slot B takes only a. Then A moves to the spare in b, and B gets the one in a.
type matching struct {
	*assigner
	slots   []*fleet.Slot
	spareOf map[*fleet.Slot]*fleet.Member
	slotOf  map[*fleet.Member]*fleet.Slot
}

// lot is spares that no slot can tell apart, so that one is tried for all.
type lot struct {
	free, taken []*fleet.Member
	visited     bool
}

func (a *assigner) newMatching() *matching {
	return &matching{a, a.neediestFirst(), map[*fleet.Slot]*fleet.Member{}, map[*fleet.Member]*fleet.Slot{}}
}

func (x *matching) pair(slot *fleet.Slot, m *fleet.Member) { x.spareOf[slot], x.slotOf[m] = m, slot }

// keepGuesses starts from the keys that state shows, so that those change only where that keeps more.
func (x *matching) keepGuesses(by grouping, accepts match) {
	for _, m := range x.spares {
		if slot := x.batch.Slot(m.Key()); x.record.KeysGuessed && slot != nil && x.spareOf[slot] == nil && x.slotOf[m] == nil && by.ofSlot(slot) == by.ofSpare(m) && accepts(slot, m) {
			x.pair(slot, m)
		}
	}
}

// extend finds spares for more slots. No slot loses its spare without getting another.
func (x *matching) extend(by grouping, accepts match) {
	if len(x.slotOf) == len(x.spares) {
		return
	}
	groups, place := x.lots(by), map[*fleet.Member]int{}
	for n, m := range x.spares {
		place[m] = n
	}
	var visited []*lot
	var serve func(*fleet.Slot) bool
	serve = func(slot *fleet.Slot) bool {
		lots := slices.DeleteFunc(slices.Clone(groups[by.ofSlot(slot)]), func(l *lot) bool { return l.visited || !accepts(slot, l.sample()) })
		if open := slices.DeleteFunc(slices.Clone(lots), func(l *lot) bool { return len(l.free) == 0 }); len(open) > 0 {
			l := slices.MinFunc(open, func(a, b *lot) int { return place[a.free[0]] - place[b.free[0]] })
			x.pair(slot, l.free[0])
			l.free, l.taken = l.free[1:], append(l.taken, l.free[0])
			return true
		}
		for _, l := range lots {
			l.visited, visited = true, append(visited, l)
		}
		for _, l := range lots {
			for _, m := range slices.Backward(l.taken) {
				if serve(x.slotOf[m]) {
					x.pair(slot, m)
					return true
				}
			}
		}
		return false
	}
	for _, slot := range x.slots {
		// Lots that were searched in vain stay so until a pair has changed.
		if x.spareOf[slot] == nil && serve(slot) {
			for _, l := range visited {
				l.visited = false
			}
			visited = nil
		}
	}
}

func (l *lot) sample() *fleet.Member {
	if len(l.free) > 0 {
		return l.free[0]
	}
	return l.taken[0]
}

func (x *matching) lots(by grouping) map[string][]*lot {
	type kind struct {
		group, hash, settings       string
		pool                        fleet.Pool
		serves, terminable, settled bool
	}
	byKind, groups := map[kind]*lot{}, map[string][]*lot{}
	for _, m := range x.spares {
		shown := m.Observed
		shown.Disks = fleet.Map(m.Volumes, func(v *fleet.Volume) fleet.Disk { return v.Disk })
		k := kind{by.ofSpare(m), m.SpecHash, shown.Hash(), fleet.Pool{Subnet: m.Subnet, Type: m.Type}, x.mayServe(m), x.permit.MayTerminate(m), x.batch.MayChange(m)}
		if byKind[k] == nil {
			byKind[k] = &lot{}
			groups[k.group] = append(groups[k.group], byKind[k])
		}
		if l := byKind[k]; x.slotOf[m] == nil {
			l.free = append(l.free, m)
		} else {
			l.taken = append(l.taken, m)
		}
	}
	return groups
}

// settle gives each slot its spare, and notes the guessed keys that tags did not decide.
func (x *matching) settle(byTags grouping, give func(*fleet.Slot, *fleet.Member)) {
	alike := map[string]int{}
	shape := func(slot *fleet.Slot) string {
		return fmt.Sprint(byTags.ofSlot(slot), slot.SpecHash, slot.Subnets, slot.Types)
	}
	for slot := range x.spareOf {
		if x.record.KeysGuessed {
			alike[shape(slot)]++
		}
	}
	for _, slot := range x.slots {
		if m := x.spareOf[slot]; m != nil {
			if give(slot, m); len(x.spareOf) > 1 && x.record.KeysGuessed && (alike[shape(slot)] > 1 || byTags.ofSlot(slot) != byTags.ofSpare(m)) {
				x.guessed[m] = true
			}
		}
	}
	x.spares = slices.DeleteFunc(x.spares, func(m *fleet.Member) bool { return x.slotOf[m] != nil })
	clear(x.spareOf)
	clear(x.slotOf)
}
