package e2e

import (
	"fmt"
	"testing"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestDistinctNamesShareLaunchCalls(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(NamedMembers(500), ThreeSubnets)
		AtMost(t, "launch calls", len(w.Log().Of("RunInstances")), 10)
		Equal(t, "throttles", w.Log().Throttles(), 0)
		for key, id := range w.IDs() {
			Equal(t, "Name", w.Instance(id).Tags["Name"], key)
		}
		w.Finish(500)
	})
}

func TestMemberOverrides(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		members := func(userData string) string {
			return `members = {
				plain = {}
				"東京" = { subnet_id = "subnet-z", tags = { env = "own" } }
				big   = { instance_type = "m5.metal" }
				data  = { user_data = "` + userData + `" }
			}`
		}
		shared := []string{`subnet_id = "subnet-a"`, `user_data = "shared"`, `tags = { env = "shared" }`}
		w.MustApply(append(shared, members("own"))...)
		got := map[string]string{}
		for key, id := range w.IDs() {
			i := w.Instance(id)
			got[key] = fmt.Sprintln(i.Subnet, i.Type, string(i.UserData), i.Tags["env"])
		}
		Equal(t, "members", got, map[string]string{
			"plain": "subnet-a m5.large shared shared\n", "東京": "subnet-z m5.large shared own\n",
			"big": "subnet-a m5.metal shared shared\n", "data": "subnet-a m5.large own shared\n",
		})
		w.Settled(4)

		before := w.IDs()
		w.MustApply(append(shared, members("changed"))...)
		Equal(t, "members", w.IDs(), before)
		Equal(t, "stops", len(w.Log().Of("StopInstances")), 1)
		Equal(t, "user data", string(w.Instance(before["data"]).UserData), "changed")
		w.Finish(4)
	})
}

func TestReplaceTriggers(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(4), `replace_triggers = { 0 = "from the start" }`)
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
			before := w.IDs()
			w.MustApply(Count(4), "replace_triggers = "+step.triggers)
			Equal(t, "rebuilt by "+step.triggers, ChangedKeys(before, w.IDs()), step.rebuilt)
		}
		w.Finish(4)
	})
}

func TestNewNameReplacesTheBatch(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		plan := w.MustPlan(Count(3), `name = "other"`)
		Equal(t, "action", plan.Action, tfcore.Replace)
		Says(t, plan.Warnings, "will terminate 3 instances")
		w.ApplySaved(plan)
		Equal(t, "ever launched", len(w.Instances()), 6)
		w.Finish(3)
	})
}

func TestValuesUnknownAtPlanTime(t *testing.T) {
	known := []string{Count(6), AMI(OldAMI), ThreeSubnets, `tags = { a = "1" }`, InGroup}
	for n, unknown := range []string{
		"instance_count = later(6)",
		`ami = later("` + OldAMI + `")`,
		`subnet_ids = ["subnet-a", later("subnet-b"), "subnet-c"]`,
		`tags = later({ a = "1" })`,
		`target_group_arns = [later("` + Group + `")]`,
	} {
		t.Run(unknown, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				lines := append([]string(nil), known...)
				lines[n] = unknown
				w.MustApply(lines...)
				Equal(t, "writes when it turns out unchanged", len(Writes(w.CallsDuring(func() { w.MustApply() }))), 0)
				w.Declare(known)
				w.Finish(6)
			})
		})
	}
}

func TestSlowLargeBatchKeepsStateAndPlanSmall(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(5000), ThreeSubnets)
		Equal(t, "calls of a plan", len(w.CallsDuring(func() { w.Settled(5000) })), 5)
		AtMost(t, "bytes of private state", len(w.State.Private), 300_000)
		plan := w.MustPlan(Count(5000), ThreeSubnets, `replace_triggers = { 77 = "x" }`)
		for _, output := range []string{"instance_ids", "private_ips"} {
			Equal(t, "changes in "+output, ChangedKeys(w.State.Strings(output), plan.Planned.Strings(output)), []string{"77"})
		}
	})
}
