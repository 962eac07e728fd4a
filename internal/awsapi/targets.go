package awsapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Targets returns everything that is registered in a target group, ours or not.
func (s *Session) Targets(ctx context.Context, group string) (targets []fleet.Target, err error) {
	out, err := sendELB(ctx, s, "DescribeTargetHealth", group, s.elb.DescribeTargetHealth, &elb.DescribeTargetHealthInput{TargetGroupArn: &group})
	if err != nil {
		return nil, err
	}
	described := slices.DeleteFunc(out.TargetHealthDescriptions, func(d types.TargetHealthDescription) bool {
		return d.Target == nil || d.TargetHealth == nil || d.TargetHealth.Reason == types.TargetHealthReasonEnumNotRegistered
	})
	// NotInUse means either that the group has no load balancer, so that nothing will ever
	// be healthy, or that the target's zone is not enabled. The other targets tell which.
	inUse := slices.ContainsFunc(described, func(d types.TargetHealthDescription) bool {
		return d.TargetHealth.State == types.TargetHealthStateEnumHealthy || d.TargetHealth.State == types.TargetHealthStateEnumUnhealthy
	})
	for _, d := range described {
		state, reason := d.TargetHealth.State, d.TargetHealth.Reason
		target := fleet.Target{
			Group: group, InstanceID: aws.ToString(d.Target.Id), Port: aws.ToInt32(d.Target.Port),
			Health: fleet.NotServing, Detail: fmt.Sprintf("%s (%s)", state, reason),
		}
		switch {
		case state == types.TargetHealthStateEnumDraining:
			target.Health = fleet.Draining
		case state == types.TargetHealthStateEnumHealthy,
			reason == types.TargetHealthReasonEnumHealthCheckDisabled,
			reason == types.TargetHealthReasonEnumNotInUse && !inUse:
			target.Health = fleet.Serving
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// GroupPort returns the port on which a group registers targets that name none.
func (s *Session) GroupPort(ctx context.Context, group string) (int32, error) {
	out, err := sendELB(ctx, s, "DescribeTargetGroups", group, s.elb.DescribeTargetGroups, &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{group}})
	if err != nil {
		return 0, err
	}
	if len(out.TargetGroups) == 0 {
		return 0, fmt.Errorf("%w: %s", fleet.ErrNoTargetGroup, group)
	}
	return aws.ToInt32(out.TargetGroups[0].Port), nil
}

// Register adds targets to a group.
func (s *Session) Register(ctx context.Context, group string, targets []fleet.Target) error {
	_, err := sendELB(ctx, s, "RegisterTargets", group, s.elb.RegisterTargets, &elb.RegisterTargetsInput{TargetGroupArn: &group, Targets: toTargets(targets)})
	return err
}

// Deregister starts draining targets. It names their ports, which others may have chosen.
func (s *Session) Deregister(ctx context.Context, group string, targets []fleet.Target) error {
	_, err := sendELB(ctx, s, "DeregisterTargets", group, s.elb.DeregisterTargets, &elb.DeregisterTargetsInput{TargetGroupArn: &group, Targets: toTargets(targets)})
	return err
}

func toTargets(targets []fleet.Target) (out []types.TargetDescription) {
	for _, t := range targets {
		out = append(out, types.TargetDescription{Id: &t.InstanceID, Port: optional(t.Port)})
	}
	return out
}

func sendELB[In, Out any](ctx context.Context, s *Session, api, group string, method func(context.Context, In, ...func(*elb.Options)) (Out, error), input In) (Out, error) {
	call := s.callTo(api)
	call.Shared = s.gates[allELB]
	out, err := send(ctx, s, call, method, input)
	if err != nil {
		err = fmt.Errorf("target_group_arns: %s: %w", group, err)
	}
	return out, err
}
