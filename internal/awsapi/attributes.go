package awsapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// parallelReads is enough to keep up with the bucket's refill.
const parallelReads = 8

// UserData returns the user data of each instance that EC2 knows, by ID.
func (s *Session) UserData(ctx context.Context, ids []string) (map[string][]byte, error) {
	attributes, err := s.attributes(ctx, ids, types.InstanceAttributeNameUserData)
	if err != nil {
		return nil, err
	}
	all := map[string][]byte{}
	for id, out := range attributes {
		encoded := cmp.Or(out.UserData, &types.AttributeValue{}).Value
		all[id], err = base64.StdEncoding.DecodeString(aws.ToString(encoded))
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Protected reports, for each instance that EC2 knows, whether it has the protection: GuardTermination or GuardStop.
func (s *Session) Protected(ctx context.Context, ids []string, protection *fleet.Action) (map[string]bool, error) {
	name := types.InstanceAttributeNameDisableApiTermination
	if protection == fleet.GuardStop {
		name = types.InstanceAttributeNameDisableApiStop
	}
	attributes, err := s.attributes(ctx, ids, name)
	protected := map[string]bool{}
	for id, out := range attributes {
		value := out.DisableApiTermination
		if protection == fleet.GuardStop {
			value = out.DisableApiStop
		}
		protected[id] = value != nil && aws.ToBool(value.Value)
	}
	return protected, err
}

// attributes makes a call for each instance, as EC2 has no other way. It leaves out those that EC2 does not know.
func (s *Session) attributes(ctx context.Context, ids []string, name types.InstanceAttributeName) (map[string]*ec2.DescribeInstanceAttributeOutput, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	replies := make([]*ec2.DescribeInstanceAttributeOutput, len(ids))
	var readers sync.WaitGroup
	for first := range min(parallelReads, len(ids)) {
		readers.Go(func() {
			// Starting a nanosecond apart, the readers queue in a fixed order, so that a simulation repeats exactly.
			time.Sleep(time.Duration(first))
			for n := first; n < len(ids) && ctx.Err() == nil; n += parallelReads {
				input := &ec2.DescribeInstanceAttributeInput{
					InstanceId: &ids[n],
					Attribute:  name,
				}
				out, err := send(ctx, s, s.callTo("DescribeInstanceAttribute"), s.ec2.DescribeInstanceAttribute, input)
				if err != nil && !errors.Is(err, fleet.ErrNotVisible) {
					fail(err)
				}
				replies[n] = out
			}
		})
	}
	readers.Wait()

	byID := map[string]*ec2.DescribeInstanceAttributeOutput{}
	for n, reply := range replies {
		if reply != nil {
			byID[ids[n]] = reply
		}
	}
	return byID, context.Cause(ctx)
}
