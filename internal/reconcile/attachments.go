package reconcile

import (
	"cmp"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// mostReattachments is how often one operation detaches a volume that is stuck in attaching, to attach it anew.
const mostReattachments = 3

// attachment is a named volume's way to a member.
type attachment struct {
	// since is when listings began to show it as attaching.
	since    time.Time
	detaches int
}

// attachments is by the volume's ID.
type attachments map[string]attachment

// isStuck reports whether the edit is an attach that has to be undone before it can work. It waits
// for longer than listings lag, so that no volume is detached which the guest has by now.
func (all attachments) isStuck(e fleet.Edit) bool {
	if e.Action != fleet.Attach {
		return false
	}
	a := all[e.Resource]
	if v := e.Member.Volume(e.Resource); v == nil || !v.Attaching {
		all[e.Resource] = attachment{detaches: a.detaches}
		return false
	}
	a.since = cmp.Or(a.since, time.Now())
	all[e.Resource] = a
	return a.detaches < mostReattachments && time.Since(a.since) >= fleet.ListingLag
}

// noteDetach lets the attach be sent again at once, if the detach was of a volume that was stuck.
func (s *setbacks) noteDetach(e fleet.Edit) {
	a := s.attachments[e.Resource]
	if a.since.IsZero() {
		return
	}
	s.attachments[e.Resource] = attachment{detaches: a.detaches + 1}
	delete(s.byEdit, keyOf(e))
	e.Action = fleet.Attach
	delete(s.byEdit, keyOf(e))
}
