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

	permit diff.Permit
	round  diff.Round

	observer   *observer
	launcher   *launcher
	roller     *roller
	executor   *executor
	calls      *calls
	terminator *terminator
	progress   *progress

	givenBack []string
	// held is what the preflight found in the hands of others, for the error of a wait that is in vain.
	held []error
}

func (r Runner) newLoop(b *fleet.Batch, record *fleet.Record, permit diff.Permit) *loop {
	o := r.newObserver(b, record)
	l := &loop{runner: r, batch: b, record: record, permit: permit, observer: o, progress: newProgress(r, b)}
	l.calls, l.terminator = &calls{answers: make(chan answer, mostCalls)}, &terminator{observer: o, permit: &l.permit}
	l.launcher = newLauncher(r, l.calls, o)
	l.round = diff.Round{Launching: l.launcher.launching, NoRoom: l.launcher.placer.GivenUp, Refused: l.launcher.placer.Refused, Memo: diff.Memo{}}
	l.roller = &roller{batch: b, record: record, round: &l.round}
	l.executor = &executor{
		cloud: r.Cloud, calls: l.calls, observer: o, terminator: l.terminator, lanes: map[*fleet.Action]*lane{},
		retries: newRetries(o),
	}
	o.ownLaunch, o.ended, o.writing = l.launcher.ownLaunch, l.launcher.noteEnd, true
	return l
}

// wantNothing turns the loop into a Delete. The observer keeps the batch's launch specs, by which it knows orphans.
func (l *loop) wantNothing() {
	l.record.NoteNames(l.batch)
	empty := *l.batch
	empty.SetSlots(nil)
	l.batch, l.observer.deleting, l.observer.writing = &empty, true, false
}

func (l *loop) diff() *diff.Changes { return diff.Next(l.batch, l.record, l.permit, l.round) }

// apply brings the batch to what is wanted and, if that ends its Create, marks it finished.
func (l *loop) apply(ctx context.Context) (_ Report, err error) {
	defer l.progress.log(ctx, "summary")
	defer func() { l.record.EndOperation(l.batch, err == nil) }()
	for _, m := range l.record.Members {
		m.Fresh = m.Fresh || l.record.Unfinished && m.ShowsOurToken()
	}
	l.record.NoteNames(l.batch)
	configuredPorts := maps.Clone(l.batch.TargetPorts) // prepare adds the groups' own
	if err := l.prepare(ctx); err != nil {
		return l.report(), err
	}
	l.record.NoteTagKeys(l.batch)
	l.record.NoteGiven(l.batch)
	if err := l.converge(ctx); err != nil {
		return l.report(), err
	}
	l.record.TagKeys, l.record.VolumeTagKeys = nil, nil
	l.record.NoteTagKeys(l.batch)
	l.record.NotePortsLeft(l.batch.TargetGroups, configuredPorts)
	if err := l.shortfall(); err != nil {
		return l.report(), err
	}

	// Terraform may be dead. If so, the pending tag is how the next Create finds the members.
	if ctx.Err() != nil && l.record.Unfinished {
		return l.report(), context.Cause(ctx)
	}
	l.record.NoteNamesApplied(l.batch)
	report := l.report()
	l.noteUndone(&report)

	// From here on only tags are written: nothing is launched, stopped or waited for.
	l.record.EndOperation(l.batch, true)
	l.permit = l.permit.TagsOnly()
	if l.record.Unfinished {
		l.record.Unfinished = false
		if report.StillPending = l.converge(ctx); l.observer.lost > 0 {
			return l.report(), cmp.Or(l.observer.rival(), report.StillPending)
		}
	}
	if l.keepBorrowed() {
		report.StillPending = cmp.Or(report.StillPending, l.converge(ctx))
	}
	report.Idle = l.report().Idle
	if len(l.record.Holders()) < len(l.batch.Slots) {
		report.Short = cmp.Or(report.Short, errDiedSincePlan)
	}
	return report, nil
}

// noteUndone tells the report in what a successful operation leaves the members unlike the configuration.
func (l *loop) noteUndone(report *Report) {
	report.Short = l.shortage()
	for _, m := range l.record.Members {
		m.AtRest = false // it needed nothing within the permit
	}
	left := diff.Plan(l.batch, l.record)
	report.TagsLeft = left.RemovedTags()
	for _, o := range left.Where((*diff.Outcome).Outdated) {
		if !o.Member.Borrowed {
			report.Outdated = append(report.Outdated, o.Member.Label())
		}
	}
	for _, o := range l.diff().Where((*diff.Outcome).Stays) {
		switch m, want := o.Member, l.batch.State; {
		case want != "" && m.Off() != (want == fleet.Stopped):
			report.Switched = append(report.Switched, m.Label())
		case want == "" && m.Off() && m.Fresh:
			report.PoweredOff = append(report.PoweredOff, m.Label()+" is "+l.roller.condition(m))
		}
	}
}

// prepare does all that can fail before anything is changed.
func (l *loop) prepare(ctx context.Context) error {
	if err := l.narrowSubnets(ctx); err != nil {
		return err
	}
	c := l.diff()
	if err := l.preflight(ctx, c); err != nil {
		return err
	}
	if err := UntilSeen(ctx, func() error { return l.readGroups(ctx) }); err != nil {
		return err
	}
	return l.borrow(ctx, c.Adopting().Slots())
}

// readGroups fails for a wanted target group that ELB does not know.
func (l *loop) readGroups(ctx context.Context) error {
	if err := l.resolvePorts(ctx); err != nil {
		return err
	}
	l.observer.missingGroup = nil
	err := l.observer.read(ctx)
	return cmp.Or(err, l.observer.missingGroup)
}

// shortfall is the error of an operation that can do no more, and has not done enough.
func (l *loop) shortfall() error {
	c, shortage, held := l.diff(), l.shortage(), l.record.ByID()
	for _, slot := range c.Adopting().Slots() {
		if m := held[slot.Adopt]; m == nil || !m.Live() {
			return fmt.Errorf("%w: adopt_instance_ids[%q]: %s has been terminated", ErrAdoption, slot.Key, slot.Adopt)
		}
	}
	left := c.Where(func(o *diff.Outcome) bool { return o.Fate == diff.Replaced || o.Fate == diff.Restarted || o.Swaps })
	switch {
	case len(left) > 0:
		cause := cmp.Or(shortage, errors.New("max_surge and max_unavailable leave no room while members are missing"))
		return fmt.Errorf("%w with %d members to go: %w", ErrRollStopped, len(left), cause)
	case len(l.batch.Slots)-c.Count(diff.Launched) < l.batch.Min:
		return cmp.Or(shortage, errDiedSincePlan)
	case c.Count(diff.Kept, diff.Restarted) < l.batch.Survivors:
		return errDiedSincePlan
	}
	return nil
}

// obstacles says why the slots that are still to be launched for have been given up.
func (l *loop) obstacles() (shortage, refusal error) {
	c := l.diff()
	return l.launcher.placer.Obstacles(slices.Concat(c.With(diff.Launched), c.With(diff.Replaced)).Slots())
}

func (l *loop) shortage() error {
	shortage, _ := l.obstacles()
	return shortage
}

func (l *loop) report() Report {
	return Report{Idle: fleet.IDs(l.diff().With(diff.Idle).Members()), Lost: l.observer.lostToOtherNames, Surplus: l.terminator.notLaunched, GivenBack: l.givenBack, Grew: l.executor.grewVolumes}
}

// converge repeats observe, diff and act until nothing is left that can be done.
func (l *loop) converge(ctx context.Context) (err error) {
	defer l.progress.logEvery(ctx)()
	callCtx, stopCalls := context.WithCancel(ctx)
	defer func() {
		stopCalls()
		// A call that a timeout has cut short says what it was waiting for.
		if cutShort := l.calls.collect(); errors.Is(err, ErrTimeout) && errors.Is(cutShort, err) {
			err = cutShort
		}
		l.executor.putBack(ctx, l.record.Members)
		// What ends the operation must not hide what had gone wrong before.
		shortage, refusal := l.obstacles()
		if throttling := l.progress.throttling(); throttling != nil && errors.Is(err, ErrTimeout) {
			err = errors.Join(err, throttling)
		}
		if err != nil {
			err = errors.Join(shortage, err)
		}
		err = errors.Join(l.roller.err(), refusedEdits(l.record), refusal, err)
		if errors.Is(err, fleet.ErrInUse) || errors.Is(err, ErrTimeout) {
			err = errors.Join(err, listRefusals(ErrNamed, l.held))
		}
		c := l.diff()
		c.FillEmptyKeysIn(l.record)
		l.progress.note(l, c)
		err = errors.Join(err, l.observer.restitute(ctx))
	}()

	for {
		if err := l.observer.rival(); err != nil {
			return err
		}
		c := l.diff()
		c.AssignIn(l.record)
		l.progress.note(l, c)
		if c.Count(diff.Launched, diff.Replaced) > 0 {
			if err := l.observer.blocker(); err != nil {
				return err
			}
		}
		if l.roller.stage != halted && l.rollIsFutile(c) {
			l.roller.enter(halted, 0)
			continue
		}
		if l.dropGivenBack(c) || l.roller.review(c) || c.Rehashes() {
			continue
		}
		c.NoteAtRest()
		err := cmp.Or(l.launcher.start(callCtx, c), l.executor.dispatch(callCtx, c.Edits))
		switch awaited := slices.Concat(c.Await, c.Unready, l.executor.retries.deferred); {
		case err != nil:
		case l.calls.underWay+len(awaited)+len(l.record.Unanswered) > 0 || l.launcher.willLaunch(c.Launch):
			err = l.wait(ctx, awaited)
		case l.observer.stale:
			// Earlier runs may have launched instances that only now show.
			err = l.observer.observe(ctx)
		case c.Waiting == 0:
			return nil
		default:
			if more, pause := l.roller.nextWave(); pause > 0 {
				// The members may have changed meanwhile.
				if err = sleep(ctx, pause); err == nil {
					err = l.observer.observe(ctx)
				}
			} else if !more && l.roller.waitsForSick(c.Sick) {
				err = l.wait(ctx, c.Sick)
			} else if !more {
				return nil
			}
		}
		if err != nil {
			return err
		}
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

// wait returns once an answer calls for a new diff, or the awaited members have been looked at again.
func (l *loop) wait(ctx context.Context, awaited []*fleet.Member) error {
	untilPoll := l.observer.poller.left(l.record.Rolling)
	if start := l.executor.retries.nextStart; !start.IsZero() && time.Until(start) < untilPoll {
		_, err := l.calls.await(ctx, time.Until(start))
		return err
	}
	if again, err := l.calls.await(ctx, untilPoll); again || err != nil {
		return err
	}
	l.observer.poller.polled()
	// Without a roll or target groups, nothing is gained by looking while there is still something to write.
	if l.executor.busy() && !l.record.Rolling && len(l.batch.TargetGroups) == 0 {
		return nil
	}
	// A new member that powers off soon after it was ready must not be counted on, so the newest fill up the call.
	for _, m := range slices.Backward(l.record.Members) {
		if l.record.Rolling && len(awaited) < idsPerListing && m.Fresh && m.State == fleet.Running && m.BootedWithin(fleet.ListingLag, time.Now()) {
			awaited = append(awaited, m)
		}
	}
	return l.observer.observeOnly(ctx, awaited)
}
