package awsapi

import (
	"cmp"
	"context"
	"errors"
	"slices"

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
	statusesPerCall  = 100
	typesPerCall     = 100
)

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

func (s *Session) describe(ctx context.Context, filter types.Filter) (instances []*fleet.Instance, _ error) {
	pages := ec2.NewDescribeInstancesPaginator(s.ec2, &ec2.DescribeInstancesInput{
		Filters: []types.Filter{filter}, MaxResults: aws.Int32(instancesPerPage),
	})
	for pages.HasMorePages() {
		page, err := nextPage(ctx, s, "DescribeInstances", pages.NextPage)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for n := range reservation.Instances {
				instances = append(instances, fromInstance(&reservation.Instances[n], reservation.OwnerId))
			}
		}
	}
	return instances, nil
}

// Volumes returns those that EC2 knows, by ID.
func (s *Session) Volumes(ctx context.Context, ids []string) (map[string]fleet.Volume, error) {
	volumes := map[string]fleet.Volume{}
	for chunk := range slices.Chunk(ids, valuesPerFilter) {
		pages := ec2.NewDescribeVolumesPaginator(s.ec2, &ec2.DescribeVolumesInput{
			Filters: []types.Filter{{Name: aws.String("volume-id"), Values: chunk}}, MaxResults: aws.Int32(volumesPerPage),
		})
		for pages.HasMorePages() {
			page, err := nextPage(ctx, s, "DescribeVolumes", pages.NextPage)
			if err != nil {
				return nil, err
			}
			for _, v := range page.Volumes {
				volumes[aws.ToString(v.VolumeId)] = fromVolume(&v)
			}
		}
	}
	return volumes, nil
}

// Credits returns the CPU credit option of the instances, by ID. It leaves out those beside one that EC2 does not know yet.
func (s *Session) Credits(ctx context.Context, ids []string) (map[string]string, error) {
	options := map[string]string{}
	for chunk := range slices.Chunk(ids, instancesPerPage) {
		out, err := send(ctx, s, s.callTo("DescribeInstanceCreditSpecifications"), s.ec2.DescribeInstanceCreditSpecifications,
			&ec2.DescribeInstanceCreditSpecificationsInput{InstanceIds: chunk})
		if errors.Is(err, fleet.ErrNotVisible) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, credits := range out.InstanceCreditSpecifications {
			options[aws.ToString(credits.InstanceId)] = aws.ToString(credits.CpuCredits)
		}
	}
	return options, nil
}

// PassingChecks returns the instances whose status checks pass.
func (s *Session) PassingChecks(ctx context.Context, ids []string) (map[string]bool, error) {
	passing := map[string]bool{}
	ok := func(check *types.InstanceStatusSummary) bool {
		return check != nil && check.Status == types.SummaryStatusOk
	}
	for chunk := range slices.Chunk(ids, statusesPerCall) {
		out, err := send(ctx, s, s.callTo("DescribeInstanceStatus"), s.ec2.DescribeInstanceStatus, &ec2.DescribeInstanceStatusInput{InstanceIds: chunk})
		if errors.Is(err, fleet.ErrNotVisible) {
			continue // too new to have passed
		}
		if err != nil {
			return nil, err
		}
		for _, status := range out.InstanceStatuses {
			passing[aws.ToString(status.InstanceId)] = ok(status.SystemStatus) && ok(status.InstanceStatus)
		}
	}
	return passing, nil
}

// InstanceTypes describes them by name. One that the region does not have fails the call.
func (s *Session) InstanceTypes(ctx context.Context, names []string) (map[string]fleet.TypeInfo, error) {
	described := map[string]fleet.TypeInfo{}
	for chunk := range slices.Chunk(names, typesPerCall) {
		input := &ec2.DescribeInstanceTypesInput{}
		for _, name := range chunk {
			input.InstanceTypes = append(input.InstanceTypes, types.InstanceType(name))
		}
		out, err := send(ctx, s, s.callTo("DescribeInstanceTypes"), s.ec2.DescribeInstanceTypes, input)
		if err != nil {
			return nil, err
		}
		for _, t := range out.InstanceTypes {
			architectures := cmp.Or(t.ProcessorInfo, &types.ProcessorInfo{}).SupportedArchitectures
			described[string(t.InstanceType)] = fleet.TypeInfo{
				InstanceStore: aws.ToBool(t.InstanceStorageSupported),
				Architectures: fleet.Each(architectures, func(a types.ArchitectureType) string { return string(a) }),
			}
		}
	}
	return described, nil
}

// nextPage relies on a paginator staying where it is when a page fails.
func nextPage[Page any](ctx context.Context, s *Session, api string, next func(context.Context, ...func(*ec2.Options)) (Page, error)) (Page, error) {
	return do(ctx, s, s.callTo(api), func(ctx context.Context, _ retry.Attempt) (Page, error) { return next(ctx) })
}
