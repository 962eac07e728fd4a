package awsapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// launchBase is what a launch request must know of its image and launch template.
type launchBase struct {
	ami        string // "" if only RunInstances can resolve it
	rootDevice string // "" if the request has no root mapping
	// The template's.
	interfaces                  []types.InstanceNetworkInterfaceSpecification
	groups                      []string
	devices                     []string
	namesGroups, tagsInterfaces bool
}

// baseKey is the part of a spec that its launchBase depends on.
type baseKey struct {
	ami      string
	template fleet.Template
	root     bool
}

func keyOf(spec *fleet.Spec) baseKey {
	return baseKey{spec.AMI, spec.Template, spec.Root != fleet.Disk{}}
}

func (s *Session) base(spec *fleet.Spec) launchBase {
	base, _ := s.bases.Load(keyOf(spec))
	return base.(launchBase)
}

// Prepare looks up what the spec refers to, once. Before the session's first launch it waits out initial_jitter.
func (s *Session) Prepare(ctx context.Context, spec *fleet.Spec) error {
	if _, known := s.bases.Load(keyOf(spec)); known {
		return nil
	}
	base, err := s.readTemplate(ctx, spec.Template)
	if err != nil {
		return fmt.Errorf("reading launch_template: %w", err)
	}
	switch base.ami = cmp.Or(spec.AMI, base.ami); {
	case spec.ImageIsAlias():
		base.ami = "" // the plan has refused a root volume that needs the image
	case spec.Root == fleet.Disk{}:
	case base.ami == "":
		return errors.New("root_block_device needs an image, and neither ami nor launch_template names one")
	default:
		if base.rootDevice, err = s.rootDevice(ctx, base.ami); err != nil {
			return fmt.Errorf("finding the root device of ami: %w", err)
		}
	}
	s.bases.Store(keyOf(spec), base)
	if s.staggered.Swap(true) {
		return nil
	}
	return s.Stagger(ctx)
}

// MappedDevices returns the devices that the spec's image and template give every instance, or an error if the image cannot be launched.
func (s *Session) MappedDevices(ctx context.Context, spec *fleet.Spec) ([]string, error) {
	base, err := s.readTemplate(ctx, spec.Template)
	if err != nil {
		return nil, fmt.Errorf("reading launch_template: %w", err)
	}
	ami := cmp.Or(spec.AMI, base.ami)
	if ami == "" || spec.ImageIsAlias() {
		return base.devices, nil
	}
	image, err := s.image(ctx, ami)
	if err != nil {
		return nil, err
	}
	return append(base.devices, volumeDevices(image)...), nil
}

// InterfaceConflict says what in a launch template rules out an existing primary interface, or "".
func (s *Session) InterfaceConflict(ctx context.Context, t fleet.Template) (string, error) {
	base, err := s.readTemplate(ctx, t)
	if err != nil {
		return "", fmt.Errorf("reading launch_template: %w", err)
	}
	makesAnother := slices.ContainsFunc(base.interfaces, func(nic types.InstanceNetworkInterfaceSpecification) bool {
		return !isPrimary(nic) && nic.NetworkInterfaceId == nil
	})
	switch {
	case len(base.groups) > 0 || base.namesGroups:
		return "has security groups outside its interfaces", nil
	case base.tagsInterfaces && !makesAnother:
		return "tags network interfaces", nil
	}
	return "", nil
}

// rootDevice returns the name of the root volume's mapping in an image that can be launched.
func (s *Session) rootDevice(ctx context.Context, ami string) (string, error) {
	image, err := s.image(ctx, ami)
	if err != nil {
		return "", err
	}
	devices, named := volumeDevices(image), aws.ToString(image.RootDeviceName)
	if len(devices) == 0 {
		return named, nil
	}
	return devices[rootAmong(devices, named)], nil
}

func volumeDevices(image *types.Image) (devices []string) {
	for _, mapping := range image.BlockDeviceMappings {
		if mapping.Ebs != nil {
			devices = append(devices, aws.ToString(mapping.DeviceName))
		}
	}
	return devices
}

// image returns an error unless the image can be launched.
func (s *Session) image(ctx context.Context, ami string) (*types.Image, error) {
	out, err := send(ctx, s, s.callTo("DescribeImages"), s.ec2.DescribeImages, &ec2.DescribeImagesInput{ImageIds: []string{ami}})
	switch {
	case err != nil:
		return nil, err
	case len(out.Images) == 0:
		return nil, fmt.Errorf("the %w: EC2 has no image %s that is shared with this account", fleet.ErrImage, ami)
	case out.Images[0].State != types.ImageStateAvailable:
		return nil, fmt.Errorf("the %w: %s is %s", fleet.ErrImage, ami, out.Images[0].State)
	}
	return &out.Images[0], nil
}

// ResolveTemplate returns the ID and the version number that a launch template stands for now.
func (s *Session) ResolveTemplate(ctx context.Context, t fleet.Template) (fleet.Template, error) {
	version, err := s.templateVersion(ctx, t)
	if err != nil {
		return fleet.Template{}, fmt.Errorf("reading launch_template: %w", err)
	}
	return fleet.Template{ID: aws.ToString(version.LaunchTemplateId), Version: strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10)}, nil
}

func (s *Session) templateVersion(ctx context.Context, t fleet.Template) (*types.LaunchTemplateVersion, error) {
	version := cmp.Or(t.Version, "$Default")
	out, err := send(ctx, s, s.callTo("DescribeLaunchTemplateVersions"), s.ec2.DescribeLaunchTemplateVersions, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: optional(t.ID), LaunchTemplateName: optional(t.Name), Versions: []string{version}, ResolveAlias: aws.Bool(true),
	})
	if err != nil {
		return nil, err
	}
	if len(out.LaunchTemplateVersions) == 0 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return nil, fmt.Errorf("it has no version %s", version)
	}
	return &out.LaunchTemplateVersions[0], nil
}

func (s *Session) readTemplate(ctx context.Context, t fleet.Template) (base launchBase, err error) {
	if t == (fleet.Template{}) {
		return base, nil
	}
	version, err := s.templateVersion(ctx, t)
	if err != nil {
		return base, err
	}
	data := version.LaunchTemplateData
	if market := data.InstanceMarketOptions; market != nil && market.SpotOptions != nil && market.SpotOptions.SpotInstanceType == types.SpotInstanceTypePersistent {
		return base, errors.New("it asks for persistent spot requests, which relaunch what we terminate; make them one-time")
	}
	base.ami, base.groups = aws.ToString(data.ImageId), data.SecurityGroupIds
	base.namesGroups = len(data.SecurityGroups) > 0
	base.tagsInterfaces = slices.ContainsFunc(data.TagSpecifications, func(tags types.LaunchTemplateTagSpecification) bool {
		return tags.ResourceType == types.ResourceTypeNetworkInterface
	})
	for _, mapping := range data.BlockDeviceMappings {
		if mapping.Ebs != nil {
			base.devices = append(base.devices, aws.ToString(mapping.DeviceName))
		}
	}
	// The SDK's two types for an interface have the same fields, so this copies all, new ones too.
	encoded, err := json.Marshal(data.NetworkInterfaces)
	return base, errors.Join(err, json.Unmarshal(encoded, &base.interfaces))
}
