// Package provider is the Terraform side: schemas, plans, state and diagnostics.
package provider

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Address is the provider's source address.
const Address = "registry.terraform.io/throttlesafe/throttlesafe"

var _ provider.ProviderWithValidateConfig = (*throttlesafe)(nil)

// Options are the provider's ties to the world. Only tests set more than the version.
type Options struct {
	Version    string
	HTTPClient awsapi.HTTPClient // nil is the SDK's own
	Random     func() uint64     // for jitter, IDs and client tokens; must be safe for concurrent use
}

type throttlesafe struct{ Options }

// New returns the factory of the provider's server.
func New(options Options) func() tfprotov6.ProviderServer {
	if options.Random == nil {
		options.Random = rand.Uint64
	}
	return func() tfprotov6.ProviderServer {
		return perMemberServer{providerserver.NewProtocol6(&throttlesafe{options})().(listingServer)}
	}
}

func (p *throttlesafe) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "throttlesafe"
	resp.Version = p.Version
}

func (p *throttlesafe) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = providerSchema()
}

func (p *throttlesafe) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &instanceBatch{} }}
}

func (p *throttlesafe) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{func() list.ListResource { return &instanceBatch{} }}
}

func (p *throttlesafe) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return &batchLookup{} }}
}

func (p *throttlesafe) ValidateConfig(ctx context.Context, req provider.ValidateConfigRequest, resp *provider.ValidateConfigResponse) {
	providerArguments{readConfig(ctx, req.Config)}.check(&resp.Diagnostics)
}

func (p *throttlesafe) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	args := providerArguments{readConfig(ctx, req.Config)}
	config := args.awsConfig()
	config.Version = p.Version
	config.HTTPClient = p.HTTPClient
	config.Log = logger()
	config.Random = func() float64 { return float64(p.Random()>>11) / (1 << 53) } // in [0, 1)
	a := &account{
		limits:      config.Limits,
		ledger:      reconcile.NewLedger(),
		random:      p.Random,
		defaultTags: args.at("default_tags.tags").tags(),
		ignoredTags: fleet.IgnoredTags{Keys: args.at("ignore_tags.keys").texts(), Prefixes: args.at("ignore_tags.key_prefixes").texts()},
		tagsUnknown: args.unknown("default_tags", "ignore_tags"),
	}
	resp.ResourceData = a
	resp.DataSourceData = a
	resp.ListResourceData = a

	// Guessing at these could reach another account. Terraform configures us again at apply.
	if args.unknown("region", "profile", "shared_config_files", "shared_credentials_files",
		"access_key", "secret_key", "token", "assume_role", webIdentityBlock, "endpoints") {
		return
	}
	client, err := awsapi.New(ctx, config)
	if err != nil {
		cannotConnect(err, &resp.Diagnostics)
		return
	}
	a.client = client
	a.region = client.Region()

	allowed := args.at("allowed_account_ids").texts()
	if args.unknown("allowed_account_ids") {
		allowed = nil // a part of the list would refuse too much
	}
	checkAccount(ctx, client, allowed, args.at("forbidden_account_ids").texts(), &resp.Diagnostics)
}

func cannotConnect(err error, diags *diag.Diagnostics) {
	chained, sessionTooLong := errors.AsType[*awsapi.ChainedRoleError](err)
	switch {
	case sessionTooLong:
		at := path.Root("assume_role").AtListIndex(chained.Block).AtName("duration")
		refuse(diags, at, "%s Lower it: the provider renews the credentials.", explain.Describe(err))
	case errors.Is(err, awsapi.ErrNoRegion):
		diags.AddAttributeError(path.Root("region"), "No AWS region",
			"Nothing was changed. Set region in the provider block, set AWS_REGION, or use a profile that has a region.")
	default:
		diags.AddError("Cannot read the AWS configuration", fmt.Sprintf(
			"%s.\n\nNothing was changed. Check profile, shared_config_files, shared_credentials_files and the AWS_* environment variables.", err))
	}
}

// checkAccount asks STS only if there is a list. Validation allows at most one.
func checkAccount(ctx context.Context, client *awsapi.Client, allowed, forbidden []string, diags *diag.Diagnostics) {
	if len(allowed)+len(forbidden) == 0 {
		return
	}
	at := path.Root("allowed_account_ids")
	if len(forbidden) > 0 {
		at = path.Root("forbidden_account_ids")
	}
	id, err := client.Session().AccountID(ctx)
	notAllowed := func(relation string) {
		diags.AddAttributeError(at, "AWS account not allowed", fmt.Sprintf(
			"The credentials are for account %s, which is %s %s. Nothing was changed. Use other credentials, or change that list.", id, relation, at))
	}
	switch {
	case err != nil:
		diags.AddAttributeError(at, "Cannot tell which AWS account this is", explain.LookupFailed(fmt.Errorf("asking STS: %w", err)))
	case slices.Contains(forbidden, id):
		notAllowed("in")
	case len(forbidden) == 0 && !slices.Contains(allowed, id):
		notAllowed("not in")
	}
}
