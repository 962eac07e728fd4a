package retry

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// failure is an error that carries its own class.
type failure Class

func (failure) Error() string { return "refused" }

func newEngine(policy Policy) *Engine {
	return &Engine{
		Policy: policy, Random: func() float64 { return 0.5 }, Log: slog.New(slog.DiscardHandler),
		Classify: func(err error) Class {
			if class, ok := errors.AsType[failure](err); ok {
				return Class(class)
			}
			return Transient
		},
	}
}

// roomy is a call that its gate never holds up.
func roomy() Call {
	return Call{Name: "Ping", Gate: NewGate(Limit{Requests: Bucket{1000, 1000}, Instances: Bucket{1000, 1000}})}
}

// failing makes a call that fails as the script says and then succeeds, and returns when each attempt began.
func failing(ctx context.Context, policy Policy, script ...Class) (starts []time.Duration, err error) {
	began := time.Now()
	_, err = Do(ctx, newEngine(policy), roomy(), func(context.Context, Attempt) (bool, error) {
		starts = append(starts, time.Since(began))
		if len(starts) > len(script) {
			return true, nil
		}
		return false, failure(script[len(starts)-1])
	})
	return starts, err
}

func TestBackoff(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		policy Policy
		want   []time.Duration
	}{
		"fixed":                        {Policy{Backoff: Fixed, Interval: 30 * s}, []time.Duration{0, 30 * s, 60 * s, 90 * s}},
		"linear":                       {Policy{Backoff: Linear, Interval: 2 * s}, []time.Duration{0, 2 * s, 6 * s, 12 * s}},
		"linear, capped":               {Policy{Backoff: Linear, Interval: 2 * s, MaxInterval: 3 * s}, []time.Duration{0, 2 * s, 5 * s, 8 * s}},
		"exponential, halved by luck":  {Policy{Interval: 2 * s}, []time.Duration{0, s, 3 * s, 7 * s}},
		"interval above the usual cap": {Policy{Interval: 40 * s}, []time.Duration{0, 20 * s, 40 * s, 60 * s}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				starts, err := failing(t.Context(), c.policy, Transient, Transient, Transient)
				if err != nil || !slices.Equal(starts, c.want) {
					t.Fatalf("attempts at %v, error %v; want %v", starts, err, c.want)
				}
			})
		})
	}
}

func TestWhenTheEngineGivesUp(t *testing.T) {
	for name, c := range map[string]struct {
		policy   Policy
		class    Class
		attempts int
	}{
		"fatal":                    {Policy{}, Fatal, 1},
		"transient":                {Policy{}, Transient, 10},
		"expired":                  {Policy{}, Expired, 2},
		"not visible":              {Policy{Backoff: Fixed, Interval: 30 * time.Second}, NotVisible, 5},
		"throttle, max_attempts":   {Policy{MaxAttempts: 3}, Throttle, 3},
		"transient, more attempts": {Policy{MaxAttempts: 12}, Transient, 12},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				starts, err := failing(t.Context(), c.policy, slices.Repeat([]Class{c.class}, 100)...)
				gaveUp, ok := errors.AsType[*Error](err)
				if !ok || gaveUp.Attempts != c.attempts || len(starts) != c.attempts || !errors.Is(err, failure(c.class)) {
					t.Fatalf("%d attempts, error %v; want %d and the cause", len(starts), err, c.attempts)
				}
				if idle := time.Since(began) - starts[len(starts)-1]; idle != 0 {
					t.Fatalf("waited %s after the last attempt", idle)
				}
			})
		})
	}
}

func TestThrottlesAreRetriedUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		starts, err := failing(ctx, Policy{}, slices.Repeat([]Class{Throttle}, 10_000)...)
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, failure(Throttle)) || time.Since(began) != time.Hour || len(starts) < int(time.Hour/defaultMaxInterval) {
			t.Fatalf("%d attempts over %s: %v", len(starts), time.Since(began), err)
		}
	})
}

func TestNothingIsSentAfterCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if starts, err := failing(ctx, Policy{}); len(starts) != 0 || !errors.Is(err, context.Canceled) {
		t.Fatalf("%d attempts, error %v", len(starts), err)
	}
}

func TestAnAttemptLingersForItsReply(t *testing.T) {
	for replyAfter, wantReply := range map[time.Duration]bool{4 * time.Second: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			call, began := roomy(), time.Now()
			call.Linger = 5 * time.Second
			replied, err := Do(ctx, newEngine(Policy{}), call, func(ctx context.Context, _ Attempt) (bool, error) {
				cancel()
				err := sleep(ctx, replyAfter)
				return err == nil, err
			})
			gaveUp, _ := errors.AsType[*Error](err)
			if replied != wantReply || time.Since(began) != min(replyAfter, call.Linger) || !replied && !gaveUp.Unsure {
				t.Fatalf("reply after %s: got one %t after %s, error %v", replyAfter, replied, time.Since(began), err)
			}
		})
	}
}

func TestARequestInDoubtIsNeverChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, script := roomy(), []Class{Throttle, Transient, Throttle, NotVisible, success}
		call.Instances = 100
		var attempts []Attempt
		_, err := Do(t.Context(), newEngine(Policy{}), call, func(_ context.Context, attempt Attempt) (bool, error) {
			attempts = append(attempts, attempt)
			if class := script[len(attempts)-1]; class != success {
				return false, failure(class)
			}
			return true, nil
		})
		want := []Attempt{{100, false}, {48, false}, {48, true}, {48, true}, {48, true}}
		if err != nil || !slices.Equal(attempts, want) {
			t.Fatalf("attempts %v, error %v; want %v", attempts, err, want)
		}
	})
}
