package provider

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// claims gives the key of the member that names each address, interface and volume.
type claims map[string]string

// checkNames holds the addresses, interfaces and volumes of the members to what can be known without AWS.
func (a *arguments) checkNames(diags *diag.Diagnostics, keys []string) {
	claimed := claims{}
	subnets := len(a.subnets())
	subnetIsOpen := subnets != 1 && !a.unknown("subnet_id", "subnet_ids")
	for _, key := range keys[:len(a.members)] {
		member := a.members[key]
		at := path.Root("members").AtMapKey(key)
		a.checkClaims(diags, key, claimed)

		hasAddress := member["private_ip"].text() != ""
		hasInterface := member["network_interface_id"].text() != ""
		hasVolume := slices.ContainsFunc(member["volume_attachments"].elements(), value.set)
		hasOwnSubnet := member["network_interface_id"].set() || member["subnet_id"].set()
		switch {
		case hasInterface && hasAddress:
			refuse(diags, at.AtName("private_ip"), "private_ip and network_interface_id conflict, as an interface has its own address. Give one of them.")
		case (hasAddress || hasVolume) && !hasOwnSubnet && subnetIsOpen:
			refuse(diags, at.AtName("subnet_id"), "A member with private_ip or volume_attachments must have one possible subnet, and this has %d. Give it a subnet_id.", subnets)
		}
		for _, argument := range []string{"vpc_security_group_ids", "associate_public_ip_address", "ipv6_address_count"} {
			if hasInterface && member[argument].text() != "" {
				refuse(diags, at.AtName(argument), "%s and network_interface_id conflict, as an interface has its own groups and addresses. "+
					"Set them on the interface, and remove this.", argument)
			}
		}
		if diags.ErrorsCount() >= mostErrors {
			return
		}
	}
}

// checkClaims wants each name of the member's to be well formed, and to be nobody else's.
func (a *arguments) checkClaims(diags *diag.Diagnostics, key string, claimed claims) {
	member := a.members[key]
	at := path.Root("members").AtMapKey(key)
	claim := func(argument, name, form string, wellFormed bool) {
		other, taken := claimed[name]
		switch {
		case name == "":
			return
		case !wellFormed:
			refuse(diags, at.AtName(argument), "%q is not %s. Correct it.", name, form)
		case taken:
			refuse(diags, at.AtName(argument), "%s is given for %q too, and only one member can have it, once. Give each its own.", name, other)
		}
		claimed[name] = key
	}

	ip := member["private_ip"].text()
	address, _ := netip.ParseAddr(ip) // one that does not parse is no IPv4 address
	claim("private_ip", ip, "an IPv4 address", address.Is4())

	nic := member["network_interface_id"].text()
	claim("network_interface_id", nic, "the ID of a network interface", strings.HasPrefix(nic, "eni-"))

	volumes := member["volume_attachments"].entries()
	for _, device := range volumes.keys() {
		id := volumes[device].text()
		claim("volume_attachments", id, "the ID of a volume", strings.HasPrefix(id, "vol-"))
		unusable := device == "" || a.launches[key].spec.Disk(device).Device != ""
		if id != "" && unusable {
			refuse(diags, at.AtName("volume_attachments"), "The device name %q is empty, or an ebs_block_device has it. Choose another.", device)
		}
	}
}
