package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Every error here has three parts: what happened, what exists now, and what to do next.

const resumeNote = "Terraform shows an unfinished batch as tainted and to be replaced, but the replacement keeps the running members " +
	"and adds only the rest, provided that name is known at plan time and that it and the launch spec are unchanged. " +
	"Members that the configuration no longer has room for are terminated. terraform destroy removes them all."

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

func (s *situation) createFailed(err error) diag.Diagnostic {
	next := cmp.Or(advice(err), "Correct the cause, then apply again.")
	if errors.Is(err, reconcile.ErrNameInUse) {
		next = s.nameInUseAdvice()
	}
	if isEmpty(s.record) {
		return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not created", s.batch.Name),
			paragraphs(describe(err), "This apply left no instance running, and saved no state.", next))
	}
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q is unfinished: %s", s.batch.Name, s.tally()),
		paragraphs(describe(err), s.standing()+" "+resumeNote, next))
}

func (s *situation) updateFailed(err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not fully updated: %s", s.batch.Name, s.tally()),
		paragraphs(describe(err), s.standing()+" The next plan shows what is left to do.", cmp.Or(advice(err), "Correct the cause, then apply again.")))
}

func (s *situation) deleteFailed(err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not fully destroyed: %s left", s.batch.Name, plural(len(s.record.Live()), "instance")),
		paragraphs(describe(err), s.standing(), cmp.Or(advice(err), "Correct the cause, then destroy again.")))
}

func (s *situation) readFailed(err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q could not be read", s.batch.Name),
		paragraphs(describe(err), "Neither the instances nor the state were changed.", cmp.Or(advice(err), "Correct the cause, then try again.")))
}

func importFailed(name string, err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q could not be imported", name),
		paragraphs(describe(err), "Nothing was changed.", cmp.Or(advice(err), "Correct the cause, then try again.")))
}

// advice is what to do about an error of a known kind, or "".
func advice(err error) string {
	for _, known := range []struct {
		kind error
		text string
	}{
		{fleet.ErrCredentials, "Log in, or set or renew the credentials (provider block, AWS_* variables or profile), then run the command again."},
		{errTimeout, "Run the command again to go on from here, with a longer limit in the timeouts block if need be."},
		{context.Canceled, "Run the command again to go on from here."},
		{fleet.ErrDenied, "Grant the action named above, then run the command again. The provider's IAM guide lists all that it needs."},
		{fleet.ErrThrottled, "Raise or remove retry.max_attempts in the provider block, then run the command again."},
		{fleet.ErrQuota, "Raise that quota in Service Quotas or free some of it, then apply again. " +
			"min_instance_count accepts a smaller batch, and rolling_update with max_surge = 0 rolls without extra instances."},
		{fleet.ErrNoCapacity, "Add subnet_ids in other zones or fallback_instance_types, lower min_instance_count, or apply again later."},
		{fleet.ErrProtected, "Lift their protection, or apply force_destroy = true, then run the command again."},
		{fleet.ErrTargetsFull, "Raise the target group's quota, or roll with a lower max_surge, then apply again."},
		{fleet.ErrNoTargetGroup, "Correct target_group_arns, then apply again."},
		{reconcile.ErrUnhealthy, "The wave's extra instances were terminated, and later waves were not started. " +
			"Fix or revert the launch spec, or raise rolling_update.health_timeout, then apply again."},
		{reconcile.ErrAdoption, "None was adopted. Correct or remove those entries, then apply again."},
		{reconcile.ErrNameClaimed, "Give each batch its own name, for example with count.index or each.key in it."},
		{reconcile.ErrRival, "Give each configuration and workspace its own name, then apply again."},
		{reconcile.ErrNameInUse, "Nothing is launched beside it. The warning about that batch gives the ways out."},
		{reconcile.ErrNotFound, "The import ID is the batch's name, or its ID. Check it and the region. Instances that the provider did not launch come in through adopt_instance_ids."},
		{reconcile.ErrAmbiguous, "Import the one that you want by its ID."},
	} {
		if errors.Is(err, known.kind) {
			return known.text
		}
	}
	return ""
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
			paragraphs(describe(report.StillPending), "Some members may still carry the "+fleet.TagPending+" tag, so another batch of this name could take them over. Apply again to remove it."))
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

func (s *situation) standing() string {
	holders := len(s.record.Holders())
	text := fmt.Sprintf("State lists %s.", plural(holders, "live member"))
	if extra := len(s.record.Live()) - holders; extra > 0 {
		text += fmt.Sprintf(" It also tracks %s without a key; the next apply uses or terminates them.", plural(extra, "instance"))
	}
	if len(s.record.Unanswered) > 0 {
		text += " A launch went unanswered; the next run finds whatever it started."
	}
	return text
}
