package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold the defaults to one rule: a termination needs a cause that the user wrote.

func byProfile(i *sim.Instance) string  { return i.Setting("IamInstanceProfile.Name") }
func byUserData(i *sim.Instance) string { return string(i.UserData) }
func script(text string) string         { return fmt.Sprintf("user_data = %q", text) }

// keepsRunning checks that do neither terminates nor stops anybody.
func (w *workspace) keepsRunning(do func()) {
	w.t.Helper()
	equal(w.t, "terminations and stops", len(w.calls(do).Of("TerminateInstances", "StopInstances")), 0)
}

func TestAStoppedMemberGetsItsProfileBackIfTheNewOneIsRefused(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), parked, `iam_instance_profile = "old"`)
		w.Hide("nobody", time.Hour)
		says(t, w.applyFails(count(2), parked, `iam_instance_profile = "nobody"`), "would not change iam_instance_profile", "2 of 2 members are still outdated")
		equal(t, "profiles", w.liveBy(byProfile), map[string]int{"old": 2})
		w.apply(count(2), parked, `iam_instance_profile = "new"`)
		equal(t, "profiles", w.liveBy(byProfile), map[string]int{"new": 2})
		w.finish(2)
	})
}

func TestALineThatMembersSatisfyCanBeAddedAndDeleted(t *testing.T) {
	virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *workspace) {
		w.apply(count(2), `subnet_id = "subnet-a"`)
		w.keepsRunning(func() {
			zone := fmt.Sprintf("availability_zone = %q", w.State.Strings("availability_zones")["0"])
			w.apply(count(2), `subnet_id = "subnet-a"`, zone, `metadata_options { http_endpoint = "enabled" }`, rollsForAll)
			says(t, w.apply(count(2), `subnet_id = "subnet-a"`, rollsForAll), "2 keep what they have for availability_zone, metadata_options.http_endpoint")
		})
		w.finish(2)
	})
}

func TestAPlanWaitsForTheReadThatItDependsOn(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		for _, id := range w.ids() {
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].SizeGiB = 30 })
		}
		w.always("DescribeVolumes", refused("UnauthorizedOperation", "No."))
		w.keepsRunning(func() {
			says(t, w.applyFails(count(3), rootOf(30), rollsForAll), "DescribeVolumes", "Grant the action")
		})

		throttled := 0
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Action != "DescribeVolumes" || throttled == 6 {
				return sim.Fault{}
			}
			throttled++
			return sim.Fault{Error: sim.Throttle(call)}
		})
		w.keepsRunning(func() { w.apply() })
		equal(t, "throttled reads", throttled, 6)
		w.finish(3)
	})
}

func TestAnAccountThatEncryptsEveryVolumeIsNoDrift(t *testing.T) {
	virtually(t, sim.Options{EncryptsByDefault: true}, func(t *testing.T, w *workspace) {
		w.apply(count(2), rootOf(20))
		w.settled(2)
		w.State = nil
		w.Import(t.Context(), "web")
		w.keepsRunning(func() { w.apply(count(2), rootOf(30)) })
		equal(t, "sizes", w.liveBy(byRootSize), map[string]int{"30": 2})
		w.finish(2)
	})
}

func TestTheRootCanBeWrittenAsAnEBSBlockDevice(t *testing.T) {
	root := func(size int) string {
		return fmt.Sprintf("ebs_block_device {\ndevice_name = \"/dev/xvda\"\nvolume_size = %d\ntags = { disk = \"root\" }\n}", size)
	}
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), root(20))
		w.settled(2)
		w.keepsRunning(func() {
			w.apply(count(2), root(30))
			equal(t, "sizes", w.liveBy(byRootSize), map[string]int{"30": 2})
			w.State = nil
			w.Import(t.Context(), "web")
			w.apply()
			equal(t, "tags", w.Live()[0].Volumes[0].Tags, map[string]string{"disk": "root"})
			w.apply(count(2), rootOf(30))
		})
		w.finish(2)
	})
}

func TestTheAdviceForProtectedMembersKeepsThem(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const protected, spared = "disable_api_termination = true", "replace_outdated_members = false"
		w.apply(count(2))
		w.keepsRunning(func() {
			says(t, w.applyFails(count(2), protected, ami(newAMI)), "To keep them", spared, "Only if they are meant to be terminated")
			w.apply(count(2), protected, ami(newAMI), spared)
		})
	})
}

func TestMembersThatAreSparedAreNotStoppedUnlessThatIsWritten(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		lines := []string{count(2), ami(newAMI), bigger, script("#new"), "replace_outdated_members = false"}
		w.apply(count(2), script("#old"))
		w.keepsRunning(func() {
			says(t, w.apply(lines...), "instance_type, 2 members: not changed", "user_data, 2 members: not changed")
		})
		w.settled(2)

		w.apply(append(lines, "user_data_replace_on_change = false")...)
		equal(t, "members", w.liveBy(func(i *sim.Instance) string { return i.AMI + " " + i.Type + " " + byUserData(i) }), map[string]int{oldAMI + " m5.large #new": 2})
		w.finish(2)
	})
}

func TestAnEditThatNeedsAStopConflictsWithNoneUnavailable(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.keepsRunning(func() {
			says(t, w.applyFails(count(2), rolling(1, 0), bigger), "max_unavailable is 0", "resize_in_place = true", "resize_in_place = false")
			says(t, w.applyFails(count(2), rolling(1, 0), script("#new")), "user_data_replace_on_change = false", "user_data_replace_on_change = true")
		})
		w.apply(count(2), rolling(1, 0), bigger, inPlace)
		w.finish(2)
	})
}

func TestANewTypeDoesNotResetCPUOptions(t *testing.T) {
	virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *workspace) {
		const oneThread = "cpu_options {\ncore_count = 1\nthreads_per_core = 1\n}"
		w.apply(count(2), oneThread)
		w.keepsRunning(func() {
			says(t, w.applyFails(count(2), oneThread, bigger), "would reset cpu_options", "resize_in_place = false")
		})
		w.apply(count(2), oneThread, bigger, "resize_in_place = false")
		w.finish(2)
	})
}

func TestARollWithoutATargetGroupWaitsForStatusChecks(t *testing.T) {
	virtually(t, sim.Options{StatusChecks: 2 * time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(4))
		equal(t, "checks read by a create", len(w.Log().Of("DescribeInstanceStatus")), 0)
		before := w.ids()

		w.always("DescribeInstanceStatus", refused("UnauthorizedOperation", "No."))
		w.keepsRunning(func() {
			says(t, w.applyFails(count(4), ami(newAMI), rolling(0, 2)), "DescribeInstanceStatus")
			says(t, w.applyFails(count(4), bigger), "DescribeInstanceStatus")
		})

		w.SetFaults(nil)
		w.Configure(func(o *sim.Options) { o.Impaired = func(i *sim.Instance) bool { return i.AMI == newAMI } })
		says(t, w.applyFails(count(4), ami(newAMI)), "not passing its status checks")
		equal(t, "members", w.liveIDs(), sortedValues(before))
		w.apply(count(4), ami(newAMI), "wait_for_status_checks = false")
		w.finish(4)
	})
}

func TestUserDataThatACrashLeftChangedIsReverted(t *testing.T) {
	for _, state := range []string{awake, parked} {
		for name, crash := range map[string]func(*workspace){"Ctrl-C": (*workspace).interrupt, "kill": (*workspace).kill} {
			t.Run(name+" with "+state, func(t *testing.T) {
				virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
					w.apply(count(3), state, script("#old"))
					w.onCall("ModifyInstanceAttribute", 3, sim.Fault{Then: func() { crash(w) }})
					w.applyFails(count(3), state, script("#new"))
					atLeast(t, "members with the new user data", w.liveBy(byUserData)["#new"], 2)
					w.apply(count(3), state, script("#old"))
					equal(t, "user data", w.liveBy(byUserData), map[string]int{"#old": 3})
					w.finish(3)
				})
			})
		}
	}
}

func TestUserDataThatMembersHaveAlreadyReplacesNobody(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), script("#old"))
		w.State = nil
		w.Import(t.Context(), "web")
		w.keepsRunning(func() {
			w.apply(count(2), rollsForAll)
			w.apply(count(2), rollsForAll, script("#old"))
		})
		w.finish(2)
	})
}

func TestARevertUndoesTheProfileThatAFailedApplyGave(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.always("MonitorInstances", refused("UnauthorizedOperation", "No."))
		w.applyFails(count(2), `iam_instance_profile = "admin"`, "monitoring = true")
		equal(t, "profiles", w.liveBy(byProfile), map[string]int{"admin": 2})
		w.apply(count(2))
		equal(t, "profiles", w.liveBy(byProfile), map[string]int{"": 2})
		w.finish(2)
	})
}

func TestAnotherSpellingOfALaunchTemplateReplacesNobody(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.PutTemplate("base", sim.Template{})
		w.PutTemplate("other", sim.Template{})
		w.apply(count(2), `launch_template { name = "base" }`)
		id := w.Live()[0].Tags["aws:ec2launchtemplate:id"]
		w.keepsRunning(func() {
			w.apply(count(2), fmt.Sprintf("launch_template {\nid = %q\nversion = \"1\"\n}", id))
			w.apply(count(2), "launch_template {\n  name = \"base\"\nversion = \"$Latest\"\n}")
			w.apply(count(2), `launch_template { name = "base" }`)
		})
		w.settled(2)
		says(t, w.plan(count(2), `launch_template { name = "other" }`).Warnings, "will terminate 2", "launch_template")
		says(t, w.plan(count(2)).Warnings, "will terminate 2", "launch_template")
	})
}

func TestAnUnknownValueCostsNoMoreThanAKnownOne(t *testing.T) {
	for _, line := range []string{
		`user_data = later("#new")`, `instance_type = later("c5.large")`, `root_block_device { volume_size = later(30) }`,
		`members = { 0 = { iam_instance_profile = later("own") }, 1 = { user_data = later("#own") } }`,
	} {
		t.Run(line, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(2))
				plan := w.plan(count(2), line)
				equal(t, "action", plan.Action, tfcore.Update)
				equal(t, "it speaks of terminations", strings.Contains(plan.Warnings, "terminate"), false)
				equal(t, "members that the plan keeps", plan.Planned.Strings("instance_ids"), w.ids())
				w.applySaved(plan)
				w.configure([]string{count(2), strings.ReplaceAll(line, "later(", "(")})
				w.finish(2)
			})
		})
	}
}

func TestAMemberWithAllTheTagsThatItMayHaveCanBeResized(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.apply(count(1), manyTags("t", 44), `adopt_instance_ids = { 0 = "`+id+`" }`)
		w.apply(count(1), manyTags("t", 44), bigger)
		equal(t, "type", w.Instance(id).Type, "m5.4xlarge")
		w.finish(1)
	})
}

func TestThePlanCountsTheWavesOfAResize(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(90))
		says(t, w.plan(count(90), bigger).Warnings, "takes about 4h0m0s", "With max_unavailable = 9, the waves take about 3 hours less")
		quick := w.plan(count(90), bigger, rolling(0, 9)).Warnings
		says(t, quick, "takes about 26m40s")
		equal(t, "it names max_unavailable", strings.Contains(quick, "With max_unavailable"), false)
	})
}
