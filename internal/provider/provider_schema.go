package provider

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

func providerSchema() schema.Schema {
	type attributes = map[string]schema.Attribute
	text := func(description string, validators ...validator.String) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: validators}
	}
	secret := func(description string) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
	}
	list := func(description string) schema.ListAttribute {
		return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	count := func(description string) schema.NumberAttribute {
		return schema.NumberAttribute{Optional: true, MarkdownDescription: description, Validators: []validator.Number{wholeNumber(1, math.MaxInt32)}}
	}
	refill := func(description string) schema.Float64Attribute {
		return schema.Float64Attribute{Optional: true, MarkdownDescription: description, Validators: []validator.Float64{float64validator.AtLeast(0.01)}}
	}
	block := func(description string, nested attributes) schema.ListNestedBlock {
		return schema.ListNestedBlock{
			MarkdownDescription: description,
			NestedObject:        schema.NestedBlockObject{Attributes: nested},
			Validators:          []validator.List{listvalidator.SizeAtMost(1)},
		}
	}
	url := stringvalidator.RegexMatches(regexp.MustCompile(`^(https?://.+)?$`), "must start with http:// or https://")
	apis := append(slices.Collect(maps.Keys(awsapi.DefaultLimits())), "DeregisterTargets")
	slices.Sort(apis)

	return schema.Schema{
		MarkdownDescription: "Launches EC2 instances in bulk, as fast as AWS's rate limits allow. " +
			"Every argument is optional. Those for region and credentials have the names and precedence of hashicorp/aws: " +
			"the provider block, then the environment, then the shared files, then the container's or instance's role. " +
			"Proxies, CA bundles and FIPS endpoints are set with `HTTPS_PROXY` and `NO_PROXY`, `AWS_CA_BUNDLE` and `AWS_USE_FIPS_ENDPOINT`.",
		Attributes: attributes{
			"region":                   text("AWS region. Default: `AWS_REGION`, `AWS_DEFAULT_REGION`, the profile's, or that of the EC2 instance on which Terraform runs."),
			"profile":                  text("Profile in the shared files, which may use SSO, `credential_process` or a role. Default: `AWS_PROFILE`."),
			"shared_config_files":      list("Paths may hold `~/` and `$VARIABLES`. Default: `AWS_CONFIG_FILE`, or `~/.aws/config`."),
			"shared_credentials_files": list("Paths may hold `~/` and `$VARIABLES`. Default: `AWS_SHARED_CREDENTIALS_FILE`, or `~/.aws/credentials`."),
			"access_key":               secret("Static access key. Needs `secret_key`."),
			"secret_key":               secret("Static secret key. Needs `access_key`."),
			"token":                    secret("Session token that goes with the static keys."),
			"allowed_account_ids":      list("Refuse to work in any other account. Costs one STS call."),
			"forbidden_account_ids":    list("Instead of `allowed_account_ids`: refuse to work in these accounts."),
			"rate_share": schema.Float64Attribute{
				Optional:            true,
				MarkdownDescription: "The part of the account's allowance that this provider may use, from 0.01 to 1. Default: 1.",
				Validators:          []validator.Float64{float64validator.Between(0.01, 1)},
			},
			"rate_limits": schema.MapNestedAttribute{
				Optional: true,
				MarkdownDescription: "The account's limits, where they are not AWS's defaults. Keys: `" + strings.Join(apis, "`, `") + "`. " +
					"`RegisterTargets` and `DeregisterTargets` are one bucket, and all ELB calls also share `ElasticLoadBalancing`.",
				Validators: []validator.Map{mapvalidator.KeysAre(stringvalidator.OneOf(apis...))},
				NestedObject: schema.NestedAttributeObject{Attributes: attributes{
					"burst":           count("Calls at once."),
					"refill":          refill("Calls a second after that."),
					"instance_burst":  count("Instances at once. Only for launching, terminating, stopping and starting."),
					"instance_refill": refill("Instances a second after that."),
				}},
			},
		},
		Blocks: map[string]schema.Block{
			"assume_role": schema.ListNestedBlock{
				MarkdownDescription: "A role to assume. Several are assumed in order, each with the one before. Credentials are renewed as they expire.",
				NestedObject: schema.NestedBlockObject{Attributes: attributes{
					"role_arn":            text("The role. If unset or empty, none is assumed."),
					"session_name":        text("Default: a generated name."),
					"external_id":         text("The external ID that the role's trust policy asks for."),
					"source_identity":     text("Who assumes the role, for CloudTrail. Needs `sts:SetSourceIdentity`."),
					"policy":              text("A policy in JSON that narrows the session's permissions."),
					"policy_arns":         list("Managed policies that do the same."),
					"tags":                schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "Session tags. Needs `sts:TagSession`."},
					"transitive_tag_keys": list("Keys of those tags that pass on to later roles."),
					"duration":            text("Life of each session, from `15m` to `12h`, or to `1h` if another role assumes it. Default: `15m`."),
				}},
			},
			webIdentityBlock: block("A role to assume with an OpenID Connect token, instead of any other credentials and before `assume_role`.", attributes{
				"role_arn":                text("The role. Default: `AWS_ROLE_ARN`."),
				"session_name":            text("Default: `AWS_ROLE_SESSION_NAME`, or a generated name."),
				"duration":                text("Life of each session, from `15m` to `12h`. Default: `1h`."),
				"web_identity_token":      secret("The token itself."),
				"web_identity_token_file": text("A file with the token, read at each renewal. Default: `AWS_WEB_IDENTITY_TOKEN_FILE`."),
			}),
			"endpoints": block("Other addresses for AWS's services. These beat the `AWS_ENDPOINT_URL*` variables.", attributes{
				"ec2":   text("URL of EC2.", url),
				"elbv2": text("URL of Elastic Load Balancing.", url),
				"sts":   text("URL of STS.", url),
			}),
			"default_tags": block("Tags for every instance and its volumes.", attributes{
				"tags": schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "A batch's own tags override these."},
			}),
			"ignore_tags": block("Tags that others manage. They never show as drift and are never changed after launch.", attributes{
				"keys":         list("Whole keys."),
				"key_prefixes": list("Beginnings of keys."),
			}),
			"retry": block("How failed calls are tried again.", attributes{
				"max_attempts": count("Attempts for each call, the first included. " +
					"Default: throttles are retried until the operation times out, server and network errors get 10 attempts."),
				"backoff": text("`fixed`, `linear` (interval × attempt) or `exponential` (doubling, with full jitter). Default: `exponential`, "+
					"except after a throttle, when the provider chooses the wait unless this or `interval` is set.",
					stringvalidator.OneOf(string(retry.Fixed), string(retry.Linear), string(retry.Exponential))),
				"interval": text("The first wait. Default: after a throttle, the time in which the API refills 20 calls " +
					"(`10s` for `RunInstances`); after other errors, `1s`."),
				"max_interval":         text("The longest wait. Default: `15s`, or `interval` if that is longer."),
				"initial_jitter":       text("Wait a random time up to this before an operation's first launch. Default: none."),
				"extra_throttle_codes": list("Further error codes to treat as throttling."),
			}),
		},
	}
}
