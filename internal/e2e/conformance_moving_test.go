//go:build peers

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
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

// The moving-in guide's code is that of this example, which this takes in, through a roll, and out again.
func TestConformanceMovingAModule(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		root := c.Dir
		noError(t, os.CopyFS(root, os.DirFS("../../examples/moving-a-module")))
		c.Dir = filepath.Join(root, "1-instances")
		// moto puts an instance that is launched on an existing interface in the first zone, wherever that is.
		subnets := slices.Repeat(c.moto.subnets()[:1], 3)
		group := c.moto.newTargetGroup()
		configure := func(stage, image string, variables ...string) {
			noError(t, c.CopyFrom(filepath.Join(root, stage)))
			c.set(image, subnets, strings.Join(append(variables, fmt.Sprintf("target_group_arn = %q", group)), "\n"))
			c.ok("init")
		}
		configure("1-instances", c.image)
		c.apply()
		ids := c.output("instance_ids")
		volumes := c.output("volume_ids")
		addresses := c.resources("aws_eip")
		noted := []string{"instance_ids = " + hclList(ids), "interface_ids = " + hclList(c.output("interface_ids"))}

		// whole returns the instances that have their own volume and address, and are registered.
		whole := func() (members []string) {
			addressHolders := c.moto.addressHolders()
			targets := c.moto.targets(group)
			for n, volume := range volumes {
				key := strconv.Itoa(n)
				id := c.holders(map[string]string{key: volume})[key]
				if addressHolders[addresses[key]] == id && slices.Contains(targets, id) {
					members = append(members, id)
				}
			}
			return members
		}
		launched := ids
		settled := func() {
			t.Helper()
			live, _ := c.moto.live()
			provisioned, err := os.ReadFile(filepath.Join(c.Dir, "provisioned.txt"))
			noError(t, err)
			equal(t, "members that are whole", whole(), ids)
			equal(t, "live instances", live, slices.Sorted(slices.Values(ids)))
			equal(t, "targets", c.moto.targets(group), live)
			equal(t, "provisioned", slices.Sorted(slices.Values(strings.Fields(string(provisioned)))), slices.Sorted(slices.Values(launched)))
			c.ok("plan", "-detailed-exitcode")
		}
		// apply returns its output, and the most members that lacked something after any one write.
		apply := func() (output string, mostDown int) {
			var mu sync.Mutex
			look := func() {
				mu.Lock()
				defer mu.Unlock()
				mostDown = max(mostDown, len(volumes)-len(whole()))
			}
			output = c.watched(func(call sim.Call) sim.Fault {
				if strings.HasPrefix(call.Action, "Describe") {
					return sim.Fault{}
				}
				return sim.Fault{Then: look}
			}).apply()
			mu.Lock()
			defer mu.Unlock()
			return output, mostDown
		}

		configure("2-batch", c.image, noted...)
		output, mostDown := apply()
		says(t, output, "will adopt 3 instances", "3 imported, 4 added, 3 changed, 0 destroyed")
		equal(t, "most members down while moving in", mostDown, 0)
		settled()

		configure("2-batch", c.upgrade, noted...)
		output, mostDown = apply()
		says(t, output, "will terminate 3 instances")
		equal(t, "most members down in the roll", mostDown, 1)
		ids = c.output("instance_ids")
		launched = slices.Concat(launched, ids)
		settled()

		configure("3-instances-again", c.upgrade, "instance_ids = "+hclList(ids), "volume_ids = "+hclList(volumes))
		says(t, c.apply(), "6 imported, 3 added", "0 destroyed")
		settled()
	})
}
