package fleet

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Phase is the last step of a stop, resize or start that the running operation has taken on a member.
type Phase int

// A resize goes through all of the phases, in this order.
const (
	Untouched Phase = iota
	// Tried means that a dry run has shown that the member may be changed and started.
	Tried
	// Marked means that this operation wrote the resizing tag. A tag that is only listed may have been removed since.
	Marked
	StopSent
	StartSent
)

// MidResize reports whether a resize has begun on the member, in this run or an earlier one.
func (m *Member) MidResize() bool { return m.Tags[TagResizing] != "" }

// Mark returns the value for the member's resizing tag: the type that it had as the resize began.
func (m *Member) Mark() string { return cmp.Or(m.Tags[TagResizing], m.Type) }

// TypeToRestore is the type that the member gets back, as EC2 will not start it on its new one. It is "" for any other member.
func (m *Member) TypeToRestore() string {
	if !m.Refused(Start) || m.Refused(RestoreType) {
		return ""
	}
	return m.formerType()
}

// formerType is "" unless a resize that is under way has changed the member's type. After a crash, the mark tells.
func (m *Member) formerType() string {
	former := cmp.Or(m.retypedFrom, m.Tags[TagResizing])
	if former == m.Type || former == "true" { // earlier releases wrote no type in the mark
		return ""
	}
	return former
}

// StartAction is the action that starts the member.
func (m *Member) StartAction() *Action {
	if m.TypeRestored {
		return StartAgain
	}
	return Start
}

func (m *Member) noteStopped(now time.Time) {
	m.State = Stopping
	m.Phase = StopSent
	m.power.startedFrom = ""
	m.power.changed = now
	m.WasReady = false
	m.PublicIP = ""
	m.PublicDNS = ""
	m.Drained = nil
}

func (m *Member) noteStarted(now time.Time) {
	m.power.startedFrom = m.State
	m.power.changed = now
	m.State = Pending
	m.Fresh = m.Fresh || m.Phase != Marked // one that was only marked has run all along
	m.Phase = StartSent
	m.PassesChecks = false
}

// powerHistory is what tells an old listing of a member from a new one.
type powerHistory struct {
	// booted is the latest launch time that a listing has shown. EC2 resets it at each start.
	booted time.Time
	// startedFrom is the member's state at a start of ours that no listing has shown yet, or "".
	startedFrom State
	// changed is when the operation last learnt that the state had changed.
	changed time.Time
}

// Outdates reports whether we know of a later moment than the listing shows. Listings lag behind our
// own calls, and a later reply may even be older than an earlier one.
//
// Within one launch time, an instance's state only goes forward. Say we start a member, and a listing says
// "stopped". With the launch time that we know, it is from before the start. With a later one, the start
// has failed. After ListingLag, any listing is believed.
func (m *Member) Outdates(listed *Instance, now time.Time) bool {
	switch {
	case !m.Live():
		return listed.Live() // no instance comes back
	case !listed.Live(), now.Sub(m.power.changed) >= ListingLag:
		return false
	case !listed.Launched.Equal(m.power.booted):
		return listed.Launched.Before(m.power.booted)
	case m.power.startedFrom != "":
		// To start an instance that runs does nothing, and leaves the launch time as it is.
		return listed.Off() || m.power.startedFrom != Running
	}
	order := []State{Pending, Running, Stopping, Stopped}
	return slices.Index(order, listed.State) < slices.Index(order, m.State)
}

// notePower follows a listing that the member does not outdate.
func (m *Member) notePower(was State, listed *Instance, now time.Time) {
	rebooted := !listed.Launched.Equal(m.power.booted)
	if rebooted || listed.State != was {
		m.power.changed = now
	}
	// A start of one that is listed as running may yet show to have been a real one.
	if rebooted || m.power.startedFrom != Running {
		m.power.startedFrom = ""
	}
	m.power.booted = listed.Launched

	// EC2 may accept a start, and only then find that it cannot be done.
	fellBack := m.Phase == StartSent && was == Pending && m.Off() && !m.PoweredOffItself()
	if fellBack && m.formerType() != "" {
		m.Refusals = append(m.Refusals, Refusal{Start, errors.New(cmp.Or(m.StateReason, "it stopped again"))})
	}
}
