package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestRestoredStateDoublesNothing(t *testing.T) {
	for name, killed := range map[string]bool{"after -replace": false, "after a killed -replace": true} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(3))
				backup := w.StateFile
				if w.Replace = true; killed {
					w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
				}
				w.TryApply()
				w.Replace, w.StateFile = false, backup
				newer := w.Live()[0].Tags[TagID]

				outcome := w.TryApply()
				Says(t, outcome.Errors, "Another batch of this name exists", newer)
				Says(t, outcome.Warnings, newer, "terraform state rm ADDRESS terraform import ADDRESS 'web'")
				Equal(t, "live instances", len(w.Live()), 3)
				Says(t, w.PlanDestroy(t.Context()).Warnings, newer)

				w.State = nil
				Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
				w.MustApply()
				Equal(t, "ever launched", len(w.Instances()), 6)
				w.Finish(3)
			})
		})
	}
}

func TestDestroyNamesWhatAKilledResumeTookOver(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		unfinished(w)
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails()
		outcome := w.Run(w.PlanDestroy)
		Equal(t, "errors", outcome.Errors, "")
		Says(t, outcome.Warnings, append(w.LiveIDs(), "has 6 instances", "terraform import ADDRESS 'web'")...)
	})
}

func TestBatchIDEditedByHand(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		edit := func(id string) { w.Edit(w.Live()[0].ID, func(i *sim.Instance) { i.Tags[TagID] = id }) }
		edit("ffff")
		Says(t, w.MustApply(), "1 to retag")
		w.Settled(3)

		const lookalike = "0fffffffffff-0123456789abcdef"
		edit(lookalike)
		outcome := w.TryApply()
		Says(t, outcome.Errors, lookalike)
		Says(t, outcome.Warnings, "terraform import ADDRESS '"+lookalike+"'")
		Equal(t, "ever launched", len(w.Instances()), 3)

		other := w.NewWorkspace()
		Says(t, other.Import(t.Context(), "web").Errors, lookalike, "by its ID")
		Equal(t, "errors of import by ID", other.Import(t.Context(), lookalike).Errors, "")
		Equal(t, "members imported", SortedValues(other.IDs()), []string{w.Live()[0].ID})
	})
}

func TestCreateKilledAsItFinishes(t *testing.T) {
	killAtTheEnd := func(w *Workspace) string {
		w.OnCall("DeleteTags", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(3))
		return w.Live()[0].Tags[TagID]
	}
	t.Run("and omitted by every listing of the next", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			first := killAtTheEnd(w)
			retag := func(name string) {
				for _, i := range w.Instances()[:3] {
					w.Edit(i.ID, func(i *sim.Instance) { i.Tags["throttlesafe:batch"] = name })
				}
			}
			retag("unlisted")
			w.MustApply()
			retag("web")
			Says(t, w.MustPlan().Warnings, first, "has 3 instances")
			Says(t, w.MustApply(Count(4)), first)
			Says(t, w.Run(w.PlanDestroy).Warnings, first)
		})
	})
	t.Run("and still listed as pending", func(t *testing.T) {
		Virtually(t, sim.Options{ListLag: time.Minute}, func(t *testing.T, w *Workspace) {
			first := killAtTheEnd(w)
			Says(t, w.ApplyFails(), "terraform import ADDRESS 'web'")
			Equal(t, "batch IDs, once the takeover is undone", w.LiveBy(ByTag(TagID)), map[string]int{first: 3})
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
			Virtually(t, c.options, func(t *testing.T, w *Workspace) {
				var first sync.WaitGroup
				var outcome tfcore.Outcome
				first.Go(func() { outcome = w.TryApply(Count(c.size)) })
				time.Sleep(5 * time.Second)
				second := w.NewWorkspace()
				Says(t, second.ApplyFails(Count(4)), c.problem)
				first.Wait()
				Equal(t, "errors of the first", outcome.Errors, "")
				Equal(t, "the second has state", second.State != nil, false)
				Equal(t, "ever launched", len(w.Instances()), c.size)
				w.Finish(c.size)
			})
		})
	}
}

func TestTwoBatchesAdoptOneInstance(t *testing.T) {
	for _, lag := range []time.Duration{0, 10 * time.Second} {
		t.Run(fmt.Sprint("listings lag by ", lag), func(t *testing.T) {
			Virtually(t, sim.Options{ListLag: lag}, func(t *testing.T, w *Workspace) {
				id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
				var all sync.WaitGroup
				var succeeded atomic.Int32
				for n, name := range []string{"web", "api"} {
					all.Go(func() {
						time.Sleep(time.Duration(n) * (lag/2 + time.Millisecond))
						if w.NewWorkspace().TryApply(Count(1), `name = "`+name+`"`, `adopt_instance_ids = { 0 = "`+id+`" }`).Errors == "" {
							succeeded.Add(1)
						}
					})
				}
				all.Wait()
				// Each may see the other's claim after its own, and give way.
				if AtMost(t, "applies that succeeded", succeeded.Load(), 1); lag == 0 {
					AtLeast(t, "applies that succeeded", succeeded.Load(), 1)
				}
			})
		})
	}
}

func TestMemberLostAfterThePlanIsReported(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(3))
		plan := w.MustPlan(Count(4))
		w.Reclaim(w.IDs()["1"])
		Says(t, w.Apply(t.Context(), plan).Warnings, "is short: 3 of 4", "after the plan was made")
		w.MustApply()
		w.Finish(4)
	})
}

// Terraform plans again during the apply, when the lost member's volume can no longer be read.
func TestMemberLostAfterThePlanDoesNotHoldUpANewSetting(t *testing.T) {
	Virtually(t, sim.Options{Forgets: time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		plan := w.MustPlan(Count(2), rootOf(20))
		w.Reclaim(w.IDs()["1"])
		time.Sleep(CaughtUp)
		Says(t, w.Apply(t.Context(), plan).Warnings, "is short: 1 of 2")
		Equal(t, "size of the other's root", w.Instance(w.IDs()["0"]).Volumes[0].SizeGiB, 20)
		w.MustApply()
		w.Finish(2)
	})
}
