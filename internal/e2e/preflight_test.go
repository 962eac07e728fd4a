package e2e

import (
	"fmt"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests are about the look that comes before anything is taken from a member.

func TestALaunchThatIsRefusedHoldsUpNoOther(t *testing.T) {
	for name, own := range map[string]string{"partition": "placement_partition_number = 7", "image": `ami = "` + NewAMI + `"`} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.Hide(NewAMI, time.Hour)
				w.SetFaults(func(call sim.Call) sim.Fault {
					if call.Params.Get("Placement.PartitionNumber") == "7" {
						return Refused("InvalidParameterValue", "The group has three partitions.")
					}
					return sim.Fault{}
				})
				members := "members = { a = { " + own + " }, b = { placement_partition_number = 1 }, c = { placement_partition_number = 2 } }"
				Says(t, w.ApplyFails(members, `placement_group = "racks"`), `AWS would not launch "a":`, "2 of 3 members exist")
			})
		})
	}
}

// takesNothing checks that do terminates and stops nobody, and detaches nothing.
func takesNothing(w *Workspace, do func()) {
	w.T.Helper()
	Equal(w.T, "terminations, stops and detaches", len(w.CallsDuring(do).Of("TerminateInstances", "StopInstances", "DetachVolume")), 0)
}

func TestNothingIsTakenWhileAStrangerHoldsWhatIsToFollow(t *testing.T) {
	const subnet = `subnet_id = "subnet-a"`
	for name, members := range map[string]string{
		"a key dropped for one with its address": `members = { 1 = { ` + WithVolume(1) + ` }, new = { private_ip = "10.9.0.77" } }`,
		"its secondary address":                  `members = { 0 = { ` + WithVolume(0) + `, private_ip = "10.9.0.78" }, 1 = { ` + WithVolume(1) + ` } }`,
		"a swap for its volume":                  MembersWith(2, func(n int) string { return WithVolume(2 * n) }),
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutNamed(3)
				other := w.NewWorkspace()
				other.MustApply(`name = "other"`, `members = { 0 = { `+WithVolume(2)+`, private_ip = "10.9.0.77" } }`)
				stranger := other.IDs()["0"]
				w.Edit(stranger, func(i *sim.Instance) { i.SecondaryIP = "10.9.0.78" })
				w.MustApply(subnet, MembersWith(2, WithVolume))

				Says(t, w.MustPlan(subnet, members).Warnings, "is held by "+stranger)
				takesNothing(w, func() {
					AtMost(t, "time to the error", Timed(func() { Says(t, w.ApplyFails(), "is held by "+stranger, "nothing was taken") }), time.Minute)
				})
			})
		})
	}
}

func TestACreateNamesWhoHoldsItsAddress(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		stranger := w.Put(sim.Instance{Subnet: "subnet-a", PrivateIP: "10.9.0.10"})
		Says(t, w.MustPlan(MembersWith(1, WithAddress)).Warnings, "10.9.0.10 is held by "+stranger)
		Says(t, w.ApplyFails(), "10.9.0.10 is held by "+stranger)
	})
}

func TestAnImageThatMapsTheDeviceOfANamedVolumeIsRefused(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(1)
		w.PutImage(NewAMI, sim.Image{DataDevice: "/dev/xvdh"})
		w.MustApply(MembersWith(1, WithVolume))
		takesNothing(w, func() {
			Says(t, w.ApplyFails(MembersWith(1, WithVolume), AMI(NewAMI)), "a volume of its own at /dev/sdh")
		})
	})
}

func TestNobodyIsStoppedWhoCouldNotComeBack(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.Hide("m5.lagre", time.Hour)
		takesNothing(w, func() {
			Says(t, w.ApplyFails(Count(2), `instance_type = "m6g.large"`), "its image does not run on m6g.large", "change ami too")
			Says(t, w.ApplyFails(Count(2), `instance_type = "m5.lagre"`), "do not exist: [m5.lagre]")
			for _, action := range []string{"StartInstances", "ModifyInstanceAttribute"} {
				w.Always(action, Refused("UnauthorizedOperation", "No."))
				Says(t, w.ApplyFails(Count(2), script("#new")), action, "were not stopped", w.IDs()["0"], "Grant the action")
			}
		})
	})
}

func TestAMemberThatMayNotBeStartedKeepsRunningWhileTheOthersAreResized(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		first := w.IDs()["0"]
		w.SetFaults(Refusing(Refused("UnauthorizedOperation", "No."), func(call sim.Call) bool {
			return call.Action == "StartInstances" && call.Names(first)
		}))
		Says(t, w.ApplyFails(Count(3), Bigger), first, "StartInstances")
		Equal(t, "state of the one denied", w.Instance(first).State(), "running")
		for key, want := range map[string]string{"0": "m5.large", "1": "m5.4xlarge", "2": "m5.4xlarge"} {
			Equal(t, "type of "+key, w.Instance(w.IDs()[key]).Type, want)
		}
	})
}

func TestAMemberWhoseNewImageIsRefusedStaysWhileTheOthersRoll(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(`members = { a = {}, b = {}, c = {} }`, Rolling(0, 1))
		before := w.IDs()
		w.Hide("ami-33333333", time.Hour)
		Says(t, w.ApplyFails(`members = { a = { ami = "ami-33333333" }, b = {}, c = {} }`, Rolling(0, 1), AMI(NewAMI)), `AWS would not launch "a"`)
		Equal(t, "members replaced", ChangedKeys(before, w.IDs()), []string{"b", "c"})
		w.HoldsExactly(3, w.IDs())
	})
}

func TestALookupThatFailsSilencesNoOther(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), `instance_type = "i3.large"`)
		w.Always("DescribeVolumes", Refused("InternalError", "No."))
		w.Declare([]string{Count(2), `instance_type = "i3.xlarge"`, rootOf(30)})
		plan := w.Plan(t.Context())
		Says(t, plan.Errors, "DescribeVolumes")
		Says(t, plan.Warnings, "erases the local disks of 2 members")
	})
}

const launchedDisk = "ebs_block_device {\ndevice_name = \"/dev/sdh\"\nvolume_size = 10\n}"

func naming(volume string) string {
	return fmt.Sprintf(`members = { 0 = { subnet_id = "subnet-a", volume_attachments = { "/dev/sdh" = %q } } }`, volume)
}

func TestAVolumeThatTheNextBatchNamesOutlivesTheBatch(t *testing.T) {
	for _, name := range []string{"web", "api"} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(1), `subnet_id = "subnet-a"`, launchedDisk)
				old := w.Live()[0]
				w.Replace = true
				w.MustApply(fmt.Sprintf("name = %q", name), naming(old.Volumes[1].ID))
				w.Replace = false
				holder, _ := w.Holder(old.Volumes[1].ID)
				Equal(t, "holder", holder, w.IDs()["0"])
				Equal(t, "it is the old member", holder == old.ID, false)
				w.Finish(1)
			})
		})
	}
}

func TestAPlanThatDeletesWhatAnotherBatchNamesFails(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), `subnet_id = "subnet-a"`, launchedDisk)
		volume := w.Live()[0].Volumes[1].ID
		w.Removed, w.State = append(w.Removed, w.State), nil
		takesNothing(w, func() {
			Says(t, w.ApplyFails(`name = "api"`, naming(volume)), volume+` is named by the batch "api"`, "delete_on_termination = false")
		})
	})
}

func TestABatchIsNotDeletedForANextOneThatCannotLaunch(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		stranger := w.Put(sim.Instance{Subnet: "subnet-a", PrivateIP: "10.9.0.10"})
		w.Hide(NewAMI, time.Hour)
		takesNothing(w, func() {
			Says(t, w.ApplyFails(`name = "api"`, Count(2), AMI(NewAMI)), "nothing was terminated", "Correct ami")
			Says(t, w.ApplyFails(`name = "api"`, MembersWith(1, WithAddress)), "nothing was terminated", "is held by "+stranger)
		})
	})
}

func TestReplacingAProtectedBatchFailsThePlan(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const protected = "disable_api_termination = true"
		w.MustApply(Count(2), protected)
		w.Replace = true
		Says(t, w.Plan(t.Context()).Errors, "would terminate 2 protected members")
		w.Replace = false
		w.MustApply(Count(2), protected, "force_destroy = true")
		w.Replace = true
		Equal(t, "action", w.MustPlan().Action, tfcore.Replace)
	})
}

func TestVolumesThatOnlyAFailedApplyNamedStayAttached(t *testing.T) {
	Virtually(t, sim.Options{}, func(_ *testing.T, w *Workspace) {
		w.PutNamed(1)
		w.MustApply(Count(1), `subnet_id = "subnet-a"`)
		w.AttachByHand(VolumeID(0), w.IDs()["0"], "/dev/sdh")
		time.Sleep(CaughtUp)
		w.Hide(NewAMI, time.Hour)
		takesNothing(w, func() {
			w.ApplyFails(naming(VolumeID(0)), AMI(NewAMI))
			w.MustApply(Count(1), `subnet_id = "subnet-a"`)
		})
		w.Settled(1)
	})
}
