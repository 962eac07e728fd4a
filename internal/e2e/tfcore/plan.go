package tfcore

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Action is what a plan does to the resource.
type Action string

// The actions, under Terraform's names.
const (
	NoOp    Action = "no-op"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Plan is a saved plan. Whatever its action, it also destroys the deposed and removed objects.
type Plan struct {
	Outcome
	Action    Action
	Refreshed *Object
	Planned   Object

	deposed, removed []*Object
	destroys         map[*Object]Object
}

// Prior is the refreshed state that the plan starts from.
func (p Plan) Prior() StateFile { return StateFile{p.Refreshed, p.deposed, p.removed} }

// Plan refreshes and plans. It leaves the state alone.
func (w *Workspace) Plan(ctx context.Context) Plan {
	p := w.start(ctx, true)
	config := evaluate(w.Resource, p.schema, true)
	if !p.validate(ctx, config) {
		return Plan{Outcome: p.Outcome}
	}
	plan := w.refresh(ctx, p)
	switch prior := plan.Refreshed; {
	case p.Errors != "":
	case prior == nil:
		plan.Action = Create
		plan.Planned, _ = p.plan(ctx, Object{Value: p.null}, config)
	case prior.Tainted:
		plan.Action = Replace
		plan.Planned, _ = p.plan(ctx, Object{Value: p.null}, config)
	default:
		var replace bool
		switch plan.Planned, replace = p.plan(ctx, *prior, w.ignoring(config, prior.Value)); {
		case p.Errors != "":
		case replace || w.Replace:
			plan.Action = Replace
			plan.Planned, _ = p.plan(ctx, Object{Value: p.null, Private: plan.Planned.Private}, config)
		case plan.Planned.Value.RawEquals(prior.Value):
			plan.Action = NoOp
		default:
			plan.Action = Update
		}
	}
	return p.planDestroys(ctx, plan)
}

// PlanDestroy refreshes and plans to destroy. Terraform does those in two passes, and drops the first's warnings.
func (w *Workspace) PlanDestroy(ctx context.Context) Plan {
	p := w.start(ctx, true)
	plan := w.refresh(ctx, p)
	if plan.Action, p.Warnings = NoOp, ""; plan.Refreshed != nil && p.Errors == "" {
		plan.Action = Delete
		plan.Planned, _ = p.plan(ctx, *plan.Refreshed, p.null)
	}
	return p.planDestroys(ctx, plan)
}

func (w *Workspace) refresh(ctx context.Context, p *process) Plan {
	plan := Plan{Refreshed: p.read(ctx, w.State)}
	for _, o := range w.Deposed {
		plan.deposed = append(plan.deposed, p.read(ctx, o))
	}
	for _, o := range w.Removed {
		plan.removed = append(plan.removed, p.read(ctx, o))
	}
	return plan
}

func (p *process) planDestroys(ctx context.Context, plan Plan) Plan {
	plan.destroys = map[*Object]Object{}
	for _, o := range slices.Concat(plan.deposed, plan.removed) {
		if p.proceeds(ctx) {
			plan.destroys[o], _ = p.plan(ctx, *o, p.null)
		}
	}
	p.proceeds(ctx)
	plan.Outcome = p.Outcome
	return plan
}

// ignoring puts the prior values of the ignore_changes arguments in place of the configured ones.
func (l Lifecycle) ignoring(config, prior cty.Value) cty.Value {
	if prior.IsNull() {
		return config
	}
	values := config.AsValueMap()
	for _, name := range l.IgnoreChanges {
		values[name] = prior.GetAttr(name)
	}
	return cty.ObjectVal(values)
}
