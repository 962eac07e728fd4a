package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func clusterFile(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("..", "..", "examples", "cluster", name))
	noError(t, err)
	return string(content)
}

// writeNodes stands in for the example's resources of hashicorp/aws. Node n has interface n, and the nth of the volumes.
func (c cli) writeNodes(volumes string) {
	noError(c.t, c.Write("nodes.tf", `locals {
		instance_profile = "node"
		nodes = { for n, volume in `+volumes+` : n => { volume_id = format("vol-%08x", volume), interface_id = format("eni-%08x", n) } }
	}`))
}

func TestAccClusterExample(t *testing.T) {
	const badAMI = "ami-0000000b"
	c := newCLI(t, sim.Options{Guest: func(i *sim.Instance) []sim.Act {
		if i.AMI == badAMI {
			return []sim.Act{saysAfter(time.Second, "failed: /data is not mounted")}
		}
		return []sim.Act{saysAfter(time.Second, "true")}
	}})
	c.underExamplePolicy()
	c.putNamed(7)
	c.writeNodes("range(6)")
	noError(t, c.Write("report-ready.sh", clusterFile(t, "report-ready.sh")))
	c.write(clusterFile(t, "main.tf"))
	noError(t, c.Write("terraform.tfvars", ami(oldAMI)))
	c.apply()
	before := c.ids()
	says(t, string(c.Instance(before["2"]).UserData), "Store_vol00000002")

	noError(t, c.Write("terraform.tfvars", ami(newAMI)))
	fewest := c.fewestReady(func() { says(t, c.apply(), "terminated first, 1 at a time") })
	equal(t, "members replaced, and fewest ready", []int{len(changedKeys(before, c.ids())), fewest}, []int{6, 5})
	equal(t, "volumes", c.holders(6, volumeID), c.ids())
	equal(t, "interfaces", c.holders(6, interfaceID), c.ids())

	before = c.ids()
	noError(t, c.Write("terraform.tfvars", ami(badAMI)))
	for range 2 {
		says(t, c.exits(1, "apply", "-auto-approve"), `"0" (i-`, `is tagged "Ready" = "failed: /data is not mounted"`)
		equal(t, "members lost to a bad image", changedKeys(before, c.ids()), []string{"0"})
	}
	noError(t, c.Write("terraform.tfvars", ami(newAMI)))
	c.apply()

	// Only a first boot would mount another volume.
	c.writeNodes("[0, 1, 6, 3, 4, 5]")
	before = c.ids()
	says(t, c.apply(), "will let go of 1 resource", `Members use "vol-00000002"`)
	equal(t, "members replaced for another volume", changedKeys(before, c.ids()), []string{"2"})
	c.finish(6)
}

func TestAGuestOfTheClusterCanWriteOnlyItsOwnReadyTag(t *testing.T) {
	a := newAccount(t, sim.Options{}, sim.Limits{})
	own := a.Put(sim.Instance{Subnet: "subnet-a"})
	other := a.Put(sim.Instance{Subnet: "subnet-a"})
	noError(t, a.SetPolicy([]byte(clusterFile(t, "guest-policy.json"))))
	guest := ec2.New(ec2.Options{
		Region:       "us-east-1",
		BaseEndpoint: new(a.serve()),
		Credentials:  credentials.NewStaticCredentialsProvider(own, "fake", ""),
	})
	mayWrite := func(id string, keys ...string) bool {
		input := &ec2.CreateTagsInput{Resources: []string{id}}
		for _, key := range keys {
			input.Tags = append(input.Tags, types.Tag{Key: &key, Value: new("true")})
		}
		_, err := guest.CreateTags(t.Context(), input)
		return err == nil
	}
	equal(t, "its ready tag", mayWrite(own, "Ready"), true)
	equal(t, "another's ready tag", mayWrite(other, "Ready"), false)
	equal(t, "a tag of the batch's", mayWrite(own, tagID), false)
	equal(t, "both at once", mayWrite(own, "Ready", tagID), false)
	_, err := guest.DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: []string{own}})
	equal(t, "it may delete tags", err == nil, false)
}

func TestTheClustersScriptReportsThroughThrottles(t *testing.T) {
	for mounted, want := range map[string]string{"true": "Key=Ready,Value=true", "false": "Key=Ready,Value=failed: /data is not mounted"} {
		// Functions stand in for the programs, so the script reaches no address. The first two reports are throttled.
		script := `
			curl() { echo answer; }
			sleep() { :; }
			mountpoint() { ` + mounted + `; }
			aws() { tries=$((${tries:-0} + 1)); [ $tries -gt 2 ] && echo "$@"; }
		` + clusterFile(t, "report-ready.sh")
		output, err := exec.CommandContext(t.Context(), "sh", "-c", script).CombinedOutput()
		noError(t, err)
		equal(t, "the report", string(output), "ec2 create-tags --region answer --resources answer --tags "+want+"\n")
	}
}
