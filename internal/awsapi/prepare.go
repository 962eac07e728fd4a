package awsapi

import (
	"cmp"
	"context"
	"encoding/base64"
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
	ami        string // the template's image, if any
	rootDevice string // "" if the request has no root mapping

	// The rest is from the template.
	interfaces     []types.InstanceNetworkInterfaceSpecification
	groupIDs       []string // its security groups outside any interface
	hasGroupNames  bool     // it gives such groups by name
	devices        []string // of its EBS volumes
	tagsInterfaces bool     // it has tags for network interfaces
}

// baseKey is the part of a spec that its launchBase depends on.
type baseKey struct {
	ami      string
	template fleet.Template
	hasRoot  bool
}

func keyOf(spec *fleet.Spec) baseKey {
	return baseKey{spec.AMI, spec.Template, spec.Root != fleet.Disk{}}
}

// base returns what Prepare has looked up for the spec. Prepare must have succeeded.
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
	// Only RunInstances can resolve an alias, and the plan has refused a root volume that would need its image.
	if spec.Root != (fleet.Disk{}) && !spec.ImageIsAlias() {
		ami := cmp.Or(spec.AMI, base.ami)
		if ami == "" {
			return errors.New("root_block_device needs an image, and neither ami nor launch_template names one")
		}
		base.rootDevice, err = s.rootDevice(ctx, ami)
		if err != nil {
			return fmt.Errorf("finding the root device of ami: %w", err)
		}
	}
	s.bases.Store(keyOf(spec), base)
	alreadyStaggered := s.staggered.Swap(true)
	if alreadyStaggered {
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
	createsSecondary := slices.ContainsFunc(base.interfaces, func(nic types.InstanceNetworkInterfaceSpecification) bool {
		return !isPrimary(nic) && nic.NetworkInterfaceId == nil
	})
	switch {
	case len(base.groupIDs) > 0 || base.hasGroupNames:
		return "has security groups outside its interfaces", nil
	case base.tagsInterfaces && !createsSecondary:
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
	devices := volumeDevices(image)
	rootName := aws.ToString(image.RootDeviceName)
	if len(devices) == 0 {
		return rootName, nil
	}
	return devices[rootAmong(devices, rootName)], nil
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

// ResolveTemplate returns what a launch template stands for now.
func (s *Session) ResolveTemplate(ctx context.Context, t fleet.Template) (fleet.ResolvedTemplate, error) {
	version, err := s.templateVersion(ctx, t)
	if err != nil {
		return fleet.ResolvedTemplate{}, fmt.Errorf("reading launch_template: %w", err)
	}
	data := version.LaunchTemplateData
	userData, err := base64.StdEncoding.DecodeString(aws.ToString(data.UserData))
	return fleet.ResolvedTemplate{
		Written: t,
		Is: fleet.Template{
			ID:      aws.ToString(version.LaunchTemplateId),
			Version: strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10),
		},
		SetsCPUOptions: data.CpuOptions != nil,
		UserData:       string(userData),
	}, err
}

func (s *Session) templateVersion(ctx context.Context, t fleet.Template) (*types.LaunchTemplateVersion, error) {
	version := cmp.Or(t.Version, "$Default")
	input := &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId:   optional(t.ID),
		LaunchTemplateName: optional(t.Name),
		Versions:           []string{version},
		ResolveAlias:       aws.Bool(true),
	}
	out, err := send(ctx, s, s.callTo("DescribeLaunchTemplateVersions"), s.ec2.DescribeLaunchTemplateVersions, input)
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
	if isPersistentSpot(data.InstanceMarketOptions) {
		return base, errors.New("it asks for persistent spot requests, which relaunch what we terminate; make them one-time")
	}
	base.ami = aws.ToString(data.ImageId)
	base.groupIDs = data.SecurityGroupIds
	base.hasGroupNames = len(data.SecurityGroups) > 0
	base.tagsInterfaces = slices.ContainsFunc(data.TagSpecifications, func(tags types.LaunchTemplateTagSpecification) bool {
		return tags.ResourceType == types.ResourceTypeNetworkInterface
	})
	for _, mapping := range data.BlockDeviceMappings {
		if mapping.Ebs != nil {
			base.devices = append(base.devices, aws.ToString(mapping.DeviceName))
		}
	}
	// The SDK has one type for a template's interface and another for a request's, with the same fields.
	// Going through JSON copies them all, including those that a later SDK adds.
	encoded, err := json.Marshal(data.NetworkInterfaces)
	return base, errors.Join(err, json.Unmarshal(encoded, &base.interfaces))
}

func isPersistentSpot(market *types.LaunchTemplateInstanceMarketOptions) bool {
	return market != nil && market.SpotOptions != nil && market.SpotOptions.SpotInstanceType == types.SpotInstanceTypePersistent
}
