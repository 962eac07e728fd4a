package reconcile

import (
	"cmp"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// pollLead is how long before a transition is expected to end that the polls for it begin.
const pollLead = time.Second

// transitions times the boots, status checks, stops and shutdowns of a roll, to spare the polls that would show nothing.
//
// Say the quickest stop so far took 30 s. The next member to stop is then polled after 10 s and
// 20 s, in case it is much quicker, and with every poll from 29 s on.
type transitions struct {
	batch    *fleet.Batch
	record   *fleet.Record
	underWay map[*fleet.Member]transition
	quickest map[fleet.State]time.Duration
}

// transition is a member's time in a state that it leaves by itself. Running stands for the wait for status checks.
type transition struct {
	state         fleet.State
	began, polled time.Time
}

func newTransitions(b *fleet.Batch, record *fleet.Record) *transitions {
	return &transitions{batch: b, record: record, quickest: map[fleet.State]time.Duration{}}
}

// note starts the clock of each transition that has begun, and learns from those that have ended.
func (t *transitions) note(awaited []*fleet.Member) {
	before := t.underWay
	t.underWay = map[*fleet.Member]transition{}
	for _, m := range where(awaited, t.inTransition) {
		if before[m].state == m.State {
			t.underWay[m] = before[m]
		} else {
			t.underWay[m] = transition{state: m.State, began: time.Now(), polled: time.Now()}
		}
	}
	for m, was := range before {
		if t.underWay[m].state != was.state {
			took := time.Since(was.began)
			t.quickest[was.state] = min(took, cmp.Or(t.quickest[was.state], took))
		}
	}
}

func (t *transitions) inTransition(m *fleet.Member) bool {
	if m.State == fleet.Running {
		return !t.record.Readiness(t.batch).Works(m)
	}
	return m.State != fleet.Stopped
}

// untilDue is the time until the first of the members is worth a poll. One that is in no transition always is.
func (t *transitions) untilDue(members ...*fleet.Member) time.Duration {
	if len(members) == 0 {
		return 0
	}
	soonest := maxPollInterval
	for _, m := range members {
		current, timed := t.underWay[m]
		if !timed {
			return 0
		}
		untilExpected := t.quickest[current.state] - pollLead - time.Since(current.began)
		untilCheck := maxPollInterval - time.Since(current.polled)
		soonest = min(soonest, untilExpected, untilCheck)
	}
	return soonest
}

// takeDue returns the members that are worth a poll now, and notes that they get one.
func (t *transitions) takeDue(members []*fleet.Member) []*fleet.Member {
	due := where(members, func(m *fleet.Member) bool { return t.untilDue(m) <= 0 })
	for _, m := range due {
		if current, timed := t.underWay[m]; timed {
			current.polled = time.Now()
			t.underWay[m] = current
		}
	}
	return due
}
