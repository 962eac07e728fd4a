//go:build peers

package harness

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

func Peer(program string) string { return filepath.Join(*peers, "bin", program) }

// mirrorWithAWS holds both providers.
var mirrorWithAWS = sync.OnceValues(func() (string, error) {
	mirror, err := builtMirror()
	packages, _ := filepath.Glob(filepath.Join(*peers, "plugins", "*", "hashicorp", "aws", "*", "*")) // the pattern is valid
	if len(packages) == 0 {
		return "", errors.New("-peers has no hashicorp/aws; use make conformance or make bench-peers")
	}
	return mirror, errors.Join(err, sandbox.AddToMirror(mirror, packages[0]))
})

// Moto is a moto server of one test's own, on a loopback port.
type Moto struct {
	URL string
	T   *testing.T
}

func StartMoto(t *testing.T) Moto {
	cmd := exec.CommandContext(t.Context(), Peer("moto_server"), "-H", "127.0.0.1", "-p", "0")
	cmd.Env = append(os.Environ(), "PYTHONUNBUFFERED=1")
	log, err := cmd.StderrPipe()
	NoError(t, err)
	NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it

	announcement := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if url := announcement.FindString(lines.Text()); url != "" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return Moto{url, t}
		}
	}
	t.Fatal("moto_server ended without announcing its port")
	return Moto{}
}

// NewCLI returns a directory in which Terraform talks to moto directly.
func (m Moto) NewCLI(terraform string) CLI {
	mirror, err := mirrorWithAWS()
	NoError(m.T, err)
	return CLI{sandbox.Workspace{Terraform: terraform, Mirror: mirror, Dir: m.T.TempDir(), Endpoint: m.URL}, &Account{T: m.T}}
}

func (m Moto) EC2() *ec2.Client {
	return ec2.New(ec2.Options{Region: "us-east-1", BaseEndpoint: &m.URL, Credentials: credentials.NewStaticCredentialsProvider("fake", "fake", "")})
}

func (m Moto) elb() *elb.Client {
	options := m.EC2().Options()
	return elb.New(elb.Options{Region: options.Region, BaseEndpoint: options.BaseEndpoint, Credentials: options.Credentials})
}

// NewTargetGroup makes one in the default VPC, and returns its ARN.
func (m Moto) NewTargetGroup() string {
	vpcs, err := m.EC2().DescribeVpcs(context.Background(), &ec2.DescribeVpcsInput{})
	NoError(m.T, err)
	made, err := m.elb().CreateTargetGroup(context.Background(), &elb.CreateTargetGroupInput{Name: new("web"), VpcId: vpcs.Vpcs[0].VpcId, Protocol: "HTTP", Port: aws.Int32(80)})
	NoError(m.T, err)
	return *made.TargetGroups[0].TargetGroupArn
}

// Targets returns the IDs of the group's targets, in order.
func (m Moto) Targets(group string) (ids []string) {
	health, err := m.elb().DescribeTargetHealth(context.Background(), &elb.DescribeTargetHealthInput{TargetGroupArn: &group})
	NoError(m.T, err)
	for _, target := range health.TargetHealthDescriptions {
		ids = append(ids, *target.Target.Id)
	}
	slices.Sort(ids)
	return ids
}

// Images returns the IDs of two of moto's AMIs.
func (m Moto) Images() (first, second string) {
	images, err := m.EC2().DescribeImages(context.Background(), &ec2.DescribeImagesInput{})
	NoError(m.T, err)
	return *images.Images[0].ImageId, *images.Images[1].ImageId
}

// Subnets returns three subnets of the default VPC.
func (m Moto) Subnets() (ids []string) {
	subnets, err := m.EC2().DescribeSubnets(context.Background(), &ec2.DescribeSubnetsInput{})
	NoError(m.T, err)
	for _, subnet := range subnets.Subnets[:3] {
		ids = append(ids, *subnet.SubnetId)
	}
	return ids
}

// Instances returns those that are not terminated.
func (m Moto) Instances() (live []types.Instance) {
	listing, err := m.EC2().DescribeInstances(context.Background(), &ec2.DescribeInstancesInput{})
	NoError(m.T, err)
	for _, reservation := range listing.Reservations {
		for _, i := range reservation.Instances {
			if i.State.Name != "terminated" {
				live = append(live, i)
			}
		}
	}
	return live
}

// Live returns the IDs of the instances that are not terminated, in order, and how many run each AMI.
func (m Moto) Live() (ids []string, byImage map[string]int) {
	byImage = map[string]int{}
	for _, i := range m.Instances() {
		ids = append(ids, *i.InstanceId)
		byImage[aws.ToString(i.ImageId)]++
	}
	slices.Sort(ids)
	return ids, byImage
}

// AddressHolders returns, by its allocation ID, the live instance that has each Elastic IP, or "".
func (m Moto) AddressHolders() map[string]string {
	byInterface := map[string]string{}
	for _, i := range m.Instances() {
		byInterface[*i.NetworkInterfaces[0].NetworkInterfaceId] = *i.InstanceId
	}
	listing, err := m.EC2().DescribeAddresses(context.Background(), &ec2.DescribeAddressesInput{})
	NoError(m.T, err)
	holders := map[string]string{}
	for _, address := range listing.Addresses {
		holders[*address.AllocationId] = byInterface[aws.ToString(address.NetworkInterfaceId)]
	}
	return holders
}
