package reconcile

import (
	"slices"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/launch"
)

// Usual times, which only an estimate relies on.
const (
	stopAndBoot  = 40 * time.Second
	statusChecks = 2 * time.Minute
)

// Estimate measures the changes in the units that AWS rations.
func Estimate(b *fleet.Batch, c *diff.Changes) fleet.Work {
	slots := slices.Clone(c.Launch)
	for _, r := range c.Replace {
		if r.Successor == nil && r.Reason != diff.Displaced {
			slots = append(slots, r.Slot)
		}
	}
	launchCalls, taggings := launch.Calls(slots)
	calls, shared := map[fleet.Action]int{fleet.Tag: taggings + len(c.Adopt)}, map[company]bool{}
	for _, e := range c.Edits {
		if with := companyOf(e, 0); e.Action != fleet.Retype && e.Action != fleet.SetUserData && (!shared[with] || mannerOf(e.Action).perCall == 0) {
			calls[e.Action], shared[with] = calls[e.Action]+1, true
		}
	}
	for _, k := range c.Resize {
		for _, d := range c.Differences(k.Slot, k.Member) {
			if d.Remedy == diff.Restart {
				calls[d.Action]++
			}
		}
	}
	for _, slot := range slots {
		calls[fleet.Attach] += len(slot.Attachments)
	}
	surging := len(slices.DeleteFunc(slices.Clone(c.Replace), func(r diff.Replacement) bool { return r.Slot.Pinned() }))
	waves := wavesOf(surging, b.Roll.Surge+b.Roll.Unavailable) + wavesOf(goingDown(c), b.Roll.Unavailable)
	work := fleet.Work{
		Launches: len(slots), LaunchCalls: max(launchCalls, waves), Terminations: len(c.Terminations()),
		Stops: len(c.Park) + len(c.Resize), Starts: len(c.Wake) + len(c.Resize), Calls: calls,
		Waves: waves, WaveTime: fleet.Times(waves, leastWave(b)) + fleet.Times(max(waves-1, 0), b.Roll.Pause),
	}
	if b.State == fleet.Stopped {
		work.Stops, work.Starts = work.Stops+len(slots), 0
	}
	if on := b.Spec.SourceDestCheck; on != nil && !*on {
		calls[fleet.SwitchCheck] += len(slots)
	}
	return work
}

func wavesOf(members, size int) int { return (members + max(size, 1) - 1) / max(size, 1) }

// goingDown counts the members that max_unavailable alone paces.
func goingDown(c *diff.Changes) (n int) {
	for _, r := range c.Replace {
		if r.Slot.Pinned() {
			n++
		}
	}
	return n + len(c.InLine())
}

func leastWave(b *fleet.Batch) time.Duration {
	if b.ChecksStatusInRolls() {
		return stopAndBoot + statusChecks
	}
	return stopAndBoot
}

// TenthUnavailable returns a tenth of the batch, and how much sooner the changes would be done with that as max_unavailable.
func TenthUnavailable(b *fleet.Batch, c *diff.Changes) (tenth int, saved time.Duration) {
	tenth = max(len(b.Slots)/10, 1)
	fewerWaves := wavesOf(goingDown(c), b.Roll.Unavailable) - wavesOf(goingDown(c), tenth)
	return tenth, fleet.Times(max(fewerWaves, 0), leastWave(b)+b.Roll.Pause)
}
