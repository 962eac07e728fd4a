package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// ModifyPlan says which outputs stay known and warns of what the apply will do. It calls
// no API: it works from the record that Read has just refreshed.
func (r *instanceBatch) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	store[plan.Successor](ctx, resp.Private, successorKey, nil, diags)
	if req.Plan.Raw.IsNull() {
		return
	}
	values, prior := entries(req.Plan.Raw), entries(req.State.Raw)
	values["members"] = entries(req.Config.Raw)["members"] // see setAside
	req.Plan.Raw = tftypes.NewValue(req.Plan.Raw.Type(), values)
	args := readArguments(ctx, tfsdk.Config(req.Plan), diags)
	args.checkAllTags(diags, r.account.defaultTags)
	creating := req.State.Raw.IsNull()
	record := &plan.Record{}
	if !creating {
		record = loadRecord(ctx, req.Private, req.State.Raw, diags)
	}
	if diags.HasError() {
		return
	}

	b := args.batch(r.account)
	operation := "update"
	switch {
	case creating:
		operation = "create"
		// If this replaces a tainted batch, the note reaches that batch's Delete.
		successor := b.Successor()
		store(ctx, resp.Private, successorKey, &successor, diags)
	case !values["name"].Equal(prior["name"]):
		diags.Append(renameWarning(stringOf(prior["name"]), record))
		operation, record, prior = "create", &plan.Record{}, nil
	default:
		b.ID, values["id"] = stringOf(prior["id"]), prior["id"]
		if sameElements(values["subnet_ids"], prior["subnet_ids"]) {
			values["subnet_ids"] = prior["subnet_ids"]
		}
	}

	mayChange := len(args.unknown) > 0 || r.account.tagsUnknown
	if args.keysKnown() {
		changes := plan.NewPlanner(b, record).Commit()
		mayChange = mayChange || changes.Any
		planOutputs(values, prior, b, changes.Open)
		warnOfChanges(diags, b, changes)
		warnOfRepairs(diags, b, changes, func(argument string) bool { return values[argument].Equal(prior[argument]) })
		warnOfTime(diags, b, r.account.limits.LeastTime(changes.Work), operation, args.configuredTimeout(operation))
	} else {
		for name := range memberOutputs() {
			values[name] = unknownValue(values[name].Type())
		}
		warnOfUnknownKeys(diags, b, record)
	}

	values["tags_all"] = tagsValue(b.SharedTags())
	if args.unknown.within("tags") || r.account.tagsUnknown {
		values["tags_all"] = unknownValue(values["tags_all"].Type())
	}
	// An unknown running_count is also what makes Terraform apply a repair that changes no argument.
	values["running_count"] = prior["running_count"]
	if mayChange || !sameAttributes(values, prior) {
		values["running_count"] = unknownValue(tftypes.Number)
	}
	resp.Plan.Raw = tftypes.NewValue(req.Plan.Raw.Type(), values)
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

// sameAttributes skips the member maps, whose changes the planner has reported already.
func sameAttributes(planned, prior map[string]tftypes.Value) bool {
	perMember := memberOutputs()
	for name, value := range prior {
		if perMember[name] == nil && !value.Equal(planned[name]) {
			return false
		}
	}
	return len(prior) > 0
}
