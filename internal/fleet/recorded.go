package fleet

import (
	"maps"
	"slices"
)

// RecordedSpec is what a spec hash stands for.
type RecordedSpec struct {
	// Settings is nil if that is not known.
	Settings Settings
	// Configured means that they come from a configuration. Otherwise they were read
	// from EC2, which also gives values for what the configuration left unset.
	Configured bool
}

func (s RecordedSpec) imported() bool { return s.Settings != nil && !s.Configured }

// Recorded returns what the member's spec hash stands for.
func (r *Record) Recorded(m *Member) RecordedSpec { return r.Specs[m.SpecTag()] }

// NoteSpec records what a hash stands for. What was read from EC2 gives way only in Note, to a slot with that hash.
func (r *Record) NoteSpec(hash string, spec RecordedSpec) {
	if r.Specs == nil {
		r.Specs = map[string]RecordedSpec{}
	}
	if !spec.Configured || !r.Specs[hash].imported() {
		r.Specs[hash] = spec
	}
}

// HasConfiguredSpec reports whether any of the recorded specs comes from a configuration.
func (r *Record) HasConfiguredSpec() bool {
	for _, spec := range r.Specs {
		if spec.Configured {
			return true
		}
	}
	return false
}

// NoteUserData gives the member a spec hash that stands for user data which it is known to have.
func (r *Record) NoteUserData(m *Member, data []byte) {
	m.UserDataRead = true
	m.Invalidate()
	spec := r.Recorded(m)
	digest := UserDataDigest(data)
	if spec.Settings == nil {
		spec.Settings = m.Observed.AllSettings()
	} else if spec.Settings[UserDataSetting] == digest {
		return
	}

	spec.Settings = maps.Clone(spec.Settings)
	spec.Settings[UserDataSetting] = digest
	m.SpecHash = spec.Settings.Hash()
	r.NoteSpec(m.SpecHash, spec)
}

// DoubtsUserData reports whether an apply may have changed the member's user data without state hearing of it.
func (r *Record) DoubtsUserData(m *Member) bool {
	tag := m.Tags[TagSpec]
	// No apply changes user data under the tag of a borrowed instance, which can outlast the adoption.
	tagTellsNothing := tag == "" || tag == BorrowedSpec
	tagDisagrees := !tagTellsNothing && tag != m.SpecHash
	if !tagDisagrees || m.UserDataRead || m.Borrowed {
		return false
	}
	// User data from before an adoption must not be taken for ours and then undone.
	recorded := r.Recorded(m).Settings
	return recorded != nil && (recorded[UserDataSetting] != "" || m.ShowsOurToken())
}

// NoteGiven must come before an apply changes members. Say it turns monitoring on and then fails, so that the
// member keeps its old hash. If the line is then deleted, only Given says that monitoring has to be turned off.
func (r *Record) NoteGiven(b *Batch) {
	for key, m := range r.Holders() {
		slot := b.Slot(key)
		if slot == nil || slot.SpecHash == m.SpecHash || m.Borrowed {
			continue
		}
		m.Given = Distinct(slices.Concat(m.Given, slot.Spec.toUndo()))
	}
}

// toUndo names the settings that the spec gives a running member, and that deleting their lines undoes.
func (s *Spec) toUndo() (names []string) {
	normal := s.Normal()
	for _, row := range SpecRows {
		if row.Undone && row.Way == ByUpdate && row.Get(&normal) != "" {
			names = append(names, row.Name)
		}
	}
	return names
}
