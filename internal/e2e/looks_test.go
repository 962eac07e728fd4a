package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests are about the look that comes before anything is taken from a member.

func TestALaunchThatIsRefusedHoldsUpNoOther(t *testing.T) {
	for name, own := range map[string]string{"partition": "placement_partition_number = 7", "image": `ami = "` + newAMI + `"`} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.Hide(newAMI, time.Hour)
				w.SetFaults(func(call sim.Call) sim.Fault {
					if call.Params.Get("Placement.PartitionNumber") == "7" {
						return refused("InvalidParameterValue", "The group has three partitions.")
					}
					return sim.Fault{}
				})
				members := "members = { a = { " + own + " }, b = { placement_partition_number = 1 }, c = { placement_partition_number = 2 } }"
				says(t, w.applyFails(members, `placement_group = "racks"`), `AWS would not launch "a":`, "2 of 3 members exist")
			})
		})
	}
}

// takesNothing checks that do terminates and stops nobody, and detaches nothing.
func (w *workspace) takesNothing(do func()) {
	w.t.Helper()
	equal(w.t, "terminations, stops and detaches", len(w.calls(do).Of("TerminateInstances", "StopInstances", "DetachVolume")), 0)
}

func TestNothingIsTakenWhileAStrangerHoldsWhatIsToFollow(t *testing.T) {
	const subnet = `subnet_id = "subnet-a"`
	for name, members := range map[string]string{
		"a key dropped for one with its address": `members = { 1 = { ` + withVolume(1) + ` }, new = { private_ip = "10.9.0.77" } }`,
		"its secondary address":                  `members = { 0 = { ` + withVolume(0) + `, private_ip = "10.9.0.78" }, 1 = { ` + withVolume(1) + ` } }`,
		"a swap for its volume":                  membersWith(2, func(n int) string { return withVolume(2 * n) }),
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.putNamed(3)
				other := w.workspace()
				other.apply(`name = "other"`, `members = { 0 = { `+withVolume(2)+`, private_ip = "10.9.0.77" } }`)
				stranger := other.ids()["0"]
				w.Edit(stranger, func(i *sim.Instance) { i.SecondaryIP = "10.9.0.78" })
				w.apply(subnet, membersWith(2, withVolume))

				says(t, w.plan(subnet, members).Warnings, "is held by "+stranger)
				w.takesNothing(func() {
					atMost(t, "time to the error", timed(func() { says(t, w.applyFails(), "is held by "+stranger, "nothing was taken") }), time.Minute)
				})
			})
		})
	}
}

func TestACreateNamesWhoHoldsItsAddress(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		stranger := w.Put(sim.Instance{Subnet: "subnet-a", PrivateIP: "10.9.0.10"})
		says(t, w.plan(membersWith(1, withAddress)).Warnings, "10.9.0.10 is held by "+stranger)
		says(t, w.applyFails(), "10.9.0.10 is held by "+stranger)
	})
}

func TestAnImageThatMapsTheDeviceOfANamedVolumeIsRefused(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(1)
		w.PutImage(newAMI, sim.Image{DataDevice: "/dev/xvdh"})
		w.apply(membersWith(1, withVolume))
		w.takesNothing(func() {
			says(t, w.applyFails(membersWith(1, withVolume), ami(newAMI)), "a volume of its own at /dev/sdh")
		})
	})
}

func TestNobodyIsStoppedWhoCouldNotComeBack(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.Hide("m5.lagre", time.Hour)
		w.takesNothing(func() {
			says(t, w.applyFails(count(2), `instance_type = "m6g.large"`), "its image does not run on m6g.large", "change ami too")
			says(t, w.applyFails(count(2), `instance_type = "m5.lagre"`), "do not exist: [m5.lagre]")
			for _, action := range []string{"StartInstances", "ModifyInstanceAttribute"} {
				w.always(action, refused("UnauthorizedOperation", "No."))
				says(t, w.applyFails(count(2), script("#new")), action, "were not stopped", w.ids()["0"], "Grant the action")
			}
		})
	})
}

func TestAMemberThatMayNotBeStartedKeepsRunningWhileTheOthersAreResized(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		first := w.ids()["0"]
		w.SetFaults(refusing(refused("UnauthorizedOperation", "No."), func(call sim.Call) bool {
			return call.Action == "StartInstances" && call.Names(first)
		}))
		says(t, w.applyFails(count(3), bigger), first, "StartInstances")
		equal(t, "state of the one denied", w.Instance(first).State(), "running")
		for key, want := range map[string]string{"0": "m5.large", "1": "m5.4xlarge", "2": "m5.4xlarge"} {
			equal(t, "type of "+key, w.Instance(w.ids()[key]).Type, want)
		}
	})
}

func TestAMemberWhoseNewImageIsRefusedStaysWhileTheOthersRoll(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(`members = { a = {}, b = {}, c = {} }`, rolling(0, 1))
		before := w.ids()
		w.Hide("ami-33333333", time.Hour)
		says(t, w.applyFails(`members = { a = { ami = "ami-33333333" }, b = {}, c = {} }`, rolling(0, 1), ami(newAMI)), `AWS would not launch "a"`)
		equal(t, "members replaced", changedKeys(before, w.ids()), []string{"b", "c"})
		w.holdsExactly(3, w.ids())
	})
}

func TestALookupThatFailsSilencesNoOther(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), `instance_type = "i3.large"`)
		w.always("DescribeVolumes", refused("InternalError", "No."))
		w.configure([]string{count(2), `instance_type = "i3.xlarge"`, rootOf(30)})
		plan := w.Plan(t.Context())
		says(t, plan.Errors, "DescribeVolumes")
		says(t, plan.Warnings, "erases the local disks of 2 members")
	})
}

const launchedDisk = "ebs_block_device {\ndevice_name = \"/dev/sdh\"\nvolume_size = 10\n}"

func naming(volume string) string {
	return fmt.Sprintf(`members = { 0 = { subnet_id = "subnet-a", volume_attachments = { "/dev/sdh" = %q } } }`, volume)
}

func TestAVolumeThatTheNextBatchNamesOutlivesTheBatch(t *testing.T) {
	for _, name := range []string{"web", "api"} {
		t.Run(name, func(t *testing.T) {
			virtually(t, slowToFree, func(t *testing.T, w *workspace) {
				w.apply(count(1), `subnet_id = "subnet-a"`, launchedDisk)
				old := w.Live()[0]
				w.Replace = true
				w.apply(fmt.Sprintf("name = %q", name), naming(old.Volumes[1].ID))
				w.Replace = false
				holder, _ := w.Holder(old.Volumes[1].ID)
				equal(t, "holder", holder, w.ids()["0"])
				equal(t, "it is the old member", holder == old.ID, false)
				w.finish(1)
			})
		})
	}
}

func TestAPlanThatDeletesWhatAnotherBatchNamesFails(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), `subnet_id = "subnet-a"`, launchedDisk)
		volume := w.Live()[0].Volumes[1].ID
		w.Removed, w.State = append(w.Removed, w.State), nil
		w.takesNothing(func() {
			says(t, w.applyFails(`name = "api"`, naming(volume)), volume+` is named by the batch "api"`, "delete_on_termination = false")
		})
	})
}

func TestABatchIsNotDeletedForANextOneThatCannotLaunch(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		stranger := w.Put(sim.Instance{Subnet: "subnet-a", PrivateIP: "10.9.0.10"})
		w.Hide(newAMI, time.Hour)
		w.takesNothing(func() {
			says(t, w.applyFails(`name = "api"`, count(2), ami(newAMI)), "nothing was terminated", "Correct ami")
			says(t, w.applyFails(`name = "api"`, membersWith(1, withAddress)), "nothing was terminated", "is held by "+stranger)
		})
	})
}

func TestReplacingAProtectedBatchFailsThePlan(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const protected = "disable_api_termination = true"
		w.apply(count(2), protected)
		w.Replace = true
		says(t, w.Plan(t.Context()).Errors, "would terminate 2 protected members")
		w.Replace = false
		w.apply(count(2), protected, "force_destroy = true")
		w.Replace = true
		equal(t, "action", w.plan().Action, tfcore.Replace)
	})
}

func TestVolumesThatOnlyAFailedApplyNamedStayAttached(t *testing.T) {
	virtually(t, sim.Options{}, func(_ *testing.T, w *workspace) {
		w.putNamed(1)
		w.apply(count(1), `subnet_id = "subnet-a"`)
		w.AttachByHand(volumeID(0), w.ids()["0"], "/dev/sdh")
		time.Sleep(caughtUp)
		w.Hide(newAMI, time.Hour)
		w.takesNothing(func() {
			w.applyFails(naming(volumeID(0)), ami(newAMI))
			w.apply(count(1), `subnet_id = "subnet-a"`)
		})
		w.settled(1)
	})
}
