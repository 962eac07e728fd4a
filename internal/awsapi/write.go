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

// Write makes one call. The instance bucket may admit fewer resources than w has: the call is then
// for the first of them, and sent says how many. confirm runs before each attempt, and its error ends the call.
func (s *Session) Write(ctx context.Context, w fleet.Write, confirm func(context.Context) error) (sent int, err error) {
	if w.Spec, err = s.withTemplatesUserData(ctx, w); err != nil {
		return len(w.Resources), err
	}
	if w.Action == fleet.TryRestart {
		return len(w.Resources), s.tryRestart(ctx, w)
	}
	api, send, err := s.writer(ctx, w)
	if send == nil {
		return 1, err // only a change of profile has none, and that is for one instance
	}
	sent = len(w.Resources)
	call := s.callTo(api)
	if s.config.Limits[api].Instances.Burst > 0 {
		call.Instances = sent
	}
	_, err = do(ctx, s, call, func(ctx context.Context, attempt retry.Attempt) (any, error) {
		sent = cmp.Or(attempt.Instances, sent)
		if err := confirm(ctx); err != nil {
			return nil, err
		}
		return send(ctx, w.Resources[:sent])
	})
	if w.Action != fleet.Register && errors.Is(err, fleet.ErrNoTargetGroup) {
		return sent, nil // a group that is gone has no targets to remove
	}
	// EC2 refuses to modify a volume during a modification, which may be the very one that we want.
	if w.Action == fleet.ModifyVolume && errors.Is(err, fleet.ErrNotVisible) && s.isUnderWay(ctx, w.Resources[0], w.Disk) {
		return sent, nil
	}
	return sent, inGroup(w.Group, err)
}

// withTemplatesUserData returns the write's spec. If that leaves the user data to a launch template, it gets the template's.
func (s *Session) withTemplatesUserData(ctx context.Context, w fleet.Write) (*fleet.Spec, error) {
	setsUserData := w.Action == fleet.SetUserData || w.Action == fleet.TryRestart && w.Value == ""
	if !setsUserData || len(w.Spec.UserData) > 0 || w.Spec.Template == (fleet.Template{}) {
		return w.Spec, nil
	}
	template, err := s.ResolveTemplate(ctx, w.Spec.Template)
	return &fleet.Spec{UserData: []byte(template.UserData)}, err
}

// sender makes one attempt. No caller needs its reply.
type sender func(ctx context.Context, ids []string) (any, error)

// writer returns the API that makes the change, and the function that calls it.
func (s *Session) writer(ctx context.Context, w fleet.Write) (api string, _ sender, _ error) {
	if w.Action == fleet.SetProfile || w.Action == fleet.RestoreProfile {
		return s.profileWriter(ctx, w)
	}
	return apiOf(w), func(ctx context.Context, ids []string) (any, error) { return s.sendWrite(ctx, w, ids) }, nil
}

// apiOf is the action's API, except for the two writes that need another.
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

// sendWrite makes one attempt at the change, for the resources with these IDs.
func (s *Session) sendWrite(ctx context.Context, w fleet.Write, ids []string) (any, error) {
	switch w.Action {
	case fleet.Terminate:
		return s.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	case fleet.Stop:
		return s.ec2.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: ids})
	case fleet.Start, fleet.StartAgain:
		return s.ec2.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: ids})
	case fleet.Tag:
		return s.ec2.CreateTags(ctx, &ec2.CreateTagsInput{
			Resources: ids,
			Tags:      toTags(w.Tags),
		})
	case fleet.Untag, fleet.GiveBack, fleet.ClearReadyTag:
		// Without a value, a tag goes whatever its value is. Without any key, every tag would go: the diff never asks that.
		keys := toTags(w.Tags)
		for n := range keys {
			keys[n].Value = nil
		}
		return s.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{
			Resources: ids,
			Tags:      keys,
		})
	case fleet.Register:
		return s.elb.RegisterTargets(ctx, &elb.RegisterTargetsInput{
			TargetGroupArn: &w.Group,
			Targets:        toTargets(ids, w.Port),
		})
	case fleet.Deregister, fleet.Drain:
		return s.elb.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{
			TargetGroupArn: &w.Group,
			Targets:        toTargets(ids, w.Port),
		})
	case fleet.ModifyVolume:
		return s.ec2.ModifyVolume(ctx, &ec2.ModifyVolumeInput{
			VolumeId:   &ids[0],
			Size:       optional(w.Disk.SizeGiB),
			VolumeType: types.VolumeType(w.Disk.Type),
			Iops:       optional(w.Disk.IOPS),
			Throughput: optional(w.Disk.Throughput),
		})
	case fleet.Attach:
		return s.ec2.AttachVolume(ctx, &ec2.AttachVolumeInput{
			VolumeId:   &ids[0],
			InstanceId: &w.Value,
			Device:     &w.Device,
		})
	case fleet.Detach:
		// It is never forced, and it names the instance, so that it cannot take the volume from another.
		return s.ec2.DetachVolume(ctx, &ec2.DetachVolumeInput{
			VolumeId:   &ids[0],
			InstanceId: &w.Value,
		})
	case fleet.KeepInterface:
		return s.ec2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
			NetworkInterfaceId: &ids[0],
			Attachment: &types.NetworkInterfaceAttachmentChanges{
				AttachmentId:        &w.Value,
				DeleteOnTermination: new(false),
			},
		})
	case fleet.SetMetadata:
		m := w.Spec.Metadata.Sent()
		return s.ec2.ModifyInstanceMetadataOptions(ctx, &ec2.ModifyInstanceMetadataOptionsInput{
			InstanceId:              &ids[0],
			HttpEndpoint:            types.InstanceMetadataEndpointState(m.Endpoint),
			HttpProtocolIpv6:        types.InstanceMetadataProtocolState(m.IPv6),
			HttpTokens:              types.HttpTokensState(m.Tokens),
			InstanceMetadataTags:    types.InstanceMetadataTagsState(m.Tags),
			HttpPutResponseHopLimit: optional(m.HopLimit),
		})
	case fleet.SetMonitoring:
		if w.Value == "false" {
			return s.ec2.UnmonitorInstances(ctx, &ec2.UnmonitorInstancesInput{InstanceIds: ids})
		}
		return s.ec2.MonitorInstances(ctx, &ec2.MonitorInstancesInput{InstanceIds: ids})
	case fleet.SetCredits:
		return nil, s.setCredits(ctx, ids, w.Value)
	}
	return s.modifyAttribute(ctx, w, ids[0])
}

// modifyAttribute changes one attribute of an instance, or of its primary interface.
func (s *Session) modifyAttribute(ctx context.Context, w fleet.Write, id string) (any, error) {
	input := &ec2.ModifyInstanceAttributeInput{InstanceId: &id}
	text := &types.AttributeValue{Value: &w.Value}
	flag := &types.AttributeBooleanValue{Value: new(w.Value == "true")}
	switch w.Action {
	case fleet.SetDeletion:
		input.BlockDeviceMappings = []types.InstanceBlockDeviceMappingSpecification{{
			DeviceName: &w.Device,
			Ebs:        &types.EbsInstanceBlockDeviceSpecification{DeleteOnTermination: flag.Value},
		}}
	case fleet.Retype, fleet.RestoreType:
		input.InstanceType = text
	case fleet.SetUserData:
		input.UserData = toUserData(w.Spec)
	case fleet.Regroup:
		input.Groups = w.Spec.SecurityGroups
	case fleet.SwitchCheck:
		input.SourceDestCheck = flag
	case fleet.GuardTermination:
		input.DisableApiTermination = flag
	case fleet.GuardStop:
		input.DisableApiStop = flag
	case fleet.SetShutdown:
		input.InstanceInitiatedShutdownBehavior = text
	default:
		panic("no call is written for the action " + w.Action.Verb)
	}
	// For groups and source_dest_check, EC2 takes the instance's ID only while it has a single interface.
	if namesInterface(w) {
		return s.ec2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
			NetworkInterfaceId: &id,
			Groups:             input.Groups,
			SourceDestCheck:    input.SourceDestCheck,
		})
	}
	return s.ec2.ModifyInstanceAttribute(ctx, input)
}

// toUserData gives an empty value for none, which clears the user data. The SDK would leave out a nil one.
func toUserData(spec *fleet.Spec) *types.SecureBlobAttributeValue {
	return &types.SecureBlobAttributeValue{Value: append([]byte{}, spec.GuestUserData()...)}
}

// setCredits sets the CPU credit option. EC2 lists the instances that failed inside a successful reply.
// The error names only the first of them: the others are sent again.
func (s *Session) setCredits(ctx context.Context, ids []string, option string) error {
	out, err := s.ec2.ModifyInstanceCreditSpecification(ctx, &ec2.ModifyInstanceCreditSpecificationInput{
		InstanceCreditSpecifications: fleet.Map(ids, func(id string) types.InstanceCreditSpecificationRequest {
			return types.InstanceCreditSpecificationRequest{
				InstanceId: &id,
				CpuCredits: &option,
			}
		}),
	})
	if err != nil || len(out.UnsuccessfulInstanceCreditSpecifications) == 0 {
		return err
	}
	first := out.UnsuccessfulInstanceCreditSpecifications[0]
	failure := cmp.Or(first.Error, &types.UnsuccessfulInstanceCreditSpecificationItemError{})
	return &smithy.GenericAPIError{
		Code:    string(failure.Code),
		Message: aws.ToString(first.InstanceId) + ": " + aws.ToString(failure.Message),
	}
}
