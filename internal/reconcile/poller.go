package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const (
	// maxPollInterval bounds the interval however long the operation has run.
	maxPollInterval = 10 * time.Second
	// rollPollInterval is short, as each wave of a roll waits for several polls.
	rollPollInterval = 700 * time.Millisecond
)

// poller spaces observations: soon after something was set going, then more and more
// rarely, so that the wait is never a large part of the whole operation.
type poller struct {
	started, restarted time.Time
	// next is zero until the next poll has been scheduled.
	next     time.Time
	interval time.Duration
	// slow is true after a stop or a start, which is never done in under a few seconds.
	slow bool
}

// untilNext schedules the next poll, unless it has been, and returns the time until then.
func (p *poller) untilNext(rolling bool) time.Duration {
	if p.next.IsZero() {
		p.interval = p.nextInterval(rolling)
		p.next = time.Now().Add(p.interval)
	}
	return time.Until(p.next)
}

// nextInterval doubles the last one, up to a ceiling that rises with the time spent.
// Five minutes into an operation that does not roll, the ceiling is a fiftieth of that: six seconds.
func (p *poller) nextInterval(rolling bool) time.Duration {
	floor := 200 * time.Millisecond
	ceiling := 1500 * time.Millisecond
	if p.slow {
		floor = time.Second
		ceiling = 3 * time.Second
	}
	share := time.Since(p.started) / 50
	// A roll is delayed at every step, so its share is of the present step and not of the whole.
	if rolling {
		ceiling = rollPollInterval
		share = time.Since(p.restarted) / 60
	}
	ceiling = max(ceiling, min(share, maxPollInterval))
	return min(max(2*p.interval, floor), ceiling)
}

func (p *poller) wait(ctx context.Context) error {
	defer p.polled()
	return sleep(ctx, p.untilNext(false))
}

func (p *poller) polled() { p.next = time.Time{} }

// restart goes back to short intervals, after a call whose effect has to be polled for.
func (p *poller) restart(slow bool) {
	*p = poller{started: p.started, restarted: time.Now(), slow: slow}
}

// pollNow makes the next poll due at once.
func (p *poller) pollNow() {
	p.next = time.Now()
	p.interval = 0
}

const unseenRetry = 3 * time.Second

// UntilSeen repeats a lookup while what it cannot find may only be too new for AWS to list. A plan needs
// that too, as Terraform plans again during an apply, a moment after it has made what the batch refers to.
func UntilSeen(ctx context.Context, look func() error) error {
	started := time.Now()
	for {
		err := look()
		missing := errors.Is(err, fleet.ErrUnknownID) || errors.Is(err, fleet.ErrNoTargetGroup)
		if !missing || time.Since(started) >= fleet.ReferenceLag {
			return err
		}
		if ended := sleep(ctx, unseenRetry); ended != nil {
			return errors.Join(err, ended)
		}
	}
}
