package reconcile

import (
	"context"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// CheckAdoptions returns the instance that each of the slots is to adopt, or why some cannot
// be. It writes nothing, so a plan can call it.
func (r Runner) CheckAdoptions(ctx context.Context, b *fleet.Batch, record *fleet.Record, slots []*fleet.Slot) ([]*fleet.Instance, error) {
	ids := make([]string, len(slots))
	for n, slot := range slots {
		ids[n] = slot.Adopt
	}
	found, err := r.Cloud.Find(ctx, ids)
	if err != nil {
		return nil, err
	}
	byID, instances := index(found), make([]*fleet.Instance, len(slots))
	holders := record.Holders()
	var refusals []error
	for n, slot := range slots {
		instances[n] = byID[slot.Adopt]
		if err := b.CheckAdoption(slot, instances[n], holders[slot.Key]); err != nil {
			refusals = append(refusals, err)
		}
	}
	if len(refusals) > 0 {
		return nil, listRefusals(ErrAdoption, refusals)
	}
	return instances, nil
}

// borrow puts the instances that the slots name into the record, all of them or none. The loop then claims them.
func (l *loop) borrow(ctx context.Context, slots []*fleet.Slot) error {
	if len(slots) == 0 {
		return nil
	}
	if err := l.runner.Ledger.Conflicts.ReserveAdoptions(l.batch.Name, slots); err != nil {
		return err
	}
	var instances []*fleet.Instance
	err := UntilSeen(ctx, func() (err error) {
		instances, err = l.runner.CheckAdoptions(ctx, l.batch, l.record, slots)
		return err
	})
	if err != nil {
		return err
	}
	held := l.record.ByID()
	for n, i := range instances {
		switch m := held[i.ID]; {
		case m == nil:
			l.observer.add(i).Borrow()
		case !m.Borrowed:
			m.SpecHash = slots[n].SpecHash // a member that only moves to another key
		}
	}
	return l.observer.read(ctx)
}

// keepBorrowed makes the borrowed members the batch's own, and reports whether there were any.
// It is the last thing that an apply does, when nothing can fail it any more.
func (l *loop) keepBorrowed() (kept bool) {
	l.record.Note(l.batch)
	for _, o := range l.diff().Where((*diff.Outcome).Stays) {
		if m, spec := o.Member, *o.Slot.Spec; m.Borrowed {
			// What EC2 cannot show is taken on trust. Another image is no drift: replace_outdated_members spares it only while it is false.
			if spec.AsObserved().AMI != "" {
				spec.AMI = m.Observed.AMI
			}
			m.Borrowed = false
			m.SpecHash = spec.Hash()
			l.record.NoteSpec(m.SpecHash, fleet.RecordedSpec{Settings: spec.Settings(), Configured: true})
			kept = true
			m.Invalidate()
		}
	}
	return kept
}

// dropGivenBack takes out of the record the borrowed instances that no longer carry our tags, or never did.
func (l *loop) dropGivenBack(c *diff.Changes) (again bool) {
	for _, m := range c.With(diff.GivenBack).Members() {
		if m.GivenBack || m.Tags[fleet.TagID] == "" && m.Tags[fleet.TagBatch] == "" && m.Refused(fleet.GiveBack) {
			l.observer.gone[m.ID], l.givenBack, again = true, append(l.givenBack, m.ID), true
		}
	}
	if again {
		l.record.Members = slices.DeleteFunc(l.record.Members, func(m *fleet.Member) bool { return l.observer.gone[m.ID] })
	}
	return again
}
