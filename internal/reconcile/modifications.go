package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// modification is a change of a volume that EC2 has accepted, and that has not reached "optimizing". Until then
// the volume itself is not read: it may show its new size although the modification can still fail.
type modification struct {
	wanted   fleet.Disk
	accepted time.Time
	// modifying is when EC2 was last seen at work on it.
	modifying time.Time
	failure   error
}

// modifications is by the volume's ID.
type modifications map[string]modification

// read updates the modifications of the given volumes. A failed read fails only those modifications
// and not the operation, so that a member which was stopped for a resize is still started.
func (all modifications) read(ctx context.Context, cloud Cloud, volumes []string) error {
	ids := slices.DeleteFunc(slices.Clone(volumes), func(id string) bool { return !all.has(id) })
	listed, err := cloud.Modifications(ctx, ids)
	if endsOperation(ctx, err) {
		return err
	}
	for _, id := range ids {
		m := all[id]
		latest, found := listed[id]
		switch {
		case err != nil:
			m.failure = fmt.Errorf("EC2 accepted the modification of %s, but its outcome is unknown: %w", id, err)
		case !found || !latest.Gives(m.wanted):
			// Ours is not listed yet.
		case latest.State == fleet.Modifying:
			m.modifying = time.Now()
		case latest.State != fleet.ModificationFailed:
			delete(all, id)
			continue
		// A listing that lags may show the failure of an earlier try. It is ours once we have seen ours at work, or the lag is over.
		case !m.modifying.IsZero() || time.Since(m.accepted) >= fleet.ListingLag:
			m.failure = fmt.Errorf("the modification of %s failed: %s", id, cmp.Or(latest.Message, "EC2 gives no reason"))
		}
		all[id] = m
	}
	return nil
}

func (all modifications) has(volume string) bool {
	_, has := all[volume]
	return has
}

// followModification ends the wait for an edit whose modification has failed, and prolongs it while EC2 is at work on it.
func (r *retries) followModification(e fleet.Edit) {
	state := r.of(e)
	if e.Action != fleet.ModifyVolume || state.refused {
		return
	}
	switch m := r.readBacks.modifications[e.Resource]; {
	case m.failure != nil:
		r.refuse(e, m.failure)
		r.deferred = append(r.deferred, e.Member) // so that the loop goes round again, with a diff that knows of it
	case m.modifying.After(state.accepted):
		state.accepted = m.modifying
		r.byEdit[keyOf(e)] = state
	}
}
