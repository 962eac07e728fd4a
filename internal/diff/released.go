package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Released returns what the prior batch refers to, this one does not, and the apply will or may take from a member.
// It covers the kinds that AWS does not delete while an instance uses them. A value that is unknown until apply
// refers to nothing, as that is how the replacement of a resource shows.
func (c *Changes) Released(prior *fleet.Batch) (names []string) {
	before := referredTo(prior)
	after := referredTo(c.batch)
	for _, o := range c.Outcomes {
		for _, name := range givenUp(o) {
			if before[name] && !after[name] {
				names = append(names, name)
			}
		}
	}
	return fleet.Distinct(names)
}

// referredTo returns the batch's volumes, interfaces, subnets, security groups and placement group.
func referredTo(b *fleet.Batch) map[string]bool {
	slots := b.Slots
	if b.KeysUnknown {
		slots = []*fleet.Slot{b.AnySlot}
	}
	names := map[string]bool{}
	for _, slot := range slots {
		for _, name := range slices.Concat(slot.Names(), slot.Subnets, slot.Spec.SecurityGroups) {
			names[name] = true
		}
		names[slot.Spec.PlacementGroup] = true
	}
	delete(names, "")
	return names
}

// givenUp returns what the member uses now, and may not use after the apply.
func givenUp(o *Outcome) (names []string) {
	m := o.Member
	if m == nil {
		return nil
	}
	terminated := o.Terminate != No
	if terminated {
		names = append(names, m.Interface.ID, m.Subnet, m.Observed.PlacementGroup)
	}
	if terminated || o.Detach != No {
		names = append(names, fleet.Map(m.Volumes, func(v *fleet.Volume) string { return v.ID })...)
	}
	regrouped := slices.ContainsFunc(o.Differences, func(d Difference) bool { return d.Action == fleet.Regroup })
	if terminated || regrouped {
		names = append(names, m.Observed.SecurityGroups...)
	}
	return names
}
