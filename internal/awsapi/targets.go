package awsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Targets returns everything that is registered in a target group, ours or not. Given some targets, it may leave out the others.
func (s *Session) Targets(ctx context.Context, group string, only ...fleet.Target) (targets []fleet.Target, err error) {
	input := &elb.DescribeTargetHealthInput{TargetGroupArn: &group}
	for _, t := range only {
		input.Targets = append(input.Targets, toTargets([]string{t.InstanceID}, t.Port)...)
	}
	out, err := send(ctx, s, s.callTo("DescribeTargetHealth"), s.elb.DescribeTargetHealth, input)
	// One that has been terminated may fail the call, and only the whole group tells what NotInUse means.
	if len(only) > 0 && (errors.Is(err, fleet.ErrNotVisible) || err == nil && slices.ContainsFunc(out.TargetHealthDescriptions, isNotInUse)) {
		return s.Targets(ctx, group)
	}
	if err != nil {
		return nil, inGroup(group, err)
	}
	described := slices.DeleteFunc(out.TargetHealthDescriptions, func(d types.TargetHealthDescription) bool {
		return d.Target == nil || d.TargetHealth == nil || d.TargetHealth.Reason == types.TargetHealthReasonEnumNotRegistered
	})
	groupInUse := slices.ContainsFunc(described, func(d types.TargetHealthDescription) bool {
		return d.TargetHealth.State == types.TargetHealthStateEnumHealthy || d.TargetHealth.State == types.TargetHealthStateEnumUnhealthy
	})
	for _, d := range described {
		targets = append(targets, fleet.Target{
			Group:      group,
			InstanceID: aws.ToString(d.Target.Id),
			Port:       aws.ToInt32(d.Target.Port),
			Health:     healthOf(d.TargetHealth, groupInUse),
			Detail:     fmt.Sprintf("%s (%s)", d.TargetHealth.State, d.TargetHealth.Reason),
		})
	}
	return targets, nil
}

func isNotInUse(d types.TargetHealthDescription) bool {
	return d.TargetHealth != nil && d.TargetHealth.Reason == types.TargetHealthReasonEnumNotInUse
}

// healthOf translates ELB's verdict.
//
// NotInUse has two meanings. If ELB checks other targets of the group, this one's zone is not enabled,
// and it does not serve. If it checks none, the group has no load balancer.
func healthOf(health *types.TargetHealth, groupInUse bool) fleet.Health {
	noLoadBalancer := health.Reason == types.TargetHealthReasonEnumNotInUse && !groupInUse
	switch {
	case health.State == types.TargetHealthStateEnumDraining:
		return fleet.Draining
	case health.State == types.TargetHealthStateEnumHealthy:
		return fleet.Serving
	case noLoadBalancer, health.Reason == types.TargetHealthReasonEnumHealthCheckDisabled:
		return fleet.Unchecked
	}
	return fleet.NotServing
}

// GroupPort returns the port on which a group registers targets that name none.
func (s *Session) GroupPort(ctx context.Context, group string) (int32, error) {
	out, err := send(ctx, s, s.callTo("DescribeTargetGroups"), s.elb.DescribeTargetGroups, &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{group}})
	if err != nil {
		return 0, inGroup(group, err)
	}
	if len(out.TargetGroups) == 0 {
		return 0, fmt.Errorf("%w: %s", fleet.ErrNoTargetGroup, group)
	}
	return aws.ToInt32(out.TargetGroups[0].Port), nil
}

func toTargets(ids []string, port int32) (targets []types.TargetDescription) {
	for _, id := range ids {
		targets = append(targets, types.TargetDescription{
			Id:   &id,
			Port: optional(port),
		})
	}
	return targets
}

// inGroup says which target group an error is about, if any.
func inGroup(group string, err error) error {
	if err == nil || group == "" {
		return err
	}
	return fmt.Errorf("target_group_arns: %s: %w", group, err)
}
