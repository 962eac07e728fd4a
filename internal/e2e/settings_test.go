package e2e

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func bySettings(i *sim.Instance) string {
	root := i.Volumes[0]
	return strings.Join([]string{i.Setting("IamInstanceProfile.Name"), i.Setting("Monitoring.Enabled"), i.Setting("MetadataOptions.HttpTokens"),
		i.Setting("CreditSpecification.CpuCredits"), root.Setting("VolumeType"), root.Setting("Iops"), root.Setting("Throughput"), strconv.FormatBool(root.DeleteOnTermination)}, " ")
}

func byRootSize(i *sim.Instance) string { return strconv.Itoa(i.Volumes[0].SizeGiB) }

func rootOf(size int) string { return fmt.Sprintf("root_block_device { volume_size = %d }", size) }

func TestARunningFleetIsHardenedInPlace(t *testing.T) {
	Virtually(t, sim.Options{ListLag: 10 * time.Second, VolumeGrowth: 30 * time.Second, Optimizing: time.Hour}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(120), Burstable, Unhardened)
		w.Edit(w.IDs()["7"], func(i *sim.Instance) { i.Stopped = true })
		Says(t, w.MustPlan(Count(120), Burstable, Hardened, RollsForAll).Warnings, "will terminate 120", "Without update_in_place = false")

		var warnings string
		calls := w.CallsDuring(func() { warnings = w.MustApply(Count(120), Burstable, Hardened) })
		Says(t, warnings, "metadata_options.http_tokens, 120 members: changed in place", "root_block_device.volume_type, 120 members")
		Equal(t, "settings", w.LiveBy(bySettings), map[string]int{"locked true required standard gp3 6000 250 false": 120})
		Equal(t, "calls in bulk, for volumes, and stops", []int{len(calls.Of("MonitorInstances", "ModifyInstanceCreditSpecification")), len(calls.Of("ModifyVolume")), len(calls.Of("StopInstances"))}, []int{2, 120, 0})
		Equal(t, "throttles", calls.Throttles(), 0)
		time.Sleep(time.Minute)
		w.Settled(120)

		// The members have their new hash, so they stay under the switches too.
		Equal(t, "writes", len(Writes(w.CallsDuring(func() { w.MustApply(Count(120), Burstable, Hardened, RollsForAll) }))), 0)
		w.Finish(120)
	})
}

func TestAValueThatIsUnknownReplacesNobodyInPlace(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), Updating)
		plan := w.MustPlan(Count(2), Updating, `iam_instance_profile = later("locked")`)
		Equal(t, "members that the plan keeps", plan.Planned.Strings("instance_ids"), w.IDs())
		w.ApplySaved(plan)
		Equal(t, "profile", w.Live()[0].Setting("IamInstanceProfile.Name"), "locked")
		w.MustApply(Count(2), Updating)
		Equal(t, "profile", w.Live()[0].Setting("IamInstanceProfile.Name"), "")
		w.Finish(2)
	})
}

func TestAChangeToGP3WarnsOfItsDefaults(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), "root_block_device {\nvolume_type = \"io2\"\niops = 9000\n}")
		Says(t, w.MustPlan(Count(1), Updating, `root_block_device { volume_type = "gp3" }`).Warnings, "3,000 IOPS and 125 MiB/s")
		w.MustApply(Count(1), Updating, "root_block_device {\nvolume_type = \"gp3\"\niops = 9000\n}")
		Equal(t, "IOPS, which had not changed", w.Live()[0].Volumes[0].Setting("Iops"), "9000")
	})
}

func TestDriftIsAWarningOrARepair(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		lines := []string{Count(3), `iam_instance_profile = "web"`, `member_tags = { Name = "web-{key}" }`, `volume_tags = { a = "b" }`, rootOf(20), "max_terminations = 0"}
		w.MustApply(append(lines, "update_in_place = false")...)
		id := w.IDs()["1"]
		w.Edit(id, func(i *sim.Instance) { i.Set("IamInstanceProfile.Name", "admin"); i.Volumes[0].SizeGiB = 99 })
		plan := w.MustPlan()
		Says(t, plan.Warnings, `iam_instance_profile, 1 member: left as it is`, `(EC2 shows admin): "1" (`+id+", web-1)", "volume_size, 1 member: left as it is (EC2 shows 99)")
		Equal(t, "action", plan.Action, tfcore.NoOp)
		Says(t, w.MustApply(lines...), "changed in place (EC2 shows admin)")
		Equal(t, "profile", w.Instance(id).Setting("IamInstanceProfile.Name"), "web")
	})
}

func TestNobodyIsReplacedForAValueThatTheyHave(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), rootOf(20))
		before := w.IDs()
		for _, key := range []string{"0", "2"} {
			w.Edit(before[key], func(i *sim.Instance) { i.Set("Monitoring.Enabled", "true"); i.Volumes[0].SizeGiB = 40 })
		}
		Says(t, w.MustApply(Count(3), rootOf(40), "monitoring = true", RollsForAll), "will terminate 1 instance")
		Equal(t, "members replaced", ChangedKeys(before, w.IDs()), []string{"1"})
		w.Settled(3)
		Equal(t, "calls of a plan that changes nothing", len(w.CallsDuring(func() { w.MustPlan() })), 2)
	})
}

func TestSparedMembersStillChangeInPlace(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.MustApply(Count(2), AMI(NewAMI), "replace_outdated_members = false", Updating, InPlace, "monitoring = true", rootOf(30))
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string {
			return i.AMI + " " + i.Setting("Monitoring.Enabled") + " " + byRootSize(i)
		}), map[string]int{OldAMI + " true 30": 2})
		w.Finish(2)
	})
}

func TestAVolumeThatDoesNotGrowIsNotCountedAsGrown(t *testing.T) {
	const data = "ebs_block_device {\ndevice_name = \"/dev/sdf\"\nvolume_size = %d\n}"
	t.Run("smaller than the image's", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.MustApply(Count(2), InPlace)
			Says(t, w.ApplyFails(Count(2), rootOf(4)), "cannot shrink, and has 8 GiB")
		})
	})
	t.Run("swapped for a restored one", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.MustApply(Count(2), InPlace, fmt.Sprintf(data, 10))
			time.Sleep(time.Hour)
			id := w.IDs()["0"]
			w.Edit(id, func(i *sim.Instance) { i.Volumes = i.Volumes[:1] })
			w.Attach(id, "/dev/sdf")
			Says(t, w.MustApply(Count(2), InPlace, fmt.Sprintf(data, 50)), "not the one made at launch", id)
			Equal(t, "sizes", w.LiveBy(func(i *sim.Instance) string { return strconv.Itoa(i.Volumes[1].SizeGiB) }), map[string]int{"8": 1, "50": 1})
			Says(t, w.MustPlan().Warnings, "not the one made at launch")
		})
	})
	t.Run("a modification that fails", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.MustApply(Count(4), InPlace)
			id := w.IDs()["2"]
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = true })
			Says(t, w.ApplyFails(Count(4), InPlace, rootOf(30)), "1 of 4 members are still outdated", id, "failed: There is not enough capacity", "keep the new volume_size")
			Equal(t, "sizes", w.LiveBy(byRootSize), map[string]int{"8": 1, "30": 3})
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = false })
			w.MustApply()
			w.Finish(4)
		})
	})
}

func TestCreditsThatFailInsideASuccess(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(5), Burstable)
		id := w.IDs()["3"]
		w.Edit(id, func(i *sim.Instance) { i.FixedCredits = true })
		Says(t, w.ApplyFails(Count(5), Burstable, Updating, `credit_specification { cpu_credits = "standard" }`), `credit_specification of "3" (`+id, "NotSupported")
		Equal(t, "options", w.LiveBy(func(i *sim.Instance) string { return i.Setting("CreditSpecification.CpuCredits") }), map[string]int{"": 1, "standard": 4})
	})
}

func TestAResizeToABurstableTypeSetsItsCredits(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const credits = `credit_specification { cpu_credits = "standard" }`
		w.MustApply(Count(2), credits)
		w.MustApply(Count(2), credits, Burstable, InPlace)
		Equal(t, "options", w.LiveBy(func(i *sim.Instance) string { return i.Setting("CreditSpecification.CpuCredits") }), map[string]int{"standard": 2})
		w.Finish(2)
	})
}

func TestProtection(t *testing.T) {
	const protected, forced = "disable_api_termination = true\ndisable_api_stop = true", "force_destroy = true"
	protections := func(i *sim.Instance) string { return fmt.Sprint(i.Protected, i.StopProtected) }
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.MustApply(Count(3), protected, `instance_initiated_shutdown_behavior = "terminate"`)
		Equal(t, "protections", w.LiveBy(protections), map[string]int{"true true": 3})
		Equal(t, "shutdown", w.Live()[0].Setting("InstanceInitiatedShutdownBehavior"), "terminate")
		Equal(t, "calls for the two that were there", len(w.Log().Of("ModifyInstanceAttribute")), 6)
		Equal(t, "calls of a plan", len(w.CallsDuring(func() { w.MustPlan() })), 1+2*3)

		calls := w.CallsDuring(func() {
			Says(t, w.ApplyFails(Count(2), protected), "would terminate 1 protected member", "force_destroy")
			Says(t, w.ApplyFails(Count(2)), "would terminate 1 protected member")
			Says(t, w.ApplyFails(Count(3), protected, Parked), "would stop 3 protected members")
			Says(t, w.ApplyFails(Count(3), protected, forced, `name = "api"`), "would terminate 3 protected members", "first apply force_destroy")
			Says(t, w.PlanDestroy(t.Context()).Errors, "would terminate 3 protected members")
		})
		Equal(t, "writes", len(Writes(calls)), 0)

		w.MustApply(Count(3), protected, forced, InPlace, Bigger)
		Equal(t, "protections after a resize", w.LiveBy(protections), map[string]int{"true true": 3})
		w.MustApply(Count(2), Bigger, "disable_api_termination = false\ndisable_api_stop = false")
		w.Finish(2)
	})
}

func TestARefreshSeesAProtectionThatIsOff(t *testing.T) {
	const protected = "disable_api_termination = true"
	for name, lift := range map[string]func(*Workspace){
		"by hand": func(w *Workspace) { w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.Protected = false }) },
		"by an apply that was interrupted": func(w *Workspace) {
			w.OnCall("ModifyInstanceAttribute", 1, sim.Fault{Then: w.Interrupt})
			w.ApplyFails(Count(1), "disable_api_termination = false")
		},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(1), protected)
				lift(w)
				Equal(t, "protected before the repair", w.Live()[0].Protected, false)
				Says(t, w.MustApply(Count(1), protected), "disable_api_termination, 1 member: changed in place")
				Equal(t, "protected", w.Live()[0].Protected, true)
				w.Settled(1)
			})
		})
	}
}

func TestAnAdoptionNamesWhatDiffers(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		odd := w.Put(sim.Instance{AMI: NewAMI, Type: "m5.large", Subnet: "subnet-a", Groups: []string{"sg-7"}, Request: url.Values{"KeyName": {"theirs"}},
			Volumes: []*sim.Volume{{Device: "/dev/xvda", DeleteOnTermination: true, Tags: map[string]string{"Backup": "daily"}}}})
		plain := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a", Request: url.Values{"KeyName": {"ours"}}})
		lines := []string{`key_name = "ours"`, `volume_tags = { a = "b" }`, fmt.Sprintf("adopt_instance_ids = { 0 = %q, 1 = %q }", plain, odd)}
		Says(t, w.ApplyFails(append(lines, Count(2))...), "runs "+NewAMI)

		Says(t, w.MustApply(append(lines, Count(2), "replace_outdated_members = false")...), "will adopt 2",
			"ami, 1 member: left as it is (EC2 shows "+NewAMI, `key_name, 1 member: left as it is (EC2 shows theirs): "1" (`+odd, "keep their groups (EC2 shows sg-7)", `removed: "Backup"`)
		Says(t, w.MustPlan(append(lines, Count(2))...).Warnings, "will terminate 1 instance", "ami, 1 member: replaced")
		Says(t, w.MustApply(append(lines, Count(1))...), "adopt_instance_ids names no member")
		w.MustApply(Count(1), lines[0])
		w.Finish(1)
	})
}

func TestFalseForEncryptedIsNotSentAndEachDryRunHasItsToken(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), ThreeSubnets, "root_block_device { encrypted = false }")
		Equal(t, "it was sent", w.Live()[0].Request.Has("BlockDeviceMapping.1.Ebs.Encrypted"), false)
		w.MustApply(Count(2), ThreeSubnets, AMI(NewAMI), Rolling(0, 1))
		tokens := map[string]bool{}
		for _, call := range w.Log().Of("RunInstances") {
			tokens[call.Params.Get("ClientToken")] = true
		}
		Equal(t, "tokens", len(tokens), len(w.Log().Of("RunInstances")))
	})
}
