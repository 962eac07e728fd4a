package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// unfinished leaves a tainted batch with 4 of its 6 members, and returns them.
func (w *workspace) unfinished(lines ...string) map[string]string {
	w.t.Helper()
	w.Configure(func(o *sim.Options) { o.VCPUQuota = 8 })
	says(w.t, w.applyFails(append(lines, count(6))...), "4 of 6")
	w.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
	return w.ids()
}

func TestRenamedBlock(t *testing.T) {
	for _, headStart := range []time.Duration{-time.Second, 0, time.Second} {
		t.Run(fmt.Sprint("unfinished, the create ahead by ", headStart), func(t *testing.T) {
			virtually(t, sim.Options{ListLag: 3 * time.Second}, func(t *testing.T, w *workspace) {
				w.unfinished()
				w.RenameBlock()
				w.HeadStart = headStart
				w.always("TerminateInstances", sim.Fault{Delay: 1500 * time.Millisecond})
				says(t, w.apply(), "provided that the block is not renamed")
				w.finish(6)
			})
		})
		t.Run(fmt.Sprint("finished, the create ahead by ", headStart), func(t *testing.T) {
			virtually(t, sim.Options{ListLag: 3 * time.Second}, func(t *testing.T, w *workspace) {
				w.apply(count(6))
				w.RenameBlock()
				w.HeadStart = headStart
				w.apply()
				equal(t, "ever launched", len(w.Instances()), 12)
				w.finish(6)
			})
		})
	}
}

// refuseLookupsByID fails a plan's check of adoptions, but not a refresh whose members are all listed.
func (a *account) refuseLookupsByID() {
	a.SetFaults(func(call sim.Call) sim.Fault {
		if call.Action == "DescribeInstances" && call.Params.Get("Filter.1.Name") == "instance-id" {
			return refused("UnauthorizedOperation", "Not just now.")
		}
		return sim.Fault{}
	})
}

func TestRenamedBlockCannotDestroyWhatItAdopts(t *testing.T) {
	for name, tc := range map[string]struct {
		name        string
		lookupFails bool
	}{
		"looked up":           {name: `"web"`},
		"the lookup fails":    {name: `"web"`, lookupFails: true},
		"the name is unknown": {name: `later("web")`},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				id := w.Put(sim.Instance{AMI: oldAMI, Type: "m5.large", Subnet: "subnet-a"})
				adopt := `adopt_instance_ids = { 0 = "` + id + `" }`
				w.unfinished(adopt)
				w.RenameBlock()
				if tc.lookupFails {
					w.refuseLookupsByID()
				}
				says(t, w.applyFails(count(6), adopt, "name = "+tc.name), id, "moved block")
				equal(t, "live instances", len(w.Live()), 4)
			})
		})
	}
}

func TestResumeKeepsMembersWhateverIsUnknown(t *testing.T) {
	for _, lines := range [][]string{
		{"instance_count = later(6)"},
		{"members = later({ 0 = {}, 1 = {}, 2 = {}, 3 = {}, 4 = {}, 5 = {} })"},
		{count(6), `ami = later("` + oldAMI + `")`},
	} {
		t.Run(lines[len(lines)-1], func(t *testing.T) {
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				kept := w.unfinished()
				w.apply(lines...)
				equal(t, "keys that changed instance", changedKeys(kept, w.ids()), nil)
				w.apply(count(6))
				w.finish(6)
			})
		})
	}
}

func TestDeleteSaysWhatItLeavesForTheCreate(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		members := w.unfinished()
		w.DependencyFails = true
		outcome := w.try()
		equal(t, "objects in state", len(w.Objects()), 0)
		says(t, outcome.Warnings, append(sortedValues(members), "4 instances left running", "aws ec2 terminate-instances --region us-east-1")...)

		w.DependencyFails = false
		says(t, w.apply(), "takes over 4 instances")
		equal(t, "ever launched", len(w.Instances()), 6)
		w.finish(6)
	})
}

func TestCreateTerminatesOnlyTheSurplusThatItsPlanShowed(t *testing.T) {
	killCreateOfTen := func(w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(10))
	}
	t.Run("shown", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			killCreateOfTen(w)
			plan := w.plan(count(4))
			says(t, plan.Warnings, "will terminate 6 instances")
			w.applySaved(plan)
			equal(t, "surplus_count", w.State.Value.GetAttr("surplus_count").AsBigFloat().String(), "6")
			w.finish(4)
		})
	})
	t.Run("left after the plan was saved", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			plan := w.plan(count(4))
			killCreateOfTen(w.workspace())
			says(t, w.Apply(t.Context(), plan).Errors, "inconsistent final plan")
			equal(t, "live instances", len(w.Live()), 10)
		})
	})
	t.Run("listed only during the apply", func(t *testing.T) {
		virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *workspace) {
			killCreateOfTen(w)
			orphans := w.liveIDs()
			says(t, w.apply(count(4)), "has 6 instances more than it needs")
			equal(t, "live instances", w.liveIDs(), orphans)
			says(t, w.apply(), "will terminate 6 instances")
			w.finish(4)
		})
	})
}

func TestInterruptedRenameUnderCreateBeforeDestroy(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.CreateBeforeDestroy = true
		w.apply(count(3))
		w.onCall("RunInstances", 1, sim.Fault{Then: w.interrupt})
		w.applyFails(count(3), `name = "other"`)
		says(t, w.applyFails(count(3)), "deposed", "apply under a name that is not in use", "change the name back")
		w.apply(count(3), `name = "third"`)
		w.apply(count(3))
		w.finish(3)
	})
}

func TestLostReplyIsRememberedWhenCredentialsFail(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Provider = `assume_role { role_arn = "` + deployRole + `" }`
		w.onCall("RunInstances", 1, sim.Fault{LoseReply: true, Then: func() {
			w.Hide(deployRole, time.Minute)
			w.ExpireKey(w.Log().Of("RunInstances")[0].AccessKey)
		}})
		says(t, w.applyFails(count(5)), "No usable AWS credentials", "A launch went unanswered")
		time.Sleep(time.Minute)
		w.destroy()
		equal(t, "states", w.Count(), map[string]int{"terminated": 5})
	})
}

// The Delete of a tainted batch knows only the instances that hold a key.
func TestResumeKeepsAnInstanceThatOnlyAnUnansweredLaunchLeft(t *testing.T) {
	virtually(t, sim.Options{Flicker: 30 * time.Second}, func(t *testing.T, w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{Then: w.interrupt, LoseReply: true})
		w.applyFails(count(8))
		w.apply()
		equal(t, "ever launched", len(w.Instances()), 8)
		w.finish(8)
	})
}

func TestAFailedDeleteDoesNotMakeAFinishedBatchUnfinished(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(2))
		w.SetTainted(true)
		plan := w.plan()
		w.onCall("DescribeInstances", 1, refused("UnauthorizedOperation", "Not just now."))
		says(t, w.Apply(t.Context(), plan).Errors, "not fully destroyed")
		equal(t, "the plan promises to keep the members", strings.Contains(w.plan().Warnings, "keeps the running members"), false)
	})
}
