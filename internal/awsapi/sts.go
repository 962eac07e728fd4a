package awsapi

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// Role is the assume_role block.
type Role struct {
	ARN, SessionName, ExternalID string
	Duration                     time.Duration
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

func (c *Client) assume(role Role) *aws.CredentialsCache {
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(roleAssumer{c}, role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID, o.Duration = role.SessionName, optional(role.ExternalID), role.Duration
	}))
}

func (c *Client) assumeWithWebIdentity(w WebIdentity) aws.CredentialsProvider {
	return stscreds.NewWebIdentityRoleProvider(roleAssumer{c}, w.ARN, w, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName, o.Duration = w.SessionName, w.Duration
	})
}

// roleAssumer sends the SDK's renewals through the retry engine.
type roleAssumer struct{ *Client }

func (r roleAssumer) AssumeRole(ctx context.Context, input *sts.AssumeRoleInput, _ ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	s := r.Session()
	return send(ctx, s, s.callTo("AssumeRole"), s.sts.AssumeRole, input)
}

// AssumeRoleWithWebIdentity is not signed. It is what credentials come from, so it must not ask for any.
func (r roleAssumer) AssumeRoleWithWebIdentity(ctx context.Context, input *sts.AssumeRoleWithWebIdentityInput, _ ...func(*sts.Options)) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	s := r.Session()
	return retry.Do(ctx, s.Engine, s.callTo("AssumeRoleWithWebIdentity"), func(ctx context.Context, _ retry.Attempt) (*sts.AssumeRoleWithWebIdentityOutput, error) {
		out, err := s.sts.AssumeRoleWithWebIdentity(ctx, input, func(o *sts.Options) { o.Credentials = nil })
		return out, condense(err)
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
