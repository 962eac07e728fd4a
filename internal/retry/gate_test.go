package retry

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var launchLimit = Limit{Requests: Bucket{5, 2}, Instances: Bucket{1000, 2}}

func admit(t *testing.T, g *Gate, instances int) *reservation {
	p, err := g.admit(t.Context(), demand{instances: instances}, nil)
	if err != nil {
		t.Error(err)
	}
	return p
}

func TestConcurrentCallersKeepToTheBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := NewGate(launchLimit), time.Now()
		issued := make([]time.Duration, 100)
		var all sync.WaitGroup
		for n := range issued {
			all.Go(func() {
				admit(t, g, 1)
				issued[n] = time.Since(began)
			})
		}
		all.Wait()
		slices.Sort(issued)
		for n, at := range issued {
			if floor := launchLimit.Requests.Time(n + 1); at < floor || at > floor+jitterMargin {
				t.Fatalf("call %d was admitted at %s; the bucket allows it at %s", n+1, at, floor)
			}
		}
	})
}

func TestCallsShrinkToTheRefillOnceTheBurstIsSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := NewGate(launchLimit), time.Now()
		var sizes []int
		for range 3 {
			p := admit(t, g, 600)
			p.finish(success)
			sizes = append(sizes, p.instances)
		}
		if want := []int{600, 400, 20}; !slices.Equal(sizes, want) || time.Since(began) < launchLimit.Instances.Time(1020) {
			t.Fatalf("calls of %v within %s, want %v", sizes, time.Since(began), want)
		}
	})
}

// serve admits calls against an empty bucket that refills at the rate, and counts what it gave and refused.
func serve(t *testing.T, g *Gate, rate float64, lasts time.Duration) (given, throttles int) {
	for began := time.Now(); time.Since(began) < lasts; {
		if p := admit(t, g, 200); float64(given+p.instances) <= rate*time.Since(began).Seconds() {
			given += p.instances
			p.finish(success)
		} else {
			throttles++
			p.finish(Throttle)
			time.Sleep(5 * time.Second)
		}
	}
	return given, throttles
}

func TestTheGateLearnsALowerRateAndThenAHigherOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(launchLimit)
		if given, throttles := serve(t, g, 0.5, 1000*time.Second); given < 480 || throttles > 30 {
			t.Fatalf("got %d of 500 with %d throttles", given, throttles)
		}
		if given, _ := serve(t, g, 1, 300*time.Second); given < 270 {
			t.Fatalf("at twice the rate it got %d of 300", given)
		}
	})
}

func TestThrottlesUnderWayTogetherCountOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(launchLimit)
		together := []*reservation{admit(t, g, 1), admit(t, g, 1), admit(t, g, 1)}
		time.Sleep(time.Minute)
		for _, p := range together {
			p.finish(Throttle)
		}
		if g.pace.rate != 1 {
			t.Fatalf("after one congestion the rate is %v, want half of the configured", g.pace.rate)
		}
	})
}

func TestAStrayThrottleDoesNotCostTheBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := NewGate(launchLimit), time.Now()
		admit(t, g, 200).finish(Throttle)
		for launched := 0; launched < 1000; {
			p := admit(t, g, min(200, 1000-launched))
			p.finish(success)
			launched += p.instances
		}
		if took := time.Since(began); took > 10*time.Second {
			t.Fatalf("the burst took %s of virtual time", took)
		}
	})
}

func TestACancelledWaitCostsNoTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, shared := NewGate(launchLimit), NewGate(Limit{Requests: Bucket{1, 0.01}})
		admit(t, shared, 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := g.admit(ctx, demand{instances: 1000}, shared)
		if requests := g.requests.Tokens(); err == nil || requests != 5 || admit(t, g, 1000).instances != 1000 {
			t.Fatalf("error %v; %v request tokens are left", err, requests)
		}
	})
}

func TestASharedGateHearsOfAThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := roomy()
		call.Shared = NewGate(Limit{Requests: Bucket{40, 10}})
		_, _ = Do(t.Context(), newEngine(Policy{MaxAttempts: 1}), call, func(context.Context, Attempt) (bool, error) { return false, failure(Throttle) })
		if call.Shared.pace.rate == 0 {
			t.Fatal("it has no pace")
		}
	})
}

func TestTheGateGoesAtFullRateOnlyWhereSlowingDownIsFutile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began, coin := NewGate(Limit{Requests: Bucket{100, 10}}), time.Now(), rand.New(rand.NewPCG(1, 1))
		for given := 0; given < 500; {
			if p := admit(t, g, 0); coin.IntN(2) == 0 {
				p.finish(Throttle)
			} else {
				given++
				p.finish(success)
			}
		}
		if took := time.Since(began); took > 240*time.Second {
			t.Fatalf("with half of all calls throttled, 500 took %s of virtual time", took)
		}

		g = NewGate(launchLimit)
		if _, throttles := serve(t, g, 0.3, time.Hour); throttles > 100 {
			t.Fatalf("a small bucket, where slowing down does help, gave %d throttles", throttles)
		}
	})
}

// One of several polite callers finds its share by a run of throttles. If it went at the full rate then, so would all the others.
func TestTheThrottlesThatSlowAGateDownDoNotShowThatThisIsFutile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(launchLimit)
		admit(t, g, 200).finish(success)
		for _, n := range []int{200, 100, 17, 5, 2, 1, 1} {
			admit(t, g, n).finish(Throttle)
			time.Sleep(5 * time.Second)
		}
		if g.pace.rate >= slowFraction*launchLimit.Instances.Refill || g.fullRate.active() {
			t.Fatalf("at a rate of %v, it goes at the full rate for %d throttles", g.pace.rate, g.fullRate.throttlesLeft)
		}
	})
}

// Random throttles say nothing of a call's size. If they kept it down, a launch would crawl on at one instance a call.
func TestCallsGrowWhenThrottlesComeAtRandom(t *testing.T) {
	const runs, callers, each = 100, 3, 200
	var total int64
	for seed := range uint64(runs) {
		synctest.Test(t, func(t *testing.T) {
			g := NewGate(launchLimit)
			g.fullRate = fullRate{throttlesLeft: fullRateThrottles, callSize: 1}
			engine := newEngine(Policy{})
			coin := rand.New(rand.NewPCG(seed, 1))
			var mu sync.Mutex
			throttleHalf := func(_ context.Context, attempt Attempt) (int, error) {
				mu.Lock()
				defer mu.Unlock()
				if coin.IntN(2) == 0 {
					return 0, failure(Throttle)
				}
				return attempt.Instances, nil
			}

			var all sync.WaitGroup
			for range callers {
				all.Go(func() {
					for left := each; left > 0; {
						launched, _ := Do(t.Context(), engine, Call{Gate: g, Instances: left}, throttleHalf) // throttles are retried for ever
						left -= launched
					}
				})
			}
			all.Wait()
			attempts, _ := engine.Counts()
			total += attempts
		})
	}
	if mean := total / runs; mean > 90 {
		t.Errorf("%d instances took %d attempts on average", callers*each, mean)
	}
}
