package e2e

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflogtest"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

func TestEveryThrottleCodeIsRetried(t *testing.T) {
	for _, code := range []string{
		"ProvisionedThroughputExceededException", "Throttling", "ThrottlingException", "RequestLimitExceeded", "RequestThrottled",
		"TooManyRequestsException", "RequestThrottledException", "TransactionInProgressException", "EC2ThrottledException",
		"ThrottledException", "BandwidthLimitExceeded", "LimitExceededException", "SlowDown", "PriorRequestNotComplete",
		"RequestResourceCountExceeded", "OurProxySaysWait",
	} {
		t.Run(code, func(t *testing.T) {
			Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
				w.Provider = `retry { extra_throttle_codes = ["OurProxySaysWait"] }`
				w.OnCall("RunInstances", 1, Refused(code, "Slow down."))
				w.MustApply(Count(1))
				Equal(t, "launch calls", len(w.Log().Of("RunInstances")), 2)
				w.Finish(1)
			})
		})
	}
}

func TestOtherErrorsFailAtOnce(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Always("RunInstances", Refused("UnauthorizedOperation", "You may not do ec2:RunInstances."))
		Says(t, w.ApplyFails(Count(500), ThreeSubnets), "UnauthorizedOperation: You may not do ec2:RunInstances.", "request ID 0000", "1 attempt", "IAM")
		Equal(t, "launch calls", len(w.Log().Of("RunInstances")), 1)
		Equal(t, "state saved", w.State != nil, false)
	})
}

func TestRetryBlock(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Provider = `retry {
			max_attempts = 3
			backoff      = "fixed"
			interval     = "30s"
		}`
		w.Always("RunInstances", Refused("RequestLimitExceeded", "Request limit exceeded."))
		took := Timed(func() {
			Says(t, w.ApplyFails(Count(1)), "RequestLimitExceeded: Request limit exceeded.", "3 attempts over 1m0", "retry.max_attempts")
		})
		Equal(t, "time, with no wait after the last attempt", took.Truncate(5*time.Second), time.Minute)
	})
}

func TestInitialJitterSpreadsIndependentCallers(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		started := time.Now()
		w.Concurrently(20, `retry { initial_jitter = "10m" }`, Count(1))
		launches := w.Log().Of("RunInstances")
		AtLeast(t, "time between first and last launch", launches[len(launches)-1].At.Sub(launches[0].At), 2*time.Minute)
		AtMost(t, "time to last launch", launches[len(launches)-1].At.Sub(started), 11*time.Minute)
	})
}

func TestSlowLargeClusterNeedsNoTuning(t *testing.T) {
	t.Run("full buckets", func(t *testing.T) {
		Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
			Says(t, w.MustPlan(Count(2000), `timeouts { create = "5m" }`).Warnings, "takes about 8m20s", "timeouts.create is too short")
			AtMost(t, "virtual time", Timed(func() { w.MustApply(Count(2000)) }), 550*time.Second)
			AtMost(t, "launch calls", len(w.Log().Of("RunInstances")), 60)
			w.Finish(2000)
			Equal(t, "throttles", w.Log().Throttles(), 0)
		})
	})
	BothWays(t, "empty buckets, RefusalsCost", func(t *testing.T, on bool) {
		VirtuallyWith(t, sim.Options{}, sim.Limits{RefusalsCost: on}, func(t *testing.T, w *Workspace) {
			w.EmptyLaunchBuckets()
			AtMost(t, "virtual time", Timed(func() { w.MustApply(Count(2000)) }), 1100*time.Second)
			AtMost(t, "throttles", w.Log().Throttles(), 40)
			w.Finish(2000)
		})
	})
}

func TestRequestThatCanNeverFitShrinks(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Int("MaxCount") > 60 {
				return sim.Fault{Error: sim.Throttle(call)}
			}
			return sim.Fault{}
		})
		w.MustApply(Count(300))
		AtMost(t, "throttles", w.Log().Throttles(), 30)
		w.Finish(300)
	})
}

func TestSharedAccount(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		stop := w.Bystander()
		w.Concurrently(4, "", Count(400))
		tried, launched := stop()
		Equal(t, "the bystander's instances", launched, tried)
		Equal(t, "live instances", len(w.Live()), 1600+launched)
		AtMost(t, "throttles", w.Log().Throttles(), 300)
	})
}

func TestRateShareLeavesTheRest(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Concurrently(4, "rate_share = 0.25", Count(400))
		Equal(t, "live instances", len(w.Live()), 1600)
		Equal(t, "throttles", w.Log().Throttles(), 0)
	})
}

func TestRaisedLimitsAreUsed(t *testing.T) {
	VirtuallyWith(t, sim.Options{}, sim.Limits{Scale: 3}, func(t *testing.T, w *Workspace) {
		w.Provider = `rate_limits = { RunInstances = { burst = 15, refill = 6, instance_burst = 3000, instance_refill = 6 } }`
		AtMost(t, "virtual time", Timed(func() { w.MustApply(Count(2500)) }), 15*time.Second)
		Equal(t, "throttles", w.Log().Throttles(), 0)
		Equal(t, "members", len(w.IDs()), 2500)
	})
}

func TestThrottledRefresh(t *testing.T) {
	Virtually(t, sim.Options{PageSize: 100}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1000))
		w.ThrottleHalf("DescribeInstances")
		calls := w.CallsDuring(func() { w.Settled(1000) })
		AtLeast(t, "throttles", calls.Throttles(), 1)
		Equal(t, "successful calls", len(calls)-calls.Throttles(), 10)
		w.Finish(1000)
	})
}

func TestIncompleteListingIsAnError(t *testing.T) {
	Virtually(t, sim.Options{PageSize: 100}, func(t *testing.T, w *Workspace) {
		w.MustApply(Count(1000))
		time.Sleep(time.Hour)
		before := w.State
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Params.Has("NextToken") {
				return sim.Fault{Error: &sim.Error{Status: 500, Code: "InternalError", Message: "Broken."}}
			}
			return sim.Fault{}
		})
		calls := w.CallsDuring(func() { Says(t, w.ApplyFails(), "could not be read", "InternalError", "10 attempts") })
		Equal(t, "writes", len(Writes(calls)), 0)
		Equal(t, "state is unchanged", w.State == before, true)
		w.SetFaults(nil)
		w.Finish(1000)
	})
}

func TestProgressIsLoggedWithoutSecrets(t *testing.T) {
	Virtually(t, sim.Options{Boot: 12 * time.Second}, func(t *testing.T, w *Workspace) {
		w.Provider = "access_key = \"AKIDSECRET\"\nsecret_key = \"KEYSECRET\""
		w.OnCall("RunInstances", 1, Refused("RequestLimitExceeded", "Request limit exceeded."))
		var output bytes.Buffer
		ctx := tflogtest.RootLogger(t.Context(), &output)
		Equal(t, "errors", w.Apply(ctx, w.MustPlan(Count(3), `user_data = "DATASECRET"`)).Errors, "")
		Says(t, output.String(), `"@level":"debug","@message":"retrying"`, `"@level":"info","@message":"progress"`,
			`"@message":"summary"`, `"launched":3`, `"running":3`, `"throttles":1`, `"time_left"`)
		for _, secret := range []string{"SECRET", "REFUQVNFQ1JFVA"} {
			Equal(t, "the log holds "+secret, strings.Contains(output.String(), secret), false)
		}
	})
}

// trickle lets one launch of one instance through in each period.
func trickle(a *Account, period time.Duration) {
	var next time.Time
	a.SetFaults(func(call sim.Call) sim.Fault {
		if call.Action == "RunInstances" && (call.Int("MaxCount") > 1 || time.Now().Before(next)) {
			return sim.Fault{Error: sim.Throttle(call)}
		} else if call.Action == "RunInstances" {
			next = time.Now().Add(period)
		}
		return sim.Fault{}
	})
}

func TestADefaultTimeoutWaitsForSteadyProgress(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		trickle(w.Account, 5*time.Minute)
		AtLeast(t, "virtual time", Timed(func() { w.MustApply(Count(7)) }), 30*time.Minute)
		trickle(w.Account, 24*time.Hour)
		AtMost(t, "virtual time without progress", Timed(func() { Says(t, w.ApplyFails(Count(9)), "the default of timeouts.update") }), 21*time.Minute)
	})
}

func TestATimeoutSaysHowThrottlingWentAndWhatCameBefore(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		w.Hide("c5.large", time.Hour)
		trickle(w.Account, 20*time.Second)
		var output bytes.Buffer
		plan := w.MustPlan(`members = { a = { instance_type = "c5.large" }, b = {}, c = {}, d = {}, e = {}, f = {}, g = {}, h = {}, i = {} }`, `timeouts { create = "90s" }`)
		took := Timed(func() {
			Says(t, w.Apply(tflogtest.RootLogger(t.Context(), &output), plan).Errors,
				"timed out after 1m30s", "AWS throttled", "changes a second", "time left at that rate", "Invalid value 'c5.large'")
		})
		Equal(t, "virtual time", took.Truncate(time.Second), 90*time.Second)
		Says(t, output.String(), `"throttled":true`, `"changes_per_second":0.0`)
	})
}

func TestBatchesOfOneProcessShareTheirListings(t *testing.T) {
	Virtually(t, sim.Options{}, func(t *testing.T, w *Workspace) {
		client, err := awsapi.New(t.Context(), awsapi.Config{
			Limits: awsapi.DefaultLimits(), Log: slog.New(slog.DiscardHandler), Random: rand.Float64, HTTPClient: sim.Network{Handler: w.Front, Latency: Latency},
		})
		NoError(t, err)
		var all sync.WaitGroup
		for n := range 100 {
			name := fmt.Sprint("web-*", n)
			id := w.Put(sim.Instance{Subnet: "subnet-a", Tags: map[string]string{"name": name}})
			all.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), map[bool]time.Duration{true: time.Millisecond, false: time.Hour}[n%10 == 1])
				defer cancel()
				if listed, err := client.Session().List(ctx, "name", name); n%10 != 1 && (err != nil || len(listed) != 1 || listed[0].ID != id) {
					t.Errorf("%s: listed %v, error %v", name, listed, err)
				}
			})
		}
		all.Wait()
		AtMost(t, "calls", len(w.Log()), 3)
	})
}
