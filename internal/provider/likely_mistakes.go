package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// warnOfLikelyMistakes is for input that is valid, and does not do what it seems to.
func (a *arguments) warnOfLikelyMistakes(diags *diag.Diagnostics) {
	a.warnOfStrayKeys(diags)
	warnOfPlaceholder(diags, path.Root("tags"), a.at("tags").tags(), "Move it to member_tags, where that stands for each member's key.")
	launchCheck{a.shared, diags, a.object, path.Empty()}.warn(a.mayBurst(slices.Collect(maps.Values(a.members))...))
	for _, key := range a.memberKeys()[:len(a.members)] {
		member := a.members[key]
		at := path.Root("members").AtMapKey(key)
		warnOfPlaceholder(diags, at.AtName("tags"), member["tags"].tags(), "Write the member's key itself.")
		if a.launches[key] != a.shared || member["volume_tags"].given() {
			launchCheck{a.launches[key], diags, member, at}.warn(a.mayBurst(member))
		}
		if diags.WarningsCount() >= mostErrors {
			break
		}
	}
	if a.allNameInterfaces() {
		for _, argument := range []string{"subnet_id", "subnet_ids", "vpc_security_group_ids", "associate_public_ip_address", "ipv6_address_count"} {
			if a.at(argument).given() && !a.at(argument).empty() {
				diags.AddAttributeWarning(path.Root(argument), argument+" does nothing",
					"Every member has a network_interface_id, and an interface keeps its own subnet, groups and addresses. Set it there, and remove this.")
			}
		}
	}
}

// warn is for the arguments that are written in this place, so that members do not repeat the batch's warnings.
func (c launchCheck) warn(mayBurst bool) {
	warnIf := func(mistaken bool, argument, summary, detail string) {
		if mistaken && c.written[argument].block().given() {
			c.diags.AddAttributeWarning(c.at.AtName(argument), argument+summary, detail)
		}
	}
	warnIf(c.spec.CPUCredits != "" && !mayBurst, "credit_specification", " does nothing", "None of the instance types is burstable.")
	warnIf(c.spec.ImageIsAlias() && c.spec.Root != fleet.Disk{}, "root_block_device", " does nothing",
		"It needs the image's root device, which EC2 does not give for an SSM parameter, so the image's own settings apply. "+resolveFirst)
	warnIf(c.spec.Metadata != c.spec.Metadata.Sent(), "metadata_options", " only turns the service off",
		`With http_endpoint = "disabled", EC2 takes no other option, so the rest of the block is not sent.`)

	const forVolumes = "It stands for the key only in member_tags. For a volume, write the key itself in each member's volume_tags."
	warnOfPlaceholder(c.diags, c.at.AtName("volume_tags"), c.written["volume_tags"].tags(), forVolumes)
	warnOfPlaceholder(c.diags, c.at.AtName("root_block_device"), c.written.at("root_block_device.tags").tags(), forVolumes)
	for _, block := range c.written["ebs_block_device"].elements() {
		warnOfPlaceholder(c.diags, c.at.AtName("ebs_block_device"), block.get("tags").tags(), forVolumes)
	}
}

// mayBurst reports whether any of the members may get a burstable type. Without any, it goes by the batch's types.
func (a *arguments) mayBurst(members ...object) bool {
	types := a.at("fallback_instance_types").texts()
	preferred := a.at("instance_type").text()
	unknown := a.shared.spec.Template != (fleet.Template{}) || a.unknown("instance_type", "fallback_instance_types") || !a.at("members").IsKnown()
	if len(members) == 0 {
		types = append(types, preferred)
	}
	for _, member := range members {
		types = append(types, cmp.Or(member["instance_type"].text(), preferred))
		unknown = unknown || member.unknown("instance_type")
	}
	return unknown || slices.ContainsFunc(types, fleet.Burstable)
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

// warnOfPlaceholder is for {key} in tags that take it as it stands.
func warnOfPlaceholder(diags *diag.Diagnostics, at path.Path, tags fleet.Tags, instead string) {
	for _, name := range tags.Keys() {
		if strings.Contains(tags[name], keyPlaceholder) {
			diags.AddAttributeWarning(at, keyPlaceholder+" is not replaced in "+at.String(),
				fmt.Sprintf("The tag %q gets the text %s as it stands. %s", name, keyPlaceholder, instead))
		}
	}
}
