package fleet

import (
	"cmp"
	"slices"
	"strconv"
)

func rowOf(action *Action) Row[Spec] {
	return SpecRows[slices.IndexFunc(SpecRows, func(row Row[Spec]) bool { return row.Action == action })]
}

// Guards reports whether the member is to have a protection: GuardTermination or GuardStop.
// If the batch leaves that unset, the member keeps what we gave it.
func (b *Batch) Guards(m *Member, protection *Action) bool {
	row := rowOf(protection)
	return cmp.Or(row.Get(&b.Spec), row.Get(&m.Observed)) == "true" && !m.Spot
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
	configuredOff := rowOf(protection).Get(&b.Spec) == "false"
	return b.ForceDestroy || setByThisOperation || configuredOff
}

// Protections returns the actions that set termination and stop protection.
func Protections() []*Action { return []*Action{GuardTermination, GuardStop} }

// ClaimsProtection reports whether state would say that the member has the protection, by its arguments or its record.
func (b *Batch) ClaimsProtection(m *Member, protection *Action) bool {
	row := rowOf(protection)
	return !m.Spot && (row.Get(&b.Spec) == "true" || row.Get(&m.Observed) == "true")
}

// NoteProtection takes in what a read shows.
func (m *Member) NoteProtection(protection *Action, on bool) {
	rowOf(protection).Set(&m.Observed, strconv.FormatBool(on))
	m.Invalidate()
}
