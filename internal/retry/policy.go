package retry

import (
	"cmp"
	"math"
	"time"
)

// Backoff is how the wait grows from one attempt to the next.
type Backoff string

// Only Exponential is jittered: the other two are chosen for being predictable.
const (
	Fixed       Backoff = "fixed"
	Linear      Backoff = "linear"
	Exponential Backoff = "exponential"
)

const (
	defaultTransientAttempts = 10
	defaultInterval          = time.Second
	defaultMaxInterval       = 15 * time.Second

	// A throttled caller cannot tell how many others are queueing. Spreading over the time
	// that this many calls take to refill keeps the bucket busy and wastes few attempts.
	throttleSpreadCalls = 20
	// From its second throttle on, such a caller waits between these fractions of the exponential backoff.
	minLaterJitter = 0.5
	maxLaterJitter = 0.8

	notVisibleTimeout  = 2 * time.Minute
	notVisibleInterval = 4 * time.Second
)

// Policy says how often and how soon a call is tried again. The zero value is the default.
type Policy struct {
	// MaxAttempts includes the first. Zero retries throttles until the context ends.
	MaxAttempts   int
	Backoff       Backoff
	Interval      time.Duration
	MaxInterval   time.Duration
	InitialJitter time.Duration
}

// delay is the wait after the given failure, counted from 1. It uses interval when the
// policy has none; random is in [0, 1).
func (p Policy) delay(failure int, interval time.Duration, random float64) time.Duration {
	base := float64(cmp.Or(p.Interval, interval))
	ceiling := float64(cmp.Or(p.MaxInterval, max(defaultMaxInterval, p.Interval)))
	switch p.Backoff {
	case Fixed:
		return time.Duration(min(base, ceiling))
	case Linear:
		return time.Duration(min(base*float64(failure), ceiling))
	default:
		return time.Duration(random * min(math.Ldexp(base, failure-1), ceiling))
	}
}
