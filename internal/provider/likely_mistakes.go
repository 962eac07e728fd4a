package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// warnOfLikelyMistakes is for input that is valid, and does not do what it seems to.
func (a *arguments) warnOfLikelyMistakes(diags *diag.Diagnostics) {
	a.warnOfStrayKeys(diags)
	a.warnOfPlaceholders(diags)

	unused := func(argument, reason string) {
		diags.AddAttributeWarning(path.Root(argument), argument+" does nothing", reason)
	}
	if a.spec.CPUCredits != "" && !a.mayBurst() {
		unused("credit_specification", "None of the instance types is burstable.")
	}
	if a.spec.ImageIsAlias() && a.spec.Root != (fleet.Disk{}) && a.spec.Root.WithoutDefaults() == (fleet.Disk{}) {
		unused("root_block_device", "It needs the image's root device, which EC2 does not give for an SSM parameter, "+
			"so the image's own settings apply. "+resolveFirst)
	}
	if a.spec.Metadata != a.spec.Metadata.Sent() {
		diags.AddAttributeWarning(path.Root("metadata_options"), "metadata_options only turns the service off",
			`With http_endpoint = "disabled", EC2 takes no other option, so the rest of the block is not sent.`)
	}
	if a.allNameInterfaces() {
		for _, argument := range []string{"subnet_id", "subnet_ids", "vpc_security_group_ids", "associate_public_ip_address", "ipv6_address_count"} {
			if a.at(argument).given() && !a.at(argument).empty() {
				unused(argument, "Every member has a network_interface_id, and an interface keeps its own subnet, groups and addresses. Set it there, and remove this.")
			}
		}
	}
}

func (a *arguments) mayBurst() bool {
	types := a.at("fallback_instance_types").texts()
	preferred := a.at("instance_type").text()
	if len(a.members) == 0 {
		types = append(types, preferred)
	}
	for _, member := range a.members {
		types = append(types, cmp.Or(member["instance_type"].text(), preferred))
	}
	typesUnknown := a.spec.Template != (fleet.Template{}) || a.unknown("instance_type", "fallback_instance_types", "members")
	return typesUnknown || slices.ContainsFunc(types, fleet.Burstable)
}

func (a *arguments) allNameInterfaces() bool {
	for _, member := range a.members {
		if member["network_interface_id"].text() == "" {
			return false
		}
	}
	return len(a.members) > 0
}

func (a *arguments) warnOfStrayKeys(diags *diag.Diagnostics) {
	for _, argument := range []string{"replace_triggers", "adopt_instance_ids"} {
		if stray := a.strayKeys(a.at(argument).entries()); len(stray) > 0 {
			diags.AddAttributeWarning(path.Root(argument), argument+" names no member",
				fmt.Sprintf("The batch has no member with the key %s, so that entry does nothing. Correct or remove it.", fleet.Sample(stray)))
		}
	}
}

// strayKeys returns those of the entries that no member has.
func (a *arguments) strayKeys(entries object) []string {
	if len(entries) == 0 {
		return nil
	}
	keys := a.memberKeys()
	return slices.DeleteFunc(entries.keys(), func(key string) bool {
		_, found := slices.BinarySearchFunc(keys, key, fleet.CompareKeys)
		return found || entries[key].IsNull() || !a.keysKnown()
	})
}

// warnOfPlaceholders is for {key} in tags that take it as it stands.
func (a *arguments) warnOfPlaceholders(diags *diag.Diagnostics) {
	warn := func(argument string, tags fleet.Tags, instead string) {
		for _, name := range tags.Keys() {
			if strings.Contains(tags[name], keyPlaceholder) {
				diags.AddAttributeWarning(path.Root(argument), keyPlaceholder+" is not replaced in "+argument,
					fmt.Sprintf("The tag %q gets the text %s as it stands. %s", name, keyPlaceholder, instead))
			}
		}
	}
	const forVolumes = "It stands for the key only in member_tags. For a volume, give each member its own volume_tags."
	warn("tags", a.at("tags").tags(), "Move it to member_tags, where that stands for each member's key.")
	warn("volume_tags", a.at("volume_tags").tags(), forVolumes)
	for device, tags := range a.deviceTags {
		warn(fleet.Argument(fleet.BlockOf(device)), tags, forVolumes)
	}
	for _, member := range a.members {
		warn("members", member["tags"].tags(), "Write the member's key itself.")
		warn("members", member["volume_tags"].tags(), "Write the member's key itself.")
	}
}
