package diff

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Remedy is what is done about a difference.
type Remedy int

// The remedies.
const (
	Leave   Remedy = iota // it is only reported
	Update                // while the member runs
	Resize                // while it is stopped
	Replace               // unless replace_outdated_members spares it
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
	// In place, an argument that is no longer set leaves the value as it is.
	differences = slices.DeleteFunc(differences, func(d Difference) bool { return d.Remedy == Update && d.Wanted == "" })
	s.memo[m] = memoEntry{slot, m.SpecHash, m.Revision(), differences}
	return differences
}

func (s *settings) remedy(slot *fleet.Slot, m *fleet.Member, d Difference) Remedy {
	var inPlace bool
	switch d.Way {
	case fleet.Always:
		inPlace = true
	case fleet.ByUpdate:
		// A member that a resize has made burstable gets the credit option that its launch had to go without.
		inPlace = s.batch.UpdateInPlace || d.Action == fleet.SetCredits && !d.Edited && m.Resized()
	case fleet.ByGrowth:
		inPlace = s.resizable(m) && (d.Edited || s.batch.UpdateInPlace) && s.grows(m, d)
	case fleet.ByResize:
		if s.needsType(slot, m) {
			return Resize
		}
	}
	switch volume := m.VolumeAt(d.Device); {
	case inPlace && d.Device != "" && len(m.Volumes) > 0 && (volume == nil || volume.Later || s.record.IsNamed(s.batch, volume.ID)):
		return Leave // what is there now is not what we made
	case inPlace:
		return Update
	case d.Edited && !m.Borrowed():
		return Replace
	}
	return Leave
}

// grows reports whether the wanted size is the larger. An unset one was the image's, the least that can be launched.
func (s *settings) grows(m *fleet.Member, d Difference) bool {
	has, _ := strconv.Atoi(cmp.Or(d.Shown, s.record.Specs[m.SpecHash][d.Argument()], s.record.ReadSpecs[m.SpecHash][d.Argument()]))
	wanted, _ := strconv.Atoi(d.Wanted)
	return wanted > has
}

// resizable reports whether the member may get another type or larger volumes instead of being replaced.
func (s *settings) resizable(m *fleet.Member) bool {
	return s.batch.ResizeInPlace && !m.Spot && !m.Borrowed()
}

// needsType reports whether the member is to get another type.
func (s *settings) needsType(slot *fleet.Slot, m *fleet.Member) bool {
	return s.resizable(m) && !slot.AllowsType(m.Type)
}

// fits reports whether a launch for the slot could have produced the instance.
func (s *settings) fits(slot *fleet.Slot, m *fleet.Member) bool {
	return !slot.SpecUnknown && !slices.ContainsFunc(s.Differences(slot, m), func(d Difference) bool {
		return d.Edited || slices.Contains(slot.Spec.Own, d.Name)
	})
}

// misfit says why only a replacement can make the member as the slot wants it.
func (s *settings) misfit(slot *fleet.Slot, m *fleet.Member) Reason {
	if slot.SpecUnknown {
		return Unknown
	}
	for _, d := range s.Differences(slot, m) {
		switch {
		case d.Remedy != Replace:
		case d.Setting == fleet.InstanceType:
			return TypeDropped
		case d.Setting == fleet.Subnet:
			return SubnetDropped
		default:
			return SpecChanged
		}
	}
	return none
}

// rehash gives the member its slot's hash once it has all that this stands for.
func (r *repairer) rehash(k Kept) {
	lacks := func(d Difference) bool {
		return d.Edited && d.Setting != fleet.InstanceType && d.Setting != fleet.Subnet
	}
	if m := k.Member; m.SpecHash != k.Slot.SpecHash && !k.Slot.SpecUnknown && !m.Borrowed() && m.Origin != fleet.Launched &&
		!slices.ContainsFunc(r.Differences(k.Slot, m), lacks) {
		r.Rehash = append(r.Rehash, k)
	}
}

// update asks for the changes in place, and goes on asking until a read shows them.
func (r *repairer) update(p place, to course) {
	slot, m, first := p.Slot, p.Member, len(r.Edits)
	for _, d := range r.Differences(slot, m) {
		change, resource := fleet.Change{Action: d.Action, Value: d.Wanted, Spec: slot.Spec}, m.ID
		switch volume := m.VolumeAt(d.Device); {
		case d.Remedy != Update, p.outdated != none && d.Way != fleet.Always, d.Device != "" && volume == nil:
			continue
		// The groups may be of the VPC that its successor is in.
		case d.Action == fleet.Regroup && p.outdated != none && !slot.AllowsSubnet(m.Subnet):
			continue
		// A protection that was lifted for a stop comes back after it.
		case d.Action == fleet.GuardStop && d.Wanted == "true" && to == toStop && !m.Off():
			continue
		// A new type can be taken back and a larger volume cannot, so the type comes first.
		case d.Action == fleet.ModifyVolume && r.needsType(slot, m):
			continue
		case (d.Action == fleet.Regroup || d.Action == fleet.SwitchCheck) && m.Interface.HasCompany:
			resource = m.Interface.ID
		// EC2 replaces a profile only while the instance runs.
		case d.Action == fleet.SetProfile && m.Off() && m.Shown.InstanceProfile != "":
			change.Value, change.Spec = fleet.None, &fleet.Spec{}
		case d.Action == fleet.SetDeletion:
			change.Device = volume.Mapping
		case d.Action == fleet.ModifyVolume:
			resource, change.Disk = volume.ID, r.modified(p.Kept, d.Device)
		}
		if !slices.ContainsFunc(r.Edits[first:], func(e fleet.Edit) bool {
			return e.Action == d.Action && e.Resource == resource && e.Device == change.Device
		}) {
			r.edit(m, resource, change)
		}
	}
}

// modified is all that a volume is to get. It takes few modifications a day, and a new type resets the figures that its call omits.
func (r *repairer) modified(k Kept, device string) (to fleet.Disk) {
	wanted := k.Slot.Spec.Disk(device)
	for _, d := range r.Differences(k.Slot, k.Member) {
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

// Unread returns the members that the changes would touch for nothing but settings that have not been read, but can be.
func (c *Changes) Unread() (members []*fleet.Member) {
	for _, k := range c.Members() {
		acted := slices.DeleteFunc(slices.Clone(c.Differences(k.Slot, k.Member)), func(d Difference) bool { return !c.Acts(d) })
		if slices.ContainsFunc(acted, func(d Difference) bool { return d.Source == fleet.OnRequest && d.Shown == "" }) &&
			!slices.ContainsFunc(acted, func(d Difference) bool { return d.Remedy == Replace && d.Source != fleet.OnRequest }) {
			members = append(members, k.Member)
		}
	}
	return members
}

// Acts reports whether an apply does something about the difference.
func (c *Changes) Acts(d Difference) bool {
	return d.Remedy != Leave && (d.Remedy != Replace || c.batch.ReplaceOutdated)
}
