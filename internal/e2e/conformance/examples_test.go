//go:build peers

package conformance

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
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
	CLI
	moto           Moto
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
			m := StartMoto(t)
			image, upgrade := m.Images()
			test(t, conformance{m.NewCLI(Peer(program)), m, image, upgrade})
		})
	}
}

func (c conformance) set(image string, subnets []string, more string) {
	NoError(c.T, c.Write("terraform.tfvars", fmt.Sprintf("%s\nsubnet_ids = %s\n%s", AMI(image), HCLList(subnets), more)))
}

// converges applies, then checks that exactly the n members run, on the image, and that the next plan is empty.
func (c conformance) converges(n int, image string) (members map[string]string) {
	c.T.Helper()
	c.MustApply()
	ids, byImage := c.moto.Live()
	members = c.IDs()
	Equal(c.T, "live instances", ids, SortedValues(members))
	Equal(c.T, "images", byImage, map[string]int{image: n})
	c.Must("plan", "-detailed-exitcode")
	return members
}

func (c conformance) destroys() {
	c.T.Helper()
	c.Must("destroy", "-auto-approve")
	ids, _ := c.moto.Live()
	Equal(c.T, "instances after destroy", len(ids), 0)
}

func (c conformance) output(name string) (values []string) {
	NoError(c.T, json.Unmarshal([]byte(c.Must("output", "-json", name)), &values))
	return values
}

// registered checks that the members are the group's only targets.
func (c conformance) registered(members map[string]string) {
	c.T.Helper()
	Equal(c.T, "targets", c.moto.Targets(c.output("group")[0]), SortedValues(members))
}

func TestConformanceRegistryExample(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		c.Example("provider")
		c.Example("resources/throttlesafe_instance_batch")
		NoError(t, c.Write("override.tf", `
			provider "throttlesafe" { region = "us-east-1" }
			resource "throttlesafe_instance_batch" "web" { instance_count = 4 }`))
		c.set(c.image, c.moto.Subnets(), "")
		members := c.converges(4, c.image)

		c.Must("state", "rm", Address)
		c.Must("import", Address, "web-prod")
		Equal(t, "instances after import", SortedValues(c.converges(4, c.image)), SortedValues(members))
		c.destroys()
	})
}

func TestConformanceLoadTestExample(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		c.Example("load-test")
		c.set(c.image, c.moto.Subnets(), "workers = 6")
		before := c.converges(6, c.image)

		_, err := c.moto.EC2().TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{before["2"]}})
		NoError(t, err)
		c.set(c.image, c.moto.Subnets(), "workers = 5")
		Equal(t, "keys that changed", ChangedKeys(before, c.converges(5, c.image)), []string{"2", "5"})
		c.destroys()
	})
}

func TestConformanceTrainingLabExample(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		c.Example("training-lab")
		c.set(c.image, c.moto.Subnets(), "seats = 5")
		before := c.converges(5, c.image)

		c.set(c.image, c.moto.Subnets(), "seats = 5\nrebuilds = { seat-003 = \"disk full\" }\ndropped = [\"seat-004\"]")
		Equal(t, "keys that changed", ChangedKeys(before, c.converges(4, c.image)), []string{"seat-003", "seat-004"})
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
	NoError(c.T, json.Unmarshal(c.StateFile(), &state))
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
		out, err := c.moto.EC2().DescribeVolumes(c.T.Context(), &ec2.DescribeVolumesInput{VolumeIds: []string{id}})
		NoError(c.T, err)
		for _, attachment := range out.Volumes[0].Attachments {
			holders[key] = *attachment.InstanceId
		}
	}
	return holders
}

func TestConformanceFixedAddressesExample(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		c.Example("fixed-addresses")
		subnets, err := c.moto.EC2().DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{})
		NoError(t, err)
		subnet := subnets.Subnets[0]
		made, err := c.moto.EC2().CreateSecurityGroup(t.Context(), &ec2.CreateSecurityGroupInput{GroupName: new("role"), Description: new("role"), VpcId: subnet.VpcId})
		NoError(t, err)
		role := fmt.Sprintf("{ security_group_id = %q, instance_profile = null }", *made.GroupId)
		NoError(t, c.Write("terraform.tfvars", fmt.Sprintf("%s\nsubnet_id = %q\ncidr = %q\nsize = 5\nroles = { control = %s, worker = %[4]s }", AMI(c.image), *subnet.SubnetId, *subnet.CidrBlock, role)))
		c.converges(5, c.image)
		Says(t, string(c.StateFile()), `"worker-4": "`+strings.Split(*subnet.CidrBlock, ".0/")[0]+`.14"`)
		c.destroys()
	})
}

func TestConformanceSleepingLabExample(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		c.Example("sleeping-lab")
		c.set(c.image, c.moto.Subnets(), "seats = 3")
		members := c.converges(3, c.image)
		_, err := c.moto.EC2().StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{members["1"]}})
		NoError(t, err)
		Says(t, c.Must("plan"), `1 to start: "1"`)
		Equal(t, "records", len(c.resources("aws_route53_record")), 3)

		c.set(c.image, c.moto.Subnets(), "seats = 3\nparked = true")
		Equal(t, "members", c.converges(3, c.image), members)
		Equal(t, "records at night", len(c.resources("aws_route53_record")), 0)
		c.destroys()
	})
}

func TestConformanceBesideHashicorpAWS(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		configure := func(image, tag string, groups int) {
			c.WriteMain(Required + network + ResourceBlock(Count(4), `name = "web *? 本番"`, AMI(image),
				`subnet_ids = aws_subnet.main[*].id`, `target_group_arns = [aws_lb_target_group.web.arn]`,
				fmt.Sprintf(`vpc_security_group_ids = slice(aws_security_group.web[*].id, 0, %d)`, groups),
				fmt.Sprintf("tags = { env = %q }\nvolume_tags = { env = %[1]q }", tag), "rolling_update { max_surge = 2 }",
				"timeouts {\ncreate = \"90s\"\nupdate = \"90s\"\n}"))
		}
		configure(c.image, "test", 1)
		members := c.converges(4, c.image)
		c.registered(members)

		configure(c.image, "本番", 2)
		Equal(t, "members after changes in place", c.converges(4, c.image), members)

		configure(c.upgrade, "本番", 2)
		c.registered(c.converges(4, c.upgrade))
		c.destroys()
	})
}

func TestConformanceAMembersSecretIsNeverPrinted(t *testing.T) {
	for _, terraform := range []string{"terraform", "tofu"} {
		t.Run(terraform, func(t *testing.T) {
			CheckSecretsStayHidden(t, Peer(terraform), "v1-sensitive-first", "v1-sensitive", "v2-sensitive")
		})
	}
}
