package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/batch"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// Every error here has three parts: what happened, what exists now, and what to do next.

const resumeNote = "Terraform shows an unfinished batch as tainted and to be replaced, but the replacement keeps the running members " +
	"and adds only the rest, provided that name and the launch spec are unchanged and known at plan time. " +
	"Members that the configuration no longer has room for are terminated. terraform destroy removes them all."

func createFailed(b *plan.Batch, record *plan.Record, err error) diag.Diagnostic {
	next := cmp.Or(advice(err), "Correct the cause, then apply again.")
	if errors.Is(err, batch.ErrNameInUse) {
		next = "If it is this batch and its state was lost, take it in, with this resource's address:\n\n" +
			"  terraform import ADDRESS " + shellQuote(b.Name) + "\n\n" +
			"Otherwise choose another name. A replacement under create_before_destroy needs a new name too."
	}
	if isEmpty(record) {
		return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not created", b.Name),
			paragraphs(describe(err), "This apply left no instance running, and saved no state.", next))
	}
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q is unfinished: %s", b.Name, tally(b, record)),
		paragraphs(describe(err), standing(record)+" "+resumeNote, next))
}

func updateFailed(b *plan.Batch, record *plan.Record, err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not fully updated: %s", b.Name, tally(b, record)),
		paragraphs(describe(err), standing(record)+" The next plan shows what is left to do.", cmp.Or(advice(err), "Correct the cause, then apply again.")))
}

func deleteFailed(b *plan.Batch, record *plan.Record, err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q was not fully destroyed: %s left", b.Name, plural(len(record.Live()), "instance")),
		paragraphs(describe(err), standing(record), cmp.Or(advice(err), "Correct the cause, then destroy again.")))
}

func readFailed(b *plan.Batch, err error) diag.Diagnostic {
	return diag.NewErrorDiagnostic(fmt.Sprintf("Batch %q could not be read", b.Name),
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
		{plan.ErrCredentials, "Log in, or set or renew the credentials (provider block, AWS_* variables or profile), then run the command again."},
		{errTimeout, "Run the command again to go on from here, with a longer limit in the timeouts block if need be."},
		{context.Canceled, "Run the command again to go on from here."},
		{plan.ErrDenied, "Grant the action named above, then run the command again. The provider's IAM guide lists all that it needs."},
		{plan.ErrThrottled, "Raise or remove retry.max_attempts in the provider block, then run the command again."},
		{plan.ErrQuota, "Raise that quota in Service Quotas or free some of it, then apply again. " +
			"min_instance_count accepts a smaller batch, and rolling_update with max_surge = 0 rolls without extra instances."},
		{plan.ErrNoCapacity, "Add subnet_ids in other zones or fallback_instance_types, lower min_instance_count, or apply again later."},
		{plan.ErrProtected, "Lift their protection, or apply force_destroy = true, then run the command again."},
		{plan.ErrTargetsFull, "Raise the target group's quota, or roll with a lower max_surge, then apply again."},
		{plan.ErrNoTargetGroup, "Correct target_group_arns, then apply again."},
		{batch.ErrUnhealthy, "The wave's extra instances were terminated, and later waves were not started. " +
			"Fix or revert the launch spec, or raise rolling_update.health_timeout, then apply again."},
		{batch.ErrAdoption, "None was adopted. Correct or remove those entries, then apply again."},
		{batch.ErrNameClaimed, "Give each batch its own name, for example with count.index or each.key in it."},
		{batch.ErrTakenOver, "Give each configuration and workspace its own name."},
		{batch.ErrNotFound, "The import ID is the batch's name. Check it and the region. Instances that the provider did not launch come in through adopt_instance_ids."},
		{batch.ErrAmbiguous, "Terminate the instances of the one that you do not want, then import again."},
	} {
		if errors.Is(err, known.kind) {
			return known.text
		}
	}
	return ""
}

// warnOf turns an operation's report into warnings.
func warnOf(diags *diag.Diagnostics, b *plan.Batch, record *plan.Record, report batch.Report) {
	if report.Short != nil {
		diags.AddWarning(fmt.Sprintf("Batch %q is short: %s", b.Name, tally(b, record)),
			paragraphs(describe(report.Short), "That meets min_instance_count. Empty slots are null in the outputs, and the next apply tries to fill them."))
	}
	if report.StillPending != nil {
		diags.AddWarning(fmt.Sprintf("Batch %q is complete, but not yet marked so", b.Name),
			paragraphs(describe(report.StillPending), "Some members still carry the "+plan.TagPending+" tag, so another batch of this name could take them over. Apply again to remove it."))
	}
	if len(report.Leftovers) > 0 {
		ids := map[string]bool{}
		for _, i := range report.Leftovers {
			ids[i.Tags[plan.TagID]] = true
		}
		diags.AddWarning(fmt.Sprintf("Batch %q: an earlier attempt left %s with another launch spec", b.Name, plural(len(report.Leftovers), "instance")),
			"They are not members and were not touched. Unless this apply is about to destroy that attempt, remove them with:\n\n"+
				"  aws ec2 describe-instances --filters Name=tag:"+plan.TagID+",Values="+strings.Join(slices.Sorted(maps.Keys(ids)), ",")+
				" --query 'Reservations[].Instances[].InstanceId' --output text | xargs -n 1000 aws ec2 terminate-instances --instance-ids")
	}
}

func unfinishedWarning(b *plan.Batch, record *plan.Record) diag.Diagnostic {
	return diag.NewWarningDiagnostic(fmt.Sprintf("Batch %q is unfinished, with %s", b.Name, plural(len(record.Live()), "instance")), resumeNote)
}

func tally(b *plan.Batch, record *plan.Record) string {
	text := fmt.Sprintf("%d of %d members exist", len(record.Holders()), len(b.Slots))
	if len(record.Unanswered) > 0 {
		text += ", perhaps more"
	}
	return text
}

func standing(record *plan.Record) string {
	text := fmt.Sprintf("State lists %s.", plural(len(record.Holders()), "live member"))
	if extra := len(record.Live()) - len(record.Holders()); extra > 0 {
		text += fmt.Sprintf(" It also tracks %s without a slot; the next apply uses or terminates them.", plural(extra, "instance"))
	}
	if len(record.Unanswered) > 0 {
		text += " A launch went unanswered; the next run finds whatever it started."
	}
	return text
}

// describe words an error as a sentence.
func describe(err error) string {
	text := strings.TrimSuffix(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted"), ".") + "."
	if word, _, _ := strings.Cut(text, " "); strings.ContainsAny(word, "_") {
		return text // an argument's name keeps its spelling
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
