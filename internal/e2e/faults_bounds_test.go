package e2e

import (
	"slices"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// available is true of an instance that serves, or that someone else stopped.
func (s *simulation) available(i *sim.Instance, groups []string) bool {
	return i.State() == "stopped" && (i.Tags["throttlesafe:resizing"] == "" || slices.Contains(s.stoppedByHand, i.ID)) || i.State() == "running" &&
		!slices.ContainsFunc(groups, func(group string) bool { return !s.serves(i, group) })
}

// rollBounds watches one apply for too many instances, or too few that serve.
type rollBounds struct {
	*simulation
	groups            []string // those that members are in both before and after
	floor, ceiling    int
	lowest, mostAlive int
}

func (s *simulation) boundsOf(plan tfcore.Plan) *rollBounds {
	if plan.Action == tfcore.Delete || plan.Errors != "" || s.eventful || s.parked {
		return nil
	}
	b := &rollBounds{simulation: s, ceiling: len(s.want.keys) + s.want.surge}
	b.groups = slices.DeleteFunc(slices.Clone(s.want.targets), func(group string) bool { return !slices.Contains(s.was.targets, group) })
	for key, id := range plan.Refreshed.Strings("instance_ids") {
		if !slices.Contains(s.want.keys, key) {
			b.ceiling++ // a dropped key's instance may still drain while a new key's is launched
		} else if s.available(s.Instance(id), b.groups) {
			b.floor++
		}
	}
	unavailable := s.want.unavailable
	if s.want.resize {
		unavailable = max(unavailable, 1)
	}
	if s.want.state == "running" {
		b.floor -= len(s.stoppedByHand) // each boots, and is registered anew
	}
	b.floor = min(b.floor, len(s.want.keys)-unavailable)
	b.ceiling, b.lowest = max(b.ceiling, len(s.ours())), b.floor
	return b
}

func (b *rollBounds) observe() {
	if b == nil {
		return
	}
	ours := b.ours()
	b.mostAlive = max(b.mostAlive, len(ours))
	b.lowest = min(b.lowest, len(slices.DeleteFunc(ours, func(i *sim.Instance) bool { return !b.available(i, b.groups) })))
}

func (b *rollBounds) check() {
	if b == nil {
		return
	}
	b.observe()
	atLeast(b.t, "fewest available", b.lowest, b.floor)
	if !b.blind {
		atMost(b.t, "most alive", b.mostAlive, b.ceiling)
	}
}
