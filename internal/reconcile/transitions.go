package reconcile

import (
	"cmp"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// pollLead is how long before a transition is expected to end that the polls for it begin.
const pollLead = time.Second

// transitions times the drains, stops, shutdowns, boots and waits for readiness of a roll, to spare the polls that would show nothing.
//
// Say the quickest stop so far took 30 s. The next member to stop is then polled after 10 s and
// 20 s, in case it is much quicker, and with every poll from 29 s on. A long transition gets three such early polls.
type transitions struct {
	batch    *fleet.Batch
	record   *fleet.Record
	underWay map[*fleet.Member]transition
	quickest map[transitionKind]time.Duration
}

// transition is a member's time in a condition that it leaves by itself.
type transition struct {
	kind          transitionKind
	began, polled time.Time
}

// transitionKind is an instance's state, or one of the waits of a running instance. It is "" for none.
type transitionKind string

const (
	draining transitionKind = "draining"
	warming  transitionKind = "warming"
)

func newTransitions(b *fleet.Batch, record *fleet.Record) *transitions {
	return &transitions{batch: b, record: record, quickest: map[transitionKind]time.Duration{}}
}

// note starts the clock of each transition that has begun, and learns from those that have ended.
func (t *transitions) note(awaited []*fleet.Member) {
	before := t.underWay
	t.underWay = map[*fleet.Member]transition{}
	for _, m := range awaited {
		switch kind := t.kindOf(m); kind {
		case "":
		case before[m].kind:
			t.underWay[m] = before[m]
		default:
			t.underWay[m] = transition{kind: kind, began: time.Now(), polled: time.Now()}
		}
	}
	for m, was := range before {
		if t.underWay[m].kind != was.kind {
			took := time.Since(was.began)
			t.quickest[was.kind] = min(took, cmp.Or(t.quickest[was.kind], took))
		}
	}
}

func (t *transitions) kindOf(m *fleet.Member) transitionKind {
	switch {
	case m.State == fleet.Stopped:
		return ""
	case m.State != fleet.Running:
		return transitionKind(m.State)
	case len(m.Drained) > 0 && len(m.Targets) > 0:
		return draining
	case m.Fresh && !m.WasReady && !t.record.Readiness(t.batch).Ready(m):
		return warming
	}
	return ""
}

// untilDue is the time until the first of the members is worth a poll. One that is in no transition always is.
func (t *transitions) untilDue(members ...*fleet.Member) time.Duration {
	if len(members) == 0 {
		return 0
	}
	soonest := fleet.LongestWait
	for _, m := range members {
		current, timed := t.underWay[m]
		if !timed {
			return 0
		}
		expected := t.quickest[current.kind]
		untilExpected := expected - pollLead - time.Since(current.began)
		untilCheck := max(maxPollInterval, expected/4) - time.Since(current.polled)
		soonest = min(soonest, untilExpected, untilCheck)
	}
	return soonest
}

// takeDue returns the members that are worth a poll now, each once, and notes that they get one.
func (t *transitions) takeDue(members []*fleet.Member) []*fleet.Member {
	taken := map[*fleet.Member]bool{}
	due := where(members, func(m *fleet.Member) bool {
		first := !taken[m]
		taken[m] = true
		return first && t.untilDue(m) <= 0
	})
	for _, m := range due {
		if current, timed := t.underWay[m]; timed {
			current.polled = time.Now()
			t.underWay[m] = current
		}
	}
	return due
}
