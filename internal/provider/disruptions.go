package provider

import (
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
)

// disruptions is how a plan tells reviewers and policy tools, who see no warning, what it takes from members.
const disruptions = "disruptions"

func noDisruptions() tftypes.Value {
	return tftypes.NewValue(tftypes.Map{ElementType: tftypes.Number}, nil)
}

// disruptionsOf leaves the whole map unknown if a count may yet turn out to be 0: Terraform lets no key of a planned map vanish.
func disruptionsOf(c *diff.Changes) tftypes.Value {
	terminate, stop, detach := c.Tallies()
	counts, of := map[string]tftypes.Value{}, noDisruptions().Type()
	for key, tally := range map[string]diff.Tally{"terminate": terminate, "stop": stop, "detach": detach} {
		switch {
		case tally.May > 0 && tally.Will == 0:
			return unknownValue(of)
		case tally.May > 0:
			counts[key] = unknownValue(tftypes.Number)
		case tally.Will > 0:
			counts[key] = tftypes.NewValue(tftypes.Number, tally.Will)
		}
	}
	if len(counts) == 0 {
		return noDisruptions()
	}
	return tftypes.NewValue(of, counts)
}
