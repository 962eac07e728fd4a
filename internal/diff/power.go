package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// A resize marks a member, drains it, stops it, changes its type or user data and starts it, and removes the mark
// once it is ready. The mark is a tag, so whichever run comes after a crash knows to start the member again.

// course is where a member's power state is heading.
type course int

const (
	stay course = iota
	toStop
	toStart
)

func (r *repairer) courseOf(t turn) course {
	b, m := r.batch, t.Member
	switch {
	case !r.permit.MaySwitch(t.Slot.Key), b.State == fleet.Stopped && !m.Off() && !r.permit.mayStop(m):
		return stay
	case b.State == fleet.Stopped && (r.isBooting(m) && t.Reason == none || m.Refused(fleet.Drain, fleet.Stop) || m.Spot && t.Fate == Replaced):
		return stay
	// Its first boot may be waiting for them.
	case b.State == fleet.Stopped && m.Fresh && !m.Off() && t.Fate != Replaced && awaitsVolumes(t) && !m.Refused(fleet.Attach, fleet.Detach):
		return stay
	case b.State == fleet.Stopped, t.restarts && (t.down || !inLine(b, m)):
		return toStop
	case m.Phase == fleet.StartSent || m.Refused(fleet.Start):
		return stay
	// A listing may not show yet that an earlier run stopped the member, so only a start of our own ends a resize.
	case m.MidResize() && !t.restarts, m.Off() && b.State == fleet.Running:
		return toStart
	}
	return stay
}

// isBooting is true while we wait for a member's status checks. A stop before then would cut its first-boot script short for good.
func (r *repairer) isBooting(m *fleet.Member) bool {
	return m.Fresh && !m.Off() && !m.ChecksPassed && (r.batch.StatusChecks == fleet.On || r.batch.State == fleet.Stopped)
}

// needsMark reports whether the member should carry the resize mark.
func (r *repairer) needsMark(t turn, to course) bool {
	switch m := t.Member; {
	case !r.permit.MaySwitch(t.Slot.Key):
		return m.MidResize()
	case r.batch.State == fleet.Stopped:
		return false
	default:
		return t.restarts && t.down || m.MidResize() && (t.restarts || to != stay || !r.batch.Ready(m))
	}
}

// switchPower asks for the next call on the member's course.
func (r *repairer) switchPower(t turn, to course) {
	switch m := t.Member; {
	case to == stay || m.State == fleet.Stopping:
	case to == toStart:
		r.edit(m, m.ID, fleet.Change{Action: fleet.Start})
	case m.Off() && t.restarts:
		r.changeWhileStopped(t.Outcome)
	case m.Off():
	case t.down && m.Tags[fleet.TagResizing] != "":
		r.retag(m, m.ID, fleet.Tags{fleet.TagResizing: "true"}, nil) // the listed mark may be gone
	case t.down:
	// Someone else's registration stays, as no start would put it back.
	case r.drain(m, slices.DeleteFunc(slices.Clone(m.Targets), func(t fleet.Target) bool { return !r.record.OwnsTarget(t) })):
		r.edit(m, m.ID, fleet.Change{Action: fleet.Stop})
	}
}

// changeWhileStopped changes the type first, as EC2 is likelier to refuse that.
func (r *repairer) changeWhileStopped(o *Outcome) {
	m := o.Member
	switch {
	case o.restartsFor(fleet.Retype):
		r.edit(m, m.ID, fleet.Change{Action: fleet.Retype, Value: o.Slot.Types[0]})
	case m.Tags[fleet.TagSpec] == fleet.ChangingSpec:
		r.edit(m, m.ID, fleet.Change{Action: fleet.SetUserData, Spec: o.Slot.Spec})
	}
}

// specTag is what the member's spec tag should say.
func (r *repairer) specTag(t turn, to course) string {
	if t.restarts && to == toStop && t.restartsFor(fleet.SetUserData) {
		return fleet.ChangingSpec
	}
	return t.Member.SpecTag()
}

// await lists the member with those that the operation waits for, if it is one.
func (r *repairer) await(t turn, to course) {
	b, m, parked := r.batch, t.Member, r.batch.State == fleet.Stopped
	// A member that is to be replaced or resized need not recover from the last time.
	stays := t.Reason == none && !t.restarts
	mustServe := stays && !parked && (t.isSuccessor || m.Fresh && r.rolling || m.MidResize())
	mustRun := mustServe || stays && !parked && m.Fresh && (b.StatusChecks == fleet.On || b.State == fleet.Running)
	switch {
	case m.GivenUp:
	// It cannot be ready before another member's turn has come.
	case m.State == fleet.Running && !t.awaitsKey && len(r.holders.blocking(t.Outcome)) > 0:
	case m.State == fleet.Stopping && to != stay:
		r.Unready = append(r.Unready, m)
	case mustRun && m.Off() && to == stay, mustServe && m.Refused(fleet.Register, fleet.Attach), m.LostVolume && m.Refused(fleet.Attach):
		r.Failed = append(r.Failed, m)
	case mustServe && (!b.Ready(m) || awaitsVolumes(t)), stays && m.State == fleet.Running && r.isBooting(m):
		r.Unready = append(r.Unready, m)
	case m.State == fleet.Pending, m.Unmarking:
		r.Await = append(r.Await, m)
	}
}

// cannotRestart reports whether AWS has refused the member a step of its restart, or a tag that the next run would need after a crash.
func (o *Outcome) cannotRestart() bool {
	m := o.Member
	if m.Refused(fleet.Drain, fleet.Stop, fleet.Retype, fleet.SetUserData) {
		return true
	}
	if !m.Off() && m.Refused(fleet.Start) {
		return true
	}
	if !m.Refused(fleet.Tag) {
		return false
	}
	lacksMark := !m.Off() && m.Phase != fleet.Marked
	lacksSpecTag := o.restartsFor(fleet.SetUserData) && m.Tags[fleet.TagSpec] != fleet.ChangingSpec
	return lacksMark || lacksSpecTag
}
