//go:build realaws

// Package realaws holds the only tests that use the caller's credentials. Only make test-aws gives it those.
package realaws

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
)

var (
	account = flag.String("account", "", "the ID of the account that may be used")
	ami     = flag.String("ami", "", "an x86-64 AMI that boots on a t3.micro")
	subnet  = flag.String("subnet", "", "the subnet to launch in")

	template = flag.String("template", "", "optional: the ID of a launch template that has security groups beside its interfaces")
	profile  = flag.String("profile", "", "optional: the name of an instance profile")
)

const (
	batchTag = "throttlesafe:batch"
	cost     = `This launches about 12 t3.micro instances, one of them spot, and at most 2 at a time, which fits a new account's quota.
Each lives for a few minutes. That costs under 0.10 USD, and takes about 30 minutes.
Press Ctrl-C within %s to stop before anything is launched.
`
)

var grace = flag.Duration("grace", 10*time.Second, "how long to wait after stating the cost")

// uninterrupted ends at Ctrl-C, for every test that is still to come too.
var uninterrupted context.Context

func TestMain(m *testing.M) {
	if flag.Parse(); *account == "" || *ami == "" || *subnet == "" {
		log.Fatal("Nothing was done. To spend money in an account, run: make test-aws ACCOUNT=123456789012 AMI=ami-… SUBNET=subnet-…")
	}
	fmt.Printf(cost, *grace)
	time.Sleep(*grace)
	var stop func()
	uninterrupted, stop = signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	m.Run()
}

// start checks the account, and sees to it that the test's instances are terminated, after Ctrl-C too.
func start(t *testing.T) (batch, context.Context) {
	ctx := uninterrupted
	if ctx.Err() != nil {
		t.Fatal("Interrupted.")
	}
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		t.Fatal(err)
	}
	identity, err := sts.NewFromConfig(settings).GetCallerIdentity(ctx, nil)
	if err != nil || *identity.Account != *account {
		t.Fatalf("Nothing was done. The credentials are not for the account %s (error: %v).", *account, err)
	}
	b := batch{ec2.NewFromConfig(settings), "throttlesafe-test-" + rand.Text()}
	t.Logf("the instances are tagged %s=%s", batchTag, b.name)
	t.Cleanup(func() {
		if err := b.sweep(); err != nil {
			t.Errorf("instances tagged %s=%s may be left; terminate them: %v", batchTag, b.name, err)
		}
	})
	return b, ctx
}

func TestLifeCycle(t *testing.T) {
	b, _ := start(t)
	resource.UnitTest(t, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
			"throttlesafe": func() (tfprotov6.ProviderServer, error) { //nolint:unparam // the testing library wants an error
				return provider.New(provider.Options{Version: "test"})(), nil
			},
		},
		Steps: []resource.TestStep{
			b.step(1, "launched", "first", "#!/bin/sh", "t3.micro", "running"),
			b.step(2, "grown", "first", "#!/bin/sh", "t3.micro", "running"),
			b.step(2, "rolled", "second", "#!/bin/sh", "t3.micro", "running"),
			b.step(1, "resized", "second", "#!/bin/bash", "t3.nano", "running"),
			b.step(1, "parked", "second", "#!/bin/bash", "t3.nano", "stopped"),
		},
		CheckDestroy: b.hasLive(0),
	})
}

type batch struct {
	ec2  *ec2.Client
	name string
}

func (b batch) step(count int, tag, trigger, userData, instanceType, state string) resource.TestStep {
	interrupted := func() (bool, error) { return false, uninterrupted.Err() }
	return resource.TestStep{SkipFunc: interrupted, Check: b.hasLive(count), Config: fmt.Sprintf(`
		provider "throttlesafe" { allowed_account_ids = [%q] }

		resource "throttlesafe_instance_batch" "test" {
		  name           = %q
		  instance_count = %d
		  ami            = %q
		  instance_type  = %q
		  instance_state = %q
		  subnet_id      = %q
		  user_data      = %q
		  tags           = { step = %q }

		  member_tags      = { Name = "test-{key}" }
		  replace_triggers = { for key in range(%d) : key => %q }

		  rolling_update {
		    max_surge       = 0
		    max_unavailable = 1
		  }
		}`, *account, b.name, count, *ami, instanceType, state, *subnet, userData, tag, count, trigger)}
}

func (b batch) hasLive(want int) resource.TestCheckFunc {
	return func(*terraform.State) error {
		ids, err := b.live()
		if err == nil && len(ids) != want {
			return fmt.Errorf("the live instances are %v, want %d", ids, want)
		}
		return err
	}
}

func (b batch) describe(ctx context.Context, filter, value string) (instances []types.Instance, err error) {
	listing, err := b.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: &filter, Values: []string{value}}}})
	if err != nil {
		return nil, err
	}
	for _, reservation := range listing.Reservations {
		instances = append(instances, reservation.Instances...)
	}
	return instances, nil
}

func (b batch) live() (ids []string, err error) {
	instances, err := b.describe(context.Background(), "tag:"+batchTag, b.name)
	for _, i := range instances {
		if i.State.Name != types.InstanceStateNameTerminated {
			ids = append(ids, *i.InstanceId)
		}
	}
	return ids, err
}

// sweep does not go through the provider, since that is what may have failed.
func (b batch) sweep() error {
	time.Sleep(*grace) // for the last launch to be listed
	ctx := context.Background()
	ids, err := b.live()
	for _, id := range ids {
		// A probe may have protected it. If that cannot be lifted, the termination says so.
		_, _ = b.ec2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiStop: &types.AttributeBooleanValue{Value: aws.Bool(false)}})
		_, refused := b.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}})
		err = errors.Join(err, refused)
	}
	return err
}
