package diff

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// repairer adds to the changes what each member needs.
type repairer struct {
	*Changes
	batch  *fleet.Batch
	record *fleet.Record
	permit Permit
	// bookkeeping is the ownership tags of the member at hand. One map serves all, as every round compares every member.
	bookkeeping fleet.Tags
}

func newRepairer(b *fleet.Batch, r *fleet.Record, permit Permit, c *Changes) *repairer {
	return &repairer{c, b, r, permit, b.OwnershipTags(r, "")}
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
		r.tagInstance(slot, m, false)
	}
}

// retire drains an instance, and then terminates it.
func (r *repairer) retire(m *fleet.Member) {
	switch {
	case m.Live() && !r.claim(m):
	case !m.Live() || !r.drain(m, m.Targets):
		r.Await = append(r.Await, m)
	default:
		r.edit(m, m.ID, fleet.Change{Action: fleet.Terminate})
	}
}

// maintain looks after a member. One that does not stay is about to be replaced, and is not resized.
func (r *repairer) maintain(slot *fleet.Slot, m *fleet.Member, stays bool) {
	if m.State == fleet.Pending {
		r.Await = append(r.Await, m)
	}
	p := r.planPower(Kept{slot, m}, stays)
	if stays {
		r.respec(Kept{slot, m})
	}
	if !r.claim(m) {
		return
	}
	r.tagInstance(slot, m, p.marked)
	r.tagVolumes(slot, m)
	if m.State == fleet.Pending {
		return
	}
	if want := r.batch.SecurityGroups; len(want) > 0 && !slices.Equal(m.Groups, want) {
		r.edit(m, cmp.Or(m.Interface, m.ID), fleet.Change{Action: fleet.Regroup, Value: strings.Join(want, ",")})
	}
	if want := r.batch.SourceDestCheck; want != nil && *want == m.SourceDestCheckOff {
		r.edit(m, cmp.Or(m.Interface, m.ID), fleet.Change{Action: fleet.SwitchCheck, Value: strconv.FormatBool(*want)})
	}
	if r.switchPower(Kept{slot, m}, p); !p.off {
		r.register(m)
	}
}

// register puts the member in the wanted groups. It leaves a former port of ours once it serves on the new one.
func (r *repairer) register(m *fleet.Member) {
	b := r.batch
	if r.putBack(m) {
		return
	}
	for _, t := range m.Targets {
		switch {
		case t.Health == fleet.Draining || b.Wants(t) || !r.record.OwnsTarget(t):
		case !slices.Contains(b.TargetGroups, t.Group) || m.Off() || b.Serves(&m.Instance, t.Group):
			r.editTarget(m, fleet.Deregister, t.Group, t.Port)
		default:
			r.Unready = append(r.Unready, m)
		}
	}
	for _, group := range b.TargetGroups {
		registered := slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Group == group && b.Wants(t) && t.Health != fleet.Draining })
		if m.State == fleet.Running && !registered {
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
	return len(targets) == 0
}

// putBack undoes the drain of a member that stays after all, and reports whether there was one.
func (r *repairer) putBack(m *fleet.Member) bool {
	edits := m.PutBack()
	r.Edits = append(r.Edits, edits...)
	return len(edits) > 0
}
