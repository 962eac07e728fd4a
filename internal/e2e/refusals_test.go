package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func (a *account) refuseFor(id, action, code string) {
	a.SetFaults(refusing(refused(code, "Not for all of these."), func(call sim.Call) bool { return call.Action == action && call.Names(id) }))
}

func TestOneMembersTroubleIsItsOwn(t *testing.T) {
	for _, action := range []string{"ModifyVolume", "CreateTags", "DeregisterTargets", "StopInstances"} {
		t.Run(action, func(t *testing.T) {
			virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
				w.apply(count(4), inGroup, inPlace)
				id := w.ids()["2"]
				w.refuseFor(map[bool]string{true: w.Instance(id).Volumes[0].ID, false: id}[action == "ModifyVolume"], action, "NobodyKnowsThisCode")
				lines := []string{count(4), inGroup, inPlace, `tags = { a = "b" }`, "root_block_device { volume_size = 30 }"}
				says(t, w.applyFails(append(lines, parked)...), `"2" (`+id+")", "NobodyKnowsThisCode: Not for all of these.")
				for _, i := range w.Live() {
					if i.ID != id {
						equal(t, "another member", fmt.Sprint(i.State(), i.Tags["a"], i.Volumes[0].SizeGiB), "stoppedb30")
					}
				}
				equal(t, "registered members", w.Ports(group)[80], w.liveBy(byState)["running"])

				w.try(append(lines, awake)...)
				equal(t, "ports after waking", w.Ports(group), map[int]int{80: 4})
				w.SetFaults(nil)
				w.apply()
				w.finish(4)
			})
		})
	}
}

func TestDestroyGoesOnWithoutTheMemberThatIsRefused(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(20), inGroup)
		id := w.ids()["7"]
		w.refuseFor(id, "TerminateInstances", "UnauthorizedOperation")
		says(t, w.run(w.PlanDestroy).Errors, `would not terminate "7" (`+id, "1 instance left")
		equal(t, "live instances", w.liveIDs(), []string{id})
		equal(t, "ports", w.Ports(group), map[int]int{80: 1})
	})
}

func TestARollGoesOnWithoutTheMemberThatIsProtected(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(4), inGroup)
		id := w.ids()["0"]
		w.Edit(id, func(i *sim.Instance) { i.Protected = true })
		says(t, w.applyFails(count(4), inGroup, ami(newAMI)), id, "1 of 4 members are still outdated")
		w.holdsExactly(4, w.ids())
		equal(t, "ports", w.Ports(group), map[int]int{80: 4})
	})
}

func TestSlowAnActionThatIsDeniedForAllEndsSoon(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(800), `source_dest_check = true`)
		w.always("StopInstances", refused("UnauthorizedOperation", "No."))
		atMost(t, "virtual time", timed(func() { says(t, w.applyFails(count(800), parked), "AWS refused 780 more") }), 4*time.Minute)
	})
}

func TestAFailedReadLeavesNobodyDrained(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(2), inGroup)
		w.SetFaults(refusing(refused("UnauthorizedOperation", "No."), func(call sim.Call) bool {
			return call.Action == "DescribeTargetHealth" && len(w.Targets(group)["draining"]) > 0
		}))
		says(t, w.applyFails(count(2), inGroup, parked), "DescribeTargetHealth")
		equal(t, "ports", w.Ports(group), map[int]int{80: 2})
	})
}

func TestForceDestroyLiftsStopProtectionForParking(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.Edit(w.ids()["1"], func(i *sim.Instance) { i.StopProtected = true })
		w.apply(count(2), parked, "force_destroy = true")
		equal(t, "states", w.liveBy(byState), map[string]int{"stopped": 2})
	})
}

func TestADeleteThatHasWaitedLooksAgain(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.unfinished()
		alias, destroy := w.workspace(), w.PlanDestroy(t.Context())
		until := time.Now().Add(22 * time.Second)
		w.SetFaults(refusing(refused("RequestLimitExceeded", "Wait."), func(call sim.Call) bool {
			return call.Action == "TerminateInstances" && time.Now().Before(until)
		}))
		var both sync.WaitGroup
		both.Go(func() { w.Apply(t.Context(), destroy) })
		alias.apply(count(6))
		both.Wait()
		alias.finish(6)
	})
}

func TestASuccessorServesUntilTheMemberThatStaysIsBack(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(1), inGroup)
		time.Sleep(time.Minute)
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.Protected = true })
		seen := w.watch()
		says(t, w.applyFails(count(1), inGroup, ami(newAMI)), "would not terminate")
		equal(t, "fewest healthy", seen.leastHealthy, 1)
		w.holdsExactly(1, w.ids())
	})
}

func TestASuccessorTakesNoOtherKeyUntilTheMemberThatStaysIsBack(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(3), inGroup)
		time.Sleep(time.Minute)
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.Protected = true })
		seen := w.watch()
		says(t, w.applyFails(count(3), inGroup, ami(newAMI)), "would not terminate")
		equal(t, "fewest healthy", seen.leastHealthy, 3)
		w.holdsExactly(3, w.ids())
	})
}
