// Package retry paces calls to a rate-limited server and tries failed ones again.
// It knows nothing of AWS or Terraform: the caller supplies limits and classifies errors.
package retry

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const attemptTimeout = time.Minute

// Class is the kind of a failure, which decides the reaction to it.
type Class int

// The classes that Engine.Classify may return.
const (
	success    Class = iota
	Fatal            // not tried again
	Throttle         // refused for its rate; nothing happened
	Transient        // may or may not have happened
	NotVisible       // names something too new for the server to know
	Expired          // credentials were stale; worth one more try
)

// Engine runs calls under a Policy. It is safe for concurrent use.
type Engine struct {
	Policy   Policy
	Classify func(error) Class
	Random   func() float64 // in [0, 1)
	Log      *slog.Logger

	attempts, throttles atomic.Int64
}

// Call describes one logical request.
type Call struct {
	Name   string
	Gate   *Gate
	Shared *Gate // optional: a request bucket that several APIs also draw on

	// Instances is the most that the call wants to act on. An attempt may be granted fewer.
	Instances int

	// Linger is how long an attempt under way may go on after cancellation, so that its reply is not lost.
	Linger time.Duration
}

// Attempt is what one try may do.
type Attempt struct {
	Instances int
	// Repeat means that the previous request must be sent again unchanged.
	Repeat bool
}

// Counts returns how many attempts the engine has made, and how many were throttled.
func (e *Engine) Counts() (attempts, throttles int64) {
	return e.attempts.Load(), e.throttles.Load()
}

// Stagger waits a random part of the policy's InitialJitter.
func (e *Engine) Stagger(ctx context.Context) error {
	return sleep(ctx, time.Duration(e.Random()*float64(e.Policy.InitialJitter)))
}

// Do tries send until it succeeds or the policy gives up. No attempt starts after ctx
// has ended, and nothing waits after the last one. Any error is an *Error.
func Do[T any](ctx context.Context, e *Engine, call Call, send func(context.Context, Attempt) (T, error)) (T, error) {
	var none T
	h := history{call: call, policy: e.Policy, started: time.Now(), failures: map[Class]int{}}
	for {
		reserved, err := call.Gate.admit(ctx, h.demand(), call.Shared)
		if err != nil {
			return none, h.giveUp(err)
		}
		attemptCtx, release := call.attemptContext(ctx)
		result, err := send(attemptCtx, h.begin(reserved))
		release()

		class := success
		if err != nil {
			class = e.Classify(err)
		}
		e.attempts.Add(1)
		if class == Throttle {
			e.throttles.Add(1)
		}
		reserved.finish(class)
		if err == nil {
			return result, nil
		}

		// If we cut the attempt short ourselves, the failure before it is the one to report.
		cutShort := ctx.Err() != nil && class == Transient
		if cutShort && h.lastErr != nil {
			h.failures[class]++
		} else {
			h.fail(class, err)
		}
		if h.exhausted() {
			return none, h.giveUp(context.Cause(ctx))
		}
		wait := h.delay(e.Random())
		e.Log.DebugContext(ctx, "retrying", "call", call.Name, "attempt", h.attempts, "wait", wait.String(), "error", err.Error())
		if err := sleep(ctx, wait); err != nil {
			return none, h.giveUp(err)
		}
	}
}

// attemptContext ends after attemptTimeout, or Linger after ctx does.
func (c Call) attemptContext(ctx context.Context) (context.Context, func()) {
	attemptCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	stop := context.AfterFunc(ctx, func() {
		_ = sleep(attemptCtx, c.Linger)
		cancel()
	})
	return attemptCtx, func() {
		stop()
		cancel()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
