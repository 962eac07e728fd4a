package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestLostRepliesLaunchNothingTwice(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		faults := []sim.Fault{{LoseReply: true}, {ErrorAfter: &sim.Error{Status: http.StatusInternalServerError, Code: "InternalError"}}}
		w.SetFaults(func(call sim.Call) (fault sim.Fault) {
			if call.Action == "RunInstances" && len(faults) > 0 {
				fault, faults = faults[0], faults[1:]
			}
			return fault
		})
		w.apply(count(178), `subnet_ids = ["subnet-a", "subnet-b"]`, `fallback_instance_types = ["m5a.large"]`)
		launches := w.Log().Of("RunInstances")
		equal(t, "launch calls", len(launches), 4)
		equal(t, "first repeat", launches[1].Params, launches[0].Params)
		equal(t, "second repeat", launches[2].Params, launches[0].Params)
		equal(t, "spread", w.liveBy(bySubnet), map[string]int{"subnet-a": 89, "subnet-b": 89})
		equal(t, "ever launched", len(w.Instances()), 178)
		w.finish(178)
	})
}

func TestLostReplyWhoseInstancesPartlyDied(t *testing.T) {
	bothWays(t, "ReplayReturnsDead", func(t *testing.T, on bool) {
		virtually(t, sim.Options{ReplayReturnsDead: on, ListLag: 10 * time.Second}, func(t *testing.T, w *workspace) {
			w.onCall("RunInstances", 1, sim.Fault{LoseReply: true, Then: func() { w.Reclaim(w.liveIDs()[:3]...) }})
			w.apply(count(20))
			equal(t, "ever launched", len(w.Instances()), 23)
			w.finish(20)
		})
	})
}

func TestRepliesThatNeverCome(t *testing.T) {
	virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *workspace) {
		w.always("RunInstances", sim.Fault{LoseReply: true})
		says(t, w.applyFails(count(20)), "10 attempts", "A launch went unanswered")
		w.destroy()
		equal(t, "live instances", len(w.Live()), 0)
		equal(t, "ever launched", len(w.Instances()), 20)
	})
}

func TestSlowCrashDuringCreate(t *testing.T) {
	for name, lag := range map[string]time.Duration{"listed at once": 0, "listed 30 s late": 30 * time.Second} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{ListLag: lag}, func(t *testing.T, w *workspace) {
				w.onCall("RunInstances", 2, sim.Fault{Then: w.kill})
				w.applyFails(count(600))
				orphans := w.liveIDs()
				atLeast(t, "orphans", len(orphans), 400)
				w.apply()
				if lag == 0 {
					equal(t, "ever launched", len(w.Instances()), 600)
				}
				w.finish(600)
			})
		})
	}
}

func TestOrphansCanBeRemovedWithoutFinishing(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(600))
		equal(t, "errors of import", w.Import(t.Context(), "web").Errors, "")
		w.destroy()
		equal(t, "live instances", len(w.Live()), 0)
		equal(t, "ever launched", len(w.Instances()), 200)
	})
}

func TestOrphansOfAnotherSpecAreOnlyReported(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(5))
		orphans := w.liveIDs()
		says(t, w.apply(count(5), ami(newAMI)), "left 5 instances with other launch settings", "terminate-instances")
		w.destroy()
		equal(t, "live instances", w.liveIDs(), orphans)
	})
}

func TestCtrlC(t *testing.T) {
	for name, second := range map[string]sim.Fault{
		"during backoff":           refused("RequestLimitExceeded", "Request limit exceeded."),
		"while a reply is delayed": {Delay: 4 * time.Second},
		"when no reply ever comes": {Delay: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, sim.Options{Boot: 20 * time.Second}, func(t *testing.T, w *workspace) {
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
				time.AfterFunc(time.Until(pressed), w.interrupt)
				says(t, w.applyFails(count(210)), "is unfinished", "of 210 members exist", "nterrupted", "keeps the running members")
				atMost(t, "time to return", time.Since(pressed), 10*time.Second)
				late := slices.DeleteFunc(w.Log(), func(e sim.Entry) bool { return e.At.Before(pressed.Add(2 * latency)) })
				equal(t, "calls after Ctrl-C", len(late), 0)

				w.SetFaults(nil)
				w.apply()
				equal(t, "ever launched", len(w.Instances()), 210)
				w.finish(210)
			})
		})
	}
}

func TestTimeoutKeepsWhatRuns(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		says(t, w.applyFails(count(1200), `timeouts { create = "1m" }`), "of 1200 members exist", "imed out after 1m0s (timeouts.create)")
		w.apply(count(1200))
		equal(t, "ever launched", len(w.Instances()), 1200)
		w.finish(1200)
	})
}

func TestFailedCreateResumes(t *testing.T) {
	t.Run("short of capacity", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.SetCapacity("subnet-a", "m5.large", 240)
			says(t, w.applyFails(count(250), `subnet_id = "subnet-a"`), "240 of 250", "InsufficientInstanceCapacity")
			kept := w.ids()
			w.SetCapacity("subnet-a", "m5.large", 250)
			plan := w.plan()
			equal(t, "action", plan.Action, tfcore.Replace)
			says(t, plan.Warnings, "keeps the running members")
			w.applySaved(plan)
			equal(t, "keys that changed instance", changedKeys(kept, w.ids()), nil)
			equal(t, "ever launched", len(w.Instances()), 250)
			w.finish(250)
		})
	})
	t.Run("registration denied", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.always("RegisterTargets", refused("AccessDenied", "You may not register."))
			says(t, w.applyFails(count(250), inGroup), "is unfinished", "target_group_arns", "AccessDenied")
			w.SetFaults(nil)
			w.apply()
			equal(t, "ever launched", len(w.Instances()), 250)
			equal(t, "healthy targets", len(w.Targets(group)["healthy"]), 250)
			w.finish(250)
		})
	})
}

func TestResumeIsNotFooledByAStaleListing(t *testing.T) {
	virtually(t, sim.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails(namedMembers(5))
		// The second attempt terminates the first one's instances as surplus, and listings go on showing them.
		time.Sleep(time.Second)
		w.SetFaults(func(call sim.Call) sim.Fault {
			switch call.Action {
			case "TerminateInstances":
				return sim.Fault{Then: w.interrupt}
			case "CreateTags":
				return refused("InvalidInstanceID.NotFound", "Not yet.")
			}
			return sim.Fault{}
		})
		w.applyFails()
		members := w.ids()
		w.SetFaults(nil)
		w.apply()
		equal(t, "members", w.ids(), members)
		w.finish(5)
	})
}

func TestCrashDuringUpdate(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.apply(count(10))
		w.onCall("RunInstances", 1, sim.Fault{Then: w.kill})
		w.applyFails(count(30))
		says(t, w.apply(count(25)), "will terminate 5 instances", "leftovers of an interrupted apply")
		equal(t, "ever launched", len(w.Instances()), 30)
		w.finish(25)
	})
}

func TestSlowCrashDuringDestroy(t *testing.T) {
	virtually(t, sim.Options{Shutdown: time.Minute}, func(t *testing.T, w *workspace) {
		w.apply(count(1100))
		w.onCall("TerminateInstances", 1, sim.Fault{Then: w.kill})
		equal(t, "errors", w.run(w.PlanDestroy).Errors, "killed")
		equal(t, "live instances", len(w.Live()), 100)
		w.destroy()
		equal(t, "states", w.Count(), map[string]int{"terminated": 1100})
	})
}

func TestSlowCredentialsExpireInMidRun(t *testing.T) {
	const role = `assume_role { role_arn = "arn:aws:iam::222222222222:role/deploy" }`
	expireAt1200 := func(w *workspace, then func()) {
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
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			w.Provider = role
			expireAt1200(w, func() {})
			plan := w.plan(count(2000))
			equal(t, "sessions", len(w.calls(func() { w.applySaved(plan) }).Of("AssumeRole")), 2)
			w.finish(2000)
		})
	})
	bothWays(t, "static, state lost", func(t *testing.T, lost bool) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			var expired time.Time
			expireAt1200(w, func() { expired = time.Now() })
			errors := w.applyFails(count(2000))
			says(t, errors, "of 2000 members exist", "they have expired", "renew the credentials")
			atMost(t, "time to fail", time.Since(expired), time.Minute)
			if lost {
				w.State = nil
			}
			w.Provider = strings.Join([]string{`access_key = "new"`, `secret_key = "new"`}, "\n")
			w.apply()
			equal(t, "ever launched", len(w.Instances()), 2000)
			w.finish(2000)
		})
	})
}

func TestResumeKeepsWhatOnlyTheRefreshSaw(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.onCall("RunInstances", 1, sim.Fault{Then: w.interrupt, LoseReply: true})
		says(t, w.applyFails(count(6)), "A launch went unanswered")

		outcome := w.run(func(ctx context.Context) tfcore.Plan {
			plan := w.Plan(ctx)
			w.Configure(func(options *sim.Options) { options.ListLag = 30 * time.Second })
			return plan
		})
		equal(t, "errors", outcome.Errors, "")
		equal(t, "ever launched", len(w.Instances()), 6)
		time.Sleep(caughtUp)
		w.finish(6)
	})
}

func TestACreateWaitsToMarkMembersWhoseIDsAreNotKnownYet(t *testing.T) {
	virtually(t, sim.Options{IDLag: 20 * time.Second}, func(t *testing.T, w *workspace) {
		equal(t, "warnings", w.apply(count(2)), "")
		w.finish(2)
	})
}
