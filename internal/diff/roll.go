package diff

import (
	"math"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// turn is an outcome as it stands in this round.
type turn struct {
	*Outcome
	// restarts is false of a member to be restarted, once AWS has refused it a step of that.
	restarts bool
	// down means that its turn in the roll has come: it is drained, and then terminated or stopped.
	down bool

	// A successor is looked after under an outcome of its own.
	awaitsKey   bool // the member before it is still there
	isSuccessor bool // it has yet to show that it can take the key over
}

// roll says whose turn it is. It counts what exists and remembers nothing, so a roll that was
// interrupted, reverted or changed goes on from wherever the fleet stands.
//
// Say 10 are wanted, with max_unavailable = 3 and max_surge = 2. One slot is empty and one new member
// is still booting, so 2 are unavailable and 1 more may go down. One old member is shutting down
// beside its successor, so 1 is extra and 1 more successor may be launched.
func (c *Changes) roll(round Round, turns []turn, extra int) {
	b := c.batch
	type candidate struct {
		*turn
		rank int
	}
	var line []candidate
	unavailable := 0
	for n := range turns {
		t := &turns[n]
		m, surging := t.Member, t.Successor != nil || t.Fate == Replaced && round.Launching[t.Slot.Key]
		if surging {
			extra++
		}
		switch {
		case m == nil:
			unavailable++
		case t.Fate == Replaced && t.Successor != nil && takesOver(b, t.Successor, m):
			if t.down = !t.Slot.Pinned(); !t.down {
				line = append(line, candidate{t, rank(b, t.Outcome)})
			}
		case t.Fate == Replaced && !surging && t.Reason != Displaced, t.restarts && inLine(b, m):
			line = append(line, candidate{t, rank(b, t.Outcome)})
		case !available(b, t.Outcome):
			if unavailable++; !m.Fresh {
				c.Sick = append(c.Sick, m)
			}
		}
	}
	slices.SortStableFunc(line, func(x, y candidate) int { return y.rank - x.rank })
	for _, t := range line {
		most := b.Roll.Unavailable
		if t.restarts || t.Slot.Pinned() {
			most = max(most, 1)
		}
		switch open := round.Roll && len(line)-c.Begun > round.HoldBack; {
		case open && unavailable < most:
			t.down, unavailable, c.Begun = true, unavailable+1, c.Begun+1
			continue
		case open && t.Fate == Replaced && !t.Slot.Pinned() && extra < b.Roll.Surge && (round.NoRoom == nil || !round.NoRoom(t.Slot)):
			c.Launch, extra, c.Begun = append(c.Launch, t.Slot), extra+1, c.Begun+1
		default:
			c.Waiting++
		}
		if !available(b, t.Outcome) {
			unavailable++
		}
	}
}

// available reports whether a roll can count on the member, which needs its volumes for that.
func available(b *fleet.Batch, o *Outcome) bool {
	return b.Available(o.Member) && len(o.Slot.Lacks(&o.Member.Instance)) == 0
}

// inLine reports whether a resize of the member has yet to take it out of service.
func inLine(b *fleet.Batch, m *fleet.Member) bool {
	return !m.Off() && m.Phase != fleet.Marked && b.State != fleet.Stopped
}

// takesOver reports whether losing the member costs nothing, now that it has this successor.
func takesOver(b *fleet.Batch, successor, m *fleet.Member) bool {
	return b.MayChange(successor) && (b.Ready(successor) || b.State == "" && m.Off() && successor.Off() && !successor.Fresh)
}

// rank is higher the less it costs to take the member down. One that is on its way keeps its turn.
func rank(b *fleet.Batch, o *Outcome) int {
	switch m := o.Member; {
	case len(m.Drained) > 0 || slices.Contains(m.Busy, fleet.Drain) || slices.Contains(m.Busy, fleet.Terminate):
		return math.MaxInt32
	case !available(b, o):
		return 2 + b.Absences(m)
	case m.Off():
		return 1
	}
	return 0
}

// standsInFor is true of a successor that serves while its member, which AWS would not let go, comes back into service.
func standsInFor(b *fleet.Batch, successor, m *fleet.Member) bool {
	if m == nil || m.GivenUp || m.State != fleet.Running || m.Refused(fleet.Register) {
		return false
	}
	return m.Refused(fleet.Drain, fleet.Terminate) && !b.Ready(m) && b.Ready(successor)
}
