package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

// run is the state of one operation. Only its loop touches the record; launches under way
// report to it through a channel.
type run struct {
	Runner
	batch    *plan.Batch
	record   *plan.Record
	owner    plan.Owner
	planner  *plan.Planner
	deleting bool
	// release says which instances of ours to let go of, untouched.
	release func(*plan.Instance) bool

	sightings
	launches launcher
	pace     poller
	progress progress

	stalled      map[step]stall
	cohort       map[string]int // when each instance was first due for registration
	protected    []*plan.Instance
	unreadySince time.Time
	rollErr      error
}

func (r Runner) newRun(b *plan.Batch, record *plan.Record) *run {
	return &run{
		Runner: r, batch: b, record: record,
		owner:     plan.Owner{Name: b.Name, ID: b.ID, Specs: b.SpecHashes()},
		planner:   plan.NewPlanner(b, record),
		release:   func(*plan.Instance) bool { return false },
		sightings: newSightings(),
		launches:  newLauncher(),
		pace:      poller{started: time.Now()},
		stalled:   map[step]stall{},
		cohort:    map[string]int{},
	}
}

// apply brings the batch to what is wanted and, if that ends its Create, marks it finished.
func (r *run) apply(ctx context.Context) (Report, error) {
	defer r.logCounts(ctx, "summary")
	if err := r.adopt(ctx); err != nil {
		return Report{}, err
	}
	if err := r.observeAttachments(ctx); err != nil {
		return Report{}, err
	}
	if r.missingGroup != nil {
		return Report{}, r.missingGroup
	}
	r.record.NoteTagKeys(r.batch)
	if err := r.converge(ctx); err != nil {
		return r.report(), err
	}
	r.record.TagKeys, r.record.VolumeTagKeys = nil, nil
	r.record.NoteTagKeys(r.batch)

	report := r.report()
	switch steps := r.planner.Next(nil); {
	case steps.Outdated > 0:
		cause := cmp.Or(r.launches.shortage, errors.New("max_surge and max_unavailable leave no room while members are missing"))
		return report, fmt.Errorf("the roll stopped with %d members to go: %w", steps.Outdated, cause)
	case len(r.batch.Slots)-steps.Vacant < r.batch.Min:
		return report, r.launches.shortage
	case steps.Vacant > 0:
		report.Short = r.launches.shortage
	}

	if r.record.Unfinished {
		// Terraform may be dead. If so, the pending tag is how the next Create finds the members.
		if ctx.Err() != nil {
			return report, context.Cause(ctx)
		}
		r.planner.Finish()
		report.StillPending = r.converge(ctx)
	}
	return report, nil
}

func (r *run) report() Report {
	return Report{Leftovers: slices.Collect(maps.Values(r.leftovers))}
}

// converge repeats observe, plan and act until nothing is left that can be done.
func (r *run) converge(ctx context.Context) error {
	defer r.logProgress(ctx)()
	launchCtx, stopLaunching := context.WithCancel(ctx)
	defer func() {
		stopLaunching()
		r.collectLaunches()
	}()

	for {
		steps := r.planner.Next(r.launches.keys())
		r.noteProgress(steps)
		if err := r.startLaunches(launchCtx, steps); err != nil {
			return err
		}
		acted, err := r.act(ctx, steps)
		switch {
		case err != nil:
			return err
		case acted, r.abandonUnhealthyWave(steps.Unready):
			continue
		}

		awaited := slices.Concat(steps.Await, r.stalledInstances())
		switch {
		case len(awaited) > 0 || len(r.record.Unanswered) > 0 || r.launches.active(steps):
			err = r.wait(ctx, awaited)
		case r.needsListing:
			// Earlier runs may have launched instances that only now show.
			err = r.observe(ctx)
		default:
			return errors.Join(r.rollErr, r.protectedError())
		}
		if err != nil {
			return err
		}
		if r.lost && !r.deleting {
			return ErrTakenOver
		}
	}
}

// wait returns after a launch has been answered or the awaited instances have been looked at again.
func (r *run) wait(ctx context.Context, awaited []*plan.Instance) error {
	select {
	case answer := <-r.launches.answers:
		return r.receive(answer)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.pace.due():
	}
	r.pace.polled()
	r.resumeSteps()
	// By name, a call reads five times as many instances as by ID.
	if len(r.record.Unanswered) > 0 || len(awaited) > 0 && 5*len(awaited) >= len(r.record.Instances) {
		return r.observe(ctx)
	}
	return r.observeOnly(ctx, awaited)
}

// abandonUnhealthyWave stops the roll once a wave has had its time.
func (r *run) abandonUnhealthyWave(unready []*plan.Instance) bool {
	if len(unready) == 0 || len(r.launches.flights) > 0 {
		r.unreadySince = time.Time{}
		return false
	}
	if r.unreadySince.IsZero() {
		r.unreadySince = time.Now()
	}
	if time.Since(r.unreadySince) < r.batch.Roll.HealthTimeout {
		return false
	}
	var examples []string
	for _, i := range unready[:min(len(unready), 3)] {
		condition := string(i.State)
		for _, t := range i.Targets {
			if t.Health != plan.Serving {
				condition = t.Detail
			}
		}
		examples = append(examples, fmt.Sprintf("%q (%s) is %s", i.Key, i.ID, condition))
	}
	r.rollErr = fmt.Errorf("%w within %s: %d instances are not serving; %s",
		ErrUnhealthy, r.batch.Roll.HealthTimeout, len(unready), strings.Join(examples, ", "))
	r.planner.AbandonRoll()
	return true
}

// poller spaces observations: soon after something was set going, then more and more
// rarely, so that the wait is never a large part of the whole operation.
type poller struct {
	started, next time.Time
	pause         time.Duration
}

func (p *poller) due() <-chan time.Time {
	if p.next.IsZero() {
		longest := min(max(time.Since(p.started)/50, 1500*time.Millisecond), 10*time.Second)
		p.pause = min(max(2*p.pause, 200*time.Millisecond), longest)
		p.next = time.Now().Add(p.pause)
	}
	return time.After(time.Until(p.next))
}

func (p *poller) polled() { p.next = time.Time{} }
func (p *poller) hurry()  { p.next, p.pause = time.Time{}, 0 }
