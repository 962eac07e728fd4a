package provider

import (
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// writeSpec is the inverse of readSpec and readDeviceTags.
func writeSpec(into object, spec fleet.Spec, deviceTags map[string]fleet.Tags) {
	texts := map[string]string{}
	for _, row := range fleet.SpecRows {
		if !row.NotImported {
			texts[row.Path()] = row.Argument(&spec)
		}
	}
	for name := range specAttributes() {
		into[name] = fromText(batchType().AttributeType(name), texts[name])
	}
	for name := range specBlocks() {
		if of := batchType().AttributeType(name); of.IsListType() {
			into[name] = listOfBlock(of.ElementType(), texts, name+".", nil)
		}
	}

	diskTexts := func(disk fleet.Disk) map[string]string {
		texts := map[string]string{}
		for _, row := range fleet.DiskRows {
			texts[row.Name] = row.Argument(&disk)
		}
		return texts
	}
	rootType := into["root_block_device"].Type().ElementType()
	diskType := batchType().AttributeType("ebs_block_device").ElementType()
	into["root_block_device"] = listOfBlock(rootType, diskTexts(spec.Root), "", deviceTags[fleet.RootDevice])
	into["ebs_block_device"] = value{cty.SetValEmpty(diskType)}
	if len(spec.Disks) > 0 {
		into["ebs_block_device"] = value{cty.SetVal(fleet.Map(spec.Disks, func(disk fleet.Disk) cty.Value {
			return listOfBlock(diskType, diskTexts(disk), "", deviceTags[disk.Device]).block().Value
		}))}
	}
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
