package awsapi

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Role is the assume_role block.
type Role struct {
	ARN, SessionName, ExternalID string
	Duration                     time.Duration
}

// renewEarly keeps credentials from expiring while a request is on its way.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }

func (c *Client) assume(role Role) *aws.CredentialsCache {
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(roleAssumer{c.Session()}, role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID, o.Duration = role.SessionName, optional(role.ExternalID), role.Duration
	}), renewEarly)
}

// roleAssumer sends the SDK's renewals through the retry engine.
type roleAssumer struct{ session *Session }

func (r roleAssumer) AssumeRole(ctx context.Context, input *sts.AssumeRoleInput, _ ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	return send(ctx, r.session, r.session.callTo("AssumeRole"), r.session.sts.AssumeRole, input)
}

// AccountID returns the account that the credentials act in.
func (s *Session) AccountID(ctx context.Context) (string, error) {
	out, err := send(ctx, s, s.callTo("GetCallerIdentity"), s.sts.GetCallerIdentity, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.Account), nil
}
