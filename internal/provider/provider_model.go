package provider

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

const webIdentityBlock = "assume_role_with_web_identity"

// providerArguments is what the user wrote in the provider block.
type providerArguments struct{ object }

func (a providerArguments) check(diags *diag.Diagnostics) {
	a.checkCredentials(diags)
	a.checkRoles(diags)
	a.checkRetry(diags)
	a.checkRateLimits(diags)
	if len(a.at("allowed_account_ids").texts()) > 0 && len(a.at("forbidden_account_ids").texts()) > 0 {
		refuse(diags, path.Root("forbidden_account_ids"), "forbidden_account_ids and allowed_account_ids conflict. Give one of them.")
	}
	tagRules{}.check(diags, inBlock("default_tags", "tags"), a.at("default_tags.tags").tagsToCheck(), nil)
}

func (a providerArguments) checkCredentials(diags *diag.Diagnostics) {
	hasKey := a.at("access_key").text() != ""
	hasSecret := a.at("secret_key").text() != ""
	hasLoneToken := !hasKey && a.at("token").text() != ""
	incomplete := hasKey != hasSecret || hasLoneToken
	if incomplete && !a.unknown("access_key", "secret_key") {
		refuse(diags, path.Root("access_key"), "Static credentials need both access_key and secret_key. Set both, or neither and no token.")
	}

	if !a.at(webIdentityBlock).block().given() || a.unknown(webIdentityBlock) {
		return
	}
	switch identity := a.webIdentity(); {
	case identity.ARN == "":
		refuse(diags, inBlock(webIdentityBlock, "role_arn"), "Give role_arn, or set AWS_ROLE_ARN.")
	case (identity.Token == "") == (identity.TokenFile == ""):
		refuse(diags, path.Root(webIdentityBlock), "Give exactly one of web_identity_token and web_identity_token_file, or set AWS_WEB_IDENTITY_TOKEN_FILE.")
	}
}

func (a providerArguments) checkRoles(diags *diag.Diagnostics) {
	for _, block := range []string{"assume_role", webIdentityBlock} {
		for n, role := range a.at(block).elements() {
			at := path.Root(block).AtListIndex(n)
			checkDuration(diags, at.AtName("duration"), role.get("duration"), 15*time.Minute, 12*time.Hour)
			if policy := role.get("policy").text(); policy != "" && !json.Valid([]byte(policy)) {
				refuse(diags, at.AtName("policy"), "It is not JSON. Write it with jsonencode().")
			}
		}
	}
}

func (a providerArguments) checkRetry(diags *diag.Diagnostics) {
	check := func(argument string, least time.Duration) {
		checkDuration(diags, inBlock("retry", argument), a.at("retry."+argument), least, fleet.LongestWait)
	}
	check("interval", time.Millisecond)
	check("max_interval", max(a.at("retry.interval").duration(), time.Millisecond))
	check("initial_jitter", 0)
}

func (a providerArguments) checkRateLimits(diags *diag.Diagnostics) {
	defaults := awsapi.DefaultLimits()
	for api, limit := range a.at("rate_limits").entries() {
		limitsInstances := limit.get("instance_burst").given() || limit.get("instance_refill").given()
		if limitsInstances && defaults[api].Instances.Burst == 0 {
			refuse(diags, path.Root("rate_limits").AtMapKey(api), "AWS limits only the calls of %s, and not their instances. Remove instance_burst and instance_refill.", api)
		}
	}
}

func (a providerArguments) awsConfig() awsapi.Config {
	return awsapi.Config{
		Region:           a.at("region").text(),
		Profile:          a.at("profile").text(),
		ConfigFiles:      fleet.Map(a.at("shared_config_files").texts(), expandPath),
		CredentialsFiles: fleet.Map(a.at("shared_credentials_files").texts(), expandPath),
		AccessKey:        a.at("access_key").text(),
		SecretKey:        a.at("secret_key").text(),
		Token:            a.at("token").text(),
		WebIdentity:      a.webIdentity(),
		AssumeRoles:      a.roles(),
		Endpoints: awsapi.Endpoints{
			EC2: a.at("endpoints.ec2").text(),
			ELB: a.at("endpoints.elbv2").text(),
			STS: a.at("endpoints.sts").text(),
		},
		Policy: retry.Policy{
			MaxAttempts:   a.at("retry.max_attempts").intOr(0),
			Backoff:       retry.Backoff(a.at("retry.backoff").text()),
			Interval:      a.at("retry.interval").duration(),
			MaxInterval:   a.at("retry.max_interval").duration(),
			InitialJitter: a.at("retry.initial_jitter").duration(),
		},
		ExtraThrottleCodes: a.at("retry.extra_throttle_codes").texts(),
		Limits:             a.limits(),
	}
}

// roles leaves out a block that names no role.
func (a providerArguments) roles() (roles []awsapi.Role) {
	for _, block := range a.at("assume_role").elements() {
		role := awsapi.Role{
			ARN:               block.get("role_arn").text(),
			SessionName:       block.get("session_name").text(),
			ExternalID:        block.get("external_id").text(),
			Duration:          block.get("duration").duration(),
			SourceIdentity:    block.get("source_identity").text(),
			Policy:            block.get("policy").text(),
			PolicyARNs:        block.get("policy_arns").sorted(),
			Tags:              block.get("tags").tags(),
			TransitiveTagKeys: block.get("transitive_tag_keys").sorted(),
		}
		if role.ARN != "" {
			roles = append(roles, role)
		}
	}
	return roles
}

func (a providerArguments) limits() awsapi.Limits {
	limits := awsapi.DefaultLimits()
	override := func(bucket *retry.Bucket, burst, refill value) {
		bucket.Burst = burst.intOr(bucket.Burst)
		bucket.Refill = refill.floatOr(bucket.Refill)
	}
	byAPI := a.at("rate_limits").entries()
	for _, api := range byAPI.keys() {
		given := byAPI[api]
		limit := limits[awsapi.BucketOf(api)]
		override(&limit.Requests, given.get("burst"), given.get("refill"))
		override(&limit.Instances, given.get("instance_burst"), given.get("instance_refill"))
		limits[awsapi.BucketOf(api)] = limit
	}
	return limits.Share(a.at("rate_share").floatOr(1))
}

// webIdentity falls back on the SDK's variables, as hashicorp/aws does.
func (a providerArguments) webIdentity() (w awsapi.WebIdentity) {
	block := a.at(webIdentityBlock).block()
	if !block.given() {
		return w
	}
	w.ARN = cmp.Or(block.get("role_arn").text(), os.Getenv("AWS_ROLE_ARN"))
	w.SessionName = cmp.Or(block.get("session_name").text(), os.Getenv("AWS_ROLE_SESSION_NAME"))
	w.Duration = block.get("duration").duration()
	w.Token = block.get("web_identity_token").text()
	w.TokenFile = expandPath(block.get("web_identity_token_file").text())
	if w.Token == "" {
		w.TokenFile = cmp.Or(w.TokenFile, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"))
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
