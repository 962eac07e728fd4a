package diff

import (
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// assigner works out which instance is to have each key, so that nothing is launched that
// an earlier, interrupted run has launched already.
type assigner struct {
	*specs
	permit Permit

	byID    map[string]*fleet.Member // only if the batch adopts
	holders map[string]*fleet.Member // by key, before any assignment

	members, successors map[string]*fleet.Member // by key
	spares              []*fleet.Member
	leaving             []Termination
	adopted             map[string]string
	assignments         []Assignment
	given               map[*fleet.Member]bool // these take their slot's trigger along with its key
}

func assign(b *fleet.Batch, r *fleet.Record, permit Permit) *assigner {
	a := &assigner{
		specs: newSpecs(b, r), permit: permit, holders: r.Holders(), adopted: map[string]string{},
		members: make(map[string]*fleet.Member, len(b.Slots)), successors: map[string]*fleet.Member{}, given: map[*fleet.Member]bool{},
	}
	a.sortByRole(a.assignAdopted())
	a.assignSpares()
	for _, m := range a.spares {
		a.leave(m)
	}
	for _, slot := range b.Slots {
		a.settle(slot)
	}
	return a
}

// adopting reports whether the slot is reserved for an instance that is yet to be taken in.
func (a *assigner) adopting(slot *fleet.Slot) bool {
	return slot.Adopt != "" && a.adopted[slot.Key] != slot.Adopt
}

// assignAdopted gives each key the instance that it is to adopt, once that is surely ours.
// It returns those instances, and those that are still to be claimed.
func (a *assigner) assignAdopted() (reserved map[*fleet.Member]bool) {
	reserved = map[*fleet.Member]bool{}
	for _, slot := range a.batch.Slots {
		if slot.Adopt == "" {
			continue
		}
		if a.byID == nil {
			a.byID = a.record.ByID()
		}
		switch m := a.byID[slot.Adopt]; {
		// Tags cannot tell that an adopted instance has since been replaced, so an import assumes it: see settle.
		case a.record.Adopted[slot.Key] == slot.Adopt, m == nil && a.record.Imported:
			a.adopted[slot.Key] = slot.Adopt
		case m == nil || !m.Live():
		case a.batch.MayChange(m):
			reserved[m], a.adopted[slot.Key] = true, m.ID
			a.give(slot, m)
		default:
			reserved[m] = true
		}
	}
	return reserved
}

func (a *assigner) sortByRole(reserved map[*fleet.Member]bool) {
	for _, m := range a.record.Members {
		switch slot := a.batch.Slot(m.Key()); {
		case reserved[m]:
		case !m.Live() || m.Role() == fleet.Retiring:
			a.leave(m)
		// An import's keys are only guesses.
		case m.Role() == fleet.Spare || a.record.Imported && len(a.batch.Slots) > 0:
			a.spares = append(a.spares, m)
		case slot == nil:
			a.leave(m)
		case a.members[slot.Key] != nil:
			a.retire(m, slot.Key, Displaced)
		default:
			a.members[slot.Key] = m
			if slot.Trigger == "" && m.Trigger != "" {
				a.assignments = append(a.assignments, Assignment{m, fleet.Current, slot.Key, ""})
			}
		}
	}
}

// settle makes the assignments that follow from all the others.
func (a *assigner) settle(slot *fleet.Slot) {
	key := slot.Key
	member, successor, holder := a.members[key], a.successors[key], a.holders[key]
	switch {
	case successor != nil && a.batch.MayChange(successor) && ready(a.batch, successor):
		a.retire(member, key, a.outdated(slot, member))
		delete(a.successors, key)
		delete(a.members, key)
		a.give(slot, successor)
	// EC2 has refused to terminate it, so it takes its key back.
	case member == nil && holder != nil && holder.Role() == fleet.Retiring && !a.permit.MayTerminate(holder):
		a.members[key] = holder
		a.assignments = append(a.assignments, Assignment{holder, fleet.Current, key, holder.Trigger})
	case member == nil && a.record.Imported:
		delete(a.adopted, key)
	}
}

// give makes the instance the slot's member or, if it has one, that member's successor.
func (a *assigner) give(slot *fleet.Slot, m *fleet.Member) {
	role, place := fleet.Current, a.members
	if a.members[slot.Key] != nil {
		role, place = fleet.Spare, a.successors
	}
	place[slot.Key], a.given[m] = m, true
	a.assignments = append(a.assignments, Assignment{m, role, slot.Key, slot.Trigger})
}

func (a *assigner) retire(m *fleet.Member, key string, reason Reason) {
	a.leaving = append(a.leaving, Termination{m, key, reason})
	a.assignments = append(a.assignments, Assignment{m, fleet.Retiring, key, m.Trigger})
}

// leave lists an instance that no slot has a use for.
func (a *assigner) leave(m *fleet.Member) {
	switch key := m.Key(); {
	case m.Role() == fleet.Spare || key == "":
		a.leaving = append(a.leaving, Termination{m, "", Surplus})
	case a.batch.Slot(key) == nil:
		a.leaving = append(a.leaving, Termination{m, key, KeyRemoved})
	case m.Role() == fleet.Retiring:
		a.leaving = append(a.leaving, Termination{m, key, HalfReplaced})
	default: // imported under a key that another instance has a better claim to
		a.leaving = append(a.leaving, Termination{m, key, Surplus})
		a.assignments = append(a.assignments, Assignment{m, fleet.Spare, "", ""})
	}
}

// outdated says why a member should be replaced.
func (a *assigner) outdated(slot *fleet.Slot, m *fleet.Member) Reason {
	switch {
	case m.Origin == fleet.Launched:
		return none
	case a.adopting(slot):
		return Displaced
	case slot.TriggerUnknown:
		return Unknown
	case slot.Trigger != "" && slot.Trigger != m.Trigger && !a.given[m]:
		return TriggerChanged
	case a.batch.ReplaceOutdated:
		return a.beyondResize(slot, m)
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
