package fleet

import (
	"maps"
	"net/netip"
	"slices"
)

// A slot may name an address, an interface and volumes. They are the user's, and outlive its members.

// Names returns the address and the IDs that the slot names.
func (s *Slot) Names() []string {
	if !s.Pinned() {
		return nil
	}
	names := append(slices.Sorted(maps.Values(s.Attachments)), s.Spec.PrivateIP, s.Spec.Interface)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Pinned reports whether the slot names anything. Its member then has to go before another can come.
func (s *Slot) Pinned() bool {
	namesVolumes := len(s.Attachments) > 0 || s.AttachmentsUnknown
	return s.Spec.PrivateIP != "" || s.Spec.Interface != "" || namesVolumes
}

// NamesUnknown reports whether anything that the slot names is unknown until apply.
func (s *Slot) NamesUnknown() bool {
	return s.AttachmentsUnknown || s.Unknown.Has("private_ip") || s.Unknown.Has("network_interface_id")
}

// Naming returns the slot that names an address, an interface or a volume, or nil.
func (b *Batch) Naming(name string) *Slot { return b.byName[name] }

// Lacks returns the devices at which the instance does not have the slot's volume, in order.
func (s *Slot) Lacks(i *Instance) (devices []string) {
	for device, id := range s.Attachments {
		v := i.VolumeAt(device)
		attached := v != nil && v.ID == id && !v.InTransit
		if id != "" && !attached {
			devices = append(devices, device)
		}
	}
	slices.Sort(devices)
	return devices
}

// DeviceOf returns the device at which the slot wants the volume, or "" if it does not name it.
func (s *Slot) DeviceOf(v *Volume) string {
	for device, id := range s.Attachments {
		if id == v.ID {
			return device
		}
	}
	return ""
}

// Places reports whether the slot names the volume, at the device where it is.
func (s *Slot) Places(v *Volume) bool { return SameDevice(s.DeviceOf(v), v.Device) }

// NoteNames adds the batch's volumes and interfaces to Named, and to Found those volumes that a member has already.
func (r *Record) NoteNames(b *Batch) {
	r.Named = maps.Collect(maps.All(r.Named))
	r.Found = maps.Collect(maps.All(r.Found))
	for _, m := range r.Members {
		for _, v := range m.Volumes {
			if b.Naming(v.ID) != nil && !r.Named[v.ID] {
				r.Found[v.ID] = true
			}
		}
	}
	for _, name := range b.NamedIDs() {
		r.Named[name] = true
	}
}

// NoteNamesApplied follows an apply that has given every member what it names, and taken what it does not.
func (r *Record) NoteNamesApplied(b *Batch) {
	r.Named = nil
	r.NoteNames(b)
	r.Found = nil
}

// NamedIDs returns the volumes and interfaces that the batch names.
func (b *Batch) NamedIDs() (ids []string) {
	for name, slot := range b.byName {
		if name != slot.Spec.PrivateIP {
			ids = append(ids, name)
		}
	}
	slices.Sort(ids)
	return ids
}

// PlacesVolume reports whether the batch manages the volume's attachment: it names the volume, or has attached it before.
func (r *Record) PlacesVolume(b *Batch, id string) bool {
	return b.byName[id] != nil || r.Named[id] && !r.Found[id]
}

// GoingWith returns the volumes and interfaces that a termination of the members would delete, and that the batch does not name.
func (r *Record) GoingWith(b *Batch, members []*Member) (ids []string) {
	for _, m := range members {
		ids = append(ids, m.deletedOnTermination()...)
	}
	return slices.DeleteFunc(ids, func(id string) bool { return r.IsNamed(b, id) })
}

// IsNamed reports whether the volume or interface is one that the batch names, or did until an apply that has yet to succeed.
func (r *Record) IsNamed(b *Batch, id string) bool { return b.byName[id] != nil || r.Named[id] }

// Place is where EC2 has a volume, an interface or a subnet.
type Place struct {
	ID, Zone, Subnet string
	Range            netip.Prefix // of a subnet
	Addresses        []string     // of an interface, secondary ones too
	// Holder is the ID of the instance that has it, if any.
	Holder      string
	MultiAttach bool
}

// WouldDeleteNamed reports whether a termination of the instance would take a named volume or interface with it.
func (r *Record) WouldDeleteNamed(b *Batch, i *Instance) bool {
	return slices.ContainsFunc(i.deletedOnTermination(), func(id string) bool { return r.IsNamed(b, id) })
}

// deletedOnTermination returns the IDs of the interface and the volumes that go with the instance.
func (i *Instance) deletedOnTermination() (ids []string) {
	if !i.Interface.Keep {
		ids = append(ids, i.Interface.ID)
	}
	for _, v := range i.Volumes {
		if !v.Keep {
			ids = append(ids, v.ID)
		}
	}
	return ids
}
