package fleet

import "time"

// Power is what the running operation knows and has decided of a member's stops and starts. It is not stored.
type Power struct {
	// Resizing means that the member's wave has come.
	Resizing bool
	// Marked means that this operation wrote the resize mark. One that is only listed may have been removed since.
	Marked       bool
	Starts       int
	ChecksPassed bool

	retyped bool
	// switched is the time of a stop or start that no listing has shown yet.
	switched time.Time
}

// NoteStopped follows EC2's agreement to stop the member.
func (m *Member) NoteStopped(now time.Time) {
	m.State, m.PublicIP, m.Power.switched, m.Drained = Stopping, "", now, nil
}

// NoteStarted follows EC2's agreement to start the member.
func (m *Member) NoteStarted(now time.Time) {
	m.State, m.Power.switched, m.Power.ChecksPassed = Pending, now, false
	m.Power.Starts++
}

// NoteType follows a change of the member's instance type.
func (m *Member) NoteType(name string) { m.Type, m.Power.retyped = name, true }

// MidResize reports whether a resize has begun on the member, in this run or an earlier one.
func (m *Member) MidResize() bool { return m.Tags[TagResizing] != "" }

// keepPowerWrites undoes what a listing from before our stop, start or change of type says.
func (m *Member) keepPowerWrites(was *Instance, now time.Time) {
	if m.Power.retyped {
		m.Type = was.Type
	}
	if m.Off() != was.Off() && now.Sub(m.Power.switched) < ListingLag {
		m.State, m.PublicIP = was.State, was.PublicIP
	} else {
		m.Power.switched = time.Time{}
	}
}
