package e2e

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

// Each directory here is what a release stored: its configuration, state and instances.
// Never edit one. When a format changes, add a directory with a main.tf, and record it.
const storedDir = "testdata/stored"

var (
	record   = flag.String("record", "", "apply this directory of "+storedDir+", and save the state and instances in it")
	recorder = flag.String("recorder", "", "the build of the provider that does so, if not this one")
)

func TestAccWhatEarlierReleasesStoredStillOpens(t *testing.T) {
	if *record != "" {
		recordRelease(t, filepath.Join(storedDir, *record))
	}
	t.Parallel()
	// One member of v1 was adopted without the batch's settings, which that release left alone. It gets them in place.
	for release, repaired := range map[string][]string{"v1": {"i-0123456789abcdef0", "vol-01a370885ca9b8600"}, "v1-parked": nil} {
		t.Run(release, func(t *testing.T) {
			c := newCLI(t, sim.Options{Verbose: true})
			c.restore(filepath.Join(storedDir, release))
			members := c.liveIDs()
			// Version 1 held members as a typed map, so the first plan shows it as it is now written.
			equal(t, "the first plan disrupts", strings.Contains(c.ok("plan", "-refresh=false"), "disruptions"), false)
			c.apply()
			c.ok("plan", "-detailed-exitcode")
			c.apply("-refresh-only")
			says(t, string(c.stateFile()), `"region": "us-east-1"`, `"account_id": "`+sim.Account, `"member_keys": [`, `"sim-1a"`, ".ec2.internal")

			// The tags alone must be enough, too.
			before := c.ids()
			c.ok("state", "rm", address)
			c.ok("import", address, "web")
			c.apply()
			equal(t, "members after import", c.ids(), before)
			equal(t, "instances after import", c.liveIDs(), members)
			equal(t, "stops", c.Log().Of("StopInstances"), nil)
			equal(t, "other writes", slices.DeleteFunc(writes(c.Log()), func(e sim.Entry) bool { return e.Names(repaired...) }), nil)
		})
	}
}

func TestAccWhatAnEarlierReleaseLeftUndoneIsCompleted(t *testing.T) {
	t.Parallel()
	for release, c := range map[string]struct {
		image          string
		kept, launched int
	}{
		"v1-unfinished": {oldAMI, 4, 2},
		// One key has its new member, and one a successor that is still to be promoted.
		"v1-half-rolled": {newAMI, 2, 4},
	} {
		t.Run(release, func(t *testing.T) {
			w := newCLI(t, sim.Options{})
			w.restore(filepath.Join(storedDir, release))
			before := w.Live()
			w.apply()
			kept := slices.DeleteFunc(slices.Clone(before), func(i *sim.Instance) bool { return !w.Instance(i.ID).Live() })
			equal(t, "instances kept", len(kept), c.kept)
			equal(t, "instances launched", len(w.Instances())-len(before), c.launched)
			equal(t, "images", w.liveBy(byAMI), map[string]int{c.image: 6})
			w.finish(6)
		})
	}
}

func TestAccAnUpgradeReplacesNobody(t *testing.T) {
	t.Parallel()
	for release, c := range map[string]struct{ members, warning string }{
		"v1-half-resized": {"c5.large 20 running", "stop and start members"},
		// Its configuration spells out what the launch left unset, so that the hashes differ.
		"v1-imported": {"m5.large 8 running", "may not get the key"},
		"v1-settings": {"m5.large 8 running", "0 to destroy"},
	} {
		t.Run(release, func(t *testing.T) {
			w := newCLI(t, sim.Options{})
			w.restore(filepath.Join(storedDir, release))
			before := w.ids()
			says(t, w.apply(), c.warning)
			equal(t, "members", w.ids(), before)
			equal(t, "machines", w.liveBy(func(i *sim.Instance) string { return i.Type + " " + byRootSize(i) + " " + i.State() }), map[string]int{c.members: 3})
			equal(t, "launches and terminations", len(w.Log().Of("RunInstances", "TerminateInstances")), 0)
			w.ok("plan", "-detailed-exitcode")
		})
	}
}

// That release dropped its members' private_ip and iam_instance_profile, so they never had what is written.
func TestAccValuesThatAnEarlierReleaseDroppedTakeEffect(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.restore(filepath.Join(storedDir, "v1-dropped-names"))
	says(t, c.ok("plan"), "will terminate 3 instances", "private_ip, 3 members: replaced")
	c.apply()
	for key, id := range c.ids() {
		equal(t, "address of "+key, c.Instance(id).Address(), "10.9.0.1"+key)
		equal(t, "profile of "+key, c.Instance(id).Setting("IamInstanceProfile.Name"), "web")
	}
	c.finish(3)
}

func TestAccAnUpgradeDisturbsNoMember(t *testing.T) {
	t.Parallel()
	for release, want := range map[string]struct {
		machines map[string]int
		holders  map[string]string // the member's key, by the ID of a named volume or interface
	}{
		"v1-named": {
			machines: map[string]int{oldAMI + " m5.large": 4, oldAMI + " c5.large": 1},
			holders:  map[string]string{"vol-0a": "address", "vol-0b": "address", "vol-0c": "interface", "eni-0a": "interface"},
		},
		// Its configuration spells out what the launch left unset, and that release applied it after the import.
		"v1-import-applied": {
			machines: map[string]int{oldAMI + " m5.large": 2, oldAMI + " c5.large": 1},
			holders:  map[string]string{"vol-0a": "address"},
		},
		// In each of these, replace_outdated_members = false spared two members, and the third came after the edit.
		"v1-spared-image": {machines: map[string]int{oldAMI + " m5.large": 2, newAMI + " m5.large": 1}},
		"v1-spared-type":  {machines: map[string]int{oldAMI + " m5.large": 2, oldAMI + " c5.large": 1}},
	} {
		t.Run(release, func(t *testing.T) {
			c := newCLI(t, sim.Options{})
			c.restore(filepath.Join(storedDir, release))
			members := c.ids()
			c.apply()
			c.ok("plan", "-detailed-exitcode")
			equal(t, "calls that write", writes(c.Log()), nil)
			equal(t, "members", c.ids(), members)
			equal(t, "machines", c.liveBy(func(i *sim.Instance) string { return i.AMI + " " + i.Type }), want.machines)
			for id, key := range want.holders {
				holder, exists := c.Holder(id)
				equal(t, id+" exists apart from its instance", exists, true)
				equal(t, "holder of "+id, holder, members[key])
			}
		})
	}
}

func TestAccAnInstanceThatAnEarlierReleaseBorrowedIsGivenBack(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.restore(filepath.Join(storedDir, "v1-borrowed"))
	says(t, c.ok("destroy", "-auto-approve"), "gave back 1 instance")
	equal(t, "live instances", c.liveIDs(), []string{"i-0123456789abcdef0"})
	equal(t, "its tags", c.Live()[0].Tags, nil)
}

func (c cli) restore(dir string) {
	c.t.Helper()
	state, err := os.ReadFile(filepath.Join(dir, "state.json"))
	noError(c.t, err)
	saved, err := os.ReadFile(filepath.Join(dir, "instances.json"))
	noError(c.t, err)
	var instances []sim.Instance
	noError(c.t, json.Unmarshal(saved, &instances))
	for _, i := range instances {
		if i.Request == nil && i.Token != "" && i.Tags["throttlesafe:batch"] == "web" {
			i.Request = unrecordedLaunch(filepath.Base(dir))
		}
		c.putWithNamed(i)
		if i.Tags["throttlesafe:batch"] == "web" {
			c.PutTarget(group, i.ID, 80)
		}
	}
	noError(c.t, c.Write("terraform.tfstate", string(state)))
	noError(c.t, c.CopyFrom(dir))
	c.ok("init")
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
func (c cli) putWithNamed(i sim.Instance) {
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

func recordRelease(t *testing.T, dir string) {
	c := newAccount(t, sim.Options{}, sim.Limits{}).cli(terraformPath)
	c.PutTemplate("base", sim.Template{})
	c.PutInterface("eni-0a", sim.Interface{Subnet: "subnet-a", Address: "10.9.0.20", Groups: []string{"sg-1"}})
	for _, id := range []string{"vol-0a", "vol-0b", "vol-0c"} {
		c.PutVolume("subnet-a", sim.Volume{ID: id})
	}
	if *recorder != "" {
		c.Mirror = mirrorOf(t, *recorder)
	}
	noError(t, c.CopyFrom(dir))
	c.ok("init")
	switch filepath.Base(dir) {
	case "v1-borrowed":
		c.Put(sim.Instance{ID: "i-0123456789abcdef0", AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
		c.always("RegisterTargets", refused("AccessDenied", "No."))
		c.exits(1, "apply", "-auto-approve")
	case "v1-half-resized":
		c.apply("-var=type=m5.large", "-var=size=10")
		c.onCall("StartInstances", 2, refused("AuthFailure", "No."))
		c.exits(1, "apply", "-auto-approve")
	case "v2-half-user-data":
		c.apply("-var=script=echo old")
		c.onCall("StartInstances", 2, refused("AuthFailure", "No."))
		c.exits(1, "apply", "-auto-approve")
	case "v1-imported":
		c.apply("-var=options=false")
		c.ok("state", "rm", address)
		c.ok("import", address, "web")
	case "v1-import-applied":
		c.apply("-var=edited=false")
		c.ok("state", "rm", address)
		c.ok("import", address, "web")
		c.apply()
		equal(t, "terminations", len(c.Log().Of("TerminateInstances")), 0)
	case "v1-spared-image", "v1-spared-type":
		c.apply("-var=edited=false")
		c.apply()
	default:
		c.apply()
	}
	instances := c.Live()
	for _, i := range instances {
		i.Writes = 0
	}
	saved, err := json.MarshalIndent(instances, "", "  ")
	noError(t, err)
	noError(t, os.WriteFile(filepath.Join(dir, "instances.json"), saved, 0o644))
	noError(t, os.WriteFile(filepath.Join(dir, "state.json"), c.stateFile(), 0o644))
}

func TestPrivateStateOfALaterReleaseIsRefused(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		var private map[string][]byte
		noError(t, json.Unmarshal(w.State.Private, &private))
		private["record"] = []byte(strings.Replace(string(private["record"]), `"version":1`, `"version":2`, 1))
		var err error
		w.State.Private, err = json.Marshal(private)
		noError(t, err)
		calls := w.calls(func() { says(t, w.applyFails(count(1)), "format version 2", "Upgrade the provider") })
		equal(t, "calls", len(calls), 0)
	})
}

func TestAccAChangeOfUserDataThatAnEarlierReleaseLeftHalfDoneIsCompleted(t *testing.T) {
	c := newCLI(t, sim.Options{})
	c.restore(filepath.Join(storedDir, "v2-half-user-data"))
	before := c.ids()
	c.apply()
	equal(t, "members", c.ids(), before)
	equal(t, "machines", c.liveBy(func(i *sim.Instance) string { return string(i.UserData) + " " + i.State() }), map[string]int{"echo new running": 3})
	equal(t, "stops, which only the untouched member needs", len(c.Log().Of("StopInstances")), 1)
	c.finish(3)
}
