package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const unreadyShown = 3

// roller takes the replacements and resizes through their waves.
type roller struct {
	batch *fleet.Batch

	rolling bool
	surging map[string]bool // the keys that get a successor in this wave
	// halted stops all launches.
	halted       bool
	unreadySince time.Time
	// waves counts those begun, and due is when the one that is pausing may.
	waves int
	due   time.Time
	err   error
}

// advance returns the slots to launch for, and the members whose health the roll waits for.
// If it has changed a member's role, the diff must be taken again.
func (r *roller) advance(c *diff.Changes, launching bool) (launch []*fleet.Slot, unready []*fleet.Member, changed bool) {
	if r.halted {
		return nil, nil, false
	}
	// A key is refilled only once its old instance is gone, or the roll would exceed its surge.
	vacating := map[string]bool{}
	for _, t := range c.Remove {
		vacating[t.Key] = true
		r.rolling = r.rolling || t.Reason == diff.HalfReplaced
	}
	var wave diff.Wave
	if r.rolling = r.rolling || len(c.Replace)+len(c.Resize) > 0; r.rolling {
		wave = c.NextWave(r.batch, r.surging)
	}
	unready = wave.Unready
	if len(unready) == 0 {
		unready = c.Unready
	}
	if r.begin(wave) || r.giveUp(c, unready, launching) {
		return nil, nil, true
	}
	launch = slices.DeleteFunc(slices.Clone(c.Launch), func(slot *fleet.Slot) bool { return vacating[slot.Key] })
	for _, replacement := range c.Replace {
		if r.surging[replacement.Key] && replacement.Successor == nil {
			launch = append(launch, replacement.Slot)
		}
	}
	return launch, unready, false
}

// pausing reports whether a wave is only waiting for rolling_update.pause to pass.
func (r *roller) pausing() bool { return !r.due.IsZero() && !r.halted }

func (r *roller) begin(wave diff.Wave) bool {
	if wave.Empty() {
		r.due = time.Time{}
		return false
	}
	if r.waves > 0 && r.due.IsZero() {
		r.due = time.Now().Add(r.batch.Roll.Pause)
	}
	if time.Now().Before(r.due) {
		return false
	}
	r.waves, r.due, r.surging = r.waves+1, time.Time{}, map[string]bool{}
	for _, k := range wave.Resize {
		k.Member.Power.Resizing = true
	}
	for _, replacement := range wave.Surge {
		r.surging[replacement.Key] = true
	}
	for _, replacement := range wave.Down {
		replacement.Member.Assign(fleet.Retiring, replacement.Key)
	}
	return true
}

// giveUp stops the roll once a wave has had its time, and retires the successors that never became ready.
func (r *roller) giveUp(c *diff.Changes, unready []*fleet.Member, launching bool) bool {
	if len(unready) == 0 || launching {
		r.unreadySince = time.Time{}
		return false
	}
	if r.unreadySince.IsZero() {
		r.unreadySince = time.Now()
	}
	if time.Since(r.unreadySince) < r.batch.Roll.HealthTimeout {
		return false
	}
	r.halted = true
	kind := ErrUnready
	if r.rolling {
		kind = ErrUnhealthy
	}
	r.err = fmt.Errorf("%w within %s: %d instances are not serving; %s", kind, r.batch.Roll.HealthTimeout, len(unready), r.conditions(unready))
	if slices.ContainsFunc(c.Replace, func(replacement diff.Replacement) bool { return replacement.Successor != nil }) {
		r.err = fmt.Errorf("%w. The wave's extra instances were terminated", r.err)
	}
	for _, replacement := range c.Replace {
		if replacement.Successor != nil {
			replacement.Successor.Assign(fleet.Retiring, "")
		}
	}
	return true
}

// conditions says of a few members why they are not ready.
func (r *roller) conditions(members []*fleet.Member) string {
	var examples []string
	for _, m := range members[:min(len(members), unreadyShown)] {
		condition := string(m.State)
		if r.batch.WaitForChecks && m.State == fleet.Running && !m.Power.ChecksPassed {
			condition = "not passing its status checks"
		}
		for _, t := range m.Targets {
			if t.Health != fleet.Serving {
				condition = t.Detail
			}
		}
		examples = append(examples, fmt.Sprintf("%q (%s) is %s", m.Key(), m.ID, condition))
	}
	return strings.Join(examples, ", ")
}
