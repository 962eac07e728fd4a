package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// loop is one operation that writes. Only its goroutine touches the record.
type loop struct {
	runner Runner
	batch  *fleet.Batch
	record *fleet.Record

	permit diff.Permit
	round  diff.Round

	observer    *observer
	launcher    *launcher
	roller      *roller
	watch       *watch
	executor    *executor
	calls       *calls
	terminator  *terminator
	progress    *progress
	transitions *transitions

	givenBack []string
	// held is the addresses, interfaces and volumes that the preflight found in use by others.
	// If the wait for them fails, the error names them.
	held []error
}

func (r Runner) newLoop(b *fleet.Batch, record *fleet.Record, permit diff.Permit) *loop {
	o := r.newObserver(b, record)
	l := &loop{runner: r, batch: b, record: record, permit: permit, observer: o, progress: newProgress(r, b)}
	l.transitions = newTransitions(b, record)
	l.calls = &calls{answers: make(chan answer, maxCalls)}
	l.terminator = &terminator{observer: o, permit: &l.permit}
	l.watch = &watch{observer: o}
	l.launcher = newLauncher(r, l.calls, o)
	l.round = diff.Round{
		Launching: l.launcher.launching,
		NoRoom:    l.launcher.placer.GivenUp,
		Refused:   l.launcher.placer.Refused,
		Memo:      diff.Memo{},
	}
	l.roller = &roller{batch: b, record: record, round: &l.round, started: time.Now()}
	l.executor = &executor{
		cloud:      r.Cloud,
		calls:      l.calls,
		observer:   o,
		terminator: l.terminator,
		watch:      l.watch,
		retries:    newRetries(o),
		lanes:      map[*fleet.Action]*lane{},
	}
	o.ownLaunch = l.launcher.ownLaunch
	o.onEnd = func(m *fleet.Member, key string, died bool) {
		l.launcher.noteEnd(m, key, died)
		if died {
			l.roller.noteDeath(m, key)
		}
	}
	o.purpose = forApply
	return l
}

// wantNothing turns the loop into a Delete. The observer keeps the batch's launch specs, by which it knows orphans.
func (l *loop) wantNothing() {
	l.record.NoteNames(l.batch)
	empty := *l.batch
	empty.SetSlots(nil)
	l.batch = &empty
	l.observer.purpose = forDelete
}

func (l *loop) diff() *diff.Changes { return diff.Next(l.batch, l.record, l.permit, l.round) }

// converge repeats decide, act and wait until nothing is left that can be done.
func (l *loop) converge(ctx context.Context) (err error) {
	stopLogging := l.progress.logEvery(ctx)
	defer stopLogging()
	callCtx, stopCalls := context.WithCancel(ctx)
	defer func() {
		stopCalls()
		err = l.windDown(ctx, err)
	}()

	for {
		c, err := l.decide()
		if err != nil {
			return err
		}
		if l.watch.review(c, l.roller.goesWell()) {
			if err := l.watch.look(ctx); err != nil {
				return err
			}
			continue
		}
		if err := l.act(callCtx, c); err != nil {
			return err
		}
		done, err := l.wait(ctx, c)
		if done || err != nil {
			return err
		}
	}
}

// decide returns the changes to make now. A diff may lead to a decision that outdates it,
// such as giving up on a member, and is then taken again.
func (l *loop) decide() (*diff.Changes, error) {
	for {
		if err := l.observer.yieldToRival(); err != nil {
			return nil, err
		}
		c := l.diff()
		c.AssignIn(l.record)
		l.progress.note(l, c)
		if c.Count(diff.Launched, diff.Replaced) > 0 {
			if err := l.observer.nameInUse(); err != nil {
				return nil, err
			}
		}
		if l.roller.stage != halted && l.rollIsFutile(c) {
			l.roller.halt()
			continue
		}
		if l.dropGivenBack(c) || l.roller.review(c) || c.Rehashes() {
			continue
		}
		c.NoteAtRest()
		return c, nil
	}
}

// rollIsFutile reports whether what the roll has taken down cannot come back, so that the next members would fare no better.
func (l *loop) rollIsFutile(c *diff.Changes) bool {
	placer := l.launcher.placer
	staysEmpty := func(o *diff.Outcome) bool {
		return o.Fate == diff.Launched && l.permit.Replaces(o.Key) && placer.Refused(o.Slot)
	}
	return placer.Dying() || l.executor.restartsAreFutile() || c.Any(staysEmpty)
}

// act starts the calls that the changes ask for, and does not wait for their answers.
func (l *loop) act(ctx context.Context, c *diff.Changes) error {
	launchErr := l.launcher.start(ctx, c)
	editErr := l.executor.dispatch(ctx, l.watch.screen(c.Edits))
	return cmp.Or(launchErr, editErr)
}

// wait returns when another diff is worth taking, or reports that the loop is done.
func (l *loop) wait(ctx context.Context, c *diff.Changes) (done bool, err error) {
	awaited := slices.Concat(c.Await, c.Unready, l.executor.retries.deferred, l.watch.held)
	if l.record.Rolling {
		l.transitions.note(awaited)
	}
	expectsAnswers := l.calls.underWay > 0 || len(l.record.Unanswered) > 0
	switch {
	case expectsAnswers || len(awaited) > 0 || l.launcher.willLaunch(c.Launch):
		return false, l.awaitNews(ctx, awaited)
	case l.observer.stale:
		// End on a listing of the whole batch: earlier runs may have launched instances that only now show.
		return false, l.observer.observe(ctx)
	case c.Waiting > 0:
		return l.advanceRoll(ctx, c)
	}
	return true, nil
}

// advanceRoll is for when all that was begun has finished, and members still wait for their turn.
func (l *loop) advanceRoll(ctx context.Context, c *diff.Changes) (done bool, err error) {
	more, pause := l.roller.nextWave()
	switch {
	case pause > 0:
		if err := sleep(ctx, pause); err != nil {
			return false, err
		}
		return false, l.observer.observe(ctx) // the members may have changed during the pause
	case more:
		return false, nil
	case l.roller.waitsForSick(c.Sick):
		return false, l.awaitNews(ctx, c.Sick)
	}
	return true, nil
}

// awaitNews returns once an answer calls for a new diff, a postponed start or a look is due, or the awaited members have been polled.
func (l *loop) awaitNews(ctx context.Context, awaited []*fleet.Member) error {
	untilPoll := l.observer.poller.untilNext(l.record.Rolling)
	untilPoll = max(untilPoll, l.transitions.untilDue(awaited...))
	if due := earliest(l.executor.retries.nextStart, l.watch.nextLook); !due.IsZero() && time.Until(due) < untilPoll {
		_, err := l.calls.await(ctx, time.Until(due))
		return err
	}
	if diffAgain, err := l.calls.await(ctx, untilPoll); diffAgain || err != nil {
		return err
	}
	l.observer.poller.polled()
	// Without a roll or target groups, nothing is gained by looking while there is still something to write.
	if l.executor.busy() && !l.record.Rolling && len(l.batch.TargetGroups) == 0 {
		return nil
	}
	if l.record.Rolling {
		awaited = l.transitions.takeDue(awaited)
	}
	return l.observer.observeOnly(ctx, awaited)
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// windDown follows converge on every path. It leaves the record complete, undoes the steps that
// were only half taken, and returns err with all else that has gone wrong.
func (l *loop) windDown(ctx context.Context, err error) error {
	// A call that the timeout has cut short has the better error: it says what it was waiting for.
	callErr := l.calls.collect()
	if errors.Is(err, ErrTimeout) && errors.Is(callErr, err) {
		err = callErr
	}
	l.executor.putBack(ctx, l.record.Members)
	if errors.Is(err, ErrTimeout) {
		l.executor.retries.giveUp()
	}
	err = l.withEarlierFailures(err)

	c := l.diff()
	c.FillEmptyKeysIn(l.record)
	l.progress.note(l, c)
	return errors.Join(err, l.observer.undoTakeovers(ctx))
}

// withEarlierFailures adds to the error that ended the loop, which may be nil, the failures that the loop went on after.
func (l *loop) withEarlierFailures(err error) error {
	shortage, refusal := l.obstacles()
	if throttling := l.progress.throttling(); throttling != nil && errors.Is(err, ErrTimeout) {
		err = errors.Join(err, throttling)
	}
	// A shortage alone is no error: min_instance_count may allow it.
	if err != nil {
		err = errors.Join(shortage, err)
	}
	err = errors.Join(l.roller.err(), refusedEdits(l.record), restoredTypes(l.record), refusal, err)
	if errors.Is(err, fleet.ErrInUse) || errors.Is(err, ErrTimeout) {
		err = errors.Join(err, listRefusals(ErrNamed, l.held))
	}
	return err
}

// obstacles says why the launches that are still needed have been given up.
func (l *loop) obstacles() (shortage, refusal error) {
	c := l.diff()
	return l.launcher.placer.Obstacles(slices.Concat(c.With(diff.Launched), c.With(diff.Replaced)).Slots())
}
