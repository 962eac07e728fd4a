package provider

import (
	"cmp"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// launchValues is the launch arguments of the batch, or those of a member laid over the batch's.
type launchValues struct {
	spec    fleet.Spec
	unknown fleet.UnknownSettings
	// deviceTags has an entry for each block device that is written, by its name or fleet.RootDevice.
	deviceTags map[string]fleet.Tags
}

func readBatchLaunch(batch object) *launchValues {
	l := launchValues{}.with(batch, func(spec *fleet.Spec, row *fleet.Row[fleet.Spec], text string) { row.Set(spec, text) })
	l.unknown = l.unknown.With(fleet.LaunchTemplate.Name, batch.unknown("launch_template"))
	l.unknown = l.unknown.With(fleet.InstanceType.Name, batch.unknown("instance_type", "fallback_instance_types"))
	l.unknown = l.unknown.With(fleet.Subnet.Name, batch.unknown("subnet_id", "subnet_ids"))
	return l
}

// of returns the values for a member. Those without a launch argument of their own share the batch's, which are hashed once.
func (l *launchValues) of(member object) *launchValues {
	for name := range member {
		if memberArguments()[name].isSetting {
			return l.with(member, (*fleet.Spec).Override)
		}
	}
	return l
}

// with returns a copy that has each value which the object sets. It goes through the table of settings, which knows their paths.
func (l launchValues) with(o object, set func(*fleet.Spec, *fleet.Row[fleet.Spec], string)) *launchValues {
	for n := range fleet.SpecRows {
		row := &fleet.SpecRows[n]
		v := o.at(row.Path())
		if row.Name == fleet.MarketTypeSetting && o["instance_market_options"].block().given() && !v.set() {
			v = textValue("spot") // the block alone asks for it
		}
		// Only for user data does "" mean none, and not the batch's.
		if v.set() || row.Name == fleet.UserDataSetting && v.given() {
			set(&l.spec, row, v.text())
			l.noteUnknown(&row.Setting, "", v)
		}
	}
	if l.spec.Interface != "" {
		l.spec.SecurityGroups = nil
	}
	l.implyEndpoint(o["metadata_options"].block())
	l.layOverDisks(o)
	return &l
}

// implyEndpoint turns the metadata service on where a block is written and none says otherwise, as aws_instance does.
func (l *launchValues) implyEndpoint(block value) {
	metadata := &l.spec.Metadata
	switch {
	case block.get("http_endpoint").set():
		metadata.EndpointImplied = false
	case block.given() && metadata.Endpoint == "":
		metadata.Endpoint = "enabled"
		metadata.EndpointImplied = true
	}
}

// layOverDisks matches the object's block devices with those that there are by their device names.
func (l *launchValues) layOverDisks(o object) {
	l.spec.Disks = slices.Clone(l.spec.Disks)
	l.deviceTags = maps.Collect(maps.All(l.deviceTags))
	if root := o["root_block_device"].block(); !root.IsNull() {
		l.layOverDisk(fleet.RootDevice, root)
	}
	devicesUnknown := !o["ebs_block_device"].IsKnown() || l.unknown["ebs_block_device"]
	for _, block := range o["ebs_block_device"].elements() {
		name := block.get("device_name")
		if name.unknown() {
			devicesUnknown = true
			continue
		}
		if l.spec.Disk(name.text()).Device == "" {
			l.spec.Disks = append(l.spec.Disks, fleet.Disk{Device: name.text()})
		}
		l.layOverDisk(l.spec.Disk(name.text()).Device, block)
	}
	slices.SortFunc(l.spec.Disks, func(a, b fleet.Disk) int { return cmp.Compare(a.Device, b.Device) })
	l.unknown = l.unknown.With("ebs_block_device", devicesUnknown)
}

func (l *launchValues) layOverDisk(device string, block value) {
	for _, row := range fleet.DiskRows {
		if v := block.get(row.Name); v.set() && row.Name != "device_name" {
			row.Set(l.spec.Disk(device), v.text())
			l.noteUnknown(&row.Setting, fleet.BlockOf(device), v)
		}
	}
	l.deviceTags[device] = l.deviceTags[device].With(block.get("tags").tags())
}

// noteUnknown notes whether a setting's value is unknown, unless that cannot make a member outdated.
func (l *launchValues) noteUnknown(setting *fleet.Setting, block string, v value) {
	if setting.Way != fleet.Always {
		l.unknown = l.unknown.With(block+cmp.Or(setting.AliasOf, setting.Name), v.unknown())
	}
}
