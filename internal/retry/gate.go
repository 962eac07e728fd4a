package retry

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// jitterMargin keeps us behind the server's bucket when one request travels slower than the next.
	jitterMargin = 500 * time.Millisecond

	// Once the instance bucket is empty, a call waits for this much refill, so that calls are few.
	refillPerCall = 10 * time.Second

	// A throttled call waits up to this fraction of the time that its instances take to refill.
	backoffFraction = 0.2
	// That limit is never less than the time that this many calls take to refill.
	minBackoffCalls = 2
)

// Bucket is a token bucket: Burst tokens at once, then Refill per second.
type Bucket struct {
	Burst  int
	Refill float64
}

// Time is how long the bucket takes to give n tokens, starting full.
func (b Bucket) Time(n int) time.Duration {
	if n <= b.Burst {
		return 0
	}
	return seconds(float64(n-b.Burst) / b.Refill)
}

// Share is the given part of the bucket. A bucket that exists keeps room for one token.
func (b Bucket) Share(part float64) Bucket {
	return Bucket{Burst: max(int(float64(b.Burst)*part), min(b.Burst, 1)), Refill: b.Refill * part}
}

// Limit is what a server allows of one API. Instances is zero if it counts only requests.
type Limit struct {
	Requests, Instances Bucket
}

// Gate admits the callers of one API in order of arrival. It keeps a copy of the configured buckets,
// which are the most that the server gives, and a pace, which is what the server has been giving.
// Tokens are taken only as a call leaves, so a wait that is cancelled costs none.
type Gate struct {
	limit    Limit
	turn     chan struct{} // held by the first caller in line
	finished chan struct{} // wakes that caller when an attempt has finished

	mu                  sync.Mutex
	requests, instances *rate.Limiter
	// underWay is the instances that unanswered calls have asked for. The bucket is charged only on success.
	underWay    int
	lastRequest time.Time
	nextRequest time.Time // when the request bucket allows one
	slowdowns   int       // how often a throttle has set a new pace
	pace        pace
	fullRate    fullRate
}

// NewGate returns a gate whose buckets are full.
func NewGate(limit Limit) *Gate {
	return &Gate{
		limit:     limit,
		turn:      make(chan struct{}, 1),
		finished:  make(chan struct{}, 1),
		requests:  rate.NewLimiter(rate.Limit(limit.Requests.Refill), limit.Requests.Burst),
		instances: rate.NewLimiter(rate.Limit(limit.Instances.Refill), limit.Instances.Burst),
		pace:      pace{configured: cmp.Or(limit.Instances.Refill, limit.Requests.Refill)},
	}
}

// demand is what one attempt asks of a gate.
type demand struct {
	instances     int
	exact         bool // fewer will not do
	whole         bool // it is all that the caller wants
	throttledSize int  // the instances of the previous attempt, if that was throttled
}

// reservation lets one attempt go. Its holder must call finish.
type reservation struct {
	gate      *Gate
	instances int
	slowdowns int          // the gate's count at the time
	shared    *reservation // from the second gate, if there is one
}

// cost is what the attempt counts for in a pace: its instances, or else one call.
func (r *reservation) cost() int { return max(r.instances, 1) }

// admit waits until this gate, and then shared if there is one, lets the call go.
func (g *Gate) admit(ctx context.Context, d demand, shared *Gate) (*reservation, error) {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	r := &reservation{gate: g}
	for ctx.Err() == nil {
		var wait time.Duration
		r.instances, wait = g.offer(d)
		if wait <= 0 {
			break
		}
		select {
		case <-time.After(wait):
		case <-g.finished:
		case <-ctx.Done():
		}
	}
	err := context.Cause(ctx)
	if err == nil && shared != nil {
		r.shared, err = shared.admit(ctx, demand{}, nil)
	}
	if err != nil {
		return nil, err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastRequest = time.Now()
	if g.pace.since.IsZero() {
		g.pace.since = g.lastRequest
	}
	g.requests.Reserve()
	g.underWay += r.instances
	g.pace.admitted += r.cost()
	r.slowdowns = g.slowdowns
	return r, nil
}

// offer returns how many instances a call may ask for, and how long it must wait before it asks the gate again.
func (g *Gate) offer(d demand) (n int, wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	bucket := g.limit.Instances
	available := g.instances.TokensAt(now) - float64(g.underWay)
	n = d.instances
	if !d.exact {
		worthACall := max(int(bucket.Refill*refillPerCall.Seconds()), 1)
		n = min(n, bucket.Burst, max(int(available), worthACall))
	}

	requestRate := g.limit.Requests.Refill
	if g.fullRate.active() {
		if !d.exact {
			n = min(n, int(g.fullRate.callSize))
		}
		wait = seconds(1/requestRate) - now.Sub(g.lastRequest)
	} else {
		n, wait = g.pace.offer(now, n, d)
	}

	if missing := float64(n) - available; missing > 0 {
		wait = max(wait, seconds(missing/bucket.Refill), time.Millisecond)
	}
	// A small bucket can fill up within the margin. The time that was set before then still holds.
	if tokens := g.requests.TokensAt(now); tokens < float64(g.limit.Requests.Burst) {
		g.nextRequest = now.Add(seconds((1-tokens)/requestRate) + jitterMargin)
	}
	return n, max(wait, g.nextRequest.Sub(now))
}

// finish tells the gates how the attempt ended.
func (r *reservation) finish(class Class) {
	if r.shared != nil {
		r.shared.finish(class)
	}
	g := r.gate
	now := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.underWay -= r.instances
	switch {
	case class == success:
		g.instances.ReserveN(now, r.instances)
		if g.fullRate.active() {
			g.fullRate.succeeded(r.cost())
		} else {
			g.pace.succeeded()
		}
	case class == Throttle && g.fullRate.active():
		g.fullRate.throttled()
		g.pace.restart(now)
	// Of several calls that were under way together, only the first to be throttled slows the gate down.
	case class == Throttle && r.slowdowns == g.slowdowns:
		g.slowdowns++
		if futile := g.pace.throttled(now, r.cost()); futile {
			g.fullRate = fullRate{throttlesLeft: fullRateThrottles, callSize: 1}
		}
		// The server's request bucket may be empty, so empty our copy.
		g.requests.ReserveN(now, max(int(g.requests.TokensAt(now)), 0))
	}
	select {
	case g.finished <- struct{}{}:
	default:
	}
}

// backoff returns the longest that a throttled call for so many instances should wait by default.
//
// It can be short, since the gate spaces the calls anyway. It is longer while much is left to ask for: the bucket
// saves up meanwhile, so nothing is lost, unless frequent throttles show that someone else takes those tokens.
//
// ok is false for a call for one thing, if no call has succeeded yet. The gate then has no idea how many others are waiting.
func (g *Gate) backoff(instances int) (longest time.Duration, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	longest = seconds(minBackoffCalls / g.limit.Requests.Refill)
	if instances > 0 && !g.fullRate.active() {
		uncontested := max(1-g.pace.throttledShare/futileShare, 0)
		longest = max(longest, seconds(backoffFraction*uncontested*float64(instances)/g.limit.Instances.Refill))
	}
	return min(longest, defaultMaxInterval), g.pace.hasSucceeded || instances > 1
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
