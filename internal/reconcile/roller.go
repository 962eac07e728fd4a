package reconcile

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// slowestStop is the least time that a member gets to stop: bare metal takes over ten minutes.
const slowestStop = 15 * time.Minute

// stage is how far a roll has come. The first wave is a trial: nothing else begins until all of it is done.
// With a pause, the roll then goes on wave by wave. Without, it slides.
//
//	beforeWave ─► opening ─► inWave ─► sliding
//	                 ▲─── pause ─┘
type stage int

const (
	beforeWave stage = iota // nothing begins until all that is under way is done
	opening                 // the next members that the diff picks are a wave
	inWave                  // the others are held back until the wave is done
	sliding                 // a member begins as soon as there is room
	halted                  // nothing more begins in this operation
)

// roller is the clock of a roll. The diff decides whose turn it is; this says when, and gives up on members.
type roller struct {
	batch  *fleet.Batch
	record *fleet.Record
	round  *diff.Round

	stage        stage
	waitingSince map[waitFor]time.Time
	failed       []string // the condition of each member that was given up
	// blockedSince is since when only the health of untouched members has held the roll up.
	blockedSince time.Time
}

// waitFor is a member in one of its waits. A resize has two: for the stop, and for the start.
type waitFor struct {
	*fleet.Member
	fleet.Phase
}

// enter moves the roll to a stage, in which the diff is to keep holdBack members waiting. A halt is final.
func (r *roller) enter(s stage, holdBack int) {
	if r.stage == halted {
		return
	}
	r.stage = s
	r.round.Roll = s != halted
	r.round.HoldBack = holdBack
}

func (r *roller) halt() { r.enter(halted, 0) }

// review gives up on the members whose time is over, and notes a wave that has begun. It reports whether that outdates the diff.
func (r *roller) review(c *diff.Changes) (diffAgain bool) {
	r.record.Rolling = c.Rolls()
	failed := c.Failed
	for _, m := range r.overdue(c.Unready) {
		// A member that is to be stopped may be waiting for its status checks only so that its first boot can finish.
		if r.batch.State == fleet.Stopped && m.State == fleet.Running && r.record.Readiness(r.batch).Works(m) {
			m.FirstBootOver = true
			diffAgain = true
		} else {
			failed = append(failed, m)
		}
	}
	r.giveUp(failed)
	if c.Begun > 0 {
		r.blockedSince = time.Time{}
		if r.stage == opening {
			r.enter(inWave, c.Waiting)
		}
	}
	return diffAgain || len(failed) > 0
}

// overdue times the waits of the unready members, forgets all others, and returns the members whose time is over.
func (r *roller) overdue(unready []*fleet.Member) (late []*fleet.Member) {
	before := r.waitingSince
	r.waitingSince = map[waitFor]time.Time{}
	for _, m := range unready {
		wait := waitFor{m, m.Phase}
		r.waitingSince[wait] = cmp.Or(before[wait], time.Now())
		limit := r.batch.Roll.HealthTimeout
		if m.State == fleet.Stopping {
			limit = max(limit, slowestStop)
		}
		if time.Since(r.waitingSince[wait]) >= limit {
			late = append(late, m)
		}
	}
	return late
}

// giveUp stops waiting for the members. Even one of them halts the roll.
func (r *roller) giveUp(members []*fleet.Member) {
	for _, m := range members {
		r.halt()
		if !m.GivenUp {
			m.GivenUp = true
			r.failed = append(r.failed, m.Label()+" is "+r.record.Readiness(r.batch).Condition(m))
		}
	}
}

// nextWave is called when all that was begun is done. It reports whether more may begin, and after what pause.
func (r *roller) nextWave() (more bool, pause time.Duration) {
	switch {
	case r.stage == beforeWave:
		r.enter(opening, 0)
		return true, 0
	case r.stage == inWave && r.batch.Roll.Pause == 0:
		r.enter(sliding, 0)
		return true, 0
	case r.stage == inWave:
		r.enter(opening, 0)
		return true, r.batch.Roll.Pause
	}
	return false, 0
}

// waitsForSick reports whether a roll that has no room should wait on. Unhealthy members count against
// max_unavailable, so it gets room if they recover. They have health_timeout to do so.
func (r *roller) waitsForSick(sick []*fleet.Member) bool {
	r.blockedSince = cmp.Or(r.blockedSince, time.Now())
	if r.stage != halted && time.Since(r.blockedSince) >= r.batch.Roll.HealthTimeout {
		r.giveUp(sick)
	}
	return r.stage != halted && len(sick) > 0
}

// err names the members that were given up.
func (r *roller) err() error {
	if len(r.failed) == 0 {
		return nil
	}
	kind := ErrUnready
	if r.record.Rolling {
		kind = ErrUnhealthy
	}
	named := strings.Join(r.failed[:min(len(r.failed), entriesShown)], ", ")
	if more := len(r.failed) - entriesShown; more > 0 {
		named += fmt.Sprintf(", and %d more", more)
	}
	return fmt.Errorf("%w within %s: %s", kind, r.batch.Roll.HealthTimeout, named)
}
