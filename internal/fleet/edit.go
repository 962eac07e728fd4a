package fleet

import (
	"slices"
	"time"
)

// Change is what a call does. Edits with the same change can share one.
type Change struct {
	Action *Action
	Tags   Tags // to set, or whose keys to remove
	Group  string
	Device string
	Port   int32 // 0 is the group's own
	// Value is a setting's new value. A call that sets several takes them from Spec or Disk.
	Value string
	// Former is the profile that a call takes away only to make room for another.
	Former string
	Spec   *Spec
	Disk   Disk
	// TakesDown means that a roll takes the member out of service with it. That needs fresh evidence that the roll goes well.
	TakesDown bool
}

// Edit is a change to one member.
type Edit struct {
	Change
	Member *Member
	// Resource is the ID that the call names: the instance's, or that of a volume or interface of it.
	Resource string
}

// Write is one call. It runs in a goroutine of its own, so it refers to nothing in the record.
type Write struct {
	Change
	Resources []string
}

// Refusal is an edit that AWS would not make.
type Refusal struct {
	Action *Action
	Cause  error
}

// Refused reports whether AWS has refused the member any of the actions in this operation.
func (m *Member) Refused(actions ...*Action) bool {
	return slices.ContainsFunc(m.Refusals, func(r Refusal) bool { return slices.Contains(actions, r.Action) })
}

// Note brings the member up to date with an edit that AWS has agreed to. Most settings are left for a read to show.
func (e Edit) Note(now time.Time) {
	m := e.Member
	m.Invalidate()
	switch e.Action {
	case Tag, Untag:
		e.noteTags(now)
	case ClearReadyTag:
		m.ReadyTagCleared = true
	case GiveBack:
		m.GivenBack = true
	case GuardTermination, GuardStop, SetShutdown:
		rowOf(e.Action).Set(&m.Observed, e.Value) // no read will show it
	case SetProfile, RestoreProfile:
		m.FormerProfile = e.Former
	case Register:
		target := Target{Group: e.Group, InstanceID: m.ID, Port: e.Port, Health: NotServing, Detail: "registering"}
		m.Targets = append(slices.DeleteFunc(m.Targets, e.isFor), target)
		m.Drained = slices.DeleteFunc(m.Drained, e.isFor)
	case Deregister, Drain:
		e.noteDraining()
	case Detach:
		m.LostVolume = true
	case TryRestart:
		m.Phase = Tried
	case Stop:
		m.noteStopped(now)
	case Retype:
		m.retypedFrom = m.Type
		m.Type = e.Value
	case RestoreType:
		m.retypedFrom = e.Value
		m.Type = e.Value
		m.TypeRestored = true
		m.Phase = StopSent
	case Start, StartAgain:
		m.noteStarted(now)
	case Terminate:
		m.State = ShuttingDown
	}
}

func (e Edit) noteTags(now time.Time) {
	m := e.Member
	edited := func(tags Tags) Tags {
		if e.Action == Tag {
			return tags.With(e.Tags)
		}
		return tags.Without(e.Tags)
	}
	if volume := m.Volume(e.Resource); volume != nil {
		volume.Tags = edited(volume.Tags)
	}
	if e.Resource != m.ID {
		return
	}
	m.NoteTags(edited(m.Tags), now)
	if _, resizing := e.Tags[TagResizing]; resizing {
		m.Unmarking = e.Action == Untag
		if e.Action == Tag {
			m.Phase = Marked
		}
	}
}

func (e Edit) noteDraining() {
	m := e.Member
	n := slices.IndexFunc(m.Targets, e.isFor)
	if n < 0 {
		return
	}
	m.Targets[n].Health = Draining
	if e.Action == Drain {
		m.Drained = append(m.Drained, m.Targets[n])
	}
}

func (c Change) isFor(t Target) bool { return t.Group == c.Group && t.Port == c.Port }

// PutBack returns the edits that undo the member's drain.
func (m *Member) PutBack() (edits []Edit) {
	for _, t := range m.Drained {
		if m.State == Running && m.role != Spare {
			edits = append(edits, Edit{Change{Action: Register, Group: t.Group, Port: t.Port}, m, m.ID})
		}
	}
	return edits
}

// PutProfileBack returns the edit that restores the member's profile, if it has lost that and not got the next.
func (m *Member) PutProfileBack() []Edit {
	if m.FormerProfile == "" || !m.Live() {
		return nil
	}
	return []Edit{{Change{Action: RestoreProfile, Spec: &Spec{InstanceProfile: m.FormerProfile}}, m, m.ID}}
}
