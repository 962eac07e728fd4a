package retry

import (
	"math"
	"time"
)

const (
	// A pace starts at this fraction of the measured rate.
	startFraction = 0.95
	// No pace is slower than this fraction of the configured rate.
	minFraction = 0.1

	// The longer a measurement took, the longer it is trusted: a pace doubles in doublingFactor times as long, within these bounds.
	doublingFactor  = 4
	minDoublingTime = 2 * time.Second
	maxDoublingTime = 55 * time.Second

	// A call asks for at most what the pace allows in this time. Small calls tell more exactly when the bucket is empty.
	pacedCallTime = 5 * time.Second
	// A call for all that its caller still wants may be ahead of the pace by this factor.
	lastCallLead = 1.3

	// A pace is slow if it is below this fraction of the configured rate.
	slowFraction = 0.2
	// Slowing down is futile if over this share of recent calls at a slow pace were still throttled.
	futileShare = 0.25
	recentCalls = 16
)

// pace learns how fast the server really admits us, in instances or, where it counts none, in calls.
//
// A throttle means that the bucket is empty, so what was admitted between two throttles is what it
// gave in that time. The pace begins just under that rate, and rises with the cube of the time since.
// It is flat at first, so that the next throttle is far off, and then steep, so that room which
// others have freed is soon found.
type pace struct {
	configured float64 // per second

	since    time.Time // the last throttle, or the first call
	admitted int       // since then, including the calls under way

	rate         float64 // as last measured; 0 before any throttle
	measuredOver time.Duration
	doublingTime time.Duration

	hasSucceeded bool
	// throttledShare is a moving average over the calls made at a slow pace. Earlier throttles
	// do not count: they made the pace slow, and say nothing of whether that helps.
	throttledShare float64
}

func (p *pace) slow() bool {
	return p.hasSucceeded && p.rate > 0 && p.rate < slowFraction*p.configured
}

// progress is the fraction of the doubling time that has passed.
func (p *pace) progress(now time.Time) float64 {
	return now.Sub(p.since).Seconds() / p.doublingTime.Seconds()
}

// speed is the rate that the pace has risen to. There is no limit before the first throttle.
func (p *pace) speed(now time.Time) float64 {
	if p.rate == 0 {
		return math.Inf(1)
	}
	return p.rate * (startFraction + math.Pow(p.progress(now), 3))
}

// allowed is how much may have been admitted by now: the integral of speed.
func (p *pace) allowed(now time.Time) float64 {
	x := p.progress(now)
	return p.rate * p.doublingTime.Seconds() * (startFraction*x + math.Pow(x, 4)/4)
}

// offer returns how many of n instances a call may ask for, and how long it must wait before it asks the pace again.
func (p *pace) offer(now time.Time, n int, d demand) (int, time.Duration) {
	// The server's bucket may be smaller than the call that it throttled.
	if d.throttledSize > 0 {
		n = min(n, max(d.throttledSize/2, 1))
	}
	if p.rate == 0 {
		return n, 0
	}
	// If the pace is too low, tokens build up in the bucket. Only the last call can still put them to use.
	isLastCall := d.whole && n == d.instances
	if isLastCall && float64(p.admitted+n) <= lastCallLead*p.allowed(now) {
		return n, 0
	}
	speed := p.speed(now)
	if !d.exact {
		most := speed * min(p.measuredOver, pacedCallTime).Seconds()
		n = min(n, int(max(min(most, math.MaxInt32), 1)))
	}
	ahead := max(float64(p.admitted+max(n, 1))-p.allowed(now), 0)
	// The speed rises meanwhile, so a long wait is taken in steps.
	return n, min(seconds(ahead/speed), p.doublingTime/8)
}

func (p *pace) succeeded() {
	p.hasSucceeded = true
	if p.slow() {
		p.throttledShare -= p.throttledShare / recentCalls
	}
}

// throttled measures the rate anew after a call for n was refused. It reports whether slowing down has proved futile.
func (p *pace) throttled(now time.Time, n int) bool {
	if p.slow() {
		p.throttledShare += (1 - p.throttledShare) / recentCalls
	}
	futile := p.throttledShare > futileShare
	if futile {
		p.throttledShare = 0
	}

	p.measuredOver = max(now.Sub(p.since), time.Millisecond)
	// The bucket may hold anything short of n, so it is taken to have given at least half of that.
	given := max(float64(p.admitted-n), float64(n)/2)
	// We may merely have asked for little, so one throttle at most halves the speed.
	halved := min(p.speed(now), p.configured) / 2
	p.rate = max(given/p.measuredOver.Seconds(), halved, p.configured*minFraction)
	p.doublingTime = min(max(doublingFactor*p.measuredOver, minDoublingTime), maxDoublingTime)
	p.restart(now)
	return futile
}

// restart begins a new measurement.
func (p *pace) restart(now time.Time) {
	p.since = now
	p.admitted = 0
}
