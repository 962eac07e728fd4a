package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func volumeID(n int) string    { return fmt.Sprintf("vol-%08x", n) }
func interfaceID(n int) string { return fmt.Sprintf("eni-%08x", n) }

// Each of these gives the nth member something of its own.
func withAddress(n int) string {
	return fmt.Sprintf(`subnet_id = "subnet-a", private_ip = "10.9.%d.%d"`, n/200, 10+n%200)
}
func withInterface(n int) string { return fmt.Sprintf("network_interface_id = %q", interfaceID(n)) }
func withVolume(n int) string {
	return fmt.Sprintf(`subnet_id = "subnet-a", volume_attachments = { "/dev/sdh" = %q }`, volumeID(n))
}

// membersWith is a members argument with the keys "0" to "n-1".
func membersWith(n int, own ...func(int) string) string {
	var entries strings.Builder
	for k := range n {
		fmt.Fprintf(&entries, "%d = { ", k)
		for _, part := range own {
			entries.WriteString(part(k) + ", ")
		}
		entries.WriteString("}\n")
	}
	return "members = {\n" + entries.String() + "}"
}

// putNamed makes n volumes and n interfaces in subnet-a.
func (a *account) putNamed(n int) {
	for k := range n {
		a.PutVolume("subnet-a", sim.Volume{ID: volumeID(k)})
		a.PutInterface(interfaceID(k), sim.Interface{Subnet: "subnet-a", Address: fmt.Sprintf("10.8.%d.%d", k/200, 10+k%200), Groups: []string{"sg-theirs"}})
	}
}

// holders returns who has each of the first n, by its number. It fails if one is gone.
func (a *account) holders(n int, id func(int) string) map[string]string {
	a.t.Helper()
	holders := map[string]string{}
	for k := range n {
		holder, exists := a.Holder(id(k))
		if equal(a.t, id(k)+" exists", exists, true); holder != "" {
			holders[strconv.Itoa(k)] = holder
		}
	}
	return holders
}

var slowToFree = sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second, Attaching: 3 * time.Second, ReleaseLag: time.Minute, ListLag: 5 * time.Second}

func TestAClusterKeepsItsDisksAndInterfacesThroughARoll(t *testing.T) {
	bothWays(t, "AWS's other answers", func(t *testing.T, on bool) {
		options := slowToFree
		options.DryRunSeesHolder, options.InterfaceInUseIsInvalid = on, on
		virtually(t, options, func(t *testing.T, w *workspace) {
			w.putNamed(5)
			lines := []string{membersWith(5, withInterface, withVolume), threeSubnets, `vpc_security_group_ids = ["sg-1"]`, "associate_public_ip_address = true", `volume_tags = { a = "b" }`}
			w.apply(lines...)
			before, addresses, fewest := w.ids(), w.State.Strings("private_ips"), 5
			w.SetFaults(func(sim.Call) sim.Fault {
				fewest = min(fewest, len(slices.DeleteFunc(w.Live(), func(i *sim.Instance) bool { return i.State() != "running" || len(i.Volumes) < 2 })))
				return sim.Fault{}
			})
			plan := w.plan(append(lines, ami(newAMI), rolling(3, 0))...)
			says(t, plan.Warnings, "terminated first, 1 at a time")
			equal(t, "planned addresses", plan.Planned.Strings("private_ips"), addresses)
			w.applySaved(plan)
			equal(t, "members replaced, and fewest with their volume", []int{len(changedKeys(before, w.ids())), fewest}, []int{5, 4})
			equal(t, "volumes", w.holders(5, volumeID), w.ids())
			equal(t, "interfaces", w.holders(5, interfaceID), w.ids())
			equal(t, "groups and tags", w.liveBy(func(i *sim.Instance) string { return fmt.Sprint(i.Groups, i.Volumes[1].Tags) }), map[string]int{"[sg-theirs] map[]": 5})
			equal(t, "detaches", len(w.Log().Of("DetachVolume")), 0)
			says(t, w.plan().Warnings, "subnet_ids does nothing", "vpc_security_group_ids does nothing", "associate_public_ip_address does nothing")
			w.apply(lines[0], lines[4], ami(newAMI))
			time.Sleep(options.ListLag) // for the new spec tag to show
			w.finish(5)
			time.Sleep(time.Hour)
			equal(t, "held after the destroy", len(w.holders(5, volumeID))+len(w.holders(5, interfaceID)), 0)
		})
	})
}

func TestMembersHaveTheirOwnAddressGroupsAndProfile(t *testing.T) {
	virtually(t, slowToFree, func(t *testing.T, w *workspace) {
		role := func(n int) string {
			return fmt.Sprintf(`vpc_security_group_ids = ["sg-%d"], iam_instance_profile = "role-%[1]d", availability_zone = "sim-1a"`, n%2)
		}
		w.apply(membersWith(4, withAddress, role))
		describe := func(i *sim.Instance) string {
			return fmt.Sprint(i.Address(), i.Groups, i.Setting("IamInstanceProfile.Name"))
		}
		want := map[string]int{"10.9.0.10[sg-0]role-0": 1, "10.9.0.11[sg-1]role-1": 1, "10.9.0.12[sg-0]role-0": 1, "10.9.0.13[sg-1]role-1": 1}
		equal(t, "members", w.liveBy(describe), want)
		w.Reclaim(w.ids()["2"])
		time.Sleep(10 * time.Second)
		w.apply()
		equal(t, "members after one has died", w.liveBy(describe), want)
		w.finish(4)
	})
}

func TestNamesThatCannotWorkAreRefusedByThePlan(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(1)
		w.PutVolume("subnet-b", sim.Volume{ID: volumeID(1)})
		w.PutVolume("subnet-a", sim.Volume{ID: volumeID(2), MultiAttach: true})
		for members, want := range map[string]string{
			"a = { " + withAddress(0) + " }, b = { " + withAddress(0) + " }":     `is given for "a" too`,
			"a = { " + withVolume(0) + " }, b = { " + withVolume(0) + " }":       `is given for "a" too`,
			"a = { " + withInterface(0) + " }, b = { " + withInterface(0) + " }": `is given for "a" too`,
			"a = { " + withAddress(0) + ", " + withInterface(0) + " }":           "conflict",
			`a = { private_ip = "10.9.0.10" }`:                                   "one possible subnet",
			`a = { subnet_id = "subnet-a", private_ip = "10.9.0" }`:              "not an IPv4 address",
			`a = { subnet_id = "subnet-a", private_ip = "10.0.0.3" }`:            "AWS reserves",
			`a = { subnet_id = "subnet-b", ` + withInterface(0) + " }":           "not in its subnet_id",
			"a = { " + withInterface(7) + " }":                                   "does not exist",
			"a = { " + withVolume(7) + " }":                                      "does not exist",
			"a = { " + withVolume(1) + " }":                                      "is in sim-1b, and the member in sim-1a",
			"a = { " + withVolume(2) + " }":                                      "Multi-Attach",
		} {
			w.configure([]string{"members = { " + members + " }", threeSubnets})
			says(t, w.Plan(t.Context()).Errors, want)
		}
		equal(t, "writes", len(writes(w.Log())), 0)
	})
}

func TestAReplacementThatCannotLaunchLeavesOneMemberDown(t *testing.T) {
	virtually(t, slowToFree, func(t *testing.T, w *workspace) {
		w.putNamed(3)
		members := membersWith(3, withVolume)
		w.apply(members)
		w.Hide(newAMI, time.Minute)
		says(t, w.applyFails(members, ami(newAMI)), "nothing was terminated")

		time.Sleep(time.Minute)
		w.SetCapacity("subnet-a", "m5.large", 2)
		says(t, w.applyFails(), `Down: "0"`, "are whole")
		time.Sleep(time.Minute)
		equal(t, "volumes", w.holders(3, volumeID), w.ids())
		equal(t, "members", len(w.ids()), 2)
		w.LiftShortages()
		w.apply()
		equal(t, "volumes", w.holders(3, volumeID), w.ids())
		equal(t, "images", w.liveBy(byAMI), map[string]int{newAMI: 3})
		w.finish(3)
	})
}

func TestNothingIsTakenFromAStranger(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(2)
		stranger := w.Put(sim.Instance{AMI: oldAMI, Subnet: "subnet-a", PrivateIP: "10.9.0.11"})
		w.AttachByHand(volumeID(1), stranger, "/dev/sdf")
		says(t, w.applyFails(membersWith(2, withAddress)), "1 of 2 members exist", `AWS would not launch "1"`, "10.9.0.11 is in use", "free what they name")
		w.apply(membersWith(1, withAddress))
		says(t, w.applyFails(membersWith(1, func(int) string { return withAddress(1) })), "held by "+stranger, "nothing was taken")
		w.apply(membersWith(1, withAddress))
		says(t, w.applyFails(membersWith(1, func(int) string { return withVolume(1) })), `attach a volume to "0"`, "VolumeInUse")
		equal(t, "writes to the stranger", w.Instance(stranger).Writes, 0)
	})
}

func TestAVolumeThatWasNeverNamedKeepsItsDevice(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.putNamed(2)
		w.apply(membersWith(1, func(int) string { return `subnet_id = "subnet-a"` }))
		w.AttachByHand(volumeID(1), w.ids()["0"], "/dev/sdh")
		says(t, w.applyFails(membersWith(1, withVolume)), `attach a volume to "0"`, "detach the volume that is at that device")
		equal(t, "volumes", w.holders(2, volumeID), map[string]string{"1": w.ids()["0"]})
	})
}

func TestOurOwnLostLaunchIsToldFromAStranger(t *testing.T) {
	virtually(t, sim.Options{ListLag: time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(membersWith(1, withAddress))
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.try(membersWith(2, withAddress))
		w.apply()
		equal(t, "ever launched", len(w.Instances()), 2)
		time.Sleep(caughtUp)
		w.finish(2)
	})
}

func TestVolumesChangeInPlace(t *testing.T) {
	virtually(t, slowToFree, func(t *testing.T, w *workspace) {
		w.putNamed(3)
		inSubnet := func(int) string { return `subnet_id = "subnet-a"` }
		w.apply(membersWith(2, inSubnet))
		before := w.ids()
		w.apply(membersWith(2, withVolume))
		w.DetachByHand(volumeID(1))
		time.Sleep(time.Minute)
		says(t, w.apply(), `1 to have a volume of volume_attachments attached: "1"`)
		equal(t, "volumes", w.holders(3, volumeID), before)

		swapped := membersWith(2, func(n int) string { return withVolume(1 - n) })
		says(t, w.apply(swapped), "2 to have a volume detached")
		for _, change := range []string{parked, awake, inPlace + "\n" + bigger} {
			w.apply(swapped, change)
			equal(t, "volumes", w.holders(3, volumeID), map[string]string{"0": before["1"], "1": before["0"]})
		}

		w.EditVolume(volumeID(0), func(v *sim.Volume) { v.Mounted = true })
		says(t, w.applyFails(membersWith(2, inSubnet), bigger), `detach a volume from "1"`, "Unmount")
		equal(t, "volumes", w.holders(3, volumeID), map[string]string{"0": before["1"]})
		w.EditVolume(volumeID(0), func(v *sim.Volume) { v.Mounted = false })
		time.Sleep(time.Minute)
		w.apply()
		equal(t, "members", w.ids(), before)
		w.finish(2)
	})
}

func TestWhatIsNamedLosesItsMarkBeforeATermination(t *testing.T) {
	for name, end := range map[string]func(*workspace){
		"a destroy":     (*workspace).destroy,
		"a dropped key": func(w *workspace) { w.apply("members = {}") },
		"a roll":        func(w *workspace) { w.apply(membersWith(1, withInterface, withVolume), ami(newAMI)) },
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.putNamed(1)
				id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a", Interface: interfaceID(0)})
				w.AttachByHand(volumeID(0), id, "/dev/sdh")
				w.apply(membersWith(1, withInterface, withVolume), `adopt_instance_ids = { 0 = "`+id+`" }`)
				equal(t, "launches and attaches", len(w.Log().Of("RunInstances", "AttachVolume", "DetachVolume")), 0)
				w.Edit(id, func(i *sim.Instance) { i.DeletesInterface, i.Volumes[1].DeleteOnTermination = true, true })

				w.always("ModifyInstanceAttribute", refused("UnauthorizedOperation", "No."))
				says(t, w.run(w.PlanDestroy).Errors, "delete_on_termination")
				equal(t, "it lives", w.Instance(id).Live(), true)
				w.SetFaults(nil)
				end(w)
				equal(t, "it lives", w.Instance(id).Live(), false)
				w.holders(1, volumeID)
				w.holders(1, interfaceID)
			})
		})
	}
}

func TestAnImportFindsKeysByWhatMembersName(t *testing.T) {
	for name, own := range map[string]func(int) string{"addresses": withAddress, "interfaces": withInterface, "volumes": withVolume} {
		t.Run(name, func(t *testing.T) {
			virtually(t, slowToFree, func(t *testing.T, w *workspace) {
				w.putNamed(4)
				w.apply(membersWith(4, own))
				w.apply(membersWith(4, own), `replace_triggers = { 0 = "so that it is the youngest" }`)
				before := w.ids()
				w.State = nil
				w.Import(t.Context(), "web")
				equal(t, "writes", len(writes(w.calls(func() { equal(t, "warnings", w.apply(), "") }))), 0)
				equal(t, "members", w.ids(), before)
			})
		})
	}
}

func TestAMembersOwnValueCountsFromItsFirstAppearance(t *testing.T) {
	for argument, c := range map[string]struct {
		own      func(int) string
		replaced []string
	}{
		"private_ip":           {withAddress, []string{"0", "1"}},
		"network_interface_id": {withInterface, []string{"0", "1"}},
		"iam_instance_profile": {func(n int) string { return fmt.Sprintf(`iam_instance_profile = "role-%d"`, n) }, nil},
	} {
		t.Run(argument, func(t *testing.T) {
			virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *workspace) {
				w.putNamed(2)
				const rest = "subnet_id = \"subnet-a\"\niam_instance_profile = \"web\""
				w.apply(membersWith(2), rest)
				before := w.ids()
				says(t, w.apply(membersWith(2, c.own), rest), argument+", 2 members")
				equal(t, "members replaced", changedKeys(before, w.ids()), c.replaced)
				equal(t, "the next plan", w.plan().Action, tfcore.NoOp)
			})
		})
	}
}
