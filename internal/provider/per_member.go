package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	ctymsgpack "github.com/zclconf/go-cty/cty/msgpack"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// This file is the one way around the framework. The framework converts and walks every value
// of a resource several times in each request, which for 10,000 members is most of a plan's time.
// So the attributes that grow with the batch are taken out of each request before the framework
// sees it, reach the resource through the context, and are put back into the reply.

func perMemberAttributes() []string {
	outputs := fleet.Map(memberOutputs(), func(output memberOutput) string { return output.name })
	return append(outputs, "members", "member_keys")
}

// bypass carries the per-member attributes of one request around the framework.
type bypass struct {
	config, prior, planned object
	// result goes into the reply. It is prior, unless the resource sets it.
	result object
	// err is the first failure, after which nothing more is done.
	err error
}

type bypassKey struct{}

func bypassOf(ctx context.Context) *bypass { return ctx.Value(bypassKey{}).(*bypass) }

func withBypass(ctx context.Context) (context.Context, *bypass) {
	b := &bypass{}
	return context.WithValue(ctx, bypassKey{}, b), b
}

// rawAttributes is an object in Terraform's wire format, with its attributes still encoded.
type rawAttributes map[string]msgpack.RawMessage

// takeOut returns the per-member attributes, and leaves null in their place. It returns nil for an object that is null.
func (b *bypass) takeOut(wire *tfprotov6.DynamicValue) (taken object) {
	b.edit(wire, func(attributes rawAttributes) error {
		taken = object{}
		for _, name := range perMemberAttributes() {
			decoded, err := ctymsgpack.Unmarshal(attributes[name], batchType().AttributeType(name))
			if err != nil {
				return err
			}
			taken[name] = value{decoded}
		}
		return attributes.blank()
	})
	return taken
}

// takeOutPrior is takeOut for the state that a request starts from.
func (b *bypass) takeOutPrior(wire *tfprotov6.DynamicValue) {
	b.prior = b.takeOut(wire)
	b.result = b.prior
}

// drop is takeOut for an object that nobody reads, and spares the time to decode it.
func (b *bypass) drop(wire *tfprotov6.DynamicValue) { b.edit(wire, rawAttributes.blank) }

func (attributes rawAttributes) blank() error {
	for _, name := range perMemberAttributes() {
		attributes[name] = msgpack.RawMessage{msgpcode.Nil}
	}
	return nil
}

func (b *bypass) putBack(wire *tfprotov6.DynamicValue) {
	b.edit(wire, func(attributes rawAttributes) error {
		for _, name := range perMemberAttributes() {
			v, set := b.result[name]
			if !set {
				continue
			}
			encoded, err := ctymsgpack.Marshal(v.Value, batchType().AttributeType(name))
			if err != nil {
				return err
			}
			attributes[name] = encoded
		}
		return nil
	})
}

// edit changes the attributes of an object that is not null.
func (b *bypass) edit(wire *tfprotov6.DynamicValue, change func(rawAttributes) error) {
	if wire == nil || b.err != nil {
		return
	}
	var attributes rawAttributes
	b.err = msgpack.Unmarshal(wire.MsgPack, &attributes)
	if b.err != nil || attributes == nil {
		return
	}
	for name, raw := range attributes {
		if len(raw) == 0 {
			attributes[name] = msgpack.RawMessage{msgpcode.Nil} // the library reads null as nothing
		}
	}
	b.err = change(attributes)
	if b.err == nil {
		wire.MsgPack, b.err = msgpack.Marshal(attributes)
	}
}

// perMemberServer stands between Terraform and the framework's server.
type perMemberServer struct{ listingServer }

// listingServer has the calls for list resources too, which a plain ProviderServer would hide.
type listingServer interface {
	tfprotov6.ProviderServer
	tfprotov6.ListResourceServer
}

// forward calls the framework, and completes the objects of its reply.
func forward[Request, Reply any](ctx context.Context, call func(context.Context, *Request) (*Reply, error), req *Request, objects func(*Reply) []*tfprotov6.DynamicValue) (*Reply, error) {
	b := bypassOf(ctx)
	// The framework keeps every request's context until the provider exits, and would keep the members with it.
	defer func() { *b = bypass{} }()
	if b.err != nil {
		return nil, fmt.Errorf("reading the batch's members and outputs: %w", b.err)
	}
	reply, err := call(ctx, req)
	if err != nil || objects == nil {
		return reply, err
	}
	for _, object := range objects(reply) {
		b.putBack(object)
	}
	return reply, b.err
}

func (s perMemberServer) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	ctx, b := withBypass(ctx)
	b.config = b.takeOut(req.Config)
	return forward(ctx, s.listingServer.ValidateResourceConfig, req, nil)
}

func (s perMemberServer) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	ctx, b := withBypass(ctx)
	b.result, b.err = takeOutOfState(req)
	return forward(ctx, s.listingServer.UpgradeResourceState, req, func(r *tfprotov6.UpgradeResourceStateResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.UpgradedState}
	})
}

func (s perMemberServer) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	ctx, b := withBypass(ctx)
	b.takeOutPrior(req.CurrentState)
	return forward(ctx, s.listingServer.ReadResource, req, func(r *tfprotov6.ReadResourceResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.NewState}
	})
}

func (s perMemberServer) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	ctx, b := withBypass(ctx)
	b.config = b.takeOut(req.Config)
	b.takeOutPrior(req.PriorState)
	b.drop(req.ProposedNewState)
	return forward(ctx, s.listingServer.PlanResourceChange, req, func(r *tfprotov6.PlanResourceChangeResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.PlannedState}
	})
}

func (s perMemberServer) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	ctx, b := withBypass(ctx)
	b.drop(req.Config)
	b.takeOutPrior(req.PriorState)
	b.planned = b.takeOut(req.PlannedState)
	return forward(ctx, s.listingServer.ApplyResourceChange, req, func(r *tfprotov6.ApplyResourceChangeResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.NewState}
	})
}

func (s perMemberServer) ImportResourceState(ctx context.Context, req *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	ctx, _ = withBypass(ctx)
	return forward(ctx, s.listingServer.ImportResourceState, req, func(r *tfprotov6.ImportResourceStateResponse) []*tfprotov6.DynamicValue {
		return fleet.Map(r.ImportedResources, func(i *tfprotov6.ImportedResource) *tfprotov6.DynamicValue { return i.State })
	})
}

func (s perMemberServer) ListResource(ctx context.Context, req *tfprotov6.ListResourceRequest) (*tfprotov6.ListResourceServerStream, error) {
	ctx, b := withBypass(ctx)
	stream, err := s.listingServer.ListResource(ctx, req)
	if err != nil {
		return nil, err
	}
	return &tfprotov6.ListResourceServerStream{Results: func(push func(tfprotov6.ListResourceResult) bool) {
		for result := range stream.Results {
			b.putBack(result.Resource)
			if b.err != nil {
				result.Diagnostics = []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: "Cannot write a batch's members", Detail: b.err.Error()}}
			}
			if !push(result) {
				return
			}
		}
	}}, nil
}
