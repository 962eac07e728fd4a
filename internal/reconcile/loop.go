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

// loop is one operation that writes. Only its goroutine touches the record; launches under
// way report to it through a channel.
type loop struct {
	runner Runner
	batch  *fleet.Batch
	record *fleet.Record

	observer   *observer
	launcher   *launcher
	roller     *roller
	writer     *writer
	terminator *terminator
	progress   *progress

	skipped []error
}

func (r Runner) newLoop(b *fleet.Batch, record *fleet.Record, permit diff.Permit) *loop {
	o := r.newObserver(b, record)
	l := &loop{runner: r, batch: b, record: record, observer: o, roller: &roller{batch: b}, progress: newProgress(r, b)}
	l.launcher, l.terminator = newLauncher(r, o), newTerminator(r, b, permit)
	l.writer = newWriter(r.Cloud, b, record, l.terminator)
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
		report.Short = cmp.Or(l.launcher.placer.Shortage(), errDiedSincePlan)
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
	switch c, shortage := l.diff(), l.launcher.placer.Shortage(); {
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

func (l *loop) report() Report {
	c := l.diff()
	return Report{Idle: fleet.IDs(c.Idle), Lost: l.observer.lostToOtherNames, Surplus: l.terminator.notLaunched, Skipped: l.skipped}
}

// converge repeats observe, diff and act until nothing is left that can be done.
func (l *loop) converge(ctx context.Context) (err error) {
	defer l.progress.logEvery(ctx)()
	launchCtx, stopLaunching := context.WithCancel(ctx)
	defer func() {
		stopLaunching()
		l.launcher.collect()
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
		if err := l.launcher.start(launchCtx, wanted, &c); err != nil {
			return err
		}
		acted, err := l.writer.act(ctx, &c.Repairs, l.observer)
		switch awaited := slices.Concat(c.Await, unready, l.writer.stalledOn()); {
		case err != nil:
		case acted || len(c.Respec) > 0:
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
			return errors.Join(l.roller.err, l.terminator.refusal(), l.writer.switcher.refusal())
		}
		if err != nil {
			return err
		}
	}
}

// wait returns after a launch has been answered or the awaited members have been looked at again.
func (l *loop) wait(ctx context.Context, awaited []*fleet.Member) error {
	select {
	case answer := <-l.launcher.answers:
		return l.launcher.receive(answer)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(l.observer.pace.left()):
	}
	l.observer.pace.polled()
	l.writer.resume()
	return l.observer.observeOnly(ctx, awaited)
}
