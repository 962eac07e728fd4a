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

// mostStarts ends the tries for a member that EC2 agrees to start, and then stops again.
const mostStarts = 3

// switcher stops, resizes and starts members. One that EC2 refuses holds up no other.
type switcher struct {
	cloud Cloud

	unstopped, untyped, unstarted refusals
}

// liesWithInstance is true of an error that other instances of the same call need not share.
func liesWithInstance(err error) bool {
	return slices.ContainsFunc([]error{fleet.ErrRefused, fleet.ErrStopProtected, fleet.ErrNoCapacity, fleet.ErrQuota, fleet.ErrUnsupported},
		func(kind error) bool { return errors.Is(err, kind) })
}

func (s *switcher) stop(members []*fleet.Member) step {
	return s.inBulk("stop", members, s.cloud.Stop, (*fleet.Member).NoteStopped, func(m *fleet.Member, cause error) {
		m.Power.Stuck = true
		s.unstopped.add(m, cause)
	})
}

func (s *switcher) start(members []*fleet.Member) step {
	refuse := func(m *fleet.Member, cause error) {
		m.Power.Unstartable = true
		s.unstarted.add(m, cause)
	}
	members = slices.DeleteFunc(slices.Clone(members), func(m *fleet.Member) bool {
		if m.Power.Starts >= mostStarts {
			refuse(m, fmt.Errorf("it stopped again after each of %d starts: %s", mostStarts, m.StateReason))
		}
		return m.Power.Unstartable
	})
	return s.inBulk("start", members, s.cloud.Start, (*fleet.Member).NoteStarted, refuse)
}

func (s *switcher) inBulk(name string, members []*fleet.Member, call bulkCall, done func(*fleet.Member, time.Time), refuse func(*fleet.Member, error)) step {
	return step{name: name, on: members, awaited: true, slow: true, do: func(ctx context.Context) (progressed bool, err error) {
		refused, err := bulk{call: call, refused: liesWithInstance, done: func(sent []*fleet.Member) {
			for _, m := range sent {
				progressed = true
				done(m, time.Now())
			}
		}}.send(ctx, members)
		for _, m := range refused.members {
			progressed = true
			refuse(m, refused.causes[m])
		}
		return progressed, err
	}}
}

// retype gives stopped members their slot's type. One that is refused is started again as it is.
func (s *switcher) retype(due []diff.Kept) step {
	type retyping struct {
		diff.Kept
		refusal error
	}
	members, calls := make([]*fleet.Member, len(due)), make([]*retyping, len(due))
	for n, k := range due {
		members[n], calls[n] = k.Member, &retyping{Kept: k}
	}
	return step{name: "retype", on: members, do: func(ctx context.Context) (bool, error) {
		return each(ctx, calls, func(r *retyping) error {
			err := s.cloud.SetType(ctx, r.Member.ID, r.Slot.Types[0])
			if liesWithInstance(err) || errors.Is(err, fleet.ErrDenied) {
				r.refusal, err = err, nil
			}
			return err
		}, func(r *retyping) {
			if r.Member.Power.Stuck = r.refusal != nil; r.refusal != nil {
				s.untyped.add(r.Member, r.refusal)
			} else {
				r.Member.NoteType(r.Slot.Types[0])
			}
		})
	}}
}

func (s *switcher) enlarge(due []diff.Enlargement) step {
	members := make([]*fleet.Member, len(due))
	for n, e := range due {
		members[n] = e.Member
	}
	return step{name: "enlarge", on: members, do: func(ctx context.Context) (bool, error) {
		return each(ctx, due,
			func(e diff.Enlargement) error { return s.cloud.GrowVolume(ctx, e.Volume.ID, e.SizeGiB) },
			func(e diff.Enlargement) { e.Volume.SizeGiB = e.SizeGiB })
	}}
}

func (s *switcher) refusal() error {
	if err := errors.Join(s.unstopped.err("stop"), s.untyped.err("change the type of"), s.unstarted.err("start")); err != nil {
		return fmt.Errorf("%w. %w", ErrPower, err)
	}
	return nil
}
