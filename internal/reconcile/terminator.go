package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// freshLook is how old a listing may be that shows an unfinished batch's members as its own, when they are terminated.
const freshLook = 5 * time.Second

var errTaken = errors.New("another batch has taken the instance over")

// terminator stands before every termination.
type terminator struct {
	observer *observer
	permit   *diff.Permit
	// most bounds the terminations of what the operation did not launch. Nil is no bound.
	most *int

	terminated, notLaunched int
}

// clear checks the edits of a call, and returns what to ask before each of its attempts.
// The diff asks for nothing that fails the check, unless the diff is wrong.
func (t *terminator) clear(edits []fleet.Edit) (confirm func(context.Context) error, err error) {
	o, count := t.observer, t.notLaunched
	var contested []string
	for _, e := range edits {
		switch m := e.Member; {
		case e.Action != fleet.Terminate:
		case !t.permit.MayTerminate(m) || !o.batch.MayChange(m):
			return nil, fmt.Errorf("refusing to terminate %s, which the plan did not show or the batch does not own; this is a bug in the provider", m.ID)
		case o.record.WouldDeleteNamed(o.batch, &m.Instance):
			return nil, fmt.Errorf("refusing to terminate %s, which would delete a named volume or interface; this is a bug in the provider", m.ID)
		case m.Origin != fleet.Launched:
			if count++; m.Identity().Pending {
				contested = append(contested, m.ID)
			}
		}
	}
	cloud, owner, looked := o.cloud, o.owner, o.lastListing
	// A Create in another process can take over a pending instance while the call waits for its turn.
	return func(ctx context.Context) error {
		if len(contested) == 0 || time.Since(looked) < freshLook {
			return nil
		}
		listed, err := cloud.Find(ctx, contested)
		if looked = time.Now(); slices.ContainsFunc(listed, owner.LostTo) {
			return errTaken
		}
		return err
	}, CheckGuard(t.most, count)
}

func (t *terminator) note(e fleet.Edit) {
	if e.Action == fleet.Terminate {
		t.observer.instanceLog.noteTerminated(e.Resource)
		if t.terminated++; e.Member.Origin != fleet.Launched {
			t.notLaunched++
		}
	}
}

// CheckGuard holds a number of terminations to max_terminations, which may be nil.
func CheckGuard(most *int, terminations int) error {
	if most != nil && terminations > *most {
		return fmt.Errorf("%w: it is %d, and the update would terminate %d", ErrGuard, *most, terminations)
	}
	return nil
}
