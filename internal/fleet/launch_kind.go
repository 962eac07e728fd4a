package fleet

import "fmt"

// LaunchKind is equal for launches that EC2 would refuse for the same reason.
// User data is no part of it, as validation has checked that.
type LaunchKind struct {
	Shared string // the settings that members can have in common
	Unique string // the address and the interface
	// Supply is those of the shared settings that decide which capacity and which quotas a launch draws on.
	Supply string
}

// LaunchKind returns that of a launch for the slot.
func (s *Slot) LaunchKind() LaunchKind {
	if s.kind != nil {
		return *s.kind
	}
	shared := *s.Spec
	shared.UserData = nil
	shared.PrivateIP = ""
	shared.Interface = ""
	volumeTypes := Distinct(Map(append([]Disk{shared.Root}, shared.Disks...), func(d Disk) string { return d.Type }))
	s.kind = &LaunchKind{
		Shared: fmt.Sprint(s.Subnets, s.Types, shared.AllSettings()),
		Unique: s.Spec.PrivateIP + s.Spec.Interface,
		Supply: fmt.Sprint(shared.Spot, shared.Zone, shared.Tenancy, shared.PlacementGroup, shared.Reservation, volumeTypes),
	}
	return *s.kind
}
