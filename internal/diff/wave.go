package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Wave is the part of the replacements, or after those of the resizes, that may start now.
type Wave struct {
	Down   []Replacement // are terminated first
	Surge  []Replacement // get a successor first
	Resize []Kept
	// Unready is what holds the roll up, if it is somebody's health.
	Unready []*fleet.Member
}

// Empty reports whether nothing may start.
func (w Wave) Empty() bool { return len(w.Down)+len(w.Surge)+len(w.Resize) == 0 }

// ready reports whether a member can take its share of the work. In a parked batch that is to be stopped.
func ready(b *fleet.Batch, m *fleet.Member) bool {
	if b.State == fleet.Stopped {
		return m.State == fleet.Stopped
	}
	return !m.Off() && absences(b, m) == 0
}

// NextWave keeps a roll within its bounds. It is empty until the last wave, whose Surge
// had the given keys, is complete.
func (c *Changes) NextWave(b *fleet.Batch, surging map[string]bool) (w Wave) {
	busy := len(c.Remove)+len(c.Launch)+len(c.Adopt)+len(c.Park) > 0
	for _, k := range c.Wake {
		busy = busy || !k.Member.Refused(fleet.Start)
	}
	for _, r := range c.Replace {
		busy = busy || surging[r.Key]
		if r.Successor != nil {
			w.Unready = append(w.Unready, r.Successor)
		}
	}
	var sick []*fleet.Member
	for _, k := range c.Keep {
		switch m := k.Member; {
		case m.MidResize() || m.Refused(fleet.Drain, fleet.Stop, fleet.Retype) || m.Power.Resizing && !k.Slot.AllowsType(m.Type):
			busy = true
		case m.Off() || ready(b, m): // its owner stopped it, not the roll
		case isFresh(m):
			w.Unready = append(w.Unready, m)
		default:
			sick = append(sick, m)
		}
	}
	if busy || len(w.Unready) > 0 {
		return w
	}
	empty := len(b.Slots) - len(c.Keep) - len(c.Replace)
	if len(c.Replace) == 0 {
		return c.nextResizes(b, empty, sick)
	}

	// Members that are unavailable already go first, as losing them costs least.
	queue := slices.SortedStableFunc(slices.Values(c.Replace), func(x, y Replacement) int { return absences(b, y.Member) - absences(b, x.Member) })
	down := min(max(b.Roll.Unavailable-empty-len(sick), 0), len(queue))
	surge := min(max(b.Roll.Surge+empty-len(c.Idle), 0), b.Roll.Surge, len(queue)-down)
	if down+surge == 0 {
		return Wave{Unready: sick}
	}
	return Wave{Down: queue[:down], Surge: queue[down : down+surge]}
}

func (c *Changes) nextResizes(b *fleet.Batch, empty int, sick []*fleet.Member) Wave {
	queue := slices.DeleteFunc(slices.Clone(c.Resize), func(k Kept) bool { return k.Member.Off() || b.State == fleet.Stopped })
	if len(queue) == 0 {
		return Wave{}
	}
	slices.SortStableFunc(queue, func(x, y Kept) int { return absences(b, y.Member) - absences(b, x.Member) })
	size, others := max(b.Roll.Unavailable, 1)-empty, len(sick)
	for _, k := range queue {
		if !ready(b, k.Member) {
			others-- // stopping it takes nothing more away
		}
	}
	if size = min(size-others, len(queue)); size <= 0 {
		return Wave{Unready: sick}
	}
	return Wave{Resize: queue[:size]}
}

// absences counts the ways in which a member does not serve. Being stopped is not one.
func absences(b *fleet.Batch, m *fleet.Member) (n int) {
	if m.Off() {
		return 0
	}
	if m.State != fleet.Running || b.WaitForChecks && !m.Power.ChecksPassed {
		n++
	}
	for _, group := range b.TargetGroups {
		if !b.Serves(&m.Instance, group) {
			n++
		}
	}
	return n
}
