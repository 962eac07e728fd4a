package harness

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

// Latency is the mean time that a request, and again its reply, is under way.
const Latency = 50 * time.Millisecond

// Workspace is a configuration on virtual time. Its helpers fail the test on a surprise.
type Workspace struct {
	tfcore.Workspace
	*Account

	ctx    context.Context
	cancel func()
	// killed is true once Terraform has died, and Crashed after Ctrl-C too.
	killed, Crashed atomic.Bool
	// providerOutlives is true if Terraform dies alone.
	providerOutlives atomic.Bool
	// SavesAsItGoes is the local backend. A remote one may write nothing until the apply ends.
	SavesAsItGoes bool
}

// Virtually runs a test on virtual time, in a new account with AWS's default limits.
func Virtually(t *testing.T, options sim.Options, test func(*testing.T, *Workspace)) {
	t.Helper()
	VirtuallyWith(t, options, sim.Limits{}, test)
}

func VirtuallyWith(t *testing.T, options sim.Options, limits sim.Limits, test func(*testing.T, *Workspace)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, NewAccount(t, options, limits).NewWorkspace()) })
}

// BothWays runs a test with a point that AWS does not document off, and on.
func BothWays(t *testing.T, point string, test func(t *testing.T, on bool)) {
	t.Run(point+" off", func(t *testing.T) { test(t, false) })
	t.Run(point+" on", func(t *testing.T) { test(t, true) })
}

// NewWorkspace returns another configuration, which shares nothing with the rest but the account.
func (a *Account) NewWorkspace() *Workspace {
	w := &Workspace{Account: a}
	network := sim.Network{Latency: Latency, Handler: http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if w.killed.Load() && !w.providerOutlives.Load() {
			panic(http.ErrAbortHandler)
		}
		a.Front.ServeHTTP(reply, r)
	})}
	w.Start = provider.New(provider.Options{Version: "1.2.3", HTTPClient: client{network, w}, Random: a.random})
	return w
}

// client is the provider's way to the account.
type client struct {
	network sim.Network
	w       *Workspace
}

func (c client) Do(r *http.Request) (*http.Response, error) {
	reply, err := c.network.Do(r)
	if c.w.providerOutlives.Load() {
		c.w.Kill()
	}
	return reply, err
}

// Run is one command. If it is killed, it saves nothing more.
func (w *Workspace) Run(plan func(context.Context) tfcore.Plan) tfcore.Outcome {
	w.ctx, w.cancel = context.WithCancel(w.T.Context())
	defer w.cancel()
	defer w.providerOutlives.Store(false)
	w.Crashed.Store(false)
	saved := w.StateFile
	w.Saved = func() {
		if w.SavesAsItGoes && !w.killed.Load() {
			saved = w.StateFile
		}
	}
	outcome := w.Apply(w.ctx, plan(w.ctx))
	if w.killed.Swap(false) {
		w.StateFile, outcome.Errors = saved, "killed"
	}
	return outcome
}

// Interrupt is Ctrl-C.
func (w *Workspace) Interrupt() {
	w.Crashed.Store(true)
	w.cancel()
}

// Kill ends Terraform and the provider at once: no call and no state write follows.
func (w *Workspace) Kill() {
	w.killed.Store(true)
	w.Interrupt()
}

// KillTerraformAlone does so just as the next reply reaches the provider. No state write follows, but calls may.
func (w *Workspace) KillTerraformAlone() { w.providerOutlives.Store(true) }

// Declare keeps the configuration if it is given no lines.
func (w *Workspace) Declare(lines []string) {
	if len(lines) > 0 {
		w.Resource = Batch(lines...)
	}
}

func (w *Workspace) MustPlan(lines ...string) tfcore.Plan {
	w.T.Helper()
	w.Declare(lines)
	plan := w.Plan(w.T.Context())
	Equal(w.T, "errors of plan", plan.Errors, "")
	return plan
}

func (w *Workspace) TryApply(lines ...string) tfcore.Outcome {
	w.Declare(lines)
	return w.Run(w.Plan)
}

func (w *Workspace) MustApply(lines ...string) (warnings string) {
	w.T.Helper()
	outcome := w.TryApply(lines...)
	Equal(w.T, "errors of apply", outcome.Errors, "")
	return outcome.Warnings
}

func (w *Workspace) ApplySaved(plan tfcore.Plan) {
	w.T.Helper()
	Equal(w.T, "errors of apply", w.Run(func(context.Context) tfcore.Plan { return plan }).Errors, "")
}

func (w *Workspace) ApplyFails(lines ...string) (errors string) {
	w.T.Helper()
	outcome := w.TryApply(lines...)
	if outcome.Errors == "" {
		w.T.Fatalf("apply succeeded; warnings:\n%s", outcome.Warnings)
	}
	return outcome.Errors
}

func (w *Workspace) MustDestroy() {
	w.T.Helper()
	Equal(w.T, "errors of destroy", w.Run(w.PlanDestroy).Errors, "")
}

func (w *Workspace) IDs() map[string]string { return w.State.Strings("instance_ids") }

// Settled checks state against the cloud, and that the next plan is empty.
func (w *Workspace) Settled(n int, foreign ...string) {
	w.T.Helper()
	w.HoldsExactly(n, w.IDs(), foreign...)
	plan := w.MustPlan()
	Equal(w.T, "warnings of the next plan", plan.Warnings, "")
	Equal(w.T, "the next plan", plan.Action, tfcore.NoOp)
}

// Finish is how most tests end: settled, and destroy leaves nothing of ours.
func (w *Workspace) Finish(n int, foreign ...string) {
	w.T.Helper()
	w.Settled(n, foreign...)
	w.MustDestroy()
	Equal(w.T, "instances after destroy", w.LiveIDs(), slices.Sorted(slices.Values(foreign)))
}

// Timed measures virtual time.
func Timed(do func()) time.Duration {
	started := time.Now()
	do()
	return time.Since(started)
}
