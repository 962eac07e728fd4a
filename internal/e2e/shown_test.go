package e2e

import (
	"testing"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// These tests hold an apply to what its plan showed.

func TestATagThatCameAfterThePlanStays(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1))
		id := w.ids()["0"]
		tag := func(key string) {
			w.Edit(id, func(i *sim.Instance) {
				i.Tags[key] = "x"
				i.Volumes[0].Tags = fleet.Tags(i.Volumes[0].Tags).With(fleet.Tags{"disk-" + key: "x"})
			})
		}
		tag("early")
		plan := w.plan(count(1), `volume_tags = { a = "b" }`)
		says(t, plan.Warnings, `will be removed: "disk-early", "early"`)
		tag("late")
		w.applySaved(plan)
		equal(t, "tags", userTags(w.Instance(id).Tags), map[string]string{"late": "x"})
		equal(t, "volume tags", w.Instance(id).Volumes[0].Tags, map[string]string{"a": "b", "disk-late": "x"})
		says(t, w.apply(), `will be removed: "disk-late", "late"`)
		w.finish(1)
	})
}

func TestAMemberThatWasStartedAfterThePlanIsNotStopped(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(1))
		id := w.ids()["0"]
		w.Edit(id, func(i *sim.Instance) { i.Stopped = true })
		plan := w.plan(count(1), bigger)
		w.Edit(id, func(i *sim.Instance) { i.Stopped = false })
		w.keepsRunning(func() { w.applySaved(plan) })
		w.apply()
		equal(t, "type", w.Instance(id).Type, "m5.4xlarge")
		w.finish(1)
	})
}
