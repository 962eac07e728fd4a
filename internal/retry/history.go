package retry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// history is what has happened to one call so far, and what follows from it.
type history struct {
	call    Call
	policy  Policy
	started time.Time

	attempts        int
	backoffs        int // waits so far that grow with their number
	failures        map[Class]int
	notVisibleSince time.Time

	last      *reservation
	lastClass Class
	lastErr   error
}

// unsure is true once any attempt may have taken effect. No later refusal undoes that.
func (h *history) unsure() bool { return h.failures[Transient] > 0 }

func (h *history) demand() demand {
	d := demand{instances: h.call.Instances}
	switch {
	case h.unsure():
		// The server can tell a repeat, and not act twice, only if the request is the same.
		d.instances = h.last.instances
		d.exact = true
	case h.failures[NotVisible] > 0:
		// One instance is enough to find out whether it is visible yet, and spares the bucket.
		d.instances = min(d.instances, 1)
	case h.lastClass == Throttle:
		d.throttledSize = h.last.instances
	}
	d.whole = d.instances == h.call.Instances && d.instances > 0
	return d
}

func (h *history) begin(r *reservation) Attempt {
	sameAsThrottled := h.lastClass == Throttle && r.instances == h.last.instances
	h.attempts++
	h.last = r
	return Attempt{Instances: r.instances, Repeat: h.unsure() || sameAsThrottled}
}

func (h *history) fail(class Class, err error) {
	h.lastClass = class
	h.lastErr = err
	h.failures[class]++
	if class == NotVisible && h.notVisibleSince.IsZero() {
		h.notVisibleSince = time.Now()
	}
}

func (h *history) exhausted() bool {
	if h.attempts == h.policy.MaxAttempts {
		return true
	}
	switch h.lastClass {
	case Throttle:
		return false
	case Transient:
		return h.policy.MaxAttempts == 0 && h.failures[Transient] >= defaultTransientAttempts
	case NotVisible:
		return time.Since(h.notVisibleSince) >= notVisibleTimeout
	case Expired:
		return h.failures[Expired] > 1
	default:
		return true
	}
}

// delay is the wait before the next attempt; random is in [0, 1).
func (h *history) delay(random float64) time.Duration {
	interval := defaultInterval
	switch h.lastClass {
	case Expired:
		return 0
	case NotVisible:
		// Its waits do not grow, so that a mistake is told soon after the last moment at which it could still pass.
		return h.policy.delay(1, notVisibleInterval, (1+random)/2)
	case Throttle:
		byDefault := h.policy.Backoff == "" && h.policy.Interval == 0
		if longest, ok := h.call.Gate.backoff(h.call.Instances); ok && byDefault {
			return h.policy.delay(1, longest, (1+random)/2)
		}
		interval = seconds(throttleSpreadCalls / h.call.Gate.limit.Requests.Refill)
		// The first wait has spread the callers out. After that, a very short one would only earn another throttle.
		if h.failures[Throttle] > 1 && byDefault {
			random = minLaterJitter + (maxLaterJitter-minLaterJitter)*random
		}
	}
	h.backoffs++
	return h.policy.delay(h.backoffs, interval, random)
}

func (h *history) giveUp(stopped error) *Error {
	return &Error{
		Call:     h.call.Name,
		Attempts: h.attempts,
		Elapsed:  time.Since(h.started),
		Class:    h.lastClass,
		Last:     h.lastErr,
		Stopped:  stopped,
		Unsure:   h.unsure(),
	}
}

// Error is a call that did not succeed.
type Error struct {
	Call     string
	Attempts int
	Elapsed  time.Duration
	Class    Class // of Last
	Last     error // the last attempt's error; nil if none was made
	Stopped  error // why the context ended, if it did
	Unsure   bool  // an attempt may have taken effect
}

func (e *Error) Error() string {
	if e.Last == nil {
		return fmt.Sprintf("%s was not sent: %v", e.Call, e.Stopped)
	}
	if e.Stopped != nil && errors.Is(e.Last, context.Canceled) {
		return fmt.Sprintf("%s was cut short: %v", e.Call, e.Stopped)
	}
	tries := "1 attempt"
	if e.Attempts > 1 {
		tries = fmt.Sprintf("%d attempts over %s", e.Attempts, e.Elapsed.Round(100*time.Millisecond))
	}
	if e.Stopped != nil {
		tries += fmt.Sprintf(" (%v)", e.Stopped)
	}
	return fmt.Sprintf("%s failed after %s: %v", e.Call, tries, e.Last)
}

// Unwrap exposes both the server's error and the context's.
func (e *Error) Unwrap() []error {
	return slices.DeleteFunc([]error{e.Last, e.Stopped}, func(err error) bool { return err == nil })
}
