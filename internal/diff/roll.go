package diff

import (
	"math"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// place is a slot, and what is to become of its member, which is nil if it has none.
type place struct {
	Kept
	successor   *fleet.Member
	outdated    Reason
	awaitsKey   bool // Member is a successor, and the one before it is still there
	isSuccessor bool // Member has yet to show that it can take the key over

	replace, resize bool // at some time in this operation
	down            bool // now: the member is drained, and then terminated or stopped
}

// roll says whose turn it is. It counts what exists and remembers nothing, so a roll that was
// interrupted, reverted or changed goes on from wherever the fleet stands.
//
// Say 10 are wanted, with max_unavailable = 3 and max_surge = 2. One slot is empty and one new member
// is still booting, so 2 are unavailable and 1 more may go down. One old member is shutting down
// beside its successor, so 1 is extra and 1 more successor may be launched.
func (c *Changes) roll(b *fleet.Batch, permit Permit, places []place, extra int) {
	type candidate struct {
		*place
		rank int
	}
	var line []candidate
	unavailable := 0
	for n := range places {
		p := &places[n]
		m, surging := p.Member, p.successor != nil || p.replace && permit.Launching[p.Slot.Key]
		if surging {
			extra++
		}
		switch {
		case m == nil:
			unavailable++
		case p.replace && p.successor != nil && takesOver(b, p.successor, m):
			if p.down = !p.Slot.Pinned(); !p.down {
				line = append(line, candidate{p, rank(b, p.Kept)})
			}
		case p.replace && !surging && p.outdated != Displaced, p.resize && inLine(b, m):
			line = append(line, candidate{p, rank(b, p.Kept)})
		case !available(b, p.Kept):
			if unavailable++; !m.Fresh {
				c.Sick = append(c.Sick, m)
			}
		}
	}
	slices.SortStableFunc(line, func(x, y candidate) int { return y.rank - x.rank })
	for _, p := range line {
		most := b.Roll.Unavailable
		if p.resize || p.Slot.Pinned() {
			most = max(most, 1)
		}
		switch open := permit.Roll && len(line)-c.Begun > permit.HoldBack; {
		case open && unavailable < most:
			p.down, unavailable, c.Begun = true, unavailable+1, c.Begun+1
			continue
		case open && p.replace && !p.Slot.Pinned() && extra < b.Roll.Surge && (permit.NoRoom == nil || !permit.NoRoom(p.Slot)):
			c.Launches, extra, c.Begun = append(c.Launches, p.Slot), extra+1, c.Begun+1
		default:
			c.Waiting++
		}
		if !available(b, p.Kept) {
			unavailable++
		}
	}
}

// available reports whether a roll can count on the member, which needs its volumes for that.
func available(b *fleet.Batch, k Kept) bool {
	return b.Available(k.Member) && len(k.Slot.Lacks(&k.Member.Instance)) == 0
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
func rank(b *fleet.Batch, k Kept) int {
	switch m := k.Member; {
	case len(m.Drained) > 0 || slices.Contains(m.Busy, fleet.Drain) || slices.Contains(m.Busy, fleet.Terminate):
		return math.MaxInt32
	case !available(b, k):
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
