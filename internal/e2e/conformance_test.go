//go:build peers

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// These tests use nothing of our simulator, so they catch a mistake that it shares with the provider.

// network is what hashicorp/aws creates for a batch.
const network = `
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }

resource "aws_subnet" "main" {
  count             = 2
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  availability_zone = ["us-east-1a", "us-east-1b"][count.index]
}

resource "aws_security_group" "web" {
  count  = 2
  vpc_id = aws_vpc.main.id
}

resource "aws_lb_target_group" "web" {
  vpc_id   = aws_vpc.main.id
  port     = 80
  protocol = "HTTP"
}

output "subnets" { value = aws_subnet.main[*].id }
output "group" { value = [aws_lb_target_group.web.arn] }
`

type conformance struct {
	cli
	moto           moto
	image, upgrade string
}

func underEachProgram(t *testing.T, test func(*testing.T, conformance)) {
	under(t, test, "terraform", "tofu")
}

// underTerraform is for the examples in which hashicorp/aws waits for minutes.
func underTerraform(t *testing.T, test func(*testing.T, conformance)) { under(t, test, "terraform") }

func under(t *testing.T, test func(*testing.T, conformance), programs ...string) {
	t.Parallel()
	for _, program := range programs {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			m := startMoto(t)
			image, upgrade := m.images()
			test(t, conformance{m.cli(peer(program)), m, image, upgrade})
		})
	}
}

func (c conformance) set(image string, subnets []string, more string) {
	noError(c.t, c.Write("terraform.tfvars", fmt.Sprintf("%s\nsubnet_ids = %s\n%s", ami(image), hclList(subnets), more)))
}

// converges applies, then checks that exactly the n members run, on the image, and that the next plan is empty.
func (c conformance) converges(n int, image string) (members map[string]string) {
	c.t.Helper()
	c.apply()
	ids, byImage := c.moto.live()
	members = c.ids()
	equal(c.t, "live instances", ids, sortedValues(members))
	equal(c.t, "images", byImage, map[string]int{image: n})
	c.ok("plan", "-detailed-exitcode")
	return members
}

func (c conformance) destroys() {
	c.t.Helper()
	c.ok("destroy", "-auto-approve")
	ids, _ := c.moto.live()
	equal(c.t, "instances after destroy", len(ids), 0)
}

func (c conformance) output(name string) (values []string) {
	noError(c.t, json.Unmarshal([]byte(c.ok("output", "-json", name)), &values))
	return values
}

// registered checks that the members are the group's only targets.
func (c conformance) registered(members map[string]string) {
	c.t.Helper()
	equal(c.t, "targets", c.moto.targets(c.output("group")[0]), sortedValues(members))
}

func TestConformanceRegistryExample(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		c.example("provider")
		c.example("resources/throttlesafe_instance_batch")
		noError(t, c.Write("override.tf", `
			provider "throttlesafe" { region = "us-east-1" }
			resource "throttlesafe_instance_batch" "web" { instance_count = 4 }`))
		c.set(c.image, c.moto.subnets(), "")
		members := c.converges(4, c.image)

		c.ok("state", "rm", address)
		c.ok("import", address, "web-prod")
		equal(t, "instances after import", sortedValues(c.converges(4, c.image)), sortedValues(members))
		c.destroys()
	})
}

func TestConformanceLoadTestExample(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		c.example("load-test")
		c.set(c.image, c.moto.subnets(), "workers = 6")
		before := c.converges(6, c.image)

		_, err := c.moto.ec2().TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{before["2"]}})
		noError(t, err)
		c.set(c.image, c.moto.subnets(), "workers = 5")
		equal(t, "keys that changed", changedKeys(before, c.converges(5, c.image)), []string{"2", "5"})
		c.destroys()
	})
}

func TestConformanceTrainingLabExample(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		c.example("training-lab")
		c.set(c.image, c.moto.subnets(), "seats = 5")
		before := c.converges(5, c.image)

		c.set(c.image, c.moto.subnets(), "seats = 5\nrebuilds = { seat-003 = \"disk full\" }\ndropped = [\"seat-004\"]")
		equal(t, "keys that changed", changedKeys(before, c.converges(4, c.image)), []string{"seat-003", "seat-004"})
		c.destroys()
	})
}

// resources returns the IDs in state of the resources of one type.
func (c conformance) resources(resourceType string) map[string]string {
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct {
				Key        any `json:"index_key"`
				Attributes struct{ ID string }
			}
		}
	}
	noError(c.t, json.Unmarshal(c.stateFile(), &state))
	ids := map[string]string{}
	for _, r := range state.Resources {
		for _, i := range r.Instances {
			if r.Type == resourceType {
				ids[fmt.Sprint(i.Key)] = i.Attributes.ID
			}
		}
	}
	return ids
}

// holders returns the instance that each of the volumes is attached to.
func (c conformance) holders(volumes map[string]string) map[string]string {
	holders := map[string]string{}
	for key, id := range volumes {
		out, err := c.moto.ec2().DescribeVolumes(c.t.Context(), &ec2.DescribeVolumesInput{VolumeIds: []string{id}})
		noError(c.t, err)
		for _, attachment := range out.Volumes[0].Attachments {
			holders[key] = *attachment.InstanceId
		}
	}
	return holders
}

func TestConformanceFixedAddressesExample(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		c.example("fixed-addresses")
		subnets, err := c.moto.ec2().DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{})
		noError(t, err)
		subnet := subnets.Subnets[0]
		made, err := c.moto.ec2().CreateSecurityGroup(t.Context(), &ec2.CreateSecurityGroupInput{GroupName: new("role"), Description: new("role"), VpcId: subnet.VpcId})
		noError(t, err)
		role := fmt.Sprintf("{ security_group_id = %q, instance_profile = null }", *made.GroupId)
		noError(t, c.Write("terraform.tfvars", fmt.Sprintf("%s\nsubnet_id = %q\ncidr = %q\nsize = 5\nroles = { control = %s, worker = %[4]s }", ami(c.image), *subnet.SubnetId, *subnet.CidrBlock, role)))
		c.converges(5, c.image)
		says(t, string(c.stateFile()), `"worker-4": "`+strings.Split(*subnet.CidrBlock, ".0/")[0]+`.14"`)
		c.destroys()
	})
}

func TestConformanceSleepingLabExample(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		c.example("sleeping-lab")
		c.set(c.image, c.moto.subnets(), "seats = 3")
		members := c.converges(3, c.image)
		_, err := c.moto.ec2().StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{members["1"]}})
		noError(t, err)
		says(t, c.ok("plan"), `1 to start: "1"`)
		equal(t, "records", len(c.resources("aws_route53_record")), 3)

		c.set(c.image, c.moto.subnets(), "seats = 3\nparked = true")
		equal(t, "members", c.converges(3, c.image), members)
		equal(t, "records at night", len(c.resources("aws_route53_record")), 0)
		c.destroys()
	})
}

func TestConformanceBesideHashicorpAWS(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		configure := func(image, tag string, groups int) {
			c.write(required + network + resourceBlock(count(4), `name = "web *? 本番"`, ami(image),
				`subnet_ids = aws_subnet.main[*].id`, `target_group_arns = [aws_lb_target_group.web.arn]`,
				fmt.Sprintf(`vpc_security_group_ids = slice(aws_security_group.web[*].id, 0, %d)`, groups),
				fmt.Sprintf("tags = { env = %q }\nvolume_tags = { env = %[1]q }", tag), "rolling_update { max_surge = 2 }",
				"timeouts {\ncreate = \"90s\"\nupdate = \"90s\"\n}"))
		}
		configure(c.image, "test", 1)
		members := c.converges(4, c.image)
		c.registered(members)

		configure(c.image, "本番", 2)
		equal(t, "members after changes in place", c.converges(4, c.image), members)

		configure(c.upgrade, "本番", 2)
		c.registered(c.converges(4, c.upgrade))
		c.destroys()
	})
}

func TestConformanceAMembersSecretIsNeverPrinted(t *testing.T) {
	for _, terraform := range []string{"terraform", "tofu"} {
		t.Run(terraform, func(t *testing.T) {
			checkSecretsStayHidden(t, peer(terraform), "v1-sensitive-first", "v1-sensitive", "v2-sensitive")
		})
	}
}
