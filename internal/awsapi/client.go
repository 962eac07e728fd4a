// Package awsapi makes the AWS calls, each through the retry engine, and translates
// between the SDK's types and errors and those of package fleet.
package awsapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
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
	AssumeRoles                   []Role // each is assumed with the credentials of the one before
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
	client := &Client{
		config: c,
		gates:  map[string]*retry.Gate{},
		listings: &listings{
			unsent:     map[listingKind]*listing{},
			operations: map[*Session]context.Context{},
		},
	}
	for name, limit := range c.Limits {
		client.gates[name] = retry.NewGate(limit)
	}
	sdk, isRole, err := client.loadSDKConfig(ctx)
	if err != nil {
		return nil, err
	}
	// The engine is the only layer of retries.
	sdk.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	sdk.RetryMaxAttempts = 0

	// LoadDefaultConfig always wraps the credentials in a cache.
	client.credentials = sdk.Credentials.(*aws.CredentialsCache)
	for n, role := range c.AssumeRoles {
		chained := isRole || n > 0
		if chained && role.Duration > time.Hour {
			return nil, &ChainedRoleError{n}
		}
		client.credentials = client.assume(role, client.credentials)
	}
	sdk.Credentials = client.credentials

	client.ec2 = ec2.NewFromConfig(sdk, func(o *ec2.Options) { override(&o.BaseEndpoint, c.Endpoints.EC2) })
	client.elb = elb.NewFromConfig(sdk, func(o *elb.Options) { override(&o.BaseEndpoint, c.Endpoints.ELB) })
	client.sts = sts.NewFromConfig(sdk, func(o *sts.Options) { override(&o.BaseEndpoint, c.Endpoints.STS) })
	return client, nil
}

// loadSDKConfig finds the region, and the credentials that come before any assume_role block.
// isRole reports whether those already are a role's, from a profile or a web identity.
func (c *Client) loadSDKConfig(ctx context.Context) (sdk aws.Config, isRole bool, err error) {
	block := c.config
	options := []func(*config.LoadOptions) error{
		config.WithRegion(block.Region),
		config.WithEC2IMDSRegion(),
		config.WithSharedConfigProfile(block.Profile),
		// The copy turns an empty list into nil, and only nil makes the SDK use its default files.
		config.WithSharedConfigFiles(append([]string(nil), block.ConfigFiles...)),
		config.WithSharedCredentialsFiles(append([]string(nil), block.CredentialsFiles...)),
		config.WithHTTPClient(block.HTTPClient),
		config.WithAPIOptions([]func(*middleware.Stack) error{
			awsmiddleware.AddUserAgentKeyValue("terraform-provider-throttlesafe", block.Version),
		}),
		// The SDK calls these two if a profile or the environment names a role. They replace
		// its own STS client, which would know neither our endpoints nor the engine.
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.Client = roleAssumer{Client: c}
			isRole = true
		}),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if sdkClient, ok := o.Client.(*sts.Client); ok {
				o.Client = roleAssumer{c, aws.NewCredentialsCache(sdkClient.Options().Credentials)}
				isRole = true
			}
		}),
	}
	switch {
	case block.WebIdentity.ARN != "":
		options = append(options, config.WithCredentialsProvider(c.assumeWithWebIdentity(block.WebIdentity)))
		isRole = true
	case block.AccessKey != "":
		keys := credentials.NewStaticCredentialsProvider(block.AccessKey, block.SecretKey, block.Token)
		options = append(options, config.WithCredentialsProvider(keys))
	}

	sdk, err = config.LoadDefaultConfig(ctx, options...)
	call, callFailed := errors.AsType[*smithy.OperationError](err)
	switch {
	case callFailed && call.Service() == imds.ServiceID: // the last place to look for a region
		err = ErrNoRegion
	case err != nil:
		err = fmt.Errorf("loading the AWS configuration: %w", err)
	case sdk.Region == "":
		err = ErrNoRegion
	}
	return sdk, isRole, err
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
	bases     sync.Map    // what Prepare has looked up: baseKey to launchBase
	staggered atomic.Bool // initial_jitter has been waited out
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

// callTo describes a call to the engine: its name, and the buckets that it draws on.
func (s *Session) callTo(api string) retry.Call {
	call := retry.Call{Name: api, Gate: s.gates[BucketOf(api)]}
	if call.Gate == nil {
		panic("DefaultLimits has no bucket for " + api)
	}
	if slices.Contains(elbAPIs, api) {
		call.Shared = s.gates[allELB]
	}
	return call
}

// do makes a call through the retry engine. Every call to AWS goes through it.
func do[T any](ctx context.Context, s *Session, call retry.Call, send func(context.Context, retry.Attempt) (T, error)) (T, error) {
	result, err := retry.Do(ctx, s.Engine, call, func(ctx context.Context, attempt retry.Attempt) (result T, err error) {
		// Credentials are fetched first. If the SDK failed to get them during the call, that would look like a lost reply.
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
	return do(ctx, s, call, func(ctx context.Context, _ retry.Attempt) (Out, error) {
		return method(ctx, input)
	})
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
