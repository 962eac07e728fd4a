package provider

import (
	"bytes"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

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
	if a := readArguments(ctx, req.Config.Raw, asideOf(ctx).config, diags); !diags.HasError() {
		a.check(ctx, diags, nil)
		a.warnOfLikelyMistakes(diags)
	}
}

// check runs again on the planned values, which ignore_changes and the provider's default tags have a part in.
// Arguments that conflict may both be given if they agree, since an import fills in both.
func (a *arguments) check(ctx context.Context, diags *diag.Diagnostics, defaultTags fleet.Tags) {
	if n := len(a.members); n > fleet.MaxMembers {
		refuse(diags, path.Root("members"), "It has %d members, and a batch holds at most %d. Split it into several batches.", n, fleet.MaxMembers)
		return
	}
	keys := a.keys()
	a.checkSize(diags, keys)
	a.checkUserData(diags)
	a.checkSpec(diags)
	a.checkRequired(diags)
	a.checkMembers(ctx, diags, keys)
	a.checkNames(diags, keys)
	a.checkAdoptions(diags)
	a.checkTags(diags, defaultTags, keys)
	a.checkTiming(diags)
}

func (a *arguments) checkSize(diags *diag.Diagnostics, keys []string) {
	switch {
	case !a.Count.IsNull() && len(a.members) > 0 && (toInt(a.Count) != len(keys) || !areCounted(keys)):
		refuse(diags, path.Root("members"), "members and instance_count conflict. Give one of them.")
	case !a.keysKnown():
	case a.Count.IsNull() && a.members == nil:
		refuse(diags, path.Root("instance_count"), "Give instance_count or members, and do not leave it null through ignore_changes.")
	case toInt(a.Min) > len(keys):
		refuse(diags, path.Root("min_instance_count"), "It is %d, but the batch has only %d members. Lower it.", toInt(a.Min), len(keys))
	}
}

func (a *arguments) checkUserData(diags *diag.Diagnostics) {
	text, encoded := stringOf(a.values["user_data"]), stringOf(a.values["user_data_base64"])
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case encoded == "":
		checkUserDataSize(diags, path.Root("user_data"), len(guestUserData(text)))
	case err != nil:
		refuse(diags, path.Root("user_data_base64"), "It is not base64 (%s). Encode it with base64encode(), or use user_data for text.", err)
	case text != "" && !bytes.Equal(guestUserData(text), data):
		refuse(diags, path.Root("user_data_base64"), "user_data_base64 and user_data conflict. Give one of them.")
	default:
		checkUserDataSize(diags, path.Root("user_data_base64"), len(data))
	}
}

// guestUserData returns what the guest gets for a value of user_data.
func guestUserData(text string) []byte {
	var spec fleet.Spec
	spec.SetUserDataText(text)
	return spec.GuestUserData()
}

func (a *arguments) checkSpec(diags *diag.Diagnostics) {
	if subnet, subnets := a.Subnet.ValueString(), toStrings(a.Subnets); subnet != "" && len(subnets) > 0 && !slices.Equal(subnets, []string{subnet}) {
		refuse(diags, path.Root("subnet_ids"), "subnet_ids and subnet_id conflict. Give one of them.")
	}
	devices := map[string]bool{}
	for _, disk := range elements(a.values["ebs_block_device"]) {
		device := stringOf(entries(disk)["device_name"])
		if devices[device] && device != "" {
			refuse(diags, path.Root("ebs_block_device"), "Two blocks have the device_name %q. Give each its own.", device)
		}
		devices[device] = true
	}
	a.checkImage(diags, path.Root("ami"), a.spec.AMI)
	a.checkPartition(diags, path.Root("placement_partition_number"), a.spec.Partition != 0)
	if a.spec.Spot != nil && a.State.ValueString() != "" {
		refuse(diags, path.Root("instance_state"), "Spot instances cannot be stopped or started. Remove instance_state or instance_market_options.")
	}
	if a.spec.Spot != nil && a.spec.Tenancy == "host" {
		refuse(diags, path.Root("tenancy"), "Spot instances cannot run on a dedicated host. Remove tenancy or instance_market_options.")
	}
	for argument, refused := range map[string]string{"disable_api_termination": "true", "disable_api_stop": "true", "instance_initiated_shutdown_behavior": "stop"} {
		if a.spec.Spot != nil && textOf(a.values[argument]) == refused {
			refuse(diags, path.Root(argument), "Spot instances cannot have it set to %s. Remove it, or instance_market_options.", refused)
		}
	}
	if r := a.spec.Reservation; r.ID != "" && r.Group != "" {
		refuse(diags, path.Root("capacity_reservation_specification"), "A reservation's ID and a group's ARN conflict. Give one of them.")
	}
	for _, group := range slices.Sorted(maps.Keys(a.TargetPorts)) {
		if !a.TargetPorts[group].IsNull() && !slices.Contains(toStrings(a.TargetGroups), group) && !a.unknown.within("target_group_arns") {
			refuse(diags, path.Root("target_ports"), "%q is not in target_group_arns. Add it there, or remove the entry.", group)
		}
	}
}

func (a *arguments) checkImage(diags *diag.Diagnostics, at path.Path, ami string) {
	if (&fleet.Spec{AMI: ami}).ImageIsAlias() && a.spec.Root.Silent() != (fleet.Disk{}) {
		refuse(diags, at, "root_block_device needs the image's root device, which EC2 does not give for %q. %s", ami, resolveFirst)
	}
}

const resolveFirst = "Resolve the parameter first, with the aws_ssm_parameter data source."

func (a *arguments) checkPartition(diags *diag.Diagnostics, at path.Path, given bool) {
	if given && a.spec.PlacementGroup == "" && len(elements(a.values["launch_template"])) == 0 && !a.unknown.within("placement_group", "launch_template") {
		refuse(diags, at, "A partition needs a placement_group. Give one, or remove this.")
	}
}

func (a *arguments) checkRequired(diags *diag.Diagnostics) {
	require := func(argument string, shared string, own func(memberModel) value[string]) {
		lacking := a.members == nil || len(a.members) == 0 && !a.Count.IsNull()
		for _, member := range a.members {
			lacking = lacking || own(member.is).is == "" && !own(member.is).unknown && !member.unknown
		}
		if lacking && shared == "" && !a.unknown.whole(argument) && !a.unknown.whole("members") {
			refuse(diags, path.Root(argument), "%s is required, unless a launch_template or every member supplies it. "+
				"If ignore_changes leaves it null, remove it from there.", argument)
		}
	}
	switch template := a.spec.Template; {
	case a.unknown.within("launch_template"):
	case len(elements(a.values["launch_template"])) == 0:
		require("ami", a.spec.AMI, func(m memberModel) value[string] { return m.AMI })
		require("instance_type", a.InstanceType.ValueString(), func(m memberModel) value[string] { return m.Type })
	case (template.ID == "") == (template.Name == ""):
		refuse(diags, path.Root("launch_template"), "Give exactly one of id and name.")
	}
}

func (a *arguments) checkMembers(ctx context.Context, diags *diag.Diagnostics, keys []string) {
	for _, key := range keys[:len(a.members)] {
		m, at := a.members[key].is, path.Root("members").AtMapKey(key)
		if n := utf8.RuneCountInString(key); n == 0 || n > maxTagValue {
			refuse(diags, at, "A key's length must be between 1 and %d, not %d.", maxTagValue, n)
		}
		if m.UserData.set || m.AMI.set {
			checkUserDataSize(diags, at.AtName("user_data"), len(guestUserData(m.UserData.is)))
			a.checkImage(diags, at.AtName("ami"), m.AMI.is)
		}
		if m.Partition.set {
			wholeNumberValidator{1, maxPartition}.check(ctx, diags, at.AtName("placement_partition_number"), float64(m.Partition.is))
			a.checkPartition(diags, at.AtName("placement_partition_number"), true)
		}
		if diags.ErrorsCount() >= mostErrors {
			return
		}
	}
}

func (a *arguments) checkAdoptions(diags *diag.Diagnostics) {
	keyOf := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(a.Adopt)) {
		id := a.Adopt[key].ValueString()
		if other, taken := keyOf[id]; taken && id != "" && diags.ErrorsCount() < mostErrors {
			refuse(diags, path.Root("adopt_instance_ids"), "%s is given for both %q and %q. An instance can be only one member.", id, other, key)
		}
		keyOf[id] = key
	}
}

func (a *arguments) checkTags(diags *diag.Diagnostics, defaults fleet.Tags, keys []string) {
	onVolumes := tagRules{most: fleet.MaxUserTags}
	onInstances := tagRules{fleet.MaxUserTags, a.spec.Metadata.Sent().Tags == "enabled"}
	shared, volumeTags := defaults.With(toTags(a.Tags)), defaults.With(toTags(a.VolumeTags))
	onInstances.check(diags, path.Root("default_tags"), fromTags(defaults), nil)
	onInstances.check(diags, path.Root("tags"), a.Tags, defaults)
	onVolumes.check(diags, path.Root("volume_tags"), a.VolumeTags, defaults)
	onVolumes.check(diags, inBlock("root_block_device", "tags"), fromTags(a.deviceTags[fleet.RootDevice]), volumeTags)
	for _, disk := range a.spec.Disks {
		onVolumes.check(diags, path.Root("ebs_block_device"), fromTags(a.deviceTags[disk.Device]), volumeTags)
	}
	longest := slices.MaxFunc(append([]string{""}, keys...), func(x, y string) int { return utf8.RuneCountInString(x) - utf8.RuneCountInString(y) })
	memberTags := withKey(toTags(a.MemberTags), longest)
	onInstances.check(diags, path.Root("member_tags"), fromTags(memberTags), shared)
	shared = shared.With(memberTags)
	for _, key := range keys[:len(a.members)] {
		if m, at := a.members[key].is, path.Root("members").AtMapKey(key); diags.ErrorsCount() < mostErrors {
			onInstances.check(diags, at.AtName("tags"), toFramework(m.Tags), shared)
			onVolumes.check(diags, at.AtName("volume_tags"), toFramework(m.VolumeTags), volumeTags)
		}
	}
}

func (a *arguments) checkTiming(diags *diag.Diagnostics) {
	roll := first(a.Roll)
	if orDefault(roll.Surge, 1) == 0 && toInt(roll.Unavailable) == 0 && !a.unknown.within("rolling_update") {
		refuse(diags, path.Root("rolling_update"), "With max_surge and max_unavailable both 0, no member could ever be replaced. Raise one of them.")
	}
	checkDuration(diags, inBlock("rolling_update", "health_timeout"), roll.HealthTimeout, time.Second, fleet.LongestWait)
	checkDuration(diags, inBlock("rolling_update", "pause"), roll.Pause, 0, fleet.LongestWait)
	for operation, value := range a.Timeouts.Attributes() {
		// The timeouts block refuses what is no duration at all.
		if limit, ok := value.(types.String); ok {
			if d, err := time.ParseDuration(limit.ValueString()); err == nil && d <= 0 {
				refuse(diags, path.Root("timeouts").AtName(operation), "It must be longer than 0, not %s.", limit)
			}
		}
	}
}
