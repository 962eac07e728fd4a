package provider

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// mostErrors keeps one mistake, repeated for every member, from filling the screen.
const mostErrors = 10

// ValidateConfig checks what involves several arguments. Unlike the framework's conflict
// validators, it takes an empty value for an absent one, as modules often pass them.
func (r *instanceBatch) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	diags := &resp.Diagnostics
	if n := len(entries(entries(req.Config.Raw)["members"])); n > fleet.MaxMembers {
		refuse(diags, path.Root("members"), "It has %d members, and a batch holds at most %d. Split it into several batches.", n, fleet.MaxMembers)
		return
	}
	a := readArguments(ctx, req.Config, diags)
	if diags.HasError() {
		return
	}
	a.checkSize(diags)
	a.checkSpec(diags)
	a.checkMembers(diags)
	a.checkAllTags(diags, nil)
	a.checkTiming(diags)
}

func (a *arguments) checkSize(diags *diag.Diagnostics) {
	switch {
	case !a.Count.IsNull() && len(a.Members) > 0:
		refuse(diags, path.Root("members"), "members and instance_count conflict. Give one of them.")
	case !a.keysKnown():
	case a.Count.IsNull() && a.Members == nil:
		refuse(diags, path.Root("instance_count"), "Give instance_count or members.")
	case int(a.Min.ValueInt32()) > len(a.keys()):
		refuse(diags, path.Root("min_instance_count"), "It is %s, but the batch has only %d members. Lower it.", a.Min, len(a.keys()))
	}
}

func (a *arguments) checkSpec(diags *diag.Diagnostics) {
	if a.Subnet.ValueString() != "" && len(toStrings(a.Subnets)) > 0 {
		refuse(diags, path.Root("subnet_ids"), "subnet_ids and subnet_id conflict. Give one of them.")
	}
	switch data, err := a.userData(); {
	case a.UserDataBase64.ValueString() == "":
		checkUserData(diags, path.Root("user_data"), len(data))
	case a.UserData.ValueString() != "":
		refuse(diags, path.Root("user_data_base64"), "user_data_base64 and user_data conflict. Give one of them.")
	case err != nil:
		refuse(diags, path.Root("user_data_base64"), "It is not base64 (%s). Encode it with base64encode(), or use user_data for text.", err)
	default:
		checkUserData(diags, path.Root("user_data_base64"), len(data))
	}

	devices := map[string]bool{}
	for _, disk := range a.Disks {
		device := disk.Device.ValueString()
		if devices[device] && !disk.Device.IsNull() {
			refuse(diags, path.Root("ebs_block_device"), "Two blocks have the device_name %q. Give each its own.", device)
		}
		devices[device] = true
	}

	switch template := first(a.Template); {
	case a.unknown.within("launch_template"):
	case len(a.Template) > 0:
		if (template.ID.ValueString() == "") == (template.Name.ValueString() == "") {
			refuse(diags, path.Root("launch_template"), "Give exactly one of id and name.")
		}
	default:
		if a.AMI.ValueString() == "" && !a.unknown.whole("ami") {
			refuse(diags, path.Root("ami"), "ami is required, unless a launch_template supplies it.")
		}
		if a.InstanceType.ValueString() == "" && !a.unknown.within("instance_type", "members") && !a.everyMemberHasType() {
			refuse(diags, path.Root("instance_type"), "instance_type is required, unless a launch_template or every member supplies it.")
		}
	}
}

func (a *arguments) everyMemberHasType() bool {
	for _, member := range a.Members {
		if member == nil || member.Type.ValueString() == "" {
			return false
		}
	}
	return a.Members != nil && a.Count.IsNull()
}

func (a *arguments) checkMembers(diags *diag.Diagnostics) {
	if !a.keysKnown() {
		return
	}
	isKey := map[string]bool{}
	for _, key := range a.keys() {
		isKey[key] = true
		if member := a.Members[key]; member != nil && diags.ErrorsCount() < mostErrors {
			checkUserData(diags, path.Root("members").AtMapKey(key).AtName("user_data"), len(member.UserData.ValueString()))
		}
	}
	checkKeys := func(argument string, values map[string]types.String) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if !isKey[key] && !values[key].IsNull() && diags.ErrorsCount() < mostErrors {
				refuse(diags, path.Root(argument), "The batch has no member with the key %q. Correct or remove the entry.", key)
			}
		}
	}
	checkKeys("replace_triggers", a.Triggers)
	checkKeys("adopt_instance_ids", a.Adopt)

	keyOf := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(a.Adopt)) {
		id := a.Adopt[key].ValueString()
		if other, taken := keyOf[id]; taken && id != "" && diags.ErrorsCount() < mostErrors {
			refuse(diags, path.Root("adopt_instance_ids"), "%s is given for both %q and %q. An instance can be only one member.", id, other, key)
		}
		keyOf[id] = key
	}
}

// checkAllTags runs again at plan time, when the provider's default tags are known.
func (a *arguments) checkAllTags(diags *diag.Diagnostics, defaults fleet.Tags) {
	checkTags(diags, path.Root("tags"), a.Tags, defaults)
	checkTags(diags, path.Root("volume_tags"), a.VolumeTags, defaults)
	volumeTags := defaults.With(toTags(a.VolumeTags))
	checkTags(diags, inBlock("root_block_device", "tags"), first(a.Root).Tags, volumeTags)
	for _, disk := range a.Disks {
		checkTags(diags, path.Root("ebs_block_device"), disk.Tags, volumeTags)
	}
	shared := defaults.With(toTags(a.Tags))
	for key, member := range a.Members {
		if member != nil && diags.ErrorsCount() < mostErrors {
			checkTags(diags, path.Root("members").AtMapKey(key).AtName("tags"), member.Tags, shared)
		}
	}
}

func (a *arguments) checkTiming(diags *diag.Diagnostics) {
	roll := first(a.Roll)
	if roll.Surge.Equal(types.Int32Value(0)) && roll.Unavailable.ValueInt32() == 0 && !a.unknown.within("rolling_update") {
		refuse(diags, path.Root("rolling_update"), "With max_surge and max_unavailable both 0, no member could ever be replaced. Raise one of them.")
	}
	checkDuration(diags, inBlock("rolling_update", "health_timeout"), roll.HealthTimeout, time.Second)
	for operation, value := range a.Timeouts.Attributes() {
		// The timeouts block refuses what is no duration at all.
		if limit, ok := value.(types.String); ok {
			if d, err := time.ParseDuration(limit.ValueString()); err == nil && d <= 0 {
				refuse(diags, path.Root("timeouts").AtName(operation), "It must be longer than 0, not %s.", limit)
			}
		}
	}
}
