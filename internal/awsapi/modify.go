package awsapi

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

const (
	idsPerCall = 1000
	// One instance without capacity fails a whole start, and each repeat is charged to the slow instance bucket.
	startsPerCall = 200
)

// Terminate makes one call, for as many of the first IDs as the instance bucket allows. So do Stop and Start.
func (s *Session) Terminate(ctx context.Context, ids []string) (asked int, err error) {
	return sendSome(ctx, s, "TerminateInstances", ids[:min(len(ids), idsPerCall)], func(ctx context.Context, ids []string) (*ec2.TerminateInstancesOutput, error) {
		return s.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	})
}

// Stop stops instances.
func (s *Session) Stop(ctx context.Context, ids []string) (asked int, err error) {
	return sendSome(ctx, s, "StopInstances", ids[:min(len(ids), idsPerCall)], func(ctx context.Context, ids []string) (*ec2.StopInstancesOutput, error) {
		return s.ec2.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: ids})
	})
}

// Start starts instances.
func (s *Session) Start(ctx context.Context, ids []string) (asked int, err error) {
	return sendSome(ctx, s, "StartInstances", ids[:min(len(ids), startsPerCall)], func(ctx context.Context, ids []string) (*ec2.StartInstancesOutput, error) {
		return s.ec2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: ids})
	})
}

func sendSome[Out any](ctx context.Context, s *Session, api string, ids []string, send func(context.Context, []string) (Out, error)) (asked int, err error) {
	call := s.callTo(api)
	call.Instances = len(ids)
	_, err = do(ctx, s, call, func(ctx context.Context, attempt retry.Attempt) (Out, error) {
		asked = attempt.Instances
		return send(ctx, ids[:asked])
	})
	return asked, err
}

// Unprotect lifts the protection that the refusal speaks of, if it is one.
func (s *Session) Unprotect(ctx context.Context, id string, refusal error) error {
	switch off := (&types.AttributeBooleanValue{Value: aws.Bool(false)}); {
	case errors.Is(refusal, fleet.ErrProtected):
		return s.modify(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiTermination: off})
	case errors.Is(refusal, fleet.ErrStopProtected):
		return s.modify(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiStop: off})
	}
	return nil
}

// SetType changes the type of a stopped instance.
func (s *Session) SetType(ctx context.Context, id, instanceType string) error {
	return s.modify(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, InstanceType: &types.AttributeValue{Value: &instanceType}})
}

// SetSecurityGroups replaces the groups of the instance's primary interface.
func (s *Session) SetSecurityGroups(ctx context.Context, i *fleet.Instance, groups []string) error {
	return s.modifyPrimaryInterface(ctx, i, groups, nil)
}

// SetSourceDestCheck switches the check of the instance's primary interface.
func (s *Session) SetSourceDestCheck(ctx context.Context, i *fleet.Instance, on bool) error {
	return s.modifyPrimaryInterface(ctx, i, nil, &types.AttributeBooleanValue{Value: &on})
}

func (s *Session) modifyPrimaryInterface(ctx context.Context, i *fleet.Instance, groups []string, check *types.AttributeBooleanValue) error {
	// EC2 takes the instance's ID only while it has a single interface.
	if i.Interface == "" {
		return s.modify(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &i.ID, Groups: groups, SourceDestCheck: check})
	}
	_, err := send(ctx, s, s.callTo("ModifyNetworkInterfaceAttribute"), s.ec2.ModifyNetworkInterfaceAttribute,
		&ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: &i.Interface, Groups: groups, SourceDestCheck: check})
	return err
}

func (s *Session) modify(ctx context.Context, input *ec2.ModifyInstanceAttributeInput) error {
	_, err := send(ctx, s, s.callTo("ModifyInstanceAttribute"), s.ec2.ModifyInstanceAttribute, input)
	return err
}

// GrowVolume sets a volume growing.
func (s *Session) GrowVolume(ctx context.Context, id string, sizeGiB int32) error {
	_, err := send(ctx, s, s.callTo("ModifyVolume"), s.ec2.ModifyVolume, &ec2.ModifyVolumeInput{VolumeId: &id, Size: &sizeGiB})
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
