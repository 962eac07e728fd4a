package awsapi

import (
	"cmp"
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
	in := toRequest(spec, l.Type)
	in.TagSpecifications = []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: toTags(l.Tags)}}
	if len(l.VolumeTags) > 0 {
		in.TagSpecifications = append(in.TagSpecifications, types.TagSpecification{ResourceType: types.ResourceTypeVolume, Tags: toTags(l.VolumeTags)})
	}
	if b.rootDevice != "" {
		in.BlockDeviceMappings = append(in.BlockDeviceMappings, toMapping(b.rootDevice, spec.Root, spec))
	}
	for _, disk := range spec.Disks {
		in.BlockDeviceMappings = append(in.BlockDeviceMappings, toMapping(disk.Device, disk, spec))
	}
	b.setNetwork(in, l)
	return in
}

// setNetwork puts subnet and groups where EC2 wants them: inside the primary interface if
// the request or its template has one, and otherwise beside it.
func (b launchBase) setNetwork(in *ec2.RunInstancesInput, l fleet.Launch) {
	spec := l.Spec
	switch plain := spec.PublicIP == nil && spec.Interface == ""; {
	case plain && len(b.interfaces) == 0:
		in.SubnetId, in.SecurityGroupIds, in.Ipv6AddressCount, in.PrivateIpAddress = optional(l.Subnet), spec.SecurityGroups, spec.IPv6Addresses, optional(spec.PrivateIP)
		return
	case plain && spec.IPv6Addresses == nil && l.Subnet == "" && len(spec.SecurityGroups) == 0:
		return
	}
	// A request's interfaces replace the template's, so it has to repeat them all.
	in.NetworkInterfaces = slices.Clone(b.interfaces)
	if n := slices.IndexFunc(in.NetworkInterfaces, isPrimary); n >= 0 {
		in.NetworkInterfaces[0], in.NetworkInterfaces[n] = in.NetworkInterfaces[n], in.NetworkInterfaces[0]
	} else {
		in.NetworkInterfaces = slices.Insert(in.NetworkInterfaces, 0, types.InstanceNetworkInterfaceSpecification{Groups: b.groups})
	}
	primary := &in.NetworkInterfaces[0]
	if spec.Interface != "" {
		*primary = types.InstanceNetworkInterfaceSpecification{NetworkInterfaceId: &spec.Interface, DeviceIndex: aws.Int32(0)}
		return
	}
	primary.PrivateIpAddress = cmp.Or(optional(spec.PrivateIP), primary.PrivateIpAddress)
	primary.DeviceIndex, primary.DeleteOnTermination = aws.Int32(0), cmp.Or(primary.DeleteOnTermination, aws.Bool(true))
	if l.Subnet != "" {
		primary.SubnetId = &l.Subnet
	}
	if len(spec.SecurityGroups) > 0 {
		primary.Groups = spec.SecurityGroups
	}
	primary.AssociatePublicIpAddress = cmp.Or(spec.PublicIP, primary.AssociatePublicIpAddress)
	primary.Ipv6AddressCount = cmp.Or(spec.IPv6Addresses, primary.Ipv6AddressCount)
}

func isPrimary(nic types.InstanceNetworkInterfaceSpecification) bool {
	return aws.ToInt32(nic.DeviceIndex) == 0 && aws.ToInt32(nic.NetworkCardIndex) == 0
}

func toMapping(device string, d fleet.Disk, spec *fleet.Spec) types.BlockDeviceMapping {
	encrypted := optional(d.Encrypted)
	// AWS may refuse a false, which is needed only to override a template.
	if d.EncryptedSet && spec.Template != (fleet.Template{}) {
		encrypted = &d.Encrypted
	}
	return types.BlockDeviceMapping{DeviceName: &device, Ebs: &types.EbsBlockDevice{
		DeleteOnTermination: aws.Bool(!d.Keep),
		VolumeType:          types.VolumeType(d.Type),
		VolumeSize:          optional(d.SizeGiB),
		Iops:                optional(d.IOPS),
		Throughput:          optional(d.Throughput),
		Encrypted:           encrypted,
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

// VolumeTypes returns the types that the SDK knows.
func VolumeTypes() (names []string) {
	for _, name := range types.VolumeType("").Values() {
		names = append(names, string(name))
	}
	return names
}
