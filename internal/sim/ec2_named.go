package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Volumes, interfaces and addresses that outlive an instance.

// Interface is a network interface that was made apart from an instance.
type Interface struct {
	Subnet, Address string
	Groups          []string
}

// holds reports whether the instance has yet to let go of what it had.
func (c *Cloud) holds(i *Instance) bool {
	return i != nil && i.StateAt(time.Now().Add(-c.options.ReleaseLag)) != "terminated"
}

// release frees or deletes what detaches and terminations have let go of by now.
func (c *Cloud) release() {
	for id, v := range c.volumes {
		switch i := c.byID[id]; {
		case i == nil:
		case !c.holds(i) && v.DeleteOnTermination:
			delete(c.volumes, id)
		case v.detachIsDue() && !v.Mounted:
			c.free(v, v.detached) // listings lag behind that moment, and not behind the next call
		case !c.holds(i):
			c.free(v, time.Now())
		}
	}
	for id := range c.interfaces {
		if i := c.byID[id]; i != nil && !c.holds(i) {
			if delete(c.byID, id); i.DeletesInterface {
				delete(c.interfaces, id)
			}
		}
	}
}

func (v *Volume) detachIsDue() bool { return !v.detached.IsZero() && !time.Now().Before(v.detached) }

func (c *Cloud) free(v *Volume, at time.Time) {
	i := c.byID[v.ID]
	v.detached = at
	i.formerVolumes = append(slices.Clip(i.formerVolumes), *v)
	i.Volumes = slices.DeleteFunc(i.Volumes, func(other *Volume) bool { return other == v })
	v.detached, v.DeleteOnTermination = time.Time{}, false
	delete(c.byID, v.ID)
}

func (c *Cloud) attachVolume(call Call) (reply, *Error) {
	id, device := call.Params.Get("VolumeId"), call.Params.Get("Device")
	instances, failure := c.lookUp([]string{call.Params.Get("InstanceId")})
	if failure != nil {
		return nil, failure
	}
	switch i, v := instances[0], c.volumes[id]; {
	case v == nil && c.byID[id] != nil:
		return nil, refusal("VolumeInUse", "%s is already attached to an instance", id)
	case v == nil || c.isHidden(id):
		return nil, refusal("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
	case i.State() != "running" && i.State() != "stopped":
		return nil, refusal("IncorrectState", "Instance '%s' is not 'running'.", i.ID)
	case v.Zone != i.Zone():
		return nil, refusal("InvalidVolume.ZoneMismatch", "The volume '%s' is not in the same availability zone as instance '%s'", id, i.ID)
	case c.byID[id] != nil && !v.MultiAttach:
		return nil, refusal("VolumeInUse", "%s is already attached to an instance", id)
	case c.modificationState(v) == "modifying":
		return nil, refusal("OperationNotPermitted", "Cannot attach volume %s when it is in modification state: MODIFYING", id)
	case slices.ContainsFunc(i.Volumes, func(other *Volume) bool { return other.Device == device }):
		return nil, refusal("InvalidParameterValue", "Invalid value '%s' for unixDevice. Attachment point %[1]s is already in use", device)
	default:
		i.Writes++
		v.stuck = v.Sticks > 0
		v.Sticks = max(v.Sticks-1, 0)
		v.Device, v.attached = device, time.Now()
		i.Volumes, c.byID[id] = append(i.Volumes, v), i
	}
	return reply{leaf("status", "attaching")}, nil
}

func (c *Cloud) detachVolume(call Call) (reply, *Error) {
	id := call.Params.Get("VolumeId")
	switch i, v := c.byID[id], c.volumes[id]; {
	case v == nil || i == nil:
		return nil, refusal("IncorrectState", "Volume '%s' is in the 'available' state.", id)
	case cmp.Or(call.Params.Get("InstanceId"), i.ID) != i.ID:
		return nil, refusal("InvalidAttachment.NotFound", "The volume %s is not attached to the instance", id)
	default:
		i.Writes++
		v.detached, v.Mounted = cmp.Or(v.detached, time.Now().Add(c.options.Attaching)), v.Mounted && call.Params.Get("Force") != "true"
	}
	return reply{leaf("status", "detaching")}, nil
}

// mappings returns the volumes that the instance had at a time.
func (c *Cloud) mappings(i *Instance, asOf time.Time) string {
	volumes := slices.Clone(i.Volumes)
	for _, v := range i.formerVolumes {
		if asOf.Before(v.detached) {
			volumes = append(volumes, &v)
		}
	}
	volumes = slices.DeleteFunc(volumes, func(v *Volume) bool { return v.Zone != "" && asOf.Before(v.attached) })
	return items("blockDeviceMapping", volumes, func(v *Volume) string {
		status := "attached"
		if !v.detached.IsZero() && !asOf.Before(v.detached.Add(-c.options.Attaching)) {
			status = "detaching"
		} else if v.stuck || v.Zone != "" && asOf.Before(v.attached.Add(c.options.Attaching)) {
			status = "attaching"
		}
		return leaf("deviceName", v.Device) + element("ebs", leaf("volumeId", v.ID), leaf("deleteOnTermination", v.DeleteOnTermination),
			leaf("status", status), leaf("attachTime", timestamp(cmp.Or(v.attached, i.launched))))
	})
}

// readNamed gives a launch its fixed address or existing interface.
func (c *Cloud) readNamed(call Call, i *Instance) *Error {
	p := call.Params
	i.PrivateIP, i.Interface = cmp.Or(p.Get("PrivateIpAddress"), p.Get("NetworkInterface.1.PrivateIpAddress")), p.Get("NetworkInterface.1.NetworkInterfaceId")
	forNewOnes := []string{"SubnetId", "SecurityGroupId.1", "PrivateIpAddress", "AssociatePublicIpAddress", "Ipv6AddressCount"}
	switch nic := c.interfaces[i.Interface]; {
	case i.PrivateIP+i.Interface == "":
	case call.Int("MaxCount") > 1:
		return refusal("InvalidParameterCombination", "Multiple instances cannot be launched with a specific address or network interface.")
	case p.Has("PrivateIpAddress") && p.Has("NetworkInterface.1.DeviceIndex"):
		return refusal("InvalidParameterCombination", "Network interfaces and an instance-level private IP address should not be specified on the same request")
	case i.Interface == "":
	case nic == nil || c.isHidden(i.Interface):
		return refusal("InvalidNetworkInterfaceID.NotFound", "The networkInterface ID '%s' does not exist", i.Interface)
	case p.Get("NetworkInterface.1.DeleteOnTermination") == "true", slices.ContainsFunc(forNewOnes, func(name string) bool { return p.Has("NetworkInterface.1." + name) }):
		return refusal("InvalidParameterCombination", "A network interface may not specify both a network interface ID and these attributes")
	case c.templates[templateOf(call)].TagsInterfaces && !i.SecondInterface:
		return refusal("InvalidParameterValue", "You cannot specify tags for network interfaces if there are no network interfaces being created by the request.")
	default:
		i.Subnet, i.PrivateIP, i.Groups = nic.Subnet, nic.Address, nic.Groups
	}
	return nil
}

// checkFree refuses a launch whose address or interface is held.
func (c *Cloud) checkFree(i *Instance) *Error {
	switch held := i.Interface != "" && c.byID[i.Interface] != nil; {
	case held && c.options.InterfaceInUseIsInvalid:
		return refusal("InvalidParameterValue", "Interface: [%s] in use.", i.Interface)
	case held:
		return refusal("InvalidNetworkInterface.InUse", "Interface: [%s] in use.", i.Interface)
	case i.Interface == "" && i.PrivateIP != "" && slices.ContainsFunc(c.instances, func(other *Instance) bool {
		return other.Subnet == i.Subnet && (other.Address() == i.PrivateIP || other.SecondaryIP == i.PrivateIP) && c.holds(other)
	}):
		return refusal("InvalidIPAddress.InUse", "Address %s is in use.", i.PrivateIP)
	}
	return nil
}

func (c *Cloud) describeInterfaces(call Call) (reply, *Error) {
	filters, failure := readFilters(call, "network-interface-id", "private-ip-address", "addresses.private-ip-address")
	if failure != nil || len(filters) != 1 {
		return nil, cmp.Or(failure, refusal("UnsupportedOperation", "The simulator lists interfaces by one filter"))
	}
	// This is a large account. Of the filters here, only those by address would spare it the paging.
	if filters[0].name == "network-interface-id" && !call.Params.Has("MaxResults") {
		return nil, refusal("OperationNotPermitted", "This request has too many results. Use pagination, or a supported filter.")
	}
	var found []string
	add := func(id, subnet, address string, holder *Instance) {
		fields := leaf("networkInterfaceId", id) + leaf("subnetId", subnet) + leaf("availabilityZone", zoneOf(subnet)) + leaf("privateIpAddress", address)
		addresses := []string{address}
		if holder != nil {
			fields += element("attachment", leaf("instanceId", holder.ID))
		}
		if holder != nil && holder.SecondaryIP != "" {
			addresses = append(addresses, holder.SecondaryIP)
		}
		fields += items("privateIpAddressesSet", addresses, func(address string) string { return leaf("privateIpAddress", address) })
		if call.Params.Get("Filter.1.Name") != "addresses.private-ip-address" {
			addresses = addresses[:1]
		}
		if filters[0].matches(id) || slices.ContainsFunc(addresses, filters[0].matches) {
			found = append(found, fields)
		}
	}
	for _, id := range slices.DeleteFunc(slices.Sorted(maps.Keys(c.interfaces)), c.isHidden) {
		add(id, c.interfaces[id].Subnet, c.interfaces[id].Address, c.byID[id])
	}
	for _, i := range c.instances {
		if i.Interface == "" && c.holds(i) {
			add(i.interfaceID(), i.Subnet, i.Address(), i)
		}
	}
	return c.page(call, "networkInterfaceSet", found)
}

// describeSubnets gives every subnet the same range.
func (c *Cloud) describeSubnets(call Call) (reply, *Error) {
	var found []string
	for _, id := range slices.DeleteFunc(call.List("Filter.1.Value.%d"), c.isHidden) {
		found = append(found, leaf("subnetId", id)+leaf("availabilityZone", zoneOf(id))+leaf("cidrBlock", "10.0.0.0/8"))
	}
	return c.page(call, "subnetSet", found)
}
