package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestMaxTerminations(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(5))
		before := w.IDs()
		for name, change := range map[string][]string{
			"a roll":                   {Count(5), AMI(NewAMI), "max_terminations = 4"},
			"a shrink":                 {Count(4), "max_terminations = 0"},
			"a trigger":                {Count(5), `replace_triggers = { 1 = "x" }`, "max_terminations = 0"},
			"an image unknown to plan": {Count(5), `ami = later("` + NewAMI + `")`, "max_terminations = 0"},
			"a size unknown to plan":   {"instance_count = later(2)", "max_terminations = 2"},
			"a guard unknown to plan":  {Count(2), "max_terminations = later(2)"},
		} {
			calls := w.CallsDuring(func() {
				Says(t, w.ApplyFails(change...), "would lose too many members", "max_terminations", "Nothing was changed")
			})
			Equal(t, "writes for "+name, len(Writes(calls)), 0)
		}
		w.MustApply(Count(6), `ami = later("`+OldAMI+`")`, "max_terminations = 0")
		Equal(t, "members replaced", ChangedKeys(before, w.IDs()), nil)

		w.Reclaim(before["0"])
		w.MustApply(Count(4), "max_terminations = 2")
		w.MustApply(Count(4), "max_terminations = 0")
		w.Finish(4)
	})
}

func TestMemberResizedByHand(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.IgnoreChanges = []string{"instance_type"}
		w.MustApply(Count(2))
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { i.Type = "m5.4xlarge" })
		Says(t, w.MustPlan().Warnings, "instance_type, 1 member: changed while stopped (EC2 shows m5.4xlarge)", "replace_outdated_members")
		w.MustApply(Count(2), "replace_outdated_members = false")
		Equal(t, "types", w.LiveBy(ByType), map[string]int{"m5.large": 1, "m5.4xlarge": 1})
	})
}

func TestWarningNamesWhatCausesAReplacement(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), `user_data = "old secret"`, "root_block_device { volume_size = 30 }")
		warnings := w.MustPlan(Count(2), AMI(NewAMI), `user_data = "new secret"`, `key_name = "ops"`, "root_block_device { volume_size = 20 }", RollsForAll).Warnings
		Says(t, warnings, "ami, 2 members: replaced", "key_name, 2 members", "root_block_device.volume_size, 2 members")
		// Any of them may be sensitive, which only Terraform can see.
		Equal(t, "values that are shown", regexp.MustCompile(`secret|ami-|ops|\b30\b`).FindString(warnings), "")

		// The failed apply puts the new arguments in state, and the old ones are still named.
		w.OnCall("RunInstances", 2, sim.Fault{Then: w.Interrupt})
		Says(t, w.ApplyFails(), "1 of 2 members are still outdated")
		Says(t, w.MustPlan().Warnings, "ami, 1 member: replaced")
	})
}

func TestAnotherRegionOrAccountStopsEverything(t *testing.T) {
	for provider, want := range map[string]string{
		`region = "eu-west-1"`:                            "lives in us-east-1, but the provider's region is eu-west-1",
		`assume_role { role_arn = "` + DeployRole + `" }`: "lives in account " + sim.Account + ", but the credentials are for account 222222222222",
	} {
		t.Run(provider, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(2))
				update, destroy := w.MustPlan(Count(3)), w.PlanDestroy(t.Context())
				Equal(t, "STS calls while members are found", len(w.Log().Of("GetCallerIdentity")), 0)
				w.Provider = provider
				AtMost(t, "virtual time", Timed(func() {
					Says(t, w.ApplyFails(), want)
					Says(t, w.Run(w.PlanDestroy).Errors, want)
					Says(t, w.Apply(t.Context(), update).Errors, want)
					Says(t, w.Apply(t.Context(), destroy).Errors, want)
				}), 5*time.Second)
				w.Provider = ""
				w.Declare([]string{Count(2)})
				w.Finish(2)
			})
		})
	}
}

func TestAnEmptyBatchKnowsItsAccount(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(0))
		w.Provider = `assume_role { role_arn = "` + DeployRole + `" }`
		Says(t, w.ApplyFails(Count(2)), "lives in account "+sim.Account)
		Equal(t, "ever launched", len(w.Instances()), 0)
	})
}

func TestRollLooksBeforeItTerminates(t *testing.T) {
	BothWays(t, "DryRunSkipsImage", func(t *testing.T, on bool) {
		Virtually(t, sim.Options{DryRunSkipsImage: on}, func(t *testing.T, w *Workspace) {
			w.MustApply(Count(6), Rolling(0, 3))
			before := w.IDs()
			w.Hide(NewAMI, time.Hour)
			w.Hide("nobody", time.Hour)
			w.Withdraw("", "x9.large")
			for change, want := range map[string]string{
				AMI(NewAMI): "Correct ami", `iam_instance_profile = "nobody"`: "iam_instance_profile", `instance_type = "x9.large"`: "Unsupported",
			} {
				Says(t, w.ApplyFails(Count(6), Rolling(0, 3), RollsForAll, change), "the roll was not begun", want)
				Equal(t, "members", w.LiveIDs(), SortedValues(before))
			}
			w.MustApply(Count(6), Rolling(0, 3))
			w.Finish(6)
		})
	})
}

func TestOtherPeoplesTags(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a", Stopped: true, Tags: map[string]string{"CostCenter": "42"}})
		adopt := `adopt_instance_ids = { 0 = "` + id + `" }`
		Says(t, w.MustPlan(Count(2), adopt).Warnings, `will be removed: "CostCenter"`, "remove_other_tags")
		w.MustApply(Count(2), adopt, `tags = { env = "test" }`, `volume_tags = { env = "test" }`, "remove_other_tags = false")
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { i.Tags["backup"], i.Volumes[0].Tags["snapshot"] = "daily", "daily" })
		w.Settled(2)

		w.MustApply(Count(2), `volume_tags = { env = "test" }`, "remove_other_tags = false")
		Equal(t, "tags", w.LiveBy(func(i *sim.Instance) string { return i.Tags["env"] + i.Tags["CostCenter"] + i.Tags["backup"] }), map[string]int{"42": 1, "daily": 1})
		Says(t, w.MustApply(Count(2), `volume_tags = { env = "test" }`), `will be removed: "CostCenter", "backup", "snapshot"`)
		Equal(t, "tags", w.LiveBy(ByTag("backup")), map[string]int{"": 2})
	})
}

func TestAVolumeAttachedLaterIsNotOurs(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), `volume_tags = { env = "test" }`)
		time.Sleep(time.Minute)
		w.Attach(w.IDs()["0"], "/dev/sdf")
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.Volumes[1].DeleteOnTermination = true })
		w.MustApply(Count(1), `volume_tags = { env = "prod" }`)
		Equal(t, "its tags", w.Live()[0].Volumes[1].Tags, nil)
	})
}

func onPort(port int) string { return fmt.Sprintf("target_ports = { %q = %d }", Group, port) }

func TestTargetPorts(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
		w.PutTarget(Group, id, 8080)
		adopt := `adopt_instance_ids = { 0 = "` + id + `" }`
		Says(t, w.MustPlan(Count(2), InGroup, adopt).Warnings, "registered on port 8080", onPort(8080))
		Equal(t, "a warning about ports", strings.Contains(w.MustApply(Count(2), InGroup, adopt, onPort(8080)), "on port"), false)
		w.MustApply(Count(2), InGroup, AMI(NewAMI), onPort(8080))
		Equal(t, "ports after a roll", w.Ports(Group), map[int]int{8080: 2})

		w.PutTarget(Group, w.IDs()["0"], 7000)
		seen := watch(w.Account)
		for port, argument := range map[int]string{9090: onPort(9090), 80: ""} {
			w.MustApply(Count(2), InGroup, AMI(NewAMI), argument)
			Equal(t, "ports after a move, with someone else's", w.Ports(Group), map[int]int{port: 2, 7000: 1})
			w.Settled(2)
		}
		AtLeast(t, "fewest healthy", seen.leastHealthy, 3)
	})
}

func TestSomeoneElsesPortOutlivesStopsAndADroppedGroup(t *testing.T) {
	Virtually(t, slowFleet(), func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), InGroup, onPort(8080))
		w.PutTarget(Group, w.IDs()["0"], 7000)
		for _, change := range []string{Bigger, Parked, Awake} {
			Equal(t, "a warning about ports", strings.Contains(w.MustApply(Count(2), InGroup, onPort(8080), InPlace, change), "on port"), false)
		}
		Equal(t, "ports after a resize and a night", w.Ports(Group), map[int]int{8080: 2, 7000: 1})
		w.MustApply(Count(2))
		w.Settled(2)
		Equal(t, "ports of the dropped group", w.Ports(Group), map[int]int{7000: 1})
	})
}

func TestPlanWarnsOfAPortThatAStopWouldLose(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), InGroup)
		Equal(t, "a warning about the group's own port", strings.Contains(w.MustPlan(Count(2), InGroup, Parked).Warnings, "on port"), false)
		w.PutTarget(Group, w.IDs()["0"], 7000)
		for _, change := range []string{Parked, Bigger} {
			Says(t, w.MustPlan(Count(2), InGroup, InPlace, change).Warnings, "members to stop are registered on port 7000", onPort(7000))
		}
	})
}

func TestATinyReadTimeoutCanBeCorrected(t *testing.T) {
	Virtually(t, sim.Options{}, func(_ *testing.T, w *Workspace) {
		w.MustApply(Count(1), `timeouts { read = "1ms" }`)
		w.MustApply(Count(1), `timeouts { read = "10m" }`)
		w.Finish(1)
	})
}

func TestAdviceForAProtectedMemberOfAnUnfinishedBatchWorks(t *testing.T) {
	Virtually(t, sim.Options{VCPUQuota: 8}, func(t *testing.T, w *Workspace) {
		w.ApplyFails(Count(6))
		w.Edit(w.IDs()["0"], func(i *sim.Instance) { i.Protected, i.StopProtected = true, true })
		Says(t, w.Run(w.PlanDestroy).Errors, "--no-disable-api-termination", "terraform untaint")
		w.SetTainted(false)
		w.ApplyFails(Count(6), "force_destroy = true")
		w.MustDestroy()
		Equal(t, "instances after destroy", len(w.Live()), 0)
	})
}

func TestSubnetsReorderedWhileOneIsUnknown(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3), ThreeSubnets)
		before := w.IDs()
		w.MustApply(Count(3), `subnet_ids = ["subnet-c", later("subnet-b"), "subnet-a"]`)
		w.MustApply(Count(3), ThreeSubnets, `tags = { env = "test" }`)
		Equal(t, "members", w.IDs(), before)
	})
}

func TestTriggerOfADroppedKeyIsAWarning(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2), `replace_triggers = { 1 = "x" }`)
		Says(t, w.MustApply(Count(1), `replace_triggers = { 1 = "x" }`), `no member with the key "1"`)
		w.HoldsExactly(1, w.IDs())
	})
}

func TestAdviceFitsTheCase(t *testing.T) {
	Virtually(t, sim.Options{VCPUQuota: 8}, func(t *testing.T, w *Workspace) {
		short := w.ApplyFails(Count(8), "min_instance_count = 6")
		Says(t, short, "min_instance_count is 6")
		Equal(t, "advice on rolls for a create", strings.Contains(short, "max_surge"), false)
		w.MustApply(Count(4))
		roll := w.ApplyFails(Count(4), AMI(NewAMI))
		Says(t, roll, "4 of 4 members are still outdated", "max_surge = 0")
		Equal(t, "advice on sizes for a roll", strings.Contains(roll, "min_instance_count"), false)
	})
}
