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
// It also returns how many it requested, which may be more than EC2 launched.
//
// EC2 refuses a client token that comes again with other parameters. So an attempt either repeats
// the one before exactly, to learn what a lost reply said, or takes a new token.
func (s *Session) Launch(ctx context.Context, launch fleet.Launch) (launched []*fleet.Instance, requested int, err error) {
	input := s.base(launch.Spec).request(launch)
	call := s.callTo("RunInstances")
	call.Instances = launch.Count
	call.Linger = launchLinger

	var token string
	requests := 0
	out, err := do(ctx, s, call, func(ctx context.Context, attempt retry.Attempt) (*ec2.RunInstancesOutput, error) {
		if !attempt.Repeat {
			requests++
			requested = attempt.Instances
			token = launch.Token + strconv.Itoa(requests)
		}
		input.MaxCount = aws.Int32(int32(requested))
		input.ClientToken = aws.String(token)
		return s.ec2.RunInstances(ctx, input)
	})
	if err != nil {
		if mayHaveLaunched(err) {
			err = &fleet.UnansweredError{
				Unanswered: fleet.Unanswered{Token: token, Count: requested, At: time.Now()},
				Err:        err,
			}
		}
		return nil, requested, err
	}
	if len(out.Instances) == 0 || len(out.Instances) > requested {
		return nil, requested, fmt.Errorf("RunInstances answered a request for 1 to %d instances with %d", requested, len(out.Instances))
	}
	for _, instance := range out.Instances {
		i := fromInstance(&instance, out.OwnerId)
		// The reply may omit the token, the tags and the groups. Ours stand in until a listing shows what EC2 has.
		i.Token = token
		i.Tags = i.Tags.With(launch.Tags)
		if groups := launch.Spec.SecurityGroups; len(groups) > 0 {
			i.Observed.SecurityGroups = groups
		}
		launched = append(launched, i)
	}
	slices.SortFunc(launched, func(a, b *fleet.Instance) int { return cmp.Compare(a.LaunchIndex, b.LaunchIndex) })
	return launched, requested, nil
}

// DryRun asks EC2 whether it would accept the launch of one instance. That says nothing of quotas or capacity.
func (s *Session) DryRun(ctx context.Context, launch fleet.Launch) error {
	input := s.base(launch.Spec).request(launch)
	input.MaxCount = aws.Int32(1)
	input.DryRun = aws.Bool(true)
	input.ClientToken = &launch.Token
	call := s.callTo("RunInstances")
	call.Instances = 1
	return dryRun(ctx, s, call, s.ec2.RunInstances, input)
}

// tryRestart asks whether the credentials may start each of the instances, and give the first its change.
// A dry run checks only the permission, so no other error counts against them.
func (s *Session) tryRestart(ctx context.Context, w fleet.Write) error {
	change := &ec2.ModifyInstanceAttributeInput{DryRun: aws.Bool(true), InstanceId: &w.Resources[0]}
	if w.Value == "" {
		change.UserData = toUserData(w.Spec)
	} else {
		change.InstanceType = &types.AttributeValue{Value: &w.Value}
	}
	start := &ec2.StartInstancesInput{DryRun: aws.Bool(true), InstanceIds: w.Resources}

	for _, err := range []error{
		dryRun(ctx, s, s.callTo("ModifyInstanceAttribute"), s.ec2.ModifyInstanceAttribute, change),
		dryRun(ctx, s, s.callTo("StartInstances"), s.ec2.StartInstances, start),
	} {
		if errors.Is(err, fleet.ErrDenied) || errors.Is(err, fleet.ErrCredentials) {
			return err
		}
	}
	return context.Cause(ctx)
}

// dryRun returns nil if the call would have worked. EC2 says so with the error DryRunOperation.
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
	if !ok || !failure.Unsure {
		return false
	}
	noRoom := []error{fleet.ErrNoCapacity, fleet.ErrSubnetFull, fleet.ErrQuota, fleet.ErrInUse}
	return !slices.ContainsFunc(noRoom, func(kind error) bool { return errors.Is(err, kind) })
}
