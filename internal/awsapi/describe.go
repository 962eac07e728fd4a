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
)

// The most IDs or names that one call may carry.
const (
	creditsPerCall  = 1000
	valuesPerFilter = 200
	statusesPerCall = 100
	typesPerCall    = 100
)

// Find returns the instances that EC2 knows. It uses a filter, since one unknown ID would fail a call by ID.
func (s *Session) Find(ctx context.Context, ids []string) (found []*fleet.Instance, err error) {
	for chunk := range slices.Chunk(fleet.Distinct(ids), valuesPerFilter) {
		instances, err := s.describe(ctx, filterBy("instance-id", chunk...))
		if err != nil {
			return nil, err
		}
		found = append(found, instances...)
	}
	return found, nil
}

func (s *Session) describe(ctx context.Context, filters []types.Filter) (instances []*fleet.Instance, _ error) {
	input := &ec2.DescribeInstancesInput{
		Filters:    filters,
		MaxResults: aws.Int32(itemsPerPage),
	}
	err := eachPage(ctx, s, "DescribeInstances", ec2.NewDescribeInstancesPaginator(s.ec2, input), func(page *ec2.DescribeInstancesOutput) {
		for _, reservation := range page.Reservations {
			for n := range reservation.Instances {
				instances = append(instances, fromInstance(&reservation.Instances[n], reservation.OwnerId))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return instances, nil
}

// Volumes returns the volumes that EC2 knows, by ID.
func (s *Session) Volumes(ctx context.Context, ids []string) (map[string]fleet.Volume, error) {
	volumes := map[string]fleet.Volume{}
	for chunk := range slices.Chunk(ids, valuesPerFilter) {
		err := s.eachVolume(ctx, filterBy("volume-id", chunk...), func(v *types.Volume) {
			volumes[aws.ToString(v.VolumeId)] = fromVolume(v)
		})
		if err != nil {
			return nil, err
		}
	}
	return volumes, nil
}

func (s *Session) eachVolume(ctx context.Context, filters []types.Filter, take func(*types.Volume)) error {
	input := &ec2.DescribeVolumesInput{
		Filters:    filters,
		MaxResults: aws.Int32(volumesPerPage),
	}
	return eachPage(ctx, s, "DescribeVolumes", ec2.NewDescribeVolumesPaginator(s.ec2, input), func(page *ec2.DescribeVolumesOutput) {
		for n := range page.Volumes {
			take(&page.Volumes[n])
		}
	})
}

// Credits returns the CPU credit option of the instances, by ID.
// One ID that EC2 does not know yet fails its whole call, and all the instances of that call are left out.
func (s *Session) Credits(ctx context.Context, ids []string) (map[string]string, error) {
	options := map[string]string{}
	for chunk := range slices.Chunk(ids, creditsPerCall) {
		pages := ec2.NewDescribeInstanceCreditSpecificationsPaginator(s.ec2, &ec2.DescribeInstanceCreditSpecificationsInput{InstanceIds: chunk})
		err := eachPage(ctx, s, "DescribeInstanceCreditSpecifications", pages, func(page *ec2.DescribeInstanceCreditSpecificationsOutput) {
			for _, credits := range page.InstanceCreditSpecifications {
				options[aws.ToString(credits.InstanceId)] = aws.ToString(credits.CpuCredits)
			}
		})
		if err != nil && !errors.Is(err, fleet.ErrNotVisible) {
			return nil, err
		}
	}
	return options, nil
}

// PassingChecks reports, by ID, whether both status checks of an instance pass.
func (s *Session) PassingChecks(ctx context.Context, ids []string) (map[string]bool, error) {
	passing := map[string]bool{}
	ok := func(check *types.InstanceStatusSummary) bool {
		return check != nil && check.Status == types.SummaryStatusOk
	}
	for chunk := range slices.Chunk(ids, statusesPerCall) {
		pages := ec2.NewDescribeInstanceStatusPaginator(s.ec2, &ec2.DescribeInstanceStatusInput{InstanceIds: chunk})
		err := eachPage(ctx, s, "DescribeInstanceStatus", pages, func(page *ec2.DescribeInstanceStatusOutput) {
			for _, status := range page.InstanceStatuses {
				passing[aws.ToString(status.InstanceId)] = ok(status.SystemStatus) && ok(status.InstanceStatus)
			}
		})
		// An instance that EC2 does not know is too new to have passed.
		if err != nil && !errors.Is(err, fleet.ErrNotVisible) {
			return nil, err
		}
	}
	return passing, nil
}

// Impaired returns every instance of the region that fails a status check. EC2 joins filters with "and", so that takes two listings.
func (s *Session) Impaired(ctx context.Context) (map[string]bool, error) {
	impaired := map[string]bool{}
	for _, check := range []string{"instance-status.status", "system-status.status"} {
		pages := ec2.NewDescribeInstanceStatusPaginator(s.ec2, &ec2.DescribeInstanceStatusInput{
			Filters:    filterBy(check, string(types.SummaryStatusImpaired)),
			MaxResults: aws.Int32(itemsPerPage),
		})
		err := eachPage(ctx, s, "DescribeInstanceStatus", pages, func(page *ec2.DescribeInstanceStatusOutput) {
			for _, status := range page.InstanceStatuses {
				impaired[aws.ToString(status.InstanceId)] = true
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return impaired, nil
}

// InstanceTypes describes the instance types, by name. A type that the region does not have fails the call.
func (s *Session) InstanceTypes(ctx context.Context, names []string) (map[string]fleet.TypeInfo, error) {
	described := map[string]fleet.TypeInfo{}
	for chunk := range slices.Chunk(names, typesPerCall) {
		input := &ec2.DescribeInstanceTypesInput{}
		for _, name := range chunk {
			input.InstanceTypes = append(input.InstanceTypes, types.InstanceType(name))
		}
		err := eachPage(ctx, s, "DescribeInstanceTypes", ec2.NewDescribeInstanceTypesPaginator(s.ec2, input), func(page *ec2.DescribeInstanceTypesOutput) {
			for _, t := range page.InstanceTypes {
				architectures := cmp.Or(t.ProcessorInfo, &types.ProcessorInfo{}).SupportedArchitectures
				described[string(t.InstanceType)] = fleet.TypeInfo{
					InstanceStore: aws.ToBool(t.InstanceStorageSupported),
					Architectures: fleet.Map(architectures, func(a types.ArchitectureType) string { return string(a) }),
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return described, nil
}
