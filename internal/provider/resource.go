package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/batch"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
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
func (r *instanceBatch) runner(diags *diag.Diagnostics) (batch.Runner, bool) {
	if r.account.client == nil {
		diags.AddError("The provider's region or credentials are not known yet",
			"They depend on values that are unknown until apply. Nothing was changed. Apply the resources behind them first, with -target.")
	}
	if diags.HasError() {
		return batch.Runner{}, false
	}
	return batch.Runner{Cloud: r.account.client.Session(), Ledger: r.account.ledger, Log: logger()}, true
}

func (r *instanceBatch) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	args := readArguments(ctx, tfsdk.Config(req.Plan), diags)
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	b, record := args.batch(r.account), &plan.Record{}
	limited, cancel := r.account.withTimeout(ctx, args, "create", b, plan.NewPlanner(b, &plan.Record{}).Commit().Work)
	defer cancel()

	report, err := runner.Create(limited, b, record)
	warnOf(diags, b, record, report)
	if err != nil {
		diags.Append(createFailed(b, record, err))
		if isEmpty(record) {
			return
		}
	}
	resp.State.Raw = withOutputs(req.Plan.Raw, b, record)
	if err == nil {
		resp.State.Raw = keepingPromises(req.Plan.Raw, resp.State.Raw)
	}
	store(ctx, resp.Private, recordKey, record, diags)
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
	limited, cancel := r.account.withTimeout(ctx, args, "read", b, plan.Work{})
	defer cancel()

	report, err := runner.Read(limited, b, record)
	if err != nil {
		diags.Append(readFailed(b, err))
		return
	}
	warnOf(diags, b, record, report)
	if record.Unfinished {
		diags.Append(unfinishedWarning(b, record))
	}
	resp.State.Raw = withOutputs(req.State.Raw, b, record)
	store(ctx, resp.Private, recordKey, record, diags)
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
	// Planning changes a record, so the estimate gets a copy of its own.
	work := plan.NewPlanner(b, loadRecord(ctx, req.Private, req.State.Raw, diags)).Commit().Work
	limited, cancel := r.account.withTimeout(ctx, args, "update", b, work)
	defer cancel()

	report, err := runner.Update(limited, b, record)
	warnOf(diags, b, record, report)
	resp.State.Raw = withOutputs(req.Plan.Raw, b, record)
	if err != nil {
		diags.Append(updateFailed(b, record, err))
	} else {
		resp.State.Raw = keepingPromises(req.Plan.Raw, resp.State.Raw)
	}
	store(ctx, resp.Private, recordKey, record, diags)
}

func (r *instanceBatch) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	args := readArguments(ctx, tfsdk.Config(req.State), diags)
	record := loadRecord(ctx, req.Private, req.State.Raw, diags)
	successor := load[plan.Successor](ctx, req.Private, successorKey, diags)
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	b := args.batch(r.account)
	limited, cancel := r.account.withTimeout(ctx, args, "delete", b, plan.Work{Terminations: len(record.Instances)})
	defer cancel()

	if err := runner.Delete(limited, b, record, successor); err != nil {
		diags.Append(deleteFailed(b, record, err))
		resp.State.Raw = withOutputs(req.State.Raw, b, record)
		store(ctx, resp.Private, recordKey, record, diags)
		// A later destroy must not think that it has a successor.
		store[plan.Successor](ctx, resp.Private, successorKey, nil, diags)
	}
}

func (r *instanceBatch) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	runner, ok := r.runner(diags)
	if !ok {
		return
	}
	limited, cancel := context.WithTimeoutCause(ctx, baseTimeout, fmt.Errorf("%w after %s", errTimeout, baseTimeout))
	defer cancel()

	id, record, err := runner.Import(limited, req.ID)
	if err != nil {
		diags.Append(importFailed(req.ID, err))
		return
	}
	diags.Append(resp.State.SetAttribute(ctx, path.Root("name"), req.ID)...)
	diags.Append(resp.State.SetAttribute(ctx, path.Root("id"), id)...)
	store(ctx, resp.Private, recordKey, record, diags)
}

// isEmpty is true if nothing exists, or can come to light, that state would have to remember.
func isEmpty(record *plan.Record) bool { return len(record.Live())+len(record.Unanswered) == 0 }
