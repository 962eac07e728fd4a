//go:build peers

package conformance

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

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// watched returns the same workspace, in which before is asked about each call ahead of moto.
func (c conformance) watched(before func(sim.Call) sim.Fault) conformance {
	target, err := url.Parse(c.moto.URL)
	NoError(c.T, err)
	front := sim.NewFront(sim.Moto(target, 0), sim.Limits{})
	front.SetFaults(before)
	server := httptest.NewServer(front)
	c.T.Cleanup(server.Close)
	c.Endpoint = server.URL
	return c
}

// playCluster does what moto leaves undone: each guest that runs has reported by the next listing.
func playCluster(m Moto, call sim.Call) sim.Fault {
	if call.Action != "DescribeInstances" {
		return endAttachments(m, call)
	}
	for _, i := range m.Instances() {
		silent := !slices.ContainsFunc(i.Tags, func(tag types.Tag) bool { return *tag.Key == "Ready" })
		if silent && i.State.Name == types.InstanceStateNameRunning {
			_, err := m.EC2().CreateTags(m.T.Context(), &ec2.CreateTagsInput{
				Resources: []string{*i.InstanceId},
				Tags:      []types.Tag{{Key: new("Ready"), Value: new("true")}},
			})
			NoError(m.T, err)
		}
	}
	return sim.Fault{}
}

// endAttachments answers as EC2 does for an interface whose instance is terminated.
// moto keeps it attached and refuses to detach it, so hashicorp/aws could never delete it.
func endAttachments(m Moto, call sim.Call) sim.Fault {
	if call.Action != "DetachNetworkInterface" {
		return sim.Fault{}
	}
	for _, i := range m.Instances() {
		if aws.ToString(i.NetworkInterfaces[0].Attachment.AttachmentId) == call.Params.Get("AttachmentId") {
			return sim.Fault{}
		}
	}
	return Refused("InvalidAttachmentID.NotFound", "The attachment does not exist.")
}

// cluster is examples/cluster, with the values of its variables.
type cluster struct {
	conformance
	subnets   map[string]string // by key
	snapshots map[string]string
	more      string
}

func newCluster(c conformance, keys ...string) *cluster {
	k := &cluster{conformance: c.watched(func(call sim.Call) sim.Fault { return playCluster(c.moto, call) }), subnets: map[string]string{}, snapshots: map[string]string{}}
	for _, key := range keys {
		k.add(key)
	}
	k.Example("cluster")
	return k
}

func (k *cluster) add(key string) { k.subnets[key] = k.moto.Subnets()[len(k.subnets)] }

func (k *cluster) writeVariables() {
	var nodes strings.Builder
	for key, subnet := range k.subnets {
		snapshot := "null"
		if id := k.snapshots[key]; id != "" {
			snapshot = fmt.Sprintf("%q", id)
		}
		fmt.Fprintf(&nodes, "%s = { subnet_id = %q, snapshot_id = %s }\n", key, subnet, snapshot)
	}
	NoError(k.T, k.Write("terraform.tfvars", fmt.Sprintf("%s\nnodes = {\n%s}\n%s", AMI(k.image), &nodes, k.more)))
}

// step makes one apply, after which each node has its own volume and address, and nothing else exists.
func (k *cluster) step() (output string) {
	k.T.Helper()
	k.writeVariables()
	output = k.MustApply()
	members := k.IDs()
	live, byImage := k.moto.Live()
	Equal(k.T, "keys", slices.Sorted(maps.Keys(members)), slices.Sorted(maps.Keys(k.subnets)))
	Equal(k.T, "live instances", live, SortedValues(members))
	Equal(k.T, "images", byImage, map[string]int{k.image: len(members)})
	Equal(k.T, "holders of the volumes", k.holders(k.resources("aws_ebs_volume")), members)
	addresses := k.moto.AddressHolders()
	for key, id := range k.resources("aws_eip") {
		Equal(k.T, "holder of the address of "+key, addresses[id], members[key])
	}
	Equal(k.T, "addresses and data volumes", []int{len(addresses), k.dataVolumes()}, []int{len(members), len(members)})
	return output
}

func (k *cluster) dataVolumes() (n int) {
	listing, err := k.moto.EC2().DescribeVolumes(k.T.Context(), &ec2.DescribeVolumesInput{})
	NoError(k.T, err)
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
	Equal(t, "destroys before and after the update", []bool{strings.Contains(before, "Destroying..."), strings.Contains(after, "Destroying...")}, []bool{false, true})
}

func TestConformanceClusterExample(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		k := newCluster(c, "a", "b", "c")
		k.step()
		members := k.IDs()

		k.more = "owner = \"本番\"\ninstance_type = \"r5.large\"\nroot_size = 40\n"
		k.step()
		Equal(t, "members replaced", ChangedKeys(members, k.IDs()), nil)

		k.image = c.upgrade
		delete(k.subnets, "c")
		output := k.step()
		Says(t, output, "0 to add, 1 to change, 3 to destroy", "terminated first, 1 at a time")
		destroysLast(t, output)
		k.Must("plan", "-detailed-exitcode")
	})
}

func TestConformanceWholeLifeOfACluster(t *testing.T) {
	underTerraform(t, func(t *testing.T, c conformance) {
		k := newCluster(c, "a", "b")
		k.step()
		changes := func(keys ...string) (output string) {
			t.Helper()
			before := k.IDs()
			output = k.step()
			Equal(t, "keys that lost their instance", ChangedKeys(before, k.IDs()), keys)
			return output
		}

		k.add("c")
		Says(t, changes(), "3 added, 1 changed, 0 destroyed")

		volumes := k.resources("aws_ebs_volume")
		interfaces := k.resources("aws_network_interface")
		delete(k.subnets, "b")
		output := changes("b")
		Says(t, output, fmt.Sprintf("Members use %q, %q.", interfaces["b"], volumes["b"]))
		destroysLast(t, output)

		snapshot, err := c.moto.EC2().CreateSnapshot(t.Context(), &ec2.CreateSnapshotInput{VolumeId: new(volumes["a"])})
		NoError(t, err)
		k.snapshots["a"] = *snapshot.SnapshotId
		output = changes("a")
		Says(t, output, fmt.Sprintf("Members use %q.", volumes["a"]), "1 added, 1 changed, 1 destroyed")
		destroysLast(t, output)

		renamed := k.IDs()["c"]
		k.subnets["d"] = k.subnets["c"]
		delete(k.subnets, "c")
		var moves strings.Builder
		for _, resource := range []string{"aws_ebs_volume.data", "aws_network_interface.node", "aws_eip.node"} {
			fmt.Fprintf(&moves, "moved {\nfrom = %s[\"c\"]\nto = %[1]s[\"d\"]\n}\n", resource)
		}
		NoError(t, k.Write("moved.tf", moves.String()))
		Says(t, changes("c"), "0 added, 1 changed, 0 destroyed")
		Equal(t, "the renamed node", k.IDs()["d"], renamed)

		k.image = c.upgrade
		Says(t, changes("a", "d"), "0 added, 1 changed, 0 destroyed")
		k.Must("plan", "-detailed-exitcode")

		k.destroys()
		Equal(t, "addresses and data volumes", len(c.moto.AddressHolders())+k.dataVolumes(), 0)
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
		NoError(t, k.Write("override.tf", withoutTheSetting))
		k.step()
		members := k.IDs()

		delete(k.subnets, "b")
		k.writeVariables()
		Says(t, k.Exits(1, "apply", "-auto-approve"), "needs lifecycle { create_before_destroy = true }", "VolumeInUse")

		k.add("b")
		NoError(t, os.Remove(filepath.Join(k.Dir, "override.tf")))
		k.step()
		Equal(t, "members", k.IDs(), members)

		delete(k.subnets, "b")
		destroysLast(t, k.step())
		Equal(t, "keys that lost their instance", ChangedKeys(members, k.IDs()), []string{"b"})
	})
}
