package explain

import (
	"fmt"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/reconcile"
)

// Refuse fails an update that cannot work, or that a guard forbids.
func (p *Plan) Refuse() {
	// Only what is certain counts. The apply plans again once all is known, before it changes anything.
	certain := slices.DeleteFunc(p.Terminations(), func(t diff.Termination) bool {
		return p.Batch.KeysUnknown || p.Unsure() && t.Reason != diff.KeyRemoved
	})
	if err := reconcile.CheckGuard(p.Batch.MaxTerminations, len(certain)); err != nil {
		p.fail(" would lose too many members", LookupFailed(err))
	}
	// Validation cannot see the spot members of a launch template.
	if n := slices.IndexFunc(p.Park, func(k diff.Kept) bool { return k.Member.Spot }); n >= 0 {
		p.fail(" cannot be stopped", fmt.Sprintf("Member %q is a spot instance, which cannot be stopped. Nothing was changed. Remove instance_state.", p.Park[n].Slot.Key))
	}
}
