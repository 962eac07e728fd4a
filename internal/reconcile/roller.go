package reconcile

import (
	"cmp"
	"fmt"
	"slices"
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

	started time.Time
	stage   stage
	// relapsed means that a member which the roll has changed was ready, and is not now.
	relapsed     bool
	waitingSince map[waitFor]time.Time
	failed       []string // the condition of each member that was given up
	// blockers is the condition of each untouched member that has left the roll no room.
	blockers []string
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

// stop is a halt that puts the change in doubt. The members that were draining for it go back into service.
func (r *roller) stop() {
	r.halt()
	r.round.Stopped = true
}

// goesWell is false while no member may be taken down.
//
// If an earlier apply stopped because a member of this same change failed late, a member that is
// ready now proves little. This apply then first watches the changed members for health_timeout.
func (r *roller) goesWell() bool {
	isSuspect := func(slot *fleet.Slot) bool { return slot.Revision() == r.record.Suspect }
	onProbation := r.record.Suspect != "" && time.Since(r.started) < r.batch.Roll.HealthTimeout && slices.ContainsFunc(r.batch.Slots, isSuspect)
	return !r.relapsed && !onProbation
}

// noteDeath stops the roll if a member that it has changed was terminated, and not by us.
func (r *roller) noteDeath(m *fleet.Member, key string) {
	slot := r.batch.Slot(key)
	if !r.record.Rolling || !m.Fresh || slot == nil || m.Reclaimed() {
		return
	}
	hasTheChange := m.Origin == fleet.Launched || m.Phase == fleet.StartSent || m.SpecHash == slot.SpecHash && slot.AllowsType(m.Type)
	// The placer decides whether such a launch is worth another try.
	launchFailed := m.Origin == fleet.Launched && !m.WasReady && !m.PoweredOffItself()
	if hasTheChange && !launchFailed {
		r.giveUp(m, key, fmt.Sprintf("terminated (%s)", cmp.Or(m.StateReason, "EC2 no longer lists it")))
	}
}

// review gives up on the members whose time is over, and notes a wave that has begun. It reports whether that outdates the diff.
func (r *roller) review(c *diff.Changes) (diffAgain bool) {
	r.record.Rolling = c.Rolls()
	readiness := r.record.Readiness(r.batch)
	for _, m := range r.record.Members {
		m.WasReady = m.WasReady || m.Fresh && readiness.Ready(m)
		if !r.round.Stopped && m.Refused(fleet.Start) {
			r.stop()
			return true
		}
	}
	r.relapsed = slices.ContainsFunc(c.Unready, func(m *fleet.Member) bool { return m.WasReady })

	for _, m := range c.Failed {
		r.giveUp(m, m.Key(), readiness.Condition(m))
	}
	late := r.overdue(c.Unready)
	for _, m := range late {
		// A member that is to be stopped may be waiting for its status checks only so that its first boot can finish.
		if readiness.Booting(m) && readiness.Works(m) {
			m.FirstBootOver = true
		} else {
			r.giveUpLate(m)
		}
	}

	if c.Begun > 0 {
		r.blockedSince = time.Time{}
		if r.stage == opening {
			r.enter(inWave, c.Waiting)
		}
	}
	return len(c.Failed)+len(late) > 0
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

// giveUp stops waiting for a member, which has or had the key. Even one stops the roll.
func (r *roller) giveUp(m *fleet.Member, key, condition string) {
	r.stop()
	if m.GivenUp {
		return
	}
	m.GivenUp = true
	r.failed = append(r.failed, fmt.Sprintf("%q (%s) is %s", key, m.ID, condition))
	if slot := r.batch.Slot(key); slot != nil && m.WasReady && r.record.Rolling {
		r.record.Suspect = slot.Revision()
	}
}

func (r *roller) giveUpLate(m *fleet.Member) {
	r.giveUp(m, m.Key(), fmt.Sprintf("%s after %s", r.record.Readiness(r.batch).Condition(m), r.batch.Roll.HealthTimeout))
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
// max_unavailable, so it gets room if they recover. They have health_timeout to do so, unless none can.
func (r *roller) waitsForSick(sick []*fleet.Member) bool {
	r.blockedSince = cmp.Or(r.blockedSince, time.Now())
	readiness := r.record.Readiness(r.batch)
	switch {
	case r.stage == halted:
		return false
	case slices.ContainsFunc(sick, readiness.MayRecover) && time.Since(r.blockedSince) < r.batch.Roll.HealthTimeout:
		return true
	}
	r.blockers = fleet.Map(sick, func(m *fleet.Member) string { return m.Label() + " is " + readiness.Condition(m) })
	return false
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
	return fmt.Errorf("%w: %s", kind, fleet.List(r.failed, entriesShown))
}
