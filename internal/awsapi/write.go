package awsapi

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// Write makes one call, for as many of the first resources as the instance bucket allows, and returns that number.
// confirm is asked before each attempt, and its error ends the call.
func (s *Session) Write(ctx context.Context, w fleet.Write, confirm func(context.Context) error) (asked int, err error) {
	api, send := apiOf(w), s.sender(w)
	if w.Action == fleet.SetProfile || w.Action == fleet.RestoreProfile {
		if api, send, err = s.profileWriter(ctx, w); send == nil {
			return 1, err
		}
	}
	call, asked := s.callTo(api), len(w.Resources)
	if s.config.Limits[api].Instances.Burst > 0 {
		call.Instances = asked
	}
	_, err = do(ctx, s, call, func(ctx context.Context, attempt retry.Attempt) (any, error) {
		asked = cmp.Or(attempt.Instances, asked)
		if err := confirm(ctx); err != nil {
			return nil, err
		}
		return send(ctx, w.Resources[:asked])
	})
	if w.Action != fleet.Register && errors.Is(err, fleet.ErrNoTargetGroup) {
		return asked, nil // a group that is gone has no targets
	}
	if w.Action == fleet.ModifyVolume && errors.Is(err, fleet.ErrNotVisible) && s.isUnderWay(ctx, w.Resources[0], w.Disk) {
		return asked, nil
	}
	return asked, inGroup(w.Group, err)
}

// sender makes one attempt. No caller needs its reply.
type sender func(ctx context.Context, ids []string) (any, error)

// apiOf is the action's API, but for the two writes that have another.
func apiOf(w fleet.Write) string {
	switch {
	case w.Action == fleet.SetMonitoring && w.Value == "false":
		return "UnmonitorInstances"
	case w.Action.API == "ModifyInstanceAttribute" && namesInterface(w):
		return "ModifyNetworkInterfaceAttribute"
	}
	return w.Action.API
}

func namesInterface(w fleet.Write) bool { return strings.HasPrefix(w.Resources[0], "eni-") }

// sender returns the call that makes the change.
func (s *Session) sender(w fleet.Write) sender {
	flag := &types.AttributeBooleanValue{Value: new(w.Value == "true")}
	var attribute ec2.ModifyInstanceAttributeInput
	switch w.Action {
	case fleet.Terminate:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
		}
	case fleet.Stop:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: ids})
		}
	case fleet.Start:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: ids})
		}
	case fleet.Tag:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: toTags(w.Tags)})
		}
	case fleet.Untag, fleet.GiveBack:
		// The diff never asks this without a key, which would remove every tag.
		keys := toTags(w.Tags)
		for n := range keys {
			keys[n].Value = nil
		}
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: ids, Tags: keys})
		}
	case fleet.Register:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.elb.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &w.Group, Targets: toTargets(ids, w.Port)})
		}
	case fleet.Deregister, fleet.Drain:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.elb.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: &w.Group, Targets: toTargets(ids, w.Port)})
		}
	case fleet.ModifyVolume:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.ModifyVolume(ctx, &ec2.ModifyVolumeInput{
				VolumeId: &ids[0], Size: optional(w.Disk.SizeGiB), VolumeType: types.VolumeType(w.Disk.Type), Iops: optional(w.Disk.IOPS), Throughput: optional(w.Disk.Throughput),
			})
		}
	case fleet.Attach:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.AttachVolume(ctx, &ec2.AttachVolumeInput{VolumeId: &ids[0], InstanceId: &w.Value, Device: &w.Device})
		}
	case fleet.Detach:
		// It is never forced, and it names the instance, so that it cannot take the volume from another.
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.DetachVolume(ctx, &ec2.DetachVolumeInput{VolumeId: &ids[0], InstanceId: &w.Value})
		}
	case fleet.KeepInterface:
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
				NetworkInterfaceId: &ids[0], Attachment: &types.NetworkInterfaceAttachmentChanges{AttachmentId: &w.Value, DeleteOnTermination: new(false)},
			})
		}
	case fleet.SetMetadata:
		m := w.Spec.Metadata.Sent()
		m.Endpoint = cmp.Or(m.Endpoint, "enabled") // EC2 wants it beside any other option
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.ModifyInstanceMetadataOptions(ctx, &ec2.ModifyInstanceMetadataOptionsInput{
				InstanceId: &ids[0], HttpEndpoint: types.InstanceMetadataEndpointState(m.Endpoint), HttpProtocolIpv6: types.InstanceMetadataProtocolState(m.IPv6),
				HttpTokens: types.HttpTokensState(m.Tokens), InstanceMetadataTags: types.InstanceMetadataTagsState(m.Tags), HttpPutResponseHopLimit: optional(m.HopLimit),
			})
		}
	case fleet.SetMonitoring:
		if w.Value == "false" {
			return func(ctx context.Context, ids []string) (any, error) {
				return s.ec2.UnmonitorInstances(ctx, &ec2.UnmonitorInstancesInput{InstanceIds: ids})
			}
		}
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.MonitorInstances(ctx, &ec2.MonitorInstancesInput{InstanceIds: ids})
		}
	case fleet.SetCredits:
		return func(ctx context.Context, ids []string) (any, error) { return nil, s.setCredits(ctx, ids, w.Value) }
	case fleet.SetDeletion:
		attribute.BlockDeviceMappings = []types.InstanceBlockDeviceMappingSpecification{
			{DeviceName: &w.Device, Ebs: &types.EbsInstanceBlockDeviceSpecification{DeleteOnTermination: flag.Value}},
		}
	case fleet.Retype:
		attribute.InstanceType = &types.AttributeValue{Value: &w.Value}
	case fleet.SetUserData:
		// An empty value clears it, and the SDK leaves out one that is nil.
		attribute.UserData = &types.SecureBlobAttributeValue{Value: append([]byte{}, w.Spec.GuestUserData()...)}
	case fleet.Regroup:
		attribute.Groups = w.Spec.SecurityGroups
	case fleet.SwitchCheck:
		attribute.SourceDestCheck = flag
	case fleet.GuardTermination:
		attribute.DisableApiTermination = flag
	case fleet.GuardStop:
		attribute.DisableApiStop = flag
	case fleet.SetShutdown:
		attribute.InstanceInitiatedShutdownBehavior = &types.AttributeValue{Value: &w.Value}
	}
	// EC2 takes the instance's ID only while it has a single interface.
	if namesInterface(w) {
		return func(ctx context.Context, ids []string) (any, error) {
			return s.ec2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
				NetworkInterfaceId: &ids[0], Groups: attribute.Groups, SourceDestCheck: attribute.SourceDestCheck,
			})
		}
	}
	return func(ctx context.Context, ids []string) (any, error) {
		attribute.InstanceId = &ids[0]
		return s.ec2.ModifyInstanceAttribute(ctx, &attribute)
	}
}

// setCredits turns the failures that EC2 reports inside a success into an error. It names the first, and the rest are sent again.
func (s *Session) setCredits(ctx context.Context, ids []string, option string) error {
	out, err := s.ec2.ModifyInstanceCreditSpecification(ctx, &ec2.ModifyInstanceCreditSpecificationInput{
		InstanceCreditSpecifications: fleet.Map(ids, func(id string) types.InstanceCreditSpecificationRequest {
			return types.InstanceCreditSpecificationRequest{InstanceId: &id, CpuCredits: &option}
		}),
	})
	if err != nil || len(out.UnsuccessfulInstanceCreditSpecifications) == 0 {
		return err
	}
	first := out.UnsuccessfulInstanceCreditSpecifications[0]
	failure := cmp.Or(first.Error, &types.UnsuccessfulInstanceCreditSpecificationItemError{})
	return &smithy.GenericAPIError{Code: string(failure.Code), Message: aws.ToString(first.InstanceId) + ": " + aws.ToString(failure.Message)}
}
