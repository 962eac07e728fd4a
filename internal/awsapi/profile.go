package awsapi

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// profileWriter chooses among EC2's three calls for an instance profile, by the association that the instance has.
// The sender is nil if the instance has the wanted profile already, or after an error.
func (s *Session) profileWriter(ctx context.Context, w fleet.Write) (api string, _ sender, _ error) {
	id := w.Resources[0]
	wanted := toProfile(w.Spec.InstanceProfile)
	association, current, err := s.association(ctx, id)
	switch {
	case err != nil:
		return "", nil, err
	case current == fleet.ProfileName(w.Spec.InstanceProfile):
		return "", nil, nil
	case association == nil:
		return "AssociateIamInstanceProfile", func(ctx context.Context, _ []string) (any, error) {
			return s.ec2.AssociateIamInstanceProfile(ctx, &ec2.AssociateIamInstanceProfileInput{
				InstanceId:         &id,
				IamInstanceProfile: wanted,
			})
		}, nil
	case wanted == nil:
		return "DisassociateIamInstanceProfile", func(ctx context.Context, _ []string) (any, error) {
			return s.ec2.DisassociateIamInstanceProfile(ctx, &ec2.DisassociateIamInstanceProfileInput{AssociationId: association})
		}, nil
	}
	return "ReplaceIamInstanceProfileAssociation", func(ctx context.Context, _ []string) (any, error) {
		return s.ec2.ReplaceIamInstanceProfileAssociation(ctx, &ec2.ReplaceIamInstanceProfileAssociationInput{
			AssociationId:      association,
			IamInstanceProfile: wanted,
		})
	}, nil
}

// association returns the name of the profile that the instance has or is getting, if any, and the ID of that association.
func (s *Session) association(ctx context.Context, instance string) (id *string, name string, err error) {
	pages := ec2.NewDescribeIamInstanceProfileAssociationsPaginator(s.ec2, &ec2.DescribeIamInstanceProfileAssociationsInput{
		Filters:    filterBy("instance-id", instance),
		MaxResults: aws.Int32(itemsPerPage),
	})
	err = eachPage(ctx, s, "DescribeIamInstanceProfileAssociations", pages, func(page *ec2.DescribeIamInstanceProfileAssociationsOutput) {
		for _, a := range page.IamInstanceProfileAssociations {
			ended := a.State == types.IamInstanceProfileAssociationStateDisassociating || a.State == types.IamInstanceProfileAssociationStateDisassociated
			if !ended && a.IamInstanceProfile != nil {
				id = a.AssociationId
				name = fleet.ProfileName(aws.ToString(a.IamInstanceProfile.Arn))
			}
		}
	})
	return id, name, err
}
