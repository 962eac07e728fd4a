package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// specs compares members' launch specs with their slots', once for each pair of hashes.
type specs struct {
	batch  *fleet.Batch
	record *fleet.Record

	settings    map[string]fleet.Settings // by slot's hash
	differences map[[2]string][]fleet.Difference
	// aliases gives, for an imported hash, the hash of a slot that launches the same.
	aliases map[string]string
}

func newSpecs(b *fleet.Batch, r *fleet.Record) *specs {
	s := &specs{b, r, map[string]fleet.Settings{}, map[[2]string][]fleet.Difference{}, map[string]string{}}
	if r.Imported {
		s.findAliases()
	}
	return s
}

// findAliases is needed because an import spells out what the original configuration may have left unset.
func (s *specs) findAliases() {
	byUserData := map[string][]*fleet.Slot{} // so that a script for each member is not quadratic
	for _, slot := range s.batch.Slots {
		if s.settings[slot.SpecHash] == nil {
			digest := s.settingsOf(slot)[fleet.UserDataSetting]
			byUserData[digest] = append(byUserData[digest], slot)
		}
	}
	for hash, shown := range s.record.Specs {
		alike := slices.Concat(byUserData[shown[fleet.UserDataSetting]], byUserData[""])
		n := slices.IndexFunc(alike, func(slot *fleet.Slot) bool { return len(s.between(slot, hash)) == 0 })
		if n >= 0 && s.settings[hash] == nil {
			s.aliases[hash] = alike[n].SpecHash
		}
	}
}

func (s *specs) settingsOf(slot *fleet.Slot) fleet.Settings {
	if s.settings[slot.SpecHash] == nil {
		s.settings[slot.SpecHash] = slot.Spec.Settings()
	}
	return s.settings[slot.SpecHash]
}

// hashOf is the member's hash, as the slots spell it.
func (s *specs) hashOf(m *fleet.Member) string {
	if alias, ok := s.aliases[m.SpecHash]; ok {
		return alias
	}
	return m.SpecHash
}

// between says how the slot differs from the spec with the hash. It is nil, too, if that spec is not known.
func (s *specs) between(slot *fleet.Slot, hash string) []fleet.Difference {
	pair, old := [2]string{hash, slot.SpecHash}, s.record.Specs[hash]
	differences, known := s.differences[pair]
	switch {
	case known || old == nil:
	case s.record.Imported:
		differences = s.settingsOf(slot).SinceImport(old)
	default:
		differences = s.settingsOf(slot).Since(old)
	}
	s.differences[pair] = differences
	return differences
}

// same reports whether the member has the slot's spec, however that is spelt.
func (s *specs) same(slot *fleet.Slot, m *fleet.Member) bool {
	return s.hashOf(m) == slot.SpecHash || s.record.Imported && s.record.Specs[m.SpecHash] != nil && len(s.between(slot, m.SpecHash)) == 0
}

// resizable reports whether the member may get another type or larger volumes instead of being replaced.
func (s *specs) resizable(m *fleet.Member) bool { return s.batch.ResizeInPlace && !m.Spot }

// needsType reports whether the member is to get another type.
func (s *specs) needsType(slot *fleet.Slot, m *fleet.Member) bool {
	return s.resizable(m) && !slot.AllowsType(m.Type)
}

// grows reports whether larger volumes are all that the member lacks of the slot's spec, and it may get them.
func (s *specs) grows(slot *fleet.Slot, m *fleet.Member) bool {
	if !s.resizable(m) || slot.SpecUnknown || m.SpecHash == slot.SpecHash {
		return false
	}
	differences := s.between(slot, m.SpecHash)
	return len(differences) > 0 && !slices.ContainsFunc(differences, func(d fleet.Difference) bool { return !d.Growth() })
}

// misfit says why a launch for the slot could not have produced the instance.
func (s *specs) misfit(slot *fleet.Slot, m *fleet.Member) Reason {
	switch {
	case slot.SpecUnknown:
		return Unknown
	case !s.same(slot, m):
		return SpecChanged
	case !slot.AllowsType(m.Type):
		return TypeDropped
	case !slot.AllowsSubnet(m.Subnet):
		return SubnetDropped
	}
	return none
}

func (s *specs) fits(slot *fleet.Slot, m *fleet.Member) bool { return s.misfit(slot, m) == none }

// beyondResize is misfit, less what a resize mends.
func (s *specs) beyondResize(slot *fleet.Slot, m *fleet.Member) Reason {
	reason := s.misfit(slot, m)
	switch mended := reason == TypeDropped && s.resizable(m) || reason == SpecChanged && s.grows(slot, m); {
	case !mended:
		return reason
	case !slot.AllowsSubnet(m.Subnet):
		return SubnetDropped
	}
	return none
}

// Differences says in which arguments a member's launch spec differs from its slot's, if that is known.
func (c *Changes) Differences(slot *fleet.Slot, m *fleet.Member) []fleet.Difference {
	return c.specs.between(slot, m.SpecHash)
}
