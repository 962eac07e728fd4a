package diff

import (
	"math"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// turn is an outcome, and what the roll does about it in this round.
type turn struct {
	*Outcome
	// restarts is false of a member to be restarted, once AWS has refused it a step of that, or the roll has stopped.
	restarts bool
	// down means that its turn in the roll has come: it is drained, and then terminated or stopped.
	down bool
	// available is set for those in the line.
	available bool
	rank      int // its priority in the line

	// A successor is looked after under an outcome of its own.
	awaitsKey   bool // the member before it is still there
	isSuccessor bool // it has yet to show that it can take the key over
}

// roll says whose turn it is. It counts what exists and remembers nothing, so a roll that was
// interrupted, reverted or changed goes on from wherever the fleet stands.
//
// Each member in line goes down if max_unavailable allows one more. If not, it gets a successor
// beside it if max_surge allows one more. Otherwise it waits. extra is how much of max_surge is
// taken up by instances that get no key.
//
// Say 10 are wanted, with max_unavailable = 3 and max_surge = 2. One slot is empty and one new member
// is still booting, so 2 are unavailable and 1 more may go down. One old member is shutting down
// beside its successor, so 1 is extra and 1 more successor may be launched.
func (c *Changes) roll(round Round, turns []turn, holders volumeHolders, extra int) {
	q := c.queue(round, turns, holders)
	extra += q.surging
	for _, t := range q.line {
		most := c.batch.Roll.Unavailable
		if !t.SuccessorComesFirst() {
			most = max(most, 1) // it cannot be done without going down
		}
		// A wave ends where only the HoldBack members of later waves are left in line.
		waveHasRoom := len(q.line)-c.Begun > round.HoldBack
		mayBegin := round.Roll && !round.refusesSuccessor(t)
		open := mayBegin && waveHasRoom
		// Members that exchange volumes would wait for each other for ever, so one more may go down.
		unblocks := mayBegin && q.awaited[t.Outcome] && q.unavailable == q.blocked

		goesDown := open && q.unavailable < most || unblocks && most > 0
		maySurge := open && t.SuccessorComesFirst() && extra < c.batch.Roll.Surge
		switch {
		case goesDown:
			t.down = true
			c.Begun++
		case maySurge && round.hasRoom(t.Slot):
			c.Launch = append(c.Launch, t.Slot)
			extra++
			c.Begun++
		default:
			c.Waiting++
		}
		if goesDown || !t.available {
			q.unavailable++
		}
	}
}

// refusesSuccessor reports whether the member is to be replaced by a launch that EC2 refuses.
func (r Round) refusesSuccessor(t *turn) bool {
	return t.Fate == Replaced && t.Successor == nil && r.Refused != nil && r.Refused(t.Slot)
}

func (r Round) hasRoom(slot *fleet.Slot) bool { return r.NoRoom == nil || !r.NoRoom(slot) }

// queue is the fleet as a roll counts it.
type queue struct {
	// line is the members whose turn has yet to come, the cheapest to lose first.
	line []*turn
	// unavailable counts the keys outside the line that have no member which serves.
	unavailable int
	// blocked counts those of them whose member waits for a volume that one in the line has.
	blocked int
	// awaited is the members in the line that have such a volume.
	awaited map[*Outcome]bool
	// surging counts the members that have a successor beside them, or one on its way.
	surging int
}

// queue lines the members up and counts the rest. A member whose successor is ready skips the line, as losing it costs nothing.
func (c *Changes) queue(round Round, turns []turn, holders volumeHolders) queue {
	b := c.batch
	q := queue{awaited: map[*Outcome]bool{}}
	var unavailable Outcomes
	for n := range turns {
		t := &turns[n]
		replaced := t.Fate == Replaced
		surging := t.Successor != nil || replaced && round.Launching[t.Key]
		successorReady := replaced && t.Successor != nil && c.takesOver(t.Successor, t.Member)
		// The successor of a displaced member is adopted, and not launched.
		awaitsLaunch := replaced && !surging && t.Reason != Displaced
		awaitsStop := t.restarts && stopNeedsTurn(b, t.Member)
		if surging {
			q.surging++
		}
		switch {
		case t.Member == nil:
			q.unavailable++
		case successorReady && t.SuccessorComesFirst() && !round.Stopped:
			t.down = true
		case successorReady, awaitsLaunch, awaitsStop, t.Swaps && t.Fate == Kept:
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
	for _, t := range q.line {
		t.available = c.available(t.Outcome)
		t.rank = c.rank(t, q.awaited[t.Outcome])
	}
	slices.SortStableFunc(q.line, func(x, y *turn) int { return y.rank - x.rank })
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

// rank says how soon a member in the line has its turn. The highest goes first.
func (c *Changes) rank(t *turn, awaited bool) int {
	switch {
	case onItsWayDown(t.Member):
		return math.MaxInt32 // so that it keeps its turn
	case awaited:
		return math.MaxInt32 - 1
	case !t.available && !servesInAnyGroup(t.Member):
		return 3 + c.readiness().Absences(t.Member)
	case !t.available:
		return 2 + c.readiness().Absences(t.Member)
	case t.Member.Off():
		return 1
	}
	return 0
}

// servesInAnyGroup is true too of a member that is unavailable only because it has yet to join a new group.
func servesInAnyGroup(m *fleet.Member) bool {
	return slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Health.Serves() })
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
	if !s.readiness().Available(m) {
		return false
	}
	old := s.misplacedVolumes(o.Slot, m)
	if len(o.Slot.Lacks(&m.Instance)) == 0 {
		stillDetaching := m.LostVolume && len(old) > 0 && !m.Refused(fleet.Detach)
		return !stillDetaching
	}
	swapBegun := m.LostVolume || slices.ContainsFunc(old, func(v *fleet.Volume) bool { return v.InTransit })
	return len(old) > 0 && !swapBegun
}

// stopNeedsTurn reports whether the member has to wait for its turn before it is stopped. One that
// is stopped already, has had its turn, or is to stay stopped anyway does not.
func stopNeedsTurn(b *fleet.Batch, m *fleet.Member) bool {
	return !m.Off() && m.Phase != fleet.Marked && b.State != fleet.Stopped
}

// takesOver reports whether losing the member costs nothing, now that it has this successor.
func (s *settings) takesOver(successor, m *fleet.Member) bool {
	b := s.batch
	// Without instance_state, an instance that we did not start may stay stopped in place of a stopped member.
	mayStayOff := b.State == "" && m.Off() && !successor.Fresh
	ready := s.readiness().Ready(successor) || mayStayOff && successor.Off()
	return b.MayChange(successor) && ready
}

// standsInFor reports whether a successor has to go on serving for now: AWS would not
// drain or terminate the member, which therefore stays, and is not back in service yet.
func (s *settings) standsInFor(successor, m *fleet.Member) bool {
	if m == nil || !m.Refused(fleet.Drain, fleet.Terminate) {
		return false
	}
	canReturn := m.State == fleet.Running && !m.GivenUp && !m.Refused(fleet.Register)
	return canReturn && !s.readiness().Ready(m) && s.readiness().Ready(successor)
}
