package faults

import (
	"slices"
	"time"

	. "github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// rollBounds watches an update for too many instances, and for too few that live, run or serve.
type rollBounds struct {
	*simulation
	command *command
	members []string // as the plan found them
	floors  []*floor
	ceiling int // the most instances that may be alive at once
	most    int // the most that were
}

// floor is a number of instances in some condition that the update must not go below.
type floor struct {
	what         string
	holds        func(*sim.Instance) bool
	least        int
	counted      map[string]bool // by ID, whether it held when last observed
	worstDeficit int
}

// boundsOf works out the ceiling and the floors of an update. It is nil for any other command.
//
// With 5 keys, max_surge = 1 and max_unavailable = 2, at most 6 may live and at least 3 must run.
// If one member was stopped by hand, at least 2 must. A floor is never more than held at the start.
func (s *simulation) boundsOf(c *command) *rollBounds {
	if c.plan.Action != tfcore.Update || c.plan.Errors != "" {
		return nil
	}
	want := c.want
	members := c.holders()
	b := &rollBounds{simulation: s, command: c, members: SortedValues(members), ceiling: len(want.keys) + want.surge}
	unavailable := s.mostUnavailable(c)
	var staying []*sim.Instance
	stopped := 0 // through no doing of this update's
	for key, id := range members {
		i := s.Instance(id)
		if !slices.Contains(want.keys, key) {
			b.ceiling++ // a dropped key's instance may still drain while a new key's is launched
			continue
		}
		staying = append(staying, i)
		if s.mayBeStopped[id] && i.State() != "running" {
			stopped++
		}
	}
	for _, id := range want.adopt {
		if s.mayBeStopped[id] && !slices.Contains(b.members, id) {
			stopped++
		}
	}
	uncountable := s.uncountable(c)
	guessed := slices.ContainsFunc(b.members, func(id string) bool { return s.keyIsGuessed[id] })
	add := func(what string, excused int, holds func(*sim.Instance) bool) {
		have := len(slices.DeleteFunc(slices.Clone(staying), func(i *sim.Instance) bool { return !holds(i) }))
		least := min(have, len(want.keys)-unavailable-excused) - uncountable
		b.floors = append(b.floors, &floor{what: what, holds: holds, least: least, counted: map[string]bool{}})
	}
	add("live", 0, (*sim.Instance).Live)
	withoutVolume := slices.DeleteFunc(slices.Clone(want.keys), func(key string) bool { return want.volumeOf(key) != "" })
	countsVolumes := len(withoutVolume) < len(want.keys) && !guessed
	if countsVolumes {
		add("with their volume", len(withoutVolume), func(i *sim.Instance) bool {
			return i.Live() && slices.ContainsFunc(want.keys, func(key string) bool {
				holdsAnotherKey := slices.Contains(b.members, i.ID) && members[key] != i.ID
				return !holdsAnotherKey && slices.ContainsFunc(i.Volumes, func(v *sim.Volume) bool { return v.ID == want.volumeOf(key) })
			})
		})
	}
	if want.state == "stopped" {
		return b
	}
	add("running", stopped, func(i *sim.Instance) bool { return i.State() == "running" })
	if countsVolumes {
		add("running with a volume, the old or the new", len(withoutVolume)+stopped, func(i *sim.Instance) bool {
			key := c.keyOf(i.ID)
			hasOrGets := want.volumeOf(key) != "" || want.keyNaming(namedVolumeOf(i)) != ""
			needsOne := key == "" || (slices.Contains(want.keys, key) && hasOrGets)
			return needsOne && i.State() == "running" && namedVolumeOf(i) != ""
		})
	}
	if len(want.targets) > 0 {
		add("serving", stopped, func(i *sim.Instance) bool { return s.serves(i, Group) || s.serves(i, OtherGroup) })
	}
	if want.readyTag {
		add("saying that they are ready", stopped, func(i *sim.Instance) bool { return SaysReady(i) || s.isSilentAdoptee(c, i) })
	}
	if want.rollsWaitForChecks() {
		add("passing their status checks", stopped, s.PassesChecks)
	}
	return b
}

// exchangesVolumes is true if a member that keeps its key has a volume that another key names.
func (s *simulation) exchangesVolumes(c *command) bool {
	for key, id := range c.holders() {
		wantedBy := c.want.keyNaming(namedVolumeOf(s.Instance(id)))
		if slices.Contains(c.want.keys, key) && wantedBy != "" && wantedBy != key {
			return true
		}
	}
	return false
}

// mostUnavailable is max_unavailable, but at least 1 where a member has to go down before it can be updated.
func (s *simulation) mostUnavailable(c *command) int {
	needsStop := c.want.state != "stopped" && slices.ContainsFunc(c.before, func(i *sim.Instance) bool {
		return !slices.Contains(s.foreign, i.ID) && s.mayStop(c, i)
	})
	if needsStop || c.want.pinsAny() {
		return max(c.want.unavailable, 1)
	}
	return c.want.unavailable
}

func (c config) rollsWaitForChecks() bool {
	return c.statusChecks == on || (c.statusChecks == unset && !c.readyTag && !c.groupsCheckHealth())
}

func (c config) groupsCheckHealth() bool { return len(c.targets) > 0 && !c.uncheckedGroups }

// observe counts the instances against the bounds. It runs before each call of the update.
func (b *rollBounds) observe() {
	if b == nil {
		return
	}
	all := slices.DeleteFunc(b.Instances(), func(i *sim.Instance) bool { return slices.Contains(b.foreign, i.ID) })
	b.most = max(b.most, len(slices.DeleteFunc(slices.Clone(all), func(i *sim.Instance) bool {
		ofThisUpdate := slices.Contains(b.members, i.ID) || b.launchedBy[i.Token] == b.command
		return !i.Live() || b.borrowed(i.ID) || !ofThisUpdate
	})))
	for _, f := range b.floors {
		count := 0
		for _, i := range all {
			holds := f.holds(i)
			if holds {
				count++
			} else if f.counted[i.ID] && b.wentByItself(i.ID) {
				f.least--
			}
			f.counted[i.ID] = holds
		}
		f.worstDeficit = max(f.worstDeficit, f.least-count)
	}
}

func (b *rollBounds) check() {
	if b == nil {
		return
	}
	b.observe()
	for _, f := range b.floors {
		AtMost(b.T, "members short of the fewest "+f.what+" that the roll allows", f.worstDeficit, 0)
	}
	AtMost(b.T, "most alive", b.most, b.ceiling)
}

// takedowns returns when the update first asked for each running member that it took down for a roll or a resize, in order.
func (s *simulation) takedowns(c *command) []time.Time {
	if c.plan.Action != tfcore.Update || c.want.state == "stopped" {
		return nil
	}
	var times []time.Time
	for key, id := range c.holders() {
		before := c.atStart(id)
		wasRunning := before != nil && !before.Stopped
		inRoll := slices.Contains(c.want.keys, key) && !s.keyIsGuessed[id] && wasRunning
		calls := c.calls.Of("TerminateInstances", "StopInstances")
		first := slices.IndexFunc(calls, func(e sim.Entry) bool { return e.Names(id) })
		if inRoll && (includes(c.terminated, id) || includes(c.stopped, id)) {
			times = append(times, calls[first].At)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

const rollPause = time.Minute

// checkPause checks the time between waves. If a wave holds 2 members, the third to go down
// must do so at least rollPause after the first, the fourth after the second, and so on.
func (s *simulation) checkPause(c *command) {
	if !c.want.pause {
		return
	}
	// A successor that runs already needs no turn.
	successors := slices.DeleteFunc(slices.Clone(c.before), func(i *sim.Instance) bool { return c.keyOf(i.ID) != "" || slices.Contains(s.foreign, i.ID) })
	wave := c.want.surge + s.mostUnavailable(c) + len(successors)
	if c.exchanges {
		wave++
	}
	times := s.takedowns(c)
	for n := wave; n < len(times); n++ {
		AtLeast(s.T, "time from one wave to the next", times[n].Sub(times[n-wave]), rollPause)
	}
}

// checkRollLooksAfterItsPause is for a roll that allows one member to be unavailable.
// If one has gone down by itself during the pause, the roll must not take down another.
func (s *simulation) checkRollLooksAfterItsPause(c *command) {
	if c.fellAt.IsZero() {
		return
	}
	for _, call := range c.calls.Of("DeregisterTargets", "TerminateInstances") {
		if call.At.After(c.fellAt) && call.Names(SortedValues(c.holders())...) {
			s.T.Fatal("the roll went on, though a member had gone down during its pause")
		}
	}
}

func (s *simulation) checkUnreadChecksHoldTheRoll(c *command) {
	if c.trouble == checksDenied && c.want.rollsWaitForChecks() {
		Equal(s.T, "members taken down, though no status check could be read", len(s.takedowns(c)), 0)
	}
}
