package provider

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
)

// disruptions is how a plan tells reviewers and policy tools, who see no warning, what it takes from members.
const disruptions = "disruptions"

func noDisruptions() value { return nullValue(cty.Map(cty.Number)) }

// disruptionsOf leaves the whole map unknown if a count may yet turn out to be 0: Terraform lets no key of a planned map vanish.
func disruptionsOf(c *diff.Changes) value {
	terminate, stop, detach := c.Tallies()
	counts := object{}
	for key, tally := range map[string]diff.Tally{"terminate": terminate, "stop": stop, "detach": detach} {
		switch {
		case tally.May > 0 && tally.Will == 0:
			return unknownValue(cty.Map(cty.Number))
		case tally.May > 0:
			counts[key] = unknownValue(cty.Number)
		case tally.Will > 0:
			counts[key] = intValue(tally.Will)
		}
	}
	if len(counts) == 0 {
		return noDisruptions()
	}
	return value{cty.MapVal(counts.values())}
}
