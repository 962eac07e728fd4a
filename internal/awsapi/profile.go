package awsapi

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// profileWriter chooses the API by the association that the instance has. send is nil if nothing is left to do, or after an error.
func (s *Session) profileWriter(ctx context.Context, w fleet.Write) (api string, send sender, err error) {
	id, wanted := w.Resources[0], toProfile(w.Spec.InstanceProfile)
	association, name, err := s.association(ctx, id)
	switch {
	case err != nil || name == fleet.ProfileName(w.Spec.InstanceProfile):
		return "", nil, err
	case association == nil:
		api, send = "AssociateIamInstanceProfile", func(ctx context.Context, _ []string) (any, error) {
			return s.ec2.AssociateIamInstanceProfile(ctx, &ec2.AssociateIamInstanceProfileInput{InstanceId: &id, IamInstanceProfile: wanted})
		}
	case wanted == nil:
		api, send = "DisassociateIamInstanceProfile", func(ctx context.Context, _ []string) (any, error) {
			return s.ec2.DisassociateIamInstanceProfile(ctx, &ec2.DisassociateIamInstanceProfileInput{AssociationId: association})
		}
	default:
		api, send = "ReplaceIamInstanceProfileAssociation", func(ctx context.Context, _ []string) (any, error) {
			return s.ec2.ReplaceIamInstanceProfileAssociation(ctx, &ec2.ReplaceIamInstanceProfileAssociationInput{AssociationId: association, IamInstanceProfile: wanted})
		}
	}
	return api, send, nil
}

// association returns the ID and the name of the profile that the instance has or is getting, if any.
func (s *Session) association(ctx context.Context, instance string) (id *string, name string, err error) {
	pages := ec2.NewDescribeIamInstanceProfileAssociationsPaginator(s.ec2, &ec2.DescribeIamInstanceProfileAssociationsInput{
		Filters: []types.Filter{{Name: aws.String("instance-id"), Values: []string{instance}}}, MaxResults: aws.Int32(itemsPerPage),
	})
	err = eachPage(ctx, s, "DescribeIamInstanceProfileAssociations", pages, func(page *ec2.DescribeIamInstanceProfileAssociationsOutput) {
		for _, a := range page.IamInstanceProfileAssociations {
			if !strings.HasPrefix(string(a.State), "disassociat") && a.IamInstanceProfile != nil {
				id = a.AssociationId
				name = fleet.ProfileName(aws.ToString(a.IamInstanceProfile.Arn))
			}
		}
	})
	return id, name, err
}
