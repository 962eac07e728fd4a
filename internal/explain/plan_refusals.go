package explain

import (
	"fmt"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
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
	doomed := fleet.Each(certain, func(t diff.Termination) *fleet.Member { return t.Member })
	stopping := slices.DeleteFunc(slices.Concat(p.Park, p.Resize), func(k diff.Kept) bool { return k.Member.Off() })
	if !p.Unknown("force_destroy", "disable_api_termination", "disable_api_stop") {
		const advice = "If that is meant, set force_destroy = true, or set the protection to false."
		p.RefuseProtected("terminate", doomed, advice)
		p.RefuseProtected("stop", fleet.Each(stopping, func(k diff.Kept) *fleet.Member { return k.Member }), advice)
	}
	// Validation cannot see the spot members of a launch template.
	if n := slices.IndexFunc(p.Park, func(k diff.Kept) bool { return k.Member.Spot }); n >= 0 {
		p.fail(" cannot be stopped", fmt.Sprintf("Member %q is a spot instance, which cannot be stopped. Nothing was changed. Remove instance_state.", p.Park[n].Slot.Key))
	}
}

// RefuseProtected fails a plan that would "stop" or "terminate" members against their protection.
func (s *Situation) RefuseProtected(verb string, members []*fleet.Member, advice string) {
	var protected []string
	for _, m := range members {
		if !s.Batch.ForceDestroy && !m.Borrowed() && (s.Batch.Guards(m, fleet.GuardStop) || verb == "terminate" && s.Batch.Guards(m, fleet.GuardTermination)) {
			protected = append(protected, m.Label())
		}
	}
	if len(protected) > 0 {
		s.fail(" would "+verb+" "+plural(len(protected), "protected member"),
			when(verb == "terminate", "disable_api_termination or ")+"disable_api_stop is on for "+list(protected, keysShown)+".", "Nothing was changed.", advice)
	}
}
