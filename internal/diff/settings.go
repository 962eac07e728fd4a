package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Memo keeps each member's differences until there is news of it, as a long roll takes thousands of diffs.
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
	if e := s.memo[m]; e.slot == slot && e.hash == m.SpecHash && e.revision == m.Revision() {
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

// lacks reports whether the member is yet to get an edit of the configuration.
func (d Difference) lacks() bool { return d.Edited && d.Remedy != Trust }

// fits reports whether a launch for the slot could have produced the instance.
func (s *settings) fits(slot *fleet.Slot, m *fleet.Member) bool {
	return !slot.SpecUnknown() && !slices.ContainsFunc(s.Differences(slot, m), Difference.lacks)
}

// misfit says why only a replacement can make the member as the slot wants it.
func (s *settings) misfit(slot *fleet.Slot, m *fleet.Member) Reason {
	reason := none
	// Which key an instance gets depends on every value.
	if slot.SpecUnknown() && (m.Role() == fleet.Spare || s.record.KeysGuessed) {
		reason = Unknown
	}
	for _, d := range s.Differences(slot, m) {
		switch {
		case d.Remedy != Replace:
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

// noteRehash gives the member its slot's hash once it has all that this stands for.
func (r *repairer) noteRehash(o *Outcome) {
	lacks := func(d Difference) bool {
		return d.lacks() && d.Setting != fleet.InstanceType && d.Setting != fleet.Subnet
	}
	if m := o.Member; m.SpecHash != o.Slot.SpecHash && !o.Slot.SpecUnknown() && !m.Borrowed && m.Origin != fleet.Launched &&
		!slices.ContainsFunc(o.Differences, lacks) {
		r.rehash = append(r.rehash, o)
	}
}

// update asks for the changes in place, and goes on asking until a read shows them.
func (r *repairer) update(t turn, to course) {
	slot, m, first := t.Slot, t.Member, len(r.Edits)
	for _, d := range t.Differences {
		change, resource := fleet.Change{Action: d.Action, Value: d.Wanted, Spec: slot.Spec}, m.ID
		switch volume := m.VolumeAt(d.Device); {
		case d.Remedy != Update, d.Unknown, t.Reason != none && d.Way != fleet.Always, d.Device != "" && volume == nil:
			continue
		// The groups may be of the VPC that its successor is in.
		case d.Action == fleet.Regroup && t.Reason != none && !slot.AllowsSubnet(m.Subnet):
			continue
		// A protection that was lifted for a stop comes back after it.
		case d.Action == fleet.GuardStop && d.Wanted == "true" && to == toStop && !m.Off():
			continue
		// A new type can be taken back and a larger volume cannot, so the type comes first.
		case d.Action == fleet.ModifyVolume && t.restartsFor(fleet.Retype):
			continue
		case (d.Action == fleet.Regroup || d.Action == fleet.SwitchCheck) && m.Interface.OneOfSeveral:
			resource = m.Interface.ID
		// EC2 replaces a profile only while the instance runs.
		case d.Action == fleet.SetProfile && m.Off() && m.Observed.InstanceProfile != "" && d.Wanted != fleet.None:
			change = fleet.Change{Action: d.Action, Value: fleet.None, Former: d.Observed, Spec: &fleet.Spec{}}
		case d.Action == fleet.SetDeletion:
			change.Device = volume.Mapping
		case d.Action == fleet.ModifyVolume:
			resource, change.Disk = volume.ID, t.modified(d.Device)
		}
		if !slices.ContainsFunc(r.Edits[first:], func(e fleet.Edit) bool {
			return e.Action == d.Action && e.Resource == resource && e.Device == change.Device
		}) {
			r.edit(m, resource, change)
		}
	}
}

// modified is all that a volume is to get. It takes few modifications a day, and a new type resets the figures that its call omits.
func (o *Outcome) modified(device string) (to fleet.Disk) {
	wanted := o.Slot.Spec.Disk(device)
	for _, d := range o.Differences {
		switch {
		case d.Device != device || d.Remedy != Update || d.Action != fleet.ModifyVolume:
		case d.Way == fleet.ByGrowth:
			to.SizeGiB = wanted.SizeGiB
		default:
			to.Type, to.IOPS, to.Throughput = wanted.Type, wanted.IOPS, wanted.Throughput
		}
	}
	return to
}
