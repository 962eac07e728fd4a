package provider

import (
	"net/netip"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// checkNames holds the addresses, interfaces and volumes of the members to what can be known without AWS.
func (a *arguments) checkNames(diags *diag.Diagnostics, keys []string) {
	keyOf, subnets := map[string]string{}, len(a.subnets())
	subnetsUnknown := a.unknown("subnet_id", "subnet_ids")
	for _, key := range keys[:len(a.members)] {
		member, at := a.members[key], path.Root("members").AtMapKey(key)
		claim := func(argument, name, form string, wellFormed bool) {
			switch other, taken := keyOf[name]; {
			case name == "":
			case !wellFormed:
				refuse(diags, at.AtName(argument), "%q is not %s. Correct it.", name, form)
			case taken:
				refuse(diags, at.AtName(argument), "%s is given for %q too, and only one member can have it, once. Give each its own.", name, other)
			}
			keyOf[name] = key
		}
		ip, nic := member["private_ip"].text(), member["network_interface_id"].text()
		address, _ := netip.ParseAddr(ip) // one that does not parse is no IPv4 address
		claim("private_ip", ip, "an IPv4 address", address.Is4())
		claim("network_interface_id", nic, "the ID of a network interface", strings.HasPrefix(nic, "eni-"))
		volumes, needsOneSubnet := member["volume_attachments"].entries(), ip != ""
		for _, device := range volumes.keys() {
			id := volumes[device].text()
			claim("volume_attachments", id, "the ID of a volume", strings.HasPrefix(id, "vol-"))
			needsOneSubnet = needsOneSubnet || id != "" || volumes[device].unknown()
			if id != "" && (device == "" || a.spec.Disk(device).Device != "") {
				refuse(diags, at.AtName("volume_attachments"), "The device name %q is empty, or an ebs_block_device has it. Choose another.", device)
			}
		}

		hasOwnPlace := nic != "" || member["subnet_id"].text() != "" || member.unknown("network_interface_id", "subnet_id")
		switch {
		case ip != "" && nic != "":
			refuse(diags, at.AtName("private_ip"), "private_ip and network_interface_id conflict, as an interface has its own address. Give one of them.")
		case nic != "" && len(member["vpc_security_group_ids"].elements()) > 0:
			refuse(diags, at.AtName("vpc_security_group_ids"), "vpc_security_group_ids and network_interface_id conflict, as an interface has its own groups. "+
				"Set them on the interface, and remove this.")
		case needsOneSubnet && !hasOwnPlace && subnets != 1 && !subnetsUnknown:
			refuse(diags, at.AtName("subnet_id"), "A member with private_ip or volume_attachments must have one possible subnet, and this has %d. Give it a subnet_id.", subnets)
		}
		if diags.ErrorsCount() >= mostErrors {
			return
		}
	}
}
