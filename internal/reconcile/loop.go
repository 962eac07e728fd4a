package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

var errDiedSincePlan = errors.New("members were lost after the plan was made, so it does not replace them")

// loop is one operation that writes. Only its goroutine touches the record.
type loop struct {
	runner Runner
	batch  *fleet.Batch
	record *fleet.Record

	observer   *observer
	launcher   *launcher
	roller     *roller
	executor   *executor
	calls      *calls
	terminator *terminator
	progress   *progress

	skipped []error
}

func (r Runner) newLoop(b *fleet.Batch, record *fleet.Record, permit diff.Permit) *loop {
	o := r.newObserver(b, record)
	l := &loop{runner: r, batch: b, record: record, observer: o, roller: &roller{batch: b}, progress: newProgress(r, b)}
	l.calls, l.terminator = &calls{answers: make(chan answer, mostCalls)}, &terminator{observer: o, permit: permit}
	l.launcher = newLauncher(r, l.calls, o)
	l.executor = &executor{r.Cloud, l.calls, o, l.terminator, map[fleet.Action]*lane{}, setbacks{batch: b, record: record, byEdit: map[editKey]setback{}}}
	o.ownLaunch, o.ended, o.writing = l.launcher.ownLaunch, l.launcher.noteEnd, true
	return l
}

// wantNothing turns the loop into a Delete. The observer keeps the batch's launch specs, by which it knows orphans.
func (l *loop) wantNothing() {
	empty := *l.batch
	empty.SetSlots(nil)
	l.batch, l.observer.deleting, l.observer.writing = &empty, true, false
}

func (l *loop) diff() diff.Changes { return diff.Compute(l.batch, l.record, l.terminator.permit) }

// apply brings the batch to what is wanted and, if that ends its Create, marks it finished.
func (l *loop) apply(ctx context.Context) (Report, error) {
	defer l.progress.log(ctx, "summary")
	configuredPorts := maps.Clone(l.batch.TargetPorts) // prepare adds the groups' own
	if err := l.prepare(ctx); err != nil {
		return l.report(), err
	}
	l.record.NoteTagKeys(l.batch)
	if err := l.converge(ctx); err != nil {
		return l.report(), err
	}
	l.record.TagKeys, l.record.VolumeTagKeys = nil, nil
	l.record.NoteTagKeys(l.batch)
	l.record.NotePortsLeft(l.batch.TargetGroups, configuredPorts)
	if err := l.shortfall(); err != nil {
		return l.report(), err
	}

	var stillPending error
	if l.record.Unfinished {
		// Terraform may be dead. If so, the pending tag is how the next Create finds the members.
		if ctx.Err() != nil {
			return l.report(), context.Cause(ctx)
		}
		l.record.Unfinished, l.roller.halted = false, true
		if stillPending = l.converge(ctx); l.observer.lost > 0 {
			return l.report(), cmp.Or(l.observer.rival(), stillPending)
		}
	}
	report := l.report()
	if report.StillPending = stillPending; len(l.record.Holders()) < len(l.batch.Slots) {
		report.Short = cmp.Or(l.shortage(), errDiedSincePlan)
	}
	return report, nil
}

// prepare does all that can fail before anything is changed.
func (l *loop) prepare(ctx context.Context) error {
	c := l.diff()
	if err := l.preflight(ctx, &c); err != nil {
		return err
	}
	if err := l.resolvePorts(ctx); err != nil {
		return err
	}
	if err := l.adopt(ctx, c.Adopt); err != nil {
		return err
	}
	if err := l.observer.read(ctx); err != nil {
		return err
	}
	return l.observer.missingGroup
}

// shortfall is the error of an operation that can do no more, and has not done enough.
func (l *loop) shortfall() error {
	switch c, shortage := l.diff(), l.shortage(); {
	case len(c.Adopt) > 0:
		return fmt.Errorf("%w: adopt_instance_ids[%q]: %s has been terminated", ErrAdoption, c.Adopt[0].Key, c.Adopt[0].Adopt)
	case len(c.Replace)+len(c.Resize) > 0:
		cause := cmp.Or(shortage, errors.New("max_surge and max_unavailable leave no room while members are missing"))
		return fmt.Errorf("%w with %d members to go: %w", ErrRollStopped, len(c.Replace)+len(c.Resize), cause)
	case len(l.batch.Slots)-len(c.Launch) < l.batch.Min:
		return shortage
	}
	return nil
}

// obstacles says why the slots that are still to be launched for have been given up.
func (l *loop) obstacles() (shortage, refusal error) {
	c := l.diff()
	for _, r := range c.Replace {
		c.Launch = append(c.Launch, r.Slot)
	}
	return l.launcher.placer.Obstacles(c.Launch)
}

func (l *loop) shortage() error {
	shortage, _ := l.obstacles()
	return shortage
}

func (l *loop) report() Report {
	c := l.diff()
	return Report{Idle: fleet.IDs(c.Idle), Lost: l.observer.lostToOtherNames, Surplus: l.terminator.notLaunched, Skipped: l.skipped}
}

// converge repeats observe, diff and act until nothing is left that can be done.
func (l *loop) converge(ctx context.Context) (err error) {
	defer l.progress.logEvery(ctx)()
	callCtx, stopCalls := context.WithCancel(ctx)
	defer func() {
		stopCalls()
		// A call that the end of ctx has cut short says what it was waiting for.
		if cutShort := l.calls.collect(); ctx.Err() != nil && errors.Is(cutShort, err) {
			err = cutShort
		}
		l.executor.putBack(ctx, l.record.Members)
		_, refusal := l.obstacles()
		err = errors.Join(l.roller.err, l.executor.refusals(), refusal, err)
		c := l.diff()
		c.FillEmptyKeysIn(l.record)
		l.progress.note(l, &c)
		err = errors.Join(err, l.observer.restitute(ctx))
	}()

	for {
		if err := l.observer.rival(); err != nil {
			return err
		}
		c := l.diff()
		c.AssignIn(l.record)
		l.progress.note(l, &c)
		if len(c.Launch)+len(c.Replace) > 0 && !l.roller.halted {
			if err := l.observer.blocker(); err != nil {
				return err
			}
		}
		wanted, unready, changed := l.roller.advance(&c, l.launcher.busy())
		if changed {
			continue
		}
		if err := l.launcher.start(callCtx, wanted, &c); err != nil {
			return err
		}
		err := l.executor.dispatch(callCtx, c.Edits)
		switch awaited := slices.Concat(c.Await, unready, l.executor.deferred); {
		case err != nil || len(c.Respec) > 0:
		case l.executor.busy():
			err = l.wait(ctx, awaited)
		case l.roller.pausing() && len(awaited) == 0 && !l.launcher.busy():
			// The members may have changed meanwhile.
			if err = sleep(ctx, time.Until(l.roller.due)); err == nil {
				err = l.observer.observe(ctx)
			}
		case len(awaited) > 0 || len(l.record.Unanswered) > 0 || l.launcher.willLaunch(wanted):
			err = l.wait(ctx, awaited)
		case l.observer.behind:
			// Earlier runs may have launched instances that only now show.
			err = l.observer.observe(ctx)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// wait returns once an answer calls for a new diff, or the awaited members have been looked at again.
func (l *loop) wait(ctx context.Context, awaited []*fleet.Member) error {
	if again, err := l.calls.await(ctx, l.observer.pace.left()); again || err != nil {
		return err
	}
	l.observer.pace.polled()
	// Without a roll or target groups, nothing is gained by looking while there is still something to write.
	if l.executor.busy() && !l.roller.rolling && len(l.batch.TargetGroups) == 0 {
		return nil
	}
	return l.observer.observeOnly(ctx, awaited)
}
