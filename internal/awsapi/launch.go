package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// launchLinger is how long a reply is waited for after Ctrl-C.
const launchLinger = 5 * time.Second

// launchBase is what a launch request must know of its image and launch template.
type launchBase struct {
	rootDevice string
	interfaces []types.LaunchTemplateInstanceNetworkInterfaceSpecification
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

// Prepare looks up what the spec refers to, once. Before the session's first launch it waits out initial_jitter.
func (s *Session) Prepare(ctx context.Context, spec *fleet.Spec) error {
	if _, known := s.bases.Load(keyOf(spec)); known {
		return nil
	}
	var base launchBase
	if err := s.lookUpBase(ctx, spec, &base); err != nil {
		return err
	}
	s.bases.Store(keyOf(spec), base)
	if s.staggered.Swap(true) {
		return nil
	}
	return s.Stagger(ctx)
}

func (s *Session) lookUpBase(ctx context.Context, spec *fleet.Spec, base *launchBase) error {
	ami := spec.AMI
	if spec.Template != (fleet.Template{}) {
		data, err := s.template(ctx, spec.Template)
		if err != nil {
			return fmt.Errorf("reading launch_template: %w", err)
		}
		if market := data.InstanceMarketOptions; market != nil && market.SpotOptions != nil &&
			market.SpotOptions.SpotInstanceType == types.SpotInstanceTypePersistent {
			return errors.New("launch_template asks for persistent spot requests, which relaunch what we terminate; make them one-time")
		}
		ami, base.interfaces = cmp.Or(ami, aws.ToString(data.ImageId)), data.NetworkInterfaces
	}
	if spec.Root != (fleet.Disk{}) {
		if ami == "" {
			return errors.New("root_block_device needs an image, and neither ami nor launch_template names one")
		}
		out, err := send(ctx, s, s.callTo("DescribeImages"), s.ec2.DescribeImages, &ec2.DescribeImagesInput{ImageIds: []string{ami}})
		if err != nil {
			return fmt.Errorf("finding the root device of ami: %w", err)
		}
		if len(out.Images) == 0 {
			return fmt.Errorf("finding the root device of ami: EC2 has no image %s", ami)
		}
		base.rootDevice = aws.ToString(out.Images[0].RootDeviceName)
	}
	return nil
}

func (s *Session) template(ctx context.Context, t fleet.Template) (*types.ResponseLaunchTemplateData, error) {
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
	return out.LaunchTemplateVersions[0].LaunchTemplateData, nil
}

// Launch makes one RunInstances call, for as many as the instance bucket allows.
// A request is sent again under the same token only byte for byte.
func (s *Session) Launch(ctx context.Context, launch fleet.Launch) (launched []*fleet.Instance, asked int, err error) {
	base, _ := s.bases.Load(keyOf(launch.Spec))
	input := base.(launchBase).request(launch)
	call := s.callTo("RunInstances")
	call.Instances, call.Linger = launch.Count, launchLinger

	var token string
	requests := 0
	out, err := do(ctx, s, call, func(ctx context.Context, attempt retry.Attempt) (*ec2.RunInstancesOutput, error) {
		if !attempt.Repeat {
			requests++
			asked, token = attempt.Instances, launch.Token+strconv.Itoa(requests)
		}
		input.MaxCount, input.ClientToken = aws.Int32(int32(asked)), aws.String(token)
		return s.ec2.RunInstances(ctx, input)
	})
	if err != nil {
		if mayHaveLaunched(err) {
			err = &fleet.UnansweredError{Unanswered: fleet.Unanswered{Token: token, Count: asked, At: time.Now()}, Err: err}
		}
		return nil, asked, err
	}
	if len(out.Instances) == 0 || len(out.Instances) > asked {
		return nil, asked, fmt.Errorf("RunInstances answered a request for 1 to %d instances with %d", asked, len(out.Instances))
	}
	for _, instance := range out.Instances {
		i := fromInstance(instance)
		// The reply need not repeat what was asked.
		i.Token, i.Tags = token, i.Tags.With(launch.Tags)
		if len(launch.SecurityGroups) > 0 {
			i.Groups = launch.SecurityGroups
		}
		launched = append(launched, i)
	}
	slices.SortFunc(launched, func(a, b *fleet.Instance) int { return cmp.Compare(a.LaunchIndex, b.LaunchIndex) })
	return launched, asked, nil
}

// mayHaveLaunched is true after a lost reply, unless a repeat found no room: had the first
// request launched anything, the repeat would have returned that instead.
func mayHaveLaunched(err error) bool {
	failure, ok := errors.AsType[*retry.Error](err)
	return ok && failure.Unsure &&
		!errors.Is(err, fleet.ErrNoCapacity) && !errors.Is(err, fleet.ErrSubnetFull) && !errors.Is(err, fleet.ErrQuota)
}
