package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const adoptionErrorsShown = 10

// CheckAdoptions returns the instance that each of the slots is to adopt, or why some cannot
// be. It writes nothing, so a plan can call it.
func (r Runner) CheckAdoptions(ctx context.Context, b *fleet.Batch, slots []*fleet.Slot) ([]*fleet.Instance, error) {
	ids := make([]string, len(slots))
	for n, slot := range slots {
		ids[n] = slot.Adopt
	}
	found, err := r.Cloud.Find(ctx, ids)
	if err != nil {
		return nil, err
	}
	byID, instances := index(found), make([]*fleet.Instance, len(slots))
	var refusals []error
	for n, slot := range slots {
		instances[n] = byID[slot.Adopt]
		if err := b.CheckAdoption(slot, instances[n]); err != nil {
			refusals = append(refusals, err)
		}
	}
	if len(refusals) > 0 {
		return nil, adoptionError(refusals)
	}
	return instances, nil
}

// adoptionError is nil without refusals.
func adoptionError(refusals []error) error {
	if len(refusals) == 0 {
		return nil
	}
	shown := refusals[:min(len(refusals), adoptionErrorsShown)]
	return fmt.Errorf("%w (%d in all):\n%w", ErrAdoption, len(refusals), errors.Join(shown...))
}

// adopt puts the instances that the slots name into the record, all of them or none.
// The loop then claims them.
func (l *loop) adopt(ctx context.Context, slots []*fleet.Slot) error {
	if err := l.runner.Ledger.ReserveAdoptions(l.batch.Name, slots); err != nil {
		return err
	}
	instances, err := l.runner.CheckAdoptions(ctx, l.batch, slots)
	if err != nil {
		return err
	}
	held := l.record.ByID()
	for n, i := range instances {
		m := held[i.ID]
		if m == nil {
			m = l.observer.add(i)
		}
		m.SpecHash = slots[n].SpecHash // what EC2 cannot show is taken on trust
	}
	return nil
}
