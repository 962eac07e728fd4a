package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agext/levenshtein"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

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

const membersExample = `such as members = { a = {}, b = { instance_type = "m5.large" } }`

// readMembers checks the names, as Terraform does not for a dynamic attribute, and converts the values as Terraform would.
// It returns nil if members is null or unknown.
func readMembers(members value, diags *diag.Diagnostics) map[string]object {
	if !members.given() {
		return nil
	}
	if !isMapping(members.Type()) {
		refuse(diags, path.Root("members"), "It must map each member's key to an object, %s, and is a %s. "+
			"A list of keys becomes that with { for key in keys : key => {} }.", membersExample, kindOf(members.Type()))
		return nil
	}
	if n := members.LengthInt(); n > fleet.MaxMembers {
		refuse(diags, path.Root("members"), "It has %d members, and a batch holds at most %d. Split it into several batches.", n, fleet.MaxMembers)
		return nil
	}
	written := members.entries()
	read := map[string]object{}
	for _, key := range written.keys() {
		read[key] = readMember(written[key], path.Root("members").AtMapKey(key), diags)
		if diags.ErrorsCount() >= mostErrors {
			break
		}
	}
	return read
}

// readMember leaves out the attributes that are null.
func readMember(written value, at path.Path, diags *diag.Diagnostics) object {
	if written.Type() != cty.DynamicPseudoType && !written.IsNull() && !isMapping(written.Type()) {
		refuse(diags, at, "A member must be an object, %s, and this is a %s.", membersExample, kindOf(written.Type()))
		return nil
	}
	if !written.IsKnown() {
		return unknownMember()
	}
	member := written.entries()
	for _, name := range member.keys() {
		argument, exists := memberArguments()[name]
		if !exists {
			refuse(diags, at.AtName(name), "A member has no attribute %q. %s", name, insteadOf(name))
			continue
		}
		converted, err := convert.Convert(member[name].Value, argument.of)
		if err != nil {
			refuse(diags, at.AtName(name), "It must be a %s: %s.", argument.of.FriendlyName(), err)
		}
		member[name] = value{converted}
		if member[name].IsNull() {
			delete(member, name)
		}
	}
	return member
}

func isMapping(t cty.Type) bool { return t.IsObjectType() || t.IsMapType() }

// kindOf calls a tuple a list, as users do.
func kindOf(t cty.Type) string {
	if t.IsTupleType() {
		return "list"
	}
	return t.FriendlyName()
}

// insteadOf says what may have been meant by a name that no member has.
func insteadOf(name string) string {
	const mostTypos = 2
	names := slices.Sorted(maps.Keys(memberArguments()))
	all := "The attributes are " + strings.Join(names, ", ") + "."
	if batchType().HasAttribute(name) {
		return "Only the whole batch can have it, so members that need another go in a batch of their own. " + all
	}
	for _, near := range names {
		if levenshtein.Distance(name, near, nil) <= min(mostTypos, len(near)/3) {
			return fmt.Sprintf("Did you mean %q? %s", near, all)
		}
	}
	return all
}

// layOver puts the member's own values, but for its tags, in place of the batch's.
func layOver(slot *fleet.Slot, member object) {
	if member["volume_tags"].given() {
		slot.VolumeTags = member["volume_tags"].tags()
	}
	attachments := member["volume_attachments"]
	slot.AttachmentsUnknown = attachments.unknown()
	for device, volume := range attachments.entries() {
		if volume.set() {
			slot.Attachments = fleet.Tags(slot.Attachments).With(fleet.Tags{device: volume.text()})
		}
	}

	if member["network_interface_id"].text() != "" {
		slot.Subnets = nil
		slot.Unknown = slot.Unknown.With(fleet.Subnet.Name, false)
	}
	if subnet := member["subnet_id"]; subnet.set() {
		slot.Subnets = []string{subnet.text()}
		slot.Unknown = slot.Unknown.With(fleet.Subnet.Name, subnet.unknown())
	}
	if own := member["instance_type"]; own.set() {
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
		saysNone := row.Name == fleet.UserDataSetting && v.given()
		if !v.set() && !saysNone {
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

// membersValue is the inverse of readMembers. It has the types of a literal, so that Terraform finds the same paths in it.
func membersValue(members map[string]object) value {
	all := object{}
	for key, member := range members {
		literal := object{}
		for name, v := range member {
			switch {
			case v.Type().IsMapType():
				v = value{cty.ObjectVal(v.entries().values())}
			case v.Type().IsSetType():
				v = value{cty.TupleVal(v.AsValueSlice())}
			}
			literal[name] = v
		}
		all[key] = value{cty.ObjectVal(literal.values())}
	}
	return value{cty.ObjectVal(all.values())}
}
