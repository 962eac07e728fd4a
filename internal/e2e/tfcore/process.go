package tfcore

import (
	"context"
	"fmt"

	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
)

const resourceType = "throttlesafe_instance_batch"

// process is one life of the provider, and what it has said so far.
type process struct {
	server   tfprotov6.ProviderServer
	schema   *tfprotov6.Schema
	null     cty.Value
	verdicts map[string][]*tfprotov6.Diagnostic
	Outcome
}

func (w *Workspace) start(ctx context.Context, planning bool) *process {
	p := &process{server: w.Start()}
	if w.schemas == nil {
		w.schemas = must(p.server.GetProviderSchema(ctx, &tfprotov6.GetProviderSchemaRequest{}))
		w.null = cty.NullVal(hcldec.ImpliedType(specOf(w.schemas.ResourceSchemas[resourceType].Block)).WithoutOptionalAttributesDeep())
		w.verdicts = map[string][]*tfprotov6.Diagnostic{}
	}
	p.schema, p.null, p.verdicts = w.schemas.ResourceSchemas[resourceType], w.null, w.verdicts

	config := encodeStatic(evaluate(w.Provider, w.schemas.Provider, planning))
	if w.Provider == "" || p.hear(must(p.server.ValidateProviderConfig(ctx, &tfprotov6.ValidateProviderConfigRequest{Config: config})).Diagnostics) {
		p.hear(must(p.server.ConfigureProvider(ctx, &tfprotov6.ConfigureProviderRequest{Config: config})).Diagnostics)
	}
	return p
}

// hear collects diagnostics, and reports whether all is well so far.
func (p *process) hear(diags []*tfprotov6.Diagnostic) bool {
	for _, d := range diags {
		text := d.Summary + "\n" + d.Detail + "\n"
		if d.Attribute != nil {
			text += d.Attribute.String() + "\n"
		}
		if d.Severity == tfprotov6.DiagnosticSeverityError {
			p.Errors += text
		} else {
			p.Warnings += text
		}
	}
	return p.Errors == ""
}

// proceeds reports whether Terraform would start another step.
func (p *process) proceeds(ctx context.Context) bool {
	if ctx.Err() != nil && p.Errors == "" {
		p.Errors = "Terraform was interrupted.\n"
	}
	return p.Errors == ""
}

func (p *process) decode(value *tfprotov6.DynamicValue) cty.Value {
	if value == nil {
		return p.null
	}
	return must(msgpack.Unmarshal(value.MsgPack, p.null.Type()))
}

func (p *process) validate(ctx context.Context, config cty.Value) bool {
	encoded := p.encode(config)
	key := string(encoded.MsgPack)
	if _, known := p.verdicts[key]; !known {
		p.verdicts[key] = must(p.server.ValidateResourceConfig(ctx, &tfprotov6.ValidateResourceConfigRequest{TypeName: resourceType, Config: encoded})).Diagnostics
	}
	return p.hear(p.verdicts[key])
}

func (p *process) read(ctx context.Context, o *Object) *Object {
	if o == nil || p.Errors != "" {
		return o
	}
	resp := must(p.server.ReadResource(ctx, &tfprotov6.ReadResourceRequest{TypeName: resourceType, CurrentState: p.encode(o.Value), Private: o.Private}))
	if !p.hear(resp.Diagnostics) {
		return o
	}
	return &Object{p.decode(resp.NewState), resp.Private, o.Tainted}
}

func (p *process) plan(ctx context.Context, prior Object, config cty.Value) (planned Object, replace bool) {
	proposed := config
	if !config.IsNull() && !prior.Value.IsNull() {
		values := config.AsValueMap()
		for _, a := range p.schema.Block.Attributes {
			if a.Computed && values[a.Name].IsNull() {
				values[a.Name] = prior.Value.GetAttr(a.Name)
			}
		}
		proposed = cty.ObjectVal(values)
	}
	resp := must(p.server.PlanResourceChange(ctx, &tfprotov6.PlanResourceChangeRequest{
		TypeName: resourceType, PriorState: p.encode(prior.Value), PriorPrivate: prior.Private, Config: p.encode(config), ProposedNewState: p.encode(proposed),
	}))
	p.hear(resp.Diagnostics)
	return Object{Value: p.decode(resp.PlannedState), Private: resp.PlannedPrivate}, len(resp.RequiresReplace) > 0
}

func (p *process) apply(ctx context.Context, prior cty.Value, planned Object, config cty.Value) *Object {
	resp := must(p.server.ApplyResourceChange(ctx, &tfprotov6.ApplyResourceChangeRequest{
		TypeName: resourceType, PriorState: p.encode(prior), PlannedState: p.encode(planned.Value), PlannedPrivate: planned.Private, Config: p.encode(config),
	}))
	result := p.decode(resp.NewState)
	if !result.IsWhollyKnown() {
		panic("the provider left a value unknown after apply")
	}
	if p.hear(resp.Diagnostics) {
		mustKeep("result", planned.Value, result)
	}
	if result.IsNull() {
		return nil
	}
	return &Object{Value: result, Private: resp.Private}
}

// destroy returns what is left of the object, if anything.
func (p *process) destroy(ctx context.Context, o *Object, planned Object) *Object {
	left := p.apply(ctx, o.Value, Object{Value: p.null, Private: planned.Private}, p.null)
	if left != nil {
		left.Tainted = o.Tainted
	}
	return left
}

// mustKeep panics where Terraform would report an inconsistent provider: a known value has changed.
func mustKeep(at string, planned, actual cty.Value) {
	switch {
	case !planned.IsKnown():
	case planned.IsWhollyKnown():
		if !planned.RawEquals(actual) {
			panic(fmt.Sprintf("inconsistent %s: planned %#v, but got %#v", at, planned, actual))
		}
	case planned.Type().IsObjectType() != actual.Type().IsObjectType():
		panic(fmt.Sprintf("inconsistent %s: planned %#v, but got %#v", at, planned.Type(), actual.Type()))
	case planned.Type().IsListType():
		for n, element := range planned.AsValueSlice() {
			mustKeep(fmt.Sprint(at, ".", n), element, actual.Index(cty.NumberIntVal(int64(n))))
		}
	case planned.Type().IsObjectType() || planned.Type().IsMapType():
		was, now := planned.AsValueMap(), actual.AsValueMap()
		if len(was) != len(now) {
			panic(fmt.Sprintf("inconsistent %s: planned %d entries, but got %d", at, len(was), len(now)))
		}
		for key := range was {
			mustKeep(at+"."+key, was[key], now[key])
		}
	}
}
