package provider

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/stored"
)

// ImportState fills in every argument that EC2 shows, because ignore_changes plans with what state
// holds. Where a value has two spellings it fills in both, since either may be the one that is ignored.
func (r *instanceBatch) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	runner, ok := r.account.ready(diags)
	if !ok {
		return
	}
	limited, cancel := withBaseTimeout(ctx)
	defer cancel()
	found, err := runner.Import(limited, req.ID)
	if err != nil {
		diags.AddError(fmt.Sprintf("Batch %q could not be imported", req.ID), explain.ImportFailed(err))
		return
	}
	r.account.situation(&fleet.Batch{Name: found.Name}, found.Record, diags).Imported(found.Skipped)

	diags.Append(resp.State.SetAttribute(ctx, path.Root("name"), found.Name)...)
	holders := found.Record.Holders()
	keys := slices.SortedFunc(maps.Keys(holders), fleet.CompareKeys)
	i := importing{readArguments(ctx, resp.State.Raw, perMember{}, diags), r.account, found, holders, keys[len(keys)-1]}
	if areCounted(keys) {
		i.Count = types.NumberValue(big.NewFloat(float64(len(keys))))
	}
	i.ForceDestroy = types.BoolValue(false)
	i.fillSpec()
	i.fillMembers(i.fillTags(), i.fillVolumeTags())
	// What the members do not agree on, no one configuration can say.
	i.ReplaceOutdated = types.BoolValue(true)
	i.ReplaceOutdated = types.BoolValue(len(diff.Compute(i.batch(r.account), found.Record, diff.Everything()).Replace) == 0)

	model := tfsdk.State{Schema: modelSchema(ctx)}
	diags.Append(model.Set(ctx, &i.batchModel)...)
	maps.Copy(i.values, entries(model.Raw))
	writeSpec(i.values, i.spec, i.deviceTags)
	i.values["id"] = rawString(found.ID)
	i.values["region"], i.values["account_id"] = rawString(found.Record.Location.Region), rawString(found.Record.Location.Account)
	resp.State.Raw = tftypes.NewValue(resp.State.Raw.Type(), i.values)
	asideOf(ctx).result.Members = value[map[string]value[memberModel]]{is: i.members, set: i.members != nil}
	store(ctx, resp.Private, recordKey, stored.From(found.Record), diags)
}
