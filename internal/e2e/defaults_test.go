package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold the defaults to one rule: a termination needs a cause that the user wrote.

func byProfile(i *sim.Instance) string  { return i.Setting("IamInstanceProfile.Name") }
func byUserData(i *sim.Instance) string { return string(i.UserData) }
func script(text string) string         { return fmt.Sprintf("user_data = %q", text) }

// keepsRunning checks that do neither terminates nor stops anybody.
func keepsRunning(w *Workspace, do func()) {
	w.T.Helper()
	Equal(w.T, "terminations and stops", len(w.CallsDuring(do).Of("TerminateInstances", "StopInstances")), 0)
}

func TestAStoppedMemberGetsItsProfileBackIfTheNewOneIsRefused(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), Parked, `iam_instance_profile = "old"`)
		w.Hide("nobody", time.Hour)
		Says(t, w.ApplyFails(Count(2), Parked, `iam_instance_profile = "nobody"`), "would not change iam_instance_profile", "2 of 2 members are still outdated")
		Equal(t, "profiles", w.LiveBy(byProfile), map[string]int{"old": 2})
		w.MustApply(Count(2), Parked, `iam_instance_profile = "new"`)
		Equal(t, "profiles", w.LiveBy(byProfile), map[string]int{"new": 2})
		w.Finish(2)
	})
}

func TestALineThatMembersSatisfyCanBeAddedAndDeleted(t *testing.T) {
	Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), `subnet_id = "subnet-a"`)
		keepsRunning(w, func() {
			zone := fmt.Sprintf("availability_zone = %q", w.State.Strings("availability_zones")["0"])
			w.MustApply(Count(2), `subnet_id = "subnet-a"`, zone, `metadata_options { http_endpoint = "enabled" }`, RollsForAll)
			Says(t, w.MustApply(Count(2), `subnet_id = "subnet-a"`, RollsForAll), "2 keep what they have for availability_zone, metadata_options.http_endpoint")
		})
		w.Finish(2)
	})
}

func TestAPlanWaitsForTheReadThatItDependsOn(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		for _, id := range w.IDs() {
			w.Edit(id, func(i *sim.Instance) { i.Volumes[0].SizeGiB = 30 })
		}
		w.Always("DescribeVolumes", Refused("UnauthorizedOperation", "No."))
		keepsRunning(w, func() {
			Says(t, w.ApplyFails(Count(3), rootOf(30), RollsForAll), "DescribeVolumes", "Grant the action")
		})

		throttled := 0
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Action != "DescribeVolumes" || throttled == 6 {
				return sim.Fault{}
			}
			throttled++
			return sim.Fault{Error: sim.Throttle(call)}
		})
		keepsRunning(w, func() { w.MustApply() })
		Equal(t, "throttled reads", throttled, 6)
		w.Finish(3)
	})
}

func TestAnAccountThatEncryptsEveryVolumeIsNoDrift(t *testing.T) {
	Virtually(t, sim.Options{EncryptsByDefault: true}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), rootOf(20))
		w.Settled(2)
		w.State = nil
		w.Import(t.Context(), "web")
		keepsRunning(w, func() { w.MustApply(Count(2), rootOf(30)) })
		Equal(t, "sizes", w.LiveBy(byRootSize), map[string]int{"30": 2})
		w.Finish(2)
	})
}

func TestTheRootCanBeWrittenAsAnEBSBlockDevice(t *testing.T) {
	root := func(size int) string {
		return fmt.Sprintf("ebs_block_device {\ndevice_name = \"/dev/xvda\"\nvolume_size = %d\ntags = { disk = \"root\" }\n}", size)
	}
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), root(20))
		w.Settled(2)
		keepsRunning(w, func() {
			w.MustApply(Count(2), root(30))
			Equal(t, "sizes", w.LiveBy(byRootSize), map[string]int{"30": 2})
			w.State = nil
			w.Import(t.Context(), "web")
			w.MustApply()
			Equal(t, "tags", w.Live()[0].Volumes[0].Tags, map[string]string{"disk": "root"})
			w.MustApply(Count(2), rootOf(30))
		})
		w.Finish(2)
	})
}

func TestTheAdviceForProtectedMembersKeepsThem(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const protected, spared = "disable_api_termination = true", "replace_outdated_members = false"
		w.MustApply(Count(2))
		keepsRunning(w, func() {
			Says(t, w.ApplyFails(Count(2), protected, AMI(NewAMI)), "To keep them", spared, "Only if they are meant to be terminated")
			w.MustApply(Count(2), protected, AMI(NewAMI), spared)
		})
	})
}

func TestMembersThatAreSparedAreNotStoppedUnlessThatIsWritten(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		lines := []string{Count(2), AMI(NewAMI), Bigger, script("#new"), "replace_outdated_members = false"}
		w.MustApply(Count(2), script("#old"))
		keepsRunning(w, func() {
			Says(t, w.MustApply(lines...), "instance_type, 2 members: not changed", "user_data, 2 members: not changed")
		})
		w.Settled(2)

		w.MustApply(append(lines, "user_data_replace_on_change = false")...)
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string { return i.AMI + " " + i.Type + " " + byUserData(i) }), map[string]int{OldAMI + " m5.large #new": 2})
		w.Finish(2)
	})
}

func TestAnEditThatNeedsAStopConflictsWithNoneUnavailable(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		keepsRunning(w, func() {
			Says(t, w.ApplyFails(Count(2), Rolling(1, 0), Bigger), "max_unavailable is 0", "resize_in_place = true", "resize_in_place = false")
			Says(t, w.ApplyFails(Count(2), Rolling(1, 0), script("#new")), "user_data_replace_on_change = false", "user_data_replace_on_change = true")
		})
		w.MustApply(Count(2), Rolling(1, 0), Bigger, InPlace)
		w.Finish(2)
	})
}

func TestANewTypeDoesNotResetCPUOptions(t *testing.T) {
	Virtually(t, sim.Options{Verbose: true}, func(t *testing.T, w *Workspace) {
		const oneThread = "cpu_options {\ncore_count = 1\nthreads_per_core = 1\n}"
		w.MustApply(Count(2), oneThread)
		keepsRunning(w, func() {
			Says(t, w.ApplyFails(Count(2), oneThread, Bigger), "would reset cpu_options", "resize_in_place = false")
		})
		w.MustApply(Count(2), oneThread, Bigger, "resize_in_place = false")
		w.Finish(2)
	})
}

func TestARollWithoutATargetGroupWaitsForStatusChecks(t *testing.T) {
	Virtually(t, sim.Options{StatusChecks: 2 * time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4))
		Equal(t, "checks read by a create", len(w.Log().Of("DescribeInstanceStatus")), 0)
		before := w.IDs()

		w.Always("DescribeInstanceStatus", Refused("UnauthorizedOperation", "No."))
		keepsRunning(w, func() {
			Says(t, w.ApplyFails(Count(4), AMI(NewAMI), Rolling(0, 2)), "DescribeInstanceStatus")
			Says(t, w.ApplyFails(Count(4), Bigger), "DescribeInstanceStatus")
		})

		w.SetFaults(nil)
		w.Configure(func(o *sim.Options) { o.Impaired = func(i *sim.Instance) bool { return i.AMI == NewAMI } })
		Says(t, w.ApplyFails(Count(4), AMI(NewAMI)), "not passing its status checks")
		Equal(t, "members", w.LiveIDs(), SortedValues(before))
		w.MustApply(Count(4), AMI(NewAMI), "wait_for_status_checks = false")
		w.Finish(4)
	})
}

func TestUserDataThatACrashLeftChangedIsReverted(t *testing.T) {
	for _, state := range []string{Awake, Parked} {
		for name, crash := range map[string]func(*Workspace){"Ctrl-C": (*Workspace).Interrupt, "kill": (*Workspace).Kill} {
			t.Run(name+" with "+state, func(t *testing.T) {
				Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
					w.MustApply(Count(3), state, script("#old"))
					w.OnCall("ModifyInstanceAttribute", 3, sim.Fault{Then: func() { crash(w) }})
					w.ApplyFails(Count(3), state, script("#new"))
					AtLeast(t, "members with the new user data", w.LiveBy(byUserData)["#new"], 2)
					w.MustApply(Count(3), state, script("#old"))
					Equal(t, "user data", w.LiveBy(byUserData), map[string]int{"#old": 3})
					w.Finish(3)
				})
			})
		}
	}
}

func TestUserDataThatMembersHaveAlreadyReplacesNobody(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), script("#old"))
		w.State = nil
		w.Import(t.Context(), "web")
		keepsRunning(w, func() {
			w.MustApply(Count(2), RollsForAll)
			w.MustApply(Count(2), RollsForAll, script("#old"))
		})
		w.Finish(2)
	})
}

func TestARevertUndoesTheProfileThatAFailedApplyGave(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.Always("MonitorInstances", Refused("UnauthorizedOperation", "No."))
		w.ApplyFails(Count(2), `iam_instance_profile = "admin"`, "monitoring = true")
		Equal(t, "profiles", w.LiveBy(byProfile), map[string]int{"admin": 2})
		w.MustApply(Count(2))
		Equal(t, "profiles", w.LiveBy(byProfile), map[string]int{"": 2})
		w.Finish(2)
	})
}

func TestAnotherSpellingOfALaunchTemplateReplacesNobody(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.PutTemplate("base", sim.Template{})
		w.PutTemplate("other", sim.Template{})
		w.MustApply(Count(2), `launch_template { name = "base" }`)
		id := w.Live()[0].Tags["aws:ec2launchtemplate:id"]
		keepsRunning(w, func() {
			w.MustApply(Count(2), fmt.Sprintf("launch_template {\nid = %q\nversion = \"1\"\n}", id))
			w.MustApply(Count(2), "launch_template {\n  name = \"base\"\nversion = \"$Latest\"\n}")
			w.MustApply(Count(2), `launch_template { name = "base" }`)
		})
		w.Settled(2)
		Says(t, w.MustPlan(Count(2), `launch_template { name = "other" }`).Warnings, "will terminate 2", "launch_template")
		Says(t, w.MustPlan(Count(2)).Warnings, "will terminate 2", "launch_template")
	})
}

func TestAnUnknownValueCostsNoMoreThanAKnownOne(t *testing.T) {
	for _, line := range []string{
		`user_data = later("#new")`, `instance_type = later("c5.large")`, `root_block_device { volume_size = later(30) }`,
		`members = { 0 = { iam_instance_profile = later("own") }, 1 = { user_data = later("#own") } }`,
	} {
		t.Run(line, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(2))
				plan := w.MustPlan(Count(2), line)
				Equal(t, "action", plan.Action, tfcore.Update)
				Equal(t, "it speaks of terminations", strings.Contains(plan.Warnings, "terminate"), false)
				Equal(t, "members that the plan keeps", plan.Planned.Strings("instance_ids"), w.IDs())
				w.ApplySaved(plan)
				w.Declare([]string{Count(2), strings.ReplaceAll(line, "later(", "(")})
				w.Finish(2)
			})
		})
	}
}

func TestAMemberWithAllTheTagsThatItMayHaveCanBeResized(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.MustApply(Count(1), manyTags("t", 44), `adopt_instance_ids = { 0 = "`+id+`" }`)
		w.MustApply(Count(1), manyTags("t", 44), Bigger)
		Equal(t, "type", w.Instance(id).Type, "m5.4xlarge")
		w.Finish(1)
	})
}

func TestThePlanCountsTheWavesOfAResize(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(90))
		Says(t, w.MustPlan(Count(90), Bigger).Warnings, "takes about 4h0m0s", "With max_unavailable = 9, the waves take about 3 hours less")
		quick := w.MustPlan(Count(90), Bigger, Rolling(0, 9)).Warnings
		Says(t, quick, "takes about 26m40s")
		Equal(t, "it names max_unavailable", strings.Contains(quick, "With max_unavailable"), false)
	})
}
