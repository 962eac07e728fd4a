package e2e

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func clusterFile(t *testing.T, name string) string {
	content, err := os.ReadFile(Path("examples", "cluster", name))
	NoError(t, err)
	return string(content)
}

// writeNodes stands in for the example's resources of hashicorp/aws. Node n has interface n, and the nth of the volumes.
func writeNodes(c CLI, volumes string) {
	NoError(c.T, c.Write("nodes.tf", `locals {
		instance_profile = "node"
		nodes = { for n, volume in `+volumes+` : n => { volume_id = format("vol-%08x", volume), interface_id = format("eni-%08x", n) } }
	}`))
}

func TestAccClusterExample(t *testing.T) {
	const badAMI = "ami-0000000b"
	c := NewCLI(t, sim.Options{Guest: func(i *sim.Instance) []sim.Act {
		if i.AMI == badAMI {
			return []sim.Act{SaysAfter(time.Second, "failed: /data is not mounted")}
		}
		return []sim.Act{SaysAfter(time.Second, "true")}
	}})
	c.UnderExamplePolicy()
	c.PutNamed(7)
	writeNodes(c, "range(6)")
	NoError(t, c.Write("report-ready.sh", clusterFile(t, "report-ready.sh")))
	c.WriteMain(clusterFile(t, "main.tf"))
	NoError(t, c.Write("terraform.tfvars", AMI(OldAMI)))
	c.MustApply()
	before := c.IDs()
	Says(t, string(c.Instance(before["2"]).UserData), "Store_vol00000002")

	NoError(t, c.Write("terraform.tfvars", AMI(NewAMI)))
	fewest := fewestReady(c.Account, func() { Says(t, c.MustApply(), "terminated first, 1 at a time") })
	Equal(t, "members replaced, and fewest ready", []int{len(ChangedKeys(before, c.IDs())), fewest}, []int{6, 5})
	Equal(t, "volumes", c.Holders(6, VolumeID), c.IDs())
	Equal(t, "interfaces", c.Holders(6, InterfaceID), c.IDs())

	before = c.IDs()
	NoError(t, c.Write("terraform.tfvars", AMI(badAMI)))
	for range 2 {
		Says(t, c.Exits(1, "apply", "-auto-approve"), `"0" (i-`, `is tagged "Ready" = "failed: /data is not mounted"`)
		Equal(t, "members lost to a bad image", ChangedKeys(before, c.IDs()), []string{"0"})
	}
	NoError(t, c.Write("terraform.tfvars", AMI(NewAMI)))
	c.MustApply()

	// Only a first boot would mount another volume.
	writeNodes(c, "[0, 1, 6, 3, 4, 5]")
	before = c.IDs()
	Says(t, c.MustApply(), "will let go of 1 resource", `Members use "vol-00000002"`)
	Equal(t, "members replaced for another volume", ChangedKeys(before, c.IDs()), []string{"2"})
	c.Finish(6)
}

func TestAGuestOfTheClusterCanWriteOnlyItsOwnReadyTag(t *testing.T) {
	a := NewAccount(t, sim.Options{}, sim.Limits{})
	own := a.Put(sim.Instance{Subnet: "subnet-a"})
	other := a.Put(sim.Instance{Subnet: "subnet-a"})
	NoError(t, a.SetPolicy([]byte(clusterFile(t, "guest-policy.json"))))
	guest := ec2.New(ec2.Options{
		Region:       "us-east-1",
		BaseEndpoint: new(a.Serve()),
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
	Equal(t, "its ready tag", mayWrite(own, "Ready"), true)
	Equal(t, "another's ready tag", mayWrite(other, "Ready"), false)
	Equal(t, "a tag of the batch's", mayWrite(own, TagID), false)
	Equal(t, "both at once", mayWrite(own, "Ready", TagID), false)
	_, err := guest.DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: []string{own}})
	Equal(t, "it may delete tags", err == nil, false)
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
		NoError(t, err)
		Equal(t, "the report", string(output), "ec2 create-tags --region answer --resources answer --tags "+want+"\n")
	}
}
