package awsapi

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// Role is the assume_role block.
type Role struct {
	ARN, SessionName, ExternalID string
	Duration                     time.Duration
	// The rest are not for a web identity.
	SourceIdentity, Policy        string
	PolicyARNs, TransitiveTagKeys []string
	Tags                          fleet.Tags
}

// WebIdentity is the assume_role_with_web_identity block.
type WebIdentity struct {
	Role
	Token, TokenFile string
}

// GetIdentityToken reads a file anew each time, since its owner rotates it.
func (w WebIdentity) GetIdentityToken() ([]byte, error) {
	if w.Token != "" {
		return []byte(w.Token), nil
	}
	return stscreds.IdentityTokenFile(w.TokenFile).GetIdentityToken()
}

// assume returns the role's credentials, which it gets and renews with those of source.
func (c *Client) assume(role Role, source *aws.CredentialsCache) *aws.CredentialsCache {
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(roleAssumer{c, source}, role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = role.SessionName
		o.ExternalID = optional(role.ExternalID)
		o.Duration = role.Duration
		o.SourceIdentity = optional(role.SourceIdentity)
		o.Policy = optional(role.Policy)
		o.TransitiveTagKeys = role.TransitiveTagKeys
		for _, policy := range role.PolicyARNs {
			o.PolicyARNs = append(o.PolicyARNs, types.PolicyDescriptorType{Arn: &policy})
		}
		for _, key := range role.Tags.Keys() {
			o.Tags = append(o.Tags, types.Tag{Key: &key, Value: new(role.Tags[key])})
		}
	}))
}

func (c *Client) assumeWithWebIdentity(w WebIdentity) aws.CredentialsProvider {
	return stscreds.NewWebIdentityRoleProvider(roleAssumer{Client: c}, w.ARN, w, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = w.SessionName
		o.Duration = w.Duration
	})
}

// ChainedRoleError is an assume_role block whose duration STS would refuse, as the credentials before it are a role's.
type ChainedRoleError struct{ Block int }

func (*ChainedRoleError) Error() string {
	return "a role that is assumed with another role's credentials can last at most 1h"
}

// roleAssumer sends the SDK's renewals through the retry engine.
type roleAssumer struct {
	*Client
	source *aws.CredentialsCache // nil for a web identity, whose call is not signed
}

func (r roleAssumer) AssumeRole(ctx context.Context, input *sts.AssumeRoleInput, _ ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	s := r.Session()
	s.signer = r.source
	return do(ctx, s, s.callTo("AssumeRole"), func(ctx context.Context, _ retry.Attempt) (*sts.AssumeRoleOutput, error) {
		return s.sts.AssumeRole(ctx, input, func(o *sts.Options) { o.Credentials = r.source })
	})
}

func (r roleAssumer) AssumeRoleWithWebIdentity(ctx context.Context, input *sts.AssumeRoleWithWebIdentityInput, _ ...func(*sts.Options)) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	s := r.Session()
	s.signer = nil
	return do(ctx, s, s.callTo("AssumeRoleWithWebIdentity"), func(ctx context.Context, _ retry.Attempt) (*sts.AssumeRoleWithWebIdentityOutput, error) {
		return s.sts.AssumeRoleWithWebIdentity(ctx, input, func(o *sts.Options) { o.Credentials = nil })
	})
}

// AccountID returns the account that the credentials act in.
func (s *Session) AccountID(ctx context.Context) (string, error) {
	out, err := send(ctx, s, s.callTo("GetCallerIdentity"), s.sts.GetCallerIdentity, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.Account), nil
}
