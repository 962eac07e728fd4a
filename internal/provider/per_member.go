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

// aside is what was taken out of a request. The resource sets result, which starts as prior.
type aside struct {
	config, prior, planned, result object

	err error
}

type asideKey struct{}

func asideOf(ctx context.Context) *aside { return ctx.Value(asideKey{}).(*aside) }

func withAside(ctx context.Context) (context.Context, *aside) {
	a := &aside{}
	return context.WithValue(ctx, asideKey{}, a), a
}

// takeOut leaves null in place of the per-member attributes. into may be nil.
func (a *aside) takeOut(wire *tfprotov6.DynamicValue, into *object) {
	a.edit(wire, func(attributes map[string]msgpack.RawMessage) error {
		taken := object{}
		for _, name := range perMemberAttributes() {
			if into != nil {
				decoded, err := ctymsgpack.Unmarshal(attributes[name], batchType().AttributeType(name))
				if err != nil {
					return err
				}
				taken[name] = value{decoded}
				*into = taken
			}
			attributes[name] = msgpack.RawMessage{msgpcode.Nil}
		}
		return nil
	})
	a.result = a.prior
}

func (a *aside) putBack(wire *tfprotov6.DynamicValue) {
	a.edit(wire, func(attributes map[string]msgpack.RawMessage) (err error) {
		for _, name := range perMemberAttributes() {
			if v, set := a.result[name]; set && err == nil {
				attributes[name], err = ctymsgpack.Marshal(v.Value, batchType().AttributeType(name))
			}
		}
		return err
	})
}

// edit changes the attributes of an object that is not null.
func (a *aside) edit(object *tfprotov6.DynamicValue, change func(map[string]msgpack.RawMessage) error) {
	if object == nil || a.err != nil {
		return
	}
	var attributes map[string]msgpack.RawMessage
	if a.err = msgpack.Unmarshal(object.MsgPack, &attributes); a.err != nil || attributes == nil {
		return
	}
	for name, raw := range attributes {
		if len(raw) == 0 {
			attributes[name] = msgpack.RawMessage{msgpcode.Nil} // the library reads null as nothing
		}
	}
	if a.err = change(attributes); a.err == nil {
		object.MsgPack, a.err = msgpack.Marshal(attributes)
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
	a := asideOf(ctx)
	if a.err != nil {
		return nil, fmt.Errorf("reading the batch's members and outputs: %w", a.err)
	}
	reply, err := call(ctx, req)
	if err != nil || objects == nil {
		return reply, err
	}
	for _, object := range objects(reply) {
		a.putBack(object)
	}
	return reply, a.err
}

func (s perMemberServer) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	ctx, a := withAside(ctx)
	a.takeOut(req.Config, &a.config)
	return forward(ctx, s.listingServer.ValidateResourceConfig, req, nil)
}

func (s perMemberServer) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	ctx, a := withAside(ctx)
	a.result, a.err = takeOutOfState(req)
	return forward(ctx, s.listingServer.UpgradeResourceState, req, func(r *tfprotov6.UpgradeResourceStateResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.UpgradedState}
	})
}

func (s perMemberServer) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	ctx, a := withAside(ctx)
	a.takeOut(req.CurrentState, &a.prior)
	return forward(ctx, s.listingServer.ReadResource, req, func(r *tfprotov6.ReadResourceResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.NewState}
	})
}

func (s perMemberServer) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	ctx, a := withAside(ctx)
	a.takeOut(req.Config, &a.config)
	a.takeOut(req.PriorState, &a.prior)
	a.takeOut(req.ProposedNewState, nil)
	return forward(ctx, s.listingServer.PlanResourceChange, req, func(r *tfprotov6.PlanResourceChangeResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.PlannedState}
	})
}

func (s perMemberServer) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	ctx, a := withAside(ctx)
	a.takeOut(req.Config, nil)
	a.takeOut(req.PriorState, &a.prior)
	a.takeOut(req.PlannedState, &a.planned)
	return forward(ctx, s.listingServer.ApplyResourceChange, req, func(r *tfprotov6.ApplyResourceChangeResponse) []*tfprotov6.DynamicValue {
		return []*tfprotov6.DynamicValue{r.NewState}
	})
}

func (s perMemberServer) ImportResourceState(ctx context.Context, req *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	ctx, _ = withAside(ctx)
	return forward(ctx, s.listingServer.ImportResourceState, req, func(r *tfprotov6.ImportResourceStateResponse) []*tfprotov6.DynamicValue {
		return fleet.Map(r.ImportedResources, func(i *tfprotov6.ImportedResource) *tfprotov6.DynamicValue { return i.State })
	})
}

func (s perMemberServer) ListResource(ctx context.Context, req *tfprotov6.ListResourceRequest) (*tfprotov6.ListResourceServerStream, error) {
	ctx, a := withAside(ctx)
	stream, err := s.listingServer.ListResource(ctx, req)
	if err != nil {
		return nil, err
	}
	return &tfprotov6.ListResourceServerStream{Results: func(push func(tfprotov6.ListResourceResult) bool) {
		for result := range stream.Results {
			if a.putBack(result.Resource); a.err != nil {
				result.Diagnostics = []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: "Cannot write a batch's members", Detail: a.err.Error()}}
			}
			if !push(result) {
				return
			}
		}
	}}, nil
}
