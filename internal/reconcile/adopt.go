package reconcile

import (
	"context"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// CheckAdoptions returns the instance that each of the slots is to adopt, or why some cannot
// be. It writes nothing, so a plan can call it.
func (r Runner) CheckAdoptions(ctx context.Context, b *fleet.Batch, record *fleet.Record, slots []*fleet.Slot) ([]*fleet.Instance, error) {
	found, err := r.Cloud.Find(ctx, fleet.Map(slots, func(slot *fleet.Slot) string { return slot.Adopt }))
	if err != nil {
		return nil, err
	}
	byID := index(found)
	instances := make([]*fleet.Instance, len(slots))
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

// borrow puts the instances that the slots adopt into the record, all of them or none. The loop then tags them.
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
	members := l.record.ByID()
	for n, i := range instances {
		switch m := members[i.ID]; {
		case m == nil:
			l.observer.add(i).Borrow()
		case !m.Borrowed:
			m.SpecHash = slots[n].SpecHash // a member that only moves to another key
		}
	}
	return l.observer.read(ctx, l.record.Members)
}

// keepBorrowed makes the borrowed members the batch's own, and reports whether there were any.
// It is the last thing that an apply does, when nothing can fail it any more.
func (l *loop) keepBorrowed() (kept bool) {
	l.record.Note(l.batch)
	for _, o := range l.diff().Where((*diff.Outcome).Stays) {
		m := o.Member
		if !m.Borrowed {
			continue
		}
		// The member is recorded with its slot's spec, taking on trust what EC2 cannot show. The image stays
		// its own, so that a member with another one is replaced once replace_outdated_members is true.
		spec := *o.Slot.Spec
		if spec.AMI != "" && !spec.ImageIsAlias() {
			spec.AMI = m.Observed.AMI
		}
		m.Borrowed = false
		m.SpecHash = spec.Hash()
		m.Invalidate()
		l.record.NoteSpec(m.SpecHash, fleet.RecordedSpec{Settings: spec.Settings(), Configured: true})
		kept = true
	}
	return kept
}

// dropGivenBack takes out of the record the borrowed instances that no longer carry our tags, or never did.
func (l *loop) dropGivenBack(c *diff.Changes) (dropped bool) {
	for _, m := range c.With(diff.GivenBack).Members() {
		untagged := m.Tags[fleet.TagID] == "" && m.Tags[fleet.TagBatch] == ""
		if m.GivenBack || untagged && m.Refused(fleet.GiveBack) {
			l.observer.gone[m.ID] = true
			l.givenBack = append(l.givenBack, m.ID)
			dropped = true
		}
	}
	if dropped {
		l.observer.dropGone()
	}
	return dropped
}
