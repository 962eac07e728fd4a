package e2e

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	updating    = "update_in_place = true"
	rollsForAll = "update_in_place = false\nresize_in_place = false\nuser_data_replace_on_change = true"
	hardened    = `
		iam_instance_profile = "locked"
		monitoring           = true
		metadata_options { http_tokens = "required" }
		credit_specification { cpu_credits = "standard" }
		root_block_device {
		  volume_type           = "gp3"
		  iops                  = 6000
		  throughput            = 250
		  delete_on_termination = false
		}`
	unhardened = "iam_instance_profile = \"open\"\nroot_block_device { volume_type = \"gp2\" }"
	burstable  = `instance_type = "t3.large"`
)

func bySettings(i *sim.Instance) string {
	root := i.Volumes[0]
	return strings.Join([]string{i.Setting("IamInstanceProfile.Name"), i.Setting("Monitoring.Enabled"), i.Setting("MetadataOptions.HttpTokens"),
		i.Setting("CreditSpecification.CpuCredits"), root.Setting("VolumeType"), root.Setting("Iops"), root.Setting("Throughput"), strconv.FormatBool(root.DeleteOnTermination)}, " ")
}

func byRootSize(i *sim.Instance) string { return strconv.Itoa(i.Volumes[0].SizeGiB) }

func rootOf(size int) string { return fmt.Sprintf("root_block_device { volume_size = %d }", size) }

func TestARunningFleetIsHardenedInPlace(t *testing.T) {
	virtually(t, sim.Options{ListLag: 10 * time.Second, VolumeGrowth: 30 * time.Second, Optimizing: time.Hour}, func(t *testing.T, w *workspace) {
		w.apply(count(120), burstable, unhardened)
		w.Edit(w.ids()["7"], func(i *sim.Instance) { i.Stopped = true })
		says(t, w.plan(count(120), burstable, hardened, rollsForAll).Warnings, "will terminate 120", "Without update_in_place = false")

		var warnings string
		calls := w.calls(func() { warnings = w.apply(count(120), burstable, hardened) })
		says(t, warnings, "metadata_options.http_tokens, 120 members: changed in place", "root_block_device.volume_type, 120 members")
		equal(t, "settings", w.liveBy(bySettings), map[string]int{"locked true required standard gp3 6000 250 false": 120})
		equal(t, "calls in bulk, for volumes, and stops", []int{len(calls.Of("MonitorInstances", "ModifyInstanceCreditSpecification")), len(calls.Of("ModifyVolume")), len(calls.Of("StopInstances"))}, []int{2, 120, 0})
		equal(t, "throttles", calls.Throttles(), 0)
		time.Sleep(time.Minute)
		w.settled(120)

		// The members have their new hash, so they stay under the switches too.
		equal(t, "writes", len(writes(w.calls(func() { w.apply(count(120), burstable, hardened, rollsForAll) }))), 0)
		w.finish(120)
	})
}

func TestAValueThatIsUnknownReplacesNobodyInPlace(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), updating)
		plan := w.plan(count(2), updating, `iam_instance_profile = later("locked")`)
		equal(t, "members that the plan keeps", plan.Planned.Strings("instance_ids"), w.ids())
		w.applySaved(plan)
		equal(t, "profile", w.Live()[0].Setting("IamInstanceProfile.Name"), "locked")
		w.apply(count(2), updating)
		equal(t, "profile", w.Live()[0].Setting("IamInstanceProfile.Name"), "")
		w.finish(2)
	})
}

func TestAChangeToGP3WarnsOfItsDefaults(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), "root_block_device {\nvolume_type = \"io2\"\niops = 9000\n}")
		says(t, w.plan(count(1), updating, `root_block_device { volume_type = "gp3" }`).Warnings, "3,000 IOPS and 125 MiB/s")
		w.apply(count(1), updating, "root_block_device {\nvolume_type = \"gp3\"\niops = 9000\n}")
		equal(t, "IOPS, which had not changed", w.Live()[0].Volumes[0].Setting("Iops"), "9000")
	})
}

func TestDriftIsAWarningOrARepair(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		lines := []string{count(3), `iam_instance_profile = "web"`, `member_tags = { Name = "web-{key}" }`, `volume_tags = { a = "b" }`, rootOf(20), "max_terminations = 0"}
		w.apply(append(lines, "update_in_place = false")...)
		id := w.ids()["1"]
		w.Edit(id, func(i *sim.Instance) { i.Set("IamInstanceProfile.Name", "admin"); i.Volumes[0].SizeGiB = 99 })
		plan := w.plan()
		says(t, plan.Warnings, `iam_instance_profile, 1 member: left as it is`, `(EC2 shows admin): "1" (`+id+", web-1)", "volume_size, 1 member: left as it is (EC2 shows 99)")
		equal(t, "action", plan.Action, tfcore.NoOp)
		says(t, w.apply(lines...), "changed in place (EC2 shows admin)")
		equal(t, "profile", w.Instance(id).Setting("IamInstanceProfile.Name"), "web")
	})
}

func TestNobodyIsReplacedForAValueThatTheyHave(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3), rootOf(20))
		before := w.ids()
		for _, key := range []string{"0", "2"} {
			w.Edit(before[key], func(i *sim.Instance) { i.Set("Monitoring.Enabled", "true"); i.Volumes[0].SizeGiB = 40 })
		}
		says(t, w.apply(count(3), rootOf(40), "monitoring = true", rollsForAll), "will terminate 1 instance")
		equal(t, "members replaced", changedKeys(before, w.ids()), []string{"1"})
		w.settled(3)
		equal(t, "calls of a plan that changes nothing", len(w.calls(func() { w.plan() })), 2)
	})
}

func TestSparedMembersStillChangeInPlace(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.apply(count(2), ami(newAMI), "replace_outdated_members = false", updating, inPlace, "monitoring = true", rootOf(30))
		equal(t, "members", w.liveBy(func(i *sim.Instance) string {
			return i.AMI + " " + i.Setting("Monitoring.Enabled") + " " + byRootSize(i)
		}), map[string]int{oldAMI + " true 30": 2})
		w.finish(2)
	})
}

func TestAVolumeThatDoesNotGrowIsNotCountedAsGrown(t *testing.T) {
	const data = "ebs_block_device {\ndevice_name = \"/dev/sdf\"\nvolume_size = %d\n}"
	t.Run("smaller than the image's", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.apply(count(2), inPlace)
			says(t, w.applyFails(count(2), rootOf(4)), "cannot shrink, and has 8 GiB")
		})
	})
	t.Run("swapped for a restored one", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.apply(count(2), inPlace, fmt.Sprintf(data, 10))
			time.Sleep(time.Hour)
			id := w.ids()["0"]
			w.Edit(id, func(i *sim.Instance) { i.Volumes = i.Volumes[:1] })
			w.Attach(id, "/dev/sdf")
			says(t, w.apply(count(2), inPlace, fmt.Sprintf(data, 50)), "not the one made at launch", id)
			equal(t, "sizes", w.liveBy(func(i *sim.Instance) string { return strconv.Itoa(i.Volumes[1].SizeGiB) }), map[string]int{"8": 1, "50": 1})
			says(t, w.plan().Warnings, "not the one made at launch")
		})
	})
	t.Run("a modification that fails", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.apply(count(4), inPlace)
			id := w.ids()["2"]
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = true })
			says(t, w.applyFails(count(4), inPlace, rootOf(30)), "1 of 4 members are still outdated", id, "failed: There is not enough capacity", "keep the new volume_size")
			equal(t, "sizes", w.liveBy(byRootSize), map[string]int{"8": 1, "30": 3})
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].Unmodifiable = false })
			w.apply()
			w.finish(4)
		})
	})
}

func TestCreditsThatFailInsideASuccess(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(5), burstable)
		id := w.ids()["3"]
		w.Edit(id, func(i *sim.Instance) { i.FixedCredits = true })
		says(t, w.applyFails(count(5), burstable, updating, `credit_specification { cpu_credits = "standard" }`), `credit_specification of "3" (`+id, "NotSupported")
		equal(t, "options", w.liveBy(func(i *sim.Instance) string { return i.Setting("CreditSpecification.CpuCredits") }), map[string]int{"": 1, "standard": 4})
	})
}

func TestAResizeToABurstableTypeSetsItsCredits(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const credits = `credit_specification { cpu_credits = "standard" }`
		w.apply(count(2), credits)
		w.apply(count(2), credits, burstable, inPlace)
		equal(t, "options", w.liveBy(func(i *sim.Instance) string { return i.Setting("CreditSpecification.CpuCredits") }), map[string]int{"standard": 2})
		w.finish(2)
	})
}

func TestProtection(t *testing.T) {
	const protected, forced = "disable_api_termination = true\ndisable_api_stop = true", "force_destroy = true"
	protections := func(i *sim.Instance) string { return fmt.Sprint(i.Protected, i.StopProtected) }
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.apply(count(3), protected, `instance_initiated_shutdown_behavior = "terminate"`)
		equal(t, "protections", w.liveBy(protections), map[string]int{"true true": 3})
		equal(t, "shutdown", w.Live()[0].Setting("InstanceInitiatedShutdownBehavior"), "terminate")
		equal(t, "calls for the two that were there", len(w.Log().Of("ModifyInstanceAttribute")), 6)
		equal(t, "calls of a plan", len(w.calls(func() { w.plan() })), 1+2*3)

		calls := w.calls(func() {
			says(t, w.applyFails(count(2), protected), "would terminate 1 protected member", "force_destroy")
			says(t, w.applyFails(count(2)), "would terminate 1 protected member")
			says(t, w.applyFails(count(3), protected, parked), "would stop 3 protected members")
			says(t, w.applyFails(count(3), protected, forced, `name = "api"`), "would terminate 3 protected members", "first apply force_destroy")
			says(t, w.PlanDestroy(t.Context()).Errors, "would terminate 3 protected members")
		})
		equal(t, "writes", len(writes(calls)), 0)

		w.apply(count(3), protected, forced, inPlace, bigger)
		equal(t, "protections after a resize", w.liveBy(protections), map[string]int{"true true": 3})
		w.apply(count(2), bigger, "disable_api_termination = false\ndisable_api_stop = false")
		w.finish(2)
	})
}

func TestARefreshSeesAProtectionThatIsOff(t *testing.T) {
	const protected = "disable_api_termination = true"
	for name, lift := range map[string]func(*workspace){
		"by hand": func(w *workspace) { w.Edit(w.ids()["0"], func(i *sim.Instance) { i.Protected = false }) },
		"by an apply that was interrupted": func(w *workspace) {
			w.onCall("ModifyInstanceAttribute", 1, sim.Fault{Then: w.interrupt})
			w.applyFails(count(1), "disable_api_termination = false")
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(1), protected)
				lift(w)
				equal(t, "protected before the repair", w.Live()[0].Protected, false)
				says(t, w.apply(count(1), protected), "disable_api_termination, 1 member: changed in place")
				equal(t, "protected", w.Live()[0].Protected, true)
				w.settled(1)
			})
		})
	}
}

func TestAnAdoptionNamesWhatDiffers(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		odd := w.Put(sim.Instance{AMI: newAMI, Type: "m5.large", Subnet: "subnet-a", Groups: []string{"sg-7"}, Request: url.Values{"KeyName": {"theirs"}},
			Volumes: []*sim.Volume{{Device: "/dev/xvda", DeleteOnTermination: true, Tags: map[string]string{"Backup": "daily"}}}})
		plain := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a", Request: url.Values{"KeyName": {"ours"}}})
		lines := []string{`key_name = "ours"`, `volume_tags = { a = "b" }`, fmt.Sprintf("adopt_instance_ids = { 0 = %q, 1 = %q }", plain, odd)}
		says(t, w.applyFails(append(lines, count(2))...), "runs "+newAMI)

		says(t, w.apply(append(lines, count(2), "replace_outdated_members = false")...), "will adopt 2",
			"ami, 1 member: left as it is (EC2 shows "+newAMI, `key_name, 1 member: left as it is (EC2 shows theirs): "1" (`+odd, "keep their groups (EC2 shows sg-7)", `removed: "Backup"`)
		says(t, w.plan(append(lines, count(2))...).Warnings, "will terminate 1 instance", "ami, 1 member: replaced")
		says(t, w.apply(append(lines, count(1))...), "adopt_instance_ids names no member")
		w.apply(count(1), lines[0])
		w.finish(1)
	})
}

func TestFalseForEncryptedIsNotSentAndEachDryRunHasItsToken(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), threeSubnets, "root_block_device { encrypted = false }")
		equal(t, "it was sent", w.Live()[0].Request.Has("BlockDeviceMapping.1.Ebs.Encrypted"), false)
		w.apply(count(2), threeSubnets, ami(newAMI), rolling(0, 1))
		tokens := map[string]bool{}
		for _, call := range w.Log().Of("RunInstances") {
			tokens[call.Params.Get("ClientToken")] = true
		}
		equal(t, "tokens", len(tokens), len(w.Log().Of("RunInstances")))
	})
}
