package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Memo keeps each member's differences until the member is invalidated, as a long roll takes thousands of diffs.
type Memo map[*fleet.Member]memoEntry

type memoEntry struct {
	slot        *fleet.Slot
	hash        string
	revision    int
	differences []Difference
}

// settings says what is to be done about the settings in which members differ.
type settings struct {
	batch  *fleet.Batch
	record *fleet.Record
	memo   Memo
}

// Differences lists the settings in which the member is not as the slot wants it.
func (s *settings) Differences(slot *fleet.Slot, m *fleet.Member) []Difference {
	e := s.memo[m]
	if e.slot == slot && e.hash == m.SpecHash && e.revision == m.Revision() {
		return e.differences
	}
	differences := compare(s.record, slot, m)
	for n, d := range differences {
		differences[n].Remedy = s.remedy(slot, m, d)
	}
	s.memo[m] = memoEntry{slot, m.SpecHash, m.Revision(), differences}
	return differences
}

// anyHas reports whether any of the differences has one of the remedies.
func anyHas(differences []Difference, remedies ...Remedy) bool {
	return slices.ContainsFunc(differences, func(d Difference) bool { return slices.Contains(remedies, d.Remedy) })
}

// restartsFor reports whether the member is to be stopped for the action.
func (o *Outcome) restartsFor(action *fleet.Action) bool {
	return slices.ContainsFunc(o.Differences, func(d Difference) bool { return d.Remedy == Restart && d.Action == action })
}

// isPendingEdit reports whether the difference is an edit of the configuration that the member has yet to get.
func (d Difference) isPendingEdit() bool { return d.Edited && d.Remedy != Trust }

// fits reports whether a launch for the slot could have produced the instance.
func (s *settings) fits(slot *fleet.Slot, m *fleet.Member) bool {
	return !slot.SpecUnknown() && !slices.ContainsFunc(s.Differences(slot, m), Difference.isPendingEdit)
}

// misfit says why only a replacement can make the member as the slot wants it.
func (s *settings) misfit(slot *fleet.Slot, m *fleet.Member) Reason {
	reason := none
	// Which key an instance gets depends on every value.
	if slot.SpecUnknown() && (m.Role() == fleet.Spare || s.record.KeysGuessed) {
		reason = Unknown
	}
	for _, d := range s.Differences(slot, m) {
		if d.Remedy != Replace {
			continue
		}
		switch {
		case d.Unknown:
			reason = Unknown
		case d.Setting == fleet.InstanceType:
			return TypeDropped
		case d.Setting == fleet.Subnet:
			return SubnetDropped
		default:
			return SpecChanged
		}
	}
	return reason
}

// noteRehash gives the member its slot's hash once it has every setting that the hash stands for.
func (r *repairer) noteRehash(o *Outcome) {
	m := o.Member
	if m.SpecHash == o.Slot.SpecHash || o.Slot.SpecUnknown() {
		return
	}
	if m.Borrowed || m.Origin == fleet.Launched {
		return
	}
	hashedAndPending := func(d Difference) bool {
		return d.isPendingEdit() && d.Setting != fleet.InstanceType && d.Setting != fleet.Subnet
	}
	if !slices.ContainsFunc(o.Differences, hashedAndPending) {
		r.rehash = append(r.rehash, o)
	}
}

// update asks for the changes in place. Each round does so again, until a read shows them.
func (r *repairer) update(t turn, goal powerGoal) {
	first := len(r.Edits)
	for _, d := range t.Differences {
		if !t.updatesNow(d, goal) {
			continue
		}
		edit := t.editFor(d)
		// One call sets all metadata options, and one all the figures of a volume.
		sameCall := func(e fleet.Edit) bool {
			return e.Action == edit.Action && e.Resource == edit.Resource && e.Device == edit.Device
		}
		if !slices.ContainsFunc(r.Edits[first:], sameCall) {
			r.Edits = append(r.Edits, edit)
		}
	}
}

// updatesNow reports whether this round changes the setting in place.
func (t turn) updatesNow(d Difference, goal powerGoal) bool {
	m := t.Member
	outgoing := t.Reason != none
	switch {
	case d.Remedy != Update || d.Unknown:
		return false
	case d.Device != "" && m.VolumeAt(d.Device) == nil:
		return false
	case outgoing && d.Way != fleet.Always:
		return false
	case outgoing && d.Action == fleet.Regroup:
		// If it is to leave its subnet, the groups may be those of another VPC.
		return t.Slot.AllowsSubnet(m.Subnet)
	case d.Action == fleet.GuardStop && d.Wanted == "true":
		// A protection that was lifted for a stop comes back only after it.
		return goal != toStop || m.Off()
	case d.Action == fleet.ModifyVolume:
		// A new type can be taken back and a larger volume cannot, so the type comes first.
		return !t.restartsFor(fleet.Retype)
	}
	return true
}

// editFor returns the edit that gives the member the wanted value.
func (o *Outcome) editFor(d Difference) fleet.Edit {
	m := o.Member
	edit := fleet.Edit{Change: fleet.Change{Action: d.Action, Value: d.Wanted, Spec: o.Slot.Spec}, Member: m, Resource: m.ID}
	switch d.Action {
	case fleet.Regroup, fleet.SwitchCheck:
		if m.Interface.OneOfSeveral {
			edit.Resource = m.Interface.ID
		}
	case fleet.SetProfile:
		// EC2 replaces a profile only while the instance runs. A stopped one first loses the one that it has.
		if m.Off() && m.Observed.InstanceProfile != "" && d.Wanted != fleet.None {
			edit.Change = fleet.Change{Action: d.Action, Value: fleet.None, Former: d.Observed, Spec: &fleet.Spec{}}
		}
	case fleet.SetDeletion:
		edit.Device = m.VolumeAt(d.Device).Mapping
	case fleet.ModifyVolume:
		edit.Resource = m.VolumeAt(d.Device).ID
		edit.Disk = o.modification(d.Device)
	}
	return edit
}

// modification is all that a volume is to get, for one call. EC2 allows a volume few
// modifications a day, and a new type resets the figures that the call leaves out.
func (o *Outcome) modification(device string) (to fleet.Disk) {
	for _, d := range o.Differences {
		if d.Device != device || d.Remedy != Update || d.Action != fleet.ModifyVolume {
			continue
		}
		if d.Way == fleet.ByGrowth {
			to.SizeGiB = d.Disk.SizeGiB
		} else {
			to.Type = d.Disk.Type
			to.IOPS = d.Disk.IOPS
			to.Throughput = d.Disk.Throughput
		}
	}
	return to
}

func (s *settings) readiness() fleet.Readiness { return s.record.Readiness(s.batch) }
