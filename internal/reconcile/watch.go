package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// A roll takes nobody down on evidence that is older than 30 seconds. A look renews that evidence for
// the whole batch: who runs, who passes status checks, who is healthy, and what each guest says.
// It is taken when a takedown needs it, so a long drain or boot costs few.
const (
	// evidenceLasts leaves a call some of the 30 seconds to reach AWS.
	evidenceLasts = 25 * time.Second
	// lookBeforeTakedown is the age at which evidence is renewed while a takedown waits or is being tried.
	lookBeforeTakedown = 18 * time.Second
	// lookAnyway is the same at other times. A roll that has gone wrong then stops without waiting for its next step.
	lookAnyway = 5 * time.Minute
	// After this many looks in a row that were stale as they ended, nothing fresher can be had.
	maxSlowLooks = 3
	// statusesPerCall is how many members' status checks one call can ask for by ID.
	statusesPerCall = 100
)

var errHeld = errors.New("the roll has no fresh evidence that it may go on")

// watch lets a roll's takedowns through only while a recent look shows nothing against the change.
type watch struct {
	observer *observer
	// nextLook is zero outside a roll.
	nextLook  time.Time
	slowLooks int
	// held is the members whose takedown the last call of screen kept back.
	held []*fleet.Member
	// openUntil is in Unix nanoseconds. Calls under way read it before each attempt.
	openUntil atomic.Int64
}

func takesDown(e fleet.Edit) bool { return e.TakesDown }

// review opens or closes the way for takedowns, and reports whether a look has to come before the changes.
func (w *watch) review(c *diff.Changes, goesWell bool) (lookNow bool) {
	looked := w.observer.lastLook
	w.nextLook = time.Time{}
	w.openUntil.Store(0)
	if !w.observer.record.Rolling {
		return false
	}
	if goesWell {
		w.openUntil.Store(looked.Add(evidenceLasts).UnixNano())
	}
	w.nextLook = looked.Add(lookAnyway)
	if slices.ContainsFunc(c.Edits, takesDown) {
		w.nextLook = looked.Add(lookBeforeTakedown)
	}
	return !time.Now().Before(w.nextLook)
}

// confirm fails unless a takedown may be sent at this moment.
func (w *watch) confirm() error {
	if time.Now().UnixNano() > w.openUntil.Load() {
		return errHeld
	}
	return nil
}

// screen returns the edits that may be sent now.
func (w *watch) screen(edits []fleet.Edit) []fleet.Edit {
	w.held = nil
	if w.confirm() == nil {
		return edits
	}
	w.held = fleet.Map(where(edits, takesDown), func(e fleet.Edit) *fleet.Member { return e.Member })
	return slices.DeleteFunc(slices.Clone(edits), takesDown)
}

func (w *watch) look(ctx context.Context) error {
	o := w.observer
	observe := o.observeDown
	if o.batch.ReadyTag != "" {
		observe = o.observe // no filter finds a tag that has been removed
	}
	if err := observe(ctx); err != nil {
		return err
	}
	w.slowLooks++
	switch {
	case time.Since(o.lastLook) < lookBeforeTakedown:
		w.slowLooks = 0
	case w.slowLooks >= maxSlowLooks:
		o.lastLook = time.Now()
	}
	return nil
}

// observeDown is a look that lists only the members which do not run, so it costs no more in a larger batch.
func (o *observer) observeDown(ctx context.Context) error {
	began := time.Now()
	listed, err := o.cloud.ListDown(ctx, fleet.TagBatch, o.owner.Name)
	if err != nil {
		return err
	}
	o.merge(listed, nil)
	o.stale = true
	return o.endLook(ctx, began)
}

// endLook reads the rest of the evidence, after a listing that began at that time.
func (o *observer) endLook(ctx context.Context, began time.Time) error {
	if err := o.doubtChecks(ctx); err != nil {
		return err
	}
	if err := o.read(ctx, o.record.Members); err != nil {
		return err
	}
	o.lastLook = began
	return nil
}

// doubtChecks has the status checks of a roll's members read anew: all if one call does it, and otherwise the impaired.
func (o *observer) doubtChecks(ctx context.Context) (err error) {
	passing := where(o.record.Members, func(m *fleet.Member) bool { return m.PassesChecks && o.record.Rolling })
	var impaired map[string]bool
	if len(passing) > statusesPerCall {
		impaired, err = o.cloud.Impaired(ctx)
		passing = where(passing, func(m *fleet.Member) bool { return impaired[m.ID] })
	}
	for _, m := range passing {
		m.PassesChecks = false
		m.AtRest = false
	}
	return err
}
