package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

const terminationsPerCall = 1000

// Terminate makes one call, for as many of the first IDs as the instance bucket allows.
func (s *Session) Terminate(ctx context.Context, ids []string) (asked int, err error) {
	call := s.callTo("TerminateInstances")
	call.Instances = min(len(ids), terminationsPerCall)
	_, err = do(ctx, s, call, func(ctx context.Context, attempt retry.Attempt) (*ec2.TerminateInstancesOutput, error) {
		asked = attempt.Instances
		return s.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids[:asked]})
	})
	return asked, err
}

// Unprotect lifts termination protection.
func (s *Session) Unprotect(ctx context.Context, id string) error {
	_, err := send(ctx, s, s.callTo("ModifyInstanceAttribute"), s.ec2.ModifyInstanceAttribute, &ec2.ModifyInstanceAttributeInput{
		InstanceId: &id, DisableApiTermination: &types.AttributeBooleanValue{Value: aws.Bool(false)},
	})
	return err
}

// SetSecurityGroups replaces the groups of the instance's primary interface.
func (s *Session) SetSecurityGroups(ctx context.Context, i *fleet.Instance, groups []string) (err error) {
	// EC2 takes the instance's ID only while it has a single interface.
	if i.Interface == "" {
		_, err = send(ctx, s, s.callTo("ModifyInstanceAttribute"), s.ec2.ModifyInstanceAttribute,
			&ec2.ModifyInstanceAttributeInput{InstanceId: &i.ID, Groups: groups})
	} else {
		_, err = send(ctx, s, s.callTo("ModifyNetworkInterfaceAttribute"), s.ec2.ModifyNetworkInterfaceAttribute,
			&ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: &i.Interface, Groups: groups})
	}
	return err
}

// Tag sets tags on instances and volumes.
func (s *Session) Tag(ctx context.Context, ids []string, tags fleet.Tags) error {
	_, err := send(ctx, s, s.callTo("CreateTags"), s.ec2.CreateTags, &ec2.CreateTagsInput{Resources: ids, Tags: toTags(tags)})
	return err
}

// Untag removes tags. It must be given a key: with none, EC2 removes them all.
func (s *Session) Untag(ctx context.Context, ids, keys []string) error {
	input := &ec2.DeleteTagsInput{Resources: ids}
	for _, key := range keys {
		input.Tags = append(input.Tags, types.Tag{Key: &key})
	}
	_, err := send(ctx, s, s.callTo("DeleteTags"), s.ec2.DeleteTags, input)
	return err
}
