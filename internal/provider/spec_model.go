package provider

import (
	"cmp"
	"encoding/base64"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"golang.org/x/text/unicode/norm"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// The spec's arguments have no model. They go through the table of settings, by name.

// readSpec takes the spec from a resource's attributes. Unknown values count as unset.
func readSpec(values map[string]tftypes.Value) fleet.Spec {
	settings := fleet.Settings{}
	for name := range specAttributes() {
		settings[name] = textOf(values[name])
	}
	for name := range specBlocks() {
		for _, block := range elements(values[name]) {
			prefix := name + "."
			if name == "ebs_block_device" {
				prefix = fleet.BlockOf(stringOf(entries(block)["device_name"]))
			}
			flatten(settings, prefix, block)
		}
	}
	if len(elements(values["instance_market_options"])) > 0 {
		settings["instance_market_options.market_type"] = "spot"
	}
	spec := settings.Spec()
	if encoded := settings["user_data_base64"]; encoded != "" {
		spec.UserData, _ = base64.StdEncoding.DecodeString(encoded) // validation refuses bad base64
	} else {
		spec.SetUserDataText(settings["user_data"])
	}
	if spec.Template.Version == "$Default" {
		spec.Template.Version = ""
	}
	return spec
}

// flatten lists the arguments of a block, with those of the blocks in it.
func flatten(into fleet.Settings, prefix string, block tftypes.Value) {
	for name, value := range entries(block) {
		if into[prefix+name] = textOf(value); value.Type().Is(tftypes.List{}) {
			for _, inner := range elements(value) {
				flatten(into, prefix, inner)
			}
		}
	}
}

func textOf(value tftypes.Value) string {
	var number big.Float
	var flag bool
	switch {
	case value.IsNull() || !value.IsKnown():
		return ""
	case value.As(&number) == nil:
		return number.Text('f', 0)
	case value.As(&flag) == nil:
		return strconv.FormatBool(flag)
	case value.Type().Is(tftypes.Set{}):
		texts := slices.DeleteFunc(fleet.Each(elements(value), stringOf), func(text string) bool { return text == "" })
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(texts))), ",")
	}
	return stringOf(value)
}

// readDeviceTags returns the tags of each block device, by its name or fleet.RootDevice.
func readDeviceTags(values map[string]tftypes.Value) map[string]fleet.Tags {
	all := map[string]fleet.Tags{}
	for _, block := range slices.Concat(elements(values["root_block_device"]), elements(values["ebs_block_device"])) {
		disk := entries(block)
		for key, value := range entries(disk["tags"]) {
			if device := cmp.Or(stringOf(disk["device_name"]), fleet.RootDevice); value.IsKnown() && !value.IsNull() {
				all[device] = all[device].With(fleet.Tags{key: stringOf(value)})
			}
		}
	}
	return all
}

// writeSpec is the inverse of readSpec and readDeviceTags.
func writeSpec(values map[string]tftypes.Value, spec fleet.Spec, deviceTags map[string]fleet.Tags) {
	settings := spec.Spelt()
	for _, row := range fleet.SpecRows {
		if row.NotImported {
			delete(settings, row.Name)
		}
	}
	settings["user_data"], settings["user_data_base64"] = "", base64.StdEncoding.EncodeToString(spec.UserData)
	if text := string(spec.UserData); isText(text) && !fleet.LooksEncoded(text) {
		settings["user_data"] = string(spec.UserData)
	}
	for name := range specAttributes() {
		values[name] = fromText(values[name].Type(), settings[name])
	}
	for name := range specBlocks() {
		var blocks []tftypes.Value
		if set, ofDisks := values[name].Type().(tftypes.Set); ofDisks {
			for _, d := range spec.Disks {
				blocks = append(blocks, blockOf(set.ElementType, settings, fleet.BlockOf(d.Device), deviceTags[d.Device])...)
			}
		} else {
			blocks = blockOf(values[name].Type().(tftypes.List).ElementType, settings, name+".", deviceTags[fleet.RootDevice])
		}
		values[name] = tftypes.NewValue(values[name].Type(), blocks)
	}
}

// blockOf returns the block with the settings under a prefix, or none if it would be empty.
func blockOf(object tftypes.Type, settings fleet.Settings, prefix string, tags fleet.Tags) []tftypes.Value {
	arguments, empty := map[string]tftypes.Value{}, true
	for name, of := range object.(tftypes.Object).AttributeTypes {
		if list, isBlock := of.(tftypes.List); isBlock {
			inner := blockOf(list.ElementType, settings, prefix, nil)
			arguments[name], empty = tftypes.NewValue(of, inner), empty && len(inner) == 0
			continue
		}
		if arguments[name] = fromText(of, settings[prefix+name]); name == "tags" && len(tags) > 0 {
			arguments[name] = tagsValue(tags)
		}
		empty = empty && arguments[name].IsNull()
	}
	if empty {
		return []tftypes.Value{}
	}
	return []tftypes.Value{tftypes.NewValue(object, arguments)}
}

func fromText(of tftypes.Type, text string) tftypes.Value {
	switch number, _ := strconv.Atoi(text); {
	case text == "":
		return tftypes.NewValue(of, nil)
	case of.Is(tftypes.Number):
		return tftypes.NewValue(of, number)
	case of.Is(tftypes.Bool):
		return tftypes.NewValue(of, text == "true")
	case of.Is(tftypes.Set{}):
		return tftypes.NewValue(of, fleet.Each(strings.Split(text, ","), rawString))
	}
	return rawString(text)
}

// isText reports whether Terraform, which normalises its strings, can hold these bytes in one.
func isText(s string) bool { return utf8.ValidString(s) && norm.NFC.IsNormalString(s) }

// unknownSettings finds the launch settings that are unknown until apply, among a resource's attributes.
func unknownSettings(values map[string]tftypes.Value) fleet.UnknownSettings {
	unknown := fleet.UnknownSettings{}
	for argument, setting := range map[string]string{
		"instance_type": "instance_type", "fallback_instance_types": "instance_type",
		"subnet_id": "subnet_id", "subnet_ids": "subnet_id",
		"user_data_base64": "user_data", "launch_template": "launch_template",
	} {
		if !values[argument].IsFullyKnown() {
			unknown[setting] = true
		}
	}
	for _, row := range fleet.SpecRows {
		if value, given := values[fleet.Argument(row.Name)]; given && row.Way != fleet.Always {
			noteUnknown(unknown, fleet.Argument(row.Name), fleet.Argument(row.Name), value)
		}
	}
	noteUnknown(unknown, "root_block_device", "root_block_device", values["root_block_device"])
	noteUnknown(unknown, "ebs_block_device", "ebs_block_device", values["ebs_block_device"])
	return unknown
}

// noteUnknown notes a value's name if it is unknown, or else those of the unknown values in its blocks.
func noteUnknown(unknown fleet.UnknownSettings, argument, name string, value tftypes.Value) {
	if !value.IsKnown() {
		unknown[name] = true
	}
	for _, block := range elements(value) {
		inner, prefix := entries(block), argument+"."
		if device, isDisk := inner["device_name"]; isDisk {
			prefix = fleet.BlockOf(stringOf(device))
			block = device
		}
		if !block.IsKnown() {
			unknown[argument] = true
		}
		for name, value := range inner {
			if value.Type().Is(tftypes.List{}) {
				noteUnknown(unknown, argument, argument, value)
			} else if !value.IsKnown() && name != "tags" {
				unknown[prefix+name] = true
			}
		}
	}
}
