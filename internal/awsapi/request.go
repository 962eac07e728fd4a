package awsapi

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// request is the RunInstances input for a launch, less its count and client token.
func (b launchBase) request(l fleet.Launch) *ec2.RunInstancesInput {
	spec := l.Spec
	in := &ec2.RunInstancesInput{
		MinCount:          aws.Int32(1),
		ImageId:           optional(spec.AMI),
		InstanceType:      types.InstanceType(l.Type),
		KeyName:           optional(spec.KeyName),
		UserData:          optional(base64.StdEncoding.EncodeToString(spec.UserData)),
		EbsOptimized:      spec.EBSOptimized,
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: toTags(l.Tags)}},
	}
	if len(l.VolumeTags) > 0 {
		in.TagSpecifications = append(in.TagSpecifications, types.TagSpecification{ResourceType: types.ResourceTypeVolume, Tags: toTags(l.VolumeTags)})
	}
	if spec.InstanceProfile != "" {
		in.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &spec.InstanceProfile}
	}
	if spec.Monitoring != nil {
		in.Monitoring = &types.RunInstancesMonitoringEnabled{Enabled: spec.Monitoring}
	}
	if spec.Zone != "" || spec.PlacementGroup != "" {
		in.Placement = &types.Placement{AvailabilityZone: optional(spec.Zone), GroupName: optional(spec.PlacementGroup)}
	}
	if t := spec.Template; t != (fleet.Template{}) {
		in.LaunchTemplate = &types.LaunchTemplateSpecification{
			LaunchTemplateId: optional(t.ID), LaunchTemplateName: optional(t.Name), Version: optional(t.Version),
		}
	}
	if m := spec.Metadata; m != (fleet.Metadata{}) {
		in.MetadataOptions = &types.InstanceMetadataOptionsRequest{
			HttpEndpoint:            types.InstanceMetadataEndpointState(m.Endpoint),
			HttpProtocolIpv6:        types.InstanceMetadataProtocolState(m.IPv6),
			HttpTokens:              types.HttpTokensState(m.Tokens),
			InstanceMetadataTags:    types.InstanceMetadataTagsState(m.Tags),
			HttpPutResponseHopLimit: optional(m.HopLimit),
		}
	}
	if spec.Spot != nil {
		in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				MaxPrice:                     optional(spec.Spot.MaxPrice),
				SpotInstanceType:             types.SpotInstanceTypeOneTime,
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
			},
		}
	}
	if spec.Root != (fleet.Disk{}) {
		in.BlockDeviceMappings = append(in.BlockDeviceMappings, toMapping(b.rootDevice, spec.Root))
	}
	for _, disk := range spec.Disks {
		in.BlockDeviceMappings = append(in.BlockDeviceMappings, toMapping(disk.Device, disk))
	}
	b.setNetwork(in, l)
	return in
}

// setNetwork puts subnet and groups where EC2 wants them: inside the primary interface if
// the request or its template has one, and otherwise beside it.
func (b launchBase) setNetwork(in *ec2.RunInstancesInput, l fleet.Launch) {
	switch {
	case l.Spec.PublicIP == nil && len(b.interfaces) == 0:
		in.SubnetId, in.SecurityGroupIds = optional(l.Subnet), l.SecurityGroups
		return
	case l.Spec.PublicIP == nil && l.Subnet == "" && len(l.SecurityGroups) == 0:
		return
	}
	primary := types.InstanceNetworkInterfaceSpecification{DeviceIndex: aws.Int32(0), DeleteOnTermination: aws.Bool(true)}
	for _, t := range b.interfaces {
		if aws.ToInt32(t.DeviceIndex) == 0 && aws.ToInt32(t.NetworkCardIndex) == 0 {
			primary.SubnetId, primary.Groups, primary.AssociatePublicIpAddress = t.SubnetId, t.Groups, t.AssociatePublicIpAddress
			primary.InterfaceType, primary.Ipv6AddressCount = t.InterfaceType, t.Ipv6AddressCount
		}
	}
	if l.Subnet != "" {
		primary.SubnetId = &l.Subnet
	}
	if len(l.SecurityGroups) > 0 {
		primary.Groups = l.SecurityGroups
	}
	if l.Spec.PublicIP != nil {
		primary.AssociatePublicIpAddress = l.Spec.PublicIP
	}
	in.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{primary}
}

func toMapping(device string, d fleet.Disk) types.BlockDeviceMapping {
	return types.BlockDeviceMapping{DeviceName: &device, Ebs: &types.EbsBlockDevice{
		DeleteOnTermination: aws.Bool(!d.Keep),
		VolumeType:          types.VolumeType(d.Type),
		VolumeSize:          optional(d.SizeGiB),
		Iops:                optional(d.IOPS),
		Throughput:          optional(d.Throughput),
		Encrypted:           optional(d.Encrypted),
		KmsKeyId:            optional(d.KMSKey),
		SnapshotId:          optional(d.Snapshot),
	}}
}

func toTags(tags fleet.Tags) []types.Tag {
	var out []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		out = append(out, types.Tag{Key: aws.String(key), Value: aws.String(tags[key])})
	}
	return out
}
