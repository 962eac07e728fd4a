package tfcore

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// applying is one apply. Its operations share a provider, and write state one at a time.
type applying struct {
	*Workspace
	plan Plan
	mu   sync.Mutex
}

// Apply carries out a plan and saves the result. Ending ctx is Ctrl-C.
func (w *Workspace) Apply(ctx context.Context, plan Plan) Outcome {
	if w.UpdateFailed = false; plan.Errors != "" {
		return plan.Outcome
	}
	if w.StateFile = plan.Prior(); plan.Action == NoOp && len(plan.destroys) == 0 {
		return plan.Outcome
	}
	p := w.start(ctx, false)
	if p.Errors != "" {
		return Outcome{p.Errors, plan.Warnings}
	}

	// Nothing orders the Deletes of removed blocks, so they run beside the resource.
	a, branches := &applying{Workspace: w, plan: plan}, []*process{p}
	var all sync.WaitGroup
	for n, o := range plan.removed {
		branch := &process{server: p.server, schema: p.schema, null: p.null}
		branches = append(branches, branch)
		all.Go(func() {
			time.Sleep(max(w.HeadStart, 0) + time.Duration(n+1)*time.Microsecond)
			a.destroy(ctx, branch, &w.Removed, o, plan.destroys[o])
		})
	}
	time.Sleep(-w.HeadStart)
	a.resource(ctx, p)
	all.Wait()

	outcome := Outcome{Warnings: plan.Warnings}
	for _, branch := range branches {
		outcome.Errors += branch.Errors
		outcome.Warnings += branch.Warnings
	}
	return outcome
}

func (a *applying) resource(ctx context.Context, p *process) {
	action, old := a.plan.Action, a.State
	if (action == Delete || action == Replace && !a.CreateBeforeDestroy) && p.proceeds(ctx) {
		left := p.destroy(ctx, old, a.plan.Planned)
		a.save(func() { a.State = left })
	}
	if action != Delete && action != NoOp && p.proceeds(ctx) {
		a.createOrUpdate(ctx, p)
	}
	for _, o := range a.Deposed {
		if p.proceeds(ctx) {
			planned, _ := p.plan(ctx, *o, p.null)
			a.destroy(ctx, p, &a.Deposed, o, planned)
		}
	}
}

func (a *applying) createOrUpdate(ctx context.Context, p *process) {
	if a.DependencyFails {
		p.Errors = "A dependency failed.\n"
		return
	}
	prior := Object{Value: p.null}
	if a.plan.Action == Update {
		prior = *a.State
	}
	config := evaluate(a.Resource, p.schema, false)
	if !p.validate(ctx, config) {
		return
	}
	config = a.ignoring(config, prior.Value)
	final, _ := p.plan(ctx, prior, config)
	if !p.proceeds(ctx) {
		return
	}
	// The provider counts on Terraform to stop this one inconsistency.
	if a.plan.Planned.Value.GetAttr("surplus_count").IsKnown() && !final.Value.GetAttr("surplus_count").IsKnown() {
		p.Errors = "Provider produced inconsistent final plan: surplus_count was null, but now unknown.\n"
		return
	}
	// So it does where the plan could look up what is to be adopted, and the apply cannot.
	if strings.Contains(p.Warnings, "may adopt") && strings.Contains(a.plan.Warnings, "will adopt") {
		p.Errors = "Provider produced inconsistent final plan: an output was known, but now unknown.\n"
		return
	}
	// And where the plan could read the members' types, and the apply cannot.
	const typesUnread = "whether the members have any was not checked"
	if strings.Contains(p.Warnings, typesUnread) && !strings.Contains(a.plan.Warnings, typesUnread) {
		p.Errors = "Provider produced inconsistent final plan: a count was known, but now unknown.\n"
		return
	}
	mustKeep("final plan", a.plan.Planned.Value, final.Value)
	if final.Value.RawEquals(prior.Value) {
		return
	}
	result := p.apply(ctx, prior.Value, final, config)
	if result == nil {
		return
	}
	result.Tainted, a.UpdateFailed = p.Errors != "" && prior.Value.IsNull(), p.Errors != "" && !prior.Value.IsNull()
	a.save(func() {
		if a.State != nil && prior.Value.IsNull() {
			a.Deposed = append(slices.Clone(a.Deposed), a.State)
		}
		a.State = result
	})
}

// destroy deletes an object of a list. What is left of it takes its place.
func (a *applying) destroy(ctx context.Context, p *process, list *[]*Object, o *Object, planned Object) {
	if !p.proceeds(ctx) {
		return
	}
	left := p.destroy(ctx, o, planned)
	a.save(func() {
		if *list = slices.DeleteFunc(slices.Clone(*list), func(other *Object) bool { return other == o }); left != nil {
			*list = append(*list, left)
		}
	})
}

func (a *applying) save(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if edit(); a.Saved != nil {
		a.Saved()
	}
}
