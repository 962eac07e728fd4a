package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// drained checks that we terminated no instance while it was still a target.
func (a *account) drained() {
	a.t.Helper()
	equal(a.t, "terminated undrained", slices.ContainsFunc(a.Instances(), func(i *sim.Instance) bool { return i.EndedUndrained }), false)
}

func TestSlowStragglersDoNotHoldUpRegistration(t *testing.T) {
	bothWays(t, "PartialRegister", func(t *testing.T, on bool) {
		fate := func(n int) sim.Fate {
			switch {
			case n >= 1 && n <= 5:
				return sim.Fate{Boot: 4 * time.Minute}
			case n == 6:
				return sim.Fate{Boot: 4 * time.Minute, Dies: "Server.InternalError"}
			}
			return sim.Fate{Boot: 10 * time.Second}
		}
		virtually(t, sim.Options{Fate: fate, ELBLag: 20 * time.Second, Drain: time.Minute, PartialRegister: on}, func(t *testing.T, w *workspace) {
			var early int
			time.AfterFunc(time.Minute, func() { early = len(w.Targets(group)["healthy"]) })
			foreign := w.Put(sim.Instance{AMI: oldAMI, Subnet: "subnet-a"})
			w.PutTarget(group, foreign, 80)
			w.apply(count(300), inGroup)
			equal(t, "members registered after a minute", early-1, 294)
			equal(t, "members registered in the end", len(w.Targets(group)["healthy"])-1, 300)
			w.finish(300, foreign)
			w.drained()
			equal(t, "targets left", w.Targets(group), map[string][]string{"healthy": {foreign}})
			equal(t, "writes to the foreign target", w.Instance(foreign).Writes, 0)
		})
	})
}

func TestELBThrottlingHalfItsCalls(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.throttleHalf("RegisterTargets", "DeregisterTargets", "DescribeTargetHealth")
		w.apply(count(800), inGroup)
		atLeast(t, "throttled registrations", w.Log().Of("RegisterTargets").Throttles(), 1)
		equal(t, "healthy targets", len(w.Targets(group)["healthy"]), 800)
		w.finish(800)
		w.drained()
	})
}

func TestTargetGroupsChangeInPlace(t *testing.T) {
	virtually(t, sim.Options{Drain: time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(5), inGroup)
		w.RemoveTarget(group, w.ids()["2"])
		says(t, w.apply(), "1 to register")
		equal(t, "healthy targets", len(w.Targets(group)["healthy"]), 5)

		w.apply(count(5), `target_group_arns = ["`+group+`-new"]`)
		equal(t, "healthy in the old group", len(w.Targets(group)["healthy"]), 0)
		equal(t, "healthy in the new group", len(w.Targets(group + "-new")["healthy"]), 5)
		equal(t, "ever launched", len(w.Instances()), 5)
		w.finish(5)
	})
}

func TestMissingTargetGroup(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Hide(group, time.Minute)
		says(t, w.applyFails(count(5), inGroup), "target_group_arns", "TargetGroupNotFound")
		equal(t, "ever launched", len(w.Instances()), 0)

		time.Sleep(time.Minute)
		w.apply()
		w.Hide(group, time.Hour)
		w.destroy()
		equal(t, "live instances", len(w.Live()), 0)
	})
}
