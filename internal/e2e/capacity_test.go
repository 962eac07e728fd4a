package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const fallback = `fallback_instance_types = ["m5a.large"]`

func TestSpreadStaysEven(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		for _, each := range []int{100, 250, 20} {
			w.MustApply(Count(3*each), ThreeSubnets)
			Equal(t, "spread", w.LiveBy(BySubnet), map[string]int{"subnet-a": each, "subnet-b": each, "subnet-c": each})
		}
		w.Finish(60)
	})
}

func TestEmptyPoolsAreRested(t *testing.T) {
	BothWays(t, "RefuseWhole, FailureFreesToken, ChargeLaunchedOnly", func(t *testing.T, on bool) {
		VirtuallyWith(t, sim.Options{RefuseWhole: on, FailureFreesToken: on}, sim.Limits{ChargeLaunchedOnly: on}, func(t *testing.T, w *Workspace) {
			w.SetCapacity("subnet-a", "m5.large", 0)
			w.SetAddresses("subnet-b", 20)
			AtMost(t, "virtual time", Timed(func() { w.MustApply(Count(300), ThreeSubnets, fallback) }), 30*time.Second)
			Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.large": 300})
			AtMost(t, "members in the small subnet", w.LiveBy(BySubnet)["subnet-b"], 20)
			inEmptyPool := slices.DeleteFunc(w.Log(), func(e sim.Entry) bool { return e.Params.Get("SubnetId") != "subnet-a" })
			AtMost(t, "calls to the empty pool", len(inEmptyPool), 2)
			w.Finish(300)
		})
	})
}

func TestFallbackTypesInOrder(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		for _, subnet := range []string{"subnet-a", "subnet-b", "subnet-c"} {
			w.SetCapacity(subnet, "m5.large", 10)
			w.SetCapacity(subnet, "m6i.large", 20)
		}
		w.MustApply(Count(100), ThreeSubnets, `fallback_instance_types = ["m6i.large", "m5a.large"]`)
		Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.large": 30, "m6i.large": 60, "m5a.large": 10})
		w.Settled(100)

		Says(t, w.MustApply(Count(100), ThreeSubnets, fallback, "resize_in_place = false"), "60 replaced because of the instance type")
		Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.large": 30, "m5a.large": 70})
		w.Finish(100)
	})
}

func TestNoPoolLeft(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		var pools []string
		for _, subnet := range []string{"subnet-a", "subnet-b", "subnet-c"} {
			for _, instanceType := range []string{"m5.large", "m5a.large"} {
				w.SetCapacity(subnet, instanceType, 0)
				pools = append(pools, instanceType+" in "+subnet)
			}
		}
		errors := w.ApplyFails(Count(300), ThreeSubnets, fallback, `timeouts { create = "5m" }`)
		Says(t, errors, append(pools, "InsufficientInstanceCapacity", "sim-1a", "sim-1b", "sim-1c", "saved no state")...)
		Equal(t, "it timed out", strings.Contains(errors, "imed out"), false)
	})
}

func TestQuota(t *testing.T) {
	BothWays(t, "RefuseWhole", func(t *testing.T, on bool) {
		Virtually(t, sim.Options{VCPUQuota: 192, RefuseWhole: on}, func(t *testing.T, w *Workspace) {
			Says(t, w.ApplyFails(Count(256), `subnet_ids = ["subnet-a", "subnet-b"]`), "96 of 256", "VcpuLimitExceeded", "Service Quotas")
			AtMost(t, "launch calls", len(w.Log().Of("RunInstances")), 20)
			w.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
			w.MustApply()
			Equal(t, "ever launched", len(w.Instances()), 256)
			w.Finish(256)
		})
	})
}

func TestMinInstanceCount(t *testing.T) {
	Virtually(t, sim.Options{VCPUQuota: 18}, func(t *testing.T, w *Workspace) {
		Says(t, w.MustApply(Count(10), "min_instance_count = 9"), "is short: 9 of 10")
		Equal(t, "tainted", w.State.Tainted, false)
		Equal(t, "pending tags", w.LiveBy(ByTag("throttlesafe:pending")), map[string]int{"": 9})
		Says(t, w.ApplyFails(Count(10)), "9 of 10")
		w.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
		w.MustApply()
		w.Finish(10)
	})
}

func TestCallsTooLargeAreHalved(t *testing.T) {
	Virtually(t, sim.Options{MaxLaunch: 60}, func(_ *testing.T, w *Workspace) {
		w.MustApply(Count(300))
		w.Finish(300)
	})
}

func TestLaunchesThatDie(t *testing.T) {
	dying := func(reason string, dies func(n int) bool) sim.Options {
		return sim.Options{Fate: func(n int) sim.Fate {
			if dies(n) {
				return sim.Fate{Boot: 5 * time.Second, Dies: reason}
			}
			return sim.Fate{Boot: 10 * time.Second}
		}}
	}
	t.Run("a few are replaced", func(t *testing.T) {
		Virtually(t, dying("Server.InternalError", func(n int) bool { return n%10 == 0 }), func(_ *testing.T, w *Workspace) {
			w.MustApply(Count(256))
			w.Finish(256)
		})
	})
	for reason, rounds := range map[string]int{"Server.InternalError": 4, "Client.VolumeLimitExceeded": 1} {
		t.Run("all, of "+reason, func(t *testing.T) {
			Virtually(t, dying(reason, func(int) bool { return true }), func(t *testing.T, w *Workspace) {
				Says(t, w.ApplyFails(Count(100)), "terminate as they start", reason)
				Equal(t, "ever launched", len(w.Instances()), rounds*100)
			})
		})
	}
}

func TestReclaimedSpotIsRefilled(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(200), `instance_market_options { market_type = "spot" }`)
		Equal(t, "request type", w.Live()[0].Request.Get("InstanceMarketOptions.SpotOptions.SpotInstanceType"), "one-time")
		time.Sleep(time.Hour)
		before, ids := w.IDs(), w.LiveIDs()
		w.Reclaim(ids[:15]...)
		w.Purge(ids[15:30]...)

		plan := w.MustPlan()
		Says(t, plan.Warnings, "30 to launch")
		Equal(t, "members known in the plan", len(plan.Planned.Strings("instance_ids")), 170)
		w.Reclaim(ids[30:35]...)
		w.ApplySaved(plan)
		Equal(t, "keys refilled", len(ChangedKeys(before, w.IDs())), 30)

		Says(t, w.MustApply(), "5 to launch")
		w.Finish(200)
	})
}

func TestBatchWithNoLiveMemberStays(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		id := w.State.Value.GetAttr("id").AsString()
		w.Reclaim(w.LiveIDs()...)
		w.MustApply()
		Equal(t, "batch ID", w.State.Value.GetAttr("id").AsString(), id)
		w.MustApply(Count(0))
		w.Finish(0)
	})
}

func TestStoppedMembersAreLeftAlone(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), InGroup)
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { i.Stopped = true })
		Equal(t, "writes", len(Writes(w.CallsDuring(func() { w.MustApply() }))), 0)
		Equal(t, "running_count", w.State.Value.GetAttr("running_count").AsBigFloat().String(), "2")
		w.Finish(3)
	})
}
