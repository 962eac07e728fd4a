package reconcile

import (
	"cmp"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// maxReattachments is how often one operation detaches a volume that is stuck in attaching, to attach it anew.
const maxReattachments = 3

// attachment is how the attaching of a named volume has gone so far.
type attachment struct {
	// since is when listings began to show it as attaching.
	since    time.Time
	detaches int
}

// attachments is by the volume's ID.
type attachments map[string]attachment

// isStuck reports whether the edit's volume hangs in "attaching", and has to be detached before it can be attached.
// It waits for longer than listings lag, so that it detaches no volume that has in fact arrived.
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
	return a.detaches < maxReattachments && time.Since(a.since) >= fleet.ListingLag
}

// noteDetach lets the attach be sent again at once, if the detach was of a volume that was stuck.
func (r *retries) noteDetach(e fleet.Edit) {
	a := r.attachments[e.Resource]
	if a.since.IsZero() {
		return
	}
	r.attachments[e.Resource] = attachment{detaches: a.detaches + 1}
	delete(r.byEdit, keyOf(e))
	e.Action = fleet.Attach
	delete(r.byEdit, keyOf(e))
}
