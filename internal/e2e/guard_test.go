package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestMaxTerminations(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(5))
		before := w.ids()
		for name, change := range map[string][]string{
			"a roll":                   {count(5), ami(newAMI), "max_terminations = 4"},
			"a shrink":                 {count(4), "max_terminations = 0"},
			"a trigger":                {count(5), `replace_triggers = { 1 = "x" }`, "max_terminations = 0"},
			"an image unknown to plan": {count(5), `ami = later("` + newAMI + `")`, "max_terminations = 0"},
			"a size unknown to plan":   {"instance_count = later(2)", "max_terminations = 2"},
			"a guard unknown to plan":  {count(2), "max_terminations = later(2)"},
		} {
			calls := w.calls(func() {
				says(t, w.applyFails(change...), "would lose too many members", "max_terminations", "Nothing was changed")
			})
			equal(t, "writes for "+name, len(writes(calls)), 0)
		}
		w.apply(count(6), `ami = later("`+oldAMI+`")`, "max_terminations = 0")
		equal(t, "members replaced", changedKeys(before, w.ids()), nil)

		w.Reclaim(before["0"])
		w.apply(count(4), "max_terminations = 2")
		w.apply(count(4), "max_terminations = 0")
		w.finish(4)
	})
}

func TestMemberResizedByHand(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.IgnoreChanges = []string{"instance_type"}
		w.apply(count(2))
		w.Edit(w.ids()["1"], func(i *sim.Instance) { i.Type = "m5.4xlarge" })
		says(t, w.plan().Warnings, "instance_type, 1 member: changed while stopped (EC2 shows m5.4xlarge)", "replace_outdated_members")
		w.apply(count(2), "replace_outdated_members = false")
		equal(t, "types", w.liveBy(byType), map[string]int{"m5.large": 1, "m5.4xlarge": 1})
	})
}

func TestWarningNamesWhatCausesAReplacement(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), `user_data = "old secret"`, "root_block_device { volume_size = 30 }")
		warnings := w.plan(count(2), ami(newAMI), `user_data = "new secret"`, `key_name = "ops"`, "root_block_device { volume_size = 20 }", rollsForAll).Warnings
		says(t, warnings, "ami, 2 members: replaced", "key_name, 2 members", "root_block_device.volume_size, 2 members")
		// Any of them may be sensitive, which only Terraform can see.
		equal(t, "values that are shown", regexp.MustCompile(`secret|ami-|ops|\b30\b`).FindString(warnings), "")

		// The failed apply puts the new arguments in state, and the old ones are still named.
		w.onCall("RunInstances", 2, sim.Fault{Then: w.interrupt})
		says(t, w.applyFails(), "1 of 2 members are still outdated")
		says(t, w.plan().Warnings, "ami, 1 member: replaced")
	})
}

func TestAnotherRegionOrAccountStopsEverything(t *testing.T) {
	for provider, want := range map[string]string{
		`region = "eu-west-1"`:                            "lives in us-east-1, but the provider's region is eu-west-1",
		`assume_role { role_arn = "` + deployRole + `" }`: "lives in account " + sim.Account + ", but the credentials are for account 222222222222",
	} {
		t.Run(provider, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(2))
				update, destroy := w.plan(count(3)), w.PlanDestroy(t.Context())
				equal(t, "STS calls while members are found", len(w.Log().Of("GetCallerIdentity")), 0)
				w.Provider = provider
				atMost(t, "virtual time", timed(func() {
					says(t, w.applyFails(), want)
					says(t, w.run(w.PlanDestroy).Errors, want)
					says(t, w.Apply(t.Context(), update).Errors, want)
					says(t, w.Apply(t.Context(), destroy).Errors, want)
				}), 5*time.Second)
				w.Provider = ""
				w.configure([]string{count(2)})
				w.finish(2)
			})
		})
	}
}

func TestAnEmptyBatchKnowsItsAccount(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(0))
		w.Provider = `assume_role { role_arn = "` + deployRole + `" }`
		says(t, w.applyFails(count(2)), "lives in account "+sim.Account)
		equal(t, "ever launched", len(w.Instances()), 0)
	})
}

func TestRollLooksBeforeItTerminates(t *testing.T) {
	bothWays(t, "DryRunSkipsImage", func(t *testing.T, on bool) {
		virtually(t, sim.Options{DryRunSkipsImage: on}, func(t *testing.T, w *workspace) {
			w.apply(count(6), rolling(0, 3))
			before := w.ids()
			w.Hide(newAMI, time.Hour)
			w.Hide("nobody", time.Hour)
			w.Withdraw("", "x9.large")
			for change, want := range map[string]string{
				ami(newAMI): "Correct ami", `iam_instance_profile = "nobody"`: "iam_instance_profile", `instance_type = "x9.large"`: "Unsupported",
			} {
				says(t, w.applyFails(count(6), rolling(0, 3), rollsForAll, change), "the roll was not begun", want)
				equal(t, "members", w.liveIDs(), sortedValues(before))
			}
			w.apply(count(6), rolling(0, 3))
			w.finish(6)
		})
	})
}

func TestOtherPeoplesTags(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a", Stopped: true, Tags: map[string]string{"CostCenter": "42"}})
		adopt := `adopt_instance_ids = { 0 = "` + id + `" }`
		says(t, w.plan(count(2), adopt).Warnings, `will be removed: "CostCenter"`, "remove_other_tags")
		w.apply(count(2), adopt, `tags = { env = "test" }`, `volume_tags = { env = "test" }`, "remove_other_tags = false")
		w.Edit(w.ids()["1"], func(i *sim.Instance) { i.Tags["backup"], i.Volumes[0].Tags["snapshot"] = "daily", "daily" })
		w.settled(2)

		w.apply(count(2), `volume_tags = { env = "test" }`, "remove_other_tags = false")
		equal(t, "tags", w.liveBy(func(i *sim.Instance) string { return i.Tags["env"] + i.Tags["CostCenter"] + i.Tags["backup"] }), map[string]int{"42": 1, "daily": 1})
		says(t, w.apply(count(2), `volume_tags = { env = "test" }`), `will be removed: "CostCenter", "backup", "snapshot"`)
		equal(t, "tags", w.liveBy(byTag("backup")), map[string]int{"": 2})
	})
}

func TestAVolumeAttachedLaterIsNotOurs(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), `volume_tags = { env = "test" }`)
		time.Sleep(time.Minute)
		w.Attach(w.ids()["0"], "/dev/sdf")
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.Volumes[1].DeleteOnTermination = true })
		w.apply(count(1), `volume_tags = { env = "prod" }`)
		equal(t, "its tags", w.Live()[0].Volumes[1].Tags, nil)
	})
}

func onPort(port int) string { return fmt.Sprintf("target_ports = { %q = %d }", group, port) }

func TestTargetPorts(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.PutTarget(group, id, 8080)
		adopt := `adopt_instance_ids = { 0 = "` + id + `" }`
		says(t, w.plan(count(2), inGroup, adopt).Warnings, "registered on port 8080", onPort(8080))
		equal(t, "a warning about ports", strings.Contains(w.apply(count(2), inGroup, adopt, onPort(8080)), "on port"), false)
		w.apply(count(2), inGroup, ami(newAMI), onPort(8080))
		equal(t, "ports after a roll", w.Ports(group), map[int]int{8080: 2})

		w.PutTarget(group, w.ids()["0"], 7000)
		seen := w.watch()
		for port, argument := range map[int]string{9090: onPort(9090), 80: ""} {
			w.apply(count(2), inGroup, ami(newAMI), argument)
			equal(t, "ports after a move, with someone else's", w.Ports(group), map[int]int{port: 2, 7000: 1})
			w.settled(2)
		}
		atLeast(t, "fewest healthy", seen.leastHealthy, 3)
	})
}

func TestSomeoneElsesPortOutlivesStopsAndADroppedGroup(t *testing.T) {
	virtually(t, slowFleet(), func(t *testing.T, w *workspace) {
		w.apply(count(2), inGroup, onPort(8080))
		w.PutTarget(group, w.ids()["0"], 7000)
		for _, change := range []string{bigger, parked, awake} {
			equal(t, "a warning about ports", strings.Contains(w.apply(count(2), inGroup, onPort(8080), inPlace, change), "on port"), false)
		}
		equal(t, "ports after a resize and a night", w.Ports(group), map[int]int{8080: 2, 7000: 1})
		w.apply(count(2))
		w.settled(2)
		equal(t, "ports of the dropped group", w.Ports(group), map[int]int{7000: 1})
	})
}

func TestPlanWarnsOfAPortThatAStopWouldLose(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), inGroup)
		equal(t, "a warning about the group's own port", strings.Contains(w.plan(count(2), inGroup, parked).Warnings, "on port"), false)
		w.PutTarget(group, w.ids()["0"], 7000)
		for _, change := range []string{parked, bigger} {
			says(t, w.plan(count(2), inGroup, inPlace, change).Warnings, "members to stop are registered on port 7000", onPort(7000))
		}
	})
}

func TestATinyReadTimeoutCanBeCorrected(t *testing.T) {
	virtually(t, sim.Options{}, func(_ *testing.T, w *workspace) {
		w.apply(count(1), `timeouts { read = "1ms" }`)
		w.apply(count(1), `timeouts { read = "10m" }`)
		w.finish(1)
	})
}

func TestAdviceForAProtectedMemberOfAnUnfinishedBatchWorks(t *testing.T) {
	virtually(t, sim.Options{VCPUQuota: 8}, func(t *testing.T, w *workspace) {
		w.applyFails(count(6))
		w.Edit(w.ids()["0"], func(i *sim.Instance) { i.Protected, i.StopProtected = true, true })
		says(t, w.run(w.PlanDestroy).Errors, "--no-disable-api-termination", "terraform untaint")
		w.SetTainted(false)
		w.applyFails(count(6), "force_destroy = true")
		w.destroy()
		equal(t, "instances after destroy", len(w.Live()), 0)
	})
}

func TestSubnetsReorderedWhileOneIsUnknown(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3), threeSubnets)
		before := w.ids()
		w.apply(count(3), `subnet_ids = ["subnet-c", later("subnet-b"), "subnet-a"]`)
		w.apply(count(3), threeSubnets, `tags = { env = "test" }`)
		equal(t, "members", w.ids(), before)
	})
}

func TestTriggerOfADroppedKeyIsAWarning(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2), `replace_triggers = { 1 = "x" }`)
		says(t, w.apply(count(1), `replace_triggers = { 1 = "x" }`), `no member with the key "1"`)
		w.holdsExactly(1, w.ids())
	})
}

func TestAdviceFitsTheCase(t *testing.T) {
	virtually(t, sim.Options{VCPUQuota: 8}, func(t *testing.T, w *workspace) {
		short := w.applyFails(count(8), "min_instance_count = 6")
		says(t, short, "min_instance_count is 6")
		equal(t, "advice on rolls for a create", strings.Contains(short, "max_surge"), false)
		w.apply(count(4))
		roll := w.applyFails(count(4), ami(newAMI))
		says(t, roll, "4 of 4 members are still outdated", "max_surge = 0")
		equal(t, "advice on sizes for a roll", strings.Contains(roll, "min_instance_count"), false)
	})
}
