package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const (
	parked  = `instance_state = "stopped"`
	awake   = `instance_state = "running"`
	inPlace = "resize_in_place = true"
	bigger  = `instance_type = "m5.4xlarge"`
	withIP  = "associate_public_ip_address = true"
	checked = "wait_for_status_checks = true"
)

func byState(i *sim.Instance) string { return i.State() }

func TestParking(t *testing.T) {
	options := slowFleet()
	options.ListLag = 10 * time.Second
	virtually(t, options, func(t *testing.T, w *workspace) {
		w.apply(count(4), inGroup, withIP)
		ids, private, public := w.ids(), w.State.Strings("private_ips"), w.State.Strings("public_ips")
		w.apply(count(5), inGroup, withIP, parked)
		equal(t, "states", w.liveBy(byState), map[string]int{"stopped": 5})
		equal(t, "public addresses", w.State.Strings("public_ips"), nil)
		equal(t, "stopped before it had drained", slices.ContainsFunc(w.Live(), func(i *sim.Instance) bool { return i.StoppedUndrained }), false)
		w.settled(5)

		equal(t, "writes with instance_state unset", len(writes(w.calls(func() { w.apply(count(5), inGroup, withIP) }))), 0)
		w.apply(count(5), inGroup, withIP, awake)
		equal(t, "states", w.liveBy(byState), map[string]int{"running": 5})
		equal(t, "changed IDs and private addresses", append(changedKeys(ids, w.ids()), changedKeys(private, w.State.Strings("private_ips"))...), nil)
		equal(t, "new public addresses", len(changedKeys(public, w.State.Strings("public_ips"))), 4)
		equal(t, "ports", w.Ports(group), map[int]int{80: 5})

		w.Edit(ids["2"], func(i *sim.Instance) { i.Stopped = true })
		plan := w.plan()
		says(t, plan.Warnings, `1 to start: "2"`)
		equal(t, "public addresses that stay known", len(plan.Planned.Strings("public_ips")), 4)
		w.applySaved(plan)
		w.finish(5)
	})
}

func TestAStopThatIsUnknownAtPlanTime(t *testing.T) {
	for _, change := range []string{
		`instance_state = later("stopped")`, "resize_in_place = later(true)\n" + bigger, inPlace + "\ninstance_type = later(\"c5.large\")",
	} {
		t.Run(change, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(2), withIP)
				before := w.State.Strings("public_ips")
				w.apply(count(2), withIP, "replace_outdated_members = false", change)
				equal(t, "public addresses that changed", changedKeys(before, w.State.Strings("public_ips")), []string{"0", "1"})
			})
		})
	}
}

func TestRollOfAParkedBatchEndsStopped(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(3), inGroup, parked)
		w.apply(count(3), inGroup, parked, ami(newAMI))
		equal(t, "members", w.liveBy(func(i *sim.Instance) string { return i.AMI + " " + i.State() }), map[string]int{newAMI + " stopped": 3})
		w.finish(3)
	})
}

func TestAMemberThatCannotStartHoldsUpNoOther(t *testing.T) {
	bothWays(t, "PartialStart", func(t *testing.T, on bool) {
		virtually(t, sim.Options{PartialStart: on}, func(t *testing.T, w *workspace) {
			w.apply(count(50), parked)
			w.Edit(w.ids()["17"], func(i *sim.Instance) { i.NoCapacity = true })
			says(t, w.applyFails(count(50), awake), "1 of 50 members are not running", `would not start "17" (`+w.ids()["17"], "InsufficientInstanceCapacity")
			equal(t, "states", w.liveBy(byState), map[string]int{"running": 49, "stopped": 1})
			atMost(t, "calls to start: 13 to find it, and 4 more tries", len(w.Log().Of("StartInstances")), 17)
			w.Edit(w.ids()["17"], func(i *sim.Instance) { i.NoCapacity = false })
			w.apply()
			w.finish(50)
		})
	})
}

func TestParkingIsPacedAndEstimated(t *testing.T) {
	virtually(t, sim.Options{Boot: 20 * time.Second, Shutdown: 20 * time.Second}, func(t *testing.T, w *workspace) {
		w.apply(count(200))
		calls := w.calls(func() { w.apply(count(200), parked); w.apply(count(200), awake) })
		atMost(t, "calls", len(calls), 24)
		w.Provider = "rate_share = 0.5\nrate_limits = { StopInstances = { instance_burst = 100, instance_refill = 2 } }"
		atLeast(t, "virtual time", timed(func() { says(t, w.apply(count(200), parked), "takes about 2m30s") }), 150*time.Second)
		equal(t, "throttles", w.Log().Throttles(), 0)
	})
}

func TestResizeKeepsTheMachines(t *testing.T) {
	options := slowFleet()
	options.ListLag, options.VolumeGrowth = 5*time.Second, 20*time.Second
	virtually(t, options, func(t *testing.T, w *workspace) {
		disks := func(root, data int) string {
			return fmt.Sprintf("root_block_device { volume_size = %d }\nebs_block_device {\ndevice_name = \"/dev/sdf\"\nvolume_size = %d\n}", root, data)
		}
		w.apply(count(7), inGroup, disks(20, 50))
		before := w.ids()
		w.Edit(before["6"], func(i *sim.Instance) { i.Stopped = true })
		time.Sleep(time.Minute)
		seen := w.watch()
		says(t, w.apply(count(7), inGroup, inPlace, bigger, disks(30, 60), rolling(1, 2), "max_terminations = 0"),
			"will stop and start members", "instance_type, 7 members: changed while stopped", "root_block_device.volume_size, 7 members: grown in place")
		equal(t, "members", w.ids(), before)
		equal(t, "machines", w.liveBy(func(i *sim.Instance) string {
			return fmt.Sprint(i.Type, " ", i.State(), " ", i.Volumes[0].SizeGiB, i.Volumes[1].SizeGiB, i.StoppedUndrained)
		}), map[string]int{"m5.4xlarge running 30 60 false": 6, "m5.4xlarge stopped 30 60 false": 1})
		equal(t, "fewest healthy", seen.leastHealthy, 4)
		w.settled(7)

		says(t, w.applyFails(count(7), inGroup, bigger, disks(25, 60)), "root_block_device.volume_size, 7 members: a volume cannot shrink", "resize_in_place = false")
	})
}

func TestSpotMembersAreNotResized(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), "instance_market_options {}")
		says(t, w.apply(count(2), "instance_market_options {}", inPlace, bigger), "will terminate 2", "A spot member cannot be stopped")
		equal(t, "types", w.liveBy(byType), map[string]int{"m5.4xlarge": 2})
	})
}

func TestResizeResumesAfterACrash(t *testing.T) {
	for _, action := range []string{"CreateTags", "DeregisterTargets", "ModifyVolume", "StopInstances", "ModifyInstanceAttribute", "StartInstances", "DeleteTags"} {
		for wanted, lines := range map[string][]string{"m5.4xlarge": {inPlace, bigger, "root_block_device { volume_size = 30 }"}, "m5.large": nil} {
			t.Run(action+", then "+wanted, func(t *testing.T) {
				virtually(t, sim.Options{Boot: 5 * time.Second, Shutdown: 5 * time.Second, VolumeGrowth: 30 * time.Second}, func(t *testing.T, w *workspace) {
					w.apply(count(2), inGroup, inPlace)
					before := w.ids()
					w.onCall(action, 1, sim.Fault{Then: w.kill})
					w.applyFails(count(2), inGroup, inPlace, bigger, "root_block_device { volume_size = 30 }")
					if lines == nil {
						lines = []string{inPlace}
					}
					w.apply(append([]string{count(2), inGroup}, lines...)...)
					equal(t, "members", w.ids(), before)
					equal(t, "machines", w.liveBy(func(i *sim.Instance) string { return i.Type + " " + i.State() }), map[string]int{wanted + " running": 2})
					w.finish(2)
				})
			})
		}
	}
}

func TestResizeDoesNotTrustAListedMark(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), inPlace)
		id := w.ids()["0"]
		w.Edit(id, func(i *sim.Instance) { i.Tags["throttlesafe:resizing"] = "true" })
		plan := w.plan(count(1), inPlace, bigger)
		w.SetFaults(func(call sim.Call) sim.Fault {
			return map[string]sim.Fault{
				"DescribeInstances": {Then: func() { w.Edit(id, func(i *sim.Instance) { delete(i.Tags, "throttlesafe:resizing") }) }},
				"StopInstances":     {Then: w.kill},
			}[call.Action]
		})
		w.run(func(context.Context) tfcore.Plan { return plan })
		w.SetFaults(nil)
		w.apply()
		equal(t, "states", w.liveBy(byState), map[string]int{"running": 1})
	})
}

func TestParkingEndsAnInterruptedResizeWithoutItsMark(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), inPlace)
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.Tags["throttlesafe:resizing"] = "true" })
		w.apply(count(1), inPlace, bigger, parked)
		equal(t, "machines", w.liveBy(func(i *sim.Instance) string { return i.State() + i.Tags["throttlesafe:resizing"] }), map[string]int{"stopped": 1})
	})
}

func TestResizeThatEC2RefusesLeavesMembersRunning(t *testing.T) {
	for want, c := range map[string]struct {
		upset    func(*workspace)
		outdated int
		stops    int
	}{
		// After three refusals, no more members are stopped for a type that none can have.
		"would not change the type of": {func(w *workspace) {
			w.always("ModifyInstanceAttribute", refused("InvalidInstanceAttributeValue", "No."))
		}, 5, 3},
		"would not stop": {func(w *workspace) { w.Edit(w.ids()["0"], func(i *sim.Instance) { i.StopProtected = true }) }, 1, 5},
	} {
		t.Run(want, func(t *testing.T) {
			virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
				w.apply(count(5), inGroup)
				c.upset(w)
				says(t, w.applyFails(count(5), inGroup, inPlace, bigger), want+` "0"`, fmt.Sprint(c.outdated, " of 5 members are still outdated"))
				equal(t, "states", w.liveBy(byState), map[string]int{"running": 5})
				equal(t, "members on the old type", w.liveBy(byType)["m5.large"], c.outdated)
				equal(t, "calls to stop", len(w.Log().Of("StopInstances")), c.stops)
				equal(t, "ports", w.Ports(group), map[int]int{80: 5})
			})
		})
	}
}

func TestStatusChecksAndPauses(t *testing.T) {
	virtually(t, sim.Options{StatusChecks: 2 * time.Minute, IDLag: 5 * time.Second}, func(t *testing.T, w *workspace) {
		atLeast(t, "time to create", timed(func() { w.apply(count(3), checked) }), 2*time.Minute)
		equal(t, "calls of a plan", len(w.calls(func() { w.settled(3) })), 1)

		started := time.Now()
		calls := w.calls(func() {
			says(t, w.apply(count(3), checked, ami(newAMI), `rolling_update { pause = "5m" }`), "takes about 18m0s")
		})
		atLeast(t, "time to the first termination", calls.Of("TerminateInstances")[0].At.Sub(started), 2*time.Minute)
		atLeast(t, "time for three waves", time.Since(started), 16*time.Minute)
		atMost(t, "time for three waves", time.Since(started), 18*time.Minute)

		w.Configure(func(o *sim.Options) { o.StatusChecks = time.Hour })
		says(t, w.applyFails(count(4), checked, ami(newAMI)), "did not become ready", `"3"`, "not passing its status checks after 10m0s")
	})
}

func TestABatchThatIsCreatedParkedGetsNoTraffic(t *testing.T) {
	virtually(t, sim.Options{StatusChecks: 2 * time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(3), inGroup, parked)
		equal(t, "registrations", len(w.Log().Of("RegisterTargets")), 0)
		w.apply(count(3), inGroup, awake)
		equal(t, "healthy targets", len(w.Targets(group)["healthy"]), 3)
	})
}

func TestSourceDestCheckChangesInPlace(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		checkOff := func(i *sim.Instance) string { return strconv.FormatBool(i.SourceDestCheckOff) }
		w.apply(count(2), "source_dest_check = false")
		equal(t, "checks that are off", w.liveBy(checkOff), map[string]int{"true": 2})
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.SecondInterface = true })
		w.apply(count(2), "source_dest_check = true")
		equal(t, "checks that are off", w.liveBy(checkOff), map[string]int{"false": 2})
		equal(t, "ever launched", len(w.Instances()), 2)
		w.finish(2)
	})
}

func TestSpotMembersGiveWayToParkedOnes(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), "instance_market_options {}")
		says(t, w.applyFails(count(2), parked), "is a spot instance", "replace_triggers")
		w.apply(count(2), parked, `replace_triggers = { 0 = "x", 1 = "x" }`)
		equal(t, "states", w.liveBy(byState), map[string]int{"stopped": 2})
		w.finish(2)
	})
}
