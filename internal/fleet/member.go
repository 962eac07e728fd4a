package fleet

import (
	"cmp"
	"fmt"
	"time"
)

// Role is a member's relation to its key.
type Role int

// A member starts as a Spare.
const (
	Spare   Role = iota // holds no key; its key, if any, is the one that it is meant for
	Current             // holds its key until EC2 has agreed to terminate it
)

// Origin is how the running operation came by a member. It is not stored.
type Origin int

// The origins.
const (
	Known     Origin = iota // from state, or from a listing
	Launched                // by this operation
	Inherited               // from the Delete of the unfinished batch that this Create resumes
)

// Member is an instance that a batch answers for, with what we have decided about it.
type Member struct {
	Instance
	// Borrowed means that we did not launch it, and that no apply has adopted it with success.
	// It is never terminated: if no key wants it, it is given back.
	Borrowed bool
	// SpecHash is "" while it is borrowed.
	SpecHash string
	Trigger  string
	Origin   Origin
	// Unconfirmed is a write of the ownership tags that no listing has shown yet.
	Unconfirmed *IdentityWrite
	// Given names the settings that an apply may have changed since it got its spec hash,
	// so that deleting their lines undoes them even if that apply failed. See Setting.Undone.
	Given []string
	// OwnsProtection means that its entry of members gave it other protections than the batch has.
	OwnsProtection bool
	// Fresh means that we launched or started it, and that no apply has seen it through. In a roll, that takes an apply which succeeds.
	Fresh bool
	Progress

	revision int
	role     Role
	key      string
}

// Progress is how far the running operation has come with a member. It is not stored.
type Progress struct {
	Phase Phase
	// PassesChecks is what the last read of its status checks said.
	PassesChecks bool
	// WasReady means that it is fresh, and either this operation has seen it ready or an earlier one changed it.
	WasReady bool
	// FirstBootOver means that it has had health_timeout to pass them, and may be stopped without.
	FirstBootOver bool
	// AtRest means that the last diff found nothing to do for it, and that it has not been invalidated since.
	// Each round of a long roll then looks only at the few members that are not.
	AtRest bool
	// Unmarking means that the resizing tag has been removed, and that listings still show it.
	Unmarking bool
	// GivenBack means that it has lost our tags, and is about to leave the record.
	GivenBack bool
	// GivenUp means that the member did not become ready, and is no longer waited for.
	GivenUp  bool
	Refusals []Refusal
	// Drained is the registrations that were ended for a stop or termination which has not come yet.
	Drained []Target
	// LostVolume means that a named volume has been detached from it.
	LostVolume bool
	// FormerProfile is the one that was taken from it for a change that has not come yet.
	FormerProfile string
	// Busy is the calls under way for it. A listing may or may not show their effect.
	Busy []*Action

	// ReadyTagCleared means that the call which removes that tag has been made. Listings may still show the tag.
	ReadyTagCleared bool
	// TypeRestored means that it has its former type again.
	TypeRestored bool

	retypedFrom string
	power       powerHistory
}

// NewMember returns a spare, with the key and spec that the instance's tags give.
func NewMember(i *Instance) *Member {
	m := &Member{Instance: *i, key: i.Tags[TagMember]}
	m.power.booted = i.Launched
	m.takeSpecFrom(i)
	return m
}

// Role returns the member's relation to its key.
func (m *Member) Role() Role { return m.role }

// Key returns "" if the member has none.
func (m *Member) Key() string { return m.key }

// Label names the member in a message.
func (m *Member) Label() string {
	if m.key == "" {
		return m.ID
	}
	return fmt.Sprintf("%q (%s)", m.key, m.ID)
}

// Assign is the only way to change a member's role or key.
func (m *Member) Assign(role Role, key string) {
	m.role = role
	m.key = key
	m.Invalidate()
}

// Invalidate must follow any change to the member, so that the next diff compares it anew.
func (m *Member) Invalidate() {
	m.revision++
	m.AtRest = false
}

// Revision rises with each Invalidate.
func (m *Member) Revision() int { return m.revision }

// NoteTags follows a successful write of the member's tags.
func (m *Member) NoteTags(tags Tags, now time.Time) {
	before := m.Identity()
	m.Tags = tags
	if m.Identity() == before {
		return
	}
	if m.Unconfirmed != nil {
		before = m.Unconfirmed.Before
	}
	m.Unconfirmed = &IdentityWrite{Before: before, At: now}
}

// Refresh takes in a listing that the member does not outdate. Its tags are taken only if withTags is true,
// since after our own write a listing may be older than what the member holds.
func (m *Member) Refresh(listed *Instance, withTags bool, now time.Time) {
	was := m.Instance
	m.Instance = *listed
	m.Invalidate()
	m.keepUnlisted(&was)
	if !withTags {
		m.Tags = was.Tags
	}
	if listed.Tags[TagResizing] == "" {
		m.Unmarking = false
	}
	if m.SpecHash == "" && !m.Borrowed {
		m.takeSpecFrom(listed)
	}
	if m.retypedFrom != "" {
		m.Type = was.Type // the listing may be from before that
	}
	if was.Live() && !listed.Live() {
		m.Assign(Spare, "") // someone else has terminated it
	}
	m.notePower(was.State, listed, now)
}

// keepUnlisted puts back what we knew of the member, and a listing of instances does not show.
func (m *Member) keepUnlisted(was *Instance) {
	m.Launched = was.Launched // a listing gives the time of the last start
	m.Targets = was.Targets
	m.UserDataRead = was.UserDataRead
	m.Subnet = cmp.Or(m.Subnet, was.Subnet) // a terminated instance is listed without it
	m.Observed.CopyUnlisted(&was.Observed)
	if len(m.Volumes) == 0 {
		m.Volumes = was.Volumes // a pending instance may be listed without them
	}
	for _, volume := range m.Volumes {
		if known := was.Volume(volume.ID); known != nil {
			volume.Tags = known.Tags
			volume.NoteDisk(known.Disk)
		}
	}
}

// IDs returns the members' instance IDs.
func IDs(members []*Member) []string { return Map(members, func(m *Member) string { return m.ID }) }
