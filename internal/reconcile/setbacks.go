package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// This file decides what follows a failed write. Unless the error is known to concern the whole
// call, it is taken to concern some of its members: those that it names are set aside, and the
// rest go again in halves until each refusal has one member. That refusal is final, unless it may
// be for a write of ours that EC2 does not act on yet.

const (
	// patience is how long an action may do nothing but fail before the error counts for all that wait for it.
	patience = 3 * time.Minute
	// A start that has no capacity is tried again this often, for as long as an instance that AWS does not see yet.
	capacityRest = 30 * time.Second
	// longestRest is the most between two tries of an edit that EC2 is not ready for.
	longestRest = 15 * time.Second
	// typeLag is how long EC2 may refuse to start an instance whose type has changed.
	typeLag = 2 * time.Second

	// showLimit is how long a change that EC2 has accepted may take to show.
	showLimit = 10 * time.Minute

	refusalsShown = 20
)

var instanceID = regexp.MustCompile(`\b(i|vol|eni)-[0-9a-f]+\b`)

// setback is what has gone wrong with an edit so far.
type setback struct {
	refused bool
	// party keeps the edit apart from those that have not failed with it.
	party            int
	since, notBefore time.Time
	// accepted is when EC2 agreed to the value, which no read has shown yet.
	accepted time.Time
	value    string
	// lift is the protection to lift before the next try, and lifted those that have had their turn.
	lift   *fleet.Action
	lifted []*fleet.Action
}

type editKey struct {
	action         *fleet.Action
	resource, part string
}

func keyOf(e fleet.Edit) editKey { return editKey{e.Action, e.Resource, e.Group + e.Device} }

type setbacks struct {
	batch  *fleet.Batch
	record *fleet.Record
	// hurried means that there is no time to try an edit again later.
	hurried bool

	byEdit  map[editKey]setback
	parties int
	// written is when EC2 last agreed to an edit of each member.
	written map[*fleet.Member]time.Time
	// deferred is the members of the last diff's edits that are to be tried later, or read back.
	deferred []*fleet.Member
	// nextStart is when the first start is due that waits for a new type to settle. It is zero if there is none.
	nextStart time.Time
	// unshown is the resources of those among them that wait for a read.
	unshown map[string]bool

	modifications modifications
	attachments   attachments
}

func newSetbacks(o *observer) setbacks {
	return setbacks{
		batch: o.batch, record: o.record, unshown: o.unshown, modifications: o.modifications,
		byEdit: map[editKey]setback{}, written: map[*fleet.Member]time.Time{}, attachments: attachments{},
	}
}

func (s *setbacks) of(e fleet.Edit) setback { return s.byEdit[keyOf(e)] }

// due returns the edits that can be sent now. A member with a call under way waits for the diff that follows it.
func (s *setbacks) due(edits []fleet.Edit) (due []fleet.Edit) {
	s.deferred = nil
	s.nextStart = time.Time{}
	clear(s.unshown)
	for _, e := range inOrder(edits) {
		if lift := s.of(e).lift; lift != nil && !e.Member.Refused(lift) {
			e.Change = fleet.Change{Action: lift, Value: "false"}
		}
		if s.attachments.isStuck(e) {
			e.Action = fleet.Detach
		}
		s.followModification(e)
		switch b := s.of(e); {
		case b.refused || len(e.Member.Busy) > 0:
		case !b.accepted.IsZero() && b.value == e.Value && time.Since(b.accepted) < showLimit:
			s.deferred, s.unshown[e.Resource] = append(s.deferred, e.Member), true
		case !b.accepted.IsZero() && b.value == e.Value:
			s.refuse(e, fmt.Errorf("%w of %s after %s", ErrNotShown, e.Resource, showLimit))
			s.deferred = append(s.deferred, e.Member) // for a diff that knows of it
		case time.Now().Before(b.notBefore):
			s.deferred = append(s.deferred, e.Member)
			if e.Action == fleet.Start && (s.nextStart.IsZero() || b.notBefore.Before(s.nextStart)) {
				s.nextStart = b.notBefore
			}
		default:
			due = append(due, e)
		}
	}
	return due
}

func (s *setbacks) succeeded(e fleet.Edit) {
	s.written[e.Member] = time.Now()
	delete(s.byEdit, keyOf(e))
	if e.Action.Effect == fleet.ReadBack {
		s.byEdit[keyOf(e)] = setback{accepted: time.Now(), value: e.Value}
	}
	switch e.Action {
	case fleet.ModifyVolume:
		s.modifications[e.Resource] = modification{wanted: e.Disk, accepted: time.Now()}
	case fleet.Detach:
		s.noteDetach(e)
	case fleet.Retype:
		s.byEdit[editKey{action: fleet.Start, resource: e.Resource}] = setback{notBefore: time.Now().Add(typeLag)}
	case fleet.GuardTermination, fleet.GuardStop:
		for _, action := range []*fleet.Action{fleet.Stop, fleet.Terminate} {
			if key := (editKey{action: action, resource: e.Resource}); s.byEdit[key].lift == e.Action {
				s.byEdit[key] = setback{lifted: s.byEdit[key].lifted}
			}
		}
	}
}

func (s *setbacks) failed(l *lane, sent []fleet.Edit, cause error) {
	is := func(kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(cause, kind) })
	}
	since := cmp.Or(s.of(sent[0]).since, time.Now())
	waits := !s.hurried && time.Since(since) < fleet.ListingLag
	switch {
	case is(errTaken), is(fleet.ErrTargetsFull) && s.draining() && !s.hurried:
		s.tryAgain(sent, since, time.Second)
		return
	case is(fleet.ErrNotVisible, fleet.ErrNoTargetGroup) && waits:
		s.tryAgain(sent, since, restAfter(since))
		return
	case sent[0].Action == fleet.Attach && is(fleet.ErrInUse, fleet.ErrNotVisible) && time.Since(since) < fleet.ReleaseLag:
		s.tryAgain(sent, since, fleet.ReleaseRetry)
		return
	case is(fleet.ErrNoCapacity) && waits && len(sent) == 1:
		s.tryAgain(sent, since, capacityRest)
		return
	}
	l.failingSince = cmp.Or(l.failingSince, time.Now())
	if is(fleet.ErrThrottled, fleet.ErrNoAnswer, fleet.ErrNoSuchValue, fleet.ErrNoTargetGroup, fleet.ErrTargetsFull) ||
		time.Since(l.failingSince) >= patience && !is(fleet.ErrProtected, fleet.ErrStopProtected) {
		l.refusals++
		for _, e := range slices.Concat(append(l.queue, sent)...) {
			if e.Group == sent[0].Group {
				s.refuse(e, cause)
			}
		}
		return
	}
	named := instanceID.FindAllString(cause.Error(), -1)
	rest := slices.DeleteFunc(slices.Clone(sent), func(e fleet.Edit) bool {
		// A member without capacity is tried again, so it is found by halving even where it is named.
		own := len(sent) == 1 || slices.Contains(named, e.Resource) && !is(fleet.ErrNoCapacity)
		switch {
		case !own:
		case waits && s.mayBeEarly(e, cause):
			s.tryAgain([]fleet.Edit{e}, since, restAfter(since))
		default:
			l.refusals++
			s.refuse(e, cause)
		}
		return own
	})
	s.tryAgain(rest[:len(rest)/2], since, 0)
	s.tryAgain(rest[len(rest)/2:], since, 0)
}

// tryAgain makes the edits a party of their own.
func (s *setbacks) tryAgain(edits []fleet.Edit, since time.Time, after time.Duration) {
	s.parties++
	for _, e := range edits {
		s.byEdit[keyOf(e)] = setback{party: s.parties, since: since, notBefore: time.Now().Add(after), lifted: s.of(e).lifted}
	}
}

// restAfter spaces the tries of an edit that has been failing since then.
func restAfter(since time.Time) time.Duration {
	return min(max(time.Since(since)/2, time.Second), longestRest)
}

// mayBeEarly reports whether EC2 may have judged the edit by the member as it was before its launch or our last write.
// No code says so: a tag that IAM has not seen gives a denial, and one that is still in the way a bad value.
func (s *setbacks) mayBeEarly(e fleet.Edit, cause error) bool {
	if protection := protectionIn(cause); protection != nil && !slices.Contains(s.of(e).lifted, protection) {
		return false
	}
	m := e.Member
	return len(m.Busy) > 0 || time.Since(s.written[m]) < fleet.ListingLag || time.Since(m.Launched) < fleet.ListingLag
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

// refuse gives the edit up, unless what stands in its way may be lifted.
func (s *setbacks) refuse(e fleet.Edit, cause error) {
	lifted := s.of(e).lifted
	protection := protectionIn(cause)
	if protection != nil && !slices.Contains(lifted, protection) && s.batch.MayLift(e.Member, protection) {
		s.byEdit[keyOf(e)] = setback{lift: protection, lifted: append(lifted, protection)}
		return
	}
	s.byEdit[keyOf(e)] = setback{refused: true}
	e.Member.Refusals = append(e.Member.Refusals, fleet.Refusal{Action: e.Action, Cause: cause})
}

// draining reports whether a target is on its way out, and will make room in its group.
func (s *setbacks) draining() bool {
	return slices.ContainsFunc(s.record.Members, func(m *fleet.Member) bool {
		return slices.ContainsFunc(m.Targets, func(t fleet.Target) bool { return t.Health == fleet.Draining })
	})
}

// refusals names the members that AWS would not act on, with its words. One that has gone since no longer matters.
func (s *setbacks) refusals() error {
	var order []fleet.Refusal
	names, shown, more := map[fleet.Refusal][]string{}, 0, 0
	for _, m := range s.record.Live() {
		for _, r := range m.Refusals {
			switch {
			case slices.Contains(names[r], m.Label()):
			case shown == refusalsShown:
				more++
			default:
				if shown++; names[r] == nil {
					order = append(order, r)
				}
				names[r] = append(names[r], m.Label())
			}
		}
	}
	var errs []error
	for _, r := range order {
		errs = append(errs, &RefusedError{r, strings.Join(names[r], ", ")})
	}
	if more > 0 {
		errs = append(errs, fmt.Errorf("AWS refused %d more", more))
	}
	return errors.Join(errs...)
}

// RefusedError is an action that AWS would not take on some members.
type RefusedError struct {
	fleet.Refusal
	members string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("AWS would not %s %s: %v", e.Action, e.members, e.Cause)
}

func (e *RefusedError) Unwrap() error { return e.Cause }
