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
	spares              []*fleet.Member
	leaving             Outcomes // of the instances that get no key
	adopted             map[string]string
	guessed             map[*fleet.Member]bool
	assignments         []assignment
	given               map[*fleet.Member]bool // these take their slot's trigger along with its key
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
		settings: &settings{b, r, memo}, permit: permit, adopted: map[string]string{}, guessed: map[*fleet.Member]bool{},
		members: make(map[string]*fleet.Member, len(b.Slots)), successors: map[string]*fleet.Member{}, given: map[*fleet.Member]bool{},
	}
	if a.memo == nil {
		a.memo = Memo{}
	}
	a.assignAdopted(a.sortByRole())
	a.assignSpares()
	for _, m := range a.spares {
		a.leave(m)
	}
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

// sortByRole returns the instances that slots are still to adopt, by key.
func (a *assigner) sortByRole() (adoptees map[*fleet.Slot]*fleet.Member) {
	adoptees, reserved := map[*fleet.Slot]*fleet.Member{}, map[*fleet.Member]bool{}
	for _, slot := range a.batch.Slots {
		if slot.Adopt == "" {
			continue
		}
		if a.byID == nil {
			a.byID = a.record.ByID()
		}
		switch m := a.byID[slot.Adopt]; {
		// Tags cannot tell that an adopted instance has since been replaced, so an import assumes it, if the key gets a member.
		case a.record.Adopted[slot.Key] == slot.Adopt && (m == nil || !m.Borrowed), m == nil && a.record.KeysGuessed:
			a.adopted[slot.Key] = slot.Adopt
		case m != nil && m.Live():
			adoptees[slot], reserved[m] = m, true
		}
	}
	var renamed []*fleet.Member
	for _, m := range a.record.Members {
		switch slot := a.batch.Slot(m.Key()); {
		case reserved[m]:
		case m.Live() && m.Borrowed:
			a.leaving = append(a.leaving, &Outcome{Key: m.Key(), Member: m, Fate: GivenBack})
		case !m.Live():
			a.leave(m)
		// An import's keys are only guesses.
		case m.Role() == fleet.Spare || a.record.KeysGuessed && len(a.batch.Slots) > 0:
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
	return adoptees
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

// assignAdopted gives each key the instance that it is to adopt, once that is surely ours.
func (a *assigner) assignAdopted(adoptees map[*fleet.Slot]*fleet.Member) {
	for _, slot := range a.batch.Slots {
		if m := adoptees[slot]; m != nil && a.batch.MayChange(m) {
			if a.give(slot, m); a.members[slot.Key] == m && !m.Borrowed {
				a.adopted[slot.Key] = m.ID
			}
		}
	}
}

// give makes the instance the slot's member or, if it has one, that member's successor.
func (a *assigner) give(slot *fleet.Slot, m *fleet.Member) {
	role, place := fleet.Current, a.members
	if a.members[slot.Key] != nil {
		role, place = fleet.Spare, a.successors
	}
	place[slot.Key], a.given[m] = m, true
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
		a.remove(m, key, Surplus)
		a.assignments = append(a.assignments, assignment{m, fleet.Spare, "", ""})
	}
}

func (a *assigner) remove(m *fleet.Member, key string, reason Reason) {
	a.leaving = append(a.leaving, &Outcome{Key: key, Member: m, Fate: Removed, Reason: reason})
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
	case slot.Trigger != "" && slot.Trigger != m.Trigger && !a.given[m]:
		return TriggerChanged
	case a.batch.ReplaceOutdated:
		return a.misfit(slot, m)
	}
	return none
}

// toReplace is outdated, within the permit.
func (a *assigner) toReplace(slot *fleet.Slot, m *fleet.Member) Reason {
	if !a.permit.MayFill(slot.Key) || !a.permit.MayTerminate(m) {
		return none
	}
	return a.outdated(slot, m)
}
