package reconcile

import (
	"context"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// readProtections reads the termination and stop protections that state says are on, as someone may have
// turned them off. No listing shows them, so each costs a call.
func (r Runner) readProtections(ctx context.Context, b *fleet.Batch, record *fleet.Record) error {
	for _, protection := range fleet.Protections() {
		members := claiming(b, record, protection)
		protected, err := r.Cloud.Protected(ctx, fleet.IDs(members), protection)
		if err != nil {
			return err
		}
		for _, m := range members {
			if on, listed := protected[m.ID]; listed {
				m.NoteProtection(protection, on)
			}
		}
	}
	return nil
}

func claiming(b *fleet.Batch, record *fleet.Record, protection *fleet.Action) []*fleet.Member {
	return where(record.Live(), func(m *fleet.Member) bool { return b.ClaimsProtection(m, protection) })
}

// EstimateRead counts the calls that a refresh makes for single instances.
func EstimateRead(b *fleet.Batch, record *fleet.Record) (work fleet.Work) {
	for _, protection := range fleet.Protections() {
		work.Reads += len(claiming(b, record, protection))
	}
	return work
}
