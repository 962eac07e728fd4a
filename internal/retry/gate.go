package retry

import (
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

	// A throttle multiplies the request rate by slowdown, down to slowest of the limit.
	// Each success gives back recovery of the limit.
	slowdown = 0.7
	slowest  = 0.2
	recovery = 0.05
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

// Gate mirrors the server's buckets for one API and admits callers in order of arrival.
//
// A throttle shows that the mirror is wrong but not by how much, so the gate assumes the
// worst: it empties its buckets and moves the instance tokens to doubt. Later calls may
// borrow from doubt, which finds out cheaply whether those tokens were there after all.
type Gate struct {
	limit               Limit
	turn                chan struct{}
	requests, instances *rate.Limiter

	mu       sync.Mutex
	slowedAt time.Time
	window   int // most instances in the next call
	doubt    int
	// disproved is the doubt that refused loans have cost since the last one that worked.
	disproved int
}

// NewGate returns a gate whose buckets are full.
func NewGate(limit Limit) *Gate {
	return &Gate{
		limit:     limit,
		turn:      make(chan struct{}, 1),
		requests:  rate.NewLimiter(rate.Limit(limit.Requests.Refill), limit.Requests.Burst),
		instances: rate.NewLimiter(rate.Limit(limit.Instances.Refill), limit.Instances.Burst),
		window:    limit.Instances.Burst,
	}
}

type demand struct {
	instances int
	exact     bool // fewer will not do
	mayBorrow bool
}

type pass struct {
	instances, borrowed int
	issued              time.Time
}

func (g *Gate) admit(ctx context.Context, d demand) (pass, error) {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return pass{}, context.Cause(ctx)
	}
	p := g.size(d)
	if err := take(ctx, g.instances, p.instances-p.borrowed); err != nil {
		return pass{}, err
	}
	err := take(ctx, g.requests, 1)
	p.issued = time.Now()
	return p, err
}

func (g *Gate) size(d demand) pass {
	if d.instances == 0 {
		return pass{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	have := max(int(g.instances.Tokens()), 0)
	g.doubt = min(g.doubt, g.limit.Instances.Burst-have)

	n := d.instances
	if !d.exact {
		n = min(n, g.window)
	}
	if short := n - have; short > 0 && short <= g.doubt && d.mayBorrow {
		g.doubt -= short
		return pass{instances: n, borrowed: short}
	}
	if !d.exact {
		n = min(n, max(have, g.paced()))
	}
	return pass{instances: n}
}

func (g *Gate) paced() int { return max(int(g.limit.Instances.Refill*pacedCall.Seconds()), 1) }

// settle corrects the mirror by what became of an admitted call.
func (g *Gate) settle(p pass, class Class) {
	g.mu.Lock()
	defer g.mu.Unlock()
	full := rate.Limit(g.limit.Requests.Refill)
	switch class {
	case success:
		g.requests.SetLimit(min(g.requests.Limit()+full*recovery, full))
		g.grow(p)
	case Throttle:
		// Calls that were under way together report the same congestion once.
		if p.issued.After(g.slowedAt) {
			g.slowedAt = time.Now()
			g.requests.SetLimit(max(g.requests.Limit()*slowdown, full*slowest))
			drain(g.requests)
		}
		g.shrink(p)
	default:
		// AWS does not say whether a failed call costs instance tokens.
		g.doubt += p.instances
	}
}

func (g *Gate) grow(p pass) {
	growth := 2
	if p.borrowed > 0 {
		growth = 8
	}
	// A small loan can be met by our own margins. A large one shows that the throttles had another cause.
	if p.borrowed > g.paced() {
		g.doubt, g.disproved = g.doubt+g.disproved, 0
	}
	g.window = min(max(g.window, growth*p.instances), g.limit.Instances.Burst)
}

func (g *Gate) shrink(p pass) {
	if p.instances == 0 {
		return
	}
	g.window = min(g.window, max(p.instances/2, 1))
	if p.borrowed == 0 {
		g.doubt += p.instances + drain(g.instances)
		return
	}
	// Only the loan is disproved. A negative reservation hands our own tokens back.
	g.doubt = (g.doubt + p.borrowed) / 2
	g.disproved += g.doubt
	g.instances.ReserveN(time.Now(), p.borrowed-p.instances)
}

func take(ctx context.Context, bucket *rate.Limiter, n int) error {
	now := time.Now()
	before := bucket.TokensAt(now)
	bucket.ReserveN(now, n)
	var wait time.Duration
	if n > 0 && before < float64(bucket.Burst()) {
		wait = seconds((float64(n)-before)/float64(bucket.Limit())) + jitterMargin
	}
	return sleep(ctx, wait)
}

func drain(bucket *rate.Limiter) int {
	now := time.Now()
	n := max(int(bucket.TokensAt(now)), 0)
	bucket.ReserveN(now, n)
	return n
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
