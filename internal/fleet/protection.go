package fleet

import (
	"cmp"
	"slices"
	"strconv"
)

func rowOf(action *Action) Row[Spec] {
	return SpecRows[slices.IndexFunc(SpecRows, func(row Row[Spec]) bool { return row.Action == action })]
}

// configuredProtection is "true", "false", or "" if the configuration leaves the member's protection unset.
// A member whose key is gone goes by the batch's value, unless it had its own.
func (b *Batch) configuredProtection(m *Member, protection *Action) string {
	row := rowOf(protection)
	if slot := b.Slot(m.key); slot != nil {
		return row.Get(slot.Spec)
	}
	if m.OwnsProtection {
		return ""
	}
	return row.Get(&b.Spec)
}

// noteOwnProtection is for a member that holds the slot's key.
func (m *Member) noteOwnProtection(b *Batch, slot *Slot) {
	differs := func(protection *Action) bool {
		return rowOf(protection).Get(slot.Spec) != rowOf(protection).Get(&b.Spec)
	}
	m.OwnsProtection = slot.Spec != &b.Spec && slices.ContainsFunc(Protections(), differs)
}

// Guards reports whether the member is to have a protection: GuardTermination or GuardStop.
// If the batch leaves that unset, the member keeps what we gave it.
func (b *Batch) Guards(m *Member, protection *Action) bool {
	return cmp.Or(b.configuredProtection(m, protection), rowOf(protection).Get(&m.Observed)) == "true" && !m.Spot
}

// Protected returns those of the members whose protection forbids the action: Stop or Terminate.
func (b *Batch) Protected(members []*Member, from *Action) (protected []*Member) {
	for _, m := range members {
		guarded := b.Guards(m, GuardStop) || from == Terminate && b.Guards(m, GuardTermination)
		if guarded && !b.ForceDestroy && !m.Borrowed {
			protected = append(protected, m)
		}
	}
	return protected
}

// MayLift reports whether a protection of the member's may be lifted where it stands in the way.
func (b *Batch) MayLift(m *Member, protection *Action) bool {
	setByThisOperation := m.Origin == Launched && b.Guards(m, protection)
	return b.ForceDestroy || setByThisOperation || b.configuredProtection(m, protection) == "false"
}

// Protections returns the actions that set termination and stop protection.
func Protections() []*Action { return []*Action{GuardTermination, GuardStop} }

// ClaimsProtection reports whether state would say that the member has the protection, by its arguments or its record.
func (b *Batch) ClaimsProtection(m *Member, protection *Action) bool {
	return !m.Spot && (b.configuredProtection(m, protection) == "true" || rowOf(protection).Get(&m.Observed) == "true")
}

// NoteProtection takes in what a read shows.
func (m *Member) NoteProtection(protection *Action, on bool) {
	rowOf(protection).Set(&m.Observed, strconv.FormatBool(on))
	m.Invalidate()
}
