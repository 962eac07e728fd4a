package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var slowToFree = sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, Attaching: 3 * time.Second, ReleaseLag: time.Minute, ListLag: 5 * time.Second}

func TestAClusterKeepsItsDisksAndInterfacesThroughARoll(t *testing.T) {
	BothWays(t, "AWS's other answers", func(t *testing.T, on bool) {
		options := slowToFree
		options.DryRunSeesHolder, options.InterfaceInUseIsInvalid = on, on
		Virtually(t, options, func(t *testing.T, w *Workspace) {
			w.PutNamed(5)
			lines := []string{MembersWith(5, WithInterface, WithVolume), ThreeSubnets, `vpc_security_group_ids = ["sg-1"]`, "associate_public_ip_address = true", `volume_tags = { a = "b" }`}
			w.MustApply(lines...)
			before, addresses, fewest := w.IDs(), w.State.Strings("private_ips"), 5
			w.SetFaults(func(sim.Call) sim.Fault {
				fewest = min(fewest, len(slices.DeleteFunc(w.Live(), func(i *sim.Instance) bool { return i.State() != "running" || len(i.Volumes) < 2 })))
				return sim.Fault{}
			})
			plan := w.MustPlan(append(lines, AMI(NewAMI), Rolling(3, 0))...)
			Says(t, plan.Warnings, "terminated first, 1 at a time")
			Equal(t, "planned addresses", plan.Planned.Strings("private_ips"), addresses)
			w.ApplySaved(plan)
			Equal(t, "members replaced, and fewest with their volume", []int{len(ChangedKeys(before, w.IDs())), fewest}, []int{5, 4})
			Equal(t, "volumes", w.Holders(5, VolumeID), w.IDs())
			Equal(t, "interfaces", w.Holders(5, InterfaceID), w.IDs())
			Equal(t, "groups and tags", w.LiveBy(func(i *sim.Instance) string { return fmt.Sprint(i.Groups, i.Volumes[1].Tags) }), map[string]int{"[sg-theirs] map[]": 5})
			Equal(t, "detaches", len(w.Log().Of("DetachVolume")), 0)
			Says(t, w.MustPlan().Warnings, "subnet_ids does nothing", "vpc_security_group_ids does nothing", "associate_public_ip_address does nothing")
			w.MustApply(lines[0], lines[4], AMI(NewAMI))
			time.Sleep(options.ListLag) // for the new spec tag to show
			w.Finish(5)
			time.Sleep(time.Hour)
			Equal(t, "held after the destroy", len(w.Holders(5, VolumeID))+len(w.Holders(5, InterfaceID)), 0)
		})
	})
}

func TestMembersHaveTheirOwnAddressGroupsAndProfile(t *testing.T) {
	Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
		role := func(n int) string {
			return fmt.Sprintf(`vpc_security_group_ids = ["sg-%d"], iam_instance_profile = "role-%[1]d", availability_zone = "sim-1a"`, n%2)
		}
		w.MustApply(MembersWith(4, WithAddress, role))
		describe := func(i *sim.Instance) string {
			return fmt.Sprint(i.Address(), i.Groups, i.Setting("IamInstanceProfile.Name"))
		}
		want := map[string]int{"10.9.0.10[sg-0]role-0": 1, "10.9.0.11[sg-1]role-1": 1, "10.9.0.12[sg-0]role-0": 1, "10.9.0.13[sg-1]role-1": 1}
		Equal(t, "members", w.LiveBy(describe), want)
		w.Reclaim(w.IDs()["2"])
		time.Sleep(10 * time.Second)
		w.MustApply()
		Equal(t, "members after one has died", w.LiveBy(describe), want)
		w.Finish(4)
	})
}

func TestNamesThatCannotWorkAreRefusedByThePlan(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(1)
		w.PutVolume("subnet-b", sim.Volume{ID: VolumeID(1)})
		w.PutVolume("subnet-a", sim.Volume{ID: VolumeID(2), MultiAttach: true})
		for members, want := range map[string]string{
			"a = { " + WithAddress(0) + " }, b = { " + WithAddress(0) + " }":     `is given for "a" too`,
			"a = { " + WithVolume(0) + " }, b = { " + WithVolume(0) + " }":       `is given for "a" too`,
			"a = { " + WithInterface(0) + " }, b = { " + WithInterface(0) + " }": `is given for "a" too`,
			"a = { " + WithAddress(0) + ", " + WithInterface(0) + " }":           "conflict",
			`a = { private_ip = "10.9.0.10" }`:                                   "one possible subnet",
			`a = { subnet_id = "subnet-a", private_ip = "10.9.0" }`:              "not an IPv4 address",
			`a = { subnet_id = "subnet-a", private_ip = "10.0.0.3" }`:            "AWS reserves",
			`a = { subnet_id = "subnet-b", ` + WithInterface(0) + " }":           "not in its subnet_id",
			"a = { " + WithInterface(7) + " }":                                   "does not exist",
			"a = { " + WithVolume(7) + " }":                                      "does not exist",
			"a = { " + WithVolume(1) + " }":                                      "is in sim-1b, and the member in sim-1a",
			"a = { " + WithVolume(2) + " }":                                      "Multi-Attach",
		} {
			w.Declare([]string{"members = { " + members + " }", ThreeSubnets})
			Says(t, w.Plan(t.Context()).Errors, want)
		}
		Equal(t, "writes", len(Writes(w.Log())), 0)
	})
}

func TestAReplacementThatCannotLaunchLeavesOneMemberDown(t *testing.T) {
	Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
		w.PutNamed(3)
		members := MembersWith(3, WithVolume)
		w.MustApply(members)
		w.Hide(NewAMI, time.Minute)
		Says(t, w.ApplyFails(members, AMI(NewAMI)), "nothing was terminated")

		time.Sleep(time.Minute)
		w.SetCapacity("subnet-a", "m5.large", 2)
		Says(t, w.ApplyFails(), `Down: "0"`, "are whole")
		time.Sleep(time.Minute)
		Equal(t, "volumes", w.Holders(3, VolumeID), w.IDs())
		Equal(t, "members", len(w.IDs()), 2)
		w.LiftShortages()
		w.MustApply()
		Equal(t, "volumes", w.Holders(3, VolumeID), w.IDs())
		Equal(t, "images", w.LiveBy(ByAMI), map[string]int{NewAMI: 3})
		w.Finish(3)
	})
}

func TestNothingIsTakenFromAStranger(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(2)
		stranger := w.Put(sim.Instance{AMI: OldAMI, Subnet: "subnet-a", PrivateIP: "10.9.0.11"})
		w.AttachByHand(VolumeID(1), stranger, "/dev/sdf")
		Says(t, w.ApplyFails(MembersWith(2, WithAddress)), "1 of 2 members exist", `AWS would not launch "1"`, "10.9.0.11 is in use", "free what they name")
		w.MustApply(MembersWith(1, WithAddress))
		Says(t, w.ApplyFails(MembersWith(1, func(int) string { return WithAddress(1) })), "held by "+stranger, "nothing was taken")
		w.MustApply(MembersWith(1, WithAddress))
		Says(t, w.ApplyFails(MembersWith(1, func(int) string { return WithVolume(1) })), `attach a volume to "0"`, "VolumeInUse")
		Equal(t, "writes to the stranger", w.Instance(stranger).Writes, 0)
	})
}

func TestAVolumeThatWasNeverNamedKeepsItsDevice(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutNamed(2)
		w.MustApply(MembersWith(1, func(int) string { return `subnet_id = "subnet-a"` }))
		w.AttachByHand(VolumeID(1), w.IDs()["0"], "/dev/sdh")
		Says(t, w.ApplyFails(MembersWith(1, WithVolume)), `attach a volume to "0"`, "detach the volume that is at that device")
		Equal(t, "volumes", w.Holders(2, VolumeID), map[string]string{"1": w.IDs()["0"]})
	})
}

func TestOurOwnLostLaunchIsToldFromAStranger(t *testing.T) {
	Virtually(t, sim.Options{ListLag: time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(MembersWith(1, WithAddress))
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.TryApply(MembersWith(2, WithAddress))
		w.MustApply()
		Equal(t, "ever launched", len(w.Instances()), 2)
		time.Sleep(CaughtUp)
		w.Finish(2)
	})
}

func TestVolumesChangeInPlace(t *testing.T) {
	Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
		w.PutNamed(3)
		inSubnet := func(int) string { return `subnet_id = "subnet-a"` }
		w.MustApply(MembersWith(2, inSubnet))
		before := w.IDs()
		w.MustApply(MembersWith(2, WithVolume))
		w.DetachByHand(VolumeID(1))
		time.Sleep(time.Minute)
		Says(t, w.MustApply(), `1 to have a volume of volume_attachments attached: "1"`)
		Equal(t, "volumes", w.Holders(3, VolumeID), before)

		swapped := MembersWith(2, func(n int) string { return WithVolume(1 - n) })
		Says(t, w.MustApply(swapped), "2 to have a volume detached")
		for _, change := range []string{Parked, Awake, InPlace + "\n" + Bigger} {
			w.MustApply(swapped, change)
			Equal(t, "volumes", w.Holders(3, VolumeID), map[string]string{"0": before["1"], "1": before["0"]})
		}

		w.EditVolume(VolumeID(0), func(v *sim.Volume) { v.Mounted = true })
		Says(t, w.ApplyFails(MembersWith(2, inSubnet), Bigger), `detach a volume from "1"`, "Unmount")
		Equal(t, "volumes", w.Holders(3, VolumeID), map[string]string{"0": before["1"]})
		w.EditVolume(VolumeID(0), func(v *sim.Volume) { v.Mounted = false })
		time.Sleep(time.Minute)
		w.MustApply()
		Equal(t, "members", w.IDs(), before)
		w.Finish(2)
	})
}

func TestWhatIsNamedLosesItsMarkBeforeATermination(t *testing.T) {
	for name, end := range map[string]func(*Workspace){
		"a destroy":     (*Workspace).MustDestroy,
		"a dropped key": func(w *Workspace) { w.MustApply("members = {}") },
		"a roll":        func(w *Workspace) { w.MustApply(MembersWith(1, WithInterface, WithVolume), AMI(NewAMI)) },
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.PutNamed(1)
				id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a", Interface: InterfaceID(0)})
				w.AttachByHand(VolumeID(0), id, "/dev/sdh")
				w.MustApply(MembersWith(1, WithInterface, WithVolume), `adopt_instance_ids = { 0 = "`+id+`" }`)
				Equal(t, "launches and attaches", len(w.Log().Of("RunInstances", "AttachVolume", "DetachVolume")), 0)
				w.Edit(id, func(i *sim.Instance) { i.DeletesInterface, i.Volumes[1].DeleteOnTermination = true, true })

				w.Always("ModifyInstanceAttribute", Refused("UnauthorizedOperation", "No."))
				Says(t, w.Run(w.PlanDestroy).Errors, "delete_on_termination")
				Equal(t, "it lives", w.Instance(id).Live(), true)
				w.SetFaults(nil)
				end(w)
				Equal(t, "it lives", w.Instance(id).Live(), false)
				w.Holders(1, VolumeID)
				w.Holders(1, InterfaceID)
			})
		})
	}
}

func TestAnImportFindsKeysByWhatMembersName(t *testing.T) {
	for name, own := range map[string]func(int) string{"addresses": WithAddress, "interfaces": WithInterface, "volumes": WithVolume} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, slowToFree, func(t *testing.T, w *Workspace) {
				w.PutNamed(4)
				w.MustApply(MembersWith(4, own))
				w.MustApply(MembersWith(4, own), `replace_triggers = { 0 = "so that it is the youngest" }`)
				before := w.IDs()
				w.State = nil
				w.Import(t.Context(), "web")
				Equal(t, "writes", len(Writes(w.CallsDuring(func() { Equal(t, "warnings", w.MustApply(), "") }))), 0)
				Equal(t, "members", w.IDs(), before)
			})
		})
	}
}

func TestAMembersOwnValueCountsFromItsFirstAppearance(t *testing.T) {
	for argument, c := range map[string]struct {
		own      func(int) string
		replaced []string
	}{
		"private_ip":           {WithAddress, []string{"0", "1"}},
		"network_interface_id": {WithInterface, []string{"0", "1"}},
		"iam_instance_profile": {func(n int) string { return fmt.Sprintf(`iam_instance_profile = "role-%d"`, n) }, nil},
	} {
		t.Run(argument, func(t *testing.T) {
			Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
				w.PutNamed(2)
				const rest = "subnet_id = \"subnet-a\"\niam_instance_profile = \"web\""
				w.MustApply(MembersWith(2), rest)
				before := w.IDs()
				Says(t, w.MustApply(MembersWith(2, c.own), rest), argument+", 2 members")
				Equal(t, "members replaced", ChangedKeys(before, w.IDs()), c.replaced)
				Equal(t, "the next plan", w.MustPlan().Action, tfcore.NoOp)
			})
		})
	}
}
