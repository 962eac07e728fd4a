package reconcile

import (
	"context"
	"time"
)

const (
	longestPause = 10 * time.Second
	// rollPause is short, as a roll loses it several times for each wave.
	rollPause = 700 * time.Millisecond
)

// poller spaces observations: soon after something was set going, then more and more
// rarely, so that the wait is never a large part of the whole operation.
type poller struct {
	started, restarted, next time.Time
	pause                    time.Duration
	// slow is true after a stop or a start, which is never done in under a few seconds.
	slow bool
}

// left is the time until the next observation is due.
func (p *poller) left(rolling bool) time.Duration {
	if p.next.IsZero() {
		p.pause = p.nextPause(rolling)
		p.next = time.Now().Add(p.pause)
	}
	return time.Until(p.next)
}

func (p *poller) nextPause(rolling bool) time.Duration {
	first, longest := 200*time.Millisecond, 1500*time.Millisecond
	if p.slow {
		first, longest = time.Second, 3*time.Second
	}
	share := time.Since(p.started) / 50
	// What a roll loses is a share of each step, however long the roll has taken so far.
	if rolling {
		longest = rollPause
		share = time.Since(p.restarted) / 40
	}
	longest = max(longest, min(share, longestPause))
	return min(max(2*p.pause, first), longest)
}

func (p *poller) wait(ctx context.Context) error {
	defer p.polled()
	return sleep(ctx, p.left(false))
}

func (p *poller) polled() { p.next = time.Time{} }

// restart follows a call whose effect has to be polled for.
func (p *poller) restart(slow bool) {
	*p = poller{started: p.started, restarted: time.Now(), slow: slow}
}

// pollNow makes the next observation due at once.
func (p *poller) pollNow() {
	p.next = time.Now()
	p.pause = 0
}
