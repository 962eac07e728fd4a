package e2e

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/tfcore"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/provider"
	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim"
)

// latency is the mean time that a request, and again its reply, is under way.
const latency = 50 * time.Millisecond

// workspace is a configuration on virtual time. Its helpers fail the test on a surprise.
type workspace struct {
	tfcore.Workspace
	*account

	ctx             context.Context
	cancel          func()
	killed, crashed atomic.Bool // crashed is true after Ctrl-C too
	// savesAsItGoes is the local backend. A remote one may write nothing until the apply ends.
	savesAsItGoes bool
}

// virtually runs a test on virtual time, in a new account with AWS's default limits.
func virtually(t *testing.T, options sim.Options, test func(*testing.T, *workspace)) {
	t.Helper()
	virtuallyWith(t, options, sim.Limits{}, test)
}

func virtuallyWith(t *testing.T, options sim.Options, limits sim.Limits, test func(*testing.T, *workspace)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newAccount(t, options, limits).workspace()) })
}

// bothWays runs a test with a point that AWS does not document off, and on.
func bothWays(t *testing.T, point string, test func(t *testing.T, on bool)) {
	t.Run(point+" off", func(t *testing.T) { test(t, false) })
	t.Run(point+" on", func(t *testing.T) { test(t, true) })
}

// workspace returns another configuration, which shares nothing with the rest but the account.
func (a *account) workspace() *workspace {
	w := &workspace{account: a}
	network := sim.Network{Latency: latency, Handler: http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if w.killed.Load() {
			panic(http.ErrAbortHandler)
		}
		a.Front.ServeHTTP(reply, r)
	})}
	w.Start = provider.New(provider.Options{Version: "1.2.3", HTTPClient: network, Random: a.random})
	return w
}

// run is one command. If it is killed, it saves nothing more.
func (w *workspace) run(plan func(context.Context) tfcore.Plan) tfcore.Outcome {
	w.ctx, w.cancel = context.WithCancel(w.t.Context())
	defer w.cancel()
	w.crashed.Store(false)
	saved := w.StateFile
	w.Saved = func() {
		if w.savesAsItGoes && !w.killed.Load() {
			saved = w.StateFile
		}
	}
	outcome := w.Apply(w.ctx, plan(w.ctx))
	if w.killed.Swap(false) {
		w.StateFile, outcome.Errors = saved, "killed"
	}
	return outcome
}

// interrupt is Ctrl-C.
func (w *workspace) interrupt() {
	w.crashed.Store(true)
	w.cancel()
}

// kill ends Terraform and the provider at once: no call and no state write follows.
func (w *workspace) kill() {
	w.killed.Store(true)
	w.interrupt()
}

// configure keeps the configuration if it is given no lines.
func (w *workspace) configure(lines []string) {
	if len(lines) > 0 {
		w.Resource = batch(lines...)
	}
}

func (w *workspace) plan(lines ...string) tfcore.Plan {
	w.t.Helper()
	w.configure(lines)
	plan := w.Plan(w.t.Context())
	equal(w.t, "errors of plan", plan.Errors, "")
	return plan
}

func (w *workspace) try(lines ...string) tfcore.Outcome {
	w.configure(lines)
	return w.run(w.Plan)
}

func (w *workspace) apply(lines ...string) (warnings string) {
	w.t.Helper()
	outcome := w.try(lines...)
	equal(w.t, "errors of apply", outcome.Errors, "")
	return outcome.Warnings
}

func (w *workspace) applySaved(plan tfcore.Plan) {
	w.t.Helper()
	equal(w.t, "errors of apply", w.run(func(context.Context) tfcore.Plan { return plan }).Errors, "")
}

func (w *workspace) applyFails(lines ...string) (errors string) {
	w.t.Helper()
	outcome := w.try(lines...)
	if outcome.Errors == "" {
		w.t.Fatalf("apply succeeded; warnings:\n%s", outcome.Warnings)
	}
	return outcome.Errors
}

func (w *workspace) destroy() {
	w.t.Helper()
	equal(w.t, "errors of destroy", w.run(w.PlanDestroy).Errors, "")
}

func (w *workspace) ids() map[string]string { return w.State.Strings("instance_ids") }

// settled checks state against the cloud, and that the next plan is empty.
func (w *workspace) settled(n int, foreign ...string) {
	w.t.Helper()
	w.holdsExactly(n, w.ids(), foreign...)
	plan := w.plan()
	equal(w.t, "warnings of the next plan", plan.Warnings, "")
	equal(w.t, "the next plan", plan.Action, tfcore.NoOp)
}

// finish is how most tests end: settled, and destroy leaves nothing of ours.
func (w *workspace) finish(n int, foreign ...string) {
	w.t.Helper()
	w.settled(n, foreign...)
	w.destroy()
	equal(w.t, "instances after destroy", w.liveIDs(), slices.Sorted(slices.Values(foreign)))
}

// timed measures virtual time.
func timed(do func()) time.Duration {
	started := time.Now()
	do()
	return time.Since(started)
}
