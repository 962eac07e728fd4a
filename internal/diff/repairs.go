package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// repairer adds to the changes what each member needs.
type repairer struct {
	*Changes
	batch   *fleet.Batch
	record  *fleet.Record
	permit  Permit
	rolling bool
	// bookkeeping is the ownership tags of the member at hand. One map serves all, as every round compares every member.
	bookkeeping fleet.Tags
}

func newRepairer(b *fleet.Batch, r *fleet.Record, permit Permit, c *Changes) *repairer {
	return &repairer{c, b, r, permit, false, b.OwnershipTags(r, "")}
}

func (r *repairer) edit(m *fleet.Member, resource string, change fleet.Change) {
	r.Edits = append(r.Edits, fleet.Edit{Change: change, Member: m, Resource: resource})
}

func (r *repairer) editTarget(m *fleet.Member, action fleet.Action, group string, port int32) {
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
		r.tagInstance(slot, m, m.SpecHash, false)
	}
}

// retire drains an instance, and then terminates it.
func (r *repairer) retire(m *fleet.Member) {
	if !m.Live() {
		r.Await = append(r.Await, m)
	} else if r.claim(m) && r.keepNamed(m) && r.drain(m, m.Targets) {
		r.edit(m, m.ID, fleet.Change{Action: fleet.Terminate})
	}
}

// visit looks after a place's member and its successor.
func (r *repairer) visit(p place) {
	switch {
	case p.replace && p.down:
		r.retire(p.Member)
	case p.Member != nil && (p.down || !p.Member.AtRest):
		before := r.size()
		if r.maintain(p); r.size() == before && p.Member.State == fleet.Running && len(p.Member.Refusals) == 0 {
			r.atRest = append(r.atRest, p.Member)
		}
	}
	if p.successor != nil {
		r.maintain(place{Kept: Kept{p.Slot, p.successor}, awaitsKey: true, isSuccessor: !p.down})
	}
}

// size grows with whatever maintain finds to do or to wait for.
func (c *Changes) size() int {
	return len(c.Edits) + len(c.Await) + len(c.Unready) + len(c.Failed) + len(c.Rehash) + len(c.Park) + len(c.Wake)
}

// maintain looks after a member that is not on its way out yet.
func (r *repairer) maintain(p place) {
	slot, m, to := p.Slot, p.Member, r.courseOf(p)
	switch {
	case p.resize && m.Off() && r.batch.State == fleet.Running:
		r.Wake = append(r.Wake, p.Kept)
	case p.resize:
	case r.batch.State == fleet.Stopped && !m.Off() && r.permit.MaySwitch(slot.Key) && (!m.Spot || !p.replace):
		r.Park = append(r.Park, p.Kept)
	case to == toStart:
		r.Wake = append(r.Wake, p.Kept)
	case m.Fresh || m.State == fleet.Pending:
		r.Finish = append(r.Finish, p.Kept)
	}
	if !p.replace {
		r.rehash(p.Kept)
	}
	if !r.claim(m) {
		return
	}
	r.await(p, to)
	r.tagInstance(slot, m, r.specTag(p, to), r.needsMark(p, to))
	r.tagVolumes(slot, m)
	if m.State == fleet.Pending {
		return
	}
	r.update(p, to)
	r.attach(p)
	if r.switchPower(p, to); to != toStop && !r.putBack(m) {
		r.register(m, !p.replace)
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
