//go:build peers

package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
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
		NoError(t, c.Write("network.tf", network))
		c.WriteMain(fmt.Sprintf(`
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
		NoError(t, c.Write("volume.tf", fmt.Sprintf(volumeOf, "aws_instance.web[1].availability_zone", "aws_instance.web[1].id")))
		c.MustApply()
		ids, subnets := c.output("ids"), c.output("subnets")
		settings := fmt.Sprintf("instance_ids = %s\ntarget_group_arn = %q\nwave = 2", HCLList(ids), c.output("group")[0])

		NoError(t, os.Remove(filepath.Join(c.Dir, "main.tf")))
		c.Example("moving-in")
		c.set(c.image, subnets, settings)
		NoError(t, c.Write("volume.tf", fmt.Sprintf(volumeOf, Address+".availability_zones[1]", Address+".instance_ids[1]")))
		Says(t, c.Must("plan"), "1 to add, 0 to change, 0 to destroy", "will adopt 4 instances")
		members := c.converges(4, c.image)
		c.Must("state", "rm", "aws_volume_attachment.data", "aws_ebs_volume.data")
		NoError(t, c.Write("volume.tf", ""))
		Equal(t, "members", members, map[string]string{"0": ids[0], "1": ids[1], "2": ids[2], "3": ids[3]})
		c.registered(members)

		c.set(c.upgrade, subnets, settings)
		members = c.converges(4, c.upgrade)
		c.registered(members)

		NoError(t, c.Write("terraform.tfvars", ""))
		c.WriteMain(Required + fmt.Sprintf(`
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
			}`, HCLList(SortedValues(members)), c.upgrade))
		c.MustApply()
		ids, _ = c.moto.Live()
		Equal(t, "instances after moving out", ids, SortedValues(members))
		c.registered(members)
	})
}

// The moving-in guide's code is that of this example, which this takes in, through a roll, and out again.
func TestConformanceMovingAModule(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		root := c.Dir
		NoError(t, os.CopyFS(root, os.DirFS(Path("examples/moving-a-module"))))
		c.Dir = filepath.Join(root, "1-instances")
		// moto puts an instance that is launched on an existing interface in the first zone, wherever that is.
		subnets := slices.Repeat(c.moto.Subnets()[:1], 3)
		group := c.moto.NewTargetGroup()
		configure := func(stage, image string, variables ...string) {
			NoError(t, c.CopyFrom(filepath.Join(root, stage)))
			c.set(image, subnets, strings.Join(append(variables, fmt.Sprintf("target_group_arn = %q", group)), "\n"))
			c.Must("init")
		}
		configure("1-instances", c.image)
		c.MustApply()
		ids := c.output("instance_ids")
		volumes := c.output("volume_ids")
		addresses := c.resources("aws_eip")
		noted := []string{"instance_ids = " + HCLList(ids), "interface_ids = " + HCLList(c.output("interface_ids"))}

		// whole returns the instances that have their own volume and address, and are registered.
		whole := func() (members []string) {
			addressHolders := c.moto.AddressHolders()
			targets := c.moto.Targets(group)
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
			live, _ := c.moto.Live()
			provisioned, err := os.ReadFile(filepath.Join(c.Dir, "provisioned.txt"))
			NoError(t, err)
			Equal(t, "members that are whole", whole(), ids)
			Equal(t, "live instances", live, slices.Sorted(slices.Values(ids)))
			Equal(t, "targets", c.moto.Targets(group), live)
			Equal(t, "provisioned", slices.Sorted(slices.Values(strings.Fields(string(provisioned)))), slices.Sorted(slices.Values(launched)))
			c.Must("plan", "-detailed-exitcode")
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
			}).MustApply()
			mu.Lock()
			defer mu.Unlock()
			return output, mostDown
		}

		configure("2-batch", c.image, noted...)
		output, mostDown := apply()
		Says(t, output, "will adopt 3 instances", "3 imported, 4 added, 3 changed, 0 destroyed")
		Equal(t, "most members down while moving in", mostDown, 0)
		settled()

		configure("2-batch", c.upgrade, noted...)
		output, mostDown = apply()
		Says(t, output, "will terminate 3 instances")
		Equal(t, "most members down in the roll", mostDown, 1)
		ids = c.output("instance_ids")
		launched = slices.Concat(launched, ids)
		settled()

		configure("3-instances-again", c.upgrade, "instance_ids = "+HCLList(ids), "volume_ids = "+HCLList(volumes))
		Says(t, c.MustApply(), "6 imported, 3 added", "0 destroyed")
		settled()
	})
}
