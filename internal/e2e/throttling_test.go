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

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/hashicorp/terraform-plugin-log/tflogtest"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi"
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
			virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
				w.Provider = `retry { extra_throttle_codes = ["OurProxySaysWait"] }`
				w.onCall("RunInstances", 1, refused(code, "Slow down."))
				w.apply(count(1))
				equal(t, "launch calls", len(w.Log().Of("RunInstances")), 2)
				w.finish(1)
			})
		})
	}
}

func TestOtherErrorsFailAtOnce(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.always("RunInstances", refused("UnauthorizedOperation", "You may not do ec2:RunInstances."))
		says(t, w.applyFails(count(500), threeSubnets), "UnauthorizedOperation: You may not do ec2:RunInstances.", "request ID 0000", "1 attempt", "IAM")
		equal(t, "launch calls", len(w.Log().Of("RunInstances")), 1)
		equal(t, "state saved", w.State != nil, false)
	})
}

func TestRetryBlock(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Provider = `retry {
			max_attempts = 3
			backoff      = "fixed"
			interval     = "30s"
		}`
		w.always("RunInstances", refused("RequestLimitExceeded", "Request limit exceeded."))
		took := timed(func() {
			says(t, w.applyFails(count(1)), "RequestLimitExceeded: Request limit exceeded.", "3 attempts over 1m0", "retry.max_attempts")
		})
		equal(t, "time, with no wait after the last attempt", took.Truncate(5*time.Second), time.Minute)
	})
}

func TestInitialJitterSpreadsIndependentCallers(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		started := time.Now()
		w.concurrently(20, `retry { initial_jitter = "10m" }`, count(1))
		launches := w.Log().Of("RunInstances")
		atLeast(t, "time between first and last launch", launches[len(launches)-1].At.Sub(launches[0].At), 2*time.Minute)
		atMost(t, "time to last launch", launches[len(launches)-1].At.Sub(started), 11*time.Minute)
	})
}

// concurrently applies n independent configurations at once.
func (a *account) concurrently(n int, provider string, lines ...string) {
	a.t.Helper()
	failures := make([]string, n)
	var all sync.WaitGroup
	for k := range n {
		all.Go(func() {
			w := a.workspace()
			w.Provider = provider
			failures[k] = w.try(append([]string{fmt.Sprintf(`name = "caller-%d"`, k)}, lines...)...).Errors
		})
	}
	all.Wait()
	equal(a.t, "errors", strings.Join(failures, ""), "")
}

func TestSlowLargeClusterNeedsNoTuning(t *testing.T) {
	t.Run("full buckets", func(t *testing.T) {
		virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
			says(t, w.plan(count(2000), `timeouts { create = "5m" }`).Warnings, "takes about 8m20s", "timeouts.create is too short")
			atMost(t, "virtual time", timed(func() { w.apply(count(2000)) }), 550*time.Second)
			atMost(t, "launch calls", len(w.Log().Of("RunInstances")), 60)
			w.finish(2000)
			equal(t, "throttles", w.Log().Throttles(), 0)
		})
	})
	bothWays(t, "empty buckets, RefusalsCost", func(t *testing.T, on bool) {
		virtuallyWith(t, sim.Options{}, sim.Limits{RefusalsCost: on}, func(t *testing.T, w *workspace) {
			w.EmptyLaunchBuckets()
			atMost(t, "virtual time", timed(func() { w.apply(count(2000)) }), 1100*time.Second)
			atMost(t, "throttles", w.Log().Throttles(), 40)
			w.finish(2000)
		})
	})
}

func TestRequestThatCanNeverFitShrinks(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Int("MaxCount") > 60 {
				return sim.Fault{Error: sim.Throttle(call)}
			}
			return sim.Fault{}
		})
		w.apply(count(300))
		atMost(t, "throttles", w.Log().Throttles(), 30)
		w.finish(300)
	})
}

func TestSharedAccount(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		stop := w.bystander()
		w.concurrently(4, "", count(400))
		tried, launched := stop()
		equal(t, "the bystander's instances", launched, tried)
		equal(t, "live instances", len(w.Live()), 1600+launched)
		atMost(t, "throttles", w.Log().Throttles(), 300)
	})
}

func TestRateShareLeavesTheRest(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.concurrently(4, "rate_share = 0.25", count(400))
		equal(t, "live instances", len(w.Live()), 1600)
		equal(t, "throttles", w.Log().Throttles(), 0)
	})
}

func TestRaisedLimitsAreUsed(t *testing.T) {
	virtuallyWith(t, sim.Options{}, sim.Limits{Scale: 3}, func(t *testing.T, w *workspace) {
		w.Provider = `rate_limits = { RunInstances = { burst = 15, refill = 6, instance_burst = 3000, instance_refill = 6 } }`
		atMost(t, "virtual time", timed(func() { w.apply(count(2500)) }), 15*time.Second)
		equal(t, "throttles", w.Log().Throttles(), 0)
		equal(t, "members", len(w.ids()), 2500)
	})
}

func TestThrottledRefresh(t *testing.T) {
	virtually(t, sim.Options{PageSize: 100}, func(t *testing.T, w *workspace) {
		w.apply(count(1000))
		w.throttleHalf("DescribeInstances")
		calls := w.calls(func() { w.settled(1000) })
		atLeast(t, "throttles", calls.Throttles(), 1)
		equal(t, "successful calls", len(calls)-calls.Throttles(), 10)
		w.finish(1000)
	})
}

func TestIncompleteListingIsAnError(t *testing.T) {
	virtually(t, sim.Options{PageSize: 100}, func(t *testing.T, w *workspace) {
		w.apply(count(1000))
		time.Sleep(time.Hour)
		before := w.State
		w.SetFaults(func(call sim.Call) sim.Fault {
			if call.Params.Has("NextToken") {
				return sim.Fault{Error: &sim.Error{Status: 500, Code: "InternalError", Message: "Broken."}}
			}
			return sim.Fault{}
		})
		calls := w.calls(func() { says(t, w.applyFails(), "could not be read", "InternalError", "10 attempts") })
		equal(t, "writes", len(writes(calls)), 0)
		equal(t, "state is unchanged", w.State == before, true)
		w.SetFaults(nil)
		w.finish(1000)
	})
}

func TestProgressIsLoggedWithoutSecrets(t *testing.T) {
	virtually(t, sim.Options{Boot: 12 * time.Second}, func(t *testing.T, w *workspace) {
		w.Provider = "access_key = \"AKIDSECRET\"\nsecret_key = \"KEYSECRET\""
		w.onCall("RunInstances", 1, refused("RequestLimitExceeded", "Request limit exceeded."))
		var output bytes.Buffer
		ctx := tflogtest.RootLogger(t.Context(), &output)
		equal(t, "errors", w.Apply(ctx, w.plan(count(3), `user_data = "DATASECRET"`)).Errors, "")
		says(t, output.String(), `"@level":"debug","@message":"retrying"`, `"@level":"info","@message":"progress"`,
			`"@message":"summary"`, `"launched":3`, `"running":3`, `"throttles":1`, `"time_left"`)
		for _, secret := range []string{"SECRET", "REFUQVNFQ1JFVA"} {
			equal(t, "the log holds "+secret, strings.Contains(output.String(), secret), false)
		}
	})
}

// trickle lets one launch of one instance through in each period.
func (a *account) trickle(period time.Duration) {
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
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.trickle(5 * time.Minute)
		atLeast(t, "virtual time", timed(func() { w.apply(count(7)) }), 30*time.Minute)
		w.trickle(24 * time.Hour)
		atMost(t, "virtual time without progress", timed(func() { says(t, w.applyFails(count(9)), "the default of timeouts.update") }), 21*time.Minute)
	})
}

func TestATimeoutSaysHowThrottlingWentAndWhatCameBefore(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		w.Hide("c5.large", time.Hour)
		w.trickle(20 * time.Second)
		var output bytes.Buffer
		plan := w.plan(`members = { a = { instance_type = "c5.large" }, b = {}, c = {}, d = {}, e = {}, f = {}, g = {}, h = {}, i = {} }`, `timeouts { create = "90s" }`)
		took := timed(func() {
			says(t, w.Apply(tflogtest.RootLogger(t.Context(), &output), plan).Errors,
				"timed out after 1m30s", "AWS throttled", "changes a second", "time left at that rate", "Invalid value 'c5.large'")
		})
		equal(t, "virtual time", took.Truncate(time.Second), 90*time.Second)
		says(t, output.String(), `"throttled":true`, `"changes_per_second":0.0`)
	})
}

// rudeRival tries four launches a second at random times, and never backs off.
func (a *account) rudeRival() (stop func()) {
	ctx, cancel := context.WithCancel(a.t.Context())
	times := rand.New(rand.NewPCG(a.random(), 0))
	var all sync.WaitGroup
	all.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Duration(times.ExpFloat64() / 4 * float64(time.Second))) {
			all.Go(func() { _ = a.launchOne(a.t.Context(), aws.NopRetryer{}) }) // most are throttled
		}
	})
	return func() { cancel(); all.Wait() }
}

func TestBatchesOfOneProcessShareTheirListings(t *testing.T) {
	virtually(t, sim.Options{}, func(t *testing.T, w *workspace) {
		client, err := awsapi.New(t.Context(), awsapi.Config{
			Limits: awsapi.DefaultLimits(), Log: slog.New(slog.DiscardHandler), Random: rand.Float64, HTTPClient: sim.Network{Handler: w.Front, Latency: latency},
		})
		noError(t, err)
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
		atMost(t, "calls", len(w.Log()), 3)
	})
}
