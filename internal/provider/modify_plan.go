package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

const lookupTimeout = 10 * time.Second

// planning is one call of ModifyPlan.
type planning struct {
	*situation
	account *account
	args    *arguments
	diags   *diag.Diagnostics
	// The attributes as planned, and as they were. prior is empty if the batch is to be created.
	values, prior map[string]tftypes.Value
}

// ModifyPlan says which outputs stay known and warns of what the apply will do. An update
// works from the record that Read has just refreshed.
func (r *instanceBatch) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	store[fleet.Owner](ctx, resp.Private, successorKey, nil, diags)
	record := &fleet.Record{}
	if !req.State.Raw.IsNull() {
		record = loadRecord(ctx, req.Private, req.State.Raw, diags)
	}
	prior := entries(req.State.Raw)
	if req.Plan.Raw.IsNull() {
		r.planDestroy(&fleet.Batch{Name: stringOf(prior["name"]), ID: stringOf(prior["id"])}, record, diags)
		return
	}
	req.Plan.Raw = with(req.Plan.Raw, "members", entries(req.Config.Raw)["members"]) // see setAside
	args := readArguments(ctx, tfsdk.Config(req.Plan), diags)
	args.checkAllTags(diags, r.account.defaultTags)
	if diags.HasError() {
		return
	}

	b := args.batch(r.account)
	p := &planning{r.account.situation(b, record), r.account, args, diags, entries(req.Plan.Raw), prior}
	switch {
	case req.State.Raw.IsNull():
		// If this replaces a batch, the note reaches that batch's Delete.
		store(ctx, resp.Private, successorKey, new(b.Owner()), diags)
		p.planCreate(ctx)
	case !p.values["name"].Equal(prior["name"]):
		// Terraform asks again, as for a create.
		diags.Append(renameWarning(stringOf(prior["name"]), record, p.values["name"].IsKnown()))
	default:
		p.planUpdate(ctx)
	}
	resp.Plan.Raw = tftypes.NewValue(req.Plan.Raw.Type(), p.values)
}

func (r *instanceBatch) planDestroy(b *fleet.Batch, record *fleet.Record, diags *diag.Diagnostics) {
	s := r.account.situation(b, record)
	s.leaving = true
	s.warnOfOthers(diags) // terraform destroy drops the warnings of its refresh
	if adopted := r.account.ledger.PlanDestroy(b.Name, b.ID, record); len(adopted) > 0 {
		diags.AddError(fmt.Sprintf("Batch %q is to be destroyed with instances that another is to adopt", b.Name), paragraphs(
			fmt.Sprintf("adopt_instance_ids names %s, and the destroy could terminate them first.", sample(adopted)), "Nothing was changed.",
			"If the block was only renamed, add a moved block. Otherwise remove those entries."))
	}
}

func (p *planning) planCreate(ctx context.Context) {
	if !p.args.unknown.within("name") {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) error {
			record, err := runner.Preview(ctx, p.batch)
			if err == nil {
				p.record = record
			}
			return err
		})
	}
	changes := diff.Compute(p.batch, p.record, diff.Everything())
	p.values[surplusCount] = tftypes.NewValue(tftypes.Number, nil)
	if slices.ContainsFunc(p.atRisk(&changes), func(m *fleet.Member) bool { return m.Origin != fleet.Inherited }) {
		p.values[surplusCount] = unknownValue(tftypes.Number)
	}
	p.warnOfOthers(p.diags)
	p.warnOfTakeover(&changes)
	p.plan(ctx, "create", &changes)
}

func (p *planning) planUpdate(ctx context.Context) {
	p.batch.ID = stringOf(p.prior["id"])
	for _, name := range []string{"id", surplusCount} {
		p.values[name] = p.prior[name]
	}
	if sameElements(p.values["subnet_ids"], p.prior["subnet_ids"]) {
		p.values["subnet_ids"] = p.prior["subnet_ids"]
	}
	changes := diff.Compute(p.batch, p.record, diff.Everything())
	p.warnOfTerminations(&changes)
	p.warnOfRepairs(&changes)
	p.plan(ctx, "update", &changes)
}

// plan is what a create and an update have in common.
func (p *planning) plan(ctx context.Context, operation string, changes *diff.Changes) {
	b, values := p.batch, p.values
	p.planAdoptions(ctx, changes.Adopt)
	p.warnOfTime(p.account.limits.LeastTime(reconcile.Estimate(b, changes)), operation)
	planOutputs(values, p.prior, b, changes.OpenKeys())

	values["tags_all"] = tagsValue(b.SharedTags())
	if p.args.unknown.within("tags") || p.account.tagsUnknown {
		values["tags_all"] = unknownValue(values["tags_all"].Type())
	}
	// An unknown running_count is also what makes Terraform apply a repair that changes no argument.
	values["running_count"] = p.prior["running_count"]
	if !changes.Empty() || p.record.Imported || p.record.Unfinished || len(p.args.unknown) > 0 || p.account.tagsUnknown || !sameAttributes(values, p.prior) {
		values["running_count"] = unknownValue(tftypes.Number)
	}
}

func (p *planning) planAdoptions(ctx context.Context, slots []*fleet.Slot) {
	if len(slots) == 0 {
		return
	}
	var instances []*fleet.Instance
	if !p.args.unknown.within("name") {
		p.lookUp(ctx, func(ctx context.Context, runner reconcile.Runner) (err error) {
			if instances, err = runner.CheckAdoptions(ctx, p.batch, slots); errors.Is(err, reconcile.ErrAdoption) {
				p.diags.AddAttributeError(path.Root("adopt_instance_ids"), fmt.Sprintf("Batch %q cannot adopt an instance", p.batch.Name),
					paragraphs(describe(err), "Nothing was changed.", "Correct or remove those entries. One that has been carried out is no longer needed."))
				return nil
			}
			return err
		})
	}
	if !p.diags.HasError() {
		p.warnOfAdoptions(slots, instances)
	}
}

// lookUp reads from AWS for a plan. A failure is skipped: the apply makes the same checks, and reports it.
func (p *planning) lookUp(ctx context.Context, read func(context.Context, reconcile.Runner) error) {
	if p.account.client == nil || p.account.lookupFailed.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if err := read(ctx, p.account.runner(p.account.client.QuickSession())); err != nil {
		logger().InfoContext(ctx, "planning without a lookup", "batch", p.batch.Name, "error", err.Error())
		p.account.lookupFailed.Store(!errors.Is(err, fleet.ErrThrottled))
	}
}

// sameElements reports whether two lists of strings are known and differ at most in order.
func sameElements(a, b tftypes.Value) bool {
	sorted := func(list tftypes.Value) (strings []string) {
		var elements []tftypes.Value
		_ = list.As(&elements) // known lists always convert
		for _, element := range elements {
			strings = append(strings, stringOf(element))
		}
		slices.Sort(strings)
		return strings
	}
	return a.IsFullyKnown() && !a.IsNull() && !b.IsNull() && slices.Equal(sorted(a), sorted(b))
}

// sameAttributes skips the member maps, whose changes the diff has reported already.
func sameAttributes(planned, prior map[string]tftypes.Value) bool {
	perMember := memberOutputs()
	for name, value := range prior {
		if perMember[name] == nil && !value.Equal(planned[name]) {
			return false
		}
	}
	return len(prior) > 0
}
