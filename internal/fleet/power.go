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
	m.PassesChecks = false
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

// BootedWithin reports whether the member was launched or started no longer ago than that.
func (m *Member) BootedWithin(d time.Duration, now time.Time) bool { return now.Sub(m.bootedAt) < d }
