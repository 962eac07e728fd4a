package reconcile

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/launch"
)

// Estimate measures the changes in the units that AWS rations.
func Estimate(b *fleet.Batch, c *diff.Changes) fleet.Work {
	slots := slices.Clone(c.Launch)
	for _, r := range c.Replace {
		if r.Successor == nil && r.Reason != diff.Displaced {
			slots = append(slots, r.Slot)
		}
	}
	launchCalls, taggings := launch.Calls(slots)
	perWave := max(b.Roll.Surge+b.Roll.Unavailable, 1)
	waves := (len(c.Replace) + perWave - 1) / perWave
	return fleet.Work{
		Launches: len(slots), LaunchCalls: max(launchCalls, waves), Terminations: len(c.Terminations()),
		TagCalls: taggings + len(c.Tag) + len(c.Adopt), ModifyCalls: len(c.Regroup), Waves: waves,
	}
}
