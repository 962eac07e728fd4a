package provider

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/stored"
)

// ImportState takes a name, an ID or an identity.
func (r *instanceBatch) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags, wanted := &resp.Diagnostics, identityModel{ID: types.StringValue(req.ID)}
	if req.ID == "" && req.Identity != nil && !req.Identity.Raw.IsNull() {
		diags.Append(req.Identity.Get(ctx, &wanted)...)
	}
	runner, ok := r.account.ready(diags)
	if !ok {
		return
	}
	limited, cancel := withBaseTimeout(ctx)
	defer cancel()
	found, err := runner.Import(limited, wanted.ID.ValueString(), fleet.Location{Region: wanted.Region.ValueString(), Account: wanted.Account.ValueString()})
	if err != nil {
		diags.AddError(fmt.Sprintf("Batch %s could not be imported", wanted.ID), explain.ImportFailed(err))
		return
	}
	resp.State.Raw = r.importedState(ctx, found, resp.State.Raw.Type(), diags)
	identify(ctx, resp.Identity, resp.State.Raw, diags)
	store(ctx, resp.Private, recordKey, stored.From(found.Record), diags)
}

// importedState fills in every argument that EC2 shows, because ignore_changes plans with what state
// holds. Where a value has two spellings it fills in both, since either may be the one that is ignored.
func (r *instanceBatch) importedState(ctx context.Context, found *reconcile.Imported, object tftypes.Type, diags *diag.Diagnostics) tftypes.Value {
	r.account.situation(&fleet.Batch{Name: found.Name}, found.Record, diags).Imported()
	values := map[string]tftypes.Value{}
	for name, of := range object.(tftypes.Object).AttributeTypes {
		values[name] = tftypes.NewValue(of, nil)
	}
	values["name"], values["id"] = rawString(found.Name), rawString(found.ID)
	values["region"], values["account_id"] = rawString(found.Record.Location.Region), rawString(found.Record.Location.Account)

	holders := found.Record.Holders()
	keys := slices.SortedFunc(maps.Keys(holders), fleet.CompareKeys)
	i := importing{readArguments(ctx, tftypes.NewValue(object, values), perMember{}, diags), r.account, found, holders, keys[len(keys)-1]}
	if areCounted(keys) {
		i.Count = types.NumberValue(big.NewFloat(float64(len(keys))))
	}
	i.ForceDestroy = types.BoolValue(false)
	i.fillSpec()
	i.fillMembers(i.fillTags(), i.fillVolumeTags())
	// Where the members disagree on what only the batch can set, those that differ are spared.
	differs := func(o *diff.Outcome) bool {
		return o.Fate == diff.Replaced || o.Fate == diff.Restarted || o.Needs(diff.Refuse)
	}
	i.ReplaceOutdated = types.BoolValue(!diff.Plan(i.batch(r.account), found.Record).Any(differs))

	model := tfsdk.State{Schema: modelSchema(ctx)}
	diags.Append(model.Set(ctx, &i.batchModel)...)
	maps.Copy(values, entries(model.Raw))
	writeSpec(values, i.spec, i.deviceTags)
	asideOf(ctx).result.Members = value[map[string]value[memberModel]]{is: i.members, set: i.members != nil}
	return tftypes.NewValue(object, values)
}
