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
	"github.com/aws/smithy-go"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/retry"
)

// launchLinger is how long a reply is waited for after Ctrl-C.
const launchLinger = 5 * time.Second

// Launch makes one RunInstances call, for as many as the instance bucket allows.
// A request is sent again under the same token only byte for byte.
func (s *Session) Launch(ctx context.Context, launch fleet.Launch) (launched []*fleet.Instance, asked int, err error) {
	input := s.base(launch.Spec).request(launch)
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
		i := fromInstance(&instance, out.OwnerId)
		// The reply need not repeat what was asked. The token counts only until a listing shows what EC2 has kept.
		i.Token, i.Tags = token, i.Tags.With(launch.Tags)
		if groups := launch.Spec.SecurityGroups; len(groups) > 0 {
			i.Observed.SecurityGroups = groups
		}
		launched = append(launched, i)
	}
	slices.SortFunc(launched, func(a, b *fleet.Instance) int { return cmp.Compare(a.LaunchIndex, b.LaunchIndex) })
	return launched, asked, nil
}

// DryRun asks EC2 whether it would accept the launch of one instance. That says nothing of quotas or capacity.
func (s *Session) DryRun(ctx context.Context, launch fleet.Launch) error {
	input, call := s.base(launch.Spec).request(launch), s.callTo("RunInstances")
	input.MaxCount, input.DryRun, input.ClientToken, call.Instances = aws.Int32(1), aws.Bool(true), &launch.Token, 1
	return dryRun(ctx, s, call, s.ec2.RunInstances, input)
}

// DryRunRestart asks whether the credentials may change the instance and start it again.
func (s *Session) DryRunRestart(ctx context.Context, i *fleet.Instance) error {
	change := &ec2.ModifyInstanceAttributeInput{DryRun: aws.Bool(true), InstanceId: &i.ID, InstanceType: &types.AttributeValue{Value: &i.Type}}
	start := &ec2.StartInstancesInput{DryRun: aws.Bool(true), InstanceIds: []string{i.ID}}
	return errors.Join(
		dryRun(ctx, s, s.callTo("ModifyInstanceAttribute"), s.ec2.ModifyInstanceAttribute, change),
		dryRun(ctx, s, s.callTo("StartInstances"), s.ec2.StartInstances, start),
	)
}

// dryRun takes EC2's answer that the call would have worked, which is an error, for a success.
func dryRun[In, Out any](ctx context.Context, s *Session, call retry.Call, method func(context.Context, In, ...func(*ec2.Options)) (Out, error), input In) error {
	_, err := do(ctx, s, call, func(ctx context.Context, _ retry.Attempt) (Out, error) {
		out, err := method(ctx, input)
		if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() == "DryRunOperation" {
			return out, nil
		}
		return out, err
	})
	return err
}

// mayHaveLaunched is true after a lost reply, unless a repeat found no room: had the first
// request launched anything, the repeat would have returned that instead.
func mayHaveLaunched(err error) bool {
	failure, ok := errors.AsType[*retry.Error](err)
	return ok && failure.Unsure &&
		!errors.Is(err, fleet.ErrNoCapacity) && !errors.Is(err, fleet.ErrSubnetFull) && !errors.Is(err, fleet.ErrQuota) && !errors.Is(err, fleet.ErrInUse)
}
