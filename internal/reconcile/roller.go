package reconcile

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const (
	unreadyShown = 10
	// slowestStop is the least time that a member gets to stop: bare metal takes over ten minutes.
	slowestStop = 15 * time.Minute
)

// stage is how far a roll has come.
type stage int

const (
	beforeWave stage = iota // nothing begins until all that is under way is done
	opening                 // the next members that the diff picks are a wave
	inWave
	sliding // a member begins as soon as there is room
	halted
)

// roller is the clock of a roll. The diff decides whose turn it is; this says when, and gives up on members.
type roller struct {
	batch  *fleet.Batch
	record *fleet.Record
	round  *diff.Round

	stage  stage
	since  map[waitFor]time.Time
	failed []string // the condition of each member that was given up
	// blocked is since when only the health of untouched members has held the roll up.
	blocked time.Time
}

// waitFor is a member in one of its waits. A resize has two: for the stop, and for the start.
type waitFor struct {
	*fleet.Member
	fleet.Phase
}

func (r *roller) enter(s stage, holdBack int) {
	if r.stage != halted {
		r.stage, r.round.Roll, r.round.HoldBack = s, s != halted, holdBack
	}
}

// review gives up on the members whose time is over, and reports whether that changes the diff.
func (r *roller) review(c *diff.Changes) (again bool) {
	r.record.Rolling = r.record.Rolling || c.Count(diff.Replaced, diff.Restarted) > 0
	before, failed := r.since, c.Failed
	r.since = map[waitFor]time.Time{}
	for _, m := range c.Unready {
		wait, limit := waitFor{m, m.Phase}, r.batch.Roll.HealthTimeout
		if m.State == fleet.Stopping {
			limit = max(limit, slowestStop)
		}
		switch r.since[wait] = cmp.Or(before[wait], time.Now()); {
		case time.Since(r.since[wait]) < limit:
		case r.batch.State == fleet.Stopped && r.batch.StatusChecks != fleet.On && m.State == fleet.Running:
			m.ChecksPassed, again = true, true // nobody asked that they pass: its first boot has had its time
		default:
			failed = append(failed, m)
		}
	}
	r.giveUp(failed)
	if c.Begun > 0 {
		if r.blocked = (time.Time{}); r.stage == opening {
			r.enter(inWave, c.Waiting)
		}
	}
	return again || len(failed) > 0
}

func (r *roller) giveUp(members []*fleet.Member) {
	for _, m := range members {
		if r.enter(halted, 0); !m.GivenUp {
			m.GivenUp, r.failed = true, append(r.failed, m.Label()+" is "+r.condition(m))
		}
	}
}

// nextWave follows the moment when all that was begun is done. It reports whether more may begin, and after what pause.
func (r *roller) nextWave() (more bool, pause time.Duration) {
	switch was := r.stage; {
	case was == inWave && r.batch.Roll.Pause == 0:
		r.enter(sliding, 0)
	case was == inWave:
		pause = r.batch.Roll.Pause
		fallthrough
	case was == beforeWave:
		r.enter(opening, 0)
	default:
		return false, 0
	}
	return true, pause
}

// waitsForSick is for a roll that has no room, which it may get if the sick members recover.
func (r *roller) waitsForSick(sick []*fleet.Member) bool {
	if r.blocked = cmp.Or(r.blocked, time.Now()); r.stage != halted && time.Since(r.blocked) >= r.batch.Roll.HealthTimeout {
		r.giveUp(sick)
	}
	return r.stage != halted && len(sick) > 0
}

func (r *roller) condition(m *fleet.Member) string {
	for _, t := range m.Targets {
		if m.State == fleet.Running && t.Health != fleet.Serving && r.batch.Wants(t) {
			return t.Detail
		}
	}
	switch {
	case m.Off() && m.StateReason != "":
		return fmt.Sprintf("%s (%s)", m.State, m.StateReason)
	case m.State != fleet.Running:
		return string(m.State)
	case m.Role() == fleet.Current && r.batch.Slot(m.Key()) != nil && len(r.batch.Slot(m.Key()).Lacks(&m.Instance)) > 0:
		return "without its volumes"
	case !m.ChecksPassed && r.batch.StatusChecks == fleet.On:
		return "not passing its status checks"
	}
	return "not in its target groups"
}

// err names the members that were given up.
func (r *roller) err() error {
	if len(r.failed) == 0 {
		return nil
	}
	kind, named := ErrUnready, strings.Join(r.failed[:min(len(r.failed), unreadyShown)], ", ")
	if r.record.Rolling {
		kind = ErrUnhealthy
	}
	if more := len(r.failed) - unreadyShown; more > 0 {
		named += fmt.Sprintf(", and %d more", more)
	}
	return fmt.Errorf("%w within %s: %s", kind, r.batch.Roll.HealthTimeout, named)
}
