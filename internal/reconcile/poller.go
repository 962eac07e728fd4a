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
}

// left is the time until the next observation is due.
func (p *poller) left() time.Duration {
	if p.next.IsZero() {
		longest := min(max(time.Since(p.started)/50, 1500*time.Millisecond), 10*time.Second)
		p.pause = min(max(2*p.pause, 200*time.Millisecond), longest)
		p.next = time.Now().Add(p.pause)
	}
	return time.Until(p.next)
}

func (p *poller) wait(ctx context.Context) error {
	defer p.polled()
	return sleep(ctx, p.left())
}

func (p *poller) polled() { p.next = time.Time{} }
func (p *poller) hurry()  { p.next, p.pause = time.Time{}, 0 }
func (p *poller) now()    { p.next, p.pause = time.Now(), 0 }
