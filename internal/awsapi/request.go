package awsapi

import (
	"cmp"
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
		in.TagSpecifications = append(in.TagSpecifications, types.TagSpecification{
			ResourceType: types.ResourceTypeVolume,
			Tags:         toTags(l.VolumeTags),
		})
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

// setNetwork puts the subnet, groups and addresses where EC2 wants them: inside the primary interface
// if the request or its template describes any interface, and otherwise at the top of the request.
func (b launchBase) setNetwork(in *ec2.RunInstancesInput, l fleet.Launch) {
	spec := l.Spec
	// A request can say these two only inside an interface.
	needsInterface := spec.PublicIP != nil || spec.Interface != ""
	if !needsInterface && len(b.interfaces) == 0 {
		in.SubnetId = optional(l.Subnet)
		in.SecurityGroupIds = spec.SecurityGroups
		in.Ipv6AddressCount = spec.IPv6Addresses
		in.PrivateIpAddress = optional(spec.PrivateIP)
		return
	}
	overridesTemplate := spec.IPv6Addresses != nil || l.Subnet != "" || len(spec.SecurityGroups) > 0
	if !needsInterface && !overridesTemplate {
		return
	}

	// A request's interfaces replace the template's, so it has to repeat them all.
	in.NetworkInterfaces = b.interfacesPrimaryFirst()
	for n, nic := range in.NetworkInterfaces {
		if nic.NetworkInterfaceId == nil {
			in.NetworkInterfaces[n].SubnetId = cmp.Or(nic.SubnetId, optional(l.Subnet))
		}
	}
	primary := &in.NetworkInterfaces[0]
	if spec.Interface != "" {
		*primary = types.InstanceNetworkInterfaceSpecification{
			NetworkInterfaceId: &spec.Interface,
			DeviceIndex:        aws.Int32(0),
		}
		return
	}
	primary.DeviceIndex = aws.Int32(0)
	primary.DeleteOnTermination = cmp.Or(primary.DeleteOnTermination, aws.Bool(true))
	primary.PrivateIpAddress = cmp.Or(optional(spec.PrivateIP), primary.PrivateIpAddress)
	primary.SubnetId = cmp.Or(optional(l.Subnet), primary.SubnetId)
	if len(spec.SecurityGroups) > 0 {
		primary.Groups = spec.SecurityGroups
	}
	primary.AssociatePublicIpAddress = cmp.Or(spec.PublicIP, primary.AssociatePublicIpAddress)
	primary.Ipv6AddressCount = cmp.Or(spec.IPv6Addresses, primary.Ipv6AddressCount)
}

// interfacesPrimaryFirst returns a copy of the template's interfaces. It adds a primary one if there is none.
func (b launchBase) interfacesPrimaryFirst() []types.InstanceNetworkInterfaceSpecification {
	nics := slices.Clone(b.interfaces)
	n := slices.IndexFunc(nics, isPrimary)
	if n < 0 {
		return slices.Insert(nics, 0, types.InstanceNetworkInterfaceSpecification{Groups: b.groupIDs})
	}
	nics[0], nics[n] = nics[n], nics[0]
	return nics
}

func isPrimary(nic types.InstanceNetworkInterfaceSpecification) bool {
	return aws.ToInt32(nic.DeviceIndex) == 0 && aws.ToInt32(nic.NetworkCardIndex) == 0
}

func toMapping(device string, d fleet.Disk, spec *fleet.Spec) types.BlockDeviceMapping {
	encrypted := optional(d.Encrypted)
	// AWS may refuse an explicit encrypted = false, so it is sent only where it has to override a template.
	if d.EncryptedSet && spec.Template != (fleet.Template{}) {
		encrypted = &d.Encrypted
	}
	return types.BlockDeviceMapping{
		DeviceName: &device,
		Ebs: &types.EbsBlockDevice{
			DeleteOnTermination: aws.Bool(!d.Keep),
			VolumeType:          types.VolumeType(d.Type),
			VolumeSize:          optional(d.SizeGiB),
			Iops:                optional(d.IOPS),
			Throughput:          optional(d.Throughput),
			Encrypted:           encrypted,
			KmsKeyId:            optional(d.KMSKey),
			SnapshotId:          optional(d.Snapshot),
		},
	}
}

func toTags(tags fleet.Tags) []types.Tag {
	var out []types.Tag
	for _, key := range tags.Keys() {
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
