// Package tfcore plays Terraform's part for one resource, in process, so that tests can run
// the real provider on virtual time. It makes the protocol calls that Terraform makes, in
// its order, and panics where Terraform would call the provider inconsistent.
package tfcore

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
)

// Workspace is a configuration and its state.
type Workspace struct {
	// Start starts the provider. As in Terraform, each plan and each apply gets a new one.
	Start func() tfprotov6.ProviderServer
	// Provider and Resource are the bodies of the two blocks, in HCL.
	Provider, Resource string
	State              *Object // nil if there is none
}

// Object is a resource in state or in a plan.
type Object struct {
	Value   cty.Value
	Private []byte
	Tainted bool
}

// Outcome is the text of a command's diagnostics.
type Outcome struct{ Errors, Warnings string }

// Action is what a plan does.
type Action string

// The actions, under Terraform's names.
const (
	NoOp    Action = "no-op"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Plan is a saved plan.
type Plan struct {
	Outcome
	Action    Action
	Refreshed *Object
	Planned   Object
}

// Plan refreshes and plans. It leaves the state alone.
func (w *Workspace) Plan(ctx context.Context) Plan {
	p := w.start(ctx, true)
	config := evaluate(w.Resource, p.schema, true)
	if !p.validate(ctx, config) {
		return Plan{Outcome: p.Outcome}
	}
	plan := Plan{Refreshed: p.read(ctx, w.State)}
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
		switch plan.Planned, replace = p.plan(ctx, *prior, config); {
		case replace:
			plan.Action = Replace
			plan.Planned, _ = p.plan(ctx, Object{Value: p.null, Private: plan.Planned.Private}, config)
		case plan.Planned.Value.RawEquals(prior.Value):
			plan.Action = NoOp
		default:
			plan.Action = Update
		}
	}
	plan.Outcome = p.Outcome
	return plan
}

// PlanDestroy refreshes and plans to destroy.
func (w *Workspace) PlanDestroy(ctx context.Context) Plan {
	p := w.start(ctx, true)
	plan := Plan{Action: NoOp, Refreshed: p.read(ctx, w.State)}
	if plan.Refreshed != nil && p.Errors == "" {
		plan.Action = Delete
		plan.Planned, _ = p.plan(ctx, *plan.Refreshed, p.null)
	}
	plan.Outcome = p.Outcome
	return plan
}

// Apply carries out a plan and saves the result. Ending ctx is Ctrl-C.
func (w *Workspace) Apply(ctx context.Context, plan Plan) Outcome {
	if plan.Errors != "" {
		return plan.Outcome
	}
	if w.State = plan.Refreshed; plan.Action == NoOp {
		return plan.Outcome
	}
	p := w.start(ctx, false)
	if p.Warnings = plan.Warnings; p.Errors != "" {
		return p.Outcome
	}
	if old := w.State; plan.Action == Delete || plan.Action == Replace {
		if w.State = p.apply(ctx, old.Value, Object{Value: p.null, Private: plan.Planned.Private}, p.null); w.State != nil {
			w.State.Tainted = old.Tainted
		}
	}
	config := evaluate(w.Resource, p.schema, false)
	if plan.Action == Delete || p.Errors != "" || !p.validate(ctx, config) {
		return p.Outcome
	}

	prior := Object{Value: p.null}
	if w.State != nil {
		prior = *w.State
	}
	final, _ := p.plan(ctx, prior, config)
	if p.Errors != "" {
		return p.Outcome
	}
	mustKeep("final plan", plan.Planned.Value, final.Value)
	if final.Value.RawEquals(prior.Value) {
		return p.Outcome
	}
	if w.State = p.apply(ctx, prior.Value, final, config); w.State != nil {
		w.State.Tainted = p.Errors != "" && prior.Value.IsNull()
	}
	return p.Outcome
}

// Import is terraform import.
func (w *Workspace) Import(ctx context.Context, id string) Outcome {
	p := w.start(ctx, true)
	resp := must(p.server.ImportResourceState(ctx, &tfprotov6.ImportResourceStateRequest{TypeName: resourceType, ID: id}))
	if p.hear(resp.Diagnostics) {
		imported := resp.ImportedResources[0]
		if read := p.read(ctx, &Object{Value: p.decode(imported.State), Private: imported.Private}); p.Errors == "" {
			w.State = read
		}
	}
	return p.Outcome
}

// Strings returns the entries of a map attribute that are known and not null.
func (o *Object) Strings(attribute string) map[string]string {
	strings := map[string]string{}
	if o == nil || o.Value.IsNull() {
		return strings
	}
	if entries := o.Value.GetAttr(attribute); entries.IsKnown() && !entries.IsNull() {
		for key, value := range entries.AsValueMap() {
			if value.IsKnown() && !value.IsNull() {
				strings[key] = value.AsString()
			}
		}
	}
	return strings
}
