package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// modification is one that EC2 has accepted, and that has not reached optimizing. Until then the volume
// itself is not read: it may show its new size, and the modification still fail.
type modification struct {
	wanted   fleet.Disk
	accepted time.Time
	// modifying is when EC2 was last seen at work on it.
	modifying time.Time
	failure   error
}

// modifications is by the volume's ID.
type modifications map[string]modification

// read follows those of the volumes. If they cannot be read, that is their members' trouble alone, so that a resize goes on to its start.
func (all modifications) read(ctx context.Context, cloud Cloud, volumes []string) error {
	ids := slices.DeleteFunc(slices.Clone(volumes), func(id string) bool { return !all.has(id) })
	listed, err := cloud.Modifications(ctx, ids)
	if endsOperation(ctx, err) {
		return err
	}
	for _, id := range ids {
		m := all[id]
		shown, found := listed[id]
		switch {
		case err != nil:
			m.failure = fmt.Errorf("EC2 accepted the modification of %s, but its outcome is unknown: %w", id, err)
		case !found || !shown.Gives(m.wanted):
		case shown.State == fleet.Modifying:
			m.modifying = time.Now()
		case shown.State != fleet.ModificationFailed:
			delete(all, id)
			continue
		// A listing that lags may still show the failure of an earlier try.
		case !m.modifying.IsZero() || time.Since(m.accepted) >= fleet.ListingLag:
			m.failure = fmt.Errorf("the modification of %s failed: %s", id, cmp.Or(shown.Message, "EC2 gives no reason"))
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
func (s *setbacks) followModification(e fleet.Edit) {
	m := s.modifications[e.Resource]
	b := s.of(e)
	switch {
	case e.Action != fleet.ModifyVolume || b.refused:
	case m.failure != nil:
		s.refuse(e, m.failure)
		s.deferred = append(s.deferred, e.Member) // for a diff that knows of it
	case m.modifying.After(b.accepted):
		b.accepted = m.modifying
		s.byEdit[keyOf(e)] = b
	}
}
