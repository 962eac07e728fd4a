package provider

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// The provider block and a query are small, and go through the framework's models.

// decode reads a configuration into a model with null in place of each unknown value, so that
// models can use plain slices and maps. It returns the configuration, which tells what is unknown.
func decode[Model any](ctx context.Context, config tfsdk.Config, model *Model, diags *diag.Diagnostics) object {
	of := config.Schema.Type().TerraformType(ctx)
	written := fromFramework(config.Raw, of, typeOf(of))
	config.Raw = must(tftypes.Transform(config.Raw, func(_ *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
		if v.IsKnown() {
			return v, nil
		}
		return tftypes.NewValue(v.Type(), nil), nil
	}))
	diags.Append(config.Get(ctx, model)...)
	return written
}

// modelString is null for "".
func modelString(s string) types.String {
	if s == "" {
		return types.StringNull()
	}
	return types.StringValue(s)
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
