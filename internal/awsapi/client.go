// Package awsapi makes the AWS calls, each through the retry engine, and translates
// between the SDK's types and errors and those of package fleet.
package awsapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// Config is the provider block. Empty fields leave the choice to the SDK's default chain.
type Config struct {
	Region, Profile               string
	ConfigFiles, CredentialsFiles []string
	AccessKey, SecretKey, Token   string
	WebIdentity                   WebIdentity
	AssumeRoles                   []Role // each is assumed with the one before
	Endpoints                     Endpoints

	Policy             retry.Policy
	ExtraThrottleCodes []string
	Limits             Limits

	Version    string
	Log        *slog.Logger
	Random     func() float64 // in [0, 1)
	HTTPClient HTTPClient     // optional
}

// HTTPClient carries the SDK's requests.
type HTTPClient = aws.HTTPClient

// Endpoints overrides the services' addresses.
type Endpoints struct{ EC2, ELB, STS string }

// ErrNoRegion means that neither the configuration, the environment nor the metadata service names a region.
var ErrNoRegion = errors.New("no region is set")

// Client is one account and region. All its sessions share its buckets.
type Client struct {
	config      Config
	credentials *aws.CredentialsCache
	gates       map[string]*retry.Gate
	listings    *listings
	ec2         *ec2.Client
	elb         *elb.Client
	sts         *sts.Client
}

// New reads the environment and the shared files. Only if they name no region does it make a call, to the metadata service.
func New(ctx context.Context, c Config) (*Client, error) {
	client := &Client{config: c, gates: map[string]*retry.Gate{}, listings: &listings{gathering: map[listingKind]*listing{}, askers: map[context.Context]bool{}}}
	chained := c.WebIdentity.ARN != ""
	for name, limit := range c.Limits {
		client.gates[name] = retry.NewGate(limit)
	}
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Region),
		config.WithEC2IMDSRegion(),
		config.WithSharedConfigProfile(c.Profile),
		config.WithSharedConfigFiles(append([]string(nil), c.ConfigFiles...)), // only nil is the default
		config.WithSharedCredentialsFiles(append([]string(nil), c.CredentialsFiles...)),
		config.WithHTTPClient(c.HTTPClient),
		config.WithAPIOptions([]func(*middleware.Stack) error{
			awsmiddleware.AddUserAgentKeyValue("terraform-provider-throttlesafe", c.Version),
		}),
		// The clients that the SDK would make for a profile's role know neither our endpoints nor the engine.
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) { o.Client, chained = roleAssumer{Client: client}, true }),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if made, ok := o.Client.(*sts.Client); ok {
				o.Client, chained = roleAssumer{client, aws.NewCredentialsCache(made.Options().Credentials)}, true
			}
		}),
	}
	switch {
	case c.WebIdentity.ARN != "":
		options = append(options, config.WithCredentialsProvider(client.assumeWithWebIdentity(c.WebIdentity)))
	case c.AccessKey != "":
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(c.AccessKey, c.SecretKey, c.Token)))
	}
	sdk, err := config.LoadDefaultConfig(ctx, options...)
	if lookup, ok := errors.AsType[*smithy.OperationError](err); ok && lookup.Service() == imds.ServiceID || err == nil && sdk.Region == "" {
		return nil, ErrNoRegion
	}
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	// One layer of retries: ours.
	sdk.Retryer, sdk.RetryMaxAttempts = func() aws.Retryer { return aws.NopRetryer{} }, 0

	for n, role := range c.AssumeRoles {
		if (chained || n > 0) && role.Duration > time.Hour {
			return nil, &ChainedRoleError{n}
		}
		sdk.Credentials = client.assume(role, sdk.Credentials.(*aws.CredentialsCache))
	}
	// LoadDefaultConfig and assume both return a cache.
	client.credentials = sdk.Credentials.(*aws.CredentialsCache)
	client.ec2 = ec2.NewFromConfig(sdk, func(o *ec2.Options) { override(&o.BaseEndpoint, c.Endpoints.EC2) })
	client.elb = elb.NewFromConfig(sdk, func(o *elb.Options) { override(&o.BaseEndpoint, c.Endpoints.ELB) })
	client.sts = sts.NewFromConfig(sdk, func(o *sts.Options) { override(&o.BaseEndpoint, c.Endpoints.STS) })
	return client, nil
}

func override(endpoint **string, url string) {
	if url != "" {
		*endpoint = &url
	}
}

// Region is where the client works.
func (c *Client) Region() string { return c.ec2.Options().Region }

// Session is a client as one operation uses it, with call counts of its own.
type Session struct {
	*Client
	*retry.Engine
	// signer is the credentials that its calls are made with, or nil if they are not signed.
	signer    *aws.CredentialsCache
	started   time.Time
	bases     sync.Map // baseKey to launchBase
	staggered atomic.Bool
}

// Session starts an operation.
func (c *Client) Session() *Session {
	s := &Session{Client: c, signer: c.credentials, started: time.Now()}
	s.Engine = &retry.Engine{Policy: c.config.Policy, Classify: s.classify, Random: c.config.Random, Log: c.config.Log}
	return s
}

// QuickSession starts a lookup that is better skipped than waited for.
func (c *Client) QuickSession() *Session {
	s := c.Session()
	s.Policy = retry.Policy{MaxAttempts: 3, MaxInterval: time.Second}
	return s
}

// LeastTime is how long the buckets alone make the work take.
func (c *Client) LeastTime(work fleet.Work) time.Duration { return c.config.Limits.LeastTime(work) }

func (s *Session) callTo(api string) retry.Call {
	call := retry.Call{Name: api, Gate: s.gates[BucketOf(api)]}
	if strings.Contains(api, "Target") {
		call.Shared = s.gates[allELB]
	}
	return call
}

// do is the one way to AWS.
func do[T any](ctx context.Context, s *Session, call retry.Call, send func(context.Context, retry.Attempt) (T, error)) (T, error) {
	result, err := retry.Do(ctx, s.Engine, call, func(ctx context.Context, attempt retry.Attempt) (result T, err error) {
		// Asked for apart, so that a failure here is not taken for a lost reply.
		if s.signer != nil {
			if _, err := s.signer.Retrieve(ctx); err != nil {
				return result, fmt.Errorf("%w: %w", fleet.ErrCredentials, err)
			}
		}
		result, err = send(ctx, attempt)
		if err != nil && s.signer != nil && s.classify(err) == retry.Expired {
			s.signer.Invalidate()
		}
		return result, condense(err)
	})
	return result, withKind(err)
}

// send makes a call whose input is the same on every attempt.
func send[In, Out, Options any](ctx context.Context, s *Session, call retry.Call, method func(context.Context, In, ...Options) (Out, error), input In) (Out, error) {
	return do(ctx, s, call, func(ctx context.Context, _ retry.Attempt) (Out, error) { return method(ctx, input) })
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
