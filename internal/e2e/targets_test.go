package e2e

import (
	"slices"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// drained checks that we terminated no instance while it was still a target.
func drained(a *Account) {
	a.T.Helper()
	Equal(a.T, "terminated undrained", slices.ContainsFunc(a.Instances(), func(i *sim.Instance) bool { return i.EndedUndrained }), false)
}

func TestSlowStragglersDoNotHoldUpRegistration(t *testing.T) {
	BothWays(t, "PartialRegister", func(t *testing.T, on bool) {
		fate := func(n int) sim.Fate {
			switch {
			case n >= 1 && n <= 5:
				return sim.Fate{Boot: 4 * time.Minute}
			case n == 6:
				return sim.Fate{Boot: 4 * time.Minute, Dies: "Server.InternalError"}
			}
			return sim.Fate{Boot: 10 * time.Second}
		}
		Virtually(t, sim.Options{Fate: fate, ELBLag: 20 * time.Second, Drain: time.Minute, PartialRegister: on}, func(t *testing.T, w *Workspace) {
			var early int
			time.AfterFunc(time.Minute, func() { early = len(w.Targets(Group)["healthy"]) })
			foreign := w.Put(sim.Instance{AMI: OldAMI, Subnet: "subnet-a"})
			w.PutTarget(Group, foreign, 80)
			w.MustApply(Count(300), InGroup)
			Equal(t, "members registered after a minute", early-1, 294)
			Equal(t, "members registered in the end", len(w.Targets(Group)["healthy"])-1, 300)
			w.Finish(300, foreign)
			drained(w.Account)
			Equal(t, "targets left", w.Targets(Group), map[string][]string{"healthy": {foreign}})
			Equal(t, "writes to the foreign target", w.Instance(foreign).Writes, 0)
		})
	})
}

func TestELBThrottlingHalfItsCalls(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.ThrottleHalf("RegisterTargets", "DeregisterTargets", "DescribeTargetHealth")
		w.MustApply(Count(800), InGroup)
		AtLeast(t, "throttled registrations", w.Log().Of("RegisterTargets").Throttles(), 1)
		Equal(t, "healthy targets", len(w.Targets(Group)["healthy"]), 800)
		w.Finish(800)
		drained(w.Account)
	})
}

func TestTargetGroupsChangeInPlace(t *testing.T) {
	Virtually(t, sim.Options{Drain: time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(5), InGroup)
		w.RemoveTarget(Group, w.IDs()["2"])
		Says(t, w.MustApply(), "1 to register")
		Equal(t, "healthy targets", len(w.Targets(Group)["healthy"]), 5)

		w.MustApply(Count(5), `target_group_arns = ["`+Group+`-new"]`)
		Equal(t, "healthy in the old group", len(w.Targets(Group)["healthy"]), 0)
		Equal(t, "healthy in the new group", len(w.Targets(Group + "-new")["healthy"]), 5)
		Equal(t, "ever launched", len(w.Instances()), 5)
		w.Finish(5)
	})
}

func TestMissingTargetGroup(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Hide(Group, time.Minute)
		Says(t, w.ApplyFails(Count(5), InGroup), "target_group_arns", "TargetGroupNotFound")
		Equal(t, "ever launched", len(w.Instances()), 0)

		time.Sleep(time.Minute)
		w.MustApply()
		w.Hide(Group, time.Hour)
		w.MustDestroy()
		Equal(t, "live instances", len(w.Live()), 0)
	})
}
