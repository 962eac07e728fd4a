package retry

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var launchLimit = Limit{Requests: Bucket{5, 2}, Instances: Bucket{1000, 2}}

func admit(t *testing.T, g *Gate, instances int) pass {
	p, err := g.admit(t.Context(), demand{instances: instances, mayBorrow: true})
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
			all.Go(func() { issued[n] = admit(t, g, 1).issued.Sub(began) })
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
			g.settle(p, success)
			sizes = append(sizes, p.instances)
		}
		if want := []int{600, 400, 20}; !slices.Equal(sizes, want) || time.Since(began) < launchLimit.Instances.Time(1020) {
			t.Fatalf("calls of %v within %s, want %v", sizes, time.Since(began), want)
		}
	})
}

func TestAThrottleSlowsEveryCallerUntilCallsSucceed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(launchLimit)
		together := []pass{admit(t, g, 0), admit(t, g, 0), admit(t, g, 0)}
		time.Sleep(time.Millisecond)
		for _, p := range together {
			g.settle(p, Throttle)
		}
		if rate := g.requests.Limit(); rate != 2*slowdown {
			t.Fatalf("after one congestion the rate is %v, want %v", rate, 2*slowdown)
		}
		for range 20 {
			g.settle(admit(t, g, 0), success)
		}
		if rate := g.requests.Limit(); rate != 2 {
			t.Fatalf("after successes the rate is %v, want the limit", rate)
		}
	})
}

func TestAStrayThrottleDoesNotCostTheBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := NewGate(launchLimit), time.Now()
		g.settle(admit(t, g, 200), Throttle)
		for launched := 0; launched < 1000; {
			p := admit(t, g, min(200, 1000-launched))
			g.settle(p, success)
			launched += p.instances
		}
		if took := time.Since(began); took > 10*time.Second {
			t.Fatalf("the burst took %s of virtual time", took)
		}
	})
}

// This also pins x/time/rate's treatment of a negative reservation, which it does not document.
func TestARefusedLoanCostsNoneOfOurOwnTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(launchLimit)
		g.settle(admit(t, g, 200), Throttle)
		time.Sleep(15 * time.Second)
		loan := admit(t, g, 100)
		g.settle(loan, Throttle)
		// 30 tokens came in the sleep, and one more in the margin.
		if tokens := g.instances.Tokens(); loan.borrowed != 70 || tokens != 31 {
			t.Fatalf("borrowed %d and kept %v tokens, want 70 and 31", loan.borrowed, tokens)
		}
	})
}
