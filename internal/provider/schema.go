package provider

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// schemaVersion rises, with a step in takeOutOfState, when stored state no longer fits the schema.
const schemaVersion = 2

type attributes = map[string]schema.Attribute

func batchSchema(ctx context.Context) schema.Schema {
	s := schema.Schema{
		Version: schemaVersion,
		MarkdownDescription: "Up to 10,000 EC2 instances, launched in bulk. Each member has a key. " +
			"Every change but `name` is an in-place update, even one that terminates machines; " +
			"the plan then shows `disruptions`, and warns which members go, and why.",
		Attributes: attributes{
			"name": schema.StringAttribute{
				Required: true,
				MarkdownDescription: "Unique in the account and region; with `count`, `for_each` or workspaces, put the index or workspace in it. " +
					"A change replaces the whole batch.",
				Validators:    []validator.String{stringvalidator.UTF8LengthBetween(1, maxTagValue)},
				PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"instance_count": number("How many members, from 0 to 10,000, with the keys `\"0\"` to `\"n-1\"`. Lowering it removes the highest keys.",
				wholeNumber(0, fleet.MaxMembers)),
			"min_instance_count": number("When capacity or a quota runs out, ending with at least this many members is a warning, not an error. Default: all.",
				wholeNumber(0, fleet.MaxMembers)),
			"instance_type": text("Required without a `launch_template`, unless every member has its own. " +
				"A change stops and starts the members, unless `resize_in_place` is false."),
			"subnet_id":               text("The one subnet. Conflicts with `subnet_ids`."),
			"subnet_ids":              textList("Members are spread evenly over these. Another order touches no member. Members in a dropped subnet are replaced."),
			"fallback_instance_types": textList("Tried in order once the preferred type has no capacity in any subnet. Members on a dropped type get `instance_type`."),
			"tags": textMap(fmt.Sprintf("Tags of every instance, changed in place; at most %d with default and member tags. "+
				"The values are literal.", fleet.MaxUserTags)),
			"member_tags": textMap("Tags in whose values `{key}` stands for the member's key. They are written just after launch, " +
				"together with `throttlesafe:member`, which holds the key itself."),
			"remove_other_tags": flag("If false, tags that this batch did not set are left alone. " +
				"They also are where `ignore_tags` covers them, or a `launch_template` is used. Default: true."),
			"instance_state": choice("Members are drained and stopped, or started, in bulk. If unset, they are left as they are. Not for spot instances.", "running", "stopped"),
			"resize_in_place": flag("A new `instance_type` stops, changes and starts the members, `max_unavailable` (at least 1) at a time, " +
				"and a larger `volume_size` grows the volume. If false, both replace the members, as does a smaller volume. " +
				"Spot members are replaced for a new type. Default: true."),
			"user_data_replace_on_change": flag("If true, new user data replaces the members. Otherwise they are stopped, changed and started, " +
				"as for a new type, and first-boot scripts do not run again. Spot members are always replaced. Default: false."),
			"update_in_place": flag("Changes what can be changed while the members run, such as `metadata_options` or a volume's type, and repairs its drift. " +
				"If false, those edits replace the members, as do those that would otherwise fail the plan. Each argument says whether this applies to it. Default: true."),
			"wait_for_status_checks": flag("Whether a member that was launched or started is ready only once EC2's status checks pass, " +
				"which `rolling_update.health_timeout` bounds. Default: only in a roll that has neither a `ready_tag` nor a target group that checks health."),
			"ready_tag": text("A tag key under which each guest reports. A member that was launched or started is ready only while its value is `true`, " +
				"and is given up at once if that begins with `failed`. The provider removes it before each start, and never writes it."),
			"max_terminations": number("The most live instances that one update may terminate, or stop for an edit if that erases their instance store; a plan with more fails. "+
				"0 is `prevent_destroy` for members. It does not stop a destroy or replacement of the whole batch. Default: no limit.", wholeNumber(0, math.MaxInt32)),
			"target_ports": schema.MapAttribute{
				Optional: true, ElementType: types.NumberType, Validators: []validator.Map{mapvalidator.ValueNumbersAre(wholeNumber(1, math.MaxUint16))},
				MarkdownDescription: "Target group ARN to the port on which members are registered. Default: the group's.",
			},
			"volume_tags":       textMap("Tags of the volumes made at launch, changed in place."),
			"target_group_arns": textSet("Members are registered once they run, and drained before they are terminated. Other targets are left alone."),
			"replace_outdated_members": flagWithDefault("If false, an edit that would replace or stop members applies to new members only. "+
				"Writing `resize_in_place = true` or `user_data_replace_on_change = false` allows that stop all the same. Default: true.", true),
			"replace_triggers": textMap("Member key to any text. Adding or changing an entry rebuilds that member; removing one does nothing."),
			"adopt_instance_ids": textMap("Member key to a running or stopped instance, which is taken in once, by tagging it. " +
				"It must belong to no other batch, Auto Scaling group or fleet and, unless `replace_outdated_members` is false, have the batch's AMI, type and subnet. " +
				"Until an apply has adopted it with success, it is never terminated."),
			"force_destroy": flagWithDefault("Lift termination and stop protection where it stands in the way. It must be applied before a destroy. Default: false.", false),
		},
		Blocks: map[string]schema.Block{
			"rolling_update": singleBlock("How outdated members are replaced or restarted. The first wave must be wholly ready. After it, a member begins as soon as there is room.", attributes{
				"max_surge":       number("Members that may run beyond the batch's size. Default: a tenth, at least 1.", wholeNumber(0, math.MaxInt32)),
				"max_unavailable": number("Members that may be stopped, or terminated before their replacements run. Default: 0, but 1 where an edit needs a stop.", wholeNumber(0, math.MaxInt32)),
				"health_timeout":  text("How long each member has to be running and healthy before the roll stops. At most `8760h`. Default: `10m`."),
				"pause":           text("Makes the whole roll go in waves, with this wait between them. At most `8760h`. Default: none."),
			}),
			"timeouts": timeouts.Block(ctx, timeouts.Opts{
				Create: true, Read: true, Update: true, Delete: true,
				CreateDescription: "Default: 20 minutes, plus five times what the rate limits force on this provider's batches, and longer while there is progress.",
				ReadDescription:   "Default: 20 minutes, and longer for a large batch with protections. Less than 5 minutes counts as 5.",
				UpdateDescription: "Default: as for `create`, plus time for each wave to become healthy and drain.",
				DeleteDescription: "Default: as for `create`, plus an hour to drain if there are target groups.",
			}),
		},
	}
	s.Attributes["members"] = membersSchema()
	maps.Copy(s.Attributes, outputs())
	maps.Copy(s.Attributes, specAttributes())
	maps.Copy(s.Blocks, specBlocks())
	return s
}

// membersSchema is dynamic, since Terraform drops in silence what a typed object does not declare.
func membersSchema() schema.Attribute {
	var settings []string
	var others string
	for _, name := range slices.Sorted(maps.Keys(memberArguments())) {
		if argument := memberArguments()[name]; argument.description == "" {
			settings = append(settings, name)
		} else {
			others += fmt.Sprintf("\n  - `%s` (%s) %s", name, argument.of.FriendlyName(), argument.description)
		}
	}
	return schema.DynamicAttribute{Optional: true, MarkdownDescription: "Instead of `instance_count`: a map of your own keys to objects. " +
		"A member may have its own `" + strings.Join(settings, "`, `") + "`. " +
		"A block is written as an object, and laid over the batch's attribute by attribute. `ebs_block_device` is a list of them, matched by `device_name`. " +
		"One with `private_ip` or `volume_attachments` needs one possible subnet. It may also have these, and anything else is an error:" + others}
}

func outputs() attributes {
	return attributes{
		"id":         schema.StringAttribute{Computed: true, MarkdownDescription: "The batch's ID, also in each member's `throttlesafe:id` tag."},
		"region":     schema.StringAttribute{Computed: true, MarkdownDescription: "Where the batch lives. Under another region, every operation stops."},
		"account_id": schema.StringAttribute{Computed: true, MarkdownDescription: "The account that it lives in. Under another, every operation stops."},
		"member_keys": schema.ListAttribute{Computed: true, ElementType: types.StringType,
			MarkdownDescription: "The keys in natural order, 2 before 10. Known at plan time."},
		"availability_zones": outputMap("Zone by member key. Like the addresses, it stays known while a member is replaced, if the configuration fixes it."),
		"private_dns_names":  outputMap("Private DNS name by member key."),
		"public_dns_names":   outputMap("Public DNS name by member key; null where there is none."),
		"instance_ids":       outputMap("Instance ID by member key; null where the key has no member. The keys are known at plan time."),
		"private_ips":        outputMap("Private IPv4 address by member key."),
		"public_ips":         outputMap("Public IPv4 address by member key; null where there is none."),
		"running_count":      schema.Int64Attribute{Computed: true, MarkdownDescription: "How many members are running. Stopped ones do not count."},
		surplusCount: schema.Int64Attribute{Computed: true, MarkdownDescription: "How many instances of an earlier attempt the create terminated " +
			"for lack of room. Null if its plan showed none."},
		disruptions: schema.ObjectAttribute{Computed: true,
			AttributeTypes: map[string]attr.Type{"terminate": types.NumberType, "stop": types.NumberType, "erase": types.NumberType, "detach": types.NumberType},
			MarkdownDescription: "In the plan of an update: how many live members it will `terminate`, `stop`, `erase` (stop, so that they lose their instance store), or `detach` a volume from. " +
				"A count of 0 is null. A count is unknown where it depends on values that are unknown until apply, or on a read that has failed."},
		"tags_all": outputMap("`tags` together with the provider's `default_tags`."),
	}
}

func text(description string, validators ...validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: validators}
}

func number(description string, validators ...validator.Number) schema.NumberAttribute {
	return schema.NumberAttribute{Optional: true, MarkdownDescription: description, Validators: validators}
}

func flag(description string) schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
}

func flagWithDefault(description string, value bool) schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, Computed: true, Default: booldefault.StaticBool(value), MarkdownDescription: description}
}

func textList(description string) schema.ListAttribute {
	return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
}

func textSet(description string) schema.SetAttribute {
	return schema.SetAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
}

func textMap(description string) schema.MapAttribute {
	return schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
}

func outputMap(description string) schema.MapAttribute {
	return schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
}

// singleBlock is a list of at most one, as in aws_instance, so that references and dynamic blocks carry over.
func singleBlock(description string, nested attributes) schema.ListNestedBlock {
	return schema.ListNestedBlock{
		MarkdownDescription: description,
		NestedObject:        schema.NestedBlockObject{Attributes: nested},
		Validators:          []validator.List{listvalidator.SizeAtMost(1)},
	}
}
