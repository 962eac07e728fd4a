package reconcile

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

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
