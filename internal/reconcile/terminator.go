package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// terminator holds the operation's permit, and is the only caller of Cloud.Terminate.
type terminator struct {
	cloud  Cloud
	ledger *Ledger
	batch  *fleet.Batch
	permit diff.Permit
	// most bounds the terminations of what the operation did not launch. Nil is no bound.
	most *int

	protected               refusals
	terminated, notLaunched int
}

func newTerminator(r Runner, b *fleet.Batch, permit diff.Permit) *terminator {
	t := &terminator{cloud: r.Cloud, ledger: r.Ledger, batch: b, permit: permit}
	t.permit.Except = func(m *fleet.Member) bool { return t.protected.has(m) || permit.Except != nil && permit.Except(m) }
	return t
}

// check stands before every termination. The diff asks for nothing that fails it, unless the diff is wrong.
func (t *terminator) check(members []*fleet.Member) error {
	count := t.notLaunched
	for _, m := range members {
		if !t.permit.MayTerminate(m) || !t.batch.MayChange(m) {
			return fmt.Errorf("refusing to terminate %s, which the plan did not show or the batch does not own; this is a bug in the provider", m.ID)
		}
		if m.Origin != fleet.Launched {
			count++
		}
	}
	return CheckGuard(t.most, count)
}

// CheckGuard holds a number of terminations to max_terminations, which may be nil.
func CheckGuard(most *int, terminations int) error {
	if most != nil && terminations > *most {
		return fmt.Errorf("%w: it is %d, and the update would terminate %d", ErrGuard, *most, terminations)
	}
	return nil
}

// step terminates in bulk. A protected instance is kept, unless force_destroy says otherwise.
func (t *terminator) step(members []*fleet.Member) step {
	return step{name: "terminate", on: members, awaited: true, do: func(ctx context.Context) (bool, error) {
		if err := t.check(members); err != nil {
			return false, err
		}
		refused, err := t.terminate(ctx, members)
		// EC2 names one protection at a time, and there are two.
		for lifted := 0; err == nil && t.batch.ForceDestroy && lifted < 2; lifted++ {
			lift := func(m *fleet.Member) error { return t.cloud.Unprotect(ctx, m.ID, refused.causes[m]) }
			if _, err = each(ctx, refused.members, lift, func(*fleet.Member) {}); err == nil {
				refused, err = t.terminate(ctx, refused.members)
			}
		}
		if err != nil {
			return slices.ContainsFunc(members, func(m *fleet.Member) bool { return !m.Live() }), err
		}
		t.protected.merge(refused)
		return true, nil
	}}
}

func (t *terminator) terminate(ctx context.Context, members []*fleet.Member) (refusals, error) {
	return bulk{
		call: t.cloud.Terminate,
		refused: func(err error) bool {
			return errors.Is(err, fleet.ErrProtected) || errors.Is(err, fleet.ErrStopProtected) || errors.Is(err, fleet.ErrRefused)
		},
		done: func(sent []*fleet.Member) {
			t.ledger.noteTerminated(fleet.IDs(sent))
			for _, m := range sent {
				m.NoteTerminated()
				if t.terminated++; m.Origin != fleet.Launched {
					t.notLaunched++
				}
			}
		},
	}.send(ctx, members)
}

func (t *terminator) refusal() error { return t.protected.err("terminate") }
