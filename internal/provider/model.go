package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const defaultHealthTimeout = 10 * time.Minute

// arguments is what the user wrote, in a configuration, plan or state.
type arguments struct {
	batchModel
	id      string // "" before Create
	unknown unknowns
}

type batchModel struct {
	specModel
	Name            types.String            `tfsdk:"name"`
	Count           types.Int32             `tfsdk:"instance_count"`
	Members         map[string]*memberModel `tfsdk:"members"`
	Min             types.Int32             `tfsdk:"min_instance_count"`
	Subnet          types.String            `tfsdk:"subnet_id"`
	Subnets         []types.String          `tfsdk:"subnet_ids"`
	FallbackTypes   []types.String          `tfsdk:"fallback_instance_types"`
	SecurityGroups  []types.String          `tfsdk:"vpc_security_group_ids"`
	Tags            map[string]types.String `tfsdk:"tags"`
	VolumeTags      map[string]types.String `tfsdk:"volume_tags"`
	TargetGroups    []types.String          `tfsdk:"target_group_arns"`
	Roll            []rollModel             `tfsdk:"rolling_update"`
	ReplaceOutdated types.Bool              `tfsdk:"replace_outdated_members"`
	Triggers        map[string]types.String `tfsdk:"replace_triggers"`
	Adopt           map[string]types.String `tfsdk:"adopt_instance_ids"`
	ForceDestroy    types.Bool              `tfsdk:"force_destroy"`
	Timeouts        timeouts.Value          `tfsdk:"timeouts"`

	// The framework wants a field for every attribute. These stay null: see outputs.
	ID           types.String `tfsdk:"id"`
	InstanceIDs  types.Map    `tfsdk:"instance_ids"`
	PrivateIPs   types.Map    `tfsdk:"private_ips"`
	PublicIPs    types.Map    `tfsdk:"public_ips"`
	RunningCount types.Int64  `tfsdk:"running_count"`
	SurplusCount types.Int64  `tfsdk:"surplus_count"`
	TagsAll      types.Map    `tfsdk:"tags_all"`
}

type memberModel struct {
	Tags     map[string]types.String `tfsdk:"tags"`
	Subnet   types.String            `tfsdk:"subnet_id"`
	Type     types.String            `tfsdk:"instance_type"`
	UserData types.String            `tfsdk:"user_data"`
}

type rollModel struct {
	Surge         types.Int32  `tfsdk:"max_surge"`
	Unavailable   types.Int32  `tfsdk:"max_unavailable"`
	HealthTimeout types.String `tfsdk:"health_timeout"`
}

func readArguments(ctx context.Context, source tfsdk.Config, diags *diag.Diagnostics) *arguments {
	values := entries(source.Raw)
	args := &arguments{id: stringOf(values["id"])}
	for _, name := range outputNames() {
		values[name] = tftypes.NewValue(values[name].Type(), nil)
	}
	source.Raw = tftypes.NewValue(source.Raw.Type(), values)
	args.unknown = decode(ctx, source, &args.batchModel, diags)
	return args
}

func (a *arguments) keysKnown() bool {
	return !a.unknown.whole("instance_count") && !a.unknown.whole("members")
}

func (a *arguments) keys() []string {
	if len(a.Members) > 0 {
		return slices.SortedFunc(maps.Keys(a.Members), fleet.CompareKeys)
	}
	keys := make([]string, min(max(a.Count.ValueInt32(), 0), fleet.MaxMembers))
	for n := range keys {
		keys[n] = strconv.Itoa(n)
	}
	return keys
}

// batch turns arguments into what the diff works from.
func (a *arguments) batch(provider *account) *fleet.Batch {
	b := &fleet.Batch{
		Name:            a.Name.ValueString(),
		ID:              a.id,
		Spec:            a.spec(),
		SecurityGroups:  toSorted(a.SecurityGroups),
		TargetGroups:    toSorted(a.TargetGroups),
		Tags:            provider.defaultTags.With(toTags(a.Tags)),
		VolumeTags:      provider.defaultTags.With(toTags(a.VolumeTags)),
		DeviceTags:      a.deviceTags(),
		OwnsVolumeTags:  len(toTags(a.VolumeTags)) > 0,
		Ignore:          provider.ignoredTags,
		ReplaceOutdated: !a.ReplaceOutdated.Equal(types.BoolValue(false)),
		ForceDestroy:    a.ForceDestroy.ValueBool(),
	}
	if b.KeysUnknown = !a.keysKnown(); !b.KeysUnknown {
		b.SetSlots(a.slots(b))
	}

	roll := first(a.Roll)
	b.Min = orDefault(a.Min, len(b.Slots))
	b.Roll = fleet.Roll{
		Surge:         orDefault(roll.Surge, max(len(b.Slots)/10, 1)),
		Unavailable:   orDefault(roll.Unavailable, 0),
		HealthTimeout: cmp.Or(toDuration(roll.HealthTimeout), defaultHealthTimeout),
	}
	return b
}

func (a *arguments) slots(b *fleet.Batch) (slots []*fleet.Slot) {
	fallbacks := toStrings(a.FallbackTypes)
	shared := fleet.Slot{
		Subnets:  toSorted(append([]types.String{a.Subnet}, a.Subnets...)),
		Types:    append([]string{a.InstanceType.ValueString()}, fallbacks...),
		Spec:     &b.Spec,
		SpecHash: b.Spec.Hash(),
	}
	specUnknown := a.unknown.within(launchArguments()...)
	for _, key := range a.keys() {
		slot := shared
		slot.Key, slot.Adopt = key, a.Adopt[key].ValueString()
		slot.TriggerUnknown = a.unknown.entry("replace_triggers", key) || a.unknown.entry("adopt_instance_ids", key)
		slot.SpecUnknown = specUnknown || a.unknown.entry("members", key)
		if trigger := a.Triggers[key]; !trigger.IsNull() {
			// A digest keeps long or secret triggers out of private state.
			slot.Trigger = fmt.Sprintf("%.8x", sha256.Sum256([]byte(trigger.ValueString())))
		}
		if member := a.Members[key]; member != nil {
			slot.Tags = toTags(member.Tags)
			if subnet := member.Subnet.ValueString(); subnet != "" {
				slot.Subnets = []string{subnet}
			}
			if instanceType := member.Type.ValueString(); instanceType != "" {
				slot.Types = append([]string{instanceType}, fallbacks...)
			}
			if !member.UserData.IsNull() {
				spec := b.Spec
				spec.UserData = []byte(member.UserData.ValueString())
				slot.Spec, slot.SpecHash = &spec, spec.Hash()
			}
		}
		slots = append(slots, &slot)
	}
	return slots
}

func orDefault(value types.Int32, fallback int) int {
	if value.IsNull() {
		return fallback
	}
	return int(value.ValueInt32())
}
