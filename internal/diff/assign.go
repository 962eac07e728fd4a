package diff

import (
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// assigner works out which instance is to have each key, so that nothing is launched that
// an earlier, interrupted run has launched already.
type assigner struct {
	*settings
	permit Permit

	byID map[string]*fleet.Member // only if the batch adopts

	members, successors map[string]*fleet.Member // by key
	spares              []*fleet.Member          // have yet to get a key
	leaving             Outcomes                 // of the instances that get none

	// What Changes.AssignIn is to write in the record.
	assignments []assignment
	adopted     map[string]string

	guessed    map[*fleet.Member]bool // see Outcome.Guessed
	newlyKeyed map[*fleet.Member]bool // these take their slot's trigger along with its key
}

// assignment is a new role, key or trigger for a member.
type assignment struct {
	member       *fleet.Member
	role         fleet.Role
	key, trigger string
}

func (a assignment) carryOut() {
	a.member.Assign(a.role, a.key)
	a.member.Trigger = a.trigger
}

func assign(b *fleet.Batch, r *fleet.Record, permit Permit, memo Memo) *assigner {
	a := &assigner{
		settings:   &settings{b, r, memo},
		permit:     permit,
		members:    make(map[string]*fleet.Member, len(b.Slots)),
		successors: map[string]*fleet.Member{},
		adopted:    map[string]string{},
		guessed:    map[*fleet.Member]bool{},
		newlyKeyed: map[*fleet.Member]bool{},
	}
	if a.memo == nil {
		a.memo = Memo{}
	}
	adoptees := a.findAdoptees()
	a.assignCurrent(adoptees)
	a.assignAdoptees(adoptees)
	a.assignSpares()
	for _, m := range a.spares {
		a.leave(m)
	}
	// An adoption that findAdoptees has only assumed did not happen if its key is still empty.
	for _, slot := range b.Slots {
		if a.members[slot.Key] == nil && r.KeysGuessed {
			delete(a.adopted, slot.Key)
		}
	}
	return a
}

// adopting reports whether the slot is reserved for an instance that no apply has taken in with success.
func (a *assigner) adopting(slot *fleet.Slot) bool {
	return slot.Adopt != "" && a.adopted[slot.Key] != slot.Adopt
}

// findAdoptees returns the live instances that slots have yet to adopt, and notes the adoptions that are done.
func (a *assigner) findAdoptees() map[*fleet.Slot]*fleet.Member {
	adoptees := map[*fleet.Slot]*fleet.Member{}
	for _, slot := range a.batch.Slots {
		if slot.Adopt == "" {
			continue
		}
		if a.byID == nil {
			a.byID = a.record.ByID()
		}
		m := a.byID[slot.Adopt]
		done := a.record.Adopted[slot.Key] == slot.Adopt && (m == nil || !m.Borrowed)
		// No tag says that an instance was adopted and has since been replaced, so an import assumes it.
		assumedDone := m == nil && a.record.KeysGuessed
		switch {
		case done || assumedDone:
			a.adopted[slot.Key] = slot.Adopt
		case m != nil && m.Live():
			adoptees[slot] = m
		}
	}
	return adoptees
}

// assignCurrent lets members keep the keys that they hold. Any other, but an adoptee, is a spare or leaves.
func (a *assigner) assignCurrent(adoptees map[*fleet.Slot]*fleet.Member) {
	isAdoptee := map[*fleet.Member]bool{}
	for _, m := range adoptees {
		isAdoptee[m] = true
	}
	// After an import, every member has to be matched with a key afresh.
	rematch := a.record.KeysGuessed && len(a.batch.Slots) > 0
	var renamed []*fleet.Member
	for _, m := range a.record.Members {
		if isAdoptee[m] {
			continue
		}
		slot := a.batch.Slot(m.Key())
		switch {
		case m.Live() && m.Borrowed:
			a.giveBack(m)
		case !m.Live():
			a.leave(m)
		case m.Role() == fleet.Spare || rematch:
			a.spares = append(a.spares, m)
		case slot == nil && a.namingSlot(m) != nil:
			renamed = append(renamed, m)
		case slot == nil || a.members[slot.Key] != nil:
			a.leave(m)
		default:
			a.members[slot.Key] = m
			if slot.Trigger == "" && m.Trigger != "" {
				a.assignments = append(a.assignments, assignment{m, fleet.Current, slot.Key, ""})
			}
		}
	}
	for _, m := range renamed {
		a.rename(m)
	}
}

// rename lets a member whose key is gone follow its address, interface or volume to a new key.
func (a *assigner) rename(m *fleet.Member) {
	slot := a.namingSlot(m)
	if a.members[slot.Key] == nil && a.permit.MayFill(slot.Key) && !a.adopting(slot) {
		a.give(slot, m)
	} else {
		a.leave(m)
	}
}

// assignAdoptees gives each key the instance that it is to adopt, once that is surely ours.
func (a *assigner) assignAdoptees(adoptees map[*fleet.Slot]*fleet.Member) {
	for _, slot := range a.batch.Slots {
		m := adoptees[slot]
		if m == nil || !a.batch.MayChange(m) {
			continue
		}
		a.give(slot, m)
		if a.members[slot.Key] == m && !m.Borrowed {
			a.adopted[slot.Key] = m.ID
		}
	}
}

// give makes the instance the slot's member or, if it has one, that member's successor.
func (a *assigner) give(slot *fleet.Slot, m *fleet.Member) {
	role := fleet.Current
	if a.members[slot.Key] == nil {
		a.members[slot.Key] = m
	} else {
		role = fleet.Spare
		a.successors[slot.Key] = m
	}
	a.newlyKeyed[m] = true
	a.assignments = append(a.assignments, assignment{m, role, slot.Key, slot.Trigger})
}

// leave lists an instance that no slot has a use for.
func (a *assigner) leave(m *fleet.Member) {
	switch key := m.Key(); {
	case m.Role() == fleet.Spare || key == "":
		a.remove(m, "", Surplus)
	case a.batch.Slot(key) == nil:
		a.remove(m, key, KeyRemoved)
	case !m.Live():
		a.remove(m, key, none)
	default: // imported under a key that another instance has a better claim to
		a.makeSurplus(m, key)
	}
}

// makeSurplus takes a member's key away, and removes it. The plan shows it under the given key.
func (a *assigner) makeSurplus(m *fleet.Member, key string) {
	a.remove(m, key, Surplus)
	a.assignments = append(a.assignments, assignment{m, fleet.Spare, "", ""})
}

// remove lets the instance go if the permit does. Otherwise it idles or, if it is dead already, is not waited for.
func (a *assigner) remove(m *fleet.Member, key string, reason Reason) {
	switch {
	case a.permit.MayTerminate(m):
		a.leaving = append(a.leaving, &Outcome{Key: key, Member: m, Fate: Removed, Reason: reason})
	case m.Live():
		a.leaving = append(a.leaving, &Outcome{Key: key, Member: m, Fate: Idle, Reason: reason})
	}
}

// giveBack is for a borrowed instance that no key names. One that the permit excepts stays for the batch that replaces this one.
func (a *assigner) giveBack(m *fleet.Member) {
	if !a.permit.excepts(m) {
		a.leaving = append(a.leaving, &Outcome{Key: m.Key(), Member: m, Fate: GivenBack})
	}
}

// vacating returns the empty keys whose last member is still shutting down. They are not filled until it is gone.
func (a *assigner) vacating() map[string]bool {
	keys := map[string]bool{}
	for _, o := range a.leaving.Where(a.vacates) {
		keys[o.Key] = true
	}
	return keys
}

func (a *assigner) vacates(o *Outcome) bool {
	return o.Fate == Removed && o.Reason == none && a.members[o.Key] == nil
}

// extra counts the instances without a key that use up the roll's surge.
func (a *assigner) extra() int {
	return len(a.leaving.Where(func(o *Outcome) bool {
		return o.Fate == Removed && !a.vacates(o) || o.Fate == Idle && o.Reason != KeyRemoved
	}))
}

// outdated says why a member should be replaced.
func (a *assigner) outdated(slot *fleet.Slot, m *fleet.Member) Reason {
	switch {
	case m.Origin == fleet.Launched, m.Borrowed:
		return none
	case a.adopting(slot):
		return Displaced
	case slot.TriggerUnknown:
		return Unknown
	case slot.Trigger != "" && slot.Trigger != m.Trigger && !a.newlyKeyed[m]:
		return TriggerChanged
	case a.batch.ReplaceOutdated:
		return a.misfit(slot, m)
	}
	return none
}
