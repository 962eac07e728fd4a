package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agext/levenshtein"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// memberArgument is what a member can be given: an attribute, or a block written as an object.
type memberArgument struct {
	of cty.Type
	// isSetting means that it is part of a spec.
	isSetting bool
	// description is for those that the batch does not have, or has with another meaning.
	description string
	attribute   schema.Attribute // has the validators, if any
	nested      map[string]memberArgument
}

// memberArguments is every launch argument of the batch but launch_template, and a few more.
var memberArguments = sync.OnceValue(func() map[string]memberArgument {
	all := argumentsOf(specAttributes(), specBlocks())
	delete(all, "launch_template")
	maps.Copy(all, map[string]memberArgument{
		"tags":          {of: cty.Map(cty.String), description: "Laid over the batch's `tags` and `member_tags`."},
		"volume_tags":   {of: cty.Map(cty.String), description: "Laid over the batch's `volume_tags`."},
		"subnet_id":     {of: cty.String, description: "Instead of the batch's subnets."},
		"instance_type": {of: cty.String, description: "Instead of the batch's. `fallback_instance_types` still apply."},
		"private_ip":    {of: cty.String, isSetting: true, description: "A fixed address, which a replacement takes over. It costs a launch call of its own."},
		"network_interface_id": {of: cty.String, isSetting: true, description: "An existing interface as the primary, which a replacement takes over. " +
			"Its subnet, groups, tags and Elastic IP stay its own."},
		"volume_attachments": {of: cty.Map(cty.String), description: "Device name to an existing volume's ID. " +
			"They are attached once the instance runs, changed in place, taken over by a replacement, and never deleted."},
	})
	return all
})

func argumentsOf(attributes attributes, blocks map[string]schema.Block) map[string]memberArgument {
	typeOfSchema := func(t attr.Type) cty.Type { return typeOf(t.TerraformType(context.Background())) }
	all := map[string]memberArgument{}
	for name, attribute := range attributes {
		all[name] = memberArgument{of: typeOfSchema(attribute.GetType()), isSetting: true, attribute: attribute}
	}
	for name, block := range blocks {
		inner := block.GetNestedObject().(schema.NestedBlockObject)
		all[name] = memberArgument{of: typeOfSchema(block.Type()), isSetting: true, nested: argumentsOf(inner.Attributes, inner.Blocks)}
	}
	return all
}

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

func readMember(written value, at path.Path, diags *diag.Diagnostics) object {
	switch {
	case !mayBeObject(written):
		refuse(diags, at, "A member must be an object, %s, and this is a %s.", membersExample, kindOf(written.Type()))
		return nil
	case !written.IsKnown():
		return unknownMember()
	}
	return readObject(written, memberArguments(), at, diags)
}

// readObject reads a member, or a block of one. It leaves out the attributes that are null.
func readObject(written value, arguments map[string]memberArgument, at path.Path, diags *diag.Diagnostics) object {
	read := written.entries()
	for _, name := range read.keys() {
		if argument, exists := arguments[name]; exists {
			read[name] = argument.read(read[name], at.AtName(name), diags)
		} else {
			refuse(diags, at.AtName(name), "There is no attribute %q here. %s", name, insteadOf(name, arguments))
		}
		if read[name].IsNull() {
			delete(read, name)
		}
	}
	return read
}

func (a memberArgument) read(written value, at path.Path, diags *diag.Diagnostics) value {
	switch {
	case a.nested == nil:
		return a.readAttribute(written, at, diags)
	case !written.given():
		return written
	case a.of.IsSetType():
		return a.readDisks(written, at, diags)
	}
	// Modules often hold an optional block in a list of at most one.
	if isSequence(written.Type()) && written.LengthInt() <= 1 {
		written = written.block()
	}
	return a.readBlock(written, at, diags)
}

// readAttribute converts the value as Terraform would, and holds it to the validators of the batch's attribute.
func (a memberArgument) readAttribute(written value, at path.Path, diags *diag.Diagnostics) value {
	converted, err := convert.Convert(written.Value, a.of)
	if err != nil {
		refuse(diags, at, "It must be a %s: %s.", a.of.FriendlyName(), err)
	}
	v := value{converted}
	if !v.given() {
		return v
	}
	switch attribute := a.attribute.(type) {
	case schema.StringAttribute:
		for _, check := range attribute.Validators {
			var resp validator.StringResponse
			check.ValidateString(context.Background(), validator.StringRequest{Path: at, ConfigValue: modelString(v.text())}, &resp)
			diags.Append(resp.Diagnostics...)
		}
	case schema.NumberAttribute:
		for _, check := range attribute.Validators {
			var resp validator.NumberResponse
			check.ValidateNumber(context.Background(), validator.NumberRequest{Path: at, ConfigValue: types.NumberValue(v.AsBigFloat())}, &resp)
			diags.Append(resp.Diagnostics...)
		}
	}
	return v
}

func (a memberArgument) readBlock(written value, at path.Path, diags *diag.Diagnostics) value {
	switch {
	case !mayBeObject(written):
		refuse(diags, at, "It must be one object, with the attributes of the batch's block, and is a %s.", kindOf(written.Type()))
		return value{}
	case !written.given():
		return written
	}
	return value{cty.ObjectVal(readObject(written, a.nested, at, diags).values())}
}

func (a memberArgument) readDisks(written value, at path.Path, diags *diag.Diagnostics) value {
	if !isSequence(written.Type()) {
		refuse(diags, at, `It must be a list of objects, such as [{ device_name = "/dev/sdf", volume_size = 100 }], and is a %s.`, kindOf(written.Type()))
		return value{}
	}
	var disks []cty.Value
	for n, element := range written.elements() {
		disk := a.readBlock(element, at.AtListIndex(n), diags)
		switch {
		case disk.IsNull():
		case disk.get("device_name").set():
			disks = append(disks, disk.Value)
		default:
			refuse(diags, at.AtListIndex(n), "Give it a device_name, by which it is matched with the batch's disks.")
		}
	}
	return value{cty.TupleVal(disks)}
}

func mayBeObject(v value) bool {
	return v.IsNull() || v.Type() == cty.DynamicPseudoType || isMapping(v.Type())
}

func isSequence(t cty.Type) bool { return t.IsTupleType() || t.IsListType() || t.IsSetType() }

func isMapping(t cty.Type) bool { return t.IsObjectType() || t.IsMapType() }

// kindOf calls a tuple a list, as users do.
func kindOf(t cty.Type) string {
	if t.IsTupleType() {
		return "list"
	}
	return t.FriendlyName()
}

// insteadOf says what may have been meant by a name that is not among the arguments.
func insteadOf(name string, arguments map[string]memberArgument) string {
	const mostTypos = 2
	if _, ofAMember := memberArguments()[name]; batchType().HasAttribute(name) && !ofAMember {
		return "Only the whole batch can have it, so members that need another go in a batch of their own."
	}
	names := slices.Sorted(maps.Keys(arguments))
	for _, near := range names {
		if levenshtein.Distance(name, near, nil) <= min(mostTypos, len(near)/3) {
			return fmt.Sprintf("Did you mean %q?", near)
		}
	}
	return "The attributes are " + strings.Join(names, ", ") + "."
}
