package fleet

import (
	"cmp"
	"strings"
)

// Addresses is where an instance is found. Private state holds it as JSON.
type Addresses struct {
	Zone       string `json:"zone,omitzero"`
	PrivateIP  string `json:"private_ip,omitzero"`
	PrivateDNS string `json:"private_dns,omitzero"`
	PublicIP   string `json:"public_ip,omitzero"`
	PublicDNS  string `json:"public_dns,omitzero"`
}

// Addresses returns those that the instance has now.
func (i *Instance) Addresses() Addresses {
	return Addresses{i.Zone, i.PrivateIP, i.PrivateDNS, i.PublicIP, i.PublicDNS}
}

// FixedFor returns the addresses that any instance launched for the slot will have. Those that EC2 chooses are "".
func (r *Record) FixedFor(slot *Slot) Addresses {
	fixed := r.Fixed[cmp.Or(slot.Spec.Interface, slot.Spec.PrivateIP)]
	fixed.PrivateIP = cmp.Or(slot.Spec.PrivateIP, fixed.PrivateIP)
	fixed.Zone = cmp.Or(slot.Spec.Zone, fixed.Zone, r.zoneOfSubnets(slot))
	return fixed
}

// zoneOfSubnets is "" unless all of the slot's subnets are known to be in one zone.
func (r *Record) zoneOfSubnets(slot *Slot) string {
	if len(slot.Subnets) == 0 || slot.Unknown.Has(Subnet.Name) || slot.Unknown.Has("network_interface_id") {
		return ""
	}
	zone := r.Zones[slot.Subnets[0]]
	for _, subnet := range slot.Subnets {
		if r.Zones[subnet] != zone {
			return ""
		}
	}
	return zone
}

// NoteFixed records the addresses that come with each interface or private IP that a slot names.
// They outlast the member that showed them, for as long as a slot has the name.
func (r *Record) NoteFixed(b *Batch) {
	fixed := map[string]Addresses{}
	for name, addresses := range r.Fixed {
		if b.Naming(name) != nil {
			fixed[name] = addresses
		}
	}
	for _, m := range r.Live() {
		addresses := Addresses{PrivateIP: m.PrivateIP}
		// A name such as ip-10-0-0-5 goes with the address. One such as i-0123 goes with the instance.
		if strings.HasPrefix(m.PrivateDNS, "ip-") {
			addresses.PrivateDNS = m.PrivateDNS
		}
		if b.Naming(m.PrivateIP) != nil {
			fixed[m.PrivateIP] = addresses
		}
		addresses.Zone = m.Zone
		if m.Interface.HasElasticIP {
			addresses.PublicIP = m.PublicIP
			addresses.PublicDNS = m.PublicDNS
		}
		if b.Naming(m.Interface.ID) != nil {
			fixed[m.Interface.ID] = addresses
		}
	}
	r.Fixed = fixed
}
