package retry

import "time"

const (
	// insistingRate is the part of the configured request rate at which a gate insists.
	insistingRate = 0.75
	// spell is how many throttles it insists through, before it tries restraint again.
	spell = 200
	// growEvery is how many successes of one size come before a call for twice as many.
	growEvery = 2
)

// insistence takes the place of a pace that has proved futile: a rival takes whatever we leave, or
// throttles come at random. Calls then go at a steady rate, for as many as last got through.
type insistence struct {
	left int // throttles; 0 if the gate is not insisting
	last time.Time

	size      int // of the last successes
	successes int // since the size last grew
}

func (i *insistence) offer(now time.Time, n int, d demand, requests Bucket) (int, time.Duration) {
	if most := i.size; !d.exact {
		if i.successes%growEvery == 0 {
			most *= 2
		}
		n = min(n, most)
	}
	return n, i.last.Add(seconds(1 / (insistingRate * requests.Refill))).Sub(now)
}

func (i *insistence) succeeded(n int) {
	if i.successes++; n > i.size {
		i.successes = 0
	}
	i.size = max(n, 3*i.size/4) // a call that was halved, or wanted little, is no reason to start again from there
}

func (i *insistence) throttled(n int) {
	if i.left--; n > i.size {
		i.successes++ // so that the next call does not try to grow again
	}
}
