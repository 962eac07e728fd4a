package retry

import "time"

const (
	// spell is how many throttles a gate insists through, before it tries restraint again.
	spell = 200

	// With these factors, calls grow while over 37% of them succeed. If half are throttled
	// at random, whatever their size, they keep growing. Against a rival they stay as small as what fits.
	growOnSuccess    = 1.4
	shrinkOnThrottle = 0.82
)

// insistence takes the place of a pace that has proved futile: a rival takes whatever we leave, or
// throttles come at random. Calls then go evenly at the configured rate, and only their size adapts.
type insistence struct {
	left int // throttles; 0 if the gate is not insisting
	last time.Time
	size float64 // the most instances in a call; at least 1
}

func (i *insistence) offer(now time.Time, n int, d demand, requests Bucket) (int, time.Duration) {
	if !d.exact {
		n = min(n, int(i.size))
	}
	return n, i.last.Add(seconds(1 / requests.Refill)).Sub(now)
}

func (i *insistence) succeeded(n int) {
	// A smaller call does not show that there is room for a larger one.
	if n >= int(i.size) {
		i.size *= growOnSuccess
	}
}

func (i *insistence) throttled() {
	i.left--
	i.size = max(i.size*shrinkOnThrottle, 1)
}
