package diff

import (
	"slices"
	"strconv"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// A resize marks a member, drains it, stops it, changes its type, starts it and removes the mark.
// The mark is a tag, so whichever run comes after a crash knows to start the member again.

// power is what a member's state should be now.
type power struct {
	off, on bool // neither leaves it as it is
	retype  bool
	marked  bool
}

func (r *repairer) planPower(k Kept, stays bool) (p power) {
	b, m := r.batch, k.Member
	// What this operation launched or started has to prove itself, before it is parked too.
	proving := b.WaitForChecks && !m.Power.ChecksPassed && m.State == fleet.Running && stays && (isFresh(m) || r.record.Unfinished)
	if proving {
		r.Unready = append(r.Unready, m)
	}
	if !r.permit.MaySwitch(k.Slot.Key) {
		return power{marked: m.MidResize()}
	}
	parked, stuck := b.State == fleet.Stopped, m.Refused(fleet.Drain, fleet.Stop, fleet.Retype)
	wrongType := stays && r.specs.resizable(m) && !k.Slot.SpecUnknown && !k.Slot.AllowsType(m.Type)
	p.retype = wrongType && !stuck
	p.off = parked && !proving && !stuck || p.retype && (m.MidResize() || m.Off())
	// A listing may not show yet that an earlier run stopped the member, so only a start of our own ends a resize.
	p.on = !parked && !p.off && (m.MidResize() && m.Power.Starts == 0 || m.Off() && (m.MidResize() || b.State == fleet.Running && stays))
	p.marked = !parked && (p.retype && m.Power.Resizing || m.MidResize() && (p.off || p.on || m.State != fleet.Running))

	switch {
	case wrongType:
		r.Resize = append(r.Resize, k)
	case parked && !m.Off():
		r.Park = append(r.Park, k)
	case p.on:
		r.Wake = append(r.Wake, k)
	}
	return p
}

// switchPower asks for the next call that the member needs.
func (r *repairer) switchPower(k Kept, p power) {
	switch m := k.Member; {
	case !p.off && !p.on:
	case m.State == fleet.Stopping:
		r.Await = append(r.Await, m)
	case p.on:
		r.edit(m, m.ID, fleet.Change{Action: fleet.Start})
	case p.off && m.State == fleet.Running && p.marked && !m.Power.Marked:
		// Without the mark, nothing would start the member after a crash.
		r.retag(m, m.ID, fleet.Tags{fleet.TagResizing: "true"}, nil)
	case p.off && m.State == fleet.Running:
		// Someone else's registration stays, as no start would put it back.
		if r.drain(m, slices.DeleteFunc(slices.Clone(m.Targets), func(t fleet.Target) bool { return !r.record.OwnsTarget(t) })) {
			r.edit(m, m.ID, fleet.Change{Action: fleet.Stop})
		} else {
			r.Await = append(r.Await, m)
		}
	case p.retype:
		r.edit(m, m.ID, fleet.Change{Action: fleet.Retype, Value: k.Slot.Types[0]})
	}
}

// respec gives the member its slot's hash once it has that spec, growing its volumes if that is what it takes.
func (r *repairer) respec(k Kept) {
	m := k.Member
	switch {
	case m.SpecHash == k.Slot.SpecHash || k.Slot.SpecUnknown:
	case r.specs.same(k.Slot, m):
		r.Respec = append(r.Respec, k)
	case r.specs.grows(k.Slot, m):
		grown := len(m.Volumes) > 0
		for _, v := range m.Volumes {
			size := k.Slot.Spec.SizeOf(v)
			if grown = grown && size <= v.SizeGiB; size > v.SizeGiB && v.SizeGiB > 0 && r.batch.MayChange(m) {
				r.edit(m, v.ID, fleet.Change{Action: fleet.Grow, Value: strconv.Itoa(int(size))})
			}
		}
		if grown {
			r.Respec = append(r.Respec, k)
		} else if r.Grow = append(r.Grow, k); !m.Refused(fleet.Grow, fleet.Tag) {
			r.Await = append(r.Await, m)
		}
	}
}

// isFresh reports whether this operation launched or started the member.
func isFresh(m *fleet.Member) bool { return m.Origin == fleet.Launched || m.Power.Starts > 0 }
