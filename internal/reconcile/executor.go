package reconcile

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const (
	// parallelWrites is how many calls of one action run at once, unless it is serial.
	parallelWrites = 10
	// After this many refusals of a step of a restart, and no success, the fault is taken not to lie with the members.
	maxRefusedRestarts = 3

	// How long putBack may take: as a rule, and after Ctrl-C or a timeout.
	putBackLimit          = 2 * time.Minute
	cancelledPutBackLimit = 4 * time.Second
)

// executor makes every write but the launches. Each action has a lane, and no lane waits for another.
type executor struct {
	cloud      Cloud
	calls      *calls
	observer   *observer
	terminator *terminator
	watch      *watch
	retries    *retries

	lanes       map[*fleet.Action]*lane
	editsMade   int
	grewVolumes bool
}

// lane is the queue of one action, and how its calls have fared.
type lane struct {
	queue    [][]fleet.Edit // each element is one call
	underWay int
	// failingSince is when the present run of failures began. It is zero after a success.
	failingSince time.Time
	hasSucceeded bool
	refusals     int
}

// callKey is what edits must have in common to share a call.
type callKey struct {
	action                     *fleet.Action
	tags, groupOrDevice, value string
	port                       int32
	retrySubset                int
	takesDown                  bool
}

func callKeyOf(e fleet.Edit, retrySubset int) callKey {
	return callKey{e.Action, e.Tags.Signature(), e.Group + e.Device, e.Value, e.Port, retrySubset, e.TakesDown}
}

// dispatch replaces what is queued by the edits of a new diff, and starts as many calls as may run at once.
func (x *executor) dispatch(ctx context.Context, edits []fleet.Edit) error {
	for _, l := range x.lanes {
		l.queue = nil
	}
	x.enqueue(x.retries.due(edits))
	byVerb := func(a, b *fleet.Action) int { return strings.Compare(a.Verb, b.Verb) }
	for _, action := range slices.SortedFunc(maps.Keys(x.lanes), byVerb) {
		if l := x.lanes[action]; len(l.queue) == 0 && l.underWay == 0 {
			l.failingSince = time.Time{}
		}
		if err := x.startCalls(ctx, action); err != nil {
			return err
		}
	}
	return nil
}

// enqueue groups the edits into calls, and puts each call in its action's lane.
func (x *executor) enqueue(edits []fleet.Edit) {
	var keys []callKey
	byKey := map[callKey][]fleet.Edit{}
	for _, e := range edits {
		key := callKeyOf(e, x.retries.of(e).subset)
		if byKey[key] == nil {
			keys = append(keys, key)
		}
		byKey[key] = append(byKey[key], e)
	}
	// Both halves of a call that failed go before any of its quarters.
	slices.SortStableFunc(keys, func(a, b callKey) int { return a.retrySubset - b.retrySubset })
	for _, key := range keys {
		if x.lanes[key.action] == nil {
			x.lanes[key.action] = &lane{}
		}
		l := x.lanes[key.action]
		l.queue = slices.AppendSeq(l.queue, slices.Chunk(byKey[key], key.action.PerCall))
	}
}

// busy reports whether a write is under way.
func (x *executor) busy() bool {
	for _, l := range x.lanes {
		if l.underWay > 0 {
			return true
		}
	}
	return false
}

// restartsAreFutile reports whether further restarts would only stop members for a change that EC2 refuses.
func (x *executor) restartsAreFutile() bool {
	return x.lanes[fleet.TryRestart].isFutile() || x.lanes[fleet.Retype].isFutile() || x.lanes[fleet.SetUserData].isFutile()
}

func (l *lane) isFutile() bool {
	return l != nil && !l.hasSucceeded && l.refusals >= maxRefusedRestarts
}

// startCalls starts as many of the action's queued calls as may run at once.
func (x *executor) startCalls(ctx context.Context, action *fleet.Action) error {
	limit := parallelWrites
	if action.Serial {
		limit = 1
	}
	l := x.lanes[action]
	for len(l.queue) > 0 && l.underWay < limit && ctx.Err() == nil {
		edits := l.queue[0]
		stillOurs, err := x.terminator.clear(edits)
		if err != nil {
			return err
		}
		confirm := func(ctx context.Context) error {
			if err := stillOurs(ctx); err != nil || !edits[0].TakesDown {
				return err
			}
			return x.watch.confirm()
		}
		write := fleet.Write{Change: edits[0].Change}
		for _, e := range edits {
			write.Resources = append(write.Resources, e.Resource)
			e.Member.Busy = append(e.Member.Busy, action)
		}
		l.queue = l.queue[1:]
		l.underWay++
		x.calls.start(func() answer {
			count, err := x.cloud.Write(ctx, write, confirm)
			return func() (bool, error) { return x.receive(ctx, edits, count, err) }
		})
	}
	return nil
}

// receive records the outcome of a call. Only the first count edits were sent: a bucket may not have allowed more.
func (x *executor) receive(ctx context.Context, edits []fleet.Edit, count int, err error) (diffAgain bool, _ error) {
	action := edits[0].Action
	sent := edits[:count]
	l := x.lanes[action]
	l.underWay--
	for _, e := range edits {
		n := slices.Index(e.Member.Busy, action)
		e.Member.Busy = slices.Delete(e.Member.Busy, n, n+1)
	}
	// A cancelled call may have reached AWS. If it takes something from a member, assume that it did, so that putBack returns it.
	takesAway := action == fleet.Drain || edits[0].Former != ""
	if err == nil || takesAway && ctx.Err() != nil {
		x.noteMade(sent)
	}
	if endsOperation(ctx, err) {
		return false, err
	}
	if err != nil {
		x.retries.failed(l, sent, err)
		return true, nil
	}
	l.failingSince = time.Time{}
	l.hasSucceeded = true
	if len(l.queue) == 0 || count < len(edits) {
		return true, nil
	}
	return false, x.startCalls(ctx, action)
}

// noteMade brings the edits of one call into the record, and schedules the poll for their effect.
func (x *executor) noteMade(edits []fleet.Edit) {
	o := x.observer
	x.editsMade += len(edits)
	x.grewVolumes = x.grewVolumes || edits[0].Disk.SizeGiB > 0
	for _, e := range edits {
		e.Note(time.Now())
		if e.Action == fleet.SetUserData {
			o.record.NoteUserData(e.Member, e.Spec.GuestUserData())
		}
		x.retries.succeeded(e)
		x.terminator.note(e)
		if e.Member.Unconfirmed != nil {
			o.poller.pollNow() // ownership tags are read back at once
		}
	}
	if effect := edits[0].Action.Effect; effect != fleet.Immediate {
		o.stale = true
		o.poller.restart(effect == fleet.Slow)
	}
}

// putBack returns what an operation has taken from members for a step that never came: their registrations
// and their profiles. It works after Ctrl-C or a timeout too, for a few seconds.
func (x *executor) putBack(ctx context.Context, members []*fleet.Member) {
	limit := putBackLimit
	if ctx.Err() != nil {
		limit = cancelledPutBackLimit
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	x.retries.noWaiting = true
	defer func() {
		x.retries.noWaiting = false // the tags that end a Create may be yet to come
		cancel()
		_ = x.calls.collect() // the operation has its error already
	}()
	for {
		var edits []fleet.Edit
		for _, m := range members {
			edits = append(edits, m.PutBack()...)
			edits = append(edits, m.PutProfileBack()...)
		}
		if err := x.dispatch(ctx, edits); err != nil || !x.busy() {
			return
		}
		if _, err := x.calls.await(ctx, limit); err != nil {
			return
		}
	}
}
