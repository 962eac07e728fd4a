package e2e

import (
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestNewInstancesAreNotVisibleYet(t *testing.T) {
	slow := sim.Options{IDLag: 45 * time.Second, Flicker: 45 * time.Second, EmptyPages: true}
	t.Run("plan follows at once", func(t *testing.T) {
		virtually(t, slow, func(t *testing.T, w *workspace) {
			w.apply(namedMembers(50))
			equal(t, "ever launched", len(w.Instances()), 50)
			equal(t, "distinct names", len(w.liveBy(byTag("Name"))), 50)
			w.finish(50)
		})
	})
	t.Run("destroy follows Ctrl-C at once", func(t *testing.T) {
		virtually(t, slow, func(t *testing.T, w *workspace) {
			time.AfterFunc(time.Second, w.interrupt)
			w.applyFails(count(50))
			w.destroy()
			equal(t, "states", w.Count(), map[string]int{"terminated": 50})
		})
	})
}

func TestLaggingListing(t *testing.T) {
	virtually(t, sim.Options{ListLag: time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(50))
		w.settled(50)
		w.apply(count(60))
		equal(t, "ever launched", len(w.Instances()), 60)
		w.finish(60)
	})
}

func TestNewReferencesAreNotVisibleYet(t *testing.T) {
	for argument, c := range map[string]struct{ line, value string }{
		"iam_instance_profile":   {`iam_instance_profile = "web"`, "web"},
		"vpc_security_group_ids": {`vpc_security_group_ids = ["sg-1"]`, "sg-1"},
		"subnet_id":              {`subnet_id = "subnet-a"`, "subnet-a"},
	} {
		t.Run(argument+" appears", func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.Hide(c.value, 40*time.Second)
				atMost(t, "virtual time", timed(func() { w.apply(count(500), c.line) }), 70*time.Second)
				w.finish(500)
			})
		})
		t.Run(argument+" is misspelt", func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.Hide(c.value, time.Hour)
				took := timed(func() { says(t, w.applyFails(count(500), c.line), argument, "saved no state") })
				equal(t, "whole minutes", took.Truncate(time.Minute), 2*time.Minute)
			})
		})
	}
}
