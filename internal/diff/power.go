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

func (r *repairer) courseOf(p place) course {
	b, m := r.batch, p.Member
	switch {
	case !r.permit.MaySwitch(p.Slot.Key):
		return stay
	case b.State == fleet.Stopped && (r.isBooting(m) && p.outdated == none || m.Refused(fleet.Drain, fleet.Stop) || m.Spot && p.replace):
		return stay
	// Its first boot may be waiting for them.
	case b.State == fleet.Stopped && m.Fresh && !m.Off() && !p.replace && awaitsVolumes(p) && !m.Refused(fleet.Attach, fleet.Detach):
		return stay
	case b.State == fleet.Stopped, p.resize && (p.down || !inLine(b, m)):
		return toStop
	case m.Phase == fleet.StartSent || m.Refused(fleet.Start):
		return stay
	// A listing may not show yet that an earlier run stopped the member, so only a start of our own ends a resize.
	case m.MidResize() && !p.resize, m.Off() && b.State == fleet.Running:
		return toStart
	}
	return stay
}

// isBooting is true while we wait for a member's status checks. A stop before then would cut its first-boot script short for good.
func (r *repairer) isBooting(m *fleet.Member) bool {
	return m.Fresh && !m.Off() && !m.ChecksPassed && (r.batch.StatusChecks == fleet.On || r.batch.State == fleet.Stopped)
}

// needsMark reports whether the member should carry the resize mark.
func (r *repairer) needsMark(p place, to course) bool {
	switch m := p.Member; {
	case !r.permit.MaySwitch(p.Slot.Key):
		return m.MidResize()
	case r.batch.State == fleet.Stopped:
		return false
	default:
		return p.resize && p.down || m.MidResize() && (p.resize || to != stay || !r.batch.Ready(m))
	}
}

// switchPower asks for the next call on the member's course.
func (r *repairer) switchPower(p place, to course) {
	switch m := p.Member; {
	case to == stay || m.State == fleet.Stopping:
	case to == toStart:
		r.edit(m, m.ID, fleet.Change{Action: fleet.Start})
	case m.Off() && p.resize:
		r.changeWhileStopped(p.Kept)
	case m.Off():
	case p.down && m.Tags[fleet.TagResizing] != "":
		r.retag(m, m.ID, fleet.Tags{fleet.TagResizing: "true"}, nil) // the listed mark may be gone
	case p.down:
	// Someone else's registration stays, as no start would put it back.
	case r.drain(m, slices.DeleteFunc(slices.Clone(m.Targets), func(t fleet.Target) bool { return !r.record.OwnsTarget(t) })):
		r.edit(m, m.ID, fleet.Change{Action: fleet.Stop})
	}
}

// changeWhileStopped changes the type first, as EC2 is likelier to refuse that.
func (r *repairer) changeWhileStopped(k Kept) {
	m := k.Member
	switch {
	case r.needsRestartFor(fleet.Retype, k):
		r.edit(m, m.ID, fleet.Change{Action: fleet.Retype, Value: k.Slot.Types[0]})
	case m.Tags[fleet.TagSpec] == fleet.ChangingSpec:
		r.edit(m, m.ID, fleet.Change{Action: fleet.SetUserData, Spec: k.Slot.Spec})
	}
}

// specTag is what the member's spec tag should say.
func (r *repairer) specTag(p place, to course) string {
	if p.resize && to == toStop && r.needsRestartFor(fleet.SetUserData, p.Kept) {
		return fleet.ChangingSpec
	}
	return p.Member.SpecHash
}

// await lists the member with those that the operation waits for, if it is one.
func (r *repairer) await(p place, to course) {
	b, m, parked := r.batch, p.Member, r.batch.State == fleet.Stopped
	// A member that is to be replaced or resized need not recover from the last time.
	stays := p.outdated == none && !p.resize
	mustServe := stays && !parked && (p.isSuccessor || m.Fresh && r.rolling || m.MidResize())
	mustRun := mustServe || stays && !parked && m.Fresh && (b.StatusChecks == fleet.On || b.State == fleet.Running)
	switch {
	case m.GivenUp:
	case m.State == fleet.Stopping && to != stay:
		r.Unready = append(r.Unready, m)
	case mustRun && m.Off() && to == stay, mustServe && m.Refused(fleet.Register, fleet.Attach):
		r.Failed = append(r.Failed, m)
	case mustServe && (!b.Ready(m) || awaitsVolumes(p)), stays && m.State == fleet.Running && r.isBooting(m):
		r.Unready = append(r.Unready, m)
	case m.State == fleet.Pending, m.Unmarking:
		r.Await = append(r.Await, m)
	}
}

// cannotMark reports whether AWS has refused a tag that the next run would need after a crash.
func (s *settings) cannotMark(k Kept) bool {
	m := k.Member
	if !m.Refused(fleet.Tag) {
		return false
	}
	lacksMark := !m.Off() && m.Phase != fleet.Marked
	lacksSpecTag := s.needsRestartFor(fleet.SetUserData, k) && m.Tags[fleet.TagSpec] != fleet.ChangingSpec
	return lacksMark || lacksSpecTag
}
