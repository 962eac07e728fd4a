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

	// pacedCall is how much refill one call collects once the instance bucket is spent.
	pacedCall = 10 * time.Second

	// A backoff lasts for backoffShare of the time that the caller's instances take to refill, and at least as long as this many calls do.
	backoffShare, leastBackoffCalls = 0.2, 2
)

// Bucket is a token bucket: Burst at once, then Refill a second.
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

// Gate admits the callers of one API in order of arrival. It mirrors the configured buckets,
// which are the most that the server gives, and keeps to a pace, which is what it has been giving.
// Tokens are taken only as a call leaves, so a wait that is cancelled costs none.
type Gate struct {
	limit   Limit
	turn    chan struct{}
	settled chan struct{} // wakes the caller whose turn it is

	mu                  sync.Mutex
	requests, instances *rate.Limiter
	// underWay is the instances that calls have asked for. Only those that succeed are charged.
	underWay    int
	nextRequest time.Time
	throttles   int
	pace        pace
	insistence  insistence
}

// NewGate returns a gate whose buckets are full.
func NewGate(limit Limit) *Gate {
	return &Gate{
		limit: limit, turn: make(chan struct{}, 1), settled: make(chan struct{}, 1),
		requests:  rate.NewLimiter(rate.Limit(limit.Requests.Refill), limit.Requests.Burst),
		instances: rate.NewLimiter(rate.Limit(limit.Instances.Refill), limit.Instances.Burst),
		pace:      pace{configured: cmp.Or(limit.Instances.Refill, limit.Requests.Refill)},
	}
}

type demand struct {
	instances int
	exact     bool // fewer will not do
	whole     bool // it is all that the caller wants
	throttled int  // the instances of the attempt before, if that was throttled
}

// pass is a gate's leave for one attempt. It must be settled.
type pass struct {
	gate      *Gate
	instances int
	throttles int   // the gate's count at the time
	shared    *pass // from the second gate, if there is one
}

func (p pass) units() int { return max(p.instances, 1) }

// admit waits until this gate, and then shared if there is one, lets the call go.
func (g *Gate) admit(ctx context.Context, d demand, shared *Gate) (p pass, err error) {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return p, context.Cause(ctx)
	}
	p.gate = g
	for wait := time.Duration(1); wait > 0 && ctx.Err() == nil; {
		if p.instances, wait = g.offer(d); wait > 0 {
			select {
			case <-time.After(wait):
			case <-g.settled:
			case <-ctx.Done():
			}
		}
	}
	if err = context.Cause(ctx); err == nil && shared != nil {
		p.shared = new(pass)
		*p.shared, err = shared.admit(ctx, demand{}, nil)
	}
	if err != nil {
		return pass{}, err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pace.since.IsZero() {
		g.pace.since = time.Now()
	}
	g.requests.Reserve()
	g.insistence.last = time.Now()
	g.underWay, g.pace.admitted, p.throttles = g.underWay+p.instances, g.pace.admitted+p.units(), g.throttles
	return p, nil
}

// offer sizes a call, and says how long it has yet to wait.
func (g *Gate) offer(d demand) (n int, wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, bucket := time.Now(), g.limit.Instances
	have := g.instances.TokensAt(now) - float64(g.underWay)
	if n = d.instances; !d.exact {
		paced := max(int(bucket.Refill*pacedCall.Seconds()), 1)
		n = min(n, bucket.Burst, max(int(have), paced))
	}
	if g.insistence.left > 0 {
		n, wait = g.insistence.offer(now, n, d, g.limit.Requests)
	} else {
		n, wait = g.pace.offer(now, n, d)
	}
	if float64(n) > have {
		wait = max(wait, seconds((float64(n)-have)/bucket.Refill), time.Millisecond)
	}
	if requests := g.requests.TokensAt(now); requests < float64(g.limit.Requests.Burst) {
		g.nextRequest = now.Add(seconds((1-requests)/g.limit.Requests.Refill) + jitterMargin)
	}
	return n, max(wait, g.nextRequest.Sub(now))
}

// settle tells the gates what became of the call.
func (p pass) settle(class Class) {
	if p.shared != nil {
		p.shared.settle(class)
	}
	g, now := p.gate, time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.underWay -= p.instances
	switch {
	case class == success:
		g.instances.ReserveN(now, p.instances)
		if g.insistence.left > 0 {
			g.insistence.succeeded(p.units())
		} else {
			g.pace.succeeded()
		}
	case class == Throttle && g.insistence.left > 0:
		g.insistence.throttled()
		g.pace.since, g.pace.admitted = now, 0
	// Calls that were under way together report the same throttling once.
	case class == Throttle && p.throttles == g.throttles:
		g.throttles++
		if futile := g.pace.throttled(now, p.units()); futile {
			g.insistence.left = spell
			g.insistence.size = 1
		}
		g.requests.ReserveN(now, max(int(g.requests.TokensAt(now)), 0))
	}
	select {
	case g.settled <- struct{}{}:
	default:
	}
}

// backoff is the longest that a throttled call should wait by default. It is false for a lone call that
// has had no answer but throttles, and so knows nothing of how many others are queueing.
//
// Otherwise the gate spaces the calls. Waiting costs nothing while much is left to ask for, as the bucket
// keeps what it gains meanwhile, unless frequent throttles show that someone else is taking that.
func (g *Gate) backoff(instances int) (most time.Duration, known bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	most = seconds(leastBackoffCalls / g.limit.Requests.Refill)
	if instances > 0 && g.insistence.left == 0 {
		calm := max(1-g.pace.share/futileShare, 0)
		most = max(most, seconds(backoffShare*calm*float64(instances)/g.limit.Instances.Refill))
	}
	return min(most, defaultMaxInterval), g.pace.proven || instances > 1
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
