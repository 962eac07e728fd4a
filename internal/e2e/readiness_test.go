package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const selfStop = "Client.InstanceInitiatedShutdown"

func powersOff(when func(*sim.Instance) bool) func(*sim.Options) {
	return func(o *sim.Options) {
		o.PowersOff = func(i *sim.Instance) string { return map[bool]string{true: selfStop}[when(i)] }
	}
}

func onNewImage(i *sim.Instance) bool { return i.AMI == newAMI }

func TestARollToWhatPowersOffStopsAtTheFirstWave(t *testing.T) {
	for name, change := range map[string]string{"an image": ami(newAMI), "a type": inPlace + "\n" + bigger} {
		t.Run(name, func(t *testing.T) {
			virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
				w.apply(count(6))
				w.Configure(powersOff(func(i *sim.Instance) bool { return onNewImage(i) || i.Type != "m5.large" }))
				for range 2 {
					says(t, w.applyFails(count(6), rolling(0, 2), change), `"0" (`+w.ids()["0"], selfStop)
					equal(t, "running", w.liveBy(byState)["running"], 4)
					time.Sleep(time.Minute)
				}
				w.apply(count(6), rolling(0, 2), inPlace)
				equal(t, "states once it is reverted", w.liveBy(byState), map[string]int{"running": 6})
				w.finish(6)
			})
		})
	}
}

func TestACreateOfWhatPowersOff(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.Configure(powersOff(func(*sim.Instance) bool { return true }))
		says(t, w.apply(count(2)), "2 members did not keep running", selfStop)
		w.finish(2)
		for range 2 {
			says(t, w.applyFails(count(2), checked), "did not become ready", selfStop)
		}
	})
}

func TestASlowBootHoldsUpOnlyItsOwnPlace(t *testing.T) {
	fate := func(n int) sim.Fate {
		return sim.Fate{Boot: map[bool]time.Duration{true: 5 * time.Minute, false: 10 * time.Second}[n == 10 || n == 12]}
	}
	virtually(t, sim.Options{Fate: fate}, func(t *testing.T, w *workspace) {
		w.apply(count(10))
		w.apply(count(10), ami(newAMI), rolling(2, 0))
		all := w.Instances()
		atLeast(t, "the wait for the first wave", all[12].LaunchedAt().Sub(all[10].LaunchedAt()), 5*time.Minute)
		atMost(t, "the time for the rest, beside a slow one", all[19].LaunchedAt().Sub(all[12].LaunchedAt()), 2*time.Minute)
		w.finish(10)
	})
}

func TestARevertUndoesWhatWasOnlyDecided(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(3), inGroup)
		before := w.ids()
		w.onCall("DeregisterTargets", 1, sim.Fault{Then: w.interrupt})
		w.applyFails(count(3), inGroup, ami(newAMI), rolling(0, 1))
		equal(t, "ports after Ctrl-C", w.Ports(group), map[int]int{80: 3})
		w.apply(count(3), inGroup, "max_terminations = 0")
		equal(t, "members", w.ids(), before)
		w.finish(3)
	})
}

func TestTheNextApplyFinishesWhatOneLeft(t *testing.T) {
	for _, action := range []string{"RunInstances", "StartInstances"} {
		t.Run("Ctrl-C after "+action, func(t *testing.T) {
			virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
				w.apply(count(map[string]int{"StartInstances": 2}[action]), inGroup, parked)
				w.onCall(action, 1, sim.Fault{Then: w.interrupt})
				w.applyFails(count(2), inGroup, awake)
				says(t, w.apply(), "2 to wait for")
				equal(t, "ports", w.Ports(group), map[int]int{80: 2})
				w.finish(2)
			})
		})
	}
	for name, c := range map[string]struct {
		lines  []string
		hinder func(*sim.Options)
	}{
		"status checks": {[]string{count(2), checked}, func(o *sim.Options) { o.StatusChecks = 24 * time.Hour }},
		"health":        {[]string{count(1), ami(newAMI), rolling(0, 1)}, func(o *sim.Options) { o.Unhealthy = onNewImage }},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(1), inGroup)
				w.Configure(c.hinder)
				for range 2 {
					says(t, w.applyFails(append(c.lines, inGroup)...), "did not become")
				}
				w.Configure(func(o *sim.Options) { *o = sim.Options{} })
				w.apply()
				w.finish(len(w.ids()))
			})
		})
	}
}

func TestAnEmptySlotStopsNoRoll(t *testing.T) {
	for name, change := range map[string]string{"roll": ami(newAMI), "resize": inPlace + "\n" + bigger, "rebuild": `replace_triggers = { 3 = "x" }`} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{VCPUQuota: 18, Boot: 10 * time.Second}, func(t *testing.T, w *workspace) {
				lines := []string{count(10), "min_instance_count = 9", rolling(1, 5), inGroup}
				w.apply(lines...)
				before, seen := w.ids(), w.watch()
				says(t, w.apply(append(lines, change)...), "is short: 9 of 10")
				equal(t, "keys with a member", slices.Sorted(maps.Keys(w.ids())), slices.Sorted(maps.Keys(before)))
				equal(t, "members changed", len(changedKeys(before, w.ids()))+w.liveBy(byType)["m5.4xlarge"], map[string]int{"roll": 9, "resize": 9, "rebuild": 1}[name])
				atLeast(t, "fewest healthy", seen.leastHealthy, 5)
			})
		})
	}
}

func TestNewKeysAreLookedAtBeforeOldOnesGo(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		w.Hide(newAMI, time.Hour)
		says(t, w.applyFails(namedMembers(3), ami(newAMI)), "nothing was terminated", "Correct ami")
		equal(t, "live instances", len(w.Live()), 3)
	})
}

func TestAMemberLeavesItsGroupOnceItServesInTheNew(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(3), inGroup)
		time.Sleep(time.Minute)
		var healthyAtLeaving int
		w.onCall("DeregisterTargets", 1, sim.Fault{Then: func() { healthyAtLeaving = len(w.Targets(otherGroup)["healthy"]) }})
		w.apply(count(3), `target_group_arns = ["`+otherGroup+`"]`)
		equal(t, "healthy in the new group", healthyAtLeaving, 3)
		equal(t, "ports of the old", w.Ports(group), nil)
		w.finish(3)
	})
}

func TestWakingWithABadImageWakesTheRest(t *testing.T) {
	virtually(t, sim.Options{Unhealthy: onNewImage}, func(t *testing.T, w *workspace) {
		w.apply(count(4), inGroup, parked)
		says(t, w.applyFails(count(4), inGroup, awake, ami(newAMI)), "did not become healthy")
		equal(t, "healthy", len(w.Targets(group)["healthy"]), 4)
	})
}

func TestWhatChangesAfterASavedPlan(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		w.Edit(w.ids()["1"], func(i *sim.Instance) { i.Stopped = true })
		plan := w.plan(count(3), parked)
		w.StartByHand(w.ids()["1"])
		says(t, w.Apply(t.Context(), plan).Warnings, "1 member changed state after the plan", `Not stopped: "1" (`)

		for lost, least := range map[int]string{2: "min_instance_count = 2", 3: ""} {
			w.apply(count(3))
			plan = w.plan(count(3), least, `tags = { a = "b" }`)
			w.Reclaim(w.liveIDs()[:lost]...)
			says(t, w.Apply(t.Context(), plan).Errors, fmt.Sprint(3-lost, " of 3 members exist"), "lost after the plan")
		}
	})
}

func TestAPlanShowsStopsWhateverIsUnknown(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const script, unknownScript = `user_data = "x"`, `user_data = later("x")`
		w.apply(count(2), script, awake)
		says(t, w.plan(count(2), unknownScript, awake, inPlace, bigger).Warnings, "will stop and start members")
		says(t, w.plan(count(2), unknownScript, awake, bigger, `key_name = later("")`).Warnings, "may terminate 2", "may stop and start members")
		plan := w.plan(count(2), unknownScript, awake)
		says(t, plan.Warnings, "may stop and start members")
		equal(t, "members that the plan keeps", plan.Planned.Strings("instance_ids"), w.ids())
		equal(t, "warnings for unknown tags of a disk", w.plan(count(2), script, awake, `root_block_device { tags = later({ a = "b" }) }`).Warnings, "")
		w.Edit(w.ids()["1"], func(i *sim.Instance) { i.Stopped = true })
		says(t, w.plan(count(2), unknownScript, awake).Warnings, `1 to start: "1"`)
	})
}

func TestMovingToAnotherVPCTakesOneApply(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.PutInVPC("vpc-far", farSubnet, farGroup, otherGroup)
		w.apply(count(3), threeSubnets, inGroup)
		w.apply(count(3), `subnet_id = "`+farSubnet+`"`, `vpc_security_group_ids = ["`+farGroup+`"]`, `target_group_arns = ["`+otherGroup+`"]`)
		equal(t, "calls to change groups", len(w.Log().Of("ModifyInstanceAttribute")), 0)
		w.finish(3)
	})
}

func TestOtherTypesAreTried(t *testing.T) {
	for name, hinder := range map[string]func(*workspace){
		"a quota for one type": func(w *workspace) { w.SetQuota("m5.large", 0) },
		"a full reservation": func(w *workspace) {
			w.SetFaults(refusing(refused("ReservationCapacityExceeded", "It is full."), func(call sim.Call) bool { return call.Names("m5.large") }))
		},
		"launches that die": func(w *workspace) {
			w.Configure(func(o *sim.Options) {
				o.Fate = func(n int) sim.Fate {
					return sim.Fate{Dies: map[bool]string{true: "Server.InsufficientInstanceCapacity"}[n < 2]}
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				hinder(w)
				w.apply(`members = { a = {}, b = {}, c = { instance_type = "c5.large" } }`, fallback)
				equal(t, "types", w.liveBy(byType), map[string]int{"m5a.large": 2, "c5.large": 1})
				w.finish(3)
			})
		})
	}
}

func TestStartsAndStopsThatGoWrong(t *testing.T) {
	virtually(t, sim.Options{Boot: 100 * time.Millisecond}, func(t *testing.T, w *workspace) {
		w.apply(count(2), parked)
		id := w.ids()["1"]
		w.Edit(id, func(i *sim.Instance) { i.NoCapacity = true })
		time.AfterFunc(time.Minute, func() { w.Edit(id, func(i *sim.Instance) { i.NoCapacity = false }) })
		w.apply(count(2), awake)

		w.apply(count(2), parked)
		w.Configure(func(o *sim.Options) { o.PowersOff = func(*sim.Instance) string { return "Client.InternalError" } })
		atMost(t, "time to tell of a start that fell back", timed(func() { says(t, w.applyFails(count(2), awake), id, "Client.InternalError") }), 10*time.Second)

		w.Configure(func(o *sim.Options) { o.PowersOff = nil })
		w.apply()
		w.Edit(id, func(i *sim.Instance) { i.SlowToStop = true })
		says(t, w.applyFails(count(2), parked), `"1" (`+id+") is stopping")
	})
}

func TestANewMemberOfAParkedBatchFinishesItsFirstBoot(t *testing.T) {
	virtually(t, sim.Options{StatusChecks: 3 * time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(1), parked)
		atLeast(t, "time to the stop", w.Log().Of("StopInstances")[0].At.Sub(w.Live()[0].LaunchedAt()), 3*time.Minute)
		w.always("DescribeInstanceStatus", refused("UnauthorizedOperation", "No."))
		says(t, w.applyFails(count(2), parked), "DescribeInstanceStatus", "Grant the action")
		equal(t, "stops", len(w.Log().Of("StopInstances")), 1)
		w.SetFaults(nil)
		w.apply()
		w.finish(2)
	})
}

func TestAPlanSaysThatAStopErasesLocalDisks(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		const members = `members = { a = {}, b = { instance_type = "%s" } }`
		w.apply(fmt.Sprintf(members, "i3.large"))
		says(t, w.plan(fmt.Sprintf(members, "i3.large"), parked).Warnings, "erases the local disks of 1 member", `"b"`)
		says(t, w.plan(fmt.Sprintf(members, "i3.xlarge"), inPlace).Warnings, "erases the local disks of 1 member")
	})
}

func TestLongWaitsHaveALimit(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(300))
		for _, argument := range []string{"pause", "health_timeout"} {
			says(t, w.applyFails(count(300), `rolling_update { `+argument+` = "2562047h" }`), argument, "at most 8760h")
		}
		w.onCall("TerminateInstances", 1, sim.Fault{Then: w.interrupt})
		says(t, w.applyFails(count(300), ami(newAMI), "rolling_update {\nmax_surge = 1\nhealth_timeout = \"8760h\"\npause = \"8760h\"\n}"), "nterrupted")
	})
}

func TestOneNameInTwoRegionsWarnsTwice(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		summaries := map[string]bool{}
		for _, region := range []string{"us-east-1", "eu-west-1"} {
			w := w.workspace()
			w.Provider = `region = "` + region + `"`
			w.apply(count(2))
			summaries[strings.Split(w.plan(count(1)).Warnings, "\n")[0]] = true
		}
		equal(t, "distinct summaries", len(summaries), 2)
	})
}

func TestAccASensitiveSubnetCanBeReordered(t *testing.T) {
	c := newCLI(t, sim.Options{})
	const later = `resource "terraform_data" "b" { input = "subnet-b" }`
	c.configure(count(2), `subnet_ids = [sensitive("subnet-a"), "subnet-b"]`)
	c.apply()
	before := c.ids()
	c.configure(count(2), `subnet_ids = ["subnet-b", sensitive("subnet-a")]`)
	c.apply()
	c.write(required + resourceBlock(count(2), `subnet_ids = [terraform_data.b.output, "subnet-a"]`) + later)
	c.apply()
	equal(t, "members", c.ids(), before)
	c.finish(2)
}
