package e2e

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// launchOne is someone else's program launching an instance with the plain SDK. A nil retryer is the SDK's default.
func (a *account) launchOne(ctx context.Context, retryer aws.Retryer) error {
	client := ec2.New(ec2.Options{
		Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("other", "other", ""),
		HTTPClient: sim.Network{Handler: a.Front, Latency: latency}, Retryer: retryer,
	})
	_, err := client.RunInstances(ctx, &ec2.RunInstancesInput{ImageId: aws.String(oldAMI), MinCount: aws.Int32(1), MaxCount: aws.Int32(1)})
	return err
}

// bystander launches an instance every 10 s, with the SDK's default three attempts, until stopped.
func (a *account) bystander() (stop func() (tried, launched int)) {
	ctx, cancel := context.WithCancel(a.t.Context())
	var all sync.WaitGroup
	var tried, launched atomic.Int32
	all.Go(func() {
		for ctx.Err() == nil {
			tried.Add(1)
			all.Go(func() {
				if a.launchOne(a.t.Context(), nil) == nil {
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
