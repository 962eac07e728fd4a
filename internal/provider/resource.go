package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/stored"
)

var (
	_ resource.ResourceWithConfigure      = (*instanceBatch)(nil)
	_ resource.ResourceWithValidateConfig = (*instanceBatch)(nil)
	_ resource.ResourceWithModifyPlan     = (*instanceBatch)(nil)
	_ resource.ResourceWithIdentity       = (*instanceBatch)(nil)
	_ list.ListResourceWithConfigure      = (*instanceBatch)(nil)
	_ resource.ResourceWithImportState    = (*instanceBatch)(nil)
)

type instanceBatch struct{ account *account }

func (r *instanceBatch) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_instance_batch"
	resp.ResourceBehavior.MutableIdentity = true
}

func (r *instanceBatch) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = batchSchema(ctx)
}

func (r *instanceBatch) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.account, _ = req.ProviderData.(*account)
}

func (r *instanceBatch) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer r.account.sayWhere(&resp.Diagnostics)
	diags := &resp.Diagnostics
	planned := objectOf(req.Plan.Raw, bypassOf(ctx).planned)
	args := readArguments(planned, diags)
	runner, ok := r.account.ready(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	record := &fleet.Record{}
	limited, cancel := r.account.withTimeout(ctx, &runner, args, "create", b, estimate(b, record))
	defer cancel()

	surplusShown := !planned[surplusCount].IsKnown()
	report, err := runner.Create(limited, b, record, surplusShown)
	s := r.account.situation(b, record, diags)
	s.Report(report)
	if err != nil {
		s.CreateFailed(err)
		if record.Empty() {
			return
		}
	}
	if surplusShown {
		planned[surplusCount] = intValue(report.Surplus)
	}
	record.Note(b)
	save(ctx, &resp.State, resp.Identity, resp.Private, planned.applied(b, record, err), record, diags)
}

func (r *instanceBatch) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	defer r.account.sayWhere(&resp.Diagnostics)
	diags := &resp.Diagnostics
	prior := objectOf(req.State.Raw, bypassOf(ctx).prior)
	if r.account.client == nil {
		diags.AddWarning("Batch not refreshed", "The provider's region or credentials are unknown until apply, so the plan uses the saved state.")
		identify(ctx, resp.Identity, prior, diags)
		return
	}
	args := readArguments(prior, diags)
	record := r.loadRecord(ctx, prior, req.Private, diags)
	runner, ok := r.account.ready(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	limited, cancel := r.account.withTimeout(ctx, &runner, args, "read", b, reconcile.EstimateRead(b, record))
	defer cancel()

	report, err := runner.Read(limited, b, record)
	s := r.account.situation(b, record, diags)
	if err != nil {
		s.ReadFailed(err)
		return
	}
	s.Report(report)
	s.Unfinished()
	record.Note(b)
	save(ctx, &resp.State, resp.Identity, resp.Private, prior.observed(b, record), record, diags)
}

func (r *instanceBatch) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer r.account.sayWhere(&resp.Diagnostics)
	diags := &resp.Diagnostics
	planned := objectOf(req.Plan.Raw, bypassOf(ctx).planned)
	args := readArguments(planned, diags)
	record := r.loadRecord(ctx, objectOf(req.State.Raw, bypassOf(ctx).prior), req.Private, diags)
	runner, ok := r.account.ready(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	limited, cancel := r.account.withTimeout(ctx, &runner, args, "update", b, estimate(b, record))
	defer cancel()

	report, err := runner.Update(limited, b, record)
	s := r.account.situation(b, record, diags)
	if _, elsewhere := errors.AsType[*reconcile.ElsewhereError](err); elsewhere {
		s.ReadFailed(err)
		return
	}
	s.Report(report)
	if err != nil {
		s.UpdateFailed(err, report)
	}
	record.Note(b)
	save(ctx, &resp.State, resp.Identity, resp.Private, planned.applied(b, record, err), record, diags)
}

func (r *instanceBatch) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	defer r.account.sayWhere(&resp.Diagnostics)
	diags := &resp.Diagnostics
	prior := objectOf(req.State.Raw, bypassOf(ctx).prior)
	args := readArguments(prior, diags)
	record := r.loadRecord(ctx, prior, req.Private, diags)
	next := load[fleet.NextBatch](ctx, req.Private, nextBatchKey, diags)
	runner, ok := r.account.ready(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	limited, cancel := r.account.withTimeout(ctx, &runner, args, "delete", b, fleet.Work{Terminations: len(record.Members)})
	defer cancel()

	report, err := runner.Delete(limited, b, record, next)
	s := r.account.situation(b, record, diags)
	s.Leaving = err == nil
	s.Report(report)
	if err == nil {
		s.Survivors()
		return
	}
	s.DeleteFailed(err)
	save(ctx, &resp.State, resp.Identity, resp.Private, prior.observed(b, record), record, diags)
	// A later destroy must not think that another batch follows.
	store[fleet.NextBatch](ctx, resp.Private, nextBatchKey, nil, diags)
}

// save sets the state that an operation returns.
func save(ctx context.Context, state *tfsdk.State, identity *tfsdk.ResourceIdentity, private privateState, o object, record *fleet.Record, diags *diag.Diagnostics) {
	state.Raw = o.reply(ctx)
	identify(ctx, identity, o, diags)
	store(ctx, private, recordKey, stored.From(record), diags)
}

func estimate(b *fleet.Batch, record *fleet.Record) fleet.Work {
	return reconcile.Estimate(b, diff.Plan(b, record))
}
