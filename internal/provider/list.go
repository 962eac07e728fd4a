package provider

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/explain"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

func (r *instanceBatch) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Every batch of the region that has a live instance, whether or not its create finished, and whether or not any state holds it.",
		Attributes: map[string]schema.Attribute{
			"name_prefix": schema.StringAttribute{Optional: true, MarkdownDescription: "Only those whose name starts with this text."},
			"finished":    schema.BoolAttribute{Optional: true, MarkdownDescription: "Only those whose create has completed or, if false, has not."},
		},
	}
}

// List makes one listing for all batches. Only one whose arguments are asked for costs further calls.
func (r *instanceBatch) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var diags diag.Diagnostics
	query := readConfig(ctx, req.Config)
	runner, ok := r.account.ready(&diags)
	stream.Results = func(push func(list.ListResult) bool) {
		limited, cancel := withBaseTimeout(ctx)
		defer cancel()
		var batches []reconcile.Found
		if ok {
			batches = findBatches(limited, runner, query, int(req.Limit), &diags)
		}
		// Terraform stops listening at its limit, so a warning has to come first.
		if len(diags) > 0 && !push(list.ListResult{Diagnostics: diags}) {
			return
		}
		for _, found := range batches {
			if !push(r.listResult(limited, runner, req, found)) {
				return
			}
		}
	}
}

func findBatches(ctx context.Context, runner reconcile.Runner, query object, limit int, diags *diag.Diagnostics) []reconcile.Found {
	batches, err := runner.FindAll(ctx, query["name_prefix"].text())
	if err != nil {
		diags.AddError("The batches could not be listed", explain.LookupFailed(err))
	}
	batches = slices.DeleteFunc(batches, func(b reconcile.Found) bool { return query["finished"].is(b.Pending) })
	if limit > 0 && len(batches) > limit {
		diags.AddWarning(fmt.Sprintf("Only %d of %d batches are listed", limit, len(batches)), "Raise the list block's limit, or narrow it with name_prefix or finished.")
		return batches[:limit]
	}
	return batches
}

func (r *instanceBatch) listResult(ctx context.Context, runner reconcile.Runner, req list.ListRequest, found reconcile.Found) list.ListResult {
	result := req.NewListResult(ctx)
	result.DisplayName = explain.Listed(found)
	result.Diagnostics.Append(result.Identity.Set(ctx, identityModel{modelString(found.ID), modelString(r.account.region), modelString(found.Instances[0].Account)})...)
	if !req.IncludeResource {
		result.Resource = nil
	} else if imported, err := runner.Inventory(ctx, found); err != nil {
		result.Diagnostics.AddError(fmt.Sprintf("Batch %q could not be read", found.Name), explain.LookupFailed(err))
	} else {
		result.Resource.Raw = r.importedState(imported, &result.Diagnostics).reply(ctx)
	}
	return result
}
