package fleet

import (
	"cmp"
	"slices"
)

func rowOf(action Action) Row[Spec] {
	return SpecRows[slices.IndexFunc(SpecRows, func(row Row[Spec]) bool { return row.Action == action })]
}

// Guards reports whether the member is to have a protection: GuardTermination or GuardStop. Unless the batch says, it keeps what we gave it.
func (b *Batch) Guards(m *Member, protection Action) bool {
	row := rowOf(protection)
	return cmp.Or(row.Get(&b.Spec), row.Get(&m.Shown)) == "true" && !m.Spot
}

// MayLift reports whether a protection of the member's may be lifted where it stands in the way.
func (b *Batch) MayLift(m *Member, protection Action) bool {
	return b.ForceDestroy || m.Origin == Launched && b.Guards(m, protection) || rowOf(protection).Get(&b.Spec) == "false"
}
