package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/zclconf/go-cty/cty"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// ImportState takes a name, an ID or an identity.
func (r *instanceBatch) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	wanted := identityModel{ID: types.StringValue(req.ID)}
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
	save(ctx, &resp.State, resp.Identity, resp.Private, r.importedState(found, diags), found.Record, diags)
}

// importedState fills in every argument that EC2 shows, because ignore_changes plans with what state
// holds. Where a value has two spellings it fills in both, since either may be the one that is ignored.
func (r *instanceBatch) importedState(found *reconcile.Imported, diags *diag.Diagnostics) object {
	state := object{}
	for name, of := range batchType().AttributeTypes() {
		state[name] = nullValue(of)
	}
	state["name"] = textValue(found.Name)
	state["id"] = textValue(found.ID)
	state["region"] = textValue(found.Record.Location.Region)
	state["account_id"] = textValue(found.Record.Location.Account)
	state["force_destroy"] = value{cty.False}
	state["replace_outdated_members"] = value{cty.True}
	fillArguments(state, found, r.account)
	r.account.situation(&fleet.Batch{Name: found.Name}, found.Record, diags).Imported()
	return state
}
