package awsapi

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// specReading is an import's reading of what some instances were launched with.
type specReading struct {
	*Session
	specs     map[string]*fleet.Spec // by instance ID
	burstable []string
}

// Specs reads what the instances were launched with, less their disks. It skips, and reports, what it is denied.
func (s *Session) Specs(ctx context.Context, ids []string) (specs map[string]fleet.Spec, skipped []error, err error) {
	r := &specReading{Session: s, specs: map[string]*fleet.Spec{}}
	for chunk := range slices.Chunk(ids, valuesPerFilter) {
		if err := s.eachInstance(ctx, types.Filter{Name: aws.String("instance-id"), Values: chunk}, r.add); err != nil {
			return nil, nil, err
		}
	}
	for _, part := range []struct {
		name string
		read func(context.Context) error
	}{{"user_data", r.readUserData}, {"credit_specification", r.readCredits}} {
		if err := part.read(ctx); errors.Is(err, fleet.ErrDenied) {
			skipped = append(skipped, fmt.Errorf("the import left out %s: %w", part.name, err))
		} else if err != nil {
			return nil, nil, err
		}
	}
	specs = map[string]fleet.Spec{}
	for id, spec := range r.specs {
		specs[id] = *spec
	}
	return specs, skipped, nil
}

func (r *specReading) add(in *types.Instance, account *string) {
	i := fromInstance(in, account)
	spec := &fleet.Spec{
		AMI: i.AMI, KeyName: aws.ToString(in.KeyName), Zone: i.Zone, Partition: i.Partition, EBSOptimized: in.EbsOptimized,
		Template: fleet.Template{ID: i.Tags["aws:ec2launchtemplate:id"], Version: i.Tags["aws:ec2launchtemplate:version"]},
	}
	if in.IamInstanceProfile != nil {
		spec.InstanceProfile = path.Base(aws.ToString(in.IamInstanceProfile.Arn))
	}
	if in.Monitoring != nil {
		spec.Monitoring = new(in.Monitoring.State == types.MonitoringStateEnabled || in.Monitoring.State == types.MonitoringStatePending)
	}
	if in.Placement != nil {
		spec.PlacementGroup, spec.Tenancy = aws.ToString(in.Placement.GroupName), string(in.Placement.Tenancy)
	}
	if m := in.MetadataOptions; m != nil {
		spec.Metadata = fleet.Metadata{
			Endpoint: string(m.HttpEndpoint), IPv6: string(m.HttpProtocolIpv6), Tokens: string(m.HttpTokens),
			Tags: string(m.InstanceMetadataTags), HopLimit: aws.ToInt32(m.HttpPutResponseHopLimit),
		}
	}
	// An Elastic IP hides whether the launch asked for an address.
	elastic := slices.ContainsFunc(in.NetworkInterfaces, func(nic types.InstanceNetworkInterface) bool {
		return nic.Association != nil && aws.ToString(nic.Association.IpOwnerId) == i.Account
	})
	if i.State == fleet.Running && i.Interface == "" && !elastic {
		spec.PublicIP = new(i.PublicIP != "")
	}
	if i.Spot {
		spec.Spot = &fleet.Spot{}
	}
	if fleet.Burstable(i.Type) {
		r.burstable = append(r.burstable, i.ID)
	}
	r.specs[i.ID] = spec
}

func (r *specReading) readUserData(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.specs)) {
		out, err := send(ctx, r.Session, r.callTo("DescribeInstanceAttribute"), r.ec2.DescribeInstanceAttribute,
			&ec2.DescribeInstanceAttributeInput{InstanceId: &id, Attribute: types.InstanceAttributeNameUserData})
		if err == nil && out.UserData != nil {
			r.specs[id].UserData, err = base64.StdEncoding.DecodeString(aws.ToString(out.UserData.Value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *specReading) readCredits(ctx context.Context) error {
	for chunk := range slices.Chunk(r.burstable, instancesPerPage) {
		out, err := send(ctx, r.Session, r.callTo("DescribeInstanceCreditSpecifications"), r.ec2.DescribeInstanceCreditSpecifications,
			&ec2.DescribeInstanceCreditSpecificationsInput{InstanceIds: chunk})
		if err != nil {
			return err
		}
		for _, credits := range out.InstanceCreditSpecifications {
			r.specs[aws.ToString(credits.InstanceId)].CPUCredits = aws.ToString(credits.CpuCredits)
		}
	}
	return nil
}
