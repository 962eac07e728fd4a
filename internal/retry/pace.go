package retry

import (
	"math"
	"time"
)

const (
	// underRate is the part of the measured rate at which a pace begins.
	underRate = 0.95
	// A pace doubles within its horizon, which is trust times as long as the measurement took.
	trust           = 4
	shortestHorizon = 2 * time.Second
	longestHorizon  = 55 * time.Second
	// probingCall is how much of the pace one call collects. Small calls tell more exactly when the bucket is empty.
	probingCall = 5 * time.Second
	// finishing is how far ahead of the pace a call may go that leaves its caller nothing more to ask for.
	finishing = 1.3
	// slowest is the part of the configured rate below which no pace goes.
	slowest = 0.1

	// Restraint is futile if over futileShare of the last calls below futileRate of the configured rate were still throttled.
	futileRate, futileShare = 0.2, 0.25
	lastCalls               = 16
)

// pace learns how fast the server really admits us, in instances or, where it counts none, in calls.
//
// A throttle means that the bucket is empty, so what was admitted between two throttles is what it
// gave in that time. The pace begins just under that rate, and rises with the cube of the time since.
// It is flat at first, so that the next throttle is far off, and then steep, so that room which
// others have freed is soon found.
type pace struct {
	configured float64 // a second

	since    time.Time // the last throttle, or the first call
	admitted int       // since then, with the calls under way

	rate    float64 // as last measured; 0 before any throttle
	span    time.Duration
	horizon time.Duration

	proven bool // a call has got through
	// share is that of throttles among the last restrained calls. The throttles that brought the pace down say nothing of whether that helped.
	share float64
}

func (p *pace) restrained() bool { return p.proven && p.rate > 0 && p.rate < futileRate*p.configured }

// progress is the part of the horizon that has passed.
func (p *pace) progress(now time.Time) float64 {
	return now.Sub(p.since).Seconds() / p.horizon.Seconds()
}

func (p *pace) speed(now time.Time) float64 {
	if p.rate == 0 {
		return math.Inf(1)
	}
	return p.rate * (underRate + math.Pow(p.progress(now), 3))
}

// allowed is how much may have been admitted by now: the integral of speed.
func (p *pace) allowed(now time.Time) float64 {
	x := p.progress(now)
	return p.rate * p.horizon.Seconds() * (underRate*x + math.Pow(x, 4)/4)
}

// offer sizes a call for at most n, and gives the time until it may go or, if sooner, until it is worth asking again.
func (p *pace) offer(now time.Time, n int, d demand) (int, time.Duration) {
	// The server's bucket may be smaller than the call.
	if d.throttled > 0 {
		n = min(n, max(d.throttled/2, 1))
	}
	// Tokens that a low guess has left in the bucket are lost only if they are still there at the end.
	if p.rate == 0 || d.whole && n == d.instances && float64(p.admitted+n) <= finishing*p.allowed(now) {
		return n, 0
	}
	if !d.exact {
		n = min(n, int(max(min(p.speed(now)*min(p.span, probingCall).Seconds(), math.MaxInt32), 1)))
	}
	return n, min(seconds(max(float64(p.admitted+max(n, 1))-p.allowed(now), 0)/p.speed(now)), p.horizon/8)
}

func (p *pace) succeeded() {
	p.proven = true
	if p.restrained() {
		p.share -= p.share / lastCalls
	}
}

// throttled takes in that a call for n was refused, and reports whether going slowly has turned out futile.
func (p *pace) throttled(now time.Time, n int) (futile bool) {
	if p.restrained() {
		p.share += (1 - p.share) / lastCalls
	}
	if futile = p.share > futileShare; futile {
		p.share = 0
	}
	span := max(now.Sub(p.since), time.Millisecond)
	// If less than that was admitted, all we know is that the bucket gave less than n.
	measured := max(float64(p.admitted-n), float64(n)/2) / span.Seconds()
	// We may merely have asked for little, so one throttle at most halves what we believed.
	p.rate = max(measured, min(p.speed(now), p.configured)/2, p.configured*slowest)
	p.since, p.admitted, p.span, p.horizon = now, 0, span, min(max(trust*span, shortestHorizon), longestHorizon)
	return futile
}
