package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

var errDiedSincePlan = errors.New("members were lost after the plan was made, so it does not replace them")

// apply is what Create and Update share. It brings the batch to what is wanted and, if that ends its Create, marks it finished.
func (l *loop) apply(ctx context.Context) (_ Report, err error) {
	defer l.progress.log(ctx, "summary")
	defer func() { l.record.EndOperation(l.batch, err == nil) }()
	for _, m := range l.record.Members {
		m.WasReady = m.Fresh
		if l.record.Unfinished && m.ShowsOurToken() {
			m.Fresh = true // an earlier attempt launched it, and did not see it through
		}
	}
	l.record.NoteNames(l.batch)
	l.record.Rolling = l.diff().Rolls()
	if err := l.prepare(ctx); err != nil {
		return l.report(), err
	}
	l.record.NoteTagKeys(l.batch)
	l.record.NoteGiven(l.batch)
	if err := l.converge(ctx); err != nil {
		return l.report(), err
	}

	// The tags that left the configuration are off the members now, so only the configured keys need remembering.
	l.record.TagKeys = nil
	l.record.VolumeTagKeys = nil
	l.record.NoteTagKeys(l.batch)
	l.record.NotePortsLeft(l.batch)
	if err := l.shortfall(); err != nil {
		return l.report(), err
	}
	// Terraform may have died, and then saves no state. The pending tag must stay, so that the next Create finds the members.
	if ctx.Err() != nil && l.record.Unfinished {
		return l.report(), context.Cause(ctx)
	}
	l.record.NoteNamesApplied(l.batch)
	return l.commit(ctx)
}

// commit ends an apply that has succeeded: it takes the pending tag off, and makes the borrowed members the batch's own.
// It writes only tags. Nothing is launched, stopped or waited for.
func (l *loop) commit(ctx context.Context) (Report, error) {
	report := l.report()
	l.noteUndone(&report)
	l.record.EndOperation(l.batch, true)
	l.permit = l.permit.TagsOnly()
	if l.record.Unfinished {
		l.record.Unfinished = false
		report.StillPending = l.converge(ctx)
		if l.observer.rivals.membersLost > 0 {
			return l.report(), cmp.Or(l.observer.yieldToRival(), report.StillPending)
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
	err := l.observer.read(ctx, l.record.Members)
	return cmp.Or(err, l.observer.missingGroup)
}

// shortfall is the error of an operation that can do no more, and has not done enough.
func (l *loop) shortfall() error {
	c := l.diff()
	shortage := l.shortage()
	members := l.record.ByID()
	for _, slot := range c.Adopting().Slots() {
		if m := members[slot.Adopt]; m == nil || !m.Live() {
			return fmt.Errorf("%w: adopt_instance_ids[%q]: %s has been terminated", ErrAdoption, slot.Key, slot.Adopt)
		}
	}
	left := c.Where((*diff.Outcome).AwaitsTurn)
	switch {
	case len(left) > 0:
		return fmt.Errorf("%w with %d members to go: %w", ErrRollStopped, len(left), errors.Join(l.lackOfRoom(c), shortage))
	case len(l.batch.Slots)-c.Count(diff.Launched) < l.batch.Min:
		return cmp.Or(shortage, errDiedSincePlan)
	case c.Count(diff.Kept, diff.Restarted) < l.batch.Survivors:
		return errDiedSincePlan
	}
	return nil
}

// lackOfRoom names the members that use up max_unavailable. It is nil if there are none.
func (l *loop) lackOfRoom(c *diff.Changes) error {
	down := l.roller.blockers
	for _, o := range c.With(diff.Launched, diff.Empty) {
		down = append(down, strconv.Quote(o.Key)+" is missing")
	}
	if len(down) == 0 {
		return nil
	}
	return fmt.Errorf("%w while %s", ErrNoRoom, fleet.List(down, entriesShown))
}

func (l *loop) shortage() error {
	shortage, _ := l.obstacles()
	return shortage
}

func (l *loop) report() Report {
	return Report{
		Idle:      fleet.IDs(l.diff().With(diff.Idle).Members()),
		Lost:      l.observer.rivals.lostToOtherNames,
		Surplus:   l.terminator.notLaunched,
		GivenBack: l.givenBack,
		Grew:      l.executor.grewVolumes,
	}
}

// noteUndone adds to the report where the members still differ from the configuration, although the apply has succeeded.
func (l *loop) noteUndone(report *Report) {
	report.Short = l.shortage()
	for _, m := range l.record.Members {
		m.AtRest = false // that held only within the permit, and the diff below has none
	}
	left := diff.Plan(l.batch, l.record)
	report.TagsLeft = left.RemovedTags()
	for _, o := range left.Where((*diff.Outcome).Outdated) {
		if !o.Member.Borrowed {
			report.Outdated = append(report.Outdated, o.Member.Label())
		}
	}
	for _, o := range l.diff().Where((*diff.Outcome).Stays) {
		m := o.Member
		switch want := l.batch.State; {
		case want != "" && m.Off() != (want == fleet.Stopped):
			report.Switched = append(report.Switched, m.Label())
		case want == "" && m.Off() && m.Fresh:
			report.PoweredOff = append(report.PoweredOff, m.Label()+" is "+l.record.Readiness(l.batch).Condition(m))
		}
	}
}
