package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// writer makes the calls of diff.Repairs.
type writer struct {
	cloud      Cloud
	batch      *fleet.Batch
	record     *fleet.Record
	terminator *terminator
	switcher   *switcher

	stalls  map[string]stall // by step
	cohorts map[string]int   // when each member was first due for registration
}

func newWriter(cloud Cloud, b *fleet.Batch, record *fleet.Record, t *terminator) *writer {
	return &writer{cloud, b, record, t, &switcher{cloud: cloud}, map[string]stall{}, map[string]int{}}
}

// step is one kind of write.
type step struct {
	name string
	on   []*fleet.Member
	do   func(context.Context) (progressed bool, err error)
	// awaited is true if what it sets going has to be watched for, and slow if that takes a while.
	awaited, slow bool
}

func (w *writer) steps(r *diff.Repairs) []step {
	return []step{
		w.deregister(r.Deregister),
		w.terminator.step(r.Terminate),
		w.retag(r),
		w.regroup(r.Regroup),
		w.recheck(r.Recheck),
		w.switcher.enlarge(r.Enlarge),
		w.switcher.stop(r.Stop),
		w.switcher.retype(r.Retype),
		w.switcher.start(r.Start),
		w.register(r.Register),
	}
}

// stall is a step that named an instance which AWS does not know yet, or any more.
// It waits for the next observation instead of holding up the other steps.
type stall struct {
	since   time.Time // of its last progress
	waiting bool
	on      []*fleet.Member
}

// act performs the steps, and reports whether any got done.
func (w *writer) act(ctx context.Context, repairs *diff.Repairs, o *observer) (acted bool, err error) {
	for _, s := range w.steps(repairs) {
		stalled, wasStalled := w.stalls[s.name]
		if len(s.on) == 0 {
			delete(w.stalls, s.name)
			continue
		}
		if stalled.waiting {
			continue
		}
		progressed, err := s.do(ctx)
		acted = acted || progressed
		switch {
		case progressed && s.awaited:
			o.behind = true
			o.pace.restart(s.slow)
		case progressed && slices.ContainsFunc(s.on, func(m *fleet.Member) bool { return m.Unconfirmed != nil }):
			o.pace.now()
		}
		if progressed || !wasStalled {
			stalled.since = time.Now()
		}
		switch {
		case err == nil:
			delete(w.stalls, s.name)
		case errors.Is(err, fleet.ErrNotVisible) && time.Since(stalled.since) < fleet.ListingLag,
			errors.Is(err, fleet.ErrTargetsFull) && w.draining():
			w.stalls[s.name] = stall{since: stalled.since, waiting: true, on: s.on}
		default:
			return acted, err
		}
	}
	return acted, nil
}

func (w *writer) stalledOn() (members []*fleet.Member) {
	for _, stalled := range w.stalls {
		members = append(members, stalled.on...)
	}
	return members
}

func (w *writer) resume() {
	for name, stalled := range w.stalls {
		w.stalls[name] = stall{since: stalled.since}
	}
}

func (w *writer) regroup(members []*fleet.Member) step {
	groups := w.batch.SecurityGroups
	return step{name: "regroup", on: members, do: func(ctx context.Context) (bool, error) {
		return each(ctx, members,
			func(m *fleet.Member) error { return w.cloud.SetSecurityGroups(ctx, &m.Instance, groups) },
			func(m *fleet.Member) { m.Groups = groups })
	}}
}

func (w *writer) recheck(members []*fleet.Member) step {
	on := w.batch.SourceDestCheck
	return step{name: "recheck", on: members, do: func(ctx context.Context) (bool, error) {
		return each(ctx, members,
			func(m *fleet.Member) error { return w.cloud.SetSourceDestCheck(ctx, &m.Instance, *on) },
			func(m *fleet.Member) { m.SourceDestCheckOff = !*on })
	}}
}
