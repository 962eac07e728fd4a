package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// setAside hides a nested map from the framework until ModifyPlan puts it back. The
// framework copies the whole map for each entry as it looks for nested plan modifiers,
// which takes minutes for 10,000 members, and there are none to find.
type setAside struct{}

func (setAside) Description(context.Context) string         { return "" }
func (setAside) MarkdownDescription(context.Context) string { return "" }

func (setAside) PlanModifyMap(ctx context.Context, req planmodifier.MapRequest, resp *planmodifier.MapResponse) {
	resp.PlanValue = types.MapNull(req.PlanValue.ElementType(ctx))
}
