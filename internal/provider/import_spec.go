package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// argumentTexts returns what a configuration has to say to get the spec, by the path of each argument.
func argumentTexts(spec *fleet.Spec) fleet.Tags {
	texts := fleet.Tags{}
	for _, row := range fleet.SpecRows {
		if !row.NotImported {
			texts[row.Path()] = row.Argument(spec)
		}
	}
	for _, disk := range append([]fleet.Disk{spec.Root}, spec.Disks...) {
		for _, row := range fleet.DiskRows {
			texts[fleet.BlockOf(cmp.Or(disk.Device, fleet.RootDevice))+row.Name] = row.Argument(&disk)
		}
	}
	maps.DeleteFunc(texts, func(_, text string) bool { return text == "" })
	return texts
}

// launchArguments returns every launch argument, with the type that the batch has for it. It is the inverse of launchValues.with.
func launchArguments(texts fleet.Tags, deviceTags map[string]fleet.Tags) object {
	all := object{}
	for name, argument := range memberArguments() {
		switch {
		case !argument.isSetting:
		case argument.nested == nil:
			all[name] = fromText(argument.of, texts[name])
		case argument.of.IsListType():
			all[name] = listOfBlock(argument.of.ElementType(), texts, name+".", deviceTags[fleet.RootDevice])
		default:
			all[name] = setOfDisks(argument.of.ElementType(), texts, deviceTags)
		}
	}
	all["launch_template"] = listOfBlock(batchType().AttributeType("launch_template").ElementType(), texts, "launch_template.", nil)
	return all
}

// setOfDisks returns an ebs_block_device for each device that has any text or tag.
func setOfDisks(diskType cty.Type, texts fleet.Tags, deviceTags map[string]fleet.Tags) value {
	devices := slices.Concat(fleet.Settings(texts).Devices(), slices.Collect(maps.Keys(deviceTags)))
	var disks []cty.Value
	for _, device := range fleet.Distinct(devices) {
		if block := fleet.BlockOf(device); device != fleet.RootDevice {
			named := texts.With(fleet.Tags{block + "device_name": device})
			disks = append(disks, listOfBlock(diskType, named, block, deviceTags[device]).block().Value)
		}
	}
	if len(disks) == 0 {
		return value{cty.SetValEmpty(diskType)}
	}
	return value{cty.SetVal(disks)}
}

// ownArguments leaves out of the arguments those that a member cannot have, or that are not set.
func ownArguments(all object) object {
	delete(all, "launch_template")
	return literal(value{cty.ObjectVal(all.values())}).entries()
}

// literal returns the value as a user would write it in members: a block as an object, and nothing that is null.
// It has the types of a literal, so that Terraform finds the same paths in it.
func literal(v value) value {
	switch {
	case v.IsNull() || v.Type().IsPrimitiveType():
		return v
	case isMapping(v.Type()):
		entries := v.entries()
		for name := range entries {
			entries[name] = literal(entries[name])
		}
		maps.DeleteFunc(entries, func(_ string, entry value) bool { return entry.IsNull() })
		return value{cty.ObjectVal(entries.values())}
	case v.empty():
		return value{}
	case v.Type().IsListType():
		return literal(v.block())
	}
	return value{cty.TupleVal(fleet.Map(v.elements(), func(element value) cty.Value { return literal(element).Value }))}
}

// listOfBlock returns the block whose arguments are the texts under a prefix, or an empty list if there are none.
func listOfBlock(blockType cty.Type, texts map[string]string, prefix string, tags fleet.Tags) value {
	block := object{}
	empty := true
	for name, of := range blockType.AttributeTypes() {
		switch {
		case of.IsListType():
			block[name] = listOfBlock(of.ElementType(), texts, prefix+name+".", nil)
			empty = empty && block[name].LengthInt() == 0
			continue
		case name == "tags":
			block[name] = tagsOrNull(tags)
		default:
			block[name] = fromText(of, texts[prefix+name])
		}
		empty = empty && block[name].IsNull()
	}
	if empty {
		return value{cty.ListValEmpty(blockType)}
	}
	return value{cty.ListVal([]cty.Value{cty.ObjectVal(block.values())})}
}

// fromText is the inverse of value.text.
func fromText(of cty.Type, text string) value {
	v := textValue(text)
	switch {
	case text == "":
		return nullValue(of)
	case of.IsSetType():
		v = listValue(strings.Split(text, ","))
	}
	return value{must(convert.Convert(v.Value, of))}
}

func tagsOrNull(tags fleet.Tags) value {
	if len(tags) == 0 {
		return nullValue(cty.Map(cty.String))
	}
	return tagsValue(tags)
}

// membersValue is the inverse of readMembers.
func membersValue(members map[string]object) value {
	all := object{}
	for key, member := range members {
		all[key] = value{cty.ObjectVal(member.values())}
	}
	return literal(value{cty.ObjectVal(all.values())})
}
