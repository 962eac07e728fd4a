package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func refuseFor(a *Account, id, action, code string) {
	a.SetFaults(Refusing(Refused(code, "Not for all of these."), func(call sim.Call) bool { return call.Action == action && call.Names(id) }))
}

func TestOneMembersTroubleIsItsOwn(t *testing.T) {
	for _, action := range []string{"ModifyVolume", "CreateTags", "DeregisterTargets", "StopInstances"} {
		t.Run(action, func(t *testing.T) {
			Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
				w.MustApply(Count(4), InGroup, InPlace)
				id := w.IDs()["2"]
				refuseFor(w.Account, map[bool]string{true: w.Instance(id).Volumes[0].ID, false: id}[action == "ModifyVolume"], action, "NobodyKnowsThisCode")
				lines := []string{Count(4), InGroup, InPlace, `tags = { a = "b" }`, "root_block_device { volume_size = 30 }"}
				Says(t, w.ApplyFails(append(lines, Parked)...), `"2" (`+id+")", "NobodyKnowsThisCode: Not for all of these.")
				for _, i := range w.Live() {
					if i.ID != id {
						Equal(t, "another member", fmt.Sprint(i.State(), i.Tags["a"], i.Volumes[0].SizeGiB), "stoppedb30")
					}
				}
				Equal(t, "registered members", w.Ports(Group)[80], w.LiveBy(ByState)["running"])

				w.TryApply(append(lines, Awake)...)
				Equal(t, "ports after waking", w.Ports(Group), map[int]int{80: 4})
				w.SetFaults(nil)
				w.MustApply()
				w.Finish(4)
			})
		})
	}
}

func TestDestroyGoesOnWithoutTheMemberThatIsRefused(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(20), InGroup)
		id := w.IDs()["7"]
		refuseFor(w.Account, id, "TerminateInstances", "UnauthorizedOperation")
		Says(t, w.Run(w.PlanDestroy).Errors, `would not terminate "7" (`+id, "1 instance left")
		Equal(t, "live instances", w.LiveIDs(), []string{id})
		Equal(t, "ports", w.Ports(Group), map[int]int{80: 1})
	})
}

func TestARollGoesOnWithoutTheMemberThatIsProtected(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4), InGroup)
		id := w.IDs()["0"]
		w.Edit(id, func(i *sim.Instance) { i.Protected = true })
		Says(t, w.ApplyFails(Count(4), InGroup, AMI(NewAMI)), id, "1 of 4 members are still outdated")
		w.HoldsExactly(4, w.IDs())
		Equal(t, "ports", w.Ports(Group), map[int]int{80: 4})
	})
}

func TestSlowAnActionThatIsDeniedForAllEndsSoon(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(800), `source_dest_check = true`)
		w.Always("StopInstances", Refused("UnauthorizedOperation", "No."))
		AtMost(t, "virtual time", Timed(func() { Says(t, w.ApplyFails(Count(800), Parked), "AWS refused 780 more") }), 4*time.Minute)
	})
}

func TestAFailedReadLeavesNobodyDrained(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), InGroup)
		w.SetFaults(Refusing(Refused("UnauthorizedOperation", "No."), func(call sim.Call) bool {
			return call.Action == "DescribeTargetHealth" && len(w.Targets(Group)["draining"]) > 0
		}))
		Says(t, w.ApplyFails(Count(2), InGroup, Parked), "DescribeTargetHealth")
		Equal(t, "ports", w.Ports(Group), map[int]int{80: 2})
	})
}

func TestForceDestroyLiftsStopProtectionForParking(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { i.StopProtected = true })
		w.MustApply(Count(2), Parked, "force_destroy = true")
		Equal(t, "states", w.LiveBy(ByState), map[string]int{"stopped": 2})
	})
}

func TestADeleteThatHasWaitedLooksAgain(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		unfinished(w)
		alias, destroy := w.NewWorkspace(), w.PlanDestroy(t.Context())
		until := time.Now().Add(22 * time.Second)
		w.SetFaults(Refusing(Refused("RequestLimitExceeded", "Wait."), func(call sim.Call) bool {
			return call.Action == "TerminateInstances" && time.Now().Before(until)
		}))
		var both sync.WaitGroup
		both.Go(func() { w.Apply(t.Context(), destroy) })
		alias.MustApply(Count(6))
		both.Wait()
		alias.Finish(6)
	})
}

func TestASuccessorServesUntilTheMemberThatStaysIsBack(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), InGroup)
		time.Sleep(time.Minute)
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.Protected = true })
		seen := watch(w.Account)
		Says(t, w.ApplyFails(Count(1), InGroup, AMI(NewAMI)), "would not terminate")
		Equal(t, "fewest healthy", seen.leastHealthy, 1)
		w.HoldsExactly(1, w.IDs())
	})
}

func TestASuccessorTakesNoOtherKeyUntilTheMemberThatStaysIsBack(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), InGroup)
		time.Sleep(time.Minute)
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.Protected = true })
		seen := watch(w.Account)
		Says(t, w.ApplyFails(Count(3), InGroup, AMI(NewAMI)), "would not terminate")
		Equal(t, "fewest healthy", seen.leastHealthy, 3)
		w.HoldsExactly(3, w.IDs())
	})
}
