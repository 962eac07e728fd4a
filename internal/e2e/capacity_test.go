package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const fallback = `fallback_instance_types = ["m5a.large"]`

func TestSpreadStaysEven(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		for _, each := range []int{100, 250, 20} {
			w.apply(count(3*each), threeSubnets)
			equal(t, "spread", w.liveBy(bySubnet), map[string]int{"subnet-a": each, "subnet-b": each, "subnet-c": each})
		}
		w.finish(60)
	})
}

func TestEmptyPoolsAreRested(t *testing.T) {
	bothWays(t, "RefuseWhole, FailureFreesToken, ChargeLaunchedOnly", func(t *testing.T, on bool) {
		virtuallyWith(t, sim.Options{RefuseWhole: on, FailureFreesToken: on}, sim.Limits{ChargeLaunchedOnly: on}, func(t *testing.T, w *workspace) {
			w.SetCapacity("subnet-a", "m5.large", 0)
			w.SetAddresses("subnet-b", 20)
			atMost(t, "virtual time", timed(func() { w.apply(count(300), threeSubnets, fallback) }), 30*time.Second)
			equal(t, "types", w.liveBy(byType), map[string]int{"m5.large": 300})
			atMost(t, "members in the small subnet", w.liveBy(bySubnet)["subnet-b"], 20)
			inEmptyPool := slices.DeleteFunc(w.Log(), func(e sim.Entry) bool { return e.Params.Get("SubnetId") != "subnet-a" })
			atMost(t, "calls to the empty pool", len(inEmptyPool), 2)
			w.finish(300)
		})
	})
}

func TestFallbackTypesInOrder(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		for _, subnet := range []string{"subnet-a", "subnet-b", "subnet-c"} {
			w.SetCapacity(subnet, "m5.large", 10)
			w.SetCapacity(subnet, "m6i.large", 20)
		}
		w.apply(count(100), threeSubnets, `fallback_instance_types = ["m6i.large", "m5a.large"]`)
		equal(t, "types", w.liveBy(byType), map[string]int{"m5.large": 30, "m6i.large": 60, "m5a.large": 10})
		w.settled(100)

		says(t, w.apply(count(100), threeSubnets, fallback, "resize_in_place = false"), "60 replaced because of the instance type")
		equal(t, "types", w.liveBy(byType), map[string]int{"m5.large": 30, "m5a.large": 70})
		w.finish(100)
	})
}

func TestNoPoolLeft(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		var pools []string
		for _, subnet := range []string{"subnet-a", "subnet-b", "subnet-c"} {
			for _, instanceType := range []string{"m5.large", "m5a.large"} {
				w.SetCapacity(subnet, instanceType, 0)
				pools = append(pools, instanceType+" in "+subnet)
			}
		}
		errors := w.applyFails(count(300), threeSubnets, fallback, `timeouts { create = "5m" }`)
		says(t, errors, append(pools, "InsufficientInstanceCapacity", "sim-1a", "sim-1b", "sim-1c", "saved no state")...)
		equal(t, "it timed out", strings.Contains(errors, "imed out"), false)
	})
}

func TestQuota(t *testing.T) {
	bothWays(t, "RefuseWhole", func(t *testing.T, on bool) {
		virtually(t, sim.Options{VCPUQuota: 192, RefuseWhole: on}, func(t *testing.T, w *workspace) {
			says(t, w.applyFails(count(256), `subnet_ids = ["subnet-a", "subnet-b"]`), "96 of 256", "VcpuLimitExceeded", "Service Quotas")
			atMost(t, "launch calls", len(w.Log().Of("RunInstances")), 20)
			w.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
			w.apply()
			equal(t, "ever launched", len(w.Instances()), 256)
			w.finish(256)
		})
	})
}

func TestMinInstanceCount(t *testing.T) {
	virtually(t, sim.Options{VCPUQuota: 18}, func(t *testing.T, w *workspace) {
		says(t, w.apply(count(10), "min_instance_count = 9"), "is short: 9 of 10")
		equal(t, "tainted", w.State.Tainted, false)
		equal(t, "pending tags", w.liveBy(byTag("throttlesafe:pending")), map[string]int{"": 9})
		says(t, w.applyFails(count(10)), "9 of 10")
		w.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
		w.apply()
		w.finish(10)
	})
}

func TestCallsTooLargeAreHalved(t *testing.T) {
	virtually(t, sim.Options{MaxLaunch: 60}, func(_ *testing.T, w *workspace) {
		w.apply(count(300))
		w.finish(300)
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
		virtually(t, dying("Server.InternalError", func(n int) bool { return n%10 == 0 }), func(_ *testing.T, w *workspace) {
			w.apply(count(256))
			w.finish(256)
		})
	})
	for reason, rounds := range map[string]int{"Server.InternalError": 4, "Client.VolumeLimitExceeded": 1} {
		t.Run("all, of "+reason, func(t *testing.T) {
			virtually(t, dying(reason, func(int) bool { return true }), func(t *testing.T, w *workspace) {
				says(t, w.applyFails(count(100)), "terminate as they start", reason)
				equal(t, "ever launched", len(w.Instances()), rounds*100)
			})
		})
	}
}

func TestReclaimedSpotIsRefilled(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(200), `instance_market_options { market_type = "spot" }`)
		equal(t, "request type", w.Live()[0].Request.Get("InstanceMarketOptions.SpotOptions.SpotInstanceType"), "one-time")
		time.Sleep(time.Hour)
		before, ids := w.ids(), w.liveIDs()
		w.Reclaim(ids[:15]...)
		w.Purge(ids[15:30]...)

		plan := w.plan()
		says(t, plan.Warnings, "30 to launch")
		equal(t, "members known in the plan", len(plan.Planned.Strings("instance_ids")), 170)
		w.Reclaim(ids[30:35]...)
		w.applySaved(plan)
		equal(t, "keys refilled", len(changedKeys(before, w.ids())), 30)

		says(t, w.apply(), "5 to launch")
		w.finish(200)
	})
}

func TestBatchWithNoLiveMemberStays(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		id := w.State.Value.GetAttr("id").AsString()
		w.Reclaim(w.liveIDs()...)
		w.apply()
		equal(t, "batch ID", w.State.Value.GetAttr("id").AsString(), id)
		w.apply(count(0))
		w.finish(0)
	})
}

func TestStoppedMembersAreLeftAlone(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3), inGroup)
		w.Edit(w.ids()["1"], func(i *sim.Instance) { i.Stopped = true })
		equal(t, "writes", len(writes(w.calls(func() { w.apply() }))), 0)
		equal(t, "running_count", w.State.Value.GetAttr("running_count").AsBigFloat().String(), "2")
		w.finish(3)
	})
}
