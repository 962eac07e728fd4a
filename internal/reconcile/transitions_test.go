package reconcile

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

func memberIn(state fleet.State) *fleet.Member {
	return fleet.NewMember(&fleet.Instance{State: state})
}

// afterOneStop returns transitions that have seen one stop, of 30 s.
func afterOneStop() *transitions {
	timed := newTransitions(&fleet.Batch{}, &fleet.Record{})
	timed.note([]*fleet.Member{memberIn(fleet.Stopping)})
	time.Sleep(30 * time.Second)
	timed.note(nil)
	return timed
}

func TestAStopIsPolledRarelyUntilItIsAsOldAsTheQuickest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timed := afterOneStop()
		stopping := []*fleet.Member{memberIn(fleet.Stopping)}
		timed.note(stopping)
		var polledAt []int
		for second := range 32 {
			if len(timed.takeDue(stopping)) > 0 {
				polledAt = append(polledAt, second)
			}
			time.Sleep(time.Second)
		}
		if want := []int{10, 20, 29, 30, 31}; !slices.Equal(polledAt, want) {
			t.Errorf("polled after %v seconds, want %v", polledAt, want)
		}
	})
}

func TestNoPollWaitsForAnotherMembersTransition(t *testing.T) {
	for _, state := range []fleet.State{fleet.Pending, fleet.Running, fleet.Stopped} {
		synctest.Test(t, func(t *testing.T) {
			timed := afterOneStop()
			awaited := []*fleet.Member{memberIn(fleet.Stopping), memberIn(state)}
			timed.note(awaited)
			if wait := timed.untilDue(awaited...); wait > 0 {
				t.Errorf("a member that is %s waits %s for its poll", state, wait)
			}
		})
	}
}
