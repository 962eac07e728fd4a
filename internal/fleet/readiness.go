package fleet

import (
	"fmt"
	"slices"
)

// Readiness is the one answer to "is it ready?", for a create, a roll, a resize and a wake.
// It goes by the latest reads, so a member that was ready can cease to be.
//
//	Evidence        Counts
//	It runs         always
//	The ready tag   if ready_tag is set
//	Target health   in a roll
//	Status checks   as wait_for_status_checks says. If that is unset, in a roll that has no other evidence
type Readiness struct {
	batch   *Batch
	rolling bool
}

// Readiness returns the rules as they stand for the record.
func (r *Record) Readiness(b *Batch) Readiness { return Readiness{b, r.Rolling} }

// Ready reports whether a member can take its share of the work. Under instance_state = "stopped", it is ready once stopped.
func (r Readiness) Ready(m *Member) bool {
	if r.batch.State == Stopped {
		return m.State == Stopped
	}
	return r.Absences(m) == 0
}

// Absences measures how far a member is from serving: 2 if it does not run, 1 if its
// guest has yet to show that it works, and 1 for each target group in which it is not healthy.
func (r Readiness) Absences(m *Member) (n int) {
	if m.State != Running {
		n += 2
	} else if !r.Works(m) {
		n++
	}
	for _, group := range r.groups() {
		if !r.batch.Serves(&m.Instance, group) {
			n++
		}
	}
	return n
}

func (r Readiness) groups() []string {
	if !r.rolling {
		return nil
	}
	return r.batch.TargetGroups
}

// Works reports whether the member's guest has given the evidence that counts, target health aside.
func (r Readiness) Works(m *Member) bool {
	return !r.batch.awaitsReport(m) && (m.PassesChecks || !r.GoesByChecks(m))
}

// GoesByChecks reports whether the member is ready only while its status checks pass.
func (r Readiness) GoesByChecks(m *Member) bool {
	if r.batch.StatusChecks != Unset {
		return r.batch.StatusChecks == On
	}
	return r.rolling && r.batch.ReadyTag == "" && !r.batch.checksHealthOf(&m.Instance)
}

// checksHealthOf is false if no target group of the batch's says anything of the instance's guest.
// A group is taken to check health until the instance's registration shows otherwise.
func (b *Batch) checksHealthOf(i *Instance) bool {
	return slices.ContainsFunc(b.TargetGroups, func(group string) bool {
		return !slices.ContainsFunc(i.Targets, func(t Target) bool { return t.Group == group && t.Health == Unchecked })
	})
}

// AwaitsChecks reports whether the member's status checks have to be read. Under instance_state = "stopped" a new
// member waits for them or for its ready tag, as a stop would cut its first-boot script short for good.
func (r Readiness) AwaitsChecks(m *Member) bool {
	firstBoot := m.Fresh && r.batch.State == Stopped && r.batch.ReadyTag == "" && !m.FirstBootOver
	return firstBoot || r.GoesByChecks(m) && (m.Fresh || r.rolling)
}

// Booting reports whether a member that we launched or started has yet to show that its guest is up.
func (r Readiness) Booting(m *Member) bool {
	return m.Fresh && !m.Off() && (r.batch.awaitsReport(m) || !m.PassesChecks && r.AwaitsChecks(m))
}

// MustKeepRunning reports whether it is a failure if a member that we launched or started powers off.
// Where nothing asks for a running member, that may be what its user data is for.
func (r Readiness) MustKeepRunning() bool {
	return r.rolling || r.batch.StatusChecks == On || r.batch.ReadyTag != "" || r.batch.State == Running
}

// Available reports whether the member takes up none of max_unavailable. A stopped member takes up none if the batch
// is to be stopped. Nor does one that someone else stopped, unless members have data, which may need a quorum.
func (r Readiness) Available(m *Member) bool {
	if m.Off() {
		ourDoing := m.Fresh || m.MidResize()
		return r.batch.State == Stopped || !ourDoing && !r.batch.namesVolumes
	}
	return m.Phase != Marked && r.Absences(m) == 0
}

// MayRecover is false of a member that only someone else can make ready.
func (r Readiness) MayRecover(m *Member) bool {
	return !m.Off() && r.batch.Report(&m.Instance) != SaysFailed
}

// Condition says why a member is not ready, in words that follow "is".
func (r Readiness) Condition(m *Member) string {
	switch {
	case m.State != Running && m.State != Pending && m.StateReason != "":
		return fmt.Sprintf("%s (%s)", m.State, m.StateReason)
	case m.State != Running:
		return string(m.State)
	case r.batch.awaitsReport(m) && r.batch.Report(&m.Instance) == Silent:
		return fmt.Sprintf(`without its guest's tag %q = "true"`, r.batch.ReadyTag)
	case r.batch.awaitsReport(m):
		return fmt.Sprintf("tagged %q = %q", r.batch.ReadyTag, m.Tags[r.batch.ReadyTag])
	}
	for _, t := range m.Targets {
		if !t.Health.Serves() && r.batch.Wants(t) {
			return t.Detail
		}
	}
	slot := r.batch.Slot(m.Key())
	switch {
	case m.Role() == Current && slot != nil && len(slot.Lacks(&m.Instance)) > 0:
		return "without its volumes"
	case !r.Works(m):
		return "not passing its status checks"
	}
	return "not in its target groups"
}
