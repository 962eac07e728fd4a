package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const defaultHealthTimeout = 10 * time.Minute

// keyPlaceholder stands for the member's key in the values of member_tags.
const keyPlaceholder = "{key}"

// arguments is what the user wrote, in a configuration, plan or state.
type arguments struct {
	batchModel
	spec       fleet.Spec
	deviceTags map[string]fleet.Tags
	// values is every attribute, with null for what is unknown.
	values  map[string]tftypes.Value
	members map[string]value[memberModel] // nil if it is null or unknown
	id      string                        // "" before Create
	unknown unknowns
	// unknownSettings is those of the batch's own arguments.
	unknownSettings fleet.UnknownSettings
}

type batchModel struct {
	Name             types.String            `tfsdk:"name"`
	Count            types.Number            `tfsdk:"instance_count"`
	Min              types.Number            `tfsdk:"min_instance_count"`
	InstanceType     types.String            `tfsdk:"instance_type"`
	Subnet           types.String            `tfsdk:"subnet_id"`
	Subnets          []types.String          `tfsdk:"subnet_ids"`
	FallbackTypes    []types.String          `tfsdk:"fallback_instance_types"`
	State            types.String            `tfsdk:"instance_state"`
	Tags             map[string]types.String `tfsdk:"tags"`
	MemberTags       map[string]types.String `tfsdk:"member_tags"`
	VolumeTags       map[string]types.String `tfsdk:"volume_tags"`
	RemoveOtherTags  types.Bool              `tfsdk:"remove_other_tags"`
	TargetGroups     []types.String          `tfsdk:"target_group_arns"`
	TargetPorts      map[string]types.Number `tfsdk:"target_ports"`
	Roll             []rollModel             `tfsdk:"rolling_update"`
	ReplaceOutdated  types.Bool              `tfsdk:"replace_outdated_members"`
	ResizeInPlace    types.Bool              `tfsdk:"resize_in_place"`
	UserDataReplaces types.Bool              `tfsdk:"user_data_replace_on_change"`
	UpdateInPlace    types.Bool              `tfsdk:"update_in_place"`
	WaitForChecks    types.Bool              `tfsdk:"wait_for_status_checks"`
	MaxTerminations  types.Number            `tfsdk:"max_terminations"`
	Triggers         map[string]types.String `tfsdk:"replace_triggers"`
	Adopt            map[string]types.String `tfsdk:"adopt_instance_ids"`
	ForceDestroy     types.Bool              `tfsdk:"force_destroy"`
	Timeouts         timeouts.Value          `tfsdk:"timeouts"`
}

type rollModel struct {
	Surge         types.Number `tfsdk:"max_surge"`
	Unavailable   types.Number `tfsdk:"max_unavailable"`
	HealthTimeout types.String `tfsdk:"health_timeout"`
	Pause         types.String `tfsdk:"pause"`
}

func readArguments(ctx context.Context, raw tftypes.Value, per perMember, diags *diag.Diagnostics) *arguments {
	args := &arguments{members: per.Members.is, unknown: unknowns{}}
	args.values = entries(args.unknown.takeFrom(raw))
	args.id, args.spec, args.deviceTags = stringOf(args.values["id"]), readSpec(args.values), readDeviceTags(args.values)
	args.unknownSettings = unknownSettings(entries(raw))
	args.unknown.addMembers(per.Members)

	model := tfsdk.Config{Schema: modelSchema(ctx)}
	object, part := model.Schema.Type().TerraformType(ctx).(tftypes.Object), maps.Clone(args.values)
	maps.DeleteFunc(part, func(name string, _ tftypes.Value) bool { return object.AttributeTypes[name] == nil })
	model.Raw = tftypes.NewValue(object, part)
	diags.Append(model.Get(ctx, &args.batchModel)...)
	return args
}

func (a *arguments) keysKnown() bool {
	return !a.unknown.whole("instance_count") && !a.unknown.whole("members")
}

func (a *arguments) keys() []string {
	if len(a.members) > 0 {
		return slices.SortedFunc(maps.Keys(a.members), fleet.CompareKeys)
	}
	return countedKeys(min(max(toInt(a.Count), 0), fleet.MaxMembers))
}

func countedKeys(count int) []string {
	keys := make([]string, count)
	for n := range keys {
		keys[n] = strconv.Itoa(n)
	}
	return keys
}

func areCounted(keys []string) bool { return slices.Equal(keys, countedKeys(len(keys))) }

// batch turns arguments into what the diff works from.
func (a *arguments) batch(provider *account) *fleet.Batch {
	ownsTags := !a.RemoveOtherTags.Equal(types.BoolValue(false))
	b := &fleet.Batch{
		Name:            a.Name.ValueString(),
		ID:              a.id,
		Spec:            a.spec,
		TargetGroups:    toSorted(a.TargetGroups),
		TargetPorts:     map[string]int32{},
		State:           fleet.State(a.State.ValueString()),
		Tags:            provider.defaultTags.With(toTags(a.Tags)),
		VolumeTags:      provider.defaultTags.With(toTags(a.VolumeTags)),
		DeviceTags:      a.deviceTags,
		OwnsTags:        ownsTags,
		OwnsVolumeTags:  ownsTags && len(toTags(a.VolumeTags)) > 0,
		Ignore:          provider.ignoredTags,
		ReplaceOutdated: !a.ReplaceOutdated.Equal(types.BoolValue(false)),
		UpdateInPlace:   a.inPlace("update_in_place", a.UpdateInPlace, true) != fleet.Off,
		ResizeInPlace:   a.inPlace("resize_in_place", a.ResizeInPlace, true),
		UserDataInPlace: a.inPlace("user_data_replace_on_change", a.UserDataReplaces, false),
		StatusChecks:    toSwitch(a.WaitForChecks, true),
		ForceDestroy:    a.ForceDestroy.ValueBool(),

		KeysUnknown:       !a.keysKnown(),
		StateUnknown:      a.unknown.within("instance_state"),
		SwitchUnknown:     a.unknown.within("replace_outdated_members", "resize_in_place", "update_in_place", "user_data_replace_on_change"),
		ProtectionUnknown: a.unknown.within("force_destroy", "disable_api_termination", "disable_api_stop"),
	}
	for group, port := range a.TargetPorts {
		if !port.IsNull() {
			b.TargetPorts[group] = int32(toInt(port))
		}
	}
	if !a.MaxTerminations.IsNull() {
		b.MaxTerminations = new(toInt(a.MaxTerminations))
	}
	if b.KeysUnknown {
		b.AnySlot = a.slots(b, []string{""})[0]
	} else {
		b.SetSlots(a.slots(b, a.keys()))
	}

	roll := first(a.Roll)
	b.Min, b.Survivors = orDefault(a.Min, len(b.Slots)), orDefault(a.Min, min(len(b.Slots), 1))
	b.Roll = fleet.Roll{
		Surge:         orDefault(roll.Surge, max(len(b.Slots)/10, 1)),
		Unavailable:   toInt(roll.Unavailable),
		HealthTimeout: cmp.Or(toDuration(roll.HealthTimeout), defaultHealthTimeout),
		Pause:         toDuration(roll.Pause),

		NoneUnavailable: !roll.Unavailable.IsNull() && toInt(roll.Unavailable) == 0,
	}
	return b
}

// inPlace takes a switch that is unknown until apply to be off, so that the plan shows the worst that may happen.
func (a *arguments) inPlace(argument string, value types.Bool, on bool) fleet.Switch {
	if a.unknown.within(argument) {
		return fleet.Off
	}
	return toSwitch(value, on)
}

// toSwitch is given the value that turns the switch on.
func toSwitch(value types.Bool, on bool) fleet.Switch {
	switch {
	case value.IsNull():
		return fleet.Unset
	case value.ValueBool() == on:
		return fleet.On
	}
	return fleet.Off
}

func (a *arguments) slots(b *fleet.Batch, keys []string) (slots []*fleet.Slot) {
	memberTags := toTags(a.MemberTags)
	shared := fleet.Slot{
		Subnets:  toSorted(append([]types.String{a.Subnet}, a.Subnets...)),
		Unknown:  a.unknownSettings,
		Types:    append([]string{a.InstanceType.ValueString()}, toStrings(a.FallbackTypes)...),
		Spec:     &b.Spec,
		SpecHash: b.Spec.Hash(),
		TagsKey:  len(memberTags) > 0,
	}
	for _, key := range keys {
		slot, member := shared, a.members[key].is
		slot.Key, slot.Adopt = key, a.Adopt[key].ValueString()
		slot.AdoptUnknown = a.unknown.entry("adopt_instance_ids", key)
		slot.TriggerUnknown = slot.AdoptUnknown || a.unknown.entry("replace_triggers", key)
		if trigger := a.Triggers[key]; !trigger.IsNull() {
			// A digest keeps long or secret triggers out of private state.
			slot.Trigger = fmt.Sprintf("%.8x", sha256.Sum256([]byte(trigger.ValueString())))
		}
		if len(memberTags)+len(member.Tags.is) > 0 {
			slot.Tags = withKey(memberTags, key).With(toTags(toFramework(member.Tags)))
		}
		if a.members[key].unknown || a.unknown.whole("members") {
			member = unknownMember()
		}
		slot.Unknown = member.unknownOver(slot.Unknown)
		member.layOver(&slot)
		slots = append(slots, &slot)
	}
	return slots
}

// withKey returns member_tags as one member has them.
func withKey(memberTags fleet.Tags, key string) fleet.Tags {
	tags := make(fleet.Tags, len(memberTags))
	for name, text := range memberTags {
		tags[name] = strings.ReplaceAll(text, keyPlaceholder, key)
	}
	return tags
}

func orDefault(value types.Number, fallback int) int {
	if value.IsNull() {
		return fallback
	}
	return toInt(value)
}
