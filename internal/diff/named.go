package diff

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// keepNamed turns delete_on_termination off for the member's named volumes and interface. It reports whether it is off for all.
func (r *repairer) keepNamed(m *fleet.Member) bool {
	before := len(r.Edits)
	for _, v := range m.Volumes {
		if !v.Keep && r.record.IsNamed(r.batch, v.ID) {
			r.edit(m, m.ID, fleet.Change{Action: fleet.SetDeletion, Device: v.Mapping, Value: "false"})
		}
	}
	if nic := m.Interface; !nic.Keep && r.record.IsNamed(r.batch, nic.ID) {
		r.edit(m, nic.ID, fleet.Change{Action: fleet.KeepInterface, Value: nic.Attachment})
	}
	return len(r.Edits) == before
}

// attach gives the member its slot's volumes, and detaches any other named volume.
// Each edit is asked for until a listing shows it. It reports whether a volume has yet to come off.
func (r *repairer) attach(t turn, goal powerGoal) (detaching bool) {
	slot := t.Slot
	m := t.Member
	r.keepNamed(m)
	if t.awaitsKey || slot.AttachmentsUnknown || m.State == fleet.Stopping {
		return false
	}
	// A member that is to be replaced keeps its volumes: a termination frees them even if they are mounted.
	if t.Fate == Replaced || t.Swaps && !t.down {
		return false
	}
	// A stop unmounts them too, so one that is coming goes first.
	awaitsStop := !m.Off() && (t.Fate == Restarted || goal == toStop)
	leaving := map[*fleet.Volume]bool{}
	for _, v := range r.misplacedVolumes(slot, m) {
		leaving[v] = r.permit.mayDetach(m, v.ID)
		if leaving[v] && !awaitsStop {
			r.edit(m, v.ID, fleet.Change{Action: fleet.Detach, Value: m.ID, Device: v.Device})
			detaching = !m.Refused(fleet.Detach)
		}
	}
	for _, device := range slot.Lacks(&m.Instance) {
		if id := slot.Attachments[device]; !leaving[m.VolumeAt(device)] && r.holders[id] == nil {
			r.edit(m, id, fleet.Change{Action: fleet.Attach, Value: m.ID, Device: device})
		}
	}
	return detaching
}

// swaps reports whether the member has to wait for its turn in the roll before it gives up a volume.
// That is so if it is to get another, or another key is to get this one, and the swap has not begun.
func (a *assigner) swaps(slot *fleet.Slot, m *fleet.Member) bool {
	misplaced := a.misplacedVolumes(slot, m)
	if len(misplaced) == 0 || !stopNeedsTurn(a.batch, m) {
		return false
	}
	if m.LostVolume || m.Refused(fleet.Detach) {
		return false
	}
	getsAnother := len(slot.Lacks(&m.Instance)) > 0
	return slices.ContainsFunc(misplaced, func(v *fleet.Volume) bool {
		isSwap := getsAnother || a.batch.Naming(v.ID) != nil
		return isSwap && !v.InTransit && a.permit.mayDetach(m, v.ID)
	})
}

// volumeHolders gives, by its ID, who has each named volume that is to come free in this operation.
type volumeHolders map[string]*Outcome

func (c *Changes) volumeHolders(permit Permit) volumeHolders {
	holders := volumeHolders{}
	for _, o := range c.Outcomes {
		if o.Member == nil || !o.Member.Live() {
			continue
		}
		for _, v := range o.Member.Volumes {
			slot := c.batch.Naming(v.ID)
			if slot == nil {
				continue
			}
			misplaced := slot != o.Slot || !slot.Places(v)
			canDetach := !o.Member.Borrowed && permit.mayDetach(o.Member, v.ID) && !o.Member.Refused(fleet.Detach)
			neverStops := o.Fate == Restarted && o.cannotRestart() && !o.Member.Off()
			detaches := o.Stays() && misplaced && canDetach && !neverStops
			if detaches || o.Terminates() {
				holders[v.ID] = o
			}
		}
	}
	return holders
}

// blocking returns the other members that have yet to let go of a volume which this one lacks.
func (h volumeHolders) blocking(o *Outcome) (others Outcomes) {
	for _, device := range o.Slot.Lacks(&o.Member.Instance) {
		if holder := h[o.Slot.Attachments[device]]; holder != nil && holder != o {
			others = append(others, holder)
		}
	}
	return others
}

// LosesVolume reports whether the member stays, and has a named volume detached.
func (c *Changes) LosesVolume(o *Outcome) bool {
	return o.Stays() && len(c.misplacedVolumes(o.Slot, o.Member)) > 0
}

// misplacedVolumes returns the named volumes that the member has, and that its slot does not want where they are.
func (s *settings) misplacedVolumes(slot *fleet.Slot, m *fleet.Member) (volumes []*fleet.Volume) {
	for _, v := range m.Volumes {
		if s.record.PlacesVolume(s.batch, v.ID) && !slot.Places(v) && !m.Borrowed {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// awaitsVolumes is true of a member that holds its key, and is yet to get a volume.
func awaitsVolumes(t turn) bool {
	return !t.awaitsKey && len(t.Slot.Lacks(&t.Member.Instance)) > 0
}
