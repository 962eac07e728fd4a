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

// live returns the IDs of the instances that are not terminated, in order, and how many run each AMI.
func (m moto) live() (ids []string, byImage map[string]int) {
	listing, err := m.ec2().DescribeInstances(context.Background(), &ec2.DescribeInstancesInput{})
	noError(m.t, err)
	byImage = map[string]int{}
	for _, reservation := range listing.Reservations {
		for _, i := range reservation.Instances {
			if i.State.Name != "terminated" {
				ids = append(ids, *i.InstanceId)
				byImage[aws.ToString(i.ImageId)]++
			}
		}
	}
	slices.Sort(ids)
	return ids, byImage
}
