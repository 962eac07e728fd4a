package awsapi

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Places says where EC2 has the subnets, interfaces and volumes with these IDs, and the interfaces with these addresses.
// It leaves out those that EC2 does not know.
func (s *Session) Places(ctx context.Context, names []string) (places []fleet.Place, err error) {
	byFilter := map[string][]string{}
	for _, name := range fleet.Distinct(names) {
		filter := filterFor(name)
		byFilter[filter] = append(byFilter[filter], name)
	}
	for _, filter := range slices.Sorted(maps.Keys(byFilter)) {
		find := s.interfacePlaces
		switch filter {
		case "subnet-id":
			find = s.subnetPlaces
		case "volume-id":
			find = s.volumePlaces
		}
		for chunk := range slices.Chunk(byFilter[filter], valuesPerFilter) {
			found, err := find(ctx, filterBy(filter, chunk...))
			if err != nil {
				return nil, err
			}
			places = append(places, found...)
		}
	}
	return places, nil
}

// filterFor names the filter that finds an ID or an IP address.
func filterFor(name string) string {
	prefix, _, _ := strings.Cut(name, "-")
	switch prefix {
	case "subnet":
		return "subnet-id"
	case "eni":
		return "network-interface-id"
	case "vol":
		return "volume-id"
	}
	return "addresses.private-ip-address"
}

func (s *Session) subnetPlaces(ctx context.Context, filters []types.Filter) (places []fleet.Place, err error) {
	input := &ec2.DescribeSubnetsInput{
		Filters:    filters,
		MaxResults: aws.Int32(itemsPerPage),
	}
	err = eachPage(ctx, s, "DescribeSubnets", ec2.NewDescribeSubnetsPaginator(s.ec2, input), func(page *ec2.DescribeSubnetsOutput) {
		for _, subnet := range page.Subnets {
			addresses, _ := netip.ParsePrefix(aws.ToString(subnet.CidrBlock)) // an IPv6-only subnet has none
			places = append(places, fleet.Place{
				ID:    aws.ToString(subnet.SubnetId),
				Zone:  aws.ToString(subnet.AvailabilityZone),
				Range: addresses,
			})
		}
	})
	return places, err
}

func (s *Session) interfacePlaces(ctx context.Context, filters []types.Filter) (places []fleet.Place, err error) {
	input := &ec2.DescribeNetworkInterfacesInput{
		Filters:    filters,
		MaxResults: aws.Int32(itemsPerPage),
	}
	err = eachPage(ctx, s, "DescribeNetworkInterfaces", ec2.NewDescribeNetworkInterfacesPaginator(s.ec2, input), func(page *ec2.DescribeNetworkInterfacesOutput) {
		places = append(places, fleet.Map(page.NetworkInterfaces, placeOfInterface)...)
	})
	return places, err
}

func placeOfInterface(nic types.NetworkInterface) fleet.Place {
	place := fleet.Place{
		ID:     aws.ToString(nic.NetworkInterfaceId),
		Zone:   aws.ToString(nic.AvailabilityZone),
		Subnet: aws.ToString(nic.SubnetId),
	}
	for _, address := range nic.PrivateIpAddresses {
		place.Addresses = append(place.Addresses, aws.ToString(address.PrivateIpAddress))
	}
	if nic.Attachment != nil {
		place.Holder = cmp.Or(aws.ToString(nic.Attachment.InstanceId), "an AWS service")
	}
	return place
}

func (s *Session) volumePlaces(ctx context.Context, filters []types.Filter) (places []fleet.Place, err error) {
	err = s.eachVolume(ctx, filters, func(v *types.Volume) {
		place := fleet.Place{
			ID:          aws.ToString(v.VolumeId),
			Zone:        aws.ToString(v.AvailabilityZone),
			MultiAttach: aws.ToBool(v.MultiAttachEnabled),
		}
		for _, a := range v.Attachments {
			place.Holder = aws.ToString(a.InstanceId)
		}
		places = append(places, place)
	})
	return places, err
}
