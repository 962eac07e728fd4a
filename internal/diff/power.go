package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// A resize makes a dry run for a member, marks it, drains it, stops it, changes its type or user data and starts it, and removes the mark
// once it is ready. The mark is the resizing tag, so whichever run comes after a crash knows to start the member again.

// powerGoal says whether a member is on its way to be stopped or started. Each can take several rounds.
type powerGoal int

const (
	asItIs powerGoal = iota
	toTry
	toStop
	toRestoreType
	toStart
)

func (r *repairer) powerGoal(t turn) powerGoal {
	b := r.batch
	m := t.Member
	switch {
	case !r.permit.MaySwitch(t.Slot.Key):
		return asItIs
	case b.State == fleet.Stopped && r.holdsOffStop(t):
		return asItIs
	case b.State == fleet.Stopped:
		return toStop
	case t.restarts && t.down && m.Phase == fleet.Untouched:
		return toTry
	case t.restarts && (t.down || !stopNeedsTurn(b, m)):
		return toStop
	case m.Off() && m.TypeToRestore() != "":
		return toRestoreType
	case m.Phase == fleet.StartSent || m.Refused(m.StartAction()):
		return asItIs
	case m.MidResize() && !t.restarts:
		// Even if it is listed as running, as the listing may not show yet that an earlier run stopped it.
		return toStart
	case r.record.Rolling && m.Origin == fleet.Launched:
		// If it has powered off, that is evidence against the change, which a start would hide.
		return asItIs
	case m.Off() && b.State == fleet.Running:
		return toStart
	}
	return asItIs
}

// holdsOffStop reports whether the member is left alone for now, in spite of instance_state = "stopped".
func (r *repairer) holdsOffStop(t turn) bool {
	m := t.Member
	switch {
	case !m.Off() && !r.permit.mayStop(m):
		return true
	case m.Refused(fleet.Drain, fleet.Stop):
		return true
	case r.readiness().Booting(m) && t.Reason == none:
		return true
	case t.Fate == Replaced:
		return m.Spot // which EC2 cannot stop
	}
	// Its first boot may be waiting for its volumes.
	justBooted := m.Fresh && !m.Off()
	return justBooted && awaitsVolumes(t) && !m.Refused(fleet.Attach, fleet.Detach)
}

// needsMark reports whether the member should carry the resizing tag.
func (r *repairer) needsMark(t turn, goal powerGoal) bool {
	m := t.Member
	switch {
	case !r.permit.MaySwitch(t.Slot.Key):
		return m.MidResize()
	case r.batch.State == fleet.Stopped:
		return false // nothing is to start it again
	case t.restarts:
		return t.down && goal == toStop || m.MidResize()
	}
	backInService := goal == asItIs && r.readiness().Ready(m)
	return m.MidResize() && !backInService
}

// switchPower asks for the next call towards the goal.
func (r *repairer) switchPower(t turn, goal powerGoal) {
	m := t.Member
	if goal == asItIs || m.State == fleet.Stopping {
		return
	}
	switch {
	case goal == toTry:
		r.edit(m, m.ID, t.trial())
	case goal == toRestoreType:
		r.edit(m, m.ID, fleet.Change{Action: fleet.RestoreType, Value: m.TypeToRestore()})
	case goal == toStart && r.batch.MustClearReport(m):
		r.edit(m, m.ID, fleet.Change{Action: fleet.ClearReadyTag, Tags: fleet.Tags{r.batch.ReadyTag: ""}})
	case goal == toStart:
		r.edit(m, m.ID, fleet.Change{Action: m.StartAction()})
	case m.Off():
		if t.restarts {
			r.changeWhileStopped(t.Outcome)
		}
	case t.down:
		// The stop waits until this operation has written the mark, which takes the member out of the line.
		// tagInstance writes one that is missing. One that is listed is written again here, as it may be gone.
		if m.MidResize() {
			r.retag(m, m.ID, fleet.Tags{fleet.TagResizing: m.Mark()}, nil)
		}
	default:
		r.drainAndStop(m)
	}
}

// trial is the dry run of the member's restart. Its Value is the new type, or "" if only the user data changes.
func (o *Outcome) trial() fleet.Change {
	trial := fleet.Change{Action: fleet.TryRestart, Spec: o.userData()}
	if o.restartsFor(fleet.Retype) {
		trial.Value = o.Slot.Types[0]
	}
	return trial
}

// userData is the part of a spec that gives the member its user data. With none of its own, it gets its launch template's back.
func (o *Outcome) userData() *fleet.Spec {
	if spec := o.Slot.Spec; len(spec.UserData) > 0 || spec.Template == (fleet.Template{}) {
		return spec
	}
	return &fleet.Spec{Template: o.Member.Observed.Template}
}

// drainAndStop leaves someone else's registration alone, as no start would put it back.
func (r *repairer) drainAndStop(m *fleet.Member) {
	ours := slices.DeleteFunc(slices.Clone(m.Targets), func(t fleet.Target) bool { return !r.record.OwnsTarget(t) })
	if r.drain(m, ours) {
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
		r.edit(m, m.ID, fleet.Change{Action: fleet.SetUserData, Spec: o.userData()})
	}
}

// specTag is what the member's spec tag should say.
func (r *repairer) specTag(t turn, goal powerGoal) string {
	if t.restarts && goal == toStop && t.restartsFor(fleet.SetUserData) {
		return fleet.ChangingSpec
	}
	return t.Member.SpecTag()
}

// cannotRestart reports whether AWS has refused the member a step of its restart, or a tag that the next run would need after a crash.
func (o *Outcome) cannotRestart() bool {
	m := o.Member
	if m.Refused(fleet.TryRestart, fleet.Drain, fleet.Stop, fleet.Retype, fleet.SetUserData, fleet.Start) {
		return true
	}
	if !m.Refused(fleet.Tag) {
		return false
	}
	lacksSpecTag := o.restartsFor(fleet.SetUserData) && m.Tags[fleet.TagSpec] != fleet.ChangingSpec
	return !m.Off() && m.Phase != fleet.Marked || lacksSpecTag
}
