package provider

import (
	"cmp"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// readSpec goes through the table of settings, each of which knows the path of its argument.
func readSpec(o object) (spec fleet.Spec, unknown fleet.UnknownSettings) {
	for _, row := range fleet.SpecRows {
		v := o.at(row.Path())
		text := v.text()
		if row.Name == fleet.MarketTypeSetting && o.at("instance_market_options").block().given() {
			text = "spot" // the block alone asks for it
		}
		if text != "" {
			row.Set(&spec, text)
		}
		if v.unknown() {
			unknown = noteUnknown(unknown, &row.Setting, "", v)
		}
	}
	if spec.Metadata.Endpoint == "" && o.at("metadata_options").block().given() {
		spec.Metadata.Endpoint = "enabled" // as for aws_instance
		spec.Metadata.EndpointImplied = true
	}

	readDisk := func(device string, block value) (disk fleet.Disk) {
		for _, row := range fleet.DiskRows {
			v := block.get(row.Name)
			row.Set(&disk, v.text())
			unknown = noteUnknown(unknown, &row.Setting, fleet.BlockOf(device), v)
		}
		return disk
	}
	spec.Root = readDisk(fleet.RootDevice, o["root_block_device"].block())
	devicesUnknown := !o["ebs_block_device"].IsKnown()
	for _, block := range o["ebs_block_device"].elements() {
		if device := block.get("device_name"); device.unknown() {
			devicesUnknown = true
		} else {
			spec.Disks = append(spec.Disks, readDisk(device.text(), block))
		}
	}
	slices.SortFunc(spec.Disks, func(a, b fleet.Disk) int { return cmp.Compare(a.Device, b.Device) })

	unknown = unknown.With("ebs_block_device", devicesUnknown)
	unknown = unknown.With(fleet.LaunchTemplate.Name, o.unknown("launch_template"))
	unknown = unknown.With(fleet.InstanceType.Name, o.unknown("instance_type", "fallback_instance_types"))
	return spec, unknown.With(fleet.Subnet.Name, o.unknown("subnet_id", "subnet_ids"))
}

// noteUnknown notes whether a setting's value is unknown, unless that cannot make a member outdated.
func noteUnknown(unknown fleet.UnknownSettings, setting *fleet.Setting, block string, v value) fleet.UnknownSettings {
	if setting.Way == fleet.Always {
		return unknown
	}
	return unknown.With(block+cmp.Or(setting.AliasOf, setting.Name), v.unknown())
}

// readDeviceTags returns the tags of each block device, by its name or fleet.RootDevice.
func readDeviceTags(o object) map[string]fleet.Tags {
	all := map[string]fleet.Tags{}
	for _, block := range slices.Concat(o["root_block_device"].elements(), o["ebs_block_device"].elements()) {
		if device := block.get("device_name"); !device.unknown() {
			all[cmp.Or(device.text(), fleet.RootDevice)] = block.get("tags").tags()
		}
	}
	return all
}
