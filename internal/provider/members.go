package provider

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// memberArgument is what a member can be given.
type memberArgument struct {
	of          cty.Type
	description string
}

// memberArguments is the settings that the table marks as a member's too, and a few that are no settings.
var memberArguments = sync.OnceValue(func() map[string]memberArgument {
	all := map[string]memberArgument{
		"tags":          {cty.Map(cty.String), "Laid over the batch's `tags` and `member_tags`."},
		"volume_tags":   {cty.Map(cty.String), "Laid over the batch's `volume_tags`."},
		"subnet_id":     {cty.String, "Instead of the batch's subnets."},
		"instance_type": {cty.String, "Instead of the batch's. `fallback_instance_types` still apply."},
		"private_ip":    {cty.String, "A fixed address, which a replacement takes over. It costs a launch call of its own."},
		"network_interface_id": {cty.String, "An existing interface as the primary, which a replacement takes over. " +
			"Its subnet, groups, tags and Elastic IP stay its own."},
		"volume_attachments": {cty.Map(cty.String), "Device name to an existing volume's ID. " +
			"They are attached once the instance runs, changed in place, taken over by a replacement, and never deleted."},
	}
	for name, attribute := range specAttributes() {
		if slices.ContainsFunc(fleet.MemberRows(), func(row *fleet.Row[fleet.Spec]) bool { return row.Name == name }) {
			all[name] = memberArgument{typeOf(attribute.GetType().TerraformType(context.Background())), "Instead of the batch's."}
		}
	}
	return all
})

// unknownMember is one of which every value is unknown until apply.
func unknownMember() object {
	member := object{}
	for name, argument := range memberArguments() {
		member[name] = unknownValue(argument.of)
	}
	return member
}

// readMembers is nil if members is null or unknown.
func readMembers(members value, diags *diag.Diagnostics) map[string]object {
	if !members.given() {
		return nil
	}
	if n := members.LengthInt(); n > fleet.MaxMembers {
		refuse(diags, path.Root("members"), "It has %d members, and a batch holds at most %d. Split it into several batches.", n, fleet.MaxMembers)
		return nil
	}
	read := map[string]object{}
	for key, member := range members.entries() {
		read[key] = member.entries()
		if !member.IsKnown() {
			read[key] = unknownMember()
		}
	}
	return read
}

// layOver puts the member's own values, but for its tags, in place of the batch's.
func layOver(slot *fleet.Slot, member object) {
	if member["volume_tags"].given() {
		slot.VolumeTags = member["volume_tags"].tags()
	}
	attachments := member["volume_attachments"]
	slot.AttachmentsUnknown = attachments.unknown()
	for device, volume := range attachments.entries() {
		if volume.text() != "" || volume.unknown() {
			slot.Attachments = fleet.Tags(slot.Attachments).With(fleet.Tags{device: volume.text()})
		}
	}

	if member["network_interface_id"].text() != "" {
		slot.Subnets = nil
		slot.Unknown = slot.Unknown.With(fleet.Subnet.Name, false)
	}
	if subnet := member["subnet_id"]; subnet.text() != "" || subnet.unknown() {
		slot.Subnets = []string{subnet.text()}
		slot.Unknown = slot.Unknown.With(fleet.Subnet.Name, subnet.unknown())
	}
	if own := member["instance_type"]; own.text() != "" || own.unknown() {
		slot.Types = append([]string{own.text()}, slot.Types[1:]...)
		slot.Unknown = slot.Unknown.With(fleet.InstanceType.Name, own.unknown() || slot.Unknown.Has(fleet.InstanceType.Name))
	}
	layOverSpec(slot, member)
}

// layOverSpec leaves a member without settings of its own with the batch's spec, which is hashed once.
func layOverSpec(slot *fleet.Slot, member object) {
	var own *fleet.Spec
	for _, row := range fleet.MemberRows() {
		v := member[row.Name]
		// Only for user data does "" mean none, and not the batch's.
		if v.text() == "" && !v.unknown() && (row.Name != fleet.UserDataSetting || !v.given()) {
			continue
		}
		if own == nil {
			own = new(*slot.Spec)
		}
		own.Override(row, v.text())
		slot.Unknown = noteUnknown(slot.Unknown, &row.Setting, "", v)
	}
	if own == nil {
		return
	}
	if own.Interface != "" {
		own.SecurityGroups = nil
	}
	slot.Spec = own
	slot.SpecHash = own.Hash()
}

// membersValue is the inverse of readMembers.
func membersValue(members map[string]object) value {
	all := object{}
	for key, member := range members {
		whole := maps.Clone(member)
		for name, of := range batchType().AttributeType("members").ElementType().AttributeTypes() {
			if !whole[name].given() {
				whole[name] = nullValue(of)
			}
		}
		all[key] = value{cty.ObjectVal(whole.values())}
	}
	return value{cty.MapVal(all.values())}
}
