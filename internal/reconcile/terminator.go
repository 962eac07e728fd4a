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

// maxListingAge is how old the last listing may be when a member with the pending tag is terminated.
const maxListingAge = 5 * time.Second

var errTaken = errors.New("another batch has taken the instance over")

// terminator is the last check before every termination.
type terminator struct {
	observer *observer
	permit   *diff.Permit
	// maxTerminations bounds notLaunched. Nil is no bound.
	maxTerminations *int

	terminated int
	// notLaunched counts the terminated instances that this operation did not launch.
	notLaunched int
}

// clear checks the terminations among the edits of a call, and returns a check to repeat before each of its attempts.
// It fails only if the diff has a bug.
func (t *terminator) clear(edits []fleet.Edit) (confirm func(context.Context) error, err error) {
	o := t.observer
	count := t.notLaunched
	var pending []string
	for _, e := range edits {
		if e.Action != fleet.Terminate {
			continue
		}
		m := e.Member
		if !t.permit.MayTerminate(m) || !o.batch.MayChange(m) {
			return nil, fmt.Errorf("refusing to terminate %s, which the plan did not show or the batch does not own; this is a bug in the provider", m.ID)
		}
		if o.record.WouldDeleteNamed(o.batch, &m.Instance) {
			return nil, fmt.Errorf("refusing to terminate %s, which would delete a named volume or interface; this is a bug in the provider", m.ID)
		}
		if m.Origin == fleet.Launched {
			continue
		}
		count++
		if m.Identity().Pending {
			pending = append(pending, m.ID)
		}
	}
	return t.stillOurs(pending), CheckGuard(t.maxTerminations, count, 0)
}

// stillOurs returns a check that no other batch has the pending instances. A Create in another process
// can take them over while the call waits for a bucket. The check runs outside the loop's goroutine, so it works on copies.
func (t *terminator) stillOurs(pending []string) func(context.Context) error {
	cloud := t.observer.cloud
	owner := t.observer.owner
	lastListing := t.observer.lastListing
	return func(ctx context.Context) error {
		if len(pending) == 0 || time.Since(lastListing) < maxListingAge {
			return nil
		}
		listed, err := cloud.Find(ctx, pending)
		lastListing = time.Now()
		if slices.ContainsFunc(listed, owner.LostTo) {
			return errTaken
		}
		return err
	}
}

// note counts an edit that has been made, if it is a termination.
func (t *terminator) note(e fleet.Edit) {
	if e.Action != fleet.Terminate {
		return
	}
	t.observer.instanceLog.noteTerminated(e.Resource)
	t.terminated++
	if e.Member.Origin != fleet.Launched {
		t.notLaunched++
	}
}

// CheckGuard holds the members that are terminated, or lose their instance store, to max_terminations, which may be nil.
func CheckGuard(limit *int, terminated, erased int) error {
	switch {
	case limit == nil || terminated+erased <= *limit:
		return nil
	case erased == 0:
		return fmt.Errorf("%w: it is %d, and the update would terminate %d", ErrGuard, *limit, terminated)
	}
	return fmt.Errorf("%w: it is %d, and the update would terminate %d, and stop %d whose local disks a stop erases, or whose type could not be read",
		ErrGuard, *limit, terminated, erased)
}
