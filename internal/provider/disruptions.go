package provider

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
)

// disruptions is how a plan tells reviewers and policy tools, who see no warning, what it takes from members.
const disruptions = "disruptions"

func noDisruptions() value { return disruptionsOf(diff.Tallies{}) }

// disruptionsOf is never null as a whole: Terraform would not let it become so when an unknown
// count turns out to be 0. Such a count is null, which a plan leaves out and policy tools take for false.
func disruptionsOf(all diff.Tallies) value {
	count := func(tally diff.Tally) cty.Value {
		switch {
		case tally.May > 0:
			return cty.UnknownVal(cty.Number)
		case tally.Will > 0:
			return cty.NumberIntVal(int64(tally.Will))
		}
		return cty.NullVal(cty.Number)
	}
	return value{cty.ObjectVal(map[string]cty.Value{
		"terminate": count(all.Terminate),
		"stop":      count(all.Stop),
		"erase":     count(all.Erase),
		"detach":    count(all.Detach),
	})}
}
