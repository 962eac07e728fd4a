package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// copyOf is the console's "Launch more like this": the same in all but the client token.
func (a *account) copyOf(i *sim.Instance) string {
	return a.Put(sim.Instance{AMI: i.AMI, Type: i.Type, Subnet: i.Subnet, Tags: i.Tags, Groups: i.Groups})
}

func TestCopiesAreNeverTouched(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(3))
		ofPending := w.copyOf(w.Live()[0])
		w.apply()
		ofMember := w.copyOf(w.Live()[0])
		w.apply(count(5), `tags = { team = "x" }`)
		w.finish(5, ofPending, ofMember)
		equal(t, "writes to the copies", w.Instance(ofPending).Writes+w.Instance(ofMember).Writes, 0)
	})
}

func TestNameInUseIsRefused(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		other := w.workspace()
		calls := w.calls(func() { says(t, other.applyFails(count(3)), "terraform import ADDRESS 'web'") })
		equal(t, "writes", len(writes(calls)), 0)
		equal(t, "state saved", other.State != nil, false)
		w.finish(3)
	})
}

func TestNamesAreText(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1), `name = "web-1"`)
		for _, name := range []string{`web*`, `web-?`, `web\\*`, `本番 <ウェブ>`} {
			other := w.workspace()
			other.apply(count(2), `name = "`+name+`"`)
			other.State = nil
			equal(t, "errors of import", other.Import(t.Context(), other.Live()[1].Tags["throttlesafe:batch"]).Errors, "")
			other.apply()
			other.finish(2, w.ids()["0"])
		}
	})
}

func TestMemberStrippedOfItsTagsIsStillAMember(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		time.Sleep(time.Hour)
		w.Edit(w.ids()["1"], func(i *sim.Instance) { clear(i.Tags) })
		says(t, w.apply(), "1 to retag")
		equal(t, "batch tags", w.liveBy(byTag("throttlesafe:batch")), map[string]int{"web": 3})
		equal(t, "ever launched", len(w.Instances()), 3)
		w.finish(3)
	})
}

func TestProtectedMemberSurvivesDestroy(t *testing.T) {
	virtually(t, sim.Options{Shutdown: 30 * time.Second}, func(t *testing.T, w *workspace) {
		w.apply(count(30), threeSubnets)
		protected := w.ids()["7"]
		w.Edit(protected, func(i *sim.Instance) { i.Protected = true })
		says(t, w.run(w.PlanDestroy).Errors, protected, `"7"`, "force_destroy", "1 instance left")
		equal(t, "live instances", w.liveIDs(), []string{protected})
		equal(t, "state", w.ids(), map[string]string{"7": protected})
		equal(t, "calls that lift protection", len(w.Log().Of("ModifyInstanceAttribute")), 0)
		atMost(t, "terminate calls", len(w.Log().Of("TerminateInstances")), 5)

		w.apply(count(0), "force_destroy = true")
		w.finish(0)
	})
}

func TestDestroyWithStaleIDs(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(30))
		time.Sleep(time.Hour)
		plan := w.PlanDestroy(t.Context())
		w.Purge(w.ids()["3"])
		w.onCall("DescribeInstances", 2, sim.Fault{Then: func() { w.Purge(w.liveIDs()[0]) }})
		w.applySaved(plan)
		equal(t, "live instances", len(w.Live()), 0)
	})
}

func TestImport(t *testing.T) {
	for name, size := range map[string]string{"counted": count(12), "named": namedMembers(12)} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(size, threeSubnets, inGroup, `user_data = "hello"`, `volume_tags = { disk = "x" }`)
				before := w.ids()
				w.State = nil
				equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
				plan := w.plan()
				equal(t, "action", plan.Action, tfcore.Update)
				equal(t, "warnings", plan.Warnings == "", name == "named")
				equal(t, "it says that keys are dealt out", strings.Contains(plan.Warnings, "12 imported members may not get"), name == "counted")
				equal(t, "writes", len(writes(w.calls(func() { w.applySaved(plan) }))), 0)
				equal(t, "members", w.ids(), before)
				w.finish(12)
			})
		})
	}
	t.Run("unfinished", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
			w.applyFails(namedMembers(12), threeSubnets)
			equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
			w.apply()
			equal(t, "ever launched", len(w.Instances()), 12)
			equal(t, "pending tags", w.liveBy(byTag("throttlesafe:pending")), map[string]int{"": 12})
			w.finish(12)
		})
	})
	t.Run("no such batch", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			says(t, w.Import(t.Context(), "i-0123").Errors, "The import ID is the batch's name")
		})
	})
}

func TestAdoption(t *testing.T) {
	adopt := func(id string) string { return `adopt_instance_ids = { 1 = "` + id + `" }` }
	t.Run("once", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-b"})
			says(t, w.apply(count(3), threeSubnets, adopt(id)), "will adopt 1 instance")
			equal(t, "member 1", w.ids()["1"], id)
			equal(t, "ever launched", len(w.Instances()), 3)
			w.settled(3)

			twin := w.copyOf(w.Instance(id))
			w.Reclaim(id)
			w.apply()
			equal(t, "the copy became a member", slices.Contains(sortedValues(w.ids()), twin), false)
			w.finish(3, twin)
		})
	})
	t.Run("not looked up", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.refuseLookupsByID()
			says(t, w.plan(count(3), adopt("i-00000000000000000")).Warnings, "may adopt 1 instance", "could not be checked")
		})
	})
	t.Run("refused", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			other := w.workspace()
			other.apply(count(1), threeSubnets, `name = "other"`)
			gone := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
			w.Reclaim(gone)
			for problem, id := range map[string]string{
				"runs " + newAMI:               w.Put(sim.Instance{AMI: newAMI, Type: "m5.large", Subnet: "subnet-a"}),
				"has the type t3.nano":         w.Put(sim.Instance{AMI: oldAMI, Type: "t3.nano", Subnet: "subnet-a"}),
				"is in subnet-z":               w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-z"}),
				"is terminated":                gone,
				`belongs to the batch "other"`: other.ids()["0"],
				"does not exist":               "i-00000000000000000",
			} {
				w := w.workspace()
				calls := w.calls(func() { says(t, w.applyFails(count(3), threeSubnets, adopt(id)), `adopt_instance_ids["1"]`, problem) })
				equal(t, "writes", len(writes(calls)), 0)
				equal(t, "state saved", w.State != nil, false)
			}
		})
	})
}
