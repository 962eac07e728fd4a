package awsapi

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// This file translates a spec into a launch request, and a listed instance back into a spec.
// The request's network and disks are in request.go.

func toRequest(spec *fleet.Spec, instanceType string) *ec2.RunInstancesInput {
	in := &ec2.RunInstancesInput{
		MinCount:           aws.Int32(1),
		ImageId:            optional(spec.AMI),
		InstanceType:       types.InstanceType(instanceType),
		KeyName:            optional(spec.KeyName),
		IamInstanceProfile: toProfile(spec.InstanceProfile),
		UserData:           optional(base64.StdEncoding.EncodeToString(spec.GuestUserData())),
		EbsOptimized:       spec.EBSOptimized,

		DisableApiTermination:             spec.TerminationProtection,
		DisableApiStop:                    spec.StopProtection,
		InstanceInitiatedShutdownBehavior: types.ShutdownBehavior(spec.ShutdownBehavior),
	}
	mayBeBurstable := instanceType == "" || fleet.Burstable(instanceType) // "" leaves the type to the template
	if spec.CPUCredits != "" && mayBeBurstable {
		in.CreditSpecification = &types.CreditSpecificationRequest{CpuCredits: &spec.CPUCredits}
	}
	if spec.Monitoring != nil {
		in.Monitoring = &types.RunInstancesMonitoringEnabled{Enabled: spec.Monitoring}
	}
	in.Placement = optional(types.Placement{
		AvailabilityZone: optional(spec.Zone),
		GroupName:        optional(spec.PlacementGroup),
		Tenancy:          types.Tenancy(spec.Tenancy),
		PartitionNumber:  optional(spec.Partition),
	})
	if t := spec.Template; t != (fleet.Template{}) {
		in.LaunchTemplate = &types.LaunchTemplateSpecification{
			LaunchTemplateId:   optional(t.ID),
			LaunchTemplateName: optional(t.Name),
			Version:            optional(t.Version),
		}
	}
	if m := spec.Metadata.Sent(); m != (fleet.Metadata{}) {
		in.MetadataOptions = &types.InstanceMetadataOptionsRequest{
			HttpEndpoint:            types.InstanceMetadataEndpointState(m.Endpoint),
			HttpProtocolIpv6:        types.InstanceMetadataProtocolState(m.IPv6),
			HttpTokens:              types.HttpTokensState(m.Tokens),
			InstanceMetadataTags:    types.InstanceMetadataTagsState(m.Tags),
			HttpPutResponseHopLimit: optional(m.HopLimit),
		}
	}
	if c := spec.CPU; c != (fleet.CPU{}) {
		in.CpuOptions = &types.CpuOptionsRequest{
			CoreCount:      optional(c.Cores),
			ThreadsPerCore: optional(c.Threads),
			AmdSevSnp:      types.AmdSevSnpSpecification(c.SEVSNP),
		}
	}
	if r := spec.Reservation; r != (fleet.Reservation{}) {
		in.CapacityReservationSpecification = &types.CapacityReservationSpecification{
			CapacityReservationPreference: types.CapacityReservationPreference(r.Preference),
			CapacityReservationTarget: optional(types.CapacityReservationTarget{
				CapacityReservationId:               optional(r.ID),
				CapacityReservationResourceGroupArn: optional(r.Group),
			}),
		}
	}
	if spec.Spot != nil {
		in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				MaxPrice:                     optional(spec.Spot.MaxPrice),
				SpotInstanceType:             types.SpotInstanceTypeOneTime,
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
			},
		}
	}
	return in
}

func toProfile(nameOrARN string) *types.IamInstanceProfileSpecification {
	switch {
	case nameOrARN == "":
		return nil
	case strings.HasPrefix(nameOrARN, "arn:"):
		return &types.IamInstanceProfileSpecification{Arn: &nameOrARN}
	}
	return &types.IamInstanceProfileSpecification{Name: &nameOrARN}
}

// observedSpec returns the settings that a listing shows of an instance.
// i holds what fromInstance has translated already. primary may be empty.
func observedSpec(in *types.Instance, primary *types.InstanceNetworkInterface, i *fleet.Instance) fleet.Spec {
	spec := fleet.Spec{
		AMI:          aws.ToString(in.ImageId),
		KeyName:      aws.ToString(in.KeyName),
		Zone:         i.Zone,
		EBSOptimized: in.EbsOptimized,
		Template:     fleet.Template{ID: i.Tags["aws:ec2launchtemplate:id"], Version: i.Tags["aws:ec2launchtemplate:version"]},
	}
	if in.IamInstanceProfile != nil {
		spec.InstanceProfile = fleet.ProfileName(aws.ToString(in.IamInstanceProfile.Arn))
	}
	if in.Monitoring != nil {
		spec.Monitoring = new(in.Monitoring.State == types.MonitoringStateEnabled || in.Monitoring.State == types.MonitoringStatePending)
	}
	if p := in.Placement; p != nil {
		spec.PlacementGroup = aws.ToString(p.GroupName)
		spec.Tenancy = string(p.Tenancy)
		spec.Partition = aws.ToInt32(p.PartitionNumber)
	}
	if m := in.MetadataOptions; m != nil {
		spec.Metadata = fleet.Metadata{
			Endpoint: string(m.HttpEndpoint),
			IPv6:     string(m.HttpProtocolIpv6),
			Tokens:   string(m.HttpTokens),
			Tags:     string(m.InstanceMetadataTags),
			HopLimit: aws.ToInt32(m.HttpPutResponseHopLimit),
		}
	}
	if c := in.CpuOptions; c != nil {
		spec.CPU = fleet.CPU{Cores: aws.ToInt32(c.CoreCount), Threads: aws.ToInt32(c.ThreadsPerCore), SEVSNP: string(c.AmdSevSnp)}
	}
	if r := in.CapacityReservationSpecification; r != nil {
		target := cmp.Or(r.CapacityReservationTarget, &types.CapacityReservationTargetResponse{})
		spec.Reservation = fleet.Reservation{
			Preference: string(r.CapacityReservationPreference),
			ID:         aws.ToString(target.CapacityReservationId),
			Group:      aws.ToString(target.CapacityReservationResourceGroupArn),
		}
	}
	if primary.NetworkInterfaceId != nil {
		spec.IPv6Addresses = new(int32(len(primary.Ipv6Addresses)))
	}
	severalInterfaces := len(in.NetworkInterfaces) > 1
	// Only here does the public address tell whether the launch asked for one. A stopped instance
	// has lost it, one with several interfaces may have, and an Elastic IP takes its place.
	if i.State == fleet.Running && !severalInterfaces && !i.Interface.HasElasticIP {
		spec.PublicIP = new(i.PublicIP != "")
	}
	if i.Spot {
		spec.Spot = &fleet.Spot{}
	}
	groups := in.SecurityGroups
	sourceDestCheck := in.SourceDestCheck
	if severalInterfaces {
		groups = primary.Groups
		sourceDestCheck = primary.SourceDestCheck
	}
	spec.SourceDestCheck = cmp.Or(sourceDestCheck, new(true))
	spec.SecurityGroups = fleet.Map(groups, func(g types.GroupIdentifier) string { return aws.ToString(g.GroupId) })
	slices.Sort(spec.SecurityGroups)
	return spec
}
