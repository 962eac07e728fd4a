package batch

import (
	"context"
	"errors"
	"fmt"
)

const adoptionErrorsShown = 10

// adopt puts the instances of adopt_instance_ids into the record, all of them or none.
// The loop then tags them like any member whose tags are wrong.
func (r *run) adopt(ctx context.Context) error {
	slots := r.planner.Adoptions()
	ids := make([]string, len(slots))
	for n, slot := range slots {
		ids[n] = slot.Adopt
	}
	found, err := r.Cloud.Find(ctx, ids)
	if err != nil {
		return err
	}
	byID := index(found)
	var refusals []error
	for _, slot := range slots {
		if err := r.batch.CheckAdoption(slot, byID[slot.Adopt]); err != nil {
			refusals = append(refusals, err)
		}
	}
	if len(refusals) > 0 {
		shown := refusals[:min(len(refusals), adoptionErrorsShown)]
		return fmt.Errorf("%w (%d in all):\n%w", ErrAdoption, len(refusals), errors.Join(shown...))
	}
	for _, slot := range slots {
		i := byID[slot.Adopt]
		i.Spec, r.seen[i.ID] = slot.SpecHash, true
		delete(r.leftovers, i.ID)
		r.record.Instances = append(r.record.Instances, i)
	}
	return nil
}
