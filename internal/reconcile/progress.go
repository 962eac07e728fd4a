package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/diff"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet"
)

const progressEvery = 5 * time.Second

// progress is written by the loop and read by the goroutine that logs it.
type progress struct {
	runner  Runner
	batch   *fleet.Batch
	started time.Time

	mu         sync.Mutex
	done, left fleet.Work
	running    int
}

func newProgress(r Runner, b *fleet.Batch) *progress {
	return &progress{runner: r, batch: b, started: time.Now()}
}

func (p *progress) note(l *loop, c *diff.Changes) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = fleet.Work{Launches: l.launcher.launched, Terminations: l.terminator.terminated}
	p.left = fleet.Work{Launches: len(c.Launch) + len(c.Replace), Terminations: len(c.Edited(fleet.Terminate)) + len(c.Replace)}
	p.running = 0
	for _, m := range l.record.Members {
		if m.State == fleet.Running {
			p.running++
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
	p.mu.Lock()
	defer p.mu.Unlock()
	cloud := p.runner.Cloud
	calls, throttles := cloud.Counts()
	all := fleet.Work{Launches: p.done.Launches + p.left.Launches, Terminations: p.done.Terminations + p.left.Terminations}
	p.runner.Log.InfoContext(ctx, message,
		"batch", p.batch.Name, "wanted", len(p.batch.Slots),
		"launched", p.done.Launches, "running", p.running, "terminated", p.done.Terminations,
		"calls", calls, "throttles", throttles,
		"elapsed", time.Since(p.started).Round(time.Second).String(),
		"time_left", max(cloud.LeastTime(all)-cloud.LeastTime(p.done), 0).Round(time.Second).String())
}
