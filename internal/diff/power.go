package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// A resize marks a member, drains it, stops it, changes its type, starts it and removes the mark.
// The mark is a tag, so whichever run comes after a crash knows to start the member again.

// Enlargement is a volume that is to grow.
type Enlargement struct {
	Resource
	SizeGiB int32
}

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
	parked := b.State == fleet.Stopped
	wrongType := stays && r.specs.resizable(m) && !k.Slot.SpecUnknown && !k.Slot.AllowsType(m.Type)
	p.retype = wrongType && !m.Power.Stuck
	p.off = parked && !proving && !m.Power.Stuck || p.retype && (m.MidResize() || m.Off())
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
	case p.on && !m.Power.Unstartable:
		r.Start = append(r.Start, m)
	case p.off && m.State == fleet.Running && p.marked && !m.Power.Marked:
		// Without the mark, nothing would start the member after a crash.
		r.set.add(Resource{Member: m}, fleet.Tags{fleet.TagResizing: "true"})
	case p.off && m.State == fleet.Running:
		// Someone else's registration stays, as no start would put it back.
		if r.drain(m, slices.DeleteFunc(slices.Clone(m.Targets), func(t fleet.Target) bool { return !r.record.OwnsTarget(t) })) {
			r.Stop = append(r.Stop, m)
		} else {
			r.Await = append(r.Await, m)
		}
	case p.retype:
		r.Retype = append(r.Retype, k)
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
				r.Enlarge = append(r.Enlarge, Enlargement{Resource{m, v}, size})
			}
		}
		if grown {
			r.Respec = append(r.Respec, k)
		} else {
			r.Grow, r.Await = append(r.Grow, k), append(r.Await, m)
		}
	}
}

// isFresh reports whether this operation launched or started the member.
func isFresh(m *fleet.Member) bool { return m.Origin == fleet.Launched || m.Power.Starts > 0 }
