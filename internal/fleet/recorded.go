package fleet

import (
	"maps"
	"slices"
)

// Recorded returns what the member's spec hash stands for, or nil if that is not known.
// imported means that it was read from EC2, and so that no configuration has asked for it.
func (r *Record) Recorded(m *Member) (settings Settings, imported bool) {
	if settings := r.Specs[m.SpecTag()]; settings != nil {
		return settings, false
	}
	return r.ReadSpecs[m.SpecTag()], true
}

// NoteUserData gives the member a spec hash that stands for user data which it is known to have.
func (r *Record) NoteUserData(m *Member, data []byte) {
	m.UserDataRead = true
	m.Learnt()
	recorded, imported := r.Recorded(m)
	digest := UserDataDigest(data)
	if recorded == nil {
		recorded = m.Shown.Spelt()
	} else if recorded[UserDataSetting] == digest {
		return
	}

	settings := maps.Clone(recorded)
	settings[UserDataSetting] = digest
	m.SpecHash = settings.Hash()
	known := &r.Specs
	if imported {
		known = &r.ReadSpecs
	}
	if *known == nil {
		*known = map[string]Settings{}
	}
	(*known)[m.SpecHash] = settings
}

// DoubtsUserData reports whether an apply may have changed the member's user data without state hearing of it.
func (r *Record) DoubtsUserData(m *Member) bool {
	tag := m.Tags[TagSpec]
	// No apply changes user data under the tag of a borrowed instance, which can outlast the adoption.
	tagTellsNothing := tag == "" || tag == BorrowedSpec
	if m.UserDataRead || m.Borrowed || tagTellsNothing || tag == m.SpecHash {
		return false
	}
	// User data from a template, or from before an adoption, must not be taken for ours and then undone.
	recorded, _ := r.Recorded(m)
	mayHaveOthers := m.Shown.Template.ID != "" || !m.ShowsOurToken()
	return recorded != nil && (recorded[UserDataSetting] != "" || !mayHaveOthers)
}

// NoteGiven comes before an apply changes members, so that a revert undoes what a failed apply has set.
func (r *Record) NoteGiven(b *Batch) {
	for key, m := range r.Holders() {
		slot := b.Slot(key)
		if slot == nil || slot.SpecHash == m.SpecHash || m.Borrowed {
			continue
		}
		given := slices.Concat(m.Given, slot.Spec.toUndo())
		m.Given = slices.Compact(slices.Sorted(slices.Values(given)))
	}
}

// toUndo names the settings that the spec gives a running member, and that deleting their lines undoes.
func (s *Spec) toUndo() []string {
	normal := s.Normal()
	names := undoable(SpecRows, "", &normal)
	names = append(names, undoable(DiskRows, BlockOf(RootDevice), &normal.Root)...)
	for _, disk := range normal.Disks {
		names = append(names, undoable(DiskRows, BlockOf(disk.Device), &disk)...)
	}
	return names
}

func undoable[T any](rows []Row[T], block string, of *T) (names []string) {
	for _, row := range rows {
		if row.Undone && row.Way == ByUpdate && row.Get(of) != "" {
			names = append(names, block+row.Name)
		}
	}
	return names
}
