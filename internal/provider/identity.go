package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// identityModel finds a batch. Its name would not, as several can have it. Region and account are null in
// state from before they were recorded, and are learnt later, which is why the identity is mutable.
type identityModel struct {
	ID      types.String `tfsdk:"id"`
	Region  types.String `tfsdk:"region"`
	Account types.String `tfsdk:"account_id"`
}

func (r *instanceBatch) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"id":         identityschema.StringAttribute{RequiredForImport: true, Description: "The batch's ID."},
		"region":     identityschema.StringAttribute{OptionalForImport: true, Description: "Its region, which must be the provider's."},
		"account_id": identityschema.StringAttribute{OptionalForImport: true, Description: "Its account, which must be that of the credentials."},
	}}
}

// identify copies the identity from state. The framework wants one from every operation that succeeds, even under a Terraform that drops it.
func identify(ctx context.Context, identity *tfsdk.ResourceIdentity, state object, diags *diag.Diagnostics) {
	text := func(name string) types.String { return modelString(state[name].text()) }
	diags.Append(identity.Set(ctx, identityModel{text("id"), text("region"), text("account_id")})...)
}
