package provider

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

type providerModel struct {
	Region            types.String               `tfsdk:"region"`
	Profile           types.String               `tfsdk:"profile"`
	ConfigFiles       []types.String             `tfsdk:"shared_config_files"`
	CredentialsFiles  []types.String             `tfsdk:"shared_credentials_files"`
	AccessKey         types.String               `tfsdk:"access_key"`
	SecretKey         types.String               `tfsdk:"secret_key"`
	Token             types.String               `tfsdk:"token"`
	AllowedAccountIDs []types.String             `tfsdk:"allowed_account_ids"`
	RateShare         types.Float64              `tfsdk:"rate_share"`
	RateLimits        map[string]*rateLimitModel `tfsdk:"rate_limits"`
	AssumeRole        []assumeRoleModel          `tfsdk:"assume_role"`
	Endpoints         []endpointsModel           `tfsdk:"endpoints"`
	DefaultTags       []defaultTagsModel         `tfsdk:"default_tags"`
	IgnoreTags        []ignoreTagsModel          `tfsdk:"ignore_tags"`
	Retry             []retryModel               `tfsdk:"retry"`
}

type rateLimitModel struct {
	Burst          types.Int32   `tfsdk:"burst"`
	Refill         types.Float64 `tfsdk:"refill"`
	InstanceBurst  types.Int32   `tfsdk:"instance_burst"`
	InstanceRefill types.Float64 `tfsdk:"instance_refill"`
}

type assumeRoleModel struct {
	RoleARN     types.String `tfsdk:"role_arn"`
	SessionName types.String `tfsdk:"session_name"`
	ExternalID  types.String `tfsdk:"external_id"`
	Duration    types.String `tfsdk:"duration"`
}

type endpointsModel struct {
	EC2 types.String `tfsdk:"ec2"`
	ELB types.String `tfsdk:"elbv2"`
	STS types.String `tfsdk:"sts"`
}

type defaultTagsModel struct {
	Tags map[string]types.String `tfsdk:"tags"`
}

type ignoreTagsModel struct {
	Keys        []types.String `tfsdk:"keys"`
	KeyPrefixes []types.String `tfsdk:"key_prefixes"`
}

type retryModel struct {
	MaxAttempts        types.Int32    `tfsdk:"max_attempts"`
	Backoff            types.String   `tfsdk:"backoff"`
	Interval           types.String   `tfsdk:"interval"`
	MaxInterval        types.String   `tfsdk:"max_interval"`
	InitialJitter      types.String   `tfsdk:"initial_jitter"`
	ExtraThrottleCodes []types.String `tfsdk:"extra_throttle_codes"`
}

func (m *providerModel) validate(unknown unknowns, diags *diag.Diagnostics) {
	hasKey, hasSecret := m.AccessKey.ValueString() != "", m.SecretKey.ValueString() != ""
	if (hasKey != hasSecret || !hasKey && m.Token.ValueString() != "") && !unknown.within("access_key", "secret_key") {
		refuse(diags, path.Root("access_key"), "Static credentials need both access_key and secret_key. Set both, or neither and no token.")
	}

	r := first(m.Retry)
	checkDuration(diags, inBlock("retry", "interval"), r.Interval, time.Millisecond)
	checkDuration(diags, inBlock("retry", "max_interval"), r.MaxInterval, max(toDuration(r.Interval), time.Millisecond))
	checkDuration(diags, inBlock("retry", "initial_jitter"), r.InitialJitter, 0)

	duration := first(m.AssumeRole).Duration
	checkDuration(diags, inBlock("assume_role", "duration"), duration, 15*time.Minute)
	if toDuration(duration) > 12*time.Hour {
		refuse(diags, inBlock("assume_role", "duration"), "STS grants at most 12h, not %s.", duration)
	}

	defaults := awsapi.DefaultLimits()
	for api, limit := range m.RateLimits {
		if limit != nil && defaults[api].Instances.Burst == 0 && (!limit.InstanceBurst.IsNull() || !limit.InstanceRefill.IsNull()) {
			refuse(diags, path.Root("rate_limits").AtMapKey(api), "%s has no instance bucket. Remove instance_burst and instance_refill.", api)
		}
	}
	checkTags(diags, inBlock("default_tags", "tags"), first(m.DefaultTags).Tags, nil)
}

func (m *providerModel) awsConfig() awsapi.Config {
	role, endpoints, r := first(m.AssumeRole), first(m.Endpoints), first(m.Retry)
	return awsapi.Config{
		Region:           m.Region.ValueString(),
		Profile:          m.Profile.ValueString(),
		ConfigFiles:      toFilePaths(m.ConfigFiles),
		CredentialsFiles: toFilePaths(m.CredentialsFiles),
		AccessKey:        m.AccessKey.ValueString(),
		SecretKey:        m.SecretKey.ValueString(),
		Token:            m.Token.ValueString(),
		AssumeRole: awsapi.Role{
			ARN:         role.RoleARN.ValueString(),
			SessionName: role.SessionName.ValueString(),
			ExternalID:  role.ExternalID.ValueString(),
			Duration:    toDuration(role.Duration),
		},
		Endpoints: awsapi.Endpoints{EC2: endpoints.EC2.ValueString(), ELB: endpoints.ELB.ValueString(), STS: endpoints.STS.ValueString()},
		Policy: retry.Policy{
			MaxAttempts:   int(r.MaxAttempts.ValueInt32()),
			Backoff:       retry.Backoff(r.Backoff.ValueString()),
			Interval:      toDuration(r.Interval),
			MaxInterval:   toDuration(r.MaxInterval),
			InitialJitter: toDuration(r.InitialJitter),
		},
		ExtraThrottleCodes: toStrings(r.ExtraThrottleCodes),
		Limits:             m.limits(),
	}
}

func (m *providerModel) limits() awsapi.Limits {
	limits := awsapi.DefaultLimits()
	override := func(bucket *retry.Bucket, burst types.Int32, refill types.Float64) {
		bucket.Burst = cmp.Or(int(burst.ValueInt32()), bucket.Burst)
		bucket.Refill = cmp.Or(refill.ValueFloat64(), bucket.Refill)
	}
	for _, api := range slices.Sorted(maps.Keys(m.RateLimits)) {
		if given := m.RateLimits[api]; given != nil {
			limit := limits[awsapi.BucketOf(api)]
			override(&limit.Requests, given.Burst, given.Refill)
			override(&limit.Instances, given.InstanceBurst, given.InstanceRefill)
			limits[awsapi.BucketOf(api)] = limit
		}
	}
	return limits.Share(cmp.Or(m.RateShare.ValueFloat64(), 1))
}

// toFilePaths expands a leading "~/", which hashicorp/aws accepts and the SDK does not.
func toFilePaths(values []types.String) []string {
	paths := toStrings(values)
	for n, p := range paths {
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(p, "~/") {
			paths[n] = home + p[1:]
		}
	}
	return paths
}
