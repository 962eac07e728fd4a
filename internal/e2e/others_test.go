package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestRestoredStateDoublesNothing(t *testing.T) {
	for name, killed := range map[string]bool{"after -replace": false, "after a killed -replace": true} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.apply(count(3))
				backup := w.StateFile
				if w.Replace = true; killed {
					w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
				}
				w.try()
				w.Replace, w.StateFile = false, backup
				newer := w.Live()[0].Tags[tagID]

				outcome := w.try()
				says(t, outcome.Errors, "Another batch of this name exists", newer)
				says(t, outcome.Warnings, newer, "terraform state rm ADDRESS terraform import ADDRESS 'web'")
				equal(t, "live instances", len(w.Live()), 3)
				says(t, w.PlanDestroy(t.Context()).Warnings, newer)

				w.State = nil
				equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
				w.apply()
				equal(t, "ever launched", len(w.Instances()), 6)
				w.finish(3)
			})
		})
	}
}

func TestDestroyNamesWhatAKilledResumeTookOver(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.unfinished()
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails()
		outcome := w.run(w.PlanDestroy)
		equal(t, "errors", outcome.Errors, "")
		says(t, outcome.Warnings, append(w.liveIDs(), "has 6 instances", "terraform import ADDRESS 'web'")...)
	})
}

func TestBatchIDEditedByHand(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		edit := func(id string) { w.Edit(w.Live()[0].ID, func(i *sim.Instance) { i.Tags[tagID] = id }) }
		edit("ffff")
		says(t, w.apply(), "1 to retag")
		w.settled(3)

		const lookalike = "0fffffffffff-0123456789abcdef"
		edit(lookalike)
		outcome := w.try()
		says(t, outcome.Errors, lookalike)
		says(t, outcome.Warnings, "terraform import ADDRESS '"+lookalike+"'")
		equal(t, "ever launched", len(w.Instances()), 3)

		other := w.workspace()
		says(t, other.Import(t.Context(), "web").Errors, lookalike, "by its ID")
		equal(t, "errors of import by ID", other.Import(t.Context(), lookalike).Errors, "")
		equal(t, "members imported", sortedValues(other.ids()), []string{w.Live()[0].ID})
	})
}

func TestCreateKilledAsItFinishes(t *testing.T) {
	killAtTheEnd := func(w *workspace) string {
		w.onCall("DeleteTags", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(3))
		return w.Live()[0].Tags[tagID]
	}
	t.Run("and omitted by every listing of the next", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			first := killAtTheEnd(w)
			retag := func(name string) {
				for _, i := range w.Instances()[:3] {
					w.Edit(i.ID, func(i *sim.Instance) { i.Tags["throttlesafe:batch"] = name })
				}
			}
			retag("unlisted")
			w.apply()
			retag("web")
			says(t, w.plan().Warnings, first, "has 3 instances")
			says(t, w.apply(count(4)), first)
			says(t, w.run(w.PlanDestroy).Warnings, first)
		})
	})
	t.Run("and still listed as pending", func(t *testing.T) {
		virtually(t, sim.Options{ListLag: time.Minute}, func(t *testing.T, w *workspace) {
			first := killAtTheEnd(w)
			says(t, w.applyFails(), "terraform import ADDRESS 'web'")
			equal(t, "batch IDs, once the takeover is undone", w.liveBy(byTag(tagID)), map[string]int{first: 3})
		})
	})
}

func TestLiveRivalIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		options sim.Options
		size    int
		problem string
	}{
		"while it boots":    {sim.Options{Boot: time.Minute}, 10, "Another batch of this name exists"},
		"while it launches": {sim.Options{}, 1100, "Another apply of the same name is at work"},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, c.options, func(t *testing.T, w *workspace) {
				var first sync.WaitGroup
				var outcome tfcore.Outcome
				first.Go(func() { outcome = w.try(count(c.size)) })
				time.Sleep(5 * time.Second)
				second := w.workspace()
				says(t, second.applyFails(count(4)), c.problem)
				first.Wait()
				equal(t, "errors of the first", outcome.Errors, "")
				equal(t, "the second has state", second.State != nil, false)
				equal(t, "ever launched", len(w.Instances()), c.size)
				w.finish(c.size)
			})
		})
	}
}

func TestTwoBatchesAdoptOneInstance(t *testing.T) {
	for _, lag := range []time.Duration{0, 10 * time.Second} {
		t.Run(fmt.Sprint("listings lag by ", lag), func(t *testing.T) {
			virtually(t, sim.Options{ListLag: lag}, func(t *testing.T, w *workspace) {
				id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
				var all sync.WaitGroup
				var succeeded atomic.Int32
				for n, name := range []string{"web", "api"} {
					all.Go(func() {
						time.Sleep(time.Duration(n) * (lag/2 + time.Millisecond))
						if w.workspace().try(count(1), `name = "`+name+`"`, `adopt_instance_ids = { 0 = "`+id+`" }`).Errors == "" {
							succeeded.Add(1)
						}
					})
				}
				all.Wait()
				// Each may see the other's claim after its own, and give way.
				if atMost(t, "applies that succeeded", succeeded.Load(), 1); lag == 0 {
					atLeast(t, "applies that succeeded", succeeded.Load(), 1)
				}
			})
		})
	}
}

func TestMemberLostAfterThePlanIsReported(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(3))
		plan := w.plan(count(4))
		w.Reclaim(w.ids()["1"])
		says(t, w.Apply(t.Context(), plan).Warnings, "is short: 3 of 4", "after the plan was made")
		w.apply()
		w.finish(4)
	})
}

// Terraform plans again during the apply, when the lost member's volume can no longer be read.
func TestMemberLostAfterThePlanDoesNotHoldUpANewSetting(t *testing.T) {
	virtually(t, sim.Options{Forgets: time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		plan := w.plan(count(2), rootOf(20))
		w.Reclaim(w.ids()["1"])
		time.Sleep(caughtUp)
		says(t, w.Apply(t.Context(), plan).Warnings, "is short: 1 of 2")
		equal(t, "size of the other's root", w.Instance(w.ids()["0"]).Volumes[0].SizeGiB, 20)
		w.apply()
		w.finish(2)
	})
}
