//go:build peers

package e2e

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sandbox"
)

var peers = flag.String("peers", "", "a conda environment with moto, Terraform, OpenTofu and hashicorp/aws")

func peer(program string) string { return filepath.Join(*peers, "bin", program) }

// mirrorWithAWS holds both providers.
var mirrorWithAWS = sync.OnceValues(func() (string, error) {
	mirror, err := builtMirror()
	packages, _ := filepath.Glob(filepath.Join(*peers, "plugins", "*", "hashicorp", "aws", "*", "*")) // the pattern is valid
	if len(packages) == 0 {
		return "", errors.New("-peers has no hashicorp/aws; use make conformance or make bench-peers")
	}
	return mirror, errors.Join(err, sandbox.AddToMirror(mirror, packages[0]))
})

// moto is a moto server of one test's own, on a loopback port.
type moto struct {
	url string
	t   *testing.T
}

func startMoto(t *testing.T) moto {
	cmd := exec.CommandContext(t.Context(), peer("moto_server"), "-H", "127.0.0.1", "-p", "0")
	cmd.Env = append(os.Environ(), "PYTHONUNBUFFERED=1")
	log, err := cmd.StderrPipe()
	noError(t, err)
	noError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it

	announcement := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if url := announcement.FindString(lines.Text()); url != "" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return moto{url, t}
		}
	}
	t.Fatal("moto_server ended without announcing its port")
	return moto{}
}

// cli returns a directory in which Terraform talks to moto directly.
func (m moto) cli(terraform string) cli {
	mirror, err := mirrorWithAWS()
	noError(m.t, err)
	return cli{sandbox.Workspace{Terraform: terraform, Mirror: mirror, Dir: m.t.TempDir(), Endpoint: m.url}, &account{t: m.t}}
}

func (m moto) ec2() *ec2.Client {
	return ec2.New(ec2.Options{Region: "us-east-1", BaseEndpoint: &m.url, Credentials: credentials.NewStaticCredentialsProvider("fake", "fake", "")})
}

func (m moto) elb() *elb.Client {
	options := m.ec2().Options()
	return elb.New(elb.Options{Region: options.Region, BaseEndpoint: options.BaseEndpoint, Credentials: options.Credentials})
}

// newTargetGroup makes one in the default VPC, and returns its ARN.
func (m moto) newTargetGroup() string {
	vpcs, err := m.ec2().DescribeVpcs(context.Background(), &ec2.DescribeVpcsInput{})
	noError(m.t, err)
	made, err := m.elb().CreateTargetGroup(context.Background(), &elb.CreateTargetGroupInput{Name: new("web"), VpcId: vpcs.Vpcs[0].VpcId, Protocol: "HTTP", Port: aws.Int32(80)})
	noError(m.t, err)
	return *made.TargetGroups[0].TargetGroupArn
}

// targets returns the IDs of the group's targets, in order.
func (m moto) targets(group string) (ids []string) {
	health, err := m.elb().DescribeTargetHealth(context.Background(), &elb.DescribeTargetHealthInput{TargetGroupArn: &group})
	noError(m.t, err)
	for _, target := range health.TargetHealthDescriptions {
		ids = append(ids, *target.Target.Id)
	}
	slices.Sort(ids)
	return ids
}

// images returns the IDs of two of moto's AMIs.
func (m moto) images() (first, second string) {
	images, err := m.ec2().DescribeImages(context.Background(), &ec2.DescribeImagesInput{})
	noError(m.t, err)
	return *images.Images[0].ImageId, *images.Images[1].ImageId
}

// subnets returns three subnets of the default VPC.
func (m moto) subnets() (ids []string) {
	subnets, err := m.ec2().DescribeSubnets(context.Background(), &ec2.DescribeSubnetsInput{})
	noError(m.t, err)
	for _, subnet := range subnets.Subnets[:3] {
		ids = append(ids, *subnet.SubnetId)
	}
	return ids
}

// instances returns those that are not terminated.
func (m moto) instances() (live []types.Instance) {
	listing, err := m.ec2().DescribeInstances(context.Background(), &ec2.DescribeInstancesInput{})
	noError(m.t, err)
	for _, reservation := range listing.Reservations {
		for _, i := range reservation.Instances {
			if i.State.Name != "terminated" {
				live = append(live, i)
			}
		}
	}
	return live
}

// live returns the IDs of the instances that are not terminated, in order, and how many run each AMI.
func (m moto) live() (ids []string, byImage map[string]int) {
	byImage = map[string]int{}
	for _, i := range m.instances() {
		ids = append(ids, *i.InstanceId)
		byImage[aws.ToString(i.ImageId)]++
	}
	slices.Sort(ids)
	return ids, byImage
}

// addressHolders returns, by its allocation ID, the live instance that has each Elastic IP, or "".
func (m moto) addressHolders() map[string]string {
	byInterface := map[string]string{}
	for _, i := range m.instances() {
		byInterface[*i.NetworkInterfaces[0].NetworkInterfaceId] = *i.InstanceId
	}
	listing, err := m.ec2().DescribeAddresses(context.Background(), &ec2.DescribeAddressesInput{})
	noError(m.t, err)
	holders := map[string]string{}
	for _, address := range listing.Addresses {
		holders[*address.AllocationId] = byInterface[aws.ToString(address.NetworkInterfaceId)]
	}
	return holders
}
