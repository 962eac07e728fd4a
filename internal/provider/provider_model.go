package provider

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

type providerModel struct {
	Region              types.String               `tfsdk:"region"`
	Profile             types.String               `tfsdk:"profile"`
	ConfigFiles         []types.String             `tfsdk:"shared_config_files"`
	CredentialsFiles    []types.String             `tfsdk:"shared_credentials_files"`
	AccessKey           types.String               `tfsdk:"access_key"`
	SecretKey           types.String               `tfsdk:"secret_key"`
	Token               types.String               `tfsdk:"token"`
	AllowedAccountIDs   []types.String             `tfsdk:"allowed_account_ids"`
	ForbiddenAccountIDs []types.String             `tfsdk:"forbidden_account_ids"`
	RateShare           types.Float64              `tfsdk:"rate_share"`
	RateLimits          map[string]*rateLimitModel `tfsdk:"rate_limits"`
	AssumeRole          []assumeRoleModel          `tfsdk:"assume_role"`
	WebIdentity         []webIdentityModel         `tfsdk:"assume_role_with_web_identity"`
	Endpoints           []endpointsModel           `tfsdk:"endpoints"`
	DefaultTags         []defaultTagsModel         `tfsdk:"default_tags"`
	IgnoreTags          []ignoreTagsModel          `tfsdk:"ignore_tags"`
	Retry               []retryModel               `tfsdk:"retry"`
}

type rateLimitModel struct {
	Burst          types.Number  `tfsdk:"burst"`
	Refill         types.Float64 `tfsdk:"refill"`
	InstanceBurst  types.Number  `tfsdk:"instance_burst"`
	InstanceRefill types.Float64 `tfsdk:"instance_refill"`
}

type assumeRoleModel struct {
	RoleARN           types.String            `tfsdk:"role_arn"`
	SessionName       types.String            `tfsdk:"session_name"`
	ExternalID        types.String            `tfsdk:"external_id"`
	SourceIdentity    types.String            `tfsdk:"source_identity"`
	Policy            types.String            `tfsdk:"policy"`
	PolicyARNs        []types.String          `tfsdk:"policy_arns"`
	Tags              map[string]types.String `tfsdk:"tags"`
	TransitiveTagKeys []types.String          `tfsdk:"transitive_tag_keys"`
	Duration          types.String            `tfsdk:"duration"`
}

type webIdentityModel struct {
	RoleARN     types.String `tfsdk:"role_arn"`
	SessionName types.String `tfsdk:"session_name"`
	Duration    types.String `tfsdk:"duration"`
	Token       types.String `tfsdk:"web_identity_token"`
	TokenFile   types.String `tfsdk:"web_identity_token_file"`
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
	MaxAttempts        types.Number   `tfsdk:"max_attempts"`
	Backoff            types.String   `tfsdk:"backoff"`
	Interval           types.String   `tfsdk:"interval"`
	MaxInterval        types.String   `tfsdk:"max_interval"`
	InitialJitter      types.String   `tfsdk:"initial_jitter"`
	ExtraThrottleCodes []types.String `tfsdk:"extra_throttle_codes"`
}

func (m *providerModel) validate(written object, diags *diag.Diagnostics) {
	hasKey := m.AccessKey.ValueString() != ""
	hasSecret := m.SecretKey.ValueString() != ""
	hasLoneToken := !hasKey && m.Token.ValueString() != ""
	incomplete := hasKey != hasSecret || hasLoneToken
	if incomplete && !written.unknown("access_key", "secret_key") {
		refuse(diags, path.Root("access_key"), "Static credentials need both access_key and secret_key. Set both, or neither and no token.")
	}

	if len(toStrings(m.AllowedAccountIDs)) > 0 && len(toStrings(m.ForbiddenAccountIDs)) > 0 {
		refuse(diags, path.Root("forbidden_account_ids"), "forbidden_account_ids and allowed_account_ids conflict. Give one of them.")
	}

	r := first(m.Retry)
	checkDuration(diags, inBlock("retry", "interval"), r.Interval, time.Millisecond, fleet.LongestWait)
	checkDuration(diags, inBlock("retry", "max_interval"), r.MaxInterval, max(toDuration(r.Interval), time.Millisecond), fleet.LongestWait)
	checkDuration(diags, inBlock("retry", "initial_jitter"), r.InitialJitter, 0, fleet.LongestWait)

	checkSession := func(at path.Path, duration types.String) {
		checkDuration(diags, at, duration, 15*time.Minute, 12*time.Hour)
	}
	for n, role := range m.AssumeRole {
		checkSession(path.Root("assume_role").AtListIndex(n).AtName("duration"), role.Duration)
		if policy := role.Policy.ValueString(); policy != "" && !json.Valid([]byte(policy)) {
			refuse(diags, path.Root("assume_role").AtListIndex(n).AtName("policy"), "It is not JSON. Write it with jsonencode().")
		}
	}
	const web = "assume_role_with_web_identity"
	checkSession(inBlock(web, "duration"), first(m.WebIdentity).Duration)
	switch identity := m.webIdentity(); {
	case len(m.WebIdentity) == 0 || written.unknown(web):
	case identity.ARN == "":
		refuse(diags, inBlock(web, "role_arn"), "Give role_arn, or set AWS_ROLE_ARN.")
	case (identity.Token == "") == (identity.TokenFile == ""):
		refuse(diags, path.Root(web), "Give exactly one of web_identity_token and web_identity_token_file, or set AWS_WEB_IDENTITY_TOKEN_FILE.")
	}

	defaults := awsapi.DefaultLimits()
	for api, limit := range m.RateLimits {
		limitsInstances := limit != nil && (!limit.InstanceBurst.IsNull() || !limit.InstanceRefill.IsNull())
		if limitsInstances && defaults[api].Instances.Burst == 0 {
			refuse(diags, path.Root("rate_limits").AtMapKey(api), "AWS limits only the calls of %s, and not their instances. Remove instance_burst and instance_refill.", api)
		}
	}
	tagRules{}.check(diags, inBlock("default_tags", "tags"), written.at("default_tags.tags").tagsToCheck(), nil)
}

func (m *providerModel) awsConfig() awsapi.Config {
	endpoints := first(m.Endpoints)
	r := first(m.Retry)
	roles := fleet.Map(m.AssumeRole, func(role assumeRoleModel) awsapi.Role {
		return awsapi.Role{
			ARN:               role.RoleARN.ValueString(),
			SessionName:       role.SessionName.ValueString(),
			ExternalID:        role.ExternalID.ValueString(),
			Duration:          toDuration(role.Duration),
			SourceIdentity:    role.SourceIdentity.ValueString(),
			Policy:            role.Policy.ValueString(),
			PolicyARNs:        toSorted(role.PolicyARNs),
			Tags:              toTags(role.Tags),
			TransitiveTagKeys: toSorted(role.TransitiveTagKeys),
		}
	})
	return awsapi.Config{
		Region:           m.Region.ValueString(),
		Profile:          m.Profile.ValueString(),
		ConfigFiles:      fleet.Map(toStrings(m.ConfigFiles), expandPath),
		CredentialsFiles: fleet.Map(toStrings(m.CredentialsFiles), expandPath),
		AccessKey:        m.AccessKey.ValueString(),
		SecretKey:        m.SecretKey.ValueString(),
		Token:            m.Token.ValueString(),
		WebIdentity:      m.webIdentity(),
		AssumeRoles:      slices.DeleteFunc(roles, func(role awsapi.Role) bool { return role.ARN == "" }),
		Endpoints:        awsapi.Endpoints{EC2: endpoints.EC2.ValueString(), ELB: endpoints.ELB.ValueString(), STS: endpoints.STS.ValueString()},
		Policy: retry.Policy{
			MaxAttempts:   toInt(r.MaxAttempts),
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
	override := func(bucket *retry.Bucket, burst types.Number, refill types.Float64) {
		bucket.Burst = cmp.Or(toInt(burst), bucket.Burst)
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

// webIdentity falls back on the SDK's variables, as hashicorp/aws does.
func (m *providerModel) webIdentity() (w awsapi.WebIdentity) {
	for _, block := range m.WebIdentity {
		w.ARN = cmp.Or(block.RoleARN.ValueString(), os.Getenv("AWS_ROLE_ARN"))
		w.SessionName = cmp.Or(block.SessionName.ValueString(), os.Getenv("AWS_ROLE_SESSION_NAME"))
		w.Duration = toDuration(block.Duration)
		w.Token = block.Token.ValueString()
		w.TokenFile = expandPath(block.TokenFile.ValueString())
		if w.Token == "" {
			w.TokenFile = cmp.Or(w.TokenFile, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"))
		}
	}
	return w
}

// expandPath replaces variables and a leading "~/", which hashicorp/aws accepts and the SDK does not.
func expandPath(p string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(p, "~/") {
		return home + os.ExpandEnv(p[1:])
	}
	return os.ExpandEnv(p)
}
