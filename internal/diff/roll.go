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
func (c *Changes) roll(round Round, turns []turn, holders volumeHolders, extra int) {
	b := c.batch
	q := c.queue(round, turns, holders)
	extra += q.surging
	for _, t := range q.line {
		most := b.Roll.Unavailable
		if t.Fate != Replaced || t.Slot.Pinned() {
			most = max(most, 1) // it cannot be done without going down
		}
		refused := t.Fate == Replaced && t.Successor == nil && round.Refused != nil && round.Refused(t.Slot)
		open := round.Roll && len(q.line)-c.Begun > round.HoldBack && !refused
		// Members that exchange volumes would wait for each other for ever, so one more may go down.
		unblocks := round.Roll && q.awaited[t.Outcome] && q.unavailable == q.blocked && !refused
		maySurge := t.Fate == Replaced && !t.Slot.Pinned() && extra < b.Roll.Surge
		switch {
		case open && q.unavailable < most, unblocks && most > 0:
			t.down = true
			q.unavailable++
			c.Begun++
			continue
		case open && maySurge && (round.NoRoom == nil || !round.NoRoom(t.Slot)):
			c.Launch = append(c.Launch, t.Slot)
			extra++
			c.Begun++
		default:
			c.Waiting++
		}
		if !c.available(t.Outcome) {
			q.unavailable++
		}
	}
}

// queue is the fleet as a roll counts it.
type queue struct {
	// line is the members whose turn has yet to come, the cheapest to lose first.
	line []*turn
	// Of the others: how many are unavailable, how many of those only wait for a volume
	// that a member in awaited has, and how many have a successor beside them.
	unavailable, blocked, surging int
	awaited                       map[*Outcome]bool
}

// queue also takes down the members whose successors are ready, as that costs nothing.
func (c *Changes) queue(round Round, turns []turn, holders volumeHolders) queue {
	b, q := c.batch, queue{awaited: map[*Outcome]bool{}}
	var unavailable Outcomes
	for n := range turns {
		t := &turns[n]
		replaced := t.Fate == Replaced
		surging := t.Successor != nil || replaced && round.Launching[t.Key]
		succeeded := replaced && t.Successor != nil && takesOver(b, t.Successor, t.Member)
		if surging {
			q.surging++
		}
		switch {
		case t.Member == nil:
			q.unavailable++
		case succeeded && !t.Slot.Pinned():
			t.down = true
		case succeeded, replaced && !surging && t.Reason != Displaced, t.restarts && inLine(b, t.Member), t.Swaps:
			q.line = append(q.line, t)
		case !c.available(t.Outcome):
			unavailable = append(unavailable, t.Outcome)
			if !t.Member.Fresh {
				c.Sick = append(c.Sick, t.Member)
			}
		}
	}
	q.unavailable += len(unavailable)
	q.findBlocked(unavailable, holders)
	q.sortLine(c)
	return q
}

// findBlocked counts the members that can do nothing until one in the line has had its turn.
func (q *queue) findBlocked(unavailable Outcomes, holders volumeHolders) {
	if len(holders) == 0 {
		return
	}
	waiting := map[*Outcome]bool{}
	for _, t := range q.line {
		waiting[t.Outcome] = true
	}
	for _, o := range unavailable {
		blockers := holders.blocking(o).Where(func(holder *Outcome) bool { return waiting[holder] })
		if len(blockers) > 0 {
			q.blocked++
		}
		for _, holder := range blockers {
			q.awaited[holder] = true
		}
	}
}

// sortLine puts first a member that is on its way down already, so that it keeps its turn.
func (q *queue) sortLine(c *Changes) {
	type ranked struct {
		*turn
		rank int
	}
	line := fleet.Map(q.line, func(t *turn) ranked {
		switch m := t.Member; {
		case onItsWayDown(m):
			return ranked{t, math.MaxInt32}
		case q.awaited[t.Outcome]:
			return ranked{t, math.MaxInt32 - 1}
		case !c.available(t.Outcome):
			return ranked{t, 2 + c.batch.Absences(m)}
		case m.Off():
			return ranked{t, 1}
		}
		return ranked{t, 0}
	})
	slices.SortStableFunc(line, func(x, y ranked) int { return y.rank - x.rank })
	q.line = fleet.Map(line, func(r ranked) *turn { return r.turn })
}

func onItsWayDown(m *fleet.Member) bool {
	takesAway := func(action *fleet.Action) bool {
		return action == fleet.Drain || action == fleet.Terminate || action == fleet.Detach
	}
	return len(m.Drained) > 0 || slices.ContainsFunc(m.Busy, takesAway)
}

// available reports whether a roll can count on the member. It needs its volumes for that: the new ones, or still the old.
func (s *settings) available(o *Outcome) bool {
	m := o.Member
	if !s.batch.Available(m) {
		return false
	}
	if len(o.Slot.Lacks(&m.Instance)) == 0 {
		return !m.LostVolume || len(s.misplacedVolumes(o.Slot, m)) == 0 || m.Refused(fleet.Detach)
	}
	old := s.misplacedVolumes(o.Slot, m)
	return len(old) > 0 && !m.LostVolume && !slices.ContainsFunc(old, func(v *fleet.Volume) bool { return v.InTransit })
}

// inLine reports whether a resize of the member has yet to take it out of service.
func inLine(b *fleet.Batch, m *fleet.Member) bool {
	return !m.Off() && m.Phase != fleet.Marked && b.State != fleet.Stopped
}

// takesOver reports whether losing the member costs nothing, now that it has this successor.
func takesOver(b *fleet.Batch, successor, m *fleet.Member) bool {
	return b.MayChange(successor) && (b.Ready(successor) || b.State == "" && m.Off() && successor.Off() && !successor.Fresh)
}

// standsInFor is true of a successor that serves while its member, which AWS would not let go, comes back into service.
func standsInFor(b *fleet.Batch, successor, m *fleet.Member) bool {
	if m == nil || m.GivenUp || m.State != fleet.Running || m.Refused(fleet.Register) {
		return false
	}
	return m.Refused(fleet.Drain, fleet.Terminate) && !b.Ready(m) && b.Ready(successor)
}
