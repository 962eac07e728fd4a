package reconcile

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const (
	progressEvery = 5 * time.Second
	// readingsKept is how many readings, one for each line of the log, the rate is taken over.
	readingsKept = 12
	// launchWeight is how many edits a launch or a restart counts for. Each leads to a few edits, and must
	// outweigh them, so that the work left falls with every step.
	launchWeight = 10
)

// progress is written by the loop and read by the goroutine that logs it.
type progress struct {
	runner  Runner
	batch   *fleet.Batch
	started time.Time

	mu         sync.Mutex
	done, left fleet.Work
	running    int
	// made and toMake count launches and edits.
	made, toMake int
	// leastLeft is the lowest that the weighted work left has been.
	leastLeft int
	readings  []reading
}

// reading is how far an operation had come at one time.
type reading struct {
	at               time.Time
	made             int
	calls, throttles int64
}

func newProgress(r Runner, b *fleet.Batch) *progress {
	return &progress{runner: r, batch: b, started: time.Now(), leastLeft: math.MaxInt, readings: []reading{{at: time.Now()}}}
}

func (p *progress) note(l *loop, c *diff.Changes) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = fleet.Work{Launches: l.launcher.launched, Terminations: l.terminator.terminated}
	p.left = fleet.Work{
		Launches:     c.Count(diff.Launched, diff.Replaced),
		Terminations: len(c.Edited(fleet.Terminate)) + c.Count(diff.Replaced),
	}
	toBoot := p.left.Launches + c.Count(diff.Restarted)
	p.made = l.launcher.launched + l.executor.editsMade
	p.toMake = toBoot + len(c.Edits)
	p.running = 0
	for _, m := range l.record.Members {
		if m.State == fleet.Running {
			p.running++
		}
	}
	left := launchWeight*toBoot + len(c.Edits) + c.Count(diff.Removed)
	if left < p.leastLeft {
		p.leastLeft = left
		if p.runner.Progressed != nil {
			p.runner.Progressed()
		}
	}
}

// logEvery logs a line every few seconds until the returned function is called.
func (p *progress) logEvery(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for sleep(ctx, progressEvery) == nil {
			p.log(ctx, "progress")
		}
	}()
	return stop
}

func (p *progress) log(ctx context.Context, message string) {
	throttling := p.throttling()
	p.mu.Lock()
	defer p.mu.Unlock()
	cloud := p.runner.Cloud
	calls, throttles := cloud.Counts()
	p.readings = append(p.readings[max(len(p.readings)-readingsKept, 0):], reading{time.Now(), p.made, calls, throttles})
	all := fleet.Work{Launches: p.done.Launches + p.left.Launches, Terminations: p.done.Terminations + p.left.Terminations}
	left := max(cloud.LeastTime(all)-cloud.LeastTime(p.done), 0).Round(time.Second).String()
	log := p.runner.Log
	if throttling != nil {
		log = log.With("throttled", true, "changes_per_second", math.Round(100*throttling.Rate)/100)
		left = throttling.timeLeft()
	}
	log.InfoContext(ctx, message,
		"batch", p.batch.Name, "wanted", len(p.batch.Slots),
		"launched", p.done.Launches, "running", p.running, "terminated", p.done.Terminations,
		"calls", calls, "throttles", throttles,
		"elapsed", time.Since(p.started).Round(time.Second).String(), "time_left", left)
}

// throttling is nil unless a call has been throttled in about the last minute.
func (p *progress) throttling() *ThrottlingError {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls, throttles := p.runner.Cloud.Counts()
	from := p.readings[0]
	if throttles == from.throttles {
		return nil
	}
	return &ThrottlingError{
		Calls:     calls - from.calls,
		Throttles: throttles - from.throttles,
		Rate:      float64(p.made-from.made) / time.Since(from.at).Seconds(),
		Left:      p.toMake,
	}
}

// ThrottlingError says how an operation was faring under throttles when its time ran out.
type ThrottlingError struct {
	Calls, Throttles int64
	Rate             float64 // of launches and edits, a second
	Left             int
}

func (e *ThrottlingError) Error() string {
	return fmt.Sprintf("AWS throttled %d of the last %d calls. The operation was getting %.2g changes a second, with %d to go; time left at that rate: %s",
		e.Throttles, e.Calls, e.Rate, e.Left, e.timeLeft())
}

func (e *ThrottlingError) timeLeft() string {
	if e.Rate == 0 {
		return "no end in sight"
	}
	return time.Duration(float64(e.Left) / e.Rate * float64(time.Second)).Round(time.Second).String()
}
