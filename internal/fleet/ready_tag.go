package fleet

import "strings"

// Report is what a guest says of itself in the ready tag.
type Report int

// The reports.
const (
	Silent     Report = iota // there is no such tag
	SaysReady                // "true"
	SaysFailed               // "failed", and any words after it
	SaysNotYet               // anything else
)

// Report reads the instance's ready tag.
func (b *Batch) Report(i *Instance) Report {
	value, present := i.Tags[b.ReadyTag]
	switch {
	case !present:
		return Silent
	case value == "true":
		return SaysReady
	case strings.HasPrefix(value, "failed"):
		return SaysFailed
	}
	return SaysNotYet
}

// TakeReport copies the ready tag from a listing. Others write it, so unlike our own tags it is taken from every one.
func (b *Batch) TakeReport(m *Member, listed *Instance) {
	if b.ReadyTag != "" {
		key := Tags{b.ReadyTag: ""}
		m.Tags = m.Tags.Without(key).With(listed.Tags.Only(key))
	}
}

// MustClearReport reports whether a member's start has to wait until its ready tag is removed, and a listing shows that.
// One that is listed as running may have no boot ahead, and would then never report again.
func (b *Batch) MustClearReport(m *Member) bool {
	if b.ReadyTag == "" || !m.Off() || m.Refused(ClearReadyTag) {
		return false
	}
	report := b.Report(&m.Instance)
	return !m.ReadyTagCleared || report == SaysReady || report == SaysFailed
}

// awaitsReport is false of a silent member that we have not launched or started: its guest may know nothing of the tag.
func (b *Batch) awaitsReport(m *Member) bool {
	if b.ReadyTag == "" {
		return false
	}
	report := b.Report(&m.Instance)
	return report != SaysReady && (report != Silent || m.Fresh)
}
