package provider

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Every error here has three parts: what happened, what exists now, and what to do next.

// resumeNote is also true under Pulumi, which saves no state after an error.
const resumeNote = "The next apply keeps the running members and adds only the rest, provided that the block is not renamed without a moved block, " +
	"that name is known at plan time, and that it and the launch spec are unchanged. It terminates those that the configuration no longer has room for. " +
	"Terraform calls this replacing a tainted resource, and terraform destroy removes them all."

const noStateNote = "A tool that saves no state after an error, such as Pulumi, resumes too, but has to import the batch by name before it can destroy it."

// situation is what a diagnostic can say of a batch.
type situation struct {
	batch  *fleet.Batch
	record *fleet.Record
	region string
	// leaving is true if the batch is about to leave state.
	leaving bool
}

func (p *account) situation(b *fleet.Batch, record *fleet.Record) *situation {
	return &situation{batch: b, record: record, region: p.region}
}

// sayWhere adds the region to each warning. Terraform folds those that share a summary, and a name is unique only in its region.
func (p *account) sayWhere(diags *diag.Diagnostics) {
	for n, d := range *diags {
		if _, placed := d.(diag.DiagnosticWithPath); d.Severity() == diag.SeverityWarning && !placed && p.region != "" {
			(*diags)[n] = diag.NewWarningDiagnostic(d.Summary()+" ["+p.region+"]", d.Detail())
		}
	}
}

func (s *situation) createFailed(err error) diag.Diagnostic {
	next := s.advice(err, "apply")
	if errors.Is(err, reconcile.ErrNameInUse) {
		next = s.nameInUseAdvice()
	}
	if isEmpty(s.record) {
		return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not created", s.batch.Name),
			paragraphs(describe(err), "This apply left no instance running, and saved no state.", next))
	}
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q is unfinished: %s", s.batch.Name, s.tally()),
		paragraphs(describe(err), s.standing("It has")+" "+resumeNote, noStateNote, next))
}

func (s *situation) updateFailed(err error) diag.Diagnostic {
	tally, c := s.tally(), diff.Compute(s.batch, s.record, diff.Everything())
	if len(c.Replace)+len(c.Resize)+len(c.Grow) > 0 {
		tally = fmt.Sprintf("%d of %d members are still outdated", len(c.Replace)+max(len(c.Resize), len(c.Grow)), len(s.batch.Slots))
	} else if waiting := len(c.Park) + len(c.Wake); waiting > 0 {
		tally = fmt.Sprintf("%d of %d members are not %s", waiting, len(s.batch.Slots), cmp.Or(s.batch.State, fleet.Running))
	} else if len(c.Launch) == 0 {
		tally = "changes are left"
	}
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not fully updated: %s", s.batch.Name, tally),
		paragraphs(describe(err), s.standing("State lists")+" The next plan shows what is left to do.", s.advice(err, "apply")))
}

func (s *situation) deleteFailed(err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not fully destroyed: %s left", s.batch.Name, plural(len(s.record.Live()), "instance")),
		paragraphs(describe(err), s.standing("State lists"), s.advice(err, "destroy")))
}

func (s *situation) readFailed(err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q could not be read", s.batch.Name),
		paragraphs(describe(err), "Neither the instances nor the state were changed.", s.advice(err, "try")))
}

func importFailed(id string, err error) diag.Diagnostic {
	failure := lookupFailed(fmt.Sprintf("Batch %q could not be imported", id), err)
	if !errors.Is(err, reconcile.ErrNotFound) {
		return failure
	}
	return diag.NewErrorDiagnostic(failure.Summary(), failure.Detail()+
		" The import ID is the batch's name, or its ID. Instances that the provider did not launch come in through adopt_instance_ids.")
}

func lookupFailed(summary string, err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(summary, paragraphs(describe(err), "Nothing was changed.", cmp.Or(generalAdvice(err), "Correct the cause, then try again.")))
}

func warnOfSkipped(diags *diag.Diagnostics, name string, skipped []error) {
	for _, err := range skipped {
		var next string
		if errors.Is(err, fleet.ErrDenied) {
			next = "Grant the action named above to have it done. The provider's IAM guide lists all that it can use."
		}
		diags.AddWarning(fmt.Sprintf("Batch %q: a lookup was skipped", name), paragraphs(describe(err), next))
	}
}

// warnOf turns an operation's report into warnings.
func (s *situation) warnOf(diags *diag.Diagnostics, report reconcile.Report) {
	name := s.batch.Name
	if report.Short != nil {
		diags.AddWarning(fmt.Sprintf("Batch %q is short: %s", name, s.tally()),
			paragraphs(describe(report.Short), "The next apply tries to fill the empty keys, which a refresh shows as null in the outputs."))
	}
	if report.StillPending != nil {
		diags.AddWarning(fmt.Sprintf("Batch %q is complete, but not yet marked so", name),
			paragraphs(describe(report.StillPending), "The tags of some members may still show it as unfinished, so another batch of this name could take them over. Apply again to correct them."))
	}
	if len(report.PoweredOff) > 0 {
		diags.AddWarning(fmt.Sprintf("Batch %q: %s did not keep running", name, plural(len(report.PoweredOff), "member")),
			paragraphs(list(report.PoweredOff, keysShown)+".", "They are members all the same. If they should run, check the image and the user data."))
	}
	if len(report.Switched) > 0 {
		diags.AddWarning(fmt.Sprintf("Batch %q: %s changed state after the plan was made", name, plural(len(report.Switched), "member")),
			fmt.Sprintf("Not %s: %s. Apply again to correct that.", s.batch.State, list(report.Switched, keysShown)))
	}
	if len(report.Idle) > 0 {
		diags.AddWarning(fmt.Sprintf("Batch %q has %s more than it needs", name, plural(len(report.Idle), "instance")),
			fmt.Sprintf("They still run: %s. State tracks them, and the next plan shows their termination.", sample(report.Idle)))
	}
	if len(report.Lost) > 0 {
		diags.AddWarning(fmt.Sprintf("Batch %q has lost %s to a batch of another name", name, plural(len(report.Lost), "member")),
			fmt.Sprintf("The tags of %s now name another batch, which has adopted them. This one no longer touches them. "+
				"Remove them from the adopt_instance_ids of one of the two.", sample(report.Lost)))
	}
	s.warnOfGivingBack(diags, "gave back", report.GivenBack)
	warnOfSkipped(diags, name, report.Skipped)
	s.warnOfOthers(diags)
}

func (s *situation) warnIfUnfinished(diags *diag.Diagnostics) {
	if s.record.Unfinished {
		diags.AddWarning(fmt.Sprintf("Batch %q is unfinished, with %s", s.batch.Name, plural(len(s.record.Live()), "instance")), resumeNote)
	}
}

func (s *situation) tally() string {
	text := fmt.Sprintf("%d of %d members exist", len(s.record.Holders()), len(s.batch.Slots))
	if len(s.record.Unanswered) > 0 {
		text += ", perhaps more"
	}
	return text
}

func (s *situation) standing(subject string) string {
	holders := len(s.record.Holders())
	text := fmt.Sprintf("%s %s.", subject, plural(holders, "live member"))
	if extra := len(s.record.Live()) - holders; extra > 0 {
		text += fmt.Sprintf(" It also has %s without a key; the next apply uses or terminates them.", plural(extra, "instance"))
	}
	if len(s.record.Unanswered) > 0 {
		text += " A launch went unanswered; the next run finds whatever it started."
	}
	return text
}
