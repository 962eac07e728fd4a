//go:build peers

package e2e

import (
	"fmt"
	"maps"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// watched returns the same workspace, in which before is asked about each call ahead of moto.
func (c conformance) watched(before func(sim.Call) sim.Fault) conformance {
	target, err := url.Parse(c.moto.url)
	noError(c.t, err)
	front := sim.NewFront(sim.Moto(target, 0), sim.Limits{})
	front.SetFaults(before)
	server := httptest.NewServer(front)
	c.t.Cleanup(server.Close)
	c.Endpoint = server.URL
	return c
}

// playCluster does what moto leaves undone: each guest that runs has reported by the next listing.
func (m moto) playCluster(call sim.Call) sim.Fault {
	if call.Action != "DescribeInstances" {
		return m.endAttachments(call)
	}
	for _, i := range m.instances() {
		silent := !slices.ContainsFunc(i.Tags, func(tag types.Tag) bool { return *tag.Key == "Ready" })
		if silent && i.State.Name == types.InstanceStateNameRunning {
			_, err := m.ec2().CreateTags(m.t.Context(), &ec2.CreateTagsInput{
				Resources: []string{*i.InstanceId},
				Tags:      []types.Tag{{Key: new("Ready"), Value: new("true")}},
			})
			noError(m.t, err)
		}
	}
	return sim.Fault{}
}

// endAttachments answers as EC2 does for an interface whose instance is terminated.
// moto keeps it attached and refuses to detach it, so hashicorp/aws could never delete it.
func (m moto) endAttachments(call sim.Call) sim.Fault {
	if call.Action != "DetachNetworkInterface" {
		return sim.Fault{}
	}
	for _, i := range m.instances() {
		if aws.ToString(i.NetworkInterfaces[0].Attachment.AttachmentId) == call.Params.Get("AttachmentId") {
			return sim.Fault{}
		}
	}
	return refused("InvalidAttachmentID.NotFound", "The attachment does not exist.")
}

// cluster is examples/cluster, with the values of its variables.
type cluster struct {
	conformance
	subnets   map[string]string // by key
	snapshots map[string]string
	more      string
}

func newCluster(c conformance, keys ...string) *cluster {
	k := &cluster{conformance: c.watched(c.moto.playCluster), subnets: map[string]string{}, snapshots: map[string]string{}}
	for _, key := range keys {
		k.add(key)
	}
	k.example("cluster")
	return k
}

func (k *cluster) add(key string) { k.subnets[key] = k.moto.subnets()[len(k.subnets)] }

func (k *cluster) writeVariables() {
	var nodes strings.Builder
	for key, subnet := range k.subnets {
		snapshot := "null"
		if id := k.snapshots[key]; id != "" {
			snapshot = fmt.Sprintf("%q", id)
		}
		fmt.Fprintf(&nodes, "%s = { subnet_id = %q, snapshot_id = %s }\n", key, subnet, snapshot)
	}
	noError(k.t, k.Write("terraform.tfvars", fmt.Sprintf("%s\nnodes = {\n%s}\n%s", ami(k.image), &nodes, k.more)))
}

// step makes one apply, after which each node has its own volume and address, and nothing else exists.
func (k *cluster) step() (output string) {
	k.t.Helper()
	k.writeVariables()
	output = k.apply()
	members := k.ids()
	live, byImage := k.moto.live()
	equal(k.t, "keys", slices.Sorted(maps.Keys(members)), slices.Sorted(maps.Keys(k.subnets)))
	equal(k.t, "live instances", live, sortedValues(members))
	equal(k.t, "images", byImage, map[string]int{k.image: len(members)})
	equal(k.t, "holders of the volumes", k.holders(k.resources("aws_ebs_volume")), members)
	addresses := k.moto.addressHolders()
	for key, id := range k.resources("aws_eip") {
		equal(k.t, "holder of the address of "+key, addresses[id], members[key])
	}
	equal(k.t, "addresses and data volumes", []int{len(addresses), k.dataVolumes()}, []int{len(members), len(members)})
	return output
}

func (k *cluster) dataVolumes() (n int) {
	listing, err := k.moto.ec2().DescribeVolumes(k.t.Context(), &ec2.DescribeVolumesInput{})
	noError(k.t, err)
	for _, volume := range listing.Volumes {
		if aws.ToInt32(volume.Size) == 100 {
			n++
		}
	}
	return n
}

// destroysLast checks that an apply began no destroy until it had updated the batch.
func destroysLast(t *testing.T, output string) {
	t.Helper()
	before, after, _ := strings.Cut(output, "throttlesafe_instance_batch.cluster: Modifications complete")
	equal(t, "destroys before and after the update", []bool{strings.Contains(before, "Destroying..."), strings.Contains(after, "Destroying...")}, []bool{false, true})
}

func TestConformanceClusterExample(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		k := newCluster(c, "a", "b", "c")
		k.step()
		members := k.ids()

		k.more = "owner = \"本番\"\ninstance_type = \"r5.large\"\nroot_size = 40\n"
		k.step()
		equal(t, "members replaced", changedKeys(members, k.ids()), nil)

		k.image = c.upgrade
		delete(k.subnets, "c")
		output := k.step()
		says(t, output, "0 to add, 1 to change, 3 to destroy", "terminated first, 1 at a time")
		destroysLast(t, output)
		k.ok("plan", "-detailed-exitcode")
	})
}

func TestConformanceWholeLifeOfACluster(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		k := newCluster(c, "a", "b")
		k.step()
		changes := func(keys ...string) (output string) {
			t.Helper()
			before := k.ids()
			output = k.step()
			equal(t, "keys that lost their instance", changedKeys(before, k.ids()), keys)
			return output
		}

		k.add("c")
		says(t, changes(), "3 added, 1 changed, 0 destroyed")

		volumes := k.resources("aws_ebs_volume")
		interfaces := k.resources("aws_network_interface")
		delete(k.subnets, "b")
		output := changes("b")
		says(t, output, fmt.Sprintf("Members use %q, %q.", interfaces["b"], volumes["b"]))
		destroysLast(t, output)

		snapshot, err := c.moto.ec2().CreateSnapshot(t.Context(), &ec2.CreateSnapshotInput{VolumeId: new(volumes["a"])})
		noError(t, err)
		k.snapshots["a"] = *snapshot.SnapshotId
		output = changes("a")
		says(t, output, fmt.Sprintf("Members use %q.", volumes["a"]), "1 added, 1 changed, 1 destroyed")
		destroysLast(t, output)

		renamed := k.ids()["c"]
		k.subnets["d"] = k.subnets["c"]
		delete(k.subnets, "c")
		var moves strings.Builder
		for _, resource := range []string{"aws_ebs_volume.data", "aws_network_interface.node", "aws_eip.node"} {
			fmt.Fprintf(&moves, "moved {\nfrom = %s[\"c\"]\nto = %[1]s[\"d\"]\n}\n", resource)
		}
		noError(t, k.Write("moved.tf", moves.String()))
		says(t, changes("c"), "0 added, 1 changed, 0 destroyed")
		equal(t, "the renamed node", k.ids()["d"], renamed)

		k.image = c.upgrade
		says(t, changes("a", "d"), "0 added, 1 changed, 0 destroyed")
		k.ok("plan", "-detailed-exitcode")

		k.destroys()
		equal(t, "addresses and data volumes", len(c.moto.addressHolders())+k.dataVolumes(), 0)
	})
}

// withoutTheSetting makes the example as it was without create_before_destroy, but for a delete that gives up soon.
// State keeps that timeout, so it has to allow for one that succeeds.
const withoutTheSetting = `
resource "aws_ebs_volume" "data" {
  lifecycle { create_before_destroy = false }
  timeouts { delete = "30s" }
}
resource "aws_network_interface" "node" {
  lifecycle { create_before_destroy = false }
}
resource "aws_eip" "node" {
  lifecycle { create_before_destroy = false }
}`

// This follows the guide to members that keep their address and disks.
func TestConformanceWayOutOfAStuckDestroy(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		k := newCluster(c, "a", "b")
		noError(t, k.Write("override.tf", withoutTheSetting))
		k.step()
		members := k.ids()

		delete(k.subnets, "b")
		k.writeVariables()
		says(t, k.exits(1, "apply", "-auto-approve"), "needs lifecycle { create_before_destroy = true }", "VolumeInUse")

		k.add("b")
		noError(t, os.Remove(filepath.Join(k.Dir, "override.tf")))
		k.step()
		equal(t, "members", k.ids(), members)

		delete(k.subnets, "b")
		destroysLast(t, k.step())
		equal(t, "keys that lost their instance", changedKeys(members, k.ids()), []string{"b"})
	})
}
