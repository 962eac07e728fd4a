package awsapi

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// attachedTogether is how long after the root volume the other volumes of a launch may be attached.
const attachedTogether = 5 * time.Second

func fromInstance(in *types.Instance, account *string) *fleet.Instance {
	i := &fleet.Instance{
		ID:          aws.ToString(in.InstanceId),
		State:       fleet.Pending,
		Launched:    aws.ToTime(in.LaunchTime),
		LaunchIndex: int(aws.ToInt32(in.AmiLaunchIndex)),
		Token:       aws.ToString(in.ClientToken),
		Account:     aws.ToString(account),
		Type:        string(in.InstanceType),
		Spot:        in.InstanceLifecycle == types.InstanceLifecycleTypeSpot,
		Subnet:      aws.ToString(in.SubnetId),
		PrivateIP:   aws.ToString(in.PrivateIpAddress),
		PublicIP:    aws.ToString(in.PublicIpAddress),
		PrivateDNS:  aws.ToString(in.PrivateDnsName),
		PublicDNS:   aws.ToString(in.PublicDnsName),
		Tags:        fromTags(in.Tags),
		Volumes:     fromMappings(in),
	}
	if in.State != nil {
		i.State = fleet.State(in.State.Name)
	}
	if in.StateReason != nil {
		code := aws.ToString(in.StateReason.Code)
		message := aws.ToString(in.StateReason.Message) // may start with the code
		i.StateReason = code + ": " + strings.TrimPrefix(message, code+": ")
	}
	if in.Placement != nil {
		i.Zone = aws.ToString(in.Placement.AvailabilityZone)
	}
	primary := primaryInterface(in)
	if a := primary.Attachment; a != nil {
		i.Interface = fleet.Interface{
			ID:            aws.ToString(primary.NetworkInterfaceId),
			Attachment:    aws.ToString(a.AttachmentId),
			Keep:          !aws.ToBool(a.DeleteOnTermination),
			OneOfSeveral:  len(in.NetworkInterfaces) > 1,
			HasElasticIP:  primary.Association != nil && aws.ToString(primary.Association.IpOwnerId) == i.Account,
			IPv6Addresses: fleet.Map(primary.Ipv6Addresses, func(a types.InstanceIpv6Address) string { return aws.ToString(a.Ipv6Address) }),
		}
	}
	i.Observed = observedSpec(in, &primary, i)
	return i
}

// primaryInterface returns the first interface of the first network card, or an empty one.
func primaryInterface(in *types.Instance) (primary types.InstanceNetworkInterface) {
	for _, nic := range in.NetworkInterfaces {
		if a := nic.Attachment; a != nil && aws.ToInt32(a.DeviceIndex) == 0 && aws.ToInt32(a.NetworkCardIndex) == 0 {
			primary = nic
		}
	}
	return primary
}

// fromMappings returns the instance's EBS volumes, with the little that a listing of instances says of them.
func fromMappings(in *types.Instance) (volumes []*fleet.Volume) {
	var devices []string
	var attachTimes []time.Time
	for _, mapping := range in.BlockDeviceMappings {
		ebs := mapping.Ebs
		if ebs == nil {
			continue
		}
		device := aws.ToString(mapping.DeviceName)
		devices = append(devices, device)
		attachTimes = append(attachTimes, aws.ToTime(ebs.AttachTime))
		attaching := ebs.Status == types.AttachmentStatusAttaching
		detaching := ebs.Status == types.AttachmentStatusDetaching || ebs.Status == "busy"
		volumes = append(volumes, &fleet.Volume{
			ID:        aws.ToString(ebs.VolumeId),
			Mapping:   device,
			InTransit: attaching || detaching,
			Attaching: attaching,
			Disk:      fleet.Disk{Device: device, Keep: !aws.ToBool(ebs.DeleteOnTermination)},
		})
	}
	if len(volumes) > 0 && in.RootDeviceType != types.DeviceTypeInstanceStore {
		root := rootAmong(devices, aws.ToString(in.RootDeviceName))
		volumes[root].Device = fleet.RootDevice
		// The root volume's attach time stands in for the launch, since each start resets LaunchTime.
		for n, v := range volumes {
			v.Later = attachTimes[n].Sub(attachTimes[root]) > attachedTogether
		}
	}
	return volumes
}

// rootAmong returns the index of the root volume's device. Some images give a root device that matches
// no mapping, such as the partition /dev/sda1 for /dev/sda. The first mapping is then taken for the root.
func rootAmong(devices []string, rootDevice string) int {
	return max(slices.Index(devices, rootDevice), 0)
}

func fromTags(in []types.Tag) fleet.Tags {
	tags := make(fleet.Tags, len(in))
	for _, tag := range in {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

func fromVolume(v *types.Volume) fleet.Volume {
	d := fleet.Disk{
		Type:      string(v.VolumeType),
		SizeGiB:   aws.ToInt32(v.Size),
		Snapshot:  aws.ToString(v.SnapshotId),
		Encrypted: aws.ToBool(v.Encrypted),
		KMSKey:    aws.ToString(v.KmsKeyId),
	}
	if fleet.VolumeTakes(d.Type, "iops") {
		d.IOPS = aws.ToInt32(v.Iops)
	}
	if fleet.VolumeTakes(d.Type, "throughput") {
		d.Throughput = aws.ToInt32(v.Throughput)
	}
	return fleet.Volume{ID: aws.ToString(v.VolumeId), Disk: d, Tags: fromTags(v.Tags)}
}

// InstanceARN builds an instance's ARN, which no listing gives. The SDK does not export its table of partitions.
func InstanceARN(region string, i *fleet.Instance) string {
	partition := "aws"
	for prefix, name := range map[string]string{
		"cn-":      "aws-cn",
		"us-gov-":  "aws-us-gov",
		"us-iso-":  "aws-iso",
		"us-isob-": "aws-iso-b",
		"eu-isoe-": "aws-iso-e",
		"us-isof-": "aws-iso-f",
		"eusc-":    "aws-eusc",
	} {
		if strings.HasPrefix(region, prefix) {
			partition = name
		}
	}
	return arn.ARN{
		Partition: partition,
		Service:   "ec2",
		Region:    region,
		AccountID: i.Account,
		Resource:  "instance/" + i.ID,
	}.String()
}
