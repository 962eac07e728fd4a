package provider

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// checkNames holds the addresses, interfaces and volumes of the members to what can be known without AWS.
func (a *arguments) checkNames(diags *diag.Diagnostics, keys []string) {
	keyOf, subnets := map[string]string{}, toStrings(append([]types.String{a.Subnet}, a.Subnets...))
	for _, key := range keys[:len(a.members)] {
		m, at := a.members[key].is, path.Root("members").AtMapKey(key)
		claim := func(argument, name, form string, wellFormed bool) {
			if other, taken := keyOf[name]; name != "" && !wellFormed {
				refuse(diags, at.AtName(argument), "%q is not %s. Correct it.", name, form)
			} else if name != "" && taken {
				refuse(diags, at.AtName(argument), "%s is given for %q too, and only one member can have it, once. Give each its own.", name, other)
			}
			keyOf[name] = key
		}
		address, _ := netip.ParseAddr(m.PrivateIP.is) // one that does not parse is no IPv4 address
		claim("private_ip", m.PrivateIP.is, "an IPv4 address", address.Is4())
		claim("network_interface_id", m.Interface.is, "the ID of a network interface", strings.HasPrefix(m.Interface.is, "eni-"))
		attaches := false
		for _, device := range slices.Sorted(maps.Keys(m.Attachments.is)) {
			volume := m.Attachments.is[device]
			claim("volume_attachments", volume.is, "the ID of a volume", strings.HasPrefix(volume.is, "vol-"))
			if attaches = attaches || volume.is != "" || volume.unknown; volume.is != "" && (device == "" || a.spec.Disk(device).Device != "") {
				refuse(diags, at.AtName("volume_attachments"), "The device name %q is empty, or an ebs_block_device has it. Choose another.", device)
			}
		}
		switch {
		case m.PrivateIP.is != "" && m.Interface.is != "":
			refuse(diags, at.AtName("private_ip"), "private_ip and network_interface_id conflict, as an interface has its own address. Give one of them.")
		case m.PrivateIP.is == "" && !attaches, m.Interface.is != "", m.Interface.unknown, m.Subnet.is != "", m.Subnet.unknown:
		case len(subnets) != 1 && !a.unknown.within("subnet_id", "subnet_ids"):
			refuse(diags, at.AtName("subnet_id"), "A member with private_ip or volume_attachments must have one possible subnet, and this has %d. Give it a subnet_id.", len(subnets))
		}
		if diags.ErrorsCount() >= mostErrors {
			return
		}
	}
}
