package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

// preflight runs once, before any member is terminated, is stopped or loses a volume. It checks,
// as far as EC2 can tell in advance, that the launches, starts and attachments that follow will work.
func (l *loop) preflight(ctx context.Context, c *diff.Changes) error {
	if err := l.preflightNames(ctx, c); err != nil {
		return err
	}
	if err := l.runner.CheckTypes(ctx, c.InLine()); err != nil {
		return err
	}
	return l.preflightLaunches(ctx, c)
}

// makeWayFor is the preflight of a Delete that a Create follows.
// It also keeps the volumes and interfaces that the new batch names from being deleted with the old members.
func (l *loop) makeWayFor(ctx context.Context, next *fleet.NextBatch) error {
	for _, id := range next.Named {
		l.record.Named[id] = true
	}
	outcomes := l.diff().Outcomes
	if !outcomes.Any(removesLiveMember) {
		return nil
	}
	images := map[string]bool{}
	for _, slot := range next.Needs {
		outcomes = append(outcomes, &diff.Outcome{Key: slot.Key, Slot: slot, Fate: diff.Launched})
		images[slot.Spec.AMI] = true
	}
	for _, ami := range slices.Sorted(maps.Keys(images)) {
		if _, err := l.runner.Cloud.MappedDevices(ctx, &fleet.Spec{AMI: ami}); err != nil {
			return fmt.Errorf("%w: %w", ErrNextBatch, err)
		}
	}
	held, err := l.runner.CheckNames(ctx, outcomes)
	// A member that is left running for the next batch keeps what it has.
	members := l.record.ByID()
	held = slices.DeleteFunc(held, func(h Held) bool { return members[h.Holder] != nil })
	if err == nil {
		err = listRefusals(ErrNamed, fleet.Map(held, func(h Held) error { return h }))
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNextBatch, err)
	}
	return nil
}

func removesLiveMember(o *diff.Outcome) bool { return o.Fate == diff.Removed && o.Member.Live() }

// preflightNames checks the named addresses, interfaces and volumes. A key may wait for one that is in use
// outside the batch, but only if no member would be terminated or lose a volume meanwhile.
func (l *loop) preflightNames(ctx context.Context, c *diff.Changes) error {
	var held []Held
	err := UntilSeen(ctx, func() (err error) {
		held, err = l.runner.CheckNames(ctx, c.Outcomes)
		return err
	})
	if err != nil {
		return err
	}
	removes := c.Any(removesLiveMember)
	var refusals []error
	for _, h := range held {
		if removes || h.Fate == diff.Replaced || c.LosesVolume(h.Outcome) {
			refusals = append(refusals, h)
			continue
		}
		l.held = append(l.held, h)
		l.runner.Log.WarnContext(ctx, "waiting for a holder to let go", "batch", l.batch.Name, "member", h.Key, "name", h.Name, "holder", h.Holder)
	}
	return listRefusals(fmt.Errorf("%w, so nothing was taken from any", ErrNamed), refusals)
}

// CheckTypes says why members cannot be given their new instance types. It writes nothing.
func (r Runner) CheckTypes(ctx context.Context, outcomes diff.Outcomes) error {
	retyped := outcomes.Where((*diff.Outcome).GetsType)
	var names []string
	for _, o := range retyped {
		names = append(names, o.Member.Type, o.Slot.Types[0])
	}
	types, err := r.Cloud.InstanceTypes(ctx, fleet.Distinct(names))
	if errors.Is(err, fleet.ErrUnsupported) {
		return fmt.Errorf("%w: %w", ErrNoRestart, err)
	}
	var refusals []error
	for _, o := range retyped {
		old := o.Member.Type
		wanted := o.Slot.Types[0]
		if !types[wanted].RunsImagesOf(types[old]) {
			refusals = append(refusals, fmt.Errorf("%s is a %s, and its image does not run on %s", o.Member.Label(), old, wanted))
		}
	}
	return cmp.Or(err, listRefusals(ErrNoRestart, refusals))
}

// preflightLaunches makes a dry run of each kind of launch, if a termination would come before a launch.
// The keys whose launch EC2 refuses keep their members. The apply goes on with the others, or fails if there are none.
func (l *loop) preflightLaunches(ctx context.Context, c *diff.Changes) error {
	precedesLaunch := func(o *diff.Outcome) bool {
		surges := o.SuccessorComesFirst() && o.Successor == nil && l.batch.Roll.Unavailable == 0
		return o.Terminates() && !surges
	}
	launching := slices.Concat(c.With(diff.Launched), c.With(diff.Replaced)).Where((*diff.Outcome).Launches)
	if len(launching) == 0 || !c.Any(precedesLaunch) {
		return nil
	}
	placer := l.launcher.placer
	verdicts := map[string]error{}
	for _, slot := range launching.Slots() {
		kind := slot.LaunchKind().Shared // preflightNames has checked what only this slot names
		if _, tried := verdicts[kind]; !tried {
			verdicts[kind] = l.tryLaunch(ctx, slot)
		}
		err := verdicts[kind]
		if endsOperation(ctx, err) {
			return err
		}
		if err != nil {
			placer.Refuse(slot, err)
		}
	}

	refused := launching.Where(func(o *diff.Outcome) bool { return placer.Refused(o.Slot) })
	if len(refused) == len(launching) {
		_, refusal := placer.Obstacles(refused.Slots())
		return fmt.Errorf("%w: %w", ErrNoLaunch, refusal)
	}
	// A removed key may have been renamed to a new one that cannot be launched, so all removed keys keep their members.
	if refused.Count(diff.Launched) > 0 {
		l.permit = l.permit.Keeping(c.Where(removesLiveMember).Members())
	}
	return nil
}

// tryLaunch succeeds if every subnet of the slot is valid, and one of its types is offered in one of them.
func (l *loop) tryLaunch(ctx context.Context, slot *fleet.Slot) (err error) {
	cloud := l.runner.Cloud
	if err := cloud.Prepare(ctx, slot.Spec); err != nil {
		return err
	}
	if _, err := cloud.MappedDevices(ctx, slot.Spec); err != nil {
		return err
	}
	for _, instanceType := range slot.Types {
		offered := false
		for _, pool := range l.launcher.placer.PoolsOf(slot, instanceType) {
			err = cloud.DryRun(ctx, l.launcher.request(pool, []*fleet.Slot{slot}))
			// What the slot names is still held by the member that is to go, or is too new to be seen. preflightNames has checked it.
			if errors.Is(err, fleet.ErrInUse) || errors.Is(err, fleet.ErrNotVisible) {
				err = nil
			}
			ofThisPool := errors.Is(err, fleet.ErrNoCapacity) || errors.Is(err, fleet.ErrUnsupported) || errors.Is(err, fleet.ErrOtherZone)
			if err != nil && !ofThisPool {
				return err
			}
			offered = offered || err == nil
		}
		if offered {
			return nil
		}
	}
	return err
}
