package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/launch"
)

// preflight makes sure, as far as EC2 can tell, that the launches will work before anything is terminated
// ahead of them. It tries each kind of launch once.
func (l *loop) preflight(ctx context.Context, c *diff.Changes) error {
	goesFirst := func(o *diff.Outcome) bool {
		surges := o.Fate == diff.Replaced && l.batch.Roll.Unavailable == 0 && !o.Slot.Pinned() && o.Successor == nil
		return o.Terminates() && !surges
	}
	if !c.Any(goesFirst) {
		return nil
	}
	slots := slices.Concat(c.With(diff.Launched), c.With(diff.Replaced)).Where((*diff.Outcome).Launches).Slots()
	tried := map[string]bool{}
	for _, slot := range slots {
		spec := *slot.Spec
		spec.UserData, spec.PrivateIP, spec.Interface = nil, "", "" // those are checked apart
		if kind := fmt.Sprint(spec.Hash(), spec.SecurityGroups, slot.Types, slot.Subnets); !tried[kind] {
			tried[kind] = true
			if err := l.tryLaunch(ctx, slot); err != nil {
				return fmt.Errorf("%w: %w", ErrNoLaunch, err)
			}
		}
	}
	return nil
}

// tryLaunch wants every subnet to be valid, and some type to be offered in one of them.
func (l *loop) tryLaunch(ctx context.Context, slot *fleet.Slot) (err error) {
	cloud := l.runner.Cloud
	if err := cloud.Prepare(ctx, slot.Spec); err != nil {
		return err
	}
	if err := cloud.CheckImage(ctx, slot.Spec); err != nil {
		return err
	}
	for _, instanceType := range slot.Types {
		offered := false
		for _, pool := range launch.PoolsOf(slot, instanceType) {
			err = cloud.DryRun(ctx, l.launcher.request(pool, []*fleet.Slot{slot}))
			if errors.Is(err, fleet.ErrInUse) {
				err = nil // by the member that is to go
			}
			if err != nil && !errors.Is(err, fleet.ErrNoCapacity) && !errors.Is(err, fleet.ErrUnsupported) {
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
