package e2e

import (
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// rollBounds watches an update for too many instances, and for too few that live, run or serve.
type rollBounds struct {
	*simulation
	command *command
	members []string // as the plan found them
	floors  []*floor
	ceiling int
	most    int
}

// floor is a number of instances in some condition that the update must not go below.
type floor struct {
	what         string
	holds        func(*sim.Instance) bool
	least        int
	counted      map[string]bool
	worstDeficit int
}

func (s *simulation) boundsOf(c *command) *rollBounds {
	if c.plan.Action != tfcore.Update || c.plan.Errors != "" {
		return nil
	}
	want, members := c.want, c.plan.Refreshed.Strings("instance_ids")
	b := &rollBounds{simulation: s, command: c, members: sortedValues(members), ceiling: len(want.keys) + want.surge}
	unavailable := want.unavailable
	if want.resize || want.pinsAny() {
		unavailable = max(unavailable, 1)
	}
	var staying []*sim.Instance
	stopped, unseen := 0, 0
	for key, id := range members {
		i := s.Instance(id)
		if !slices.Contains(want.keys, key) {
			b.ceiling++ // a dropped key's instance may still drain while a new key's is launched
			continue
		}
		if staying = append(staying, i); s.mayBeStopped[id] && i.State() != "running" {
			stopped++
		}
	}
	for _, id := range want.adopt {
		if s.mayBeStopped[id] && !slices.Contains(b.members, id) {
			stopped++ // by its owner, like those above
		}
	}
	for _, i := range s.Instances() {
		if i.StateAt(time.Now().Add(-s.lag-time.Second)) != i.State() || time.Since(i.LaunchedAt()) < max(s.lag, s.flicker) {
			unseen++ // no listing can tell the provider of its state yet
		}
	}
	if s.justImported(c) {
		unseen += len(members) - len(staying) // their keys are only guesses
	}
	add := func(what string, excused int, holds func(*sim.Instance) bool) {
		have := len(slices.DeleteFunc(slices.Clone(staying), func(i *sim.Instance) bool { return !holds(i) }))
		b.floors = append(b.floors, &floor{what: what, holds: holds, least: min(have, len(want.keys)-unavailable-excused) - unseen, counted: map[string]bool{}})
	}
	add("live", 0, (*sim.Instance).Live)
	if withNone := slices.DeleteFunc(slices.Clone(want.keys), func(key string) bool { return want.volumeOf(key) != "" }); len(withNone) < len(want.keys) && s.importedID == "" {
		add("with their volume", len(withNone), func(i *sim.Instance) bool {
			return i.Live() && slices.ContainsFunc(want.keys, func(key string) bool {
				isOthers := slices.Contains(b.members, i.ID) && members[key] != i.ID
				return !isOthers && slices.ContainsFunc(i.Volumes, func(v *sim.Volume) bool { return v.ID == want.volumeOf(key) })
			})
		})
	}
	if want.state == "stopped" {
		return b
	}
	add("running", stopped, func(i *sim.Instance) bool { return i.State() == "running" })
	if len(want.targets) > 0 {
		add("serving", stopped, func(i *sim.Instance) bool { return s.serves(i, group) || s.serves(i, otherGroup) })
	}
	return b
}

// justImported is true until the first apply after an import.
func (s *simulation) justImported(c *command) bool {
	return c.plan.Refreshed.String("id") == s.importedID
}

func (b *rollBounds) observe() {
	if b == nil {
		return
	}
	all := slices.DeleteFunc(b.Instances(), func(i *sim.Instance) bool { return slices.Contains(b.foreign, i.ID) })
	b.most = max(b.most, len(slices.DeleteFunc(slices.Clone(all), func(i *sim.Instance) bool {
		return !i.Live() || b.borrowed(i.ID) || !slices.Contains(b.members, i.ID) && b.launchedBy[i.Token] != b.command
	})))
	for _, f := range b.floors {
		count := 0
		for _, i := range all {
			holds := f.holds(i)
			if holds {
				count++
			} else if f.counted[i.ID] && !b.tookAway(i.ID) {
				f.least-- // it fell out by itself
			}
			f.counted[i.ID] = holds
		}
		f.worstDeficit = max(f.worstDeficit, f.least-count)
	}
}

func (b *rollBounds) tookAway(id string) bool {
	return slices.ContainsFunc(b.command.calls.Of("DeregisterTargets", "StopInstances", "TerminateInstances", "DetachVolume"), func(e sim.Entry) bool { return e.Names(id) })
}

func (b *rollBounds) check() {
	if b == nil {
		return
	}
	b.observe()
	for _, f := range b.floors {
		atMost(b.t, "members short of the fewest "+f.what+" that the roll allows", f.worstDeficit, 0)
	}
	atMost(b.t, "most alive", b.most, b.ceiling)
}
