//go:build peers

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// volumeOf takes the expressions of an instance's zone and ID.
const volumeOf = `
resource "aws_ebs_volume" "data" {
  availability_zone = %s
  size              = 10
}

resource "aws_volume_attachment" "data" {
  device_name = "/dev/sdf"
  volume_id   = aws_ebs_volume.data.id
  instance_id = %s
}
`

func TestConformanceMovingInExample(t *testing.T) {
	underEachProgram(t, func(t *testing.T, c conformance) {
		noError(t, c.Write("network.tf", network))
		c.write(fmt.Sprintf(`
			resource "aws_instance" "web" {
			  count         = 4
			  ami           = %q
			  instance_type = "m5.large"
			  subnet_id     = aws_subnet.main[count.index %% 2].id
			  tags          = { Name = "web" }
			}
			resource "aws_lb_target_group_attachment" "web" {
			  count            = 4
			  target_group_arn = aws_lb_target_group.web.arn
			  target_id        = aws_instance.web[count.index].id
			}
			output "ids" { value = aws_instance.web[*].id }`, c.image))
		noError(t, c.Write("volume.tf", fmt.Sprintf(volumeOf, "aws_instance.web[1].availability_zone", "aws_instance.web[1].id")))
		c.apply()
		ids, subnets := c.output("ids"), c.output("subnets")
		settings := fmt.Sprintf("instance_ids = %s\ntarget_group_arn = %q\nwave = 2", hclList(ids), c.output("group")[0])

		noError(t, os.Remove(filepath.Join(c.Dir, "main.tf")))
		c.example("moving-in")
		c.set(c.image, subnets, settings)
		noError(t, c.Write("volume.tf", fmt.Sprintf(volumeOf, address+".availability_zones[1]", address+".instance_ids[1]")))
		says(t, c.ok("plan"), "1 to add, 0 to change, 0 to destroy", "will adopt 4 instances")
		members := c.converges(4, c.image)
		c.ok("state", "rm", "aws_volume_attachment.data", "aws_ebs_volume.data")
		noError(t, c.Write("volume.tf", ""))
		equal(t, "members", members, map[string]string{"0": ids[0], "1": ids[1], "2": ids[2], "3": ids[3]})
		c.registered(members)

		c.set(c.upgrade, subnets, settings)
		members = c.converges(4, c.upgrade)
		c.registered(members)

		noError(t, c.Write("terraform.tfvars", ""))
		c.write(required + fmt.Sprintf(`
			removed {
			  from = throttlesafe_instance_batch.web
			  lifecycle { destroy = false }
			}
			import {
			  for_each = toset(%s)
			  to       = aws_instance.out[each.key]
			  id       = each.value
			}
			resource "aws_instance" "out" {
			  for_each      = toset(%[1]s)
			  ami           = %q
			  instance_type = "m5.large"
			}`, hclList(sortedValues(members)), c.upgrade))
		c.apply()
		ids, _ = c.moto.live()
		equal(t, "instances after moving out", ids, sortedValues(members))
		c.registered(members)
	})
}

// This follows the moving-in guide, in both directions.
func TestConformanceMovingAModule(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		examples, root := os.DirFS("../../examples/moving-a-module"), c.Dir
		noError(t, os.CopyFS(root, examples))
		c.Dir = filepath.Join(root, "1-instances")
		subnets := c.moto.subnets()[:2]
		moveTo := func(stage, variables, plan string) {
			noError(t, c.CopyFrom(filepath.Join(root, stage)))
			c.set(c.image, subnets, variables)
			c.ok("init")
			says(t, c.apply(), plan)
		}
		moveTo("1-instances", "", "8 added")
		ids, volumes := c.output("instance_ids"), c.output("volume_ids")
		unchanged := func() {
			t.Helper()
			c.ok("plan", "-detailed-exitcode")
			live, _ := c.moto.live()
			provisioned, err := os.ReadFile(filepath.Join(c.Dir, "provisioned.txt"))
			noError(t, err)
			equal(t, "live instances", live, slices.Sorted(slices.Values(ids)))
			equal(t, "provisioned", slices.Sorted(slices.Values(strings.Fields(string(provisioned)))), live)
			equal(t, "outputs", slices.Concat(c.output("instance_ids"), c.output("volume_ids")), slices.Concat(ids, volumes))
			equal(t, "holders", c.holders(map[string]string{"0": volumes[0], "1": volumes[1]}), map[string]string{"0": ids[0], "1": ids[1]})
		}
		moveTo("2-batch", "instance_ids = "+hclList(ids), "3 added, 0 changed, 0 destroyed")
		unchanged()
		moveTo("3-instances-again", "instance_ids = "+hclList(ids)+"\nvolume_ids = "+hclList(volumes), "4 imported, 0 added, 2 changed, 0 destroyed")
		unchanged()
	})
}
