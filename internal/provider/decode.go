package provider

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// unknowns says where a configuration holds values that are unknown until apply.
type unknowns map[unknownAt]bool

type unknownAt struct {
	argument string
	key      string // of a map argument
	extent   extent
}

type extent int

const (
	somewhere extent = iota
	wholeArgument
	atKey // the entry, or anything in it but its tags
)

func (u unknowns) within(arguments ...string) bool {
	return slices.ContainsFunc(arguments, func(name string) bool { return u[unknownAt{argument: name}] })
}

func (u unknowns) whole(argument string) bool {
	return u[unknownAt{argument: argument, extent: wholeArgument}]
}

func (u unknowns) entry(argument, key string) bool {
	return u.whole(argument) || u[unknownAt{argument, key, atKey}]
}

func (u unknowns) add(steps []tftypes.AttributePathStep) {
	name, _ := steps[0].(tftypes.AttributeName)
	// A block device's tags are no part of the launch spec.
	if strings.HasSuffix(string(name), "_block_device") && len(steps) > 2 && steps[2] == tftypes.AttributeName("tags") {
		name, steps = "volume_tags", steps[:2]
	}
	u[unknownAt{argument: string(name)}] = true
	if len(steps) == 1 {
		u[unknownAt{argument: string(name), extent: wholeArgument}] = true
	} else if key, ok := steps[1].(tftypes.ElementKeyString); ok {
		u[unknownAt{string(name), string(key), atKey}] = true
	}
}

func (u unknowns) addMembers(members value[map[string]value[memberModel]]) {
	note := func(unknown bool, at unknownAt) {
		if unknown {
			u[at], u[unknownAt{argument: "members"}] = true, true
		}
	}
	note(members.unknown, unknownAt{argument: "members", extent: wholeArgument})
	for key, member := range members.is {
		m := member.is
		note(member.unknown || len(m.unknownOver(nil)) > 0, unknownAt{"members", key, atKey})
		note(anyUnknown(m.Tags) || anyUnknown(m.VolumeTags), unknownAt{argument: "members"})
	}
}

// decode reads a configuration into a model with null in place of each unknown value, so
// that models can use plain slices and maps, and reports where those were.
func decode[Model any](ctx context.Context, config tfsdk.Config, model *Model, diags *diag.Diagnostics) unknowns {
	found := unknowns{}
	config.Raw = found.takeFrom(config.Raw)
	diags.Append(config.Get(ctx, model)...)
	return found
}

// takeFrom notes the unknown values, and puts null in their place.
func (u unknowns) takeFrom(raw tftypes.Value) tftypes.Value {
	if !raw.IsFullyKnown() {
		// The callback never fails, and keeps every type.
		raw, _ = tftypes.Transform(raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
			if value.IsKnown() {
				return value, nil
			}
			u.add(at.Steps())
			return tftypes.NewValue(value.Type(), nil), nil
		})
	}
	return raw
}

// entries returns a copy of an object's attributes or a map's elements; none if it is null or unknown.
func entries(value tftypes.Value) map[string]tftypes.Value {
	inner := map[string]tftypes.Value{}
	_ = value.As(&inner)
	return maps.Clone(inner)
}

// elements returns those of a list or set; none if it is null or unknown.
func elements(value tftypes.Value) (inner []tftypes.Value) {
	_ = value.As(&inner)
	return inner
}

// modelString is null for "".
func modelString(s string) types.String {
	if s == "" {
		return types.StringNull()
	}
	return types.StringValue(s)
}

// first is the one instance of an optional block, or its zero value.
func first[Block any](blocks []Block) (block Block) {
	if len(blocks) > 0 {
		block = blocks[0]
	}
	return block
}

// toStrings drops nulls, empty strings and repeats, and keeps the order.
func toStrings(values []types.String) (strings []string) {
	for _, value := range values {
		if s := value.ValueString(); s != "" && !slices.Contains(strings, s) {
			strings = append(strings, s)
		}
	}
	return strings
}

func toSorted(values []types.String) []string {
	return slices.Sorted(slices.Values(toStrings(values)))
}

// toTags drops tags whose value is null.
func toTags(values map[string]types.String) fleet.Tags {
	tags := make(fleet.Tags, len(values))
	for key, value := range values {
		if !value.IsNull() {
			tags[key] = value.ValueString()
		}
	}
	return tags
}

// fromTags is nil, and so null, if there are none.
func fromTags(tags fleet.Tags) (values map[string]types.String) {
	for key, value := range tags {
		if values == nil {
			values = map[string]types.String{}
		}
		values[key] = types.StringValue(value)
	}
	return values
}

// toDuration is zero for a value that is unset, or that validation refuses.
func toDuration(value types.String) time.Duration {
	d, _ := time.ParseDuration(value.ValueString())
	return d
}

// toInt is 0 for a value that is unset.
func toInt(value types.Number) int {
	if value.IsNull() {
		return 0
	}
	n, _ := value.ValueBigFloat().Int64()
	return int(n)
}

// toFramework gives a member's tags the type of the batch's.
func toFramework(tags textByKey) map[string]types.String {
	converted := make(map[string]types.String, len(tags.is))
	for key, tag := range tags.is {
		if converted[key] = types.StringNull(); tag.set {
			converted[key] = types.StringValue(tag.is)
		}
	}
	return converted
}
