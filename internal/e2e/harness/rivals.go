package harness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// LaunchOne is someone else's program launching an instance with the plain SDK. A nil retryer is the SDK's default.
func (a *Account) LaunchOne(ctx context.Context, retryer aws.Retryer) error {
	client := ec2.New(ec2.Options{
		Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("other", "other", ""),
		HTTPClient: sim.Network{Handler: a.Front, Latency: Latency}, Retryer: retryer,
	})
	_, err := client.RunInstances(ctx, &ec2.RunInstancesInput{ImageId: aws.String(OldAMI), MinCount: aws.Int32(1), MaxCount: aws.Int32(1)})
	return err
}

// Bystander launches an instance every 10 s, with the SDK's default three attempts, until stopped.
func (a *Account) Bystander() (stop func() (tried, launched int)) {
	ctx, cancel := context.WithCancel(a.T.Context())
	var all sync.WaitGroup
	var tried, launched atomic.Int32
	all.Go(func() {
		for ctx.Err() == nil {
			tried.Add(1)
			all.Go(func() {
				if a.LaunchOne(a.T.Context(), nil) == nil {
					launched.Add(1)
				}
			})
			select {
			case <-ctx.Done():
			case <-time.After(10 * time.Second):
			}
		}
	})
	return func() (int, int) {
		cancel()
		all.Wait()
		return int(tried.Load()), int(launched.Load())
	}
}

// Concurrently applies n independent configurations at once.
func (a *Account) Concurrently(n int, provider string, lines ...string) {
	a.T.Helper()
	failures := make([]string, n)
	var all sync.WaitGroup
	for k := range n {
		all.Go(func() {
			w := a.NewWorkspace()
			w.Provider = provider
			failures[k] = w.TryApply(append([]string{fmt.Sprintf(`name = "caller-%d"`, k)}, lines...)...).Errors
		})
	}
	all.Wait()
	Equal(a.T, "errors", strings.Join(failures, ""), "")
}

// RudeRival tries four launches a second at random times, and never backs off.
func (a *Account) RudeRival() (stop func()) {
	ctx, cancel := context.WithCancel(a.T.Context())
	times := rand.New(rand.NewPCG(a.random(), 0))
	var all sync.WaitGroup
	all.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Duration(times.ExpFloat64() / 4 * float64(time.Second))) {
			all.Go(func() { _ = a.LaunchOne(a.T.Context(), aws.NopRetryer{}) }) // most are throttled
		}
	})
	return func() { cancel(); all.Wait() }
}
