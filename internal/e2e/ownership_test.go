package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestCopiesAreNeverTouched(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(3))
		ofPending := w.CopyOf(w.Live()[0])
		w.MustApply()
		ofMember := w.CopyOf(w.Live()[0])
		w.MustApply(Count(5), `tags = { team = "x" }`)
		w.Finish(5, ofPending, ofMember)
		Equal(t, "writes to the copies", w.Instance(ofPending).Writes+w.Instance(ofMember).Writes, 0)
	})
}

func TestNameInUseIsRefused(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		other := w.NewWorkspace()
		calls := w.CallsDuring(func() { Says(t, other.ApplyFails(Count(3)), "terraform import ADDRESS 'web'") })
		Equal(t, "writes", len(Writes(calls)), 0)
		Equal(t, "state saved", other.State != nil, false)
		w.Finish(3)
	})
}

func TestNamesAreText(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1), `name = "web-1"`)
		for _, name := range []string{`web*`, `web-?`, `web\\*`, `本番 <ウェブ>`} {
			other := w.NewWorkspace()
			other.MustApply(Count(2), `name = "`+name+`"`)
			other.State = nil
			Equal(t, "errors of import", other.Import(t.Context(), other.Live()[1].Tags["throttlesafe:batch"]).Errors, "")
			other.MustApply()
			other.Finish(2, w.IDs()["0"])
		}
	})
}

func TestMemberStrippedOfItsTagsIsStillAMember(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		time.Sleep(time.Hour)
		w.Edit(w.IDs()["1"], func(i *sim.Instance) { clear(i.Tags) })
		Says(t, w.MustApply(), "1 to retag")
		Equal(t, "batch tags", w.LiveBy(ByTag("throttlesafe:batch")), map[string]int{"web": 3})
		Equal(t, "ever launched", len(w.Instances()), 3)
		w.Finish(3)
	})
}

func TestProtectedMemberSurvivesDestroy(t *testing.T) {
	Virtually(t, sim.Options{Shutdown: 30 * time.Second}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(30), ThreeSubnets)
		protected := w.IDs()["7"]
		w.Edit(protected, func(i *sim.Instance) { i.Protected = true })
		Says(t, w.Run(w.PlanDestroy).Errors, protected, `"7"`, "force_destroy", "1 instance left")
		Equal(t, "live instances", w.LiveIDs(), []string{protected})
		Equal(t, "state", w.IDs(), map[string]string{"7": protected})
		Equal(t, "calls that lift protection", len(w.Log().Of("ModifyInstanceAttribute")), 0)
		AtMost(t, "terminate calls", len(w.Log().Of("TerminateInstances")), 5)

		w.MustApply(Count(0), "force_destroy = true")
		w.Finish(0)
	})
}

func TestDestroyWithStaleIDs(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(30))
		time.Sleep(time.Hour)
		plan := w.PlanDestroy(t.Context())
		w.Purge(w.IDs()["3"])
		w.OnCall("DescribeInstances", 2, sim.Fault{Then: func() { w.Purge(w.LiveIDs()[0]) }})
		w.ApplySaved(plan)
		Equal(t, "live instances", len(w.Live()), 0)
	})
}

func TestImport(t *testing.T) {
	for name, size := range map[string]string{"counted": Count(12), "named": NamedMembers(12)} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(size, ThreeSubnets, InGroup, `user_data = "hello"`, `volume_tags = { disk = "x" }`)
				before := w.IDs()
				w.State = nil
				Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
				plan := w.MustPlan()
				Equal(t, "action", plan.Action, tfcore.Update)
				Equal(t, "warnings", plan.Warnings == "", name == "named")
				Equal(t, "it says that keys are dealt out", strings.Contains(plan.Warnings, "12 imported members may not get"), name == "counted")
				Equal(t, "writes", len(Writes(w.CallsDuring(func() { w.ApplySaved(plan) }))), 0)
				Equal(t, "members", w.IDs(), before)
				w.Finish(12)
			})
		})
	}
	t.Run("unfinished", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
			w.ApplyFails(NamedMembers(12), ThreeSubnets)
			Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
			w.MustApply()
			Equal(t, "ever launched", len(w.Instances()), 12)
			Equal(t, "pending tags", w.LiveBy(ByTag("throttlesafe:pending")), map[string]int{"": 12})
			w.Finish(12)
		})
	})
	t.Run("no such batch", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			Says(t, w.Import(t.Context(), "i-0123").Errors, "The import ID is the batch's name")
		})
	})
}

func TestAdoption(t *testing.T) {
	adopt := func(id string) string { return `adopt_instance_ids = { 1 = "` + id + `" }` }
	t.Run("once", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-b"})
			Says(t, w.MustApply(Count(3), ThreeSubnets, adopt(id)), "will adopt 1 instance")
			Equal(t, "member 1", w.IDs()["1"], id)
			Equal(t, "ever launched", len(w.Instances()), 3)
			w.Settled(3)

			twin := w.CopyOf(w.Instance(id))
			w.Reclaim(id)
			w.MustApply()
			Equal(t, "the copy became a member", slices.Contains(SortedValues(w.IDs()), twin), false)
			w.Finish(3, twin)
		})
	})
	t.Run("not looked up", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			refuseLookupsByID(w.Account)
			Says(t, w.MustPlan(Count(3), adopt("i-00000000000000000")).Warnings, "may adopt 1 instance", "could not be checked")
		})
	})
	t.Run("refused", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			other := w.NewWorkspace()
			other.MustApply(Count(1), ThreeSubnets, `name = "other"`)
			gone := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
			w.Reclaim(gone)
			for problem, id := range map[string]string{
				"runs " + NewAMI:               w.Put(sim.Instance{AMI: NewAMI, Type: "m5.large", Subnet: "subnet-a"}),
				"has the type t3.nano":         w.Put(sim.Instance{AMI: OldAMI, Type: "t3.nano", Subnet: "subnet-a"}),
				"is in subnet-z":               w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-z"}),
				"is terminated":                gone,
				`belongs to the batch "other"`: other.IDs()["0"],
				"does not exist":               "i-00000000000000000",
			} {
				w := w.NewWorkspace()
				calls := w.CallsDuring(func() { Says(t, w.ApplyFails(Count(3), ThreeSubnets, adopt(id)), `adopt_instance_ids["1"]`, problem) })
				Equal(t, "writes", len(Writes(calls)), 0)
				Equal(t, "state saved", w.State != nil, false)
			}
		})
	})
}
