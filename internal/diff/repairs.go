package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// repairer adds to the changes what each member needs.
type repairer struct {
	*Changes
	permit  Permit
	rolling bool
	holders volumeHolders
	// bookkeeping is the ownership tags of the member at hand. One map serves all, as every round compares every member.
	bookkeeping fleet.Tags
}

func newRepairer(permit Permit, c *Changes) *repairer {
	return &repairer{Changes: c, permit: permit, bookkeeping: c.batch.OwnershipTags(c.record, "")}
}

// dismiss sees to the instances that get no key. It returns the keys whose old instance has yet to go,
// which are not refilled until then, and how many instances count against the roll's surge.
func (r *repairer) dismiss(a *assigner) (vacating map[string]bool, extra int) {
	vacating = map[string]bool{}
	for _, o := range a.leaving.With(Removed) {
		m, holder := o.Member, a.members[o.Member.Key()]
		switch {
		case !r.permit.MayTerminate(m):
			o.Fate = Idle
			r.leaveIdle(m)
		case standsInFor(r.batch, m, holder):
			r.Unready = append(r.Unready, holder)
		default:
			r.retire(m)
		}
		switch {
		case o.Fate == Idle && (!m.Live() || o.Reason == KeyRemoved):
		case o.Reason == none && a.members[o.Key] == nil:
			vacating[o.Key] = true
		default:
			extra++
		}
	}
	for _, o := range a.leaving.With(GivenBack) {
		if r.permit.Except != nil && r.permit.Except(o.Member) {
			o.Fate = Kept // for the batch that replaces this one
			continue
		}
		r.edit(o.Member, o.Member.ID, fleet.Change{Action: fleet.GiveBack, Tags: fleet.OwnTags()})
	}
	a.leaving = a.leaving.Where(func(o *Outcome) bool { return o.Fate != Kept && (o.Fate != Idle || o.Member.Live()) })
	return vacating, extra
}

func (r *repairer) leaveIdle(m *fleet.Member) {
	if !m.Live() {
		return
	}
	r.putBack(m)
	if r.record.Unfinished && len(r.batch.Slots) > 0 {
		r.claim(m) // so that it can stand in for one of our launches: see assignSpares
	}
}

func (r *repairer) edit(m *fleet.Member, resource string, change fleet.Change) {
	r.Edits = append(r.Edits, fleet.Edit{Change: change, Member: m, Resource: resource})
}

func (r *repairer) editTarget(m *fleet.Member, action *fleet.Action, group string, port int32) {
	r.edit(m, m.ID, fleet.Change{Action: action, Group: group, Port: port})
}

// claim reports whether the member is surely ours, and otherwise sees that it becomes so.
func (r *repairer) claim(m *fleet.Member) bool {
	if r.batch.MustClaim(m) {
		r.retag(m, m.ID, fleet.Tags{fleet.TagID: r.batch.ID}, nil)
	}
	if m.Unconfirmed != nil {
		r.Await = append(r.Await, m)
	}
	return r.batch.MayChange(m)
}

// claimAdopted gives an instance without an owner all of its tags at once. m is nil until it has been looked up.
func (r *repairer) claimAdopted(slot *fleet.Slot, m *fleet.Member) {
	switch {
	case m == nil || !m.Live():
	case m.Genuine():
		r.claim(m)
	default:
		r.tagInstance(&Outcome{Slot: slot, Member: m}, m.SpecTag(), false)
	}
}

// retire drains an instance, and then terminates it.
func (r *repairer) retire(m *fleet.Member) {
	if !m.Live() {
		r.Await = append(r.Await, m)
		return
	}
	if !r.claim(m) {
		return
	}
	// A policy may allow the termination only of an instance that has this tag.
	if m.Tags[fleet.TagBatch] == "" {
		r.retag(m, m.ID, fleet.Tags{fleet.TagBatch: r.batch.Name}, nil)
	}
	if r.keepNamed(m) && r.drain(m, m.Targets) {
		r.edit(m, m.ID, fleet.Change{Action: fleet.Terminate})
	}
}

// visit looks after a key's member and its successor.
func (r *repairer) visit(t turn) {
	switch {
	case t.Fate == Replaced && t.down:
		r.retire(t.Member)
	case t.Member != nil && (t.down || !t.Member.AtRest):
		before := r.size()
		r.maintain(t)
		neededNothing := r.size() == before && t.Power == Unswitched && len(t.Member.Refusals) == 0 && !awaitsVolumes(t)
		if neededNothing && t.Member.State == fleet.Running {
			r.atRest = append(r.atRest, t.Member)
		}
	}
	if t.Successor != nil {
		own := &Outcome{Key: t.Key, Slot: t.Slot, Member: t.Successor, Fate: Kept, Differences: r.Differences(t.Slot, t.Successor)}
		r.maintain(turn{Outcome: own, awaitsKey: true, isSuccessor: !t.down})
	}
}

// size grows with whatever maintain finds to do or to wait for.
func (c *Changes) size() int {
	return len(c.Edits) + len(c.Await) + len(c.Unready) + len(c.Failed) + len(c.rehash)
}

// maintain looks after a member that is not on its way out yet.
func (r *repairer) maintain(t turn) {
	slot, m, to := t.Slot, t.Member, r.courseOf(t)
	switch {
	case t.restarts && m.Off() && r.batch.State == fleet.Running:
		t.Power = Started
	case t.restarts:
	case r.batch.State == fleet.Stopped && !m.Off() && r.permit.MaySwitch(slot.Key) && (!m.Spot || t.Fate != Replaced):
		t.Power = Stopped
	case to == toStart:
		t.Power = Started
	case m.Fresh || m.State == fleet.Pending:
		t.Unfinished = true
	}
	if t.Fate != Replaced {
		r.noteRehash(t.Outcome)
	}
	if !r.claim(m) {
		return
	}
	r.await(t, to)
	r.tagInstance(t.Outcome, r.specTag(t, to), r.needsMark(t, to))
	r.tagVolumes(slot, m)
	if m.State == fleet.Pending {
		return
	}
	r.update(t, to)
	r.attach(t)
	if r.switchPower(t, to); to != toStop && !r.putBack(m) {
		r.register(m, t.Fate != Replaced)
	}
}

// register puts the member in the wanted groups. It leaves a former port or group once it serves in the new.
func (r *repairer) register(m *fleet.Member, stays bool) {
	b := r.batch
	absent := func(group string) bool { return !b.Serves(&m.Instance, group) }
	for _, t := range m.Targets {
		switch sameGroup := slices.Contains(b.TargetGroups, t.Group); {
		case t.Health == fleet.Draining || b.Wants(t) || !r.record.OwnsTarget(t):
		case m.Off(), sameGroup && !absent(t.Group), !sameGroup && (t.Health != fleet.Serving || !slices.ContainsFunc(b.TargetGroups, absent)):
			r.editTarget(m, fleet.Deregister, t.Group, t.Port)
		case stays && !m.GivenUp && !m.Refused(fleet.Register):
			r.Unready = append(r.Unready, m)
		}
	}
	for _, group := range b.TargetGroups {
		registered := slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Group == group && b.Wants(t) && t.Health != fleet.Draining })
		// One that runs only for its first boot, in a parked batch, is to get no traffic.
		if m.State == fleet.Running && !registered && (b.State != fleet.Stopped || !m.Fresh) {
			r.editTarget(m, fleet.Register, group, b.TargetPorts[group])
		}
	}
}

// drain ends the member's registrations, and reports whether they are gone.
func (r *repairer) drain(m *fleet.Member, targets []fleet.Target) bool {
	for _, t := range targets {
		if t.Health != fleet.Draining {
			r.editTarget(m, fleet.Drain, t.Group, t.Port)
		}
	}
	if len(targets) > 0 {
		r.Await = append(r.Await, m)
	}
	return len(targets) == 0
}

// putBack undoes the drain of a member that stays after all, and reports whether there was one.
func (r *repairer) putBack(m *fleet.Member) bool {
	edits := m.PutBack()
	r.Edits = append(r.Edits, edits...)
	return len(edits) > 0
}
