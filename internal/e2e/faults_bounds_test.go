package e2e

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

var announced = regexp.MustCompile(`will terminate (\d+) instance`)

// checkShown checks that an apply terminated only what its plan showed.
func (o *ordeal) checkShown(plan tfcore.Plan, before []*sim.Instance) {
	if plan.Action == tfcore.Delete {
		return
	}
	ended := func(id string) bool { return o.Instance(id).EndedByAPI }
	members, planned := plan.Refreshed.Strings("instance_ids"), plan.Planned.Strings("instance_ids")
	terminated := 0
	for key, id := range members {
		if ended(id) && slices.ContainsFunc(before, func(i *sim.Instance) bool { return i.ID == id }) {
			terminated++
			equal(o.t, "the plan kept terminated member "+key, planned[key] == id, false)
		}
	}
	// A resumed Create may find that a late listing has given it more than it needs.
	if plan.Action == tfcore.Replace && o.blind {
		return
	}
	shown := 0
	if match := announced.FindStringSubmatch(plan.Warnings); match != nil {
		shown, _ = strconv.Atoi(match[1]) // digits
	}
	atMost(o.t, "members terminated, against the plan's warning", terminated, shown)
}

// available is true of an instance that serves, or that someone else stopped.
func (o *ordeal) available(i *sim.Instance, groups []string) bool {
	return i.State() == "stopped" || i.State() == "running" &&
		!slices.ContainsFunc(groups, func(group string) bool { return !slices.Contains(o.Targets(group)["healthy"], i.ID) })
}

// rollBounds watches one apply for too many instances, or too few that serve.
type rollBounds struct {
	*ordeal
	groups            []string // those that members are in both before and after
	floor, ceiling    int
	lowest, mostAlive int
}

func (o *ordeal) boundsOf(plan tfcore.Plan) *rollBounds {
	if plan.Action == tfcore.Delete || plan.Errors != "" {
		return nil
	}
	b := &rollBounds{ordeal: o, ceiling: len(o.want.keys) + o.want.surge}
	b.groups = slices.DeleteFunc(slices.Clone(o.want.targets), func(group string) bool { return !slices.Contains(o.was.targets, group) })
	for key, id := range plan.Refreshed.Strings("instance_ids") {
		if !slices.Contains(o.want.keys, key) {
			b.ceiling++ // a dropped key's instance may still drain while a new key's is launched
		} else if o.available(o.Instance(id), b.groups) {
			b.floor++
		}
	}
	b.floor = min(b.floor, len(o.want.keys)-o.want.unavailable)
	b.ceiling, b.lowest = max(b.ceiling, len(o.ours())), b.floor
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
