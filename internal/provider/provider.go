// Package provider is the Terraform side: schemas, plans, state and diagnostics.
package provider

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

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

// account is a configured provider: what all of its batches share.
type account struct {
	client *awsapi.Client // nil while the connection depends on unknown values
	limits awsapi.Limits
	ledger *reconcile.Ledger
	random func() uint64
	region string
	// unreachable is why no call can work. It spares the other lookups of a plan the wait for the same failure.
	unreachable atomic.Pointer[error]
	// refreshed holds the IDs of the batches that have been read.
	refreshed sync.Map
	// booked is the time, in nanoseconds, that operations so far may spend on the buckets.
	booked atomic.Int64

	defaultTags fleet.Tags
	ignoredTags fleet.IgnoredTags
	tagsUnknown bool
}

func (p *account) runner(session *awsapi.Session) reconcile.Runner {
	return reconcile.Runner{Cloud: session, Ledger: p.ledger, Log: logger(), Random: p.random}
}

// ready reports whether an operation can go ahead.
func (p *account) ready(diags *diag.Diagnostics) (reconcile.Runner, bool) {
	if p.client == nil {
		diags.AddError("The provider's region or credentials are not known yet",
			"They depend on values that are unknown until apply. Nothing was changed. Apply the resources behind them first, with -target.")
	}
	if diags.HasError() {
		return reconcile.Runner{}, false
	}
	return p.runner(p.client.Session()), true
}

func (p *throttlesafe) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "throttlesafe", p.Version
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
	var m providerModel
	written := decode(ctx, req.Config, &m, &resp.Diagnostics)
	if !resp.Diagnostics.HasError() {
		m.validate(written, &resp.Diagnostics)
	}
}

func (p *throttlesafe) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var m providerModel
	written := decode(ctx, req.Config, &m, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	config := m.awsConfig()
	config.Version, config.HTTPClient, config.Log = p.Version, p.HTTPClient, logger()
	config.Random = func() float64 { return float64(p.Random()>>11) / (1 << 53) }
	ignored := first(m.IgnoreTags)
	a := &account{
		limits:      config.Limits,
		ledger:      reconcile.NewLedger(),
		random:      p.Random,
		defaultTags: toTags(first(m.DefaultTags).Tags),
		ignoredTags: fleet.IgnoredTags{Keys: toStrings(ignored.Keys), Prefixes: toStrings(ignored.KeyPrefixes)},
		tagsUnknown: written.unknown("default_tags", "ignore_tags"),
	}
	resp.ResourceData, resp.DataSourceData, resp.ListResourceData = a, a, a

	// Guessing at these could reach another account. Terraform configures us again at apply.
	if written.unknown("region", "profile", "shared_config_files", "shared_credentials_files",
		"access_key", "secret_key", "token", "assume_role", "assume_role_with_web_identity", "endpoints") {
		return
	}
	client, err := awsapi.New(ctx, config)
	switch chained, tooLong := errors.AsType[*awsapi.ChainedRoleError](err); {
	case tooLong:
		refuse(&resp.Diagnostics, path.Root("assume_role").AtListIndex(chained.Block).AtName("duration"), "%s Lower it: the provider renews the credentials.", explain.Describe(err))
	case errors.Is(err, awsapi.ErrNoRegion):
		resp.Diagnostics.AddAttributeError(path.Root("region"), "No AWS region",
			"Nothing was changed. Set region in the provider block, set AWS_REGION, or use a profile that has a region.")
	case err != nil:
		resp.Diagnostics.AddError("Cannot read the AWS configuration", fmt.Sprintf(
			"%s.\n\nNothing was changed. Check profile, shared_config_files, shared_credentials_files and the AWS_* environment variables.", err))
	case len(toStrings(m.ForbiddenAccountIDs)) > 0:
		checkAccount(ctx, client, "forbidden_account_ids", toStrings(m.ForbiddenAccountIDs), &resp.Diagnostics)
	case !written.unknown("allowed_account_ids") && len(toStrings(m.AllowedAccountIDs)) > 0:
		checkAccount(ctx, client, "allowed_account_ids", toStrings(m.AllowedAccountIDs), &resp.Diagnostics)
	}
	if a.client = client; client != nil {
		a.region = client.Region()
	}
}

func checkAccount(ctx context.Context, client *awsapi.Client, argument string, accounts []string, diags *diag.Diagnostics) {
	id, err := client.Session().AccountID(ctx)
	switch listed := slices.Contains(accounts, id); {
	case err != nil:
		diags.AddAttributeError(path.Root(argument), "Cannot tell which AWS account this is", explain.LookupFailed(fmt.Errorf("asking STS: %w", err)))
	case listed == (argument == "forbidden_account_ids"):
		diags.AddAttributeError(path.Root(argument), "AWS account not allowed", fmt.Sprintf(
			"The credentials are for account %s, which is %sin %s. Nothing was changed. Use other credentials, or change that list.", id, map[bool]string{false: "not "}[listed], argument))
	}
}

func (p *account) situation(b *fleet.Batch, record *fleet.Record, diags *diag.Diagnostics) *explain.Situation {
	return &explain.Situation{To: diags, Batch: b, Record: record, Region: p.region}
}

// sayWhere adds the region to each warning. Terraform folds those that share a summary, and a name is unique only in its region.
func (p *account) sayWhere(diags *diag.Diagnostics) {
	for n, d := range *diags {
		if _, placed := d.(diag.DiagnosticWithPath); d.Severity() == diag.SeverityWarning && !placed && p.region != "" {
			(*diags)[n] = diag.NewWarningDiagnostic(d.Summary()+" ["+p.region+"]", d.Detail())
		}
	}
}
