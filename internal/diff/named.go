package diff

import "github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"

// keepNamed takes the mark off the named volumes and interface that would be deleted with the instance. It reports whether none has it.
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

// attach gives the member its slot's volumes, and frees the named ones that are not its. Each edit is asked for until a listing shows it.
func (r *repairer) attach(t turn) {
	slot, m := t.Slot, t.Member
	if r.keepNamed(m); t.awaitsKey || slot.AttachmentsUnknown || m.State == fleet.Stopping {
		return
	}
	leaving := map[string]bool{}
	for _, v := range r.misplacedVolumes(slot, m) {
		// A member that is to go keeps what no other needs, as its termination frees that without an unmount.
		if wantedBy := r.batch.Naming(v.ID); r.permit.mayDetach(m, v.ID) && (t.Fate != Replaced || wantedBy != nil && wantedBy != slot) {
			r.edit(m, v.ID, fleet.Change{Action: fleet.Detach, Value: m.ID, Device: v.Device})
			leaving[v.Device], leaving[v.ID] = true, true
		}
	}
	for _, device := range slot.Lacks(&m.Instance) {
		if id := slot.Attachments[device]; t.Fate != Replaced && !leaving[device] && !leaving[id] {
			r.edit(m, id, fleet.Change{Action: fleet.Attach, Value: m.ID, Device: device})
		}
	}
}

// misplacedVolumes returns the named volumes that the member has, and that its slot does not want where they are.
func (s *settings) misplacedVolumes(slot *fleet.Slot, m *fleet.Member) (volumes []*fleet.Volume) {
	for _, v := range m.Volumes {
		if slot.Attachments[v.Device] != v.ID && s.record.IsNamed(s.batch, v.ID) && !m.Borrowed() {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// awaitsVolumes is true of a member that holds its key, and is yet to get a volume.
func awaitsVolumes(t turn) bool {
	return !t.awaitsKey && len(t.Slot.Lacks(&t.Member.Instance)) > 0
}
