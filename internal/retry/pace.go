package retry

import (
	"math"
	"time"
)

const (
	// underRate is the part of the measured rate at which a pace begins.
	underRate = 0.9
	// A pace doubles within its horizon, which is trust times as long as the measurement took.
	trust           = 4
	shortestHorizon = 2 * time.Second
	longestHorizon  = 68 * time.Second
	// probingCall is how much of the pace one call collects. Small calls tell more exactly when the bucket is empty.
	probingCall = 5 * time.Second
	// slowest is the part of the configured rate below which no pace goes.
	slowest = 0.1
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
}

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

// largest is how much one call may ask for.
func (p *pace) largest(now time.Time) int {
	if p.rate == 0 {
		return math.MaxInt32
	}
	return int(max(min(p.speed(now)*min(p.span, probingCall).Seconds(), math.MaxInt32), 1))
}

// wait is the time until n more may be admitted or, if sooner, until it is worth asking again.
func (p *pace) wait(now time.Time, n int) time.Duration {
	if p.rate == 0 {
		return 0
	}
	x := p.progress(now)
	allowed := p.rate * p.horizon.Seconds() * (underRate*x + math.Pow(x, 4)/4) // the integral of speed
	return min(seconds(max(float64(p.admitted+n)-allowed, 0)/p.speed(now)), p.horizon/8)
}

// throttled takes in that a call for n was refused.
func (p *pace) throttled(now time.Time, n int) {
	span := max(now.Sub(p.since), time.Millisecond)
	// If less than that was admitted, all we know is that the bucket gave less than n.
	measured := max(float64(p.admitted-n), float64(n)/2) / span.Seconds()
	// We may merely have asked for little, so one throttle at most halves what we believed.
	p.rate = max(measured, min(p.speed(now), p.configured)/2, p.configured*slowest)
	p.since, p.admitted, p.span, p.horizon = now, 0, span, min(max(trust*span, shortestHorizon), longestHorizon)
}
