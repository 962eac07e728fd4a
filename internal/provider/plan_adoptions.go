package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

func (p *planning) planAdoptions(ctx context.Context, slots []*fleet.Slot) {
	if len(slots) == 0 {
		return
	}
	var instances []*fleet.Instance
	refusal := p.account.ledger.ReserveAdoptions(p.batch.Name, slots)
	if refusal == nil && !p.args.unknown.within("name") {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) (err error) {
			if instances, err = runner.CheckAdoptions(ctx, p.batch, slots); errors.Is(err, reconcile.ErrAdoption) {
				refusal = err
				return nil
			}
			if err == nil {
				p.warnOfPorts(ctx, runner, "instances to adopt", p.batch.TargetGroups, instances)
			}
			return err
		})
	}
	if refusal != nil {
		p.diags.AddAttributeError(path.Root("adopt_instance_ids"), fmt.Sprintf("Batch %q cannot adopt an instance", p.batch.Name),
			paragraphs(describe(refusal), "Nothing was changed.", "Correct or remove those entries. One that has been carried out is no longer needed."))
	}
	if !p.diags.HasError() {
		p.warnOfAdoptions(slots, instances)
	}
}

// warnOfAdoptions has no instances if they could not be looked up.
func (p *planning) warnOfAdoptions(slots []*fleet.Slot, instances []*fleet.Instance) {
	var lost []string
	for n, i := range instances {
		lost = append(lost, diff.TagsLostInAdoption(p.batch, slots[n], i)...)
	}
	verb, more := "will", ""
	if instances == nil {
		verb, more = "may", "They could not be checked now, so the apply may yet refuse them, or remove tags of theirs."
	} else if len(lost) > 0 {
		more = p.lostTags(lost)
	}
	p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply %s adopt %s", p.batch.Name, verb, plural(len(slots), "instance")), paragraphs(
		fmt.Sprintf("Keys: %s. They get the configured tags and security groups. Destroying the batch will terminate them.", sample(keysOf(slots))), more))
}

// checkNoneIsAdopted refuses a plan in which one block terminates what another adopts.
func (p *account) checkNoneIsAdopted(b *fleet.Batch, doomed []*fleet.Member, advice string, diags *diag.Diagnostics) {
	if adopted := p.ledger.PlanTerminations(b, doomed); len(adopted) > 0 {
		diags.AddError(fmt.Sprintf("Batch %q would terminate instances that another is to adopt", b.Name),
			paragraphs(fmt.Sprintf("The other's adopt_instance_ids names %s.", sample(adopted)), "Nothing was changed.", advice))
	}
}
