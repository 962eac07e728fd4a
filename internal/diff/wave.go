package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// Wave is the part of the replacements that may start now.
type Wave struct {
	Down  []Replacement // are terminated first
	Surge []Replacement // get a successor first
	// Unready is what holds the roll up, if it is somebody's health.
	Unready []*fleet.Member
}

// ready reports whether a member can take its share of the work.
func ready(b *fleet.Batch, m *fleet.Member) bool { return m.Serves(b.TargetGroups...) }

// NextWave keeps a roll within its bounds. It is empty until the last wave, whose Surge
// had the given keys, is complete.
func (c *Changes) NextWave(b *fleet.Batch, surging map[string]bool) (w Wave) {
	busy := len(c.Remove)+len(c.Launch)+len(c.Adopt) > 0
	for _, r := range c.Replace {
		busy = busy || surging[r.Key]
		if r.Successor != nil {
			w.Unready = append(w.Unready, r.Successor)
		}
	}
	var sick []*fleet.Member
	for _, k := range c.Keep {
		switch m := k.Member; {
		case m.Off() || ready(b, m): // its owner stopped it, not the roll
		case m.Origin == fleet.Launched:
			w.Unready = append(w.Unready, m)
		default:
			sick = append(sick, m)
		}
	}
	if busy || len(w.Unready) > 0 || len(c.Replace) == 0 {
		return w
	}

	// Members that are unavailable already go first, as losing them costs least.
	queue := slices.SortedStableFunc(slices.Values(c.Replace), func(x, y Replacement) int { return absences(b, y.Member) - absences(b, x.Member) })
	empty := len(b.Slots) - len(c.Keep) - len(c.Replace)
	down := min(max(b.Roll.Unavailable-empty-len(sick), 0), len(queue))
	surge := min(max(b.Roll.Surge+empty-len(c.Idle), 0), b.Roll.Surge, len(queue)-down)
	if down+surge == 0 {
		return Wave{Unready: sick}
	}
	return Wave{Down: queue[:down], Surge: queue[down : down+surge]}
}

// absences counts the ways in which a member does not serve. Being stopped is not one.
func absences(b *fleet.Batch, m *fleet.Member) (n int) {
	if m.Off() {
		return 0
	}
	if m.State == fleet.Pending {
		n++
	}
	for _, group := range b.TargetGroups {
		if !m.Serves(group) {
			n++
		}
	}
	return n
}
