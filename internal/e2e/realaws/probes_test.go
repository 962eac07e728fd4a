//go:build realaws

package realaws

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
)

// either marks a point on which the provider is tested both ways.
const either = "either"

// missing is a name that nothing in the account has.
const missing = "throttlesafe-no-such-name"

const patience = 5 * time.Minute

// prober asks EC2 directly, so that what the provider makes of an answer cannot hide it.
type prober struct {
	batch
	t     *testing.T
	ctx   context.Context
	table *tabwriter.Writer
}

// TestProbes prints what AWS does beside what we assume, and fails where they differ.
func TestProbes(t *testing.T) {
	b, ctx := start(t)
	p := prober{b, t, ctx, tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	defer func() { _ = p.table.Flush() }() // also after a failure
	_, _ = fmt.Fprintln(p.table, "PROBE\tASSUMED\tAWS")
	p.spot()
	p.refusals()
	p.tokens()
	p.lifeOfAnInstance()
}

func (p prober) report(name, assumed, got string) {
	_, _ = fmt.Fprintf(p.table, "%s\t%s\t%s\n", name, assumed, got)
	if assumed != either && !strings.Contains(got, assumed) {
		p.t.Errorf("%s: we assume %q, and AWS gave %q", name, assumed, got)
	}
}

// answer words an outcome as "ok", or as AWS's code and message.
func answer[Out any](_ Out, err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode() + ": " + api.ErrorMessage()
	}
	if err != nil {
		return err.Error()
	}
	return "ok"
}

// request is for instances that the batch's sweep finds.
func (p prober) request(count int32) *ec2.RunInstancesInput {
	time.Sleep(time.Second) // keeps within the request bucket
	return &ec2.RunInstancesInput{
		ImageId: ami, SubnetId: subnet, InstanceType: types.InstanceTypeT3Micro, MinCount: &count, MaxCount: &count,
		ClientToken: aws.String("throttlesafe-" + rand.Text()),
		TagSpecifications: []types.TagSpecification{{
			ResourceType: types.ResourceTypeInstance, Tags: []types.Tag{{Key: aws.String(batchTag), Value: &p.name}},
		}},
	}
}

func (p prober) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// await returns the instance once it is listed in the state.
func (p prober) await(id string, state types.InstanceStateName) types.Instance {
	p.t.Helper()
	for began := time.Now(); time.Since(began) < patience; time.Sleep(time.Second) {
		found, err := p.describe(p.ctx, "instance-id", id)
		if p.must(err); len(found) > 0 && found[0].State.Name == state {
			return found[0]
		}
	}
	p.t.Fatalf("%s is not %s after %s", id, state, patience)
	return types.Instance{}
}

func (p prober) terminate(ids ...string) string {
	return answer(p.ec2.TerminateInstances(p.ctx, &ec2.TerminateInstancesInput{InstanceIds: ids}))
}

func (p prober) spot() {
	in := p.request(1)
	in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}
	out, err := p.ec2.RunInstances(p.ctx, in)
	if err != nil {
		p.report("spot-token", either, "not settled, as the launch failed: "+answer(out, err))
		return
	}
	i := p.await(*out.Instances[0].InstanceId, types.InstanceStateNameRunning)
	shown := "another token"
	if aws.ToString(i.ClientToken) == *in.ClientToken {
		shown = "our token"
	}
	p.report("spot-token", "our token", shown)
	p.terminate(*i.InstanceId)
	p.await(*i.InstanceId, types.InstanceStateNameTerminated)
}

// refusals needs no instance, unless AWS accepts what we think that it refuses.
func (p prober) refusals() {
	for _, probe := range []struct {
		name, assumed string
		edit          func(*ec2.RunInstancesInput)
	}{
		{"dry-run", "DryRunOperation", func(in *ec2.RunInstancesInput) { in.DryRun = aws.Bool(true) }},
		{"dry-run-image", either, func(in *ec2.RunInstancesInput) {
			in.DryRun, in.ImageId = aws.Bool(true), aws.String("ami-00000000000000000")
		}},
		{"lone-cpu-option", "Parameter", func(in *ec2.RunInstancesInput) {
			in.CpuOptions = &types.CpuOptionsRequest{ThreadsPerCore: aws.Int32(1)}
		}},
		{"unknown-key-pair", "NotFound", func(in *ec2.RunInstancesInput) { in.KeyName = aws.String(missing) }},
		{"unknown-placement-group", ".Unknown", func(in *ec2.RunInstancesInput) {
			in.Placement = &types.Placement{GroupName: aws.String(missing)}
		}},
		{"metadata-off", either, func(in *ec2.RunInstancesInput) {
			in.MetadataOptions = &types.InstanceMetadataOptionsRequest{HttpEndpoint: "disabled", HttpTokens: "required"}
		}},
		{"metadata-tag-key", "InvalidParameterValue", func(in *ec2.RunInstancesInput) {
			in.MetadataOptions = &types.InstanceMetadataOptionsRequest{InstanceMetadataTags: "enabled"}
			in.TagSpecifications[0].Tags = append(in.TagSpecifications[0].Tags, types.Tag{Key: aws.String("a b"), Value: aws.String("")})
		}},
	} {
		in := p.request(1)
		probe.edit(in)
		p.report(probe.name, probe.assumed, answer(p.ec2.RunInstances(p.ctx, in)))
	}
	if in := p.request(1); *template != "" {
		in.DryRun, in.LaunchTemplate, in.SubnetId = aws.Bool(true), &types.LaunchTemplateSpecification{LaunchTemplateId: template}, nil
		groups, err := p.ec2.DescribeLaunchTemplateVersions(p.ctx, &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: template, Versions: []string{"$Default"}})
		p.must(err)
		in.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{
			{DeviceIndex: aws.Int32(0), SubnetId: subnet, Groups: groups.LaunchTemplateVersions[0].LaunchTemplateData.SecurityGroupIds},
		}
		p.report("template-groups", "DryRunOperation", answer(p.ec2.RunInstances(p.ctx, in)))
	}
	p.report("unknown-id-filter", "ok", answer(p.describe(p.ctx, "instance-id", "i-00000000000000000")))
	p.report("interfaces-paged", "ok", answer(p.ec2.DescribeNetworkInterfaces(p.ctx, &ec2.DescribeNetworkInterfacesInput{
		Filters: []types.Filter{{Name: aws.String("network-interface-id"), Values: []string{"eni-00000000000000000"}}}, MaxResults: aws.Int32(1000),
	})))
	p.must(p.sweep())
}

func (p prober) tokens() {
	in := p.request(2)
	in.ImageId = aws.String("ami-00000000000000000")
	_, _ = p.ec2.RunInstances(p.ctx, in) // it is meant to fail
	in.ImageId = ami
	out, err := p.ec2.RunInstances(p.ctx, in)
	p.report("token-after-failure", either, answer(out, err))
	if err != nil {
		in = p.request(2)
		out, err = p.ec2.RunInstances(p.ctx, in)
		p.must(err)
	}
	launched := time.Now()
	first, second := *out.Instances[0].InstanceId, *out.Instances[1].InstanceId
	for listed := []types.Instance(nil); len(listed) == 0 && time.Since(launched) < patience; time.Sleep(200 * time.Millisecond) {
		listed, err = p.describe(p.ctx, "instance-id", first)
		p.must(err)
	}
	lag := time.Since(launched).Round(time.Second)
	p.report("listing-lag", "under two minutes: true", fmt.Sprintf("%s, under two minutes: %t", lag, lag < 2*time.Minute))

	p.await(first, types.InstanceStateNameRunning)
	p.terminate(first)
	p.await(first, types.InstanceStateNameTerminated)
	p.report("replay-partly-dead", either, answer(p.ec2.RunInstances(p.ctx, in)))
	p.terminate(second)
	p.await(second, types.InstanceStateNameTerminated)
}

func (p prober) lifeOfAnInstance() {
	in := p.request(1)
	in.BlockDeviceMappings = []types.BlockDeviceMapping{{
		DeviceName: aws.String("/dev/sdf"), Ebs: &types.EbsBlockDevice{VolumeSize: aws.Int32(1), DeleteOnTermination: aws.Bool(true), Encrypted: aws.Bool(false)},
	}}
	out, err := p.ec2.RunInstances(p.ctx, in)
	if p.report("encrypted-false", either, answer(out, err)); err != nil {
		in.BlockDeviceMappings[0].Ebs.Encrypted, in.ClientToken = nil, p.request(1).ClientToken
		out, err = p.ec2.RunInstances(p.ctx, in)
	}
	p.must(err)
	id := *out.Instances[0].InstanceId
	mappings := p.await(id, types.InstanceStateNameRunning).BlockDeviceMappings
	apart := mappings[len(mappings)-1].Ebs.AttachTime.Sub(*mappings[0].Ebs.AttachTime).Abs()
	p.report("attached-together", "within 5s: true", fmt.Sprintf("%s apart, within 5s: %t", apart, apart <= 5*time.Second))

	p.settings(id, mappings[len(mappings)-1])
	p.metadataTags(id)
	p.holders(id)

	_, err = p.ec2.StopInstances(p.ctx, &ec2.StopInstancesInput{InstanceIds: []string{id}})
	p.must(err)
	p.await(id, types.InstanceStateNameStopped)
	p.profileWhileStopped(id)
	_, err = p.ec2.ModifyInstanceAttribute(p.ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, InstanceType: &types.AttributeValue{Value: aws.String("t3.nano")}})
	p.must(err)
	start := func() string {
		return answer(p.ec2.StartInstances(p.ctx, &ec2.StartInstancesInput{InstanceIds: []string{id}}))
	}
	started := start()
	if p.report("start-after-retype", either, started); started != "ok" {
		time.Sleep(10 * time.Second)
		start()
	}
	p.await(id, types.InstanceStateNameRunning)
	p.report("start-while-running", "ok", start())

	_, err = p.ec2.ModifyInstanceAttribute(p.ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiStop: &types.AttributeBooleanValue{Value: aws.Bool(true)}})
	p.must(err)
	p.report("stop-protection", "disableApiStop", p.terminate(id))
	_, err = p.ec2.ModifyInstanceAttribute(p.ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiStop: &types.AttributeBooleanValue{Value: aws.Bool(false)}})
	p.must(err)
	p.worksSoon("protection-lifted", func() string { return p.terminate(id) })
}
