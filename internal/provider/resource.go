package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

var (
	_ resource.ResourceWithConfigure      = (*instanceBatch)(nil)
	_ resource.ResourceWithValidateConfig = (*instanceBatch)(nil)
	_ resource.ResourceWithModifyPlan     = (*instanceBatch)(nil)
	_ resource.ResourceWithImportState    = (*instanceBatch)(nil)
)

type instanceBatch struct{ account *account }

func (r *instanceBatch) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_instance_batch"
}

func (r *instanceBatch) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = batchSchema(ctx)
}

func (r *instanceBatch) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.account, _ = req.ProviderData.(*account)
}

// runner reports whether the operation can go ahead.
func (r *instanceBatch) runner(diags *diag.Diagnostics) (reconcile.Runner, bool) {
	if r.account.client == nil {
		diags.AddError("The provider's region or credentials are not known yet",
			"They depend on values that are unknown until apply. Nothing was changed. Apply the resources behind them first, with -target.")
	}
	if diags.HasError() {
		return reconcile.Runner{}, false
	}
	return r.account.runner(r.account.client.Session()), true
}

func (r *instanceBatch) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	args := readArguments(ctx, tfsdk.Config(req.Plan), diags)
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	b, record := args.batch(r.account), &fleet.Record{}
	limited, cancel := r.account.withTimeout(ctx, args, "create", b, estimate(b, record))
	defer cancel()

	surplusShown := !entries(req.Plan.Raw)[surplusCount].IsKnown()
	report, err := runner.Create(limited, b, record, surplusShown)
	s := r.account.situation(b, record)
	s.warnOf(diags, report)
	if err != nil {
		diags.Append(s.createFailed(err))
		if isEmpty(record) {
			return
		}
	}
	planned := req.Plan.Raw
	if surplusShown {
		planned = with(planned, surplusCount, tftypes.NewValue(tftypes.Number, report.Surplus))
	}
	resp.State.Raw = result(planned, b, record, err)
	storeRecord(ctx, resp.Private, record, diags)
}

func (r *instanceBatch) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	if r.account.client == nil {
		diags.AddWarning("Batch not refreshed", "The provider's region or credentials are unknown until apply, so the plan uses the saved state.")
		return
	}
	args := readArguments(ctx, tfsdk.Config(req.State), diags)
	record := loadRecord(ctx, req.Private, req.State.Raw, diags)
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	limited, cancel := r.account.withTimeout(ctx, args, "read", b, fleet.Work{})
	defer cancel()

	report, err := runner.Read(limited, b, record)
	s := r.account.situation(b, record)
	if err != nil {
		diags.Append(s.readFailed(err))
		return
	}
	s.warnOf(diags, report)
	s.warnIfUnfinished(diags)
	resp.State.Raw = withOutputs(req.State.Raw, b, record)
	storeRecord(ctx, resp.Private, record, diags)
}

func (r *instanceBatch) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	args := readArguments(ctx, tfsdk.Config(req.Plan), diags)
	record := loadRecord(ctx, req.Private, req.State.Raw, diags)
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	limited, cancel := r.account.withTimeout(ctx, args, "update", b, estimate(b, record))
	defer cancel()

	report, err := runner.Update(limited, b, record)
	s := r.account.situation(b, record)
	s.warnOf(diags, report)
	if err != nil {
		diags.Append(s.updateFailed(err))
	}
	resp.State.Raw = result(req.Plan.Raw, b, record, err)
	storeRecord(ctx, resp.Private, record, diags)
}

func (r *instanceBatch) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	args := readArguments(ctx, tfsdk.Config(req.State), diags)
	record := loadRecord(ctx, req.Private, req.State.Raw, diags)
	successor := load[fleet.Owner](ctx, req.Private, successorKey, diags)
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	limited, cancel := r.account.withTimeout(ctx, args, "delete", b, fleet.Work{Terminations: len(record.Members)})
	defer cancel()

	report, err := runner.Delete(limited, b, record, successor)
	s := r.account.situation(b, record)
	s.leaving = err == nil
	s.warnOf(diags, report)
	if err == nil {
		s.warnOfHandover(diags)
		return
	}
	diags.Append(s.deleteFailed(err))
	resp.State.Raw = withOutputs(req.State.Raw, b, record)
	storeRecord(ctx, resp.Private, record, diags)
	// A later destroy must not think that it has a successor.
	store[fleet.Owner](ctx, resp.Private, successorKey, nil, diags)
}

func (r *instanceBatch) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	limited, cancel := context.WithTimeoutCause(ctx, baseTimeout, fmt.Errorf("%w after %s", errTimeout, baseTimeout))
	defer cancel()

	identity, instances, err := runner.Find(limited, req.ID)
	if err != nil {
		diags.Append(importFailed(req.ID, err))
		return
	}
	diags.Append(resp.State.SetAttribute(ctx, path.Root("name"), identity.Name)...)
	diags.Append(resp.State.SetAttribute(ctx, path.Root("id"), identity.ID)...)
	storeRecord(ctx, resp.Private, fleet.Import(instances), diags)
}

func estimate(b *fleet.Batch, record *fleet.Record) fleet.Work {
	changes := diff.Compute(b, record, diff.Everything())
	return reconcile.Estimate(b, &changes)
}

// isEmpty is true if nothing exists, or can come to light, that state would have to remember.
func isEmpty(record *fleet.Record) bool { return len(record.Live())+len(record.Unanswered) == 0 }
