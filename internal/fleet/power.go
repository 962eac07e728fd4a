package fleet

import "time"

// Phase is the last step of a stop, resize or start that the running operation has taken on a member.
type Phase int

// A resize goes through all of the phases, in this order.
const (
	Untouched Phase = iota
	// Marked means that this operation wrote the resize mark. One that is only listed may have been removed since.
	Marked
	StopSent
	Retyped
	StartSent
)

// MidResize reports whether a resize has begun on the member, in this run or an earlier one.
func (m *Member) MidResize() bool { return m.Tags[TagResizing] != "" }

func (m *Member) noteStopped(now time.Time) {
	m.State, m.PublicIP, m.PublicDNS, m.Phase, m.switched, m.Drained = Stopping, "", "", StopSent, now, nil
}

func (m *Member) noteStarted(now time.Time) {
	m.State, m.Phase, m.switched, m.Fresh, m.ChecksPassed = Pending, StartSent, now, true, false
}

// keepPowerWrites undoes what a listing from before our stop, start or change of type says.
// Each start resets the launch time, which tells a start that fell back from one that is not listed yet.
func (m *Member) keepPowerWrites(was, listed *Instance, now time.Time) {
	if m.Phase >= Retyped {
		m.Type = was.Type
	}
	shown := listed.Launched.After(m.booted) || listed.State == Pending && m.Phase == StartSent || listed.Off() && was.Off()
	if m.booted = listed.Launched; shown {
		m.switched = time.Time{}
	}
	if m.Off() != was.Off() && now.Sub(m.switched) < ListingLag {
		m.State, m.PublicIP, m.PublicDNS = was.State, was.PublicIP, was.PublicDNS
	}
}

// Ready reports whether a member can take its share of the work. In a parked batch that is to be stopped.
func (b *Batch) Ready(m *Member) bool {
	if b.State == Stopped {
		return m.State == Stopped
	}
	return b.Absences(m) == 0
}

// ChecksStatusInRolls is true by default without a target group, as nothing else tells a roll that its new members work.
func (b *Batch) ChecksStatusInRolls() bool {
	return b.StatusChecks == On || b.StatusChecks == Unset && len(b.TargetGroups) == 0
}

// Absences counts the ways in which a member does not serve.
func (b *Batch) Absences(m *Member) (n int) {
	if m.State != Running {
		n += 2
	} else if b.StatusChecks == On && !m.ChecksPassed {
		n++
	}
	for _, group := range b.TargetGroups {
		if !b.Serves(&m.Instance, group) {
			n++
		}
	}
	return n
}

// Available reports whether a roll can count on the member. One that is stopped is excused only if we had no part in that.
func (b *Batch) Available(m *Member) bool {
	if m.Off() {
		return b.State == Stopped || !m.Fresh && !m.MidResize()
	}
	return m.Phase != Marked && b.Absences(m) == 0
}

// BootedWithin reports whether the member was launched or started no longer ago than that.
func (m *Member) BootedWithin(d time.Duration, now time.Time) bool { return now.Sub(m.booted) < d }
