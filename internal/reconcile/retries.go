package reconcile

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// This file decides what follows a write that has failed even after package retry's attempts.
//
// One bad instance fails a whole call, and EC2 does not always say which. Unless the error is known
// to concern the whole call, the edits that it names are refused, and the rest are sent again in
// halves. If a call for A, B, C and D fails because of C, then AB succeeds and CD fails; then D
// succeeds, and C fails alone and is refused. A refusal is final for the operation, so an edit that
// may only have come too early is first tried again.

const (
	// failingLimit is how long every call of an action may fail before all its queued edits are refused.
	failingLimit = 3 * time.Minute
	// capacityDelay is the time between the tries of a start for which EC2 has no capacity.
	capacityDelay = 30 * time.Second
	// maxBackoff is the longest time between two tries of an edit that EC2 is not ready for.
	maxBackoff = 15 * time.Second
	// typeLag is how long EC2 may refuse to start an instance whose type has changed.
	typeLag = 2 * time.Second
	// readBackLimit is how long a change that EC2 has accepted may take to show in a read.
	readBackLimit = 10 * time.Minute
)

var resourceID = regexp.MustCompile(`\b(i|vol|eni)-[0-9a-f]+\b`)

// retryState is what has become of an edit so far. The zero value means that it may be sent.
type retryState struct {
	refused bool

	// subset numbers the edits that are retried together. They share a call with no others.
	subset       int
	firstFailure time.Time
	notBefore    time.Time
	// member and cause are set while the edit is tried again after a refusal of its own.
	member *fleet.Member
	cause  error

	// accepted is when EC2 agreed to the value, which no read has shown yet.
	accepted time.Time
	value    string

	// lift is the protection to turn off before the next try. lifted holds all that were ever chosen for that.
	lift   *fleet.Action
	lifted []*fleet.Action
}

// editKey identifies an edit from one diff to the next.
type editKey struct {
	action                  *fleet.Action
	resource, groupOrDevice string
}

func keyOf(e fleet.Edit) editKey { return editKey{e.Action, e.Resource, e.Group + e.Device} }

// retries holds back the edits that must not be sent yet, or ever again. Each diff asks for them anew.
type retries struct {
	batch  *fleet.Batch
	record *fleet.Record
	// noWaiting is true while the operation winds down, and has no time to try an edit again later.
	noWaiting bool

	byEdit     map[editKey]retryState
	lastSubset int
	// lastWrite is when EC2 last agreed to an edit of each member.
	lastWrite   map[*fleet.Member]time.Time
	attachments attachments
	// readBacks is shared with the observer, which makes the reads.
	readBacks *readBacks

	// deferred is the members whose edits the last call of due held back for now.
	deferred []*fleet.Member
	// nextStart is when the first of the starts among those is due, or zero if there is none.
	nextStart time.Time
}

func newRetries(o *observer) *retries {
	return &retries{
		batch:       o.batch,
		record:      o.record,
		readBacks:   &o.readBacks,
		byEdit:      map[editKey]retryState{},
		lastWrite:   map[*fleet.Member]time.Time{},
		attachments: attachments{},
	}
}

func (r *retries) of(e fleet.Edit) retryState { return r.byEdit[keyOf(e)] }

// due returns the edits that can be sent now.
func (r *retries) due(edits []fleet.Edit) (due []fleet.Edit) {
	r.deferred = nil
	r.nextStart = time.Time{}
	clear(r.readBacks.awaited)
	for _, e := range tagsFirst(edits) {
		e = r.nextStep(e)
		r.followModification(e)
		state := r.of(e)
		// A member with a call under way waits for the diff that follows the answer.
		if state.refused || len(e.Member.Busy) > 0 {
			continue
		}
		switch {
		case !state.accepted.IsZero() && state.value == e.Value:
			r.awaitReadBack(e, state.accepted)
		case time.Now().Before(state.notBefore):
			r.postpone(e, state.notBefore)
		default:
			due = append(due, e)
		}
	}
	return due
}

// nextStep returns the edit, or the one that has to clear its way first.
func (r *retries) nextStep(e fleet.Edit) fleet.Edit {
	if lift := r.of(e).lift; lift != nil && !e.Member.Refused(lift) {
		e.Change = fleet.Change{Action: lift, Value: "false"}
	}
	if r.attachments.isStuck(e) {
		e.Action = fleet.Detach
	}
	return e
}

// awaitReadBack asks for another read of a change that EC2 has accepted, or gives the change up.
func (r *retries) awaitReadBack(e fleet.Edit, accepted time.Time) {
	// After a refusal too: the loop then goes round again, with a diff that knows of it.
	r.deferred = append(r.deferred, e.Member)
	if time.Since(accepted) < readBackLimit {
		r.readBacks.awaited[e.Resource] = true
		return
	}
	r.refuse(e, fmt.Errorf("%w of %s after %s", ErrNotShown, e.Resource, readBackLimit))
}

func (r *retries) postpone(e fleet.Edit, until time.Time) {
	r.deferred = append(r.deferred, e.Member)
	if e.Action.API == fleet.Start.API {
		r.nextStart = earliest(r.nextStart, until)
	}
}

func (r *retries) succeeded(e fleet.Edit) {
	r.lastWrite[e.Member] = time.Now()
	delete(r.byEdit, keyOf(e))
	if e.Action.Effect == fleet.ReadBack {
		r.byEdit[keyOf(e)] = retryState{accepted: time.Now(), value: e.Value}
	}
	switch e.Action {
	case fleet.ModifyVolume:
		r.readBacks.modifications[e.Resource] = modification{wanted: e.Disk, accepted: time.Now()}
	case fleet.Detach:
		r.noteDetach(e)
	case fleet.Retype, fleet.RestoreType:
		start := editKey{action: e.Member.StartAction(), resource: e.Resource}
		r.byEdit[start] = retryState{notBefore: time.Now().Add(typeLag)}
	case fleet.GuardTermination, fleet.GuardStop:
		r.noteLifted(e)
	}
}

// noteLifted releases the stop or the termination that waited for this change of a protection.
func (r *retries) noteLifted(e fleet.Edit) {
	for _, action := range []*fleet.Action{fleet.Stop, fleet.Terminate} {
		key := editKey{action: action, resource: e.Resource}
		if state := r.byEdit[key]; state.lift == e.Action {
			r.byEdit[key] = retryState{lifted: state.lifted}
		}
	}
}

// draining reports whether a target is on its way out, and will make room in its group.
func (r *retries) draining() bool {
	return slices.ContainsFunc(r.record.Members, func(m *fleet.Member) bool {
		return slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Health == fleet.Draining })
	})
}

// tagsFirst leaves out the edits that EC2 would refuse until the same member's tags have been changed.
// A later diff asks for them again.
func tagsFirst(edits []fleet.Edit) []fleet.Edit {
	tagging := map[*fleet.Member]fleet.Edit{}
	for _, e := range edits {
		if retagsInstance(e) && !e.Member.Refused(e.Action) {
			tagging[e.Member] = e
		}
	}
	return slices.DeleteFunc(slices.Clone(edits), func(e fleet.Edit) bool {
		first, isTagged := tagging[e.Member]
		return isTagged && !retagsInstance(e) && waitsFor(e, first)
	})
}

func retagsInstance(e fleet.Edit) bool {
	return e.Resource == e.Member.ID && (e.Action == fleet.Tag || e.Action == fleet.Untag)
}

func waitsFor(e, tagging fleet.Edit) bool {
	// A policy may allow a change only of an instance that has this tag.
	if e.Member.Tags[fleet.TagBatch] == "" {
		return true
	}
	// EC2 refuses to serve tags as instance metadata while a key is unfit for that, and the untagging may remove that key.
	servesTags := e.Action == fleet.SetMetadata && e.Spec.Metadata.ServesTags()
	return servesTags && tagging.Action == fleet.Untag
}
