package retry

const (
	// fullRateThrottles is how many throttles a gate takes at the full rate before it tries slowing down again.
	fullRateThrottles = 200

	// With these factors, calls grow while over 37% of them succeed. If half are throttled
	// at random, whatever their size, they keep growing. Against a rival they stay as small as what fits.
	growOnSuccess    = 1.4
	shrinkOnThrottle = 0.82
)

// fullRate takes the place of the pace when slowing down has not stopped the throttles: a rival takes whatever
// we leave, or they come at random. Calls then go evenly at the configured rate, and only their size adapts.
type fullRate struct {
	throttlesLeft int
	callSize      float64 // the most instances in a call; at least 1
}

func (f *fullRate) active() bool { return f.throttlesLeft > 0 }

func (f *fullRate) succeeded(n int) {
	// A smaller call does not show that there is room for a larger one.
	if n >= int(f.callSize) {
		f.callSize *= growOnSuccess
	}
}

func (f *fullRate) throttled() {
	f.throttlesLeft--
	f.callSize = max(f.callSize*shrinkOnThrottle, 1)
}
