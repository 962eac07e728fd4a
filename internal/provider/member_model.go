package provider

import (
	"cmp"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

type memberModel struct {
	Tags       textByKey         `json:"tags" msgpack:"tags"`
	VolumeTags textByKey         `json:"volume_tags" msgpack:"volume_tags"`
	Subnet     value[string]     `json:"subnet_id" msgpack:"subnet_id"`
	Type       value[string]     `json:"instance_type" msgpack:"instance_type"`
	AMI        value[string]     `json:"ami" msgpack:"ami"`
	UserData   value[string]     `json:"user_data" msgpack:"user_data"`
	Partition  value[wireNumber] `json:"placement_partition_number" msgpack:"placement_partition_number"`

	PrivateIP   value[string]          `json:"private_ip" msgpack:"private_ip"`
	Interface   value[string]          `json:"network_interface_id" msgpack:"network_interface_id"`
	Attachments textByKey              `json:"volume_attachments" msgpack:"volume_attachments"`
	Zone        value[string]          `json:"availability_zone" msgpack:"availability_zone"`
	Profile     value[string]          `json:"iam_instance_profile" msgpack:"iam_instance_profile"`
	Groups      value[[]value[string]] `json:"vpc_security_group_ids" msgpack:"vpc_security_group_ids"`
}

// unknownMember is one of which every value is unknown until apply.
func unknownMember() (m memberModel) {
	for _, unknown := range []*bool{
		&m.Subnet.unknown, &m.Type.unknown, &m.UserData.unknown, &m.AMI.unknown, &m.Partition.unknown, &m.PrivateIP.unknown,
		&m.Interface.unknown, &m.Zone.unknown, &m.Profile.unknown, &m.Attachments.unknown,
	} {
		*unknown = true
	}
	return m
}

// unknownOver returns the settings that are unknown until apply for the member, given the batch's.
func (m memberModel) unknownOver(shared fleet.UnknownSettings) fleet.UnknownSettings {
	unknown := shared
	note := func(name string, given, isUnknown bool) {
		if !given && !isUnknown || unknown[name] == isUnknown {
			return
		}
		unknown = maps.Collect(maps.All(unknown))
		delete(unknown, name)
		if isUnknown {
			unknown[name] = true
		}
	}
	note("subnet_id", m.Subnet.is != "" || m.Interface.is != "", m.Subnet.unknown)
	note("instance_type", false, m.Type.unknown) // the fallback types still apply
	note("user_data", m.UserData.set, m.UserData.unknown)
	note("ami", m.AMI.is != "", m.AMI.unknown)
	note("placement_partition_number", m.Partition.set, m.Partition.unknown)
	note("private_ip", false, m.PrivateIP.unknown)
	note("network_interface_id", false, m.Interface.unknown)
	note("availability_zone", m.Zone.is != "", m.Zone.unknown)
	note("iam_instance_profile", m.Profile.is != "", m.Profile.unknown)
	return unknown
}

// layOver puts the member's own values, but for its tags, in place of the batch's.
func (m memberModel) layOver(slot *fleet.Slot) {
	if m.VolumeTags.set {
		slot.VolumeTags = toTags(toFramework(m.VolumeTags))
	}
	if m.Interface.is != "" {
		slot.Subnets = nil
	}
	if m.Subnet.is != "" || m.Subnet.unknown {
		slot.Subnets = []string{m.Subnet.is}
	}
	if m.Type.is != "" || m.Type.unknown {
		slot.Types = append([]string{m.Type.is}, slot.Types[1:]...)
	}
	slot.AttachmentsUnknown = anyUnknown(m.Attachments)
	for device, volume := range m.Attachments.is {
		if volume.is != "" || volume.unknown {
			slot.Attachments = fleet.Tags(slot.Attachments).With(fleet.Tags{device: volume.is})
		}
	}

	spec := *slot.Spec
	spec.AMI, spec.Partition = cmp.Or(m.AMI.is, spec.AMI), cmp.Or(int32(m.Partition.is), spec.Partition)
	if m.UserData.set {
		spec.SetUserDataText(m.UserData.is)
	}
	own := func(name string, field *string, given value[string]) {
		if given.is != "" {
			*field, spec.Own = given.is, append(spec.Own, name)
		}
	}
	own("availability_zone", &spec.Zone, m.Zone)
	own("iam_instance_profile", &spec.InstanceProfile, m.Profile)
	own("network_interface_id", &spec.Interface, m.Interface)
	own("private_ip", &spec.PrivateIP, m.PrivateIP)
	groups := slices.DeleteFunc(fleet.Each(m.Groups.is, func(g value[string]) string { return g.is }), func(g string) bool { return g == "" })
	switch {
	case spec.Interface != "" || m.Groups.unknown || slices.ContainsFunc(m.Groups.is, func(g value[string]) bool { return g.unknown }):
		spec.SecurityGroups = nil
	case len(groups) > 0:
		spec.SecurityGroups = slices.Sorted(slices.Values(groups))
	case !m.UserData.set && m.AMI.is == "" && !m.Partition.set && spec.Own == nil:
		return // it shares the batch's spec, which is hashed once
	}
	slot.Spec, slot.SpecHash = new(spec), spec.Hash()
}

func anyUnknown(texts textByKey) bool {
	return texts.unknown || slices.ContainsFunc(slices.Collect(maps.Values(texts.is)), func(text value[string]) bool { return text.unknown })
}
