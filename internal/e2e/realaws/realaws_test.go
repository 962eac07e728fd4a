//go:build realaws

// Package realaws is the one test that uses the caller's credentials. Only make test-aws builds it.
package realaws

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
)

var (
	account = flag.String("account", "", "the ID of the account that may be used")
	ami     = flag.String("ami", "", "an x86-64 AMI that boots on a t3.micro")
	subnet  = flag.String("subnet", "", "the subnet to launch in")
)

// TestLifeCycle has at most four t3.micro instances at a time.
func TestLifeCycle(t *testing.T) {
	if *account == "" || *ami == "" || *subnet == "" {
		t.Fatal("Nothing was done. To spend money in an account, run: make test-aws ACCOUNT=123456789012 AMI=ami-… SUBNET=subnet-…")
	}
	settings, err := config.LoadDefaultConfig(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	b := batch{ec2.NewFromConfig(settings), "throttlesafe-test-" + rand.Text()}
	t.Logf("the instances are tagged throttlesafe:batch=%s", b.name)
	t.Cleanup(func() {
		if err := b.sweep(); err != nil {
			t.Errorf("instances tagged throttlesafe:batch=%s may be left; terminate them: %v", b.name, err)
		}
	})

	resource.UnitTest(t, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
			"throttlesafe": func() (tfprotov6.ProviderServer, error) {
				return provider.New(provider.Options{Version: "test"})(), nil
			},
		},
		Steps: []resource.TestStep{
			b.step(2, "launched", "#!/bin/sh"),
			b.step(3, "grown", "#!/bin/sh"),
			b.step(3, "rolled", "#!/bin/bash"),
			b.step(1, "shrunk", "#!/bin/bash"),
		},
		CheckDestroy: b.hasLive(0),
	})
}

type batch struct {
	ec2  *ec2.Client
	name string
}

func (b batch) step(count int, tag, userData string) resource.TestStep {
	return resource.TestStep{Check: b.hasLive(count), Config: fmt.Sprintf(`
		provider "throttlesafe" { allowed_account_ids = [%q] }

		resource "throttlesafe_instance_batch" "test" {
		  name           = %q
		  instance_count = %d
		  ami            = %q
		  instance_type  = "t3.micro"
		  subnet_id      = %q
		  user_data      = %q
		  tags           = { step = %q }
		}`, *account, b.name, count, *ami, *subnet, userData, tag)}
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

func (b batch) live() (ids []string, err error) {
	listing, err := b.ec2.DescribeInstances(context.Background(), &ec2.DescribeInstancesInput{
		Filters: []types.Filter{{Name: aws.String("tag:throttlesafe:batch"), Values: []string{b.name}}},
	})
	if err != nil {
		return nil, err
	}
	for _, reservation := range listing.Reservations {
		for _, i := range reservation.Instances {
			if i.State.Name != types.InstanceStateNameTerminated {
				ids = append(ids, *i.InstanceId)
			}
		}
	}
	return ids, nil
}

// sweep does not go through the provider, since that is what may have failed.
func (b batch) sweep() error {
	ids, err := b.live()
	if len(ids) > 0 {
		_, err = b.ec2.TerminateInstances(context.Background(), &ec2.TerminateInstancesInput{InstanceIds: ids})
	}
	return err
}
