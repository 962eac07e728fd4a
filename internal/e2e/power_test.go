package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestParking(t *testing.T) {
	options := slowFleet()
	options.ListLag = 10 * time.Second
	Virtually(t, options, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4), InGroup, WithIP)
		ids, private, public := w.IDs(), w.State.Strings("private_ips"), w.State.Strings("public_ips")
		w.MustApply(Count(5), InGroup, WithIP, Parked)
		Equal(t, "states", w.LiveBy(ByState), map[string]int{"stopped": 5})
		Equal(t, "public addresses", w.State.Strings("public_ips"), nil)
		Equal(t, "stopped before it had drained", slices.ContainsFunc(w.Live(), func(i *sim.Instance) bool { return i.StoppedUndrained }), false)
		w.Settled(5)

		Equal(t, "writes with instance_state unset", len(Writes(w.CallsDuring(func() { w.MustApply(Count(5), InGroup, WithIP) }))), 0)
		w.MustApply(Count(5), InGroup, WithIP, Awake)
		Equal(t, "states", w.LiveBy(ByState), map[string]int{"running": 5})
		Equal(t, "changed IDs and private addresses", append(ChangedKeys(ids, w.IDs()), ChangedKeys(private, w.State.Strings("private_ips"))...), nil)
		Equal(t, "new public addresses", len(ChangedKeys(public, w.State.Strings("public_ips"))), 4)
		Equal(t, "ports", w.Ports(Group), map[int]int{80: 5})

		w.Edit(ids["2"], func(i *sim.Instance) { i.Stopped = true })
		plan := w.MustPlan()
		Says(t, plan.Warnings, `1 to start: "2"`)
		Equal(t, "public addresses that stay known", len(plan.Planned.Strings("public_ips")), 4)
		w.ApplySaved(plan)
		w.Finish(5)
	})
}

func TestAStopThatIsUnknownAtPlanTime(t *testing.T) {
	for _, change := range []string{
		`instance_state = later("stopped")`, "resize_in_place = later(true)\n" + Bigger, InPlace + "\ninstance_type = later(\"c5.large\")",
	} {
		t.Run(change, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(2), WithIP)
				before := w.State.Strings("public_ips")
				w.MustApply(Count(2), WithIP, "replace_outdated_members = false", change)
				Equal(t, "public addresses that changed", ChangedKeys(before, w.State.Strings("public_ips")), []string{"0", "1"})
			})
		})
	}
}

func TestRollOfAParkedBatchEndsStopped(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), InGroup, Parked)
		w.MustApply(Count(3), InGroup, Parked, AMI(NewAMI))
		Equal(t, "members", w.LiveBy(func(i *sim.Instance) string { return i.AMI + " " + i.State() }), map[string]int{NewAMI + " stopped": 3})
		w.Finish(3)
	})
}

func TestAMemberThatCannotStartHoldsUpNoOther(t *testing.T) {
	BothWays(t, "PartialStart", func(t *testing.T, on bool) {
		Virtually(t, sim.Options{PartialStart: on}, func(t *testing.T, w *Workspace) {
			w.MustApply(Count(50), Parked)
			w.Edit(w.IDs()["17"], func(i *sim.Instance) { i.NoCapacity = true })
			Says(t, w.ApplyFails(Count(50), Awake), "1 of 50 members are not running", `would not start "17" (`+w.IDs()["17"], "InsufficientInstanceCapacity")
			Equal(t, "states", w.LiveBy(ByState), map[string]int{"running": 49, "stopped": 1})
			AtMost(t, "calls to start: 13 to find it, and 4 more tries", len(w.Log().Of("StartInstances")), 17)
			w.Edit(w.IDs()["17"], func(i *sim.Instance) { i.NoCapacity = false })
			w.MustApply()
			w.Finish(50)
		})
	})
}

func TestParkingIsPacedAndEstimated(t *testing.T) {
	Virtually(t, sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(200))
		calls := w.CallsDuring(func() { w.MustApply(Count(200), Parked); w.MustApply(Count(200), Awake) })
		AtMost(t, "calls", len(calls), 24)
		w.Provider = "rate_share = 0.5\nrate_limits = { StopInstances = { instance_burst = 100, instance_refill = 2 } }"
		AtLeast(t, "virtual time", Timed(func() { Says(t, w.MustApply(Count(200), Parked), "takes about 2m30s") }), 150*time.Second)
		Equal(t, "throttles", w.Log().Throttles(), 0)
	})
}

func TestResizeKeepsTheMachines(t *testing.T) {
	options := slowFleet()
	options.ListLag, options.VolumeGrowth = 5*time.Second, 20*time.Second
	Virtually(t, options, func(t *testing.T, w *Workspace) {
		disks := func(root, data int) string {
			return fmt.Sprintf("root_block_device { volume_size = %d }\nebs_block_device {\ndevice_name = \"/dev/sdf\"\nvolume_size = %d\n}", root, data)
		}
		w.MustApply(Count(7), InGroup, disks(20, 50))
		before := w.IDs()
		w.Edit(before["6"], func(i *sim.Instance) { i.Stopped = true })
		time.Sleep(time.Minute)
		seen := watch(w.Account)
		Says(t, w.MustApply(Count(7), InGroup, InPlace, Bigger, disks(30, 60), Rolling(1, 2), "max_terminations = 0"),
			"will stop and start members", "instance_type, 7 members: changed while stopped", "root_block_device.volume_size, 7 members: grown in place")
		Equal(t, "members", w.IDs(), before)
		Equal(t, "machines", w.LiveBy(func(i *sim.Instance) string {
			return fmt.Sprint(i.Type, " ", i.State(), " ", i.Volumes[0].SizeGiB, i.Volumes[1].SizeGiB, i.StoppedUndrained)
		}), map[string]int{"m5.4xlarge running 30 60 false": 6, "m5.4xlarge stopped 30 60 false": 1})
		Equal(t, "fewest healthy", seen.leastHealthy, 4)
		w.Settled(7)

		Says(t, w.ApplyFails(Count(7), InGroup, Bigger, disks(25, 60)), "root_block_device.volume_size, 7 members: a volume cannot shrink", "resize_in_place = false")
	})
}

func TestSpotMembersAreNotResized(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), "instance_market_options {}")
		Says(t, w.MustApply(Count(2), "instance_market_options {}", InPlace, Bigger), "will terminate 2", "A spot member cannot be stopped")
		Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.4xlarge": 2})
	})
}

func TestResizeResumesAfterACrash(t *testing.T) {
	for _, action := range []string{"CreateTags", "DeregisterTargets", "ModifyVolume", "StopInstances", "ModifyInstanceAttribute", "StartInstances", "DeleteTags"} {
		for wanted, lines := range map[string][]string{"m5.4xlarge": {InPlace, Bigger, "root_block_device { volume_size = 30 }"}, "m5.large": nil} {
			t.Run(action+", then "+wanted, func(t *testing.T) {
				Virtually(t, sim.Options{Boot: 5 * time.Second, Shutdown: 5 * time.Second, VolumeGrowth: 30 * time.Second}, func(t *testing.T, w *Workspace) {
					w.MustApply(Count(2), InGroup, InPlace)
					before := w.IDs()
					w.OnCall(action, 1, sim.Fault{Then: w.Kill})
					w.ApplyFails(Count(2), InGroup, InPlace, Bigger, "root_block_device { volume_size = 30 }")
					if lines == nil {
						lines = []string{InPlace}
					}
					w.MustApply(append([]string{Count(2), InGroup}, lines...)...)
					Equal(t, "members", w.IDs(), before)
					Equal(t, "machines", w.LiveBy(func(i *sim.Instance) string { return i.Type + " " + i.State() }), map[string]int{wanted + " running": 2})
					w.Finish(2)
				})
			})
		}
	}
}

func TestResizeDoesNotTrustAListedMark(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), InPlace)
		id := w.IDs()["0"]
		w.Edit(id, func(i *sim.Instance) { i.Tags["throttlesafe:resizing"] = "true" })
		plan := w.MustPlan(Count(1), InPlace, Bigger)
		w.SetFaults(func(call sim.Call) sim.Fault {
			return map[string]sim.Fault{
				"DescribeInstances": {Then: func() { w.Edit(id, func(i *sim.Instance) { delete(i.Tags, "throttlesafe:resizing") }) }},
				"StopInstances":     {Then: w.Kill},
			}[call.Action]
		})
		w.Run(func(context.Context) tfcore.Plan { return plan })
		w.SetFaults(nil)
		w.MustApply()
		Equal(t, "states", w.LiveBy(ByState), map[string]int{"running": 1})
	})
}

func TestParkingEndsAnInterruptedResizeWithoutItsMark(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), InPlace)
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.Tags["throttlesafe:resizing"] = "true" })
		w.MustApply(Count(1), InPlace, Bigger, Parked)
		Equal(t, "machines", w.LiveBy(func(i *sim.Instance) string { return i.State() + i.Tags["throttlesafe:resizing"] }), map[string]int{"stopped": 1})
	})
}

func TestResizeThatEC2RefusesLeavesMembersRunning(t *testing.T) {
	for want, c := range map[string]struct {
		upset    func(*Workspace)
		outdated int
		stops    int
	}{
		// After three refusals, no more members are stopped for a type that none can have.
		"would not change the type of": {func(w *Workspace) {
			w.Always("ModifyInstanceAttribute", Refused("InvalidInstanceAttributeValue", "No."))
		}, 5, 3},
		"would not stop": {func(w *Workspace) { w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.StopProtected = true }) }, 1, 5},
	} {
		t.Run(want, func(t *testing.T) {
			Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
				w.MustApply(Count(5), InGroup)
				c.upset(w)
				Says(t, w.ApplyFails(Count(5), InGroup, InPlace, Bigger), want+` "0"`, fmt.Sprint(c.outdated, " of 5 members are still outdated"))
				Equal(t, "states", w.LiveBy(ByState), map[string]int{"running": 5})
				Equal(t, "members on the old type", w.LiveBy(ByType)["m5.large"], c.outdated)
				Equal(t, "calls to stop", len(w.Log().Of("StopInstances")), c.stops)
				Equal(t, "ports", w.Ports(Group), map[int]int{80: 5})
			})
		})
	}
}

func TestStatusChecksAndPauses(t *testing.T) {
	Virtually(t, sim.Options{StatusChecks: 2 * time.Minute, IDLag: 5 * time.Second}, func(t *testing.T, w *Workspace) {
		AtLeast(t, "time to create", Timed(func() { w.MustApply(Count(3), Checked) }), 2*time.Minute)
		Equal(t, "calls of a plan", len(w.CallsDuring(func() { w.Settled(3) })), 1)

		started := time.Now()
		calls := w.CallsDuring(func() {
			Says(t, w.MustApply(Count(3), Checked, AMI(NewAMI), `rolling_update { pause = "5m" }`), "takes about 18m0s")
		})
		AtLeast(t, "time to the first termination", calls.Of("TerminateInstances")[0].At.Sub(started), 2*time.Minute)
		AtLeast(t, "time for three waves", time.Since(started), 16*time.Minute)
		AtMost(t, "time for three waves", time.Since(started), 18*time.Minute)

		w.Configure(func(o *sim.Options) { o.StatusChecks = time.Hour })
		Says(t, w.ApplyFails(Count(4), Checked, AMI(NewAMI)), "did not become ready", `"3"`, "not passing its status checks after 10m0s")
	})
}

func TestABatchThatIsCreatedParkedGetsNoTraffic(t *testing.T) {
	Virtually(t, sim.Options{StatusChecks: 2 * time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), InGroup, Parked)
		Equal(t, "registrations", len(w.Log().Of("RegisterTargets")), 0)
		w.MustApply(Count(3), InGroup, Awake)
		Equal(t, "healthy targets", len(w.Targets(Group)["healthy"]), 3)
	})
}

func TestSourceDestCheckChangesInPlace(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		checkOff := func(i *sim.Instance) string { return strconv.FormatBool(i.SourceDestCheckOff) }
		w.MustApply(Count(2), "source_dest_check = false")
		Equal(t, "checks that are off", w.LiveBy(checkOff), map[string]int{"true": 2})
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.SecondInterface = true })
		w.MustApply(Count(2), "source_dest_check = true")
		Equal(t, "checks that are off", w.LiveBy(checkOff), map[string]int{"false": 2})
		Equal(t, "ever launched", len(w.Instances()), 2)
		w.Finish(2)
	})
}

func TestSpotMembersGiveWayToParkedOnes(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), "instance_market_options {}")
		Says(t, w.ApplyFails(Count(2), Parked), "is a spot instance", "replace_triggers")
		w.MustApply(Count(2), Parked, `replace_triggers = { 0 = "x", 1 = "x" }`)
		Equal(t, "states", w.LiveBy(ByState), map[string]int{"stopped": 2})
		w.Finish(2)
	})
}
