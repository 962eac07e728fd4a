package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

const selfStop = "Client.InstanceInitiatedShutdown"

func powersOff(when func(*sim.Instance) bool) func(*sim.Options) {
	return func(o *sim.Options) {
		o.PowersOff = func(i *sim.Instance) string { return map[bool]string{true: selfStop}[when(i)] }
	}
}

func onNewImage(i *sim.Instance) bool { return i.AMI == NewAMI }

func TestARollToWhatPowersOffStopsAtTheFirstWave(t *testing.T) {
	for name, change := range map[string]string{"an image": AMI(NewAMI), "a type": InPlace + "\n" + Bigger} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
				w.MustApply(Count(6))
				w.Configure(powersOff(func(i *sim.Instance) bool { return onNewImage(i) || i.Type != "m5.large" }))
				for range 2 {
					Says(t, w.ApplyFails(Count(6), Rolling(0, 2), change), `"0" (`+w.IDs()["0"], selfStop)
					Equal(t, "running", w.LiveBy(ByState)["running"], 4)
					time.Sleep(time.Minute)
				}
				w.MustApply(Count(6), Rolling(0, 2), InPlace)
				Equal(t, "states once it is reverted", w.LiveBy(ByState), map[string]int{"running": 6})
				w.Finish(6)
			})
		})
	}
}

func TestACreateOfWhatPowersOff(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.Configure(powersOff(func(*sim.Instance) bool { return true }))
		Says(t, w.MustApply(Count(2)), "2 members did not keep running", selfStop)
		w.Finish(2)
		for range 2 {
			Says(t, w.ApplyFails(Count(2), Checked), "did not become ready", selfStop)
		}
	})
}

func TestASlowBootHoldsUpOnlyItsOwnPlace(t *testing.T) {
	fate := func(n int) sim.Fate {
		return sim.Fate{Boot: map[bool]time.Duration{true: 5 * time.Minute, false: 10 * time.Second}[n == 10 || n == 12]}
	}
	Virtually(t, sim.Options{Fate: fate}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(10))
		w.MustApply(Count(10), AMI(NewAMI), Rolling(2, 0))
		all := w.Instances()
		AtLeast(t, "the wait for the first wave", all[12].LaunchedAt().Sub(all[10].LaunchedAt()), 5*time.Minute)
		AtMost(t, "the time for the rest, beside a slow one", all[19].LaunchedAt().Sub(all[12].LaunchedAt()), 2*time.Minute)
		w.Finish(10)
	})
}

func TestARevertUndoesWhatWasOnlyDecided(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), InGroup)
		before := w.IDs()
		w.OnCall("DeregisterTargets", 1, sim.Fault{Then: w.Interrupt})
		w.ApplyFails(Count(3), InGroup, AMI(NewAMI), Rolling(0, 1))
		Equal(t, "ports after Ctrl-C", w.Ports(Group), map[int]int{80: 3})
		w.MustApply(Count(3), InGroup, "max_terminations = 0")
		Equal(t, "members", w.IDs(), before)
		w.Finish(3)
	})
}

func TestTheNextApplyFinishesWhatOneLeft(t *testing.T) {
	for _, action := range []string{"RunInstances", "StartInstances"} {
		t.Run("Ctrl-C after "+action, func(t *testing.T) {
			Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
				w.MustApply(Count(map[string]int{"StartInstances": 2}[action]), InGroup, Parked)
				w.OnCall(action, 1, sim.Fault{Then: w.Interrupt})
				w.ApplyFails(Count(2), InGroup, Awake)
				Says(t, w.MustApply(), "2 to wait for")
				Equal(t, "ports", w.Ports(Group), map[int]int{80: 2})
				w.Finish(2)
			})
		})
	}
	for name, c := range map[string]struct {
		lines  []string
		hinder func(*sim.Options)
	}{
		"status checks": {[]string{Count(2), Checked}, func(o *sim.Options) { o.StatusChecks = 24 * time.Hour }},
		"health":        {[]string{Count(1), AMI(NewAMI), Rolling(0, 1)}, func(o *sim.Options) { o.Unhealthy = onNewImage }},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(1), InGroup)
				w.Configure(c.hinder)
				for range 2 {
					Says(t, w.ApplyFails(append(c.lines, InGroup)...), "did not become")
				}
				w.Configure(func(o *sim.Options) { *o = sim.Options{} })
				w.MustApply()
				w.Finish(len(w.IDs()))
			})
		})
	}
}

func TestAnEmptySlotStopsNoRoll(t *testing.T) {
	for name, change := range map[string]string{"roll": AMI(NewAMI), "resize": InPlace + "\n" + Bigger, "rebuild": `replace_triggers = { 3 = "x" }`} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{VCPUQuota: 18, Boot: 10 * time.Second}, func(t *testing.T, w *Workspace) {
				lines := []string{Count(10), "min_instance_count = 9", Rolling(1, 5), InGroup}
				w.MustApply(lines...)
				before, seen := w.IDs(), watch(w.Account)
				Says(t, w.MustApply(append(lines, change)...), "is short: 9 of 10")
				Equal(t, "keys with a member", slices.Sorted(maps.Keys(w.IDs())), slices.Sorted(maps.Keys(before)))
				Equal(t, "members changed", len(ChangedKeys(before, w.IDs()))+w.LiveBy(ByType)["m5.4xlarge"], map[string]int{"roll": 9, "resize": 9, "rebuild": 1}[name])
				AtLeast(t, "fewest healthy", seen.leastHealthy, 5)
			})
		})
	}
}

func TestNewKeysAreLookedAtBeforeOldOnesGo(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		w.Hide(NewAMI, time.Hour)
		Says(t, w.ApplyFails(NamedMembers(3), AMI(NewAMI)), "nothing was terminated", "Correct ami")
		Equal(t, "live instances", len(w.Live()), 3)
	})
}

func TestAMemberLeavesItsGroupOnceItServesInTheNew(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), InGroup)
		time.Sleep(time.Minute)
		var healthyAtLeaving int
		w.OnCall("DeregisterTargets", 1, sim.Fault{Then: func() { healthyAtLeaving = len(w.Targets(OtherGroup)["healthy"]) }})
		w.MustApply(Count(3), `target_group_arns = ["`+OtherGroup+`"]`)
		Equal(t, "healthy in the new group", healthyAtLeaving, 3)
		Equal(t, "ports of the old", w.Ports(Group), nil)
		w.Finish(3)
	})
}

func TestWakingWithABadImageWakesTheRest(t *testing.T) {
	Virtually(t, sim.Options{Unhealthy: onNewImage}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4), InGroup, Parked)
		Says(t, w.ApplyFails(Count(4), InGroup, Awake, AMI(NewAMI)), "did not become healthy")
		Equal(t, "healthy", len(w.Targets(Group)["healthy"]), 4)
	})
}

func TestWhatChangesAfterASavedPlan(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { i.Stopped = true })
		plan := w.MustPlan(Count(3), Parked)
		w.StartByHand(w.IDs()["1"])
		Says(t, w.Apply(t.Context(), plan).Warnings, "1 member changed state after the plan", `Not stopped: "1" (`)

		for lost, least := range map[int]string{2: "min_instance_count = 2", 3: ""} {
			w.MustApply(Count(3))
			plan = w.MustPlan(Count(3), least, `tags = { a = "b" }`)
			w.Reclaim(w.LiveIDs()[:lost]...)
			Says(t, w.Apply(t.Context(), plan).Errors, fmt.Sprint(3-lost, " of 3 members exist"), "lost after the plan")
		}
	})
}

func TestAPlanShowsStopsWhateverIsUnknown(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const script, unknownScript = `user_data = "x"`, `user_data = later("x")`
		w.MustApply(Count(2), script, Awake)
		Says(t, w.MustPlan(Count(2), unknownScript, Awake, InPlace, Bigger).Warnings, "will stop and start members")
		Says(t, w.MustPlan(Count(2), unknownScript, Awake, Bigger, `key_name = later("")`).Warnings, "may terminate 2", "may stop and start members")
		plan := w.MustPlan(Count(2), unknownScript, Awake)
		Says(t, plan.Warnings, "may stop and start members")
		Equal(t, "members that the plan keeps", plan.Planned.Strings("instance_ids"), w.IDs())
		Equal(t, "warnings for unknown tags of a disk", w.MustPlan(Count(2), script, Awake, `root_block_device { tags = later({ a = "b" }) }`).Warnings, "")
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { i.Stopped = true })
		Says(t, w.MustPlan(Count(2), unknownScript, Awake).Warnings, `1 to start: "1"`)
	})
}

func TestMovingToAnotherVPCTakesOneApply(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.PutInVPC("vpc-far", FarSubnet, FarGroup, OtherGroup)
		w.MustApply(Count(3), ThreeSubnets, InGroup)
		w.MustApply(Count(3), `subnet_id = "`+FarSubnet+`"`, `vpc_security_group_ids = ["`+FarGroup+`"]`, `target_group_arns = ["`+OtherGroup+`"]`)
		Equal(t, "calls to change groups", len(w.Log().Of("ModifyInstanceAttribute")), 0)
		w.Finish(3)
	})
}

func TestOtherTypesAreTried(t *testing.T) {
	for name, hinder := range map[string]func(*Workspace){
		"a quota for one type": func(w *Workspace) { w.SetQuota("m5.large", 0) },
		"a full reservation": func(w *Workspace) {
			w.SetFaults(Refusing(Refused("ReservationCapacityExceeded", "It is full."), func(call sim.Call) bool { return call.Names("m5.large") }))
		},
		"launches that die": func(w *Workspace) {
			w.Configure(func(o *sim.Options) {
				o.Fate = func(n int) sim.Fate {
					return sim.Fate{Dies: map[bool]string{true: "Server.InsufficientInstanceCapacity"}[n < 2]}
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				hinder(w)
				w.MustApply(`members = { a = {}, b = {}, c = { instance_type = "c5.large" } }`, fallback)
				Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5a.large": 2, "c5.large": 1})
				w.Finish(3)
			})
		})
	}
}

func TestStartsAndStopsThatGoWrong(t *testing.T) {
	Virtually(t, sim.Options{Boot: 100 * time.Millisecond}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), Parked)
		id := w.IDs()["1"]
		w.Edit(id, func(i *sim.Instance) { i.NoCapacity = true })
		time.AfterFunc(time.Minute, func() { w.Edit(id, func(i *sim.Instance) { i.NoCapacity = false }) })
		w.MustApply(Count(2), Awake)

		w.MustApply(Count(2), Parked)
		w.Configure(func(o *sim.Options) { o.PowersOff = func(*sim.Instance) string { return "Client.InternalError" } })
		AtMost(t, "time to tell of a start that fell back", Timed(func() { Says(t, w.ApplyFails(Count(2), Awake), id, "Client.InternalError") }), 10*time.Second)

		w.Configure(func(o *sim.Options) { o.PowersOff = nil })
		w.MustApply()
		w.Edit(id, func(i *sim.Instance) { i.SlowToStop = true })
		Says(t, w.ApplyFails(Count(2), Parked), `"1" (`+id+") is stopping")
	})
}

func TestANewMemberOfAParkedBatchFinishesItsFirstBoot(t *testing.T) {
	Virtually(t, sim.Options{StatusChecks: 3 * time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), Parked)
		AtLeast(t, "time to the stop", w.Log().Of("StopInstances")[0].At.Sub(w.Live()[0].LaunchedAt()), 3*time.Minute)
		w.Always("DescribeInstanceStatus", Refused("UnauthorizedOperation", "No."))
		Says(t, w.ApplyFails(Count(2), Parked), "DescribeInstanceStatus", "Grant the action")
		Equal(t, "stops", len(w.Log().Of("StopInstances")), 1)
		w.SetFaults(nil)
		w.MustApply()
		w.Finish(2)
	})
}

func TestAPlanSaysThatAStopErasesLocalDisks(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		const members = `members = { a = {}, b = { instance_type = "%s" } }`
		w.MustApply(fmt.Sprintf(members, "i3.large"))
		Says(t, w.MustPlan(fmt.Sprintf(members, "i3.large"), Parked).Warnings, "erases the local disks of 1 member", `"b"`)
		Says(t, w.MustPlan(fmt.Sprintf(members, "i3.xlarge"), InPlace).Warnings, "erases the local disks of 1 member")
	})
}

func TestLongWaitsHaveALimit(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(300))
		for _, argument := range []string{"pause", "health_timeout"} {
			Says(t, w.ApplyFails(Count(300), `rolling_update { `+argument+` = "2562047h" }`), argument, "at most 8760h")
		}
		w.OnCall("TerminateInstances", 1, sim.Fault{Then: w.Interrupt})
		Says(t, w.ApplyFails(Count(300), AMI(NewAMI), "rolling_update {\nmax_surge = 1\nhealth_timeout = \"8760h\"\npause = \"8760h\"\n}"), "nterrupted")
	})
}

func TestOneNameInTwoRegionsWarnsTwice(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		summaries := map[string]bool{}
		for _, region := range []string{"us-east-1", "eu-west-1"} {
			w := w.NewWorkspace()
			w.Provider = `region = "` + region + `"`
			w.MustApply(Count(2))
			summaries[strings.Split(w.MustPlan(Count(1)).Warnings, "\n")[0]] = true
		}
		Equal(t, "distinct summaries", len(summaries), 2)
	})
}

func TestAccASensitiveSubnetCanBeReordered(t *testing.T) {
	c := NewCLI(t, sim.Options{})
	const later = `resource "terraform_data" "b" { input = "subnet-b" }`
	c.Declare(Count(2), `subnet_ids = [sensitive("subnet-a"), "subnet-b"]`)
	c.MustApply()
	before := c.IDs()
	c.Declare(Count(2), `subnet_ids = ["subnet-b", sensitive("subnet-a")]`)
	c.MustApply()
	c.WriteMain(Required + ResourceBlock(Count(2), `subnet_ids = [terraform_data.b.output, "subnet-a"]`) + later)
	c.MustApply()
	Equal(t, "members", c.IDs(), before)
	c.Finish(2)
}
