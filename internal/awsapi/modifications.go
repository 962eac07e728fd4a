package awsapi

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Modifications returns the latest modification of each volume, by ID.
// It uses a filter, since a volume that was never modified would fail a call by ID.
func (s *Session) Modifications(ctx context.Context, ids []string) (map[string]fleet.Modification, error) {
	byVolume := map[string]fleet.Modification{}
	for chunk := range slices.Chunk(ids, valuesPerFilter) {
		pages := ec2.NewDescribeVolumesModificationsPaginator(s.ec2, &ec2.DescribeVolumesModificationsInput{
			Filters:    filterBy("volume-id", chunk...),
			MaxResults: aws.Int32(volumesPerPage),
		})
		err := eachPage(ctx, s, "DescribeVolumesModifications", pages, func(page *ec2.DescribeVolumesModificationsOutput) {
			for _, m := range page.VolumesModifications {
				byVolume[aws.ToString(m.VolumeId)] = fromModification(m)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return byVolume, nil
}

func fromModification(m types.VolumeModification) fleet.Modification {
	return fleet.Modification{
		State:   fleet.ModificationState(m.ModificationState),
		Message: aws.ToString(m.StatusMessage),
		Target: fleet.Disk{
			SizeGiB:    aws.ToInt32(m.TargetSize),
			Type:       string(m.TargetVolumeType),
			IOPS:       aws.ToInt32(m.TargetIops),
			Throughput: aws.ToInt32(m.TargetThroughput),
		},
	}
}

// isUnderWay reports whether EC2 has the modification already, from a call whose reply was lost or from an earlier run.
func (s *Session) isUnderWay(ctx context.Context, volume string, wanted fleet.Disk) bool {
	listed, _ := s.Modifications(ctx, []string{volume}) // if this fails, the caller reports the error that it already has
	m, found := listed[volume]
	return found && m.State != fleet.ModificationFailed && m.Gives(wanted)
}
