package fleet

import "time"

// Phase is the last step of a stop, resize or start that the running operation has taken on a member.
type Phase int

// A resize goes through all of the phases, in this order.
const (
	Untouched Phase = iota
	// Marked means that this operation wrote the resizing tag. A tag that is only listed may have been removed since.
	Marked
	StopSent
	Retyped
	StartSent
)

// MidResize reports whether a resize has begun on the member, in this run or an earlier one.
func (m *Member) MidResize() bool { return m.Tags[TagResizing] != "" }

func (m *Member) noteStopped(now time.Time) {
	m.State = Stopping
	m.Phase = StopSent
	m.switchedAt = now
	m.PublicIP = ""
	m.PublicDNS = ""
	m.Drained = nil
}

func (m *Member) noteStarted(now time.Time) {
	m.State = Pending
	m.Phase = StartSent
	m.switchedAt = now
	m.Fresh = true
	m.ChecksPassed = false
}

// keepPowerWrites keeps a listing that lags from undoing our own stop, start or change of type.
// The member has just taken the listing's values, and was holds those from before.
//
// Say we start a member, and the next listing says "stopped". Either the listing lags, or the start
// has failed. EC2 resets the launch time at each start, so if that is unchanged, the listing lags
// and the member is still pending. After ListingLag, the listing is believed in any case.
func (m *Member) keepPowerWrites(was, listed *Instance, now time.Time) {
	if m.Phase >= Retyped {
		m.Type = was.Type
	}

	startListed := listed.Launched.After(m.bootedAt) || listed.State == Pending && m.Phase == StartSent
	stopListed := listed.Off() && was.Off()
	if startListed || stopListed {
		m.switchedAt = time.Time{}
	}
	m.bootedAt = listed.Launched

	mayLag := now.Sub(m.switchedAt) < ListingLag
	if mayLag && listed.Off() != was.Off() {
		m.State = was.State
		m.PublicIP = was.PublicIP
		m.PublicDNS = was.PublicDNS
	}
}

// Ready reports whether a member can take its share of the work. Under instance_state = "stopped", it is ready once stopped.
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

// Absences measures how far a member is from serving: 2 if it does not run, 1 if its
// status checks have yet to pass, and 1 for each target group in which it is not healthy.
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

// Available reports whether the member takes up none of max_unavailable. A stopped member takes
// up none if the batch is to be stopped, or if someone else stopped it and we have not started it.
func (b *Batch) Available(m *Member) bool {
	if m.Off() {
		ourDoing := m.Fresh || m.MidResize()
		return b.State == Stopped || !ourDoing
	}
	return m.Phase != Marked && b.Absences(m) == 0
}

// BootedWithin reports whether the member was launched or started no longer ago than that.
func (m *Member) BootedWithin(d time.Duration, now time.Time) bool { return now.Sub(m.bootedAt) < d }
