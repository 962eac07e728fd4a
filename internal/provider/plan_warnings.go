package provider

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// Terraform folds warnings that share a summary, so each summary names its batch.

const keysShown = 5

func warnOfChanges(diags *diag.Diagnostics, b *plan.Batch, c plan.Changes) {
	var lines []string
	total := 0
	add := func(keys []string, what string) {
		if len(keys) > 0 {
			total += len(keys)
			lines = append(lines, fmt.Sprintf("- %d %s: %s", len(keys), what, sample(keys)))
		}
	}
	for _, reason := range plan.Reasons() {
		add(c.Replace[reason], "replaced because "+string(reason))
	}
	replaced := total
	add(c.Remove, "terminated because the key is gone from the configuration")
	add(c.Surplus, "terminated as surplus from an interrupted apply")

	if total > 0 {
		verb, pace := "will", ""
		if len(c.Replace[plan.MayChange]) > 0 {
			verb = "may"
		}
		if replaced > 0 {
			pace = fmt.Sprintf("Replacements go in waves, with at most %d extra and %d unavailable.", b.Roll.Surge, b.Roll.Unavailable)
		}
		diags.AddWarning(fmt.Sprintf("Batch %q: this apply %s terminate %s", b.Name, verb, plural(total, "instance")),
			paragraphs(strings.Join(lines, "\n"), pace))
	}
	if len(c.Adopt) > 0 {
		diags.AddWarning(fmt.Sprintf("Batch %q: this apply will adopt %s", b.Name, plural(len(c.Adopt), "instance")),
			fmt.Sprintf("Keys: %s. They get the configured tags and security groups, and lose other tags that ignore_tags does not cover. "+
				"Destroying the batch will terminate them.", sample(c.Adopt)))
	}
}

// warnOfRepairs explains work that no changed argument accounts for.
func warnOfRepairs(diags *diag.Diagnostics, b *plan.Batch, c plan.Changes, unchanged func(argument string) bool) {
	var lines []string
	add := func(keys []string, what string, arguments ...string) {
		for _, argument := range arguments {
			if !unchanged(argument) {
				return
			}
		}
		if len(keys) > 0 {
			lines = append(lines, fmt.Sprintf("- %d %s: %s", len(keys), what, sample(keys)))
		}
	}
	add(c.Launch, "to launch, as the slot is empty", "instance_count", "members", "name")
	add(c.Recover, "to fill with an instance that runs already")
	add(c.Retag, "to retag, on the instance or a volume", "tags", "members", "volume_tags", "root_block_device", "ebs_block_device")
	add(c.Regroup, "to get the configured security groups", "vpc_security_group_ids")
	add(c.Retarget, "to register in or remove from a target group", "target_group_arns")
	if len(lines) > 0 {
		diags.AddWarning(fmt.Sprintf("Batch %q: members differ from the configuration", b.Name), strings.Join(lines, "\n"))
	}
}

func warnOfTime(diags *diag.Diagnostics, b *plan.Batch, least time.Duration, operation string, timeout time.Duration) {
	least = least.Round(time.Second)
	if least > time.Minute {
		diags.AddWarning(fmt.Sprintf("Batch %q: this apply takes at least %s", b.Name, least),
			"AWS's rate limits allow no less, and booting and draining come on top. If the account's limits were raised, set the provider's rate_limits.")
	}
	if timeout > 0 && timeout < least {
		diags.AddWarning(fmt.Sprintf("Batch %q: timeouts.%s is too short", b.Name, operation), fmt.Sprintf(
			"It is %s, and the rate limits need %s, so the apply will stop partway. Raise it, or remove it to get a default that fits.", timeout, least))
	}
}

func warnOfUnknownKeys(diags *diag.Diagnostics, b *plan.Batch, record *plan.Record) {
	if live := len(record.Live()); live > 0 {
		diags.AddWarning(fmt.Sprintf("Batch %q: this apply may terminate up to %s", b.Name, plural(live, "instance")),
			"instance_count or members is unknown until apply, so the plan cannot tell which members stay. To see that first, apply what it depends on with -target.")
	}
}

func renameWarning(oldName string, record *plan.Record) diag.Diagnostic {
	return diag.NewWarningDiagnostic(fmt.Sprintf("Batch %q: this apply will terminate %s", oldName, plural(len(record.Live()), "instance")),
		"A new name replaces the whole batch at once, without a roll.")
}

func sample(keys []string) string {
	quoted := make([]string, min(len(keys), keysShown))
	for n := range quoted {
		quoted[n] = strconv.Quote(keys[n])
	}
	if more := len(keys) - len(quoted); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), more)
	}
	return strings.Join(quoted, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
