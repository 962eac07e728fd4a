package provider

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// mostErrors keeps one mistake, repeated for every member, from filling the screen.
const mostErrors = 10

// ValidateConfig checks what involves several arguments. Unlike the framework's conflict
// validators, it takes an empty value for an absent one, as modules often pass them.
func (r *instanceBatch) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	diags := &resp.Diagnostics
	if a := readArguments(objectOf(req.Config.Raw, bypassOf(ctx).config), diags); !diags.HasError() {
		a.check(ctx, diags, &account{})
		a.warnOfLikelyMistakes(diags)
	}
}

// check runs again on the planned values, which ignore_changes and the provider's tag settings have a part in.
// Arguments that conflict may both be given if they agree, since an import fills in both.
func (a *arguments) check(ctx context.Context, diags *diag.Diagnostics, provider *account) {
	keys := a.memberKeys()
	a.checkSize(diags, keys)
	a.checkOverridable(diags, path.Empty(), a.object)
	a.checkSpec(diags)
	a.checkRequired(diags)
	a.checkMembers(ctx, diags, keys)
	a.checkNames(diags, keys)
	a.checkAdoptions(diags)
	a.checkTags(diags, provider, keys)
	a.checkTiming(diags)
}

func (a *arguments) checkSize(diags *diag.Diagnostics, keys []string) {
	count := a.at("instance_count")
	least := a.at("min_instance_count").intOr(0)
	bothGiven := count.given() && len(a.members) > 0
	agree := count.intOr(0) == len(keys) && areCounted(keys)
	switch {
	case bothGiven && !agree:
		refuse(diags, path.Root("members"), "members and instance_count conflict. Give one of them.")
	case !a.keysKnown():
		// The plan that the apply makes checks the rest.
	case !count.given() && a.members == nil:
		refuse(diags, path.Root("instance_count"), "Give instance_count or members, and do not leave it null through ignore_changes.")
	case least > len(keys):
		refuse(diags, path.Root("min_instance_count"), "It is %d, but the batch has only %d members. Lower it.", least, len(keys))
	}
}

// checkOverridable checks what both the batch and a member can be given.
func (a *arguments) checkOverridable(diags *diag.Diagnostics, at path.Path, o object) {
	checkUserData(diags, at, o)
	for _, group := range o["vpc_security_group_ids"].texts() {
		if !strings.HasPrefix(group, "sg-") {
			refuse(diags, at.AtName("vpc_security_group_ids"), "%q is not the ID of a security group. Give its ID, and not its name or ARN.", group)
		}
	}
	if image := (fleet.Spec{AMI: o["ami"].text()}); image.ImageIsAlias() && a.spec.Root.WithoutDefaults() != (fleet.Disk{}) {
		refuse(diags, at.AtName("ami"), "root_block_device needs the image's root device, which EC2 does not give for %q. %s", image.AMI, resolveFirst)
	}
	mayHaveGroup := a.spec.PlacementGroup != "" || a.at("launch_template").block().given() || a.unknown("placement_group", "launch_template")
	if o["placement_partition_number"].given() && !mayHaveGroup {
		refuse(diags, at.AtName("placement_partition_number"), "A partition needs a placement_group. Give one, or remove this.")
	}
}

// checkDisk refuses a figure that EC2 would never show.
func checkDisk(diags *diag.Diagnostics, at path.Path, disk fleet.Disk) {
	for _, row := range fleet.DiskRows {
		if row.Get(&disk) != "" && !fleet.VolumeTakes(disk.Type, row.Name) {
			refuse(diags, at, "A volume of the type %s takes no %s. Remove that line, or choose another volume_type.", disk.Type, row.Name)
		}
	}
}

const resolveFirst = "Resolve the parameter first, with the aws_ssm_parameter data source."

func checkUserData(diags *diag.Diagnostics, at path.Path, o object) {
	text := o["user_data"].text()
	encoded := o["user_data_base64"].text()
	if text == "" && encoded == "" {
		return
	}
	var spec fleet.Spec
	spec.SetUserDataText(text)
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case encoded == "":
		checkUserDataSize(diags, at.AtName("user_data"), len(spec.GuestUserData()))
	case err != nil:
		refuse(diags, at.AtName("user_data_base64"), "It is not base64 (%s). Encode it with base64encode(), or use user_data for text.", err)
	case text != "" && !bytes.Equal(spec.GuestUserData(), data):
		refuse(diags, at.AtName("user_data_base64"), "user_data_base64 and user_data conflict. Give one of them.")
	default:
		checkUserDataSize(diags, at.AtName("user_data_base64"), len(data))
	}
}

func (a *arguments) checkSpec(diags *diag.Diagnostics) {
	if a.at("subnet_id").text() != "" && len(a.subnets()) > 1 {
		refuse(diags, path.Root("subnet_ids"), "subnet_ids and subnet_id conflict. Give one of them.")
	}
	checkDisk(diags, path.Root("root_block_device"), a.spec.Root)
	for n, disk := range a.spec.Disks {
		checkDisk(diags, path.Root("ebs_block_device"), disk)
		if a.spec.Disk(disk.Device) != &a.spec.Disks[n] {
			refuse(diags, path.Root("ebs_block_device"), "Two blocks have the device_name %q, or another spelling of it. Give each its own.", disk.Device)
		}
	}
	if a.spec.Spot != nil {
		a.checkSpot(diags)
	}
	a.checkCPUOptions(diags)
	a.checkReservation(diags)
	ports := a.at("target_ports").entries()
	for _, group := range ports.keys() {
		if !ports[group].IsNull() && !slices.Contains(a.at("target_group_arns").texts(), group) && !a.unknown("target_group_arns") {
			refuse(diags, path.Root("target_ports"), "%q is not in target_group_arns. Add it there, or remove the entry.", group)
		}
	}
}

func (a *arguments) checkCPUOptions(diags *diag.Diagnostics) {
	for given, other := range map[string]string{"core_count": "threads_per_core", "threads_per_core": "core_count"} {
		if a.at("cpu_options."+given).given() && a.at("cpu_options."+other).IsNull() {
			refuse(diags, inBlock("cpu_options", other), "EC2 takes core_count and threads_per_core only together. Give %s too.", other)
		}
	}
}

func (a *arguments) checkReservation(diags *diag.Diagnostics) {
	const block = "capacity_reservation_specification"
	r := a.spec.Reservation
	hasTarget := r.ID != "" || r.Group != ""
	switch {
	case r.ID != "" && r.Group != "":
		refuse(diags, path.Root(block), "A reservation's ID and a group's ARN conflict. Give one of them.")
	case hasTarget && (r.Preference == "open" || r.Preference == "none"):
		refuse(diags, inBlock(block, "capacity_reservation_preference"),
			"%q conflicts with capacity_reservation_target. Remove one of them, or write \"capacity-reservations-only\".", r.Preference)
	}
}

func (a *arguments) checkSpot(diags *diag.Diagnostics) {
	if a.at("instance_state").text() != "" {
		refuse(diags, path.Root("instance_state"), "Spot instances cannot be stopped or started. Remove instance_state or instance_market_options.")
	}
	if a.spec.Tenancy == "host" {
		refuse(diags, path.Root("tenancy"), "Spot instances cannot run on a dedicated host. Remove tenancy or instance_market_options.")
	}
	for argument, refused := range map[string]string{"disable_api_termination": "true", "disable_api_stop": "true", "instance_initiated_shutdown_behavior": "stop"} {
		if a.at(argument).text() == refused {
			refuse(diags, path.Root(argument), "Spot instances cannot have it set to %s. Remove it, or instance_market_options.", refused)
		}
	}
}

func (a *arguments) checkRequired(diags *diag.Diagnostics) {
	switch template := a.spec.Template; {
	case a.unknown("launch_template"):
	case !a.at("launch_template").block().given():
		a.require(diags, "ami")
		a.require(diags, "instance_type")
	case (template.ID == "") == (template.Name == ""):
		refuse(diags, path.Root("launch_template"), "Give exactly one of id and name.")
	}
}

// require is for an argument that either the batch or every member has to give.
func (a *arguments) require(diags *diag.Diagnostics, argument string) {
	lacks := func(o object) bool { return !o[argument].set() }
	// Counted members have no values of their own.
	lacking := a.members == nil || len(a.members) == 0 && a.at("instance_count").given()
	for _, member := range a.members {
		lacking = lacking || lacks(member)
	}
	if lacking && lacks(a.object) && a.at("members").IsKnown() {
		refuse(diags, path.Root(argument), "%s is required, unless a launch_template or every member supplies it. "+
			"If ignore_changes leaves it null, remove it from there.", argument)
	}
}

func (a *arguments) checkMembers(ctx context.Context, diags *diag.Diagnostics, keys []string) {
	for _, key := range keys[:len(a.members)] {
		member := a.members[key]
		at := path.Root("members").AtMapKey(key)
		if n := utf8.RuneCountInString(key); n == 0 || n > maxTagValue {
			refuse(diags, at, "A key's length must be between 1 and %d, not %d.", maxTagValue, n)
		}
		a.checkOverridable(diags, at, member)
		if partition := member["placement_partition_number"]; partition.given() {
			n, _ := partition.AsBigFloat().Float64()
			wholeNumberValidator{1, maxPartition}.check(ctx, diags, at.AtName("placement_partition_number"), n)
		}
		if diags.ErrorsCount() >= mostErrors {
			return
		}
	}
}

func (a *arguments) checkAdoptions(diags *diag.Diagnostics) {
	keyOf := map[string]string{}
	adopted := a.at("adopt_instance_ids").entries()
	for _, key := range adopted.keys() {
		id := adopted[key].text()
		if other, taken := keyOf[id]; taken && id != "" && diags.ErrorsCount() < mostErrors {
			refuse(diags, path.Root("adopt_instance_ids"), "%s is given for both %q and %q. An instance can be only one member.", id, other, key)
		}
		keyOf[id] = key
	}
}

func (a *arguments) checkTiming(diags *diag.Diagnostics) {
	surge := a.at("rolling_update.max_surge").intOr(1)
	unavailable := a.at("rolling_update.max_unavailable").intOr(0)
	if surge == 0 && unavailable == 0 && !a.unknown("rolling_update") {
		refuse(diags, path.Root("rolling_update"), "With max_surge and max_unavailable both 0, no member could ever be replaced. Raise one of them.")
	}
	for argument, least := range map[string]time.Duration{"health_timeout": time.Second, "pause": 0} {
		checkDuration(diags, inBlock("rolling_update", argument), a.at("rolling_update."+argument), least, fleet.LongestWait)
	}
	for operation, limit := range a.at("timeouts").entries() {
		// The timeouts block refuses what is no duration at all.
		if d, err := time.ParseDuration(limit.text()); err == nil && d <= 0 {
			refuse(diags, path.Root("timeouts").AtName(operation), "It must be longer than 0, not %q.", limit.text())
		}
	}
}
