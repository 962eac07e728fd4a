package explain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Every error here has three parts: what happened, what exists now, and what to do next.

// resumeNote corrects what Terraform says of a create that has failed. The guide to failures has the exceptions.
const resumeNote = "Terraform calls it tainted, but the next apply keeps the running members and adds the rest, unless name or a launch setting changes."

// Diagnostics collects warnings and errors, as the framework's type of that name does.
type Diagnostics interface {
	AddWarning(summary, detail string)
	AddError(summary, detail string)
}

// Situation is a batch as configured and as it exists. Its methods add diagnostics about it to To.
type Situation struct {
	To     Diagnostics
	Batch  *fleet.Batch
	Record *fleet.Record
	Region string
	// Leaving is true if the batch is about to leave state.
	Leaving bool
}

// warn and fail start the summary with `Batch "name"`, and make a paragraph of each detail.
func (s *Situation) warn(summary string, detail ...string) {
	s.To.AddWarning(fmt.Sprintf("Batch %q%s", s.Batch.Name, summary), paragraphs(detail...))
}

func (s *Situation) fail(summary string, detail ...string) {
	s.To.AddError(fmt.Sprintf("Batch %q%s", s.Batch.Name, summary), paragraphs(detail...))
}

// CreateFailed reports a create that did not finish.
func (s *Situation) CreateFailed(err error) {
	next := s.advice(err, "apply")
	if errors.Is(err, reconcile.ErrNameInUse) {
		next = s.nameInUseAdvice()
	}
	if s.Record.Empty() {
		s.fail(" was not created", Describe(err), "This apply left no instance running, and saved no state.", next)
	} else {
		s.fail(" is unfinished: "+s.memberCount(), Describe(err), s.whatExists("It has")+" "+resumeNote, next)
	}
}

// UpdateFailed reports an update that has left something to do.
func (s *Situation) UpdateFailed(err error, report reconcile.Report) {
	s.fail(" was not fully updated: "+s.workLeft(), Describe(err),
		s.whatExists("State lists")+" The next plan shows what is left to do.", s.advice(err, "apply"),
		when(report.Grew, "Some volumes have grown, and cannot shrink. If you revert, keep the new volume_size: a lower one fails the plan."))
}

// workLeft sums up what a failed update has not done.
func (s *Situation) workLeft() string {
	left := diff.Plan(s.Batch, s.Record)
	outdated := left.Where((*diff.Outcome).Outdated)
	inWrongState := left.Where(func(o *diff.Outcome) bool { return o.Power != diff.Unswitched })
	wanted := len(s.Batch.Slots)
	switch {
	case len(outdated) > 0:
		return fmt.Sprintf("%d of %d members are still outdated", len(outdated), wanted)
	case len(inWrongState) > 0:
		return fmt.Sprintf("%d of %d members are not %s", len(inWrongState), wanted, cmp.Or(s.Batch.State, fleet.Running))
	case left.Count(diff.Launched) > 0:
		return s.memberCount()
	}
	return "changes are left"
}

// DeleteFailed reports a destroy that has left instances.
func (s *Situation) DeleteFailed(err error) {
	s.fail(" was not fully destroyed: "+plural(len(s.Record.Live()), "instance")+" left", Describe(err), s.whatExists("State lists"), s.advice(err, "destroy"))
}

// ReadFailed reports an operation that failed before it changed anything.
func (s *Situation) ReadFailed(err error) {
	s.fail(" could not be read", Describe(err), "Neither the instances nor the state were changed.", s.advice(err, "try"))
}

// Report turns an operation's report into warnings.
func (s *Situation) Report(report reconcile.Report) {
	if report.Short != nil {
		s.warn(" is short: "+s.memberCount(), Describe(report.Short), "The next apply tries to launch the missing members, which a refresh shows as null in the outputs.")
	}
	if report.StillPending != nil {
		s.warn(" is complete, but not yet marked so", Describe(report.StillPending),
			"The tags of some members may still show it as unfinished, so another batch of this name could take them over. Apply again to correct them.")
	}
	if n := len(report.PoweredOff); n > 0 {
		s.warn(": "+plural(n, "member")+" did not keep running", fleet.List(report.PoweredOff, fleet.KeysShown)+".",
			"They are members all the same. If they should run, check the image and the user data.")
	}
	if n := len(report.Switched); n > 0 {
		s.warn(": "+plural(n, "member")+" changed state after the plan was made",
			fmt.Sprintf("Not %s: %s. Apply again to correct that.", s.Batch.State, fleet.List(report.Switched, fleet.KeysShown)))
	}
	if n := len(report.Outdated); n > 0 {
		s.warn(": "+plural(n, "member")+" turned out to be outdated", "The plan did not show that, so they were left as they are: "+fleet.List(report.Outdated, fleet.KeysShown)+". The next plan says why.")
	}
	if len(report.TagsLeft) > 0 {
		s.warn(" has tags that its configuration lacks", "The plan did not show them, so they were kept: "+quoted(report.TagsLeft, tagKeysShown)+". The next plan shows their removal.")
	}
	if n := len(report.Idle); n > 0 {
		s.warn(" has "+plural(n, "instance")+" more than it needs", "They still run: "+fleet.Sample(report.Idle)+". State tracks them, and the next plan shows their termination.")
	}
	if n := len(report.Lost); n > 0 {
		s.warn(" has lost "+plural(n, "member")+" to a batch of another name", "The tags of "+fleet.Sample(report.Lost)+" now name another batch, which has adopted them. "+
			"This one no longer touches them. Remove them from the adopt_instance_ids of one of the two.")
	}
	s.GivingBack("gave back", report.GivenBack)
	s.Others()
}

// Unfinished warns if the batch's create has not completed.
func (s *Situation) Unfinished() {
	if s.Record.Unfinished {
		s.warn(" is unfinished, with "+plural(len(s.Record.Live()), "instance"),
			resumeNote+" That is provided that the block is not renamed without a moved block, and that name is known at plan time.")
	}
}

// memberCount counts only the members whose keys are still in the configuration.
func (s *Situation) memberCount() string {
	wanted := len(s.Batch.Slots)
	text := fmt.Sprintf("%d of %d members exist", wanted-len(s.emptySlots()), wanted)
	return text + when(len(s.Record.Unanswered) > 0, ", perhaps more")
}

func (s *Situation) emptySlots() []*fleet.Slot {
	members := s.Record.Holders()
	return slices.DeleteFunc(slices.Clone(s.Batch.Slots), func(slot *fleet.Slot) bool { return members[slot.Key] != nil })
}

// whatExists is the second part of an error. subject starts its first sentence.
func (s *Situation) whatExists(subject string) string {
	members := len(s.Record.Holders())
	text := fmt.Sprintf("%s %s.", subject, plural(members, "live member"))
	if extra := len(s.Record.Live()) - members; extra > 0 {
		text += fmt.Sprintf(" It also has %s without a key; the next apply uses or terminates them.", plural(extra, "instance"))
	}
	down := slices.DeleteFunc(s.emptySlots(), func(slot *fleet.Slot) bool { return !slot.Pinned() })
	if len(down) > 0 {
		text += " Down: " + fleet.Sample(fleet.KeysOf(down)) + ". Any volumes and interfaces that they name are whole, and the next apply goes on from there."
	}
	if out := s.outOfService(); len(out) > 0 {
		text += " Out of service: " + fleet.List(out, fleet.KeysShown) + "."
	}
	if len(s.Record.Unanswered) > 0 {
		text += " A launch went unanswered; the next run finds whatever it started."
	}
	return text
}

// outOfService says of each member that an operation has taken down, and not brought back, how it was left.
func (s *Situation) outOfService() (members []string) {
	holders := s.Record.Holders()
	for _, key := range slices.SortedFunc(maps.Keys(holders), fleet.CompareKeys) {
		m := holders[key]
		switch {
		case m.Off() && (m.Fresh || m.MidResize()) && s.Batch.State != fleet.Stopped:
			members = append(members, fmt.Sprintf("%s is %s", m.Label(), m.State))
		case m.MidResize():
			members = append(members, m.Label()+" is in the middle of its stop and start")
		case len(m.Drained) > 0:
			members = append(members, m.Label()+" is drained")
		}
	}
	return members
}
