package diff

import (
	"cmp"
	"fmt"
	"maps"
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

func bySpec() grouping {
	return grouping{func(slot *fleet.Slot) string { return slot.SpecHash }, func(m *fleet.Member) string { return m.SpecHash }}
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
	slots              []*fleet.Slot // in the order in which they choose
	byUserData, byTags grouping

	// The pairs so far, both ways. They can change until settle gives out the keys.
	spareOf map[*fleet.Slot]*fleet.Member
	slotOf  map[*fleet.Member]*fleet.Slot
}

func (a *assigner) newMatching() *matching {
	return &matching{
		assigner:   a,
		slots:      a.neediestFirst(),
		byUserData: a.groupByUserData(),
		byTags:     a.groupByTags(),
		spareOf:    map[*fleet.Slot]*fleet.Member{},
		slotOf:     map[*fleet.Member]*fleet.Slot{},
	}
}

func (x *matching) pair(slot *fleet.Slot, m *fleet.Member) {
	x.spareOf[slot] = m
	x.slotOf[m] = slot
}

func (x *matching) tagsAgree(slot *fleet.Slot, m *fleet.Member) bool {
	return x.byTags.ofSlot(slot) == x.byTags.ofSpare(m)
}

// keepGuesses pairs imported members with the keys that state shows for them,
// so that a key changes only where that lets more members stay.
func (x *matching) keepGuesses(accepts match) {
	if !x.record.KeysGuessed {
		return
	}
	for _, m := range x.spares {
		slot := x.batch.Slot(m.Key())
		bothFree := slot != nil && x.spareOf[slot] == nil && x.slotOf[m] == nil
		if bothFree && x.tagsAgree(slot, m) && accepts(slot, m) {
			x.pair(slot, m)
		}
	}
}

// extend finds spares for more slots. No slot loses its spare without getting another.
func (x *matching) extend(by grouping, accepts match) {
	if len(x.slotOf) == len(x.spares) {
		return
	}
	s := search{matching: x, by: by, accepts: accepts, classes: x.classify(by), position: map[*fleet.Member]int{}}
	for n, m := range x.spares {
		s.position[m] = n
	}
	for _, slot := range x.slots {
		// A class that was searched in vain need not be searched again until a pair has changed.
		if x.spareOf[slot] == nil && s.findSpare(slot) {
			s.visited = nil
		}
	}
}

// search looks for augmenting paths, as in Kuhn's algorithm for bipartite matching.
type search struct {
	*matching
	by       grouping
	accepts  match
	classes  map[string][]*class   // by group
	position map[*fleet.Member]int // in spares
	visited  map[*class]bool
}

// findSpare pairs the slot with the first free spare that it accepts. Failing that, it takes
// the spare of a slot that can find another. It reports whether the slot got one.
func (s *search) findSpare(slot *fleet.Slot) bool {
	var accepted []*class
	var first *class
	for _, c := range s.classes[s.by.ofSlot(slot)] {
		if s.visited[c] || !s.accepts(slot, c.sample()) {
			continue
		}
		accepted = append(accepted, c)
		if len(c.free) == 0 {
			continue
		}
		if first == nil || s.position[c.free[0]] < s.position[first.free[0]] {
			first = c
		}
	}
	if first != nil {
		s.pair(slot, first.take())
		return true
	}

	if s.visited == nil {
		s.visited = map[*class]bool{}
	}
	for _, c := range accepted {
		s.visited[c] = true
	}
	for _, c := range accepted {
		for _, m := range slices.Backward(c.taken) {
			if s.findSpare(s.slotOf[m]) {
				s.pair(slot, m)
				return true
			}
		}
	}
	return false
}

// class is spares that no slot can tell apart, so that a test of one holds for all.
type class struct{ free, taken []*fleet.Member }

func (c *class) sample() *fleet.Member {
	if len(c.free) > 0 {
		return c.free[0]
	}
	return c.taken[0]
}

func (c *class) take() *fleet.Member {
	m := c.free[0]
	c.free = c.free[1:]
	c.taken = append(c.taken, m)
	return m
}

// classify returns the classes of spares in each group.
func (x *matching) classify(by grouping) map[string][]*class {
	// traits is all that a match may look at.
	type traits struct {
		group, hash, observed             string
		pool                              fleet.Pool
		mayServe, mayTerminate, mayChange bool
	}
	byTraits := map[traits]*class{}
	byGroup := map[string][]*class{}
	for _, m := range x.spares {
		observed := m.Observed
		observed.Disks = fleet.Map(m.Volumes, func(v *fleet.Volume) fleet.Disk { return v.Disk })
		t := traits{
			group:        by.ofSpare(m),
			hash:         m.SpecHash,
			observed:     observed.Hash(),
			pool:         fleet.Pool{Subnet: m.Subnet, Type: m.Type},
			mayServe:     x.mayServe(m),
			mayTerminate: x.permit.MayTerminate(m),
			mayChange:    x.batch.MayChange(m),
		}
		c := byTraits[t]
		if c == nil {
			c = &class{}
			byTraits[t] = c
			byGroup[t.group] = append(byGroup[t.group], c)
		}
		if x.slotOf[m] == nil {
			c.free = append(c.free, m)
		} else {
			c.taken = append(c.taken, m)
		}
	}
	return byGroup
}

// settle gives each slot its spare, and leaves the matching empty for the spares that remain.
func (x *matching) settle(give func(*fleet.Slot, *fleet.Member)) {
	if x.record.KeysGuessed && len(x.spareOf) > 1 {
		x.noteGuesses()
	}
	for _, slot := range x.slots {
		if m := x.spareOf[slot]; m != nil {
			give(slot, m)
		}
	}
	x.spares = slices.DeleteFunc(x.spares, func(m *fleet.Member) bool { return x.slotOf[m] != nil })
	clear(x.spareOf)
	clear(x.slotOf)
}

// noteGuesses finds the members that could as well have had another key:
// another slot wants just the same, or their tags are not their slot's.
func (x *matching) noteGuesses() {
	wants := func(slot *fleet.Slot) string {
		return fmt.Sprint(x.byTags.ofSlot(slot), slot.SpecHash, slot.Subnets, slot.Types)
	}
	alike := map[string]int{}
	for slot := range x.spareOf {
		alike[wants(slot)]++
	}
	for slot, m := range x.spareOf {
		x.guessed[m] = alike[wants(slot)] > 1 || !x.tagsAgree(slot, m)
	}
}

// groupByUserData goes by the digest that a spec has of it.
func (a *assigner) groupByUserData() grouping {
	digests := map[string]string{}
	for hash, spec := range a.record.Specs {
		digests[hash] = spec.Settings[fleet.UserDataSetting]
	}
	for _, slot := range a.batch.Slots {
		if !a.record.Specs[slot.SpecHash].Configured {
			digests[slot.SpecHash] = slot.Spec.Settings()[fleet.UserDataSetting]
		}
	}
	return grouping{
		ofSlot:  func(slot *fleet.Slot) string { return digests[slot.SpecHash] },
		ofSpare: func(m *fleet.Member) string { return digests[m.SpecHash] },
	}
}

// groupByTags goes by the tags that any slot sets for itself, on the instance or its root volume.
func (a *assigner) groupByTags() grouping {
	instanceKeys := fleet.Tags{}
	volumeKeys := fleet.Tags{}
	for _, slot := range a.batch.Slots {
		maps.Copy(instanceKeys, slot.Tags)
		maps.Copy(volumeKeys, slot.VolumeTags)
	}
	signature := func(instance, volume fleet.Tags) string {
		return instance.Only(instanceKeys).Signature() + volume.Only(volumeKeys).Signature()
	}
	return grouping{
		ofSlot: func(slot *fleet.Slot) string {
			return signature(a.batch.Tags.With(slot.Tags), a.batch.VolumeTags.With(slot.VolumeTags))
		},
		ofSpare: func(m *fleet.Member) string {
			root := cmp.Or(m.VolumeAt(fleet.RootDevice), &fleet.Volume{})
			return signature(m.Tags, root.Tags)
		},
	}
}
