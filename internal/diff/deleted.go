package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Deleted returns the settings that the prior batch gave members and this one leaves unset, and the members that keep them.
func (c *Changes) Deleted(prior *fleet.Batch) (settings []string, members Outcomes) {
	bySpecs := map[[2]*fleet.Spec][]string{} // most slots share one spec
	for _, o := range c.Where((*Outcome).Stays) {
		was := prior.Slot(o.Slot.Key)
		if was == nil || o.Member.Borrowed {
			continue
		}
		specs := [2]*fleet.Spec{was.Spec, o.Slot.Spec}
		if _, listed := bySpecs[specs]; !listed {
			bySpecs[specs] = deletedSettings(was.Spec, o.Slot.Spec)
		}
		deleted := slices.Concat(deletedChoices(was, o.Slot), bySpecs[specs])
		kept := slices.DeleteFunc(deleted, func(name string) bool {
			undone := slices.ContainsFunc(o.Differences, func(d Difference) bool { return d.Argument() == name })
			return undone || o.Slot.Unknown.Has(name)
		})
		if len(kept) > 0 {
			settings = append(settings, kept...)
			members = append(members, o)
		}
	}
	return fleet.Distinct(settings), members
}

// deletedSettings leaves out a line that only gave the default.
func deletedSettings(was, is *fleet.Spec) (names []string) {
	after := is.AllSettings()
	before := was.Normal()
	before.Attributes = was.Attributes
	if is.Template != (fleet.Template{}) {
		before.Template = fleet.Template{Version: was.Template.Version} // naming it by ID instead of name deletes nothing
	}
	for name := range before.AllSettings() {
		if after[name] == "" {
			names = append(names, name)
		}
	}
	return names
}

// deletedChoices is deletedSettings for the subnets and instance types.
func deletedChoices(was, is *fleet.Slot) (names []string) {
	if len(was.Subnets) > 0 && len(is.Subnets) == 0 && is.Spec.Interface == "" {
		names = append(names, fleet.Subnet.Name)
	}
	if was.Types[0] != "" && is.Types[0] == "" {
		names = append(names, fleet.InstanceType.Name)
	}
	return names
}
