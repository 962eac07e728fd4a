package reconcile

import (
	"context"
	"time"
)

// poller spaces observations: soon after something was set going, then more and more
// rarely, so that the wait is never a large part of the whole operation.
type poller struct {
	started, next time.Time
	pause         time.Duration
	// slow is true after a stop or a start, which is never done in under a few seconds.
	slow bool
}

// left is the time until the next observation is due. A roll loses it many times over, and so looks more often.
func (p *poller) left(rolling bool) time.Duration {
	if p.next.IsZero() {
		first, longest := 200*time.Millisecond, 1500*time.Millisecond
		if p.slow {
			first, longest = time.Second, 3*time.Second
		}
		share := time.Since(p.started) / 50
		if rolling {
			longest, share = 1500*time.Millisecond, share/10
			first = max(first, min(share, 5*time.Second))
		}
		p.pause = min(max(2*p.pause, first), max(min(share, 10*time.Second), longest))
		p.next = time.Now().Add(p.pause)
	}
	return time.Until(p.next)
}

func (p *poller) wait(ctx context.Context) error {
	defer p.polled()
	return sleep(ctx, p.left(false))
}

func (p *poller) polled()           { p.next = time.Time{} }
func (p *poller) restart(slow bool) { p.next, p.pause, p.slow = time.Time{}, 0, slow }
func (p *poller) now()              { p.next, p.pause = time.Now(), 0 }
