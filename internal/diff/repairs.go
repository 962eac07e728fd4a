package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// repairer adds to the changes what each member needs.
type repairer struct {
	*Changes
	permit  Permit
	holders volumeHolders
	// ownTags is our tags for the member at hand. One map is reused, as every round compares every member.
	ownTags fleet.Tags
}

func newRepairer(permit Permit, c *Changes) *repairer {
	return &repairer{Changes: c, permit: permit, ownTags: c.batch.OwnershipTags(c.record, "")}
}

// dismiss sees to an instance that gets no key. holder is the member that has the key which it carries, or nil.
func (r *repairer) dismiss(o *Outcome, holder *fleet.Member) {
	switch m := o.Member; {
	case o.Fate == GivenBack:
		r.edit(m, m.ID, fleet.Change{Action: fleet.GiveBack, Tags: fleet.OwnTags()})
	case o.Fate == Idle:
		r.leaveIdle(m)
	case r.standsInFor(m, holder):
		r.Unready = append(r.Unready, holder)
	default:
		r.retire(m)
	}
}

func (r *repairer) leaveIdle(m *fleet.Member) {
	r.putBack(m)
	if r.record.Unfinished && len(r.batch.Slots) > 0 {
		r.claim(m) // so that it can take the key of one of our launches: see matchOrphans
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
	if m == nil || !m.Live() {
		return
	}
	if m.Genuine() {
		r.claim(m)
	} else {
		r.tagInstance(&Outcome{Slot: slot, Member: m}, m.SpecTag(), false)
	}
}

// retire drains an instance, and then terminates it. The caller has asked Permit.MayTerminate.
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
	first := len(r.Edits)
	switch {
	case t.Fate == Replaced && t.down:
		r.retire(t.Member)
	case t.Member != nil && (t.down || !t.Member.AtRest):
		before := r.size()
		r.maintain(t)
		neededNothing := r.size() == before && t.Power == Unswitched
		untroubled := t.Member.State == fleet.Running && len(t.Member.Refusals) == 0
		if neededNothing && untroubled && !awaitsVolumes(t) {
			r.atRest = append(r.atRest, t.Member)
		}
	}
	if t.AwaitsTurn() && r.batch.State != fleet.Stopped {
		markTakedowns(r.Edits[first:])
	}
	if t.Successor != nil {
		own := &Outcome{Key: t.Key, Slot: t.Slot, Member: t.Successor, Fate: Kept, Differences: r.Differences(t.Slot, t.Successor)}
		r.maintain(turn{Outcome: own, awaitsKey: true, isSuccessor: !t.down})
	}
}

// markTakedowns is for the edits of a member whose turn in the roll has come.
func markTakedowns(edits []fleet.Edit) {
	for n, e := range edits {
		switch e.Action {
		case fleet.Drain, fleet.Stop, fleet.Terminate:
			edits[n].TakesDown = true
		case fleet.Detach:
			edits[n].TakesDown = !e.Member.Off()
		}
	}
}

// size grows with whatever maintain finds to do or to wait for.
func (c *Changes) size() int {
	return len(c.Edits) + len(c.Await) + len(c.Unready) + len(c.Failed) + len(c.rehash)
}

// maintain looks after a member that is not on its way out yet.
func (r *repairer) maintain(t turn) {
	m := t.Member
	goal := r.powerGoal(t)
	r.notePower(t, goal)
	if t.Fate != Replaced {
		r.noteRehash(t.Outcome)
	}
	if !r.claim(m) {
		return
	}
	r.await(t, goal)
	r.tagInstance(t.Outcome, r.specTag(t, goal), r.needsMark(t, goal))
	r.tagVolumes(t.Slot, m)
	if m.State == fleet.Pending {
		return
	}
	r.update(t, goal)
	// The guest must not boot with a volume that it is to give up, and mount it.
	if detaching := r.attach(t, goal); !detaching || goal != toStart {
		r.switchPower(t, goal)
	}
	if goal == toStop {
		return
	}
	wasDrained := r.putBack(m)
	if !wasDrained {
		r.deregister(m, t.Fate != Replaced)
		r.register(m)
	}
}

// notePower fills in the outcome's Power and Unfinished.
func (r *repairer) notePower(t turn, goal powerGoal) {
	b := r.batch
	m := t.Member
	if t.restarts {
		// The stop and start of a restart do not count, but a start for instance_state does.
		if m.Off() && b.State == fleet.Running {
			t.Power = Started
		}
		return
	}
	mustStop := b.State == fleet.Stopped && !m.Off()
	goesInstead := m.Spot && t.Fate == Replaced
	switch {
	case mustStop && !goesInstead && r.permit.MaySwitch(t.Slot.Key):
		t.Power = Stopped
	case goal == toStart:
		t.Power = Started
	case m.Fresh || m.State == fleet.Pending:
		t.Unfinished = true
	}
}

// deregister ends the registrations of ours that the batch no longer wants. Until it may, a member that stays is waited for.
func (r *repairer) deregister(m *fleet.Member, stays bool) {
	for _, t := range m.Targets {
		if t.Health == fleet.Draining || r.batch.Wants(t) || !r.record.OwnsTarget(t) {
			continue
		}
		switch {
		case r.mayLeave(m, t):
			r.editTarget(m, fleet.Deregister, t.Group, t.Port)
		case stays && !m.GivenUp && !m.Refused(fleet.Register):
			r.Unready = append(r.Unready, m)
		}
	}
}

// mayLeave reports whether the member can leave a former port or group: it serves in the new, or did not serve in the old.
func (r *repairer) mayLeave(m *fleet.Member, t fleet.Target) bool {
	b := r.batch
	absent := func(group string) bool { return !b.Serves(&m.Instance, group) }
	switch {
	case m.Off():
		return true
	case slices.Contains(b.TargetGroups, t.Group): // only the port changes
		return !absent(t.Group)
	}
	return !t.Health.Serves() || !slices.ContainsFunc(b.TargetGroups, absent)
}

// register puts a running member in the wanted groups.
func (r *repairer) register(m *fleet.Member) {
	b := r.batch
	// A member that runs only for its first boot is to get no traffic.
	onlyBoots := b.State == fleet.Stopped && m.Fresh
	if m.State != fleet.Running || onlyBoots {
		return
	}
	for _, group := range b.TargetGroups {
		inGroup := func(t fleet.Target) bool { return t.Group == group && b.Wants(t) && t.Health != fleet.Draining }
		if !slices.ContainsFunc(m.Targets, inGroup) {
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
