package harness

import (
	"encoding/json"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// secret is in the user data of the member "a", in each release's stored state.
const secret = "hunter2"

// CheckSecretsStayHidden makes each edit the first after an upgrade.
func CheckSecretsStayHidden(t *testing.T, terraform string, releases ...string) {
	const memberA = `a = { user_data = "password=${var.secret}", tags = { n = 1 } }`
	const inOneShape = `members = tomap({
		a = { user_data = "password=${var.secret}", tags = { n = 1 } }
		b = { user_data = null, tags = { n = 2 } }
	})`
	edits := map[string]func(config string) string{
		"none":            func(config string) string { return config },
		"the member goes": func(config string) string { return strings.Replace(config, memberA, "", 1) },
		"tomap": func(config string) string {
			before, _, _ := strings.Cut(config, "members = {")
			return before + inOneShape + "\n}"
		},
	}
	for _, release := range releases {
		for name, edit := range edits {
			t.Run(release+"/"+name, func(t *testing.T) {
				t.Parallel()
				c := NewAccount(t, sim.Options{}, sim.Limits{}).NewCLI(terraform)
				c.Restore(filepath.Join(StoredDir, release))
				before := c.IDs()
				printed := c.Must("plan", "-destroy")

				config, err := os.ReadFile(filepath.Join(c.Dir, "main.tf"))
				NoError(t, err)
				c.WriteMain(edit(string(config)))
				printed += c.MustApply() + c.Must("plan", "-detailed-exitcode") + c.Must("show")

				Equal(t, "the secret is printed", strings.Contains(printed, secret), false)
				Equal(t, "the other member", c.IDs()["b"], before["b"])
				Equal(t, "writes but for a termination", len(Writes(c.Log())), len(c.Log().Of("TerminateInstances")))
			})
		}
	}
}

// Each directory here is what a release stored: its configuration, state and instances.
// Never edit one. When a format changes, add a directory with a main.tf, and record it.
var StoredDir = Path("internal/e2e/testdata/stored")

var Recorder = flag.String("recorder", "", "an earlier release's build of the provider, to write the state that a test starts from")

func (c CLI) Restore(dir string) {
	c.T.Helper()
	state, err := os.ReadFile(filepath.Join(dir, "state.json"))
	NoError(c.T, err)
	saved, err := os.ReadFile(filepath.Join(dir, "instances.json"))
	NoError(c.T, err)
	var instances []sim.Instance
	NoError(c.T, json.Unmarshal(saved, &instances))
	for _, i := range instances {
		if i.Request == nil && i.Token != "" && i.Tags["throttlesafe:batch"] == "web" {
			i.Request = unrecordedLaunch(filepath.Base(dir))
		}
		c.putWithNamed(i)
		if i.Tags["throttlesafe:batch"] == "web" {
			c.PutTarget(Group, i.ID, 80)
		}
	}
	NoError(c.T, c.Write("terraform.tfstate", string(state)))
	NoError(c.T, c.CopyFrom(dir))
	c.Must("init")
}

// unrecordedLaunch is what the main.tf of an early recording asked EC2 for. Those did not save the request,
// from which the simulator lists an instance's settings.
func unrecordedLaunch(release string) url.Values {
	switch release {
	case "v1":
		return url.Values{
			"KeyName":                                 {"ops"},
			"IamInstanceProfile.Name":                 {"web"},
			"Placement.GroupName":                     {"close"},
			"Monitoring.Enabled":                      {"true"},
			"EbsOptimized":                            {"true"},
			"MetadataOptions.HttpTokens":              {"required"},
			"MetadataOptions.HttpPutResponseHopLimit": {"2"},
			"InstanceMarketOptions.MarketType":        {"spot"},
			"BlockDeviceMapping.1.DeviceName":         {"/dev/xvda"},
			"BlockDeviceMapping.1.Ebs.VolumeSize":     {"30"},
			"BlockDeviceMapping.1.Ebs.Iops":           {"4000"},
			"BlockDeviceMapping.1.Ebs.Throughput":     {"200"},
			"BlockDeviceMapping.1.Ebs.Encrypted":      {"true"},
			"BlockDeviceMapping.2.DeviceName":         {"/dev/sdf"},
			"BlockDeviceMapping.2.Ebs.SnapshotId":     {"snap-1"},
		}
	case "v1-parked":
		return url.Values{
			"Placement.GroupName":            {"spread"},
			"Placement.Tenancy":              {"dedicated"},
			"CreditSpecification.CpuCredits": {"standard"},
		}
	}
	return nil
}

// putWithNamed makes an instance's named volumes and interface exist apart from it, as they did when it was recorded.
func (c CLI) putWithNamed(i sim.Instance) {
	if i.Interface != "" {
		c.PutInterface(i.Interface, sim.Interface{Subnet: i.Subnet, Address: i.PrivateIP, Groups: i.Groups})
	}
	volumes := i.Volumes
	i.Volumes = slices.DeleteFunc(slices.Clone(volumes), madeApart)
	c.Put(i)
	for _, v := range volumes {
		if madeApart(v) {
			c.PutVolume(i.Subnet, *v)
			c.AttachByHand(v.ID, i.ID, v.Device)
		}
	}
}

func madeApart(v *sim.Volume) bool { return v.Zone != "" }
