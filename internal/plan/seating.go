package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// seating sorts a record's instances by what is to become of them.
type seating struct {
	members    map[string]*Instance
	successors map[string]*Instance // take over from the key's member once they serve
	leaving    []*Instance
}

// Seat gives empty slots to the record's spare instances, and plans nothing.
func (p *Planner) Seat() { p.seat() }

// seat gives slots to the instances that already exist, so that nothing is launched that
// an earlier, interrupted run has launched already.
func (p *Planner) seat() seating {
	p.seatAdopted()
	s := seating{members: make(map[string]*Instance, len(p.slots)), successors: map[string]*Instance{}}
	var spares []*Instance
	for _, i := range p.record.Instances {
		slot := p.slots[i.Key]
		switch {
		case !i.Live() || i.Role == Retiring || i.Role == Member && slot == nil:
			s.leaving = append(s.leaving, i)
		case i.Role == Member:
			s.members[i.Key] = i
			if slot.Trigger == "" {
				i.Trigger = ""
			}
		default:
			spares = append(spares, i)
		}
	}
	if len(spares) > 0 {
		s.leaving = append(s.leaving, p.seatSpares(s, spares)...)
	}
	return s
}

// seatSpares returns the spares that no slot needs.
func (p *Planner) seatSpares(s seating, spares []*Instance) []*Instance {
	needs := func(slot *Slot, i *Instance) bool {
		if slot == nil || !p.isOpen(slot.Key) || p.adopting(slot) || p.launching[slot.Key] {
			return false
		}
		member := s.members[slot.Key]
		return member == nil || s.successors[slot.Key] == nil && !i.stopped() && p.toReplace(slot, member)
	}
	give := func(slot *Slot, i *Instance) {
		i.Key, i.Trigger = slot.Key, slot.Trigger
		if s.members[slot.Key] == nil {
			i.Role, s.members[slot.Key] = Member, i
		} else {
			s.successors[slot.Key] = i
		}
	}
	ownSlot := func(accepts func(*Slot, *Instance) bool) {
		spares = slices.DeleteFunc(spares, func(i *Instance) bool {
			slot := p.slots[i.Key]
			if !needs(slot, i) || !accepts(slot, i) {
				return false
			}
			give(slot, i)
			return true
		})
	}
	anySlot := func(slots []*Slot, accepts func(*Slot, *Instance) bool) {
		for _, slot := range slots {
			if len(spares) == 0 || !needs(slot, &Instance{State: Running}) {
				continue
			}
			if n := slices.IndexFunc(spares, func(i *Instance) bool { return accepts(slot, i) && needs(slot, i) }); n >= 0 {
				give(slot, spares[n])
				spares = slices.Delete(spares, n, n+1)
			}
		}
	}
	fits := func(slot *Slot, i *Instance) bool { return slot.misfit(i) == "" }
	looksAlike := func(slot *Slot, i *Instance) bool { return fits(slot, i) && i.Tags.includes(slot.Tags) }

	// A former member beats a stranger, which a stale listing may be showing after its end.
	ownSlot(func(slot *Slot, i *Instance) bool { return i.Inherited && fits(slot, i) })
	ownSlot(func(slot *Slot, i *Instance) bool {
		return i.Fresh || looksAlike(slot, i) || fits(slot, i) && i.Tags[TagMember] == slot.Key
	})
	if len(spares) == 0 {
		return nil
	}
	sortByLaunch(spares)
	// Empty slots come before replacements, and choosy slots before those that take anything.
	slots := slices.Clone(p.batch.Slots)
	rank := func(slot *Slot) int {
		if s.members[slot.Key] != nil {
			return MaxMembers
		}
		return len(slot.Subnets) + len(slot.Types) - len(slot.Tags)
	}
	slices.SortStableFunc(slots, func(a, b *Slot) int { return cmp.Compare(rank(a), rank(b)) })
	anySlot(slots, func(slot *Slot, i *Instance) bool { return !p.named[slot.Key] && looksAlike(slot, i) })
	anySlot(slots, fits)

	// An outdated spare may be carrying traffic. It holds an empty slot until the roll reaches it.
	if p.record.Imported || p.batch.ReplaceOutdated && !p.record.Unfinished {
		standsIn := func(slot *Slot, i *Instance) bool { return s.members[slot.Key] == nil && p.mayTerminate(i) }
		ownSlot(standsIn)
		anySlot(slots, standsIn)
	}
	return spares
}

// sortByLaunch orders instances as keys are dealt out: oldest first, a subnet at a time in turn.
func sortByLaunch(instances []*Instance) {
	slices.SortStableFunc(instances, func(a, b *Instance) int {
		return cmp.Or(a.Launched.Compare(b.Launched), strings.Compare(a.Token, b.Token), cmp.Compare(a.LaunchIndex, b.LaunchIndex))
	})
	turn, perSubnet := make(map[*Instance]int, len(instances)), map[string]int{}
	for _, i := range instances {
		turn[i] = perSubnet[i.Subnet]
		perSubnet[i.Subnet]++
	}
	slices.SortStableFunc(instances, func(a, b *Instance) int {
		return cmp.Or(cmp.Compare(turn[a], turn[b]), strings.Compare(a.Subnet, b.Subnet))
	})
}

// Import builds a record from the instances of a batch. Those without a member tag are
// numbered, until a configuration says what their keys are.
func Import(instances []*Instance) *Record {
	r := &Record{Instances: instances, Imported: true, Unfinished: true}
	sortByLaunch(instances)
	taken := map[string]bool{}
	for _, i := range instances {
		r.Unfinished = r.Unfinished && i.Unfinished()
		if i.Key != "" && !taken[i.Key] {
			i.Role, taken[i.Key] = Member, true
		}
	}
	next := 0
	for _, i := range instances {
		for ; i.Key == ""; next++ {
			if key := strconv.Itoa(next); !taken[key] {
				i.Key, i.Role = key, Member
			}
		}
	}
	return r
}

// meetConfiguration prepares an imported record for seating. What tags cannot tell, such
// as triggers and past adoptions, is taken to be as configured.
func (p *Planner) meetConfiguration() {
	for _, i := range p.record.Instances {
		if i.Role == Member {
			i.Role = Spare
		}
	}
	var assumed []string
	for _, slot := range p.batch.Slots {
		if slot.Adopt != "" && !slices.ContainsFunc(p.record.Instances, func(i *Instance) bool { return i.ID == slot.Adopt }) {
			assumed = append(assumed, slot.Key)
			p.record.Adopted[slot.Key] = slot.Adopt
		}
	}
	members := p.seat().members
	for _, key := range assumed {
		if members[key] == nil {
			delete(p.record.Adopted, key)
		}
	}
	p.record.Imported = false
}
