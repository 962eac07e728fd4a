package tfcore

import (
	"context"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/zclconf/go-cty/cty"
)

// Generate is -generate-config-out: the body of a resource that has every argument as state holds it.
func (w *Workspace) Generate(ctx context.Context) string {
	file := hclwrite.NewFile()
	generate(file.Body(), w.start(ctx, false).schema.Block, w.State.Value)
	return string(file.Bytes())
}

func generate(body *hclwrite.Body, block *tfprotov6.SchemaBlock, value cty.Value) {
	for _, a := range block.Attributes {
		if a.Optional || a.Required {
			body.SetAttributeValue(a.Name, value.GetAttr(a.Name))
		}
	}
	for _, b := range block.BlockTypes {
		if instances := value.GetAttr(b.TypeName); !instances.IsNull() {
			for _, instance := range instances.AsValueSlice() {
				generate(body.AppendNewBlock(b.TypeName, nil).Body(), b.Block, instance)
			}
		}
	}
}
