package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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

// failure is a call that has failed.
type failure struct {
	sent  []fleet.Edit
	cause error
	// since is when these edits first failed.
	since time.Time
}

func (f failure) is(kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(f.cause, kind) })
}

// backoff is half of the time for which the edits have been failing, within bounds.
func (f failure) backoff() time.Duration {
	return min(max(time.Since(f.since)/2, time.Second), maxBackoff)
}

func (r *retries) failed(l *lane, sent []fleet.Edit, cause error) {
	f := failure{sent: sent, cause: cause, since: cmp.Or(r.of(sent[0]).firstFailure, time.Now())}
	if delay, transient := r.transientDelay(f); transient {
		r.tryAgain(sent, f, delay)
		return
	}
	// A stop or termination that was cut short has been made after all, so the member cannot be put back in its group.
	if r.noWaiting && sent[0].Action == fleet.Register && f.is(fleet.ErrNotVisible) && len(sent) == 1 {
		r.byEdit[keyOf(sent[0])] = retryState{refused: true}
		return
	}

	l.failingSince = cmp.Or(l.failingSince, time.Now())
	concernsAll := f.is(fleet.ErrThrottled, fleet.ErrNoAnswer, fleet.ErrNoSuchValue, fleet.ErrNoTargetGroup, fleet.ErrTargetsFull)
	// A protection belongs to one instance, however many others have it too.
	keepsFailing := time.Since(l.failingSince) >= failingLimit && protectionIn(cause) == nil
	if concernsAll || keepsFailing {
		r.refuseLane(l, f)
		return
	}
	r.bisect(l, f)
}

// transientDelay reports whether the failure may pass by itself, and how long to wait for that.
func (r *retries) transientDelay(f failure) (delay time.Duration, transient bool) {
	roomIsComing := f.is(fleet.ErrTargetsFull) && r.draining() && !r.noWaiting
	volumeNotFreeYet := f.sent[0].Action == fleet.Attach && f.is(fleet.ErrInUse, fleet.ErrNotVisible)
	switch {
	case f.is(errTaken, errHeld), roomIsComing:
		return time.Second, true
	case f.is(fleet.ErrNotVisible, fleet.ErrNoTargetGroup) && r.mayWait(f):
		return f.backoff(), true
	case volumeNotFreeYet && time.Since(f.since) < fleet.ReleaseLag:
		return fleet.ReleaseRetry, true
	case f.is(fleet.ErrNoCapacity) && r.mayWait(f) && len(f.sent) == 1:
		return capacityDelay, true
	}
	return 0, false
}

// mayWait reports whether there is time left to wait for EC2 to catch up.
func (r *retries) mayWait(f failure) bool {
	return !r.noWaiting && time.Since(f.since) < fleet.ListingLag
}

// refuseLane gives up the edits of the call, and those queued after it that would fail in the same way.
func (r *retries) refuseLane(l *lane, f failure) {
	l.refusals++
	failed := f.sent[0]
	for _, e := range append(slices.Concat(l.queue...), f.sent...) {
		hasAnotherValue := f.is(fleet.ErrNoSuchValue) && e.Value != failed.Value
		if e.Group == failed.Group && !hasAnotherValue {
			r.refuse(e, f.cause)
		}
	}
}

// bisect deals with the edits that are known to be at fault, and has the others sent again in two halves.
func (r *retries) bisect(l *lane, f failure) {
	named := resourceID.FindAllString(f.cause.Error(), -1)
	if f.is(fleet.ErrNoCapacity) {
		named = nil // a start is retried for capacity only once it has failed alone
	}
	var others []fleet.Edit
	for _, e := range f.sent {
		atFault := len(f.sent) == 1 || slices.Contains(named, e.Resource)
		switch {
		case !atFault:
			others = append(others, e)
		case r.mayWait(f) && r.mayBeEarly(e, f.cause):
			r.tryAgain([]fleet.Edit{e}, f, f.backoff())
		default:
			l.refusals++
			r.refuse(e, f.cause)
		}
	}
	half := len(others) / 2
	r.tryAgain(others[:half], failure{since: f.since}, 0)
	r.tryAgain(others[half:], failure{since: f.since}, 0)
}

// tryAgain has the edits sent again after the delay, apart from all others.
func (r *retries) tryAgain(edits []fleet.Edit, f failure, delay time.Duration) {
	r.lastSubset++
	for _, e := range edits {
		r.byEdit[keyOf(e)] = retryState{
			subset:       r.lastSubset,
			firstFailure: f.since,
			member:       e.Member,
			cause:        f.cause,
			notBefore:    time.Now().Add(delay),
			lifted:       r.of(e).lifted,
		}
	}
}

// giveUp makes refusals of the edits that were still being tried again, so that the error of a timeout has AWS's words.
func (r *retries) giveUp() {
	byAction := func(a, b editKey) int { return cmp.Compare(a.action.Verb+a.resource, b.action.Verb+b.resource) }
	for _, key := range slices.SortedFunc(maps.Keys(r.byEdit), byAction) {
		state := r.byEdit[key]
		ourOwn := errors.Is(state.cause, errHeld) || errors.Is(state.cause, errTaken)
		if state.cause != nil && !ourOwn {
			state.member.Refusals = append(state.member.Refusals, fleet.Refusal{Action: key.action, Cause: state.cause})
		}
	}
}

// mayBeEarly reports whether EC2 may have refused the edit only because it has not caught up with the
// member's launch, or with our last write. No error code says so: a new tag that IAM does not see yet
// gives a plain denial, and a removed tag that EC2 still sees can make a value invalid.
func (r *retries) mayBeEarly(e fleet.Edit, cause error) bool {
	if r.protectionNotLifted(e, cause) != nil || errors.Is(cause, fleet.ErrUnsupported) {
		return false
	}
	m := e.Member
	justWritten := len(m.Busy) > 0 || time.Since(r.lastWrite[m]) < fleet.ListingLag
	return justWritten || time.Since(m.Launched) < fleet.ListingLag
}

// protectionIn returns the action that sets the protection which an error names, or nil. EC2 names one at a time.
func protectionIn(cause error) *fleet.Action {
	switch {
	case errors.Is(cause, fleet.ErrProtected):
		return fleet.GuardTermination
	case errors.Is(cause, fleet.ErrStopProtected):
		return fleet.GuardStop
	}
	return nil
}

// protectionNotLifted is as protectionIn, but nil for a protection that we have tried to turn off for the edit.
func (r *retries) protectionNotLifted(e fleet.Edit, cause error) *fleet.Action {
	protection := protectionIn(cause)
	if slices.Contains(r.of(e).lifted, protection) {
		return nil
	}
	return protection
}

// refuse gives the edit up, unless its obstacle is a protection that the batch may turn off.
func (r *retries) refuse(e fleet.Edit, cause error) {
	protection := r.protectionNotLifted(e, cause)
	if protection != nil && r.batch.MayLift(e.Member, protection) {
		r.byEdit[keyOf(e)] = retryState{lift: protection, lifted: append(r.of(e).lifted, protection)}
		return
	}
	r.byEdit[keyOf(e)] = retryState{refused: true}
	e.Member.Refusals = append(e.Member.Refusals, fleet.Refusal{Action: e.Action, Cause: cause})
}

// draining reports whether a target is on its way out, and will make room in its group.
func (r *retries) draining() bool {
	return slices.ContainsFunc(r.record.Members, func(m *fleet.Member) bool {
		return slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Health == fleet.Draining })
	})
}
