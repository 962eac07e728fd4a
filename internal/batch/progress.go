package batch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

const progressEvery = 5 * time.Second

// progress is written by the loop and read by the goroutine that logs it.
type progress struct {
	launched, terminated, running atomic.Int64
	toLaunch, toTerminate         atomic.Int64 // totals, those done included
}

func (r *run) noteProgress(steps plan.Steps) {
	running := 0
	for _, i := range r.record.Instances {
		if i.State == plan.Running {
			running++
		}
	}
	p := &r.progress
	p.running.Store(int64(running))
	p.toLaunch.Store(p.launched.Load() + int64(steps.Vacant+steps.Outdated))
	p.toTerminate.Store(p.terminated.Load() + int64(len(steps.Terminate)+steps.Outdated))
}

// logProgress logs a line every few seconds until the returned function is called.
func (r *run) logProgress(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(progressEvery):
				r.logCounts(ctx, "progress")
			}
		}
	}()
	return stop
}

func (r *run) logCounts(ctx context.Context, message string) {
	p := &r.progress
	calls, throttles := r.Cloud.Counts()
	all := plan.Work{Launches: int(p.toLaunch.Load()), Terminations: int(p.toTerminate.Load())}
	done := plan.Work{Launches: int(p.launched.Load()), Terminations: int(p.terminated.Load())}
	r.Log.InfoContext(ctx, message,
		"batch", r.batch.Name, "wanted", len(r.batch.Slots),
		"launched", done.Launches, "running", p.running.Load(), "terminated", done.Terminations,
		"calls", calls, "throttles", throttles,
		"elapsed", time.Since(r.pace.started).Round(time.Second).String(),
		"time_left", max(r.Cloud.LeastTime(all)-r.Cloud.LeastTime(done), 0).Round(time.Second).String())
}
