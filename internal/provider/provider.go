// Package provider is the Terraform side: schemas, plans, state and diagnostics.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/batch"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// Address is the provider's source address.
const Address = "registry.terraform.io/throttlesafe/throttlesafe"

var _ provider.ProviderWithValidateConfig = (*throttlesafe)(nil)

type throttlesafe struct {
	version    string
	httpClient awsapi.HTTPClient
}

// New returns the provider's factory. A nil httpClient is the SDK's own.
func New(version string, httpClient awsapi.HTTPClient) func() provider.Provider {
	return func() provider.Provider { return &throttlesafe{version, httpClient} }
}

// account is a configured provider: what all of its batches share.
type account struct {
	client *awsapi.Client // nil while the connection depends on unknown values
	limits awsapi.Limits
	ledger *batch.Ledger
	// booked is the time, in nanoseconds, that operations so far may spend on the buckets.
	booked atomic.Int64

	defaultTags plan.Tags
	ignoredTags plan.IgnoredTags
	tagsUnknown bool
}

func (p *throttlesafe) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "throttlesafe", p.version
}

func (p *throttlesafe) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = providerSchema()
}

func (p *throttlesafe) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &instanceBatch{} }}
}

func (p *throttlesafe) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (p *throttlesafe) ValidateConfig(ctx context.Context, req provider.ValidateConfigRequest, resp *provider.ValidateConfigResponse) {
	var m providerModel
	unknown := decode(ctx, req.Config, &m, &resp.Diagnostics)
	if !resp.Diagnostics.HasError() {
		m.validate(unknown, &resp.Diagnostics)
	}
}

func (p *throttlesafe) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var m providerModel
	unknown := decode(ctx, req.Config, &m, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	config := m.awsConfig()
	config.Version, config.HTTPClient, config.Log = p.version, p.httpClient, logger()
	ignored := first(m.IgnoreTags)
	a := &account{
		limits:      config.Limits,
		ledger:      batch.NewLedger(),
		defaultTags: toTags(first(m.DefaultTags).Tags),
		ignoredTags: plan.IgnoredTags{Keys: toStrings(ignored.Keys), Prefixes: toStrings(ignored.KeyPrefixes)},
		tagsUnknown: unknown.within("default_tags", "ignore_tags"),
	}
	resp.ResourceData = a

	// Guessing at these could reach another account. Terraform configures us again at apply.
	if unknown.within("region", "profile", "shared_config_files", "shared_credentials_files",
		"access_key", "secret_key", "token", "assume_role", "endpoints") {
		return
	}
	client, err := awsapi.New(ctx, config)
	switch {
	case errors.Is(err, awsapi.ErrNoRegion):
		resp.Diagnostics.AddAttributeError(path.Root("region"), "No AWS region",
			"Nothing was changed. Set region in the provider block, set AWS_REGION, or use a profile that has a region.")
	case err != nil:
		resp.Diagnostics.AddError("Cannot read the AWS configuration", fmt.Sprintf(
			"%s.\n\nNothing was changed. Check profile, shared_config_files, shared_credentials_files and the AWS_* environment variables.", err))
	case !unknown.within("allowed_account_ids"):
		checkAccount(ctx, client, toStrings(m.AllowedAccountIDs), &resp.Diagnostics)
	}
	a.client = client
}

func checkAccount(ctx context.Context, client *awsapi.Client, allowed []string, diags *diag.Diagnostics) {
	if len(allowed) == 0 {
		return
	}
	id, err := client.Session().AccountID(ctx)
	switch {
	case err != nil:
		diags.AddAttributeError(path.Root("allowed_account_ids"), "Cannot tell which AWS account this is",
			paragraphs(err.Error(), "Nothing was changed. "+cmp.Or(advice(err), "Check that STS can be reached.")))
	case !slices.Contains(allowed, id):
		diags.AddAttributeError(path.Root("allowed_account_ids"), "AWS account not allowed", fmt.Sprintf(
			"The credentials are for account %s, which is not in allowed_account_ids. Nothing was changed. Use other credentials, or add the account.", id))
	}
}
