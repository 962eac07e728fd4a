package awsapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

const (
	instancesPerPage = 1000
	volumesPerPage   = 500
	valuesPerFilter  = 200
)

// List returns every instance with the tag, or an error: never a part.
func (s *Session) List(ctx context.Context, tagKey, value string) ([]*fleet.Instance, error) {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`).Replace(value)
	return s.describe(ctx, types.Filter{Name: aws.String("tag:" + tagKey), Values: []string{literal}})
}

// Find returns the instances that EC2 knows. It uses a filter, since one unknown ID would fail a call by ID.
func (s *Session) Find(ctx context.Context, ids []string) (found []*fleet.Instance, err error) {
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), valuesPerFilter) {
		instances, err := s.describe(ctx, types.Filter{Name: aws.String("instance-id"), Values: chunk})
		if err != nil {
			return nil, err
		}
		found = append(found, instances...)
	}
	return found, nil
}

func (s *Session) describe(ctx context.Context, filter types.Filter) (instances []*fleet.Instance, err error) {
	pages := ec2.NewDescribeInstancesPaginator(s.ec2, &ec2.DescribeInstancesInput{
		Filters: []types.Filter{filter}, MaxResults: aws.Int32(instancesPerPage),
	})
	for pages.HasMorePages() {
		page, err := nextPage(ctx, s, "DescribeInstances", pages.NextPage)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				instances = append(instances, fromInstance(instance))
			}
		}
	}
	return instances, nil
}

// VolumeTags returns the tags of the volumes that EC2 knows.
func (s *Session) VolumeTags(ctx context.Context, ids []string) (map[string]fleet.Tags, error) {
	tags := map[string]fleet.Tags{}
	for chunk := range slices.Chunk(ids, valuesPerFilter) {
		pages := ec2.NewDescribeVolumesPaginator(s.ec2, &ec2.DescribeVolumesInput{
			Filters: []types.Filter{{Name: aws.String("volume-id"), Values: chunk}}, MaxResults: aws.Int32(volumesPerPage),
		})
		for pages.HasMorePages() {
			page, err := nextPage(ctx, s, "DescribeVolumes", pages.NextPage)
			if err != nil {
				return nil, err
			}
			for _, volume := range page.Volumes {
				tags[aws.ToString(volume.VolumeId)] = fromTags(volume.Tags)
			}
		}
	}
	return tags, nil
}

// nextPage relies on a paginator staying where it is when a page fails.
func nextPage[Page any](ctx context.Context, s *Session, api string, next func(context.Context, ...func(*ec2.Options)) (Page, error)) (Page, error) {
	return do(ctx, s, s.callTo(api), func(ctx context.Context, _ retry.Attempt) (Page, error) { return next(ctx) })
}

func fromInstance(in types.Instance) *fleet.Instance {
	tags := fromTags(in.Tags)
	i := &fleet.Instance{
		ID:          aws.ToString(in.InstanceId),
		State:       fleet.Pending,
		Launched:    aws.ToTime(in.LaunchTime),
		LaunchIndex: int(aws.ToInt32(in.AmiLaunchIndex)),
		Token:       aws.ToString(in.ClientToken),
		AMI:         aws.ToString(in.ImageId),
		Type:        string(in.InstanceType),
		Subnet:      aws.ToString(in.SubnetId),
		PrivateIP:   aws.ToString(in.PrivateIpAddress),
		PublicIP:    aws.ToString(in.PublicIpAddress),
		Tags:        tags,
	}
	if in.State != nil {
		i.State = fleet.State(in.State.Name)
	}
	if in.StateReason != nil {
		code, message := aws.ToString(in.StateReason.Code), aws.ToString(in.StateReason.Message)
		i.StateReason = code + ": " + strings.TrimPrefix(message, code+": ")
	}
	groups := in.SecurityGroups
	for _, nic := range in.NetworkInterfaces {
		if len(in.NetworkInterfaces) > 1 && nic.Attachment != nil &&
			cmp.Or(aws.ToInt32(nic.Attachment.DeviceIndex), aws.ToInt32(nic.Attachment.NetworkCardIndex)) == 0 {
			i.Interface, groups = aws.ToString(nic.NetworkInterfaceId), nic.Groups
		}
	}
	for _, group := range groups {
		i.Groups = append(i.Groups, aws.ToString(group.GroupId))
	}
	slices.Sort(i.Groups)
	for _, mapping := range in.BlockDeviceMappings {
		if mapping.Ebs == nil {
			continue
		}
		device := aws.ToString(mapping.DeviceName)
		if device == aws.ToString(in.RootDeviceName) {
			device = fleet.RootDevice
		}
		i.Volumes = append(i.Volumes, &fleet.Volume{
			ID: aws.ToString(mapping.Ebs.VolumeId), Device: device, Keep: !aws.ToBool(mapping.Ebs.DeleteOnTermination),
		})
	}
	return i
}

func fromTags(in []types.Tag) fleet.Tags {
	tags := make(fleet.Tags, len(in))
	for _, tag := range in {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}
