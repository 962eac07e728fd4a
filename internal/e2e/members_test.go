package e2e

import (
	"fmt"
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestDistinctNamesShareLaunchCalls(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(namedMembers(500), threeSubnets)
		atMost(t, "launch calls", len(w.Log().Of("RunInstances")), 10)
		equal(t, "throttles", w.Log().Throttles(), 0)
		for key, id := range w.ids() {
			equal(t, "Name", w.Instance(id).Tags["Name"], key)
		}
		w.finish(500)
	})
}

func TestMemberOverrides(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		members := func(userData string) string {
			return `members = {
				plain = {}
				"東京" = { subnet_id = "subnet-z", tags = { env = "own" } }
				big   = { instance_type = "m5.metal" }
				data  = { user_data = "` + userData + `" }
			}`
		}
		shared := []string{`subnet_id = "subnet-a"`, `user_data = "shared"`, `tags = { env = "shared" }`}
		w.apply(append(shared, members("own"))...)
		got := map[string]string{}
		for key, id := range w.ids() {
			i := w.Instance(id)
			got[key] = fmt.Sprintln(i.Subnet, i.Type, string(i.UserData), i.Tags["env"])
		}
		equal(t, "members", got, map[string]string{
			"plain": "subnet-a m5.large shared shared\n", "東京": "subnet-z m5.large shared own\n",
			"big": "subnet-a m5.metal shared shared\n", "data": "subnet-a m5.large own shared\n",
		})
		w.settled(4)

		before := w.ids()
		w.apply(append(shared, members("changed"))...)
		equal(t, "members", w.ids(), before)
		equal(t, "stops", len(w.Log().Of("StopInstances")), 1)
		equal(t, "user data", string(w.Instance(before["data"]).UserData), "changed")
		w.finish(4)
	})
}

func TestReplaceTriggers(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(4), `replace_triggers = { 0 = "from the start" }`)
		for _, step := range []struct {
			triggers string
			rebuilt  []string
		}{
			{`{ 0 = "from the start", 1 = "added" }`, []string{"1"}},
			{`{ 0 = "changed", 1 = "added" }`, []string{"0"}},
			{`{ 0 = "changed" }`, nil},
			{`{ 0 = later("changed") }`, nil},
			{`{ 0 = "changed", 1 = "added" }`, []string{"1"}},
		} {
			before := w.ids()
			w.apply(count(4), "replace_triggers = "+step.triggers)
			equal(t, "rebuilt by "+step.triggers, changedKeys(before, w.ids()), step.rebuilt)
		}
		w.finish(4)
	})
}

func TestNewNameReplacesTheBatch(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		plan := w.plan(count(3), `name = "other"`)
		equal(t, "action", plan.Action, tfcore.Replace)
		says(t, plan.Warnings, "will terminate 3 instances")
		w.applySaved(plan)
		equal(t, "ever launched", len(w.Instances()), 6)
		w.finish(3)
	})
}

func TestValuesUnknownAtPlanTime(t *testing.T) {
	known := []string{count(6), ami(oldAMI), threeSubnets, `tags = { a = "1" }`, inGroup}
	for n, unknown := range []string{
		"instance_count = later(6)",
		`ami = later("` + oldAMI + `")`,
		`subnet_ids = ["subnet-a", later("subnet-b"), "subnet-c"]`,
		`tags = later({ a = "1" })`,
		`target_group_arns = [later("` + group + `")]`,
	} {
		t.Run(unknown, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				lines := append([]string(nil), known...)
				lines[n] = unknown
				w.apply(lines...)
				equal(t, "writes when it turns out unchanged", len(writes(w.calls(func() { w.apply() }))), 0)
				w.configure(known)
				w.finish(6)
			})
		})
	}
}

func TestSlowLargeBatchKeepsStateAndPlanSmall(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(5000), threeSubnets)
		equal(t, "calls of a plan", len(w.calls(func() { w.settled(5000) })), 5)
		atMost(t, "bytes of private state", len(w.State.Private), 300_000)
		plan := w.plan(count(5000), threeSubnets, `replace_triggers = { 77 = "x" }`)
		for _, output := range []string{"instance_ids", "private_ips"} {
			equal(t, "changes in "+output, changedKeys(w.State.Strings(output), plan.Planned.Strings(output)), []string{"77"})
		}
	})
}
