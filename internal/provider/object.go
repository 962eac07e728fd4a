package provider

import (
	"context"
	"encoding/json"
	"maps"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
)

// A batch crosses between the framework's values and ours in Terraform's wire format, which both libraries know.

var frameworkType = sync.OnceValue(func() tftypes.Type {
	return batchSchema(context.Background()).Type().TerraformType(context.Background())
})

var batchType = sync.OnceValue(func() cty.Type { return typeOf(frameworkType()) })

func typeOf(t tftypes.Type) (converted cty.Type) {
	must(0, json.Unmarshal(must(json.Marshal(t)), &converted))
	return converted
}

// objectOf joins what the framework has of a batch to what the bypass carried. It is nil if the batch is null.
func objectOf(raw tftypes.Value, perMember object) object {
	o := fromFramework(raw, frameworkType(), batchType())
	if o != nil {
		maps.Copy(o, perMember)
	}
	return o
}

// readConfig returns the arguments of the provider block, or of a query.
func readConfig(ctx context.Context, config tfsdk.Config) object {
	of := config.Schema.Type().TerraformType(ctx)
	return fromFramework(config.Raw, of, typeOf(of))
}

func fromFramework(raw tftypes.Value, theirs tftypes.Type, ours cty.Type) object {
	wire := must(tfprotov6.NewDynamicValue(theirs, raw))
	return value{must(msgpack.Unmarshal(wire.MsgPack, ours))}.entries()
}

// reply returns the framework's part of the batch, and hands the per-member attributes to the bypass.
func (o object) reply(ctx context.Context) tftypes.Value {
	bypassOf(ctx).result = o
	rest := maps.Clone(o)
	for _, name := range perMemberAttributes() {
		rest[name] = nullValue(batchType().AttributeType(name))
	}
	wire := tfprotov6.DynamicValue{MsgPack: must(msgpack.Marshal(cty.ObjectVal(rest.values()), batchType()))}
	return must(wire.Unmarshal(frameworkType()))
}

// must is for a conversion that can fail only if a value does not have its schema's type.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}
