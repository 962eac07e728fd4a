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

// planAdoptions returns the instance of each slot, or none if they could not be looked up.
func (p *planning) planAdoptions(ctx context.Context, slots []*fleet.Slot) (instances []*fleet.Instance) {
	if len(slots) == 0 {
		return nil
	}
	refusal := p.account.ledger.ReserveAdoptions(p.batch.Name, slots)
	if refusal == nil && !p.args.unknown.within("name") {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) (err error) {
			if instances, err = runner.CheckAdoptions(ctx, p.batch, p.record, slots); errors.Is(err, reconcile.ErrAdoption) {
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
	return instances
}

// warnOfAdoptions has no instances if they could not be looked up.
func (p *planning) warnOfAdoptions(slots []*fleet.Slot, instances []*fleet.Instance) {
	var lost, spot []string
	for n, i := range instances {
		if lost = append(lost, diff.TagsLostInAdoption(p.batch, slots[n], i)...); i.Spot && slots[n].Spec.Spot == nil {
			spot = append(spot, fmt.Sprintf("%q (%s)", slots[n].Key, i.ID))
		}
	}
	verb, more := "will", []string{fmt.Sprintf("Keys: %s. They get the configured tags and security groups. "+
		"Once this apply has succeeded, destroying the batch will terminate them.", sample(keysOf(slots)))}
	if instances == nil {
		verb, more = "may", append(more, "They could not be checked now, so the apply may yet refuse them, or remove tags of theirs. Their zones and addresses "+
			"are unknown too: if that makes this plan replace a volume or anything else, do not apply it, but plan again.")
	}
	if len(lost) > 0 {
		more = append(more, p.lostTags(lost))
	}
	if len(spot) > 0 {
		more = append(more, "These are spot instances, which EC2 may reclaim, though the batch does not ask for any: "+list(spot, keysShown)+".")
	}
	p.diags.AddWarning(fmt.Sprintf("Batch %q: this apply %s adopt %s", p.batch.Name, verb, plural(len(slots), "instance")), paragraphs(more...))
}

// checkNotKeptAndDestroyed refuses a plan in which one address destroys a batch that another holds too, as after an import.
func (p *account) checkNotKeptAndDestroyed(b *fleet.Batch, record *fleet.Record, destroying bool, diags *diag.Diagnostics) {
	if both := p.ledger.PlanFate(record, destroying); len(both) > 0 {
		diags.AddError(fmt.Sprintf("Batch %q would destroy instances that another block keeps", b.Name), paragraphs(
			fmt.Sprintf("State has %s under two addresses, and one of those has no block any more.", sample(both)), "Nothing was changed.",
			"To give a batch a new address, use a moved block and no import. If it has been imported already, forget the old address "+
				"with a removed block that has destroy = false, or with terraform state rm."))
	}
}

// checkNoneIsAdopted refuses a plan in which one block terminates what another adopts.
func (p *account) checkNoneIsAdopted(b *fleet.Batch, doomed []*fleet.Member, advice string, diags *diag.Diagnostics) {
	if adopted := p.ledger.PlanTerminations(b, doomed); len(adopted) > 0 {
		diags.AddError(fmt.Sprintf("Batch %q would terminate instances that another is to adopt", b.Name),
			paragraphs(fmt.Sprintf("The other's adopt_instance_ids names %s.", sample(adopted)), "Nothing was changed.", advice))
	}
}
