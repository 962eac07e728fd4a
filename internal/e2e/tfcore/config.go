package tfcore

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/msgpack"
)

// evaluate reads the body of a block. In it, later(x) is unknown while planning and x at apply.
func evaluate(body string, schema *tfprotov6.Schema, planning bool) cty.Value {
	later := function.New(&function.Spec{
		Params: []function.Parameter{{Type: cty.DynamicPseudoType}},
		Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl: func(args []cty.Value, of cty.Type) (cty.Value, error) {
			if planning {
				return cty.UnknownVal(of), nil
			}
			return args[0], nil
		},
	})
	file, diags := hclsyntax.ParseConfig([]byte(body), "test.tf", hcl.InitialPos)
	value, more := hcldec.Decode(file.Body, specOf(schema.Block), &hcl.EvalContext{Functions: map[string]function.Function{"later": later}})
	if diags = append(diags, more...); diags.HasErrors() {
		panic(diags)
	}
	return value
}

// Arguments says of every argument in the schema, such as "rolling_update.pause", whether the configuration gives it.
func (w *Workspace) Arguments(ctx context.Context) map[string]bool {
	schema, given := w.start(ctx, false).schema, map[string]bool{}
	listArguments(schema.Block, "", given)
	check(cty.Walk(evaluate(w.Resource, schema, false), func(at cty.Path, value cty.Value) (bool, error) {
		var names []string
		for n, step := range at {
			isMemberKey := n == 1 && names[0] == "members"
			if attribute, ok := step.(cty.GetAttrStep); ok && !isMemberKey {
				names = append(names, attribute.Name)
			}
		}
		if was, isArgument := given[strings.Join(names, ".")]; isArgument {
			given[strings.Join(names, ".")] = was || !value.IsNull()
		}
		return true, nil
	}))
	return given
}

// A dynamic attribute has no schema for what is in it, so its description is all that lists that.
var describedAttribute = regexp.MustCompile("(?m)^  - `(\\w+)`")

func listArguments(block *tfprotov6.SchemaBlock, prefix string, into map[string]bool) {
	for _, a := range block.Attributes {
		inner := describedAttribute.FindAllStringSubmatch(a.Description, -1)
		for _, match := range inner {
			into[prefix+a.Name+"."+match[1]] = false
		}
		if inner == nil && (a.Optional || a.Required) {
			into[prefix+a.Name] = false
		}
	}
	for _, b := range block.BlockTypes {
		listArguments(b.Block, prefix+b.TypeName+".", into)
	}
}

func specOf(block *tfprotov6.SchemaBlock) hcldec.Spec {
	spec := hcldec.ObjectSpec{}
	for _, a := range block.Attributes {
		spec[a.Name] = &hcldec.AttrSpec{Name: a.Name, Type: typeOf(a), Required: a.Required}
	}
	for _, b := range block.BlockTypes {
		switch b.Nesting {
		case tfprotov6.SchemaNestedBlockNestingModeList:
			spec[b.TypeName] = &hcldec.BlockListSpec{TypeName: b.TypeName, Nested: specOf(b.Block)}
		case tfprotov6.SchemaNestedBlockNestingModeSet:
			spec[b.TypeName] = &hcldec.BlockSetSpec{TypeName: b.TypeName, Nested: specOf(b.Block)}
		default:
			spec[b.TypeName] = &hcldec.BlockSpec{TypeName: b.TypeName, Nested: specOf(b.Block)}
		}
	}
	return spec
}

func typeOf(a *tfprotov6.SchemaAttribute) (t cty.Type) {
	if a.NestedType == nil {
		check(json.Unmarshal(must(json.Marshal(a.Type)), &t))
		return t
	}
	fields, optional := map[string]cty.Type{}, []string{}
	for _, nested := range a.NestedType.Attributes {
		fields[nested.Name], optional = typeOf(nested), append(optional, nested.Name)
	}
	return cty.Map(cty.ObjectWithOptionalAttrs(fields, optional))
}

func encodeStatic(value cty.Value) *tfprotov6.DynamicValue {
	return &tfprotov6.DynamicValue{MsgPack: must(msgpack.Marshal(value, value.Type().WithoutOptionalAttributesDeep()))}
}

// must is for failures that only a broken test or protocol can cause.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// encode is for an object of the resource's type, whose dynamic attribute carries its own type on the wire.
func (p *process) encode(value cty.Value) *tfprotov6.DynamicValue {
	return &tfprotov6.DynamicValue{MsgPack: must(msgpack.Marshal(value, p.null.Type()))}
}
