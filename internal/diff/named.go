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
func (r *repairer) attach(p place) {
	slot, m := p.Slot, p.Member
	if r.keepNamed(m); p.awaitsKey || slot.AttachmentsUnknown || m.State == fleet.Stopping {
		return
	}
	leaving := map[string]bool{}
	for _, v := range m.Volumes {
		// A member that is to go keeps what no other needs, as its termination frees that without an unmount.
		wantedBy := r.batch.Naming(v.ID)
		if slot.Attachments[v.Device] != v.ID && r.record.IsNamed(r.batch, v.ID) && !m.Borrowed() && (!p.replace || wantedBy != nil && wantedBy != slot) {
			r.edit(m, v.ID, fleet.Change{Action: fleet.Detach, Value: m.ID, Device: v.Device})
			leaving[v.Device], leaving[v.ID] = true, true
		}
	}
	for _, device := range slot.Lacks(&m.Instance) {
		if id := slot.Attachments[device]; !p.replace && !leaving[device] && !leaving[id] {
			r.edit(m, id, fleet.Change{Action: fleet.Attach, Value: m.ID, Device: device})
		}
	}
}

// awaitsVolumes is true of a member that holds its key, and is yet to get a volume.
func awaitsVolumes(p place) bool {
	return !p.awaitsKey && len(p.Slot.Lacks(&p.Member.Instance)) > 0
}
