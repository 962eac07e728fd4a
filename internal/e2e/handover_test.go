package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// unfinished leaves a tainted batch with 4 of its 6 members, and returns them.
func unfinished(w *Workspace, lines ...string) map[string]string {
	w.T.Helper()
	w.Configure(func(o *sim.Options) { o.VCPUQuota = 8 })
	Says(w.T, w.ApplyFails(append(lines, Count(6))...), "4 of 6")
	w.Configure(func(o *sim.Options) { o.VCPUQuota = 0 })
	return w.IDs()
}

func TestRenamedBlock(t *testing.T) {
	for _, headStart := range []time.Duration{-time.Second, 0, time.Second} {
		t.Run(fmt.Sprint("unfinished, the create ahead by ", headStart), func(t *testing.T) {
			Virtually(t, sim.Options{ListLag: 3 * time.Second}, func(t *testing.T, w *Workspace) {
				unfinished(w)
				w.RenameBlock()
				w.HeadStart = headStart
				w.Always("TerminateInstances", sim.Fault{Delay: 1500 * time.Millisecond})
				Says(t, w.MustApply(), "provided that the block is not renamed")
				w.Finish(6)
			})
		})
		t.Run(fmt.Sprint("finished, the create ahead by ", headStart), func(t *testing.T) {
			Virtually(t, sim.Options{ListLag: 3 * time.Second}, func(t *testing.T, w *Workspace) {
				w.MustApply(Count(6))
				w.RenameBlock()
				w.HeadStart = headStart
				w.MustApply()
				Equal(t, "ever launched", len(w.Instances()), 12)
				w.Finish(6)
			})
		})
	}
}

// refuseLookupsByID fails a plan's check of adoptions, but not a refresh whose members are all listed.
func refuseLookupsByID(a *Account) {
	a.SetFaults(func(call sim.Call) sim.Fault {
		if call.Action == "DescribeInstances" && call.Params.Get("Filter.1.Name") == "instance-id" {
			return Refused("UnauthorizedOperation", "Not just now.")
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
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				id := w.Put(sim.Instance{AMI: OldAMI, Type: "m5.large", Subnet: "subnet-a"})
				adopt := `adopt_instance_ids = { 0 = "` + id + `" }`
				unfinished(w, adopt)
				w.RenameBlock()
				if tc.lookupFails {
					refuseLookupsByID(w.Account)
				}
				Says(t, w.ApplyFails(Count(6), adopt, "name = "+tc.name), id, "moved block")
				Equal(t, "live instances", len(w.Live()), 4)
			})
		})
	}
}

func TestResumeKeepsMembersWhateverIsUnknown(t *testing.T) {
	for _, lines := range [][]string{
		{"instance_count = later(6)"},
		{"members = later({ 0 = {}, 1 = {}, 2 = {}, 3 = {}, 4 = {}, 5 = {} })"},
		{Count(6), `ami = later("` + OldAMI + `")`},
	} {
		t.Run(lines[len(lines)-1], func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				kept := unfinished(w)
				w.MustApply(lines...)
				Equal(t, "keys that changed instance", ChangedKeys(kept, w.IDs()), nil)
				w.MustApply(Count(6))
				w.Finish(6)
			})
		})
	}
}

func TestDeleteSaysWhatItLeavesForTheCreate(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		members := unfinished(w)
		w.DependencyFails = true
		outcome := w.TryApply()
		Equal(t, "objects in state", len(w.Objects()), 0)
		Says(t, outcome.Warnings, append(SortedValues(members), "4 instances left running", "aws ec2 terminate-instances --region us-east-1")...)

		w.DependencyFails = false
		Says(t, w.MustApply(), "takes over 4 instances")
		Equal(t, "ever launched", len(w.Instances()), 6)
		w.Finish(6)
	})
}

func TestCreateTerminatesOnlyTheSurplusThatItsPlanShowed(t *testing.T) {
	killCreateOfTen := func(w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(10))
	}
	t.Run("shown", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			killCreateOfTen(w)
			plan := w.MustPlan(Count(4))
			Says(t, plan.Warnings, "will terminate 6 instances")
			w.ApplySaved(plan)
			Equal(t, "surplus_count", w.State.Value.GetAttr("surplus_count").AsBigFloat().String(), "6")
			w.Finish(4)
		})
	})
	t.Run("left after the plan was saved", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			plan := w.MustPlan(Count(4))
			killCreateOfTen(w.NewWorkspace())
			Says(t, w.Apply(t.Context(), plan).Errors, "inconsistent final plan")
			Equal(t, "live instances", len(w.Live()), 10)
		})
	})
	t.Run("listed only during the apply", func(t *testing.T) {
		Virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *Workspace) {
			killCreateOfTen(w)
			orphans := w.LiveIDs()
			Says(t, w.MustApply(Count(4)), "has 6 instances more than it needs")
			Equal(t, "live instances", w.LiveIDs(), orphans)
			Says(t, w.MustApply(), "will terminate 6 instances")
			w.Finish(4)
		})
	})
}

func TestInterruptedRenameUnderCreateBeforeDestroy(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.CreateBeforeDestroy = true
		w.MustApply(Count(3))
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Interrupt})
		w.ApplyFails(Count(3), `name = "other"`)
		Says(t, w.ApplyFails(Count(3)), "deposed", "apply under a name that is not in use", "change the name back")
		w.MustApply(Count(3), `name = "third"`)
		w.MustApply(Count(3))
		w.Finish(3)
	})
}

func TestLostReplyIsRememberedWhenCredentialsFail(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = `assume_role { role_arn = "` + DeployRole + `" }`
		w.OnCall("RunInstances", 1, sim.Fault{LoseReply: true, Then: func() {
			w.Hide(DeployRole, time.Minute)
			w.ExpireKey(w.Log().Of("RunInstances")[0].AccessKey)
		}})
		Says(t, w.ApplyFails(Count(5)), "No usable AWS credentials", "A launch went unanswered")
		time.Sleep(time.Minute)
		w.MustDestroy()
		Equal(t, "states", w.Count(), map[string]int{"terminated": 5})
	})
}

// The Delete of a tainted batch knows only the instances that hold a key.
func TestResumeKeepsAnInstanceThatOnlyAnUnansweredLaunchLeft(t *testing.T) {
	Virtually(t, sim.Options{Flicker: 30 * time.Second}, func(t *testing.T, w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Interrupt, LoseReply: true})
		w.ApplyFails(Count(8))
		w.MustApply()
		Equal(t, "ever launched", len(w.Instances()), 8)
		w.Finish(8)
	})
}

func TestAFailedDeleteDoesNotMakeAFinishedBatchUnfinished(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(2))
		w.SetTainted(true)
		plan := w.MustPlan()
		w.OnCall("DescribeInstances", 1, Refused("UnauthorizedOperation", "Not just now."))
		Says(t, w.Apply(t.Context(), plan).Errors, "not fully destroyed")
		Equal(t, "the plan promises to keep the members", strings.Contains(w.MustPlan().Warnings, "keeps the running members"), false)
	})
}
