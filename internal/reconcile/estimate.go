package reconcile

import (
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

// Estimate counts what the changes need of all that AWS rate-limits, and the waves of their roll.
func Estimate(b *fleet.Batch, c *diff.Changes) fleet.Work {
	slots := c.Where((*diff.Outcome).Launches).Slots()
	launchCalls, taggings := launch.Calls(slots)
	work := fleet.Work{Launches: len(slots), Calls: callsFor(c.Edits)}
	work.Calls[fleet.Tag] += taggings + len(c.Adopting())
	surging := 0
	for _, o := range c.Outcomes {
		if o.Terminates() {
			work.Terminations++
		}
		if o.SuccessorComesFirst() {
			surging++
		}
		if o.Fate == diff.Restarted || o.Power == diff.Stopped {
			work.Stops++
		}
		if o.Fate == diff.Restarted || o.Power == diff.Started {
			work.Starts++
		}
		for _, d := range o.Differences {
			if o.Fate == diff.Restarted && d.Remedy == diff.Restart {
				work.Calls[d.Action]++
			}
		}
	}
	for _, slot := range slots {
		work.Calls[fleet.Attach] += len(slot.Attachments)
		if on := slot.Spec.SourceDestCheck; on != nil && !*on {
			work.Calls[fleet.SwitchCheck]++
		}
	}
	if b.State == fleet.Stopped {
		work.Stops += len(slots)
		work.Starts = 0
	}
	work.Waves = wavesOf(surging, b.Roll.Surge+b.Roll.Unavailable) + wavesOf(goingDown(c), b.Roll.Unavailable)
	work.WaveTime = fleet.Times(work.Waves, leastWave(c)) + fleet.Times(max(work.Waves-1, 0), b.Roll.Pause)
	work.LaunchCalls = max(launchCalls, work.Waves)
	return work
}

// callsFor counts the calls that make the edits, less those of a restart, which has to wait for its turn.
func callsFor(edits []fleet.Edit) map[*fleet.Action]int {
	calls := map[*fleet.Action]int{}
	counted := map[callKey]bool{}
	for _, e := range edits {
		if e.Action == fleet.Retype || e.Action == fleet.SetUserData {
			continue
		}
		key := callKeyOf(e, 0)
		sharesACall := counted[key] && e.Action.PerCall > 1
		if !sharesACall {
			calls[e.Action]++
			counted[key] = true
		}
	}
	return calls
}

// wavesOf divides, rounding up. A wave has at least one member.
func wavesOf(members, size int) int {
	size = max(size, 1)
	return (members + size - 1) / size
}

// goingDown counts the members that have to go down for their change, so that max_surge does not help them.
func goingDown(c *diff.Changes) int {
	return len(c.Where((*diff.Outcome).GoesFirst)) + len(c.InLine())
}

func leastWave(c *diff.Changes) time.Duration {
	if c.RollGoesByChecks() {
		return stopAndBoot + statusChecks
	}
	return stopAndBoot
}

// TenthUnavailable returns a tenth of the batch, and how much sooner the changes would be done with that as max_unavailable.
func TenthUnavailable(b *fleet.Batch, c *diff.Changes) (tenth int, saved time.Duration) {
	tenth = max(len(b.Slots)/10, 1)
	fewerWaves := wavesOf(goingDown(c), b.Roll.Unavailable) - wavesOf(goingDown(c), tenth)
	return tenth, fleet.Times(max(fewerWaves, 0), leastWave(c)+b.Roll.Pause)
}
