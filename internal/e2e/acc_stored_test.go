package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var record = flag.String("record", "", "apply this directory of testdata/stored, and save the state and instances in it")

func TestAccWhatEarlierReleasesStoredStillOpens(t *testing.T) {
	if *record != "" {
		recordRelease(t, filepath.Join(StoredDir, *record))
	}
	t.Parallel()
	// One member of v1 was adopted without the batch's settings, which that release left alone. It gets them in place.
	for release, repaired := range map[string][]string{"v1": {"i-0123456789abcdef0", "vol-01a370885ca9b8600"}, "v1-parked": nil} {
		t.Run(release, func(t *testing.T) {
			c := NewCLI(t, sim.Options{Verbose: true})
			c.Restore(filepath.Join(StoredDir, release))
			members := c.LiveIDs()
			// Version 1 held members as a typed map, so the first plan shows it as it is now written.
			Equal(t, "the first plan disrupts", strings.Contains(c.Must("plan", "-refresh=false"), "disruptions"), false)
			c.MustApply()
			c.Must("plan", "-detailed-exitcode")
			c.MustApply("-refresh-only")
			Says(t, string(c.StateFile()), `"region": "us-east-1"`, `"account_id": "`+sim.Account, `"member_keys": [`, `"sim-1a"`, ".ec2.internal")

			// The tags alone must be enough, too.
			before := c.IDs()
			c.Must("state", "rm", Address)
			c.Must("import", Address, "web")
			c.MustApply()
			Equal(t, "members after import", c.IDs(), before)
			Equal(t, "instances after import", c.LiveIDs(), members)
			Equal(t, "stops", c.Log().Of("StopInstances"), nil)
			Equal(t, "other writes", slices.DeleteFunc(Writes(c.Log()), func(e sim.Entry) bool { return e.Names(repaired...) }), nil)
		})
	}
}

func TestAccWhatAnEarlierReleaseLeftUndoneIsCompleted(t *testing.T) {
	t.Parallel()
	for release, c := range map[string]struct {
		image          string
		kept, launched int
	}{
		"v1-unfinished": {OldAMI, 4, 2},
		// One key has its new member, and one a successor that is still to be promoted.
		"v1-half-rolled": {NewAMI, 2, 4},
	} {
		t.Run(release, func(t *testing.T) {
			w := NewCLI(t, sim.Options{})
			w.Restore(filepath.Join(StoredDir, release))
			before := w.Live()
			w.MustApply()
			kept := slices.DeleteFunc(slices.Clone(before), func(i *sim.Instance) bool { return !w.Instance(i.ID).Live() })
			Equal(t, "instances kept", len(kept), c.kept)
			Equal(t, "instances launched", len(w.Instances())-len(before), c.launched)
			Equal(t, "images", w.LiveBy(ByAMI), map[string]int{c.image: 6})
			w.Finish(6)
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
			w := NewCLI(t, sim.Options{})
			w.Restore(filepath.Join(StoredDir, release))
			before := w.IDs()
			Says(t, w.MustApply(), c.warning)
			Equal(t, "members", w.IDs(), before)
			Equal(t, "machines", w.LiveBy(func(i *sim.Instance) string { return i.Type + " " + byRootSize(i) + " " + i.State() }), map[string]int{c.members: 3})
			Equal(t, "launches and terminations", len(w.Log().Of("RunInstances", "TerminateInstances")), 0)
			w.Must("plan", "-detailed-exitcode")
		})
	}
}

// That release dropped its members' private_ip and iam_instance_profile, so they never had what is written.
func TestAccValuesThatAnEarlierReleaseDroppedTakeEffect(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Restore(filepath.Join(StoredDir, "v1-dropped-names"))
	Says(t, c.Must("plan"), "will terminate 3 instances", "private_ip, 3 members: replaced")
	c.MustApply()
	for key, id := range c.IDs() {
		Equal(t, "address of "+key, c.Instance(id).Address(), "10.9.0.1"+key)
		Equal(t, "profile of "+key, c.Instance(id).Setting("IamInstanceProfile.Name"), "web")
	}
	c.Finish(3)
}

func TestAccAnUpgradeDisturbsNoMember(t *testing.T) {
	t.Parallel()
	for release, want := range map[string]struct {
		machines map[string]int
		holders  map[string]string // the member's key, by the ID of a named volume or interface
	}{
		"v1-named": {
			machines: map[string]int{OldAMI + " m5.large": 4, OldAMI + " c5.large": 1},
			holders:  map[string]string{"vol-0a": "address", "vol-0b": "address", "vol-0c": "interface", "eni-0a": "interface"},
		},
		// Its configuration spells out what the launch left unset, and that release applied it after the import.
		"v1-import-applied": {
			machines: map[string]int{OldAMI + " m5.large": 2, OldAMI + " c5.large": 1},
			holders:  map[string]string{"vol-0a": "address"},
		},
		// In each of these, replace_outdated_members = false spared two members, and the third came after the edit.
		"v1-spared-image": {machines: map[string]int{OldAMI + " m5.large": 2, NewAMI + " m5.large": 1}},
		"v1-spared-type":  {machines: map[string]int{OldAMI + " m5.large": 2, OldAMI + " c5.large": 1}},
	} {
		t.Run(release, func(t *testing.T) {
			c := NewCLI(t, sim.Options{})
			c.Restore(filepath.Join(StoredDir, release))
			members := c.IDs()
			c.MustApply()
			c.Must("plan", "-detailed-exitcode")
			Equal(t, "calls that write", Writes(c.Log()), nil)
			Equal(t, "members", c.IDs(), members)
			Equal(t, "machines", c.LiveBy(func(i *sim.Instance) string { return i.AMI + " " + i.Type }), want.machines)
			for id, key := range want.holders {
				holder, exists := c.Holder(id)
				Equal(t, id+" exists apart from its instance", exists, true)
				Equal(t, "holder of "+id, holder, members[key])
			}
		})
	}
}

func TestAccAnInstanceThatAnEarlierReleaseBorrowedIsGivenBack(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Restore(filepath.Join(StoredDir, "v1-borrowed"))
	Says(t, c.Must("destroy", "-auto-approve"), "gave back 1 instance")
	Equal(t, "live instances", c.LiveIDs(), []string{"i-0123456789abcdef0"})
	Equal(t, "its tags", c.Live()[0].Tags, nil)
}

func recordRelease(t *testing.T, dir string) {
	c := NewAccount(t, sim.Options{}, sim.Limits{}).NewCLI(TerraformPath)
	c.PutTemplate("base", sim.Template{})
	c.PutInterface("eni-0a", sim.Interface{Subnet: "subnet-a", Address: "10.9.0.20", Groups: []string{"sg-1"}})
	for _, id := range []string{"vol-0a", "vol-0b", "vol-0c"} {
		c.PutVolume("subnet-a", sim.Volume{ID: id})
	}
	if *Recorder != "" {
		c.Mirror = MirrorOf(t, *Recorder)
	}
	NoError(t, c.CopyFrom(dir))
	c.Must("init")
	switch filepath.Base(dir) {
	case "v1-borrowed":
		c.Put(sim.Instance{ID: "i-0123456789abcdef0", AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
		c.Always("RegisterTargets", Refused("AccessDenied", "No."))
		c.Exits(1, "apply", "-auto-approve")
	case "v1-half-resized":
		c.MustApply("-var=type=m5.large", "-var=size=10")
		c.OnCall("StartInstances", 2, Refused("AuthFailure", "No."))
		c.Exits(1, "apply", "-auto-approve")
	case "v2-half-user-data":
		c.MustApply("-var=script=echo old")
		c.OnCall("StartInstances", 2, Refused("AuthFailure", "No."))
		c.Exits(1, "apply", "-auto-approve")
	case "v1-imported":
		c.MustApply("-var=options=false")
		c.Must("state", "rm", Address)
		c.Must("import", Address, "web")
	case "v1-import-applied":
		c.MustApply("-var=edited=false")
		c.Must("state", "rm", Address)
		c.Must("import", Address, "web")
		c.MustApply()
		Equal(t, "terminations", len(c.Log().Of("TerminateInstances")), 0)
	case "v1-spared-image", "v1-spared-type":
		c.MustApply("-var=edited=false")
		c.MustApply()
	default:
		c.MustApply()
	}
	instances := c.Live()
	for _, i := range instances {
		i.Writes = 0
	}
	saved, err := json.MarshalIndent(instances, "", "  ")
	NoError(t, err)
	NoError(t, os.WriteFile(filepath.Join(dir, "instances.json"), saved, 0o644))
	NoError(t, os.WriteFile(filepath.Join(dir, "state.json"), c.StateFile(), 0o644))
}

func TestPrivateStateOfALaterReleaseIsRefused(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		var private map[string][]byte
		NoError(t, json.Unmarshal(w.State.Private, &private))
		private["record"] = []byte(strings.Replace(string(private["record"]), `"version":1`, `"version":2`, 1))
		var err error
		w.State.Private, err = json.Marshal(private)
		NoError(t, err)
		calls := w.CallsDuring(func() { Says(t, w.ApplyFails(Count(1)), "format version 2", "Upgrade the provider") })
		Equal(t, "calls", len(calls), 0)
	})
}

func TestAccAChangeOfUserDataThatAnEarlierReleaseLeftHalfDoneIsCompleted(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	c.Restore(filepath.Join(StoredDir, "v2-half-user-data"))
	before := c.IDs()
	c.MustApply()
	Equal(t, "members", c.IDs(), before)
	Equal(t, "machines", c.LiveBy(func(i *sim.Instance) string { return string(i.UserData) + " " + i.State() }), map[string]int{"echo new running": 3})
	Equal(t, "stops, which only the untouched member needs", len(c.Log().Of("StopInstances")), 1)
	c.Finish(3)
}
