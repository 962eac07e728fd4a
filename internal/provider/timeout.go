package provider

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

const (
	baseTimeout = 20 * time.Minute
	// bucketAllowance leaves room for an account whose limits are shared, or lower than we assume.
	bucketAllowance = 5
	// A refresh uses the timeout in state, so one that always fails could never be corrected.
	shortestRead = 5 * time.Minute
	longestDrain = time.Hour // the most that a target group's deregistration delay can be
)

// configuredTimeout is zero if the timeouts block does not set the operation's.
func (a *arguments) configuredTimeout(operation string) time.Duration {
	return a.at("timeouts").get(operation).duration()
}

// withBaseTimeout bounds an import or a lookup, which have no timeouts block to advise raising.
func withBaseTimeout(ctx context.Context) (context.Context, func()) {
	return context.WithTimeoutCause(ctx, baseTimeout, fmt.Errorf("timed out after %s", baseTimeout))
}

// defaultTimeout is what the operation's own waits may take, less those for the buckets.
func defaultTimeout(b *fleet.Batch, work fleet.Work) time.Duration {
	timeout := baseTimeout + fleet.Times(work.Waves, b.Roll.HealthTimeout+baseTimeout) + work.WaveTime
	waitsForHealth := b.StatusChecks == fleet.On || b.ReadyTag != "" || b.State == fleet.Stopped || len(b.TargetGroups) > 0
	if waitsForHealth {
		timeout += b.Roll.HealthTimeout
	}
	if slices.ContainsFunc(b.Slots, (*fleet.Slot).Pinned) {
		timeout += fleet.ReleaseLag
	}
	if len(b.TargetGroups) > 0 && work.Terminations+work.Stops > 0 {
		timeout += time.Duration(work.Waves+1) * longestDrain
	}
	return timeout
}

// withTimeout bounds an operation. The default grows with the work of every batch of the provider,
// as they all queue for the same buckets. It never ends an operation that has made progress within baseTimeout.
func (p *account) withTimeout(ctx context.Context, runner *reconcile.Runner, a *arguments, operation string, b *fleet.Batch, work fleet.Work) (context.Context, func()) {
	p.bucketTime.Add(int64(bucketAllowance * p.limits.Emptied().LeastTime(work)))
	if limit := a.configuredTimeout(operation); limit > 0 {
		if operation == "read" {
			limit = max(limit, shortestRead)
		}
		return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %s (timeouts.%s)", reconcile.ErrTimeout, limit, operation))
	}

	own := defaultTimeout(b, work)
	ctx, cancel := context.WithCancelCause(ctx)
	started := time.Now()
	var progressed atomic.Int64 // the time from the start to the last progress
	runner.Progressed = func() { progressed.Store(int64(time.Since(started))) }
	go func() {
		for ctx.Err() == nil {
			limit := max(own+time.Duration(p.bucketTime.Load()), time.Duration(progressed.Load())+baseTimeout)
			if time.Since(started) >= limit {
				cancel(fmt.Errorf("%w after %s (the default of timeouts.%s)", reconcile.ErrTimeout, limit.Round(time.Second), operation))
			}
			select {
			case <-ctx.Done():
			case <-time.After(limit - time.Since(started)):
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
