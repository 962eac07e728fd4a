package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestLostRepliesLaunchNothingTwice(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		faults := []sim.Fault{{LoseReply: true}, {ErrorAfter: &sim.Error{Status: http.StatusInternalServerError, Code: "InternalError"}}}
		w.SetFaults(func(call sim.Call) (fault sim.Fault) {
			if call.Action == "RunInstances" && len(faults) > 0 {
				fault, faults = faults[0], faults[1:]
			}
			return fault
		})
		w.MustApply(Count(178), `subnet_ids = ["subnet-a", "subnet-b"]`, `fallback_instance_types = ["m5a.large"]`)
		launches := w.Log().Of("RunInstances")
		Equal(t, "launch calls", len(launches), 4)
		Equal(t, "first repeat", launches[1].Params, launches[0].Params)
		Equal(t, "second repeat", launches[2].Params, launches[0].Params)
		Equal(t, "spread", w.LiveBy(BySubnet), map[string]int{"subnet-a": 89, "subnet-b": 89})
		Equal(t, "ever launched", len(w.Instances()), 178)
		w.Finish(178)
	})
}

func TestLostReplyWhoseInstancesPartlyDied(t *testing.T) {
	BothWays(t, "ReplayReturnsDead", func(t *testing.T, on bool) {
		Virtually(t, sim.Options{ReplayReturnsDead: on, ListLag: 10 * time.Second}, func(t *testing.T, w *Workspace) {
			w.OnCall("RunInstances", 1, sim.Fault{LoseReply: true, Then: func() { w.Reclaim(w.LiveIDs()[:3]...) }})
			w.MustApply(Count(20))
			Equal(t, "ever launched", len(w.Instances()), 23)
			w.Finish(20)
		})
	})
}

func TestRepliesThatNeverCome(t *testing.T) {
	Virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *Workspace) {
		w.Always("RunInstances", sim.Fault{LoseReply: true})
		Says(t, w.ApplyFails(Count(20)), "10 attempts", "A launch went unanswered")
		w.MustDestroy()
		Equal(t, "live instances", len(w.Live()), 0)
		Equal(t, "ever launched", len(w.Instances()), 20)
	})
}

func TestSlowCrashDuringCreate(t *testing.T) {
	for name, lag := range map[string]time.Duration{"listed at once": 0, "listed 30 s late": 30 * time.Second} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{ListLag: lag}, func(t *testing.T, w *Workspace) {
				w.OnCall("RunInstances", 2, sim.Fault{Then: w.Kill})
				w.ApplyFails(Count(600))
				orphans := w.LiveIDs()
				AtLeast(t, "orphans", len(orphans), 400)
				w.MustApply()
				if lag == 0 {
					Equal(t, "ever launched", len(w.Instances()), 600)
				}
				w.Finish(600)
			})
		})
	}
}

func TestOrphansCanBeRemovedWithoutFinishing(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(600))
		Equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		w.MustDestroy()
		Equal(t, "live instances", len(w.Live()), 0)
		Equal(t, "ever launched", len(w.Instances()), 200)
	})
}

func TestOrphansOfAnotherSpecAreOnlyReported(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(5))
		orphans := w.LiveIDs()
		Says(t, w.MustApply(Count(5), AMI(NewAMI)), "left 5 instances with other launch settings", "terminate-instances")
		w.MustDestroy()
		Equal(t, "live instances", w.LiveIDs(), orphans)
	})
}

func TestCtrlC(t *testing.T) {
	for name, second := range map[string]sim.Fault{
		"during backoff":           Refused("RequestLimitExceeded", "Request limit exceeded."),
		"while a reply is delayed": {Delay: 4 * time.Second},
		"when no reply ever comes": {Delay: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			Virtually(t, sim.Options{Boot: 20 * time.Second}, func(t *testing.T, w *Workspace) {
				launches := 0
				w.SetFaults(func(call sim.Call) sim.Fault {
					if call.Action != "RunInstances" {
						return sim.Fault{}
					}
					if launches++; launches == 1 {
						return sim.Fault{}
					}
					return second
				})
				pressed := time.Now().Add(2 * time.Second)
				time.AfterFunc(time.Until(pressed), w.Interrupt)
				Says(t, w.ApplyFails(Count(210)), "is unfinished", "of 210 members exist", "nterrupted", "keeps the running members")
				AtMost(t, "time to return", time.Since(pressed), 10*time.Second)
				late := slices.DeleteFunc(w.Log(), func(e sim.Entry) bool { return e.At.Before(pressed.Add(2 * Latency)) })
				Equal(t, "calls after Ctrl-C", len(late), 0)

				w.SetFaults(nil)
				w.MustApply()
				Equal(t, "ever launched", len(w.Instances()), 210)
				w.Finish(210)
			})
		})
	}
}

func TestTimeoutKeepsWhatRuns(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		Says(t, w.ApplyFails(Count(1200), `timeouts { create = "1m" }`), "of 1200 members exist", "imed out after 1m0s (timeouts.create)")
		w.MustApply(Count(1200))
		Equal(t, "ever launched", len(w.Instances()), 1200)
		w.Finish(1200)
	})
}

func TestFailedCreateResumes(t *testing.T) {
	t.Run("short of capacity", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.SetCapacity("subnet-a", "m5.large", 240)
			Says(t, w.ApplyFails(Count(250), `subnet_id = "subnet-a"`), "240 of 250", "InsufficientInstanceCapacity")
			kept := w.IDs()
			w.SetCapacity("subnet-a", "m5.large", 250)
			plan := w.MustPlan()
			Equal(t, "action", plan.Action, tfcore.Replace)
			Says(t, plan.Warnings, "keeps the running members")
			w.ApplySaved(plan)
			Equal(t, "keys that changed instance", ChangedKeys(kept, w.IDs()), nil)
			Equal(t, "ever launched", len(w.Instances()), 250)
			w.Finish(250)
		})
	})
	t.Run("registration denied", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.Always("RegisterTargets", Refused("AccessDenied", "You may not register."))
			Says(t, w.ApplyFails(Count(250), InGroup), "is unfinished", "target_group_arns", "AccessDenied")
			w.SetFaults(nil)
			w.MustApply()
			Equal(t, "ever launched", len(w.Instances()), 250)
			Equal(t, "healthy targets", len(w.Targets(Group)["healthy"]), 250)
			w.Finish(250)
		})
	})
}

func TestResumeIsNotFooledByAStaleListing(t *testing.T) {
	Virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(NamedMembers(5))
		// The second attempt terminates the first one's instances as surplus, and listings go on showing them.
		time.Sleep(time.Second)
		w.SetFaults(func(call sim.Call) sim.Fault {
			switch call.Action {
			case "TerminateInstances":
				return sim.Fault{Then: w.Interrupt}
			case "CreateTags":
				return Refused("InvalidInstanceID.NotFound", "Not yet.")
			}
			return sim.Fault{}
		})
		w.ApplyFails()
		members := w.IDs()
		w.SetFaults(nil)
		w.MustApply()
		Equal(t, "members", w.IDs(), members)
		w.Finish(5)
	})
}

func TestCrashDuringUpdate(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(10))
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Kill})
		w.ApplyFails(Count(30))
		Says(t, w.MustApply(Count(25)), "will terminate 5 instances", "leftovers of an interrupted apply")
		Equal(t, "ever launched", len(w.Instances()), 30)
		w.Finish(25)
	})
}

func TestSlowCrashDuringDestroy(t *testing.T) {
	Virtually(t, sim.Options{Shutdown: time.Minute}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1100))
		w.OnCall("TerminateInstances", 1, sim.Fault{Then: w.Kill})
		Equal(t, "errors", w.Run(w.PlanDestroy).Errors, "killed")
		Equal(t, "live instances", len(w.Live()), 100)
		w.MustDestroy()
		Equal(t, "states", w.Count(), map[string]int{"terminated": 1100})
	})
}

func TestSlowCredentialsExpireInMidRun(t *testing.T) {
	const role = `assume_role { role_arn = "arn:aws:iam::222222222222:role/deploy" }`
	expireAt1200 := func(w *Workspace, then func()) {
		var once bool
		w.SetFaults(func(call sim.Call) sim.Fault {
			if !once && call.Action == "RunInstances" && len(w.Live()) >= 1200 {
				once = true
				w.ExpireKey(call.AccessKey)
				then()
			}
			return sim.Fault{}
		})
	}
	t.Run("renewable", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			w.Provider = role
			expireAt1200(w, func() {})
			plan := w.MustPlan(Count(2000))
			Equal(t, "sessions", len(w.CallsDuring(func() { w.ApplySaved(plan) }).Of("AssumeRole")), 2)
			w.Finish(2000)
		})
	})
	BothWays(t, "static, state lost", func(t *testing.T, lost bool) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			var expired time.Time
			expireAt1200(w, func() { expired = time.Now() })
			errors := w.ApplyFails(Count(2000))
			Says(t, errors, "of 2000 members exist", "they have expired", "renew the credentials")
			AtMost(t, "time to fail", time.Since(expired), time.Minute)
			if lost {
				w.State = nil
			}
			w.Provider = strings.Join([]string{`access_key = "new"`, `secret_key = "new"`}, "\n")
			w.MustApply()
			Equal(t, "ever launched", len(w.Instances()), 2000)
			w.Finish(2000)
		})
	})
}

func TestResumeKeepsWhatOnlyTheRefreshSaw(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.OnCall("RunInstances", 1, sim.Fault{Then: w.Interrupt, LoseReply: true})
		Says(t, w.ApplyFails(Count(6)), "A launch went unanswered")

		outcome := w.Run(func(ctx context.Context) tfcore.Plan {
			plan := w.Plan(ctx)
			w.Configure(func(options *sim.Options) { options.ListLag = 30 * time.Second })
			return plan
		})
		Equal(t, "errors", outcome.Errors, "")
		Equal(t, "ever launched", len(w.Instances()), 6)
		time.Sleep(CaughtUp)
		w.Finish(6)
	})
}

func TestACreateWaitsToMarkMembersWhoseIDsAreNotKnownYet(t *testing.T) {
	Virtually(t, sim.Options{IDLag: 20 * time.Second}, func(t *testing.T, w *Workspace) {
		Equal(t, "warnings", w.MustApply(Count(2)), "")
		w.Finish(2)
	})
}
