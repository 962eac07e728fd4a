package batch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/throttlesafe/terraform-provider-throttlesafe/internal/plan"
)

const (
	parallelWrites = 10
	tagsPerCall    = 1000
	targetsPerCall = 100 // ELB states no limit, but larger calls are known to fail
)

type step int

const (
	deregistering step = iota
	terminating
	tagging
	regrouping
	registering
)

// stall is a step that named an instance which AWS does not know yet, or any more.
// It waits for the next observation instead of holding up the other steps.
type stall struct {
	since   time.Time // of its last progress
	waiting bool
	on      []*plan.Instance
}

// act performs the steps other than launching, and reports whether any got done.
func (r *run) act(ctx context.Context, steps plan.Steps) (acted bool, err error) {
	for _, s := range []struct {
		step step
		on   []*plan.Instance
		do   func() (progressed bool, err error)
	}{
		{deregistering, flatten(steps.Deregister), func() (bool, error) { return r.deregister(ctx, steps.Deregister) }},
		{terminating, steps.Terminate, func() (bool, error) { return r.terminate(ctx, steps.Terminate) }},
		{tagging, steps.Retag, func() (bool, error) { return r.retag(ctx, steps.Untag, steps.Tag) }},
		{regrouping, steps.Regroup, func() (bool, error) { return r.regroup(ctx, steps.Regroup) }},
		{registering, flatten(steps.Register), func() (bool, error) { return r.register(ctx, steps.Register) }},
	} {
		stalled, wasStalled := r.stalled[s.step]
		if len(s.on) == 0 {
			delete(r.stalled, s.step)
			continue
		}
		if stalled.waiting {
			continue
		}
		progressed, err := s.do()
		acted = acted || progressed
		if progressed || !wasStalled {
			stalled.since = time.Now()
		}
		switch {
		case err == nil:
			delete(r.stalled, s.step)
		case errors.Is(err, plan.ErrNotVisible) && time.Since(stalled.since) < listingLag,
			errors.Is(err, plan.ErrTargetsFull) && r.draining():
			r.stalled[s.step] = stall{since: stalled.since, waiting: true, on: s.on}
		default:
			return acted, err
		}
	}
	return acted, nil
}

func (r *run) stalledInstances() (instances []*plan.Instance) {
	for _, stalled := range r.stalled {
		instances = append(instances, stalled.on...)
	}
	return instances
}

func (r *run) resumeSteps() {
	for step, stalled := range r.stalled {
		r.stalled[step] = stall{since: stalled.since}
	}
}

func (r *run) draining() bool {
	return slices.ContainsFunc(r.record.Instances, func(i *plan.Instance) bool {
		return slices.ContainsFunc(i.Targets, func(t plan.Target) bool { return t.Health == plan.Draining })
	})
}

// retag removes tags before it sets any, which keeps a resource within the tag limit.
func (r *run) retag(ctx context.Context, remove, set []*plan.TagEdit) (bool, error) {
	removed, err := each(ctx, chunkEdits(remove), func(edit plan.TagEdit) error {
		return r.Cloud.Untag(ctx, edit.IDs(), slices.Sorted(maps.Keys(edit.Tags)))
	}, plan.TagEdit.NoteRemoved)
	if err != nil {
		return removed, err
	}
	added, err := each(ctx, chunkEdits(set), func(edit plan.TagEdit) error {
		return r.Cloud.Tag(ctx, edit.IDs(), edit.Tags)
	}, plan.TagEdit.NoteSet)
	return removed || added, err
}

func chunkEdits(edits []*plan.TagEdit) (chunks []plan.TagEdit) {
	for _, edit := range edits {
		for resources := range slices.Chunk(edit.Resources, tagsPerCall) {
			chunks = append(chunks, plan.TagEdit{Tags: edit.Tags, Resources: resources})
		}
	}
	return chunks
}

func (r *run) regroup(ctx context.Context, instances []*plan.Instance) (bool, error) {
	return each(ctx, instances, func(i *plan.Instance) error {
		return r.Cloud.SetSecurityGroups(ctx, i, r.batch.SecurityGroups)
	}, func(i *plan.Instance) { i.Groups = r.batch.SecurityGroups })
}

// register sends instances that began to run at different times in different calls. One
// that ELB does not see running yet fails its whole call, and should not delay older ones.
func (r *run) register(ctx context.Context, byGroup map[string][]*plan.Instance) (progressed bool, notVisible error) {
	newest := len(r.cohort)
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		cohorts := map[int][]*plan.Instance{}
		for _, i := range byGroup[group] {
			if _, ok := r.cohort[i.ID]; !ok {
				r.cohort[i.ID] = newest
			}
			cohorts[r.cohort[i.ID]] = append(cohorts[r.cohort[i.ID]], i)
		}
		for _, cohort := range slices.Sorted(maps.Keys(cohorts)) {
			for chunk := range slices.Chunk(cohorts[cohort], targetsPerCall) {
				err := r.Cloud.Register(ctx, group, plan.IDs(chunk))
				if errors.Is(err, plan.ErrNotVisible) {
					notVisible = err
					continue
				}
				if err != nil {
					return progressed, err
				}
				progressed = true
				for _, i := range chunk {
					i.Targets = append(i.Targets, plan.Target{Group: group, InstanceID: i.ID, Health: plan.NotServing, Detail: "registering"})
				}
			}
		}
	}
	return progressed, notVisible
}

func (r *run) deregister(ctx context.Context, byGroup map[string][]*plan.Instance) (progressed bool, err error) {
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		for chunk := range slices.Chunk(byGroup[group], targetsPerCall) {
			var targets []plan.Target
			for _, i := range chunk {
				targets = append(targets, slices.DeleteFunc(slices.Clone(i.Targets), func(t plan.Target) bool { return t.Group != group })...)
			}
			if err := r.Cloud.Deregister(ctx, group, targets); err != nil && !errors.Is(err, plan.ErrNoTargetGroup) {
				return progressed, err
			}
			progressed = true
			for _, i := range chunk {
				for n := range i.Targets {
					if i.Targets[n].Group == group {
						i.Targets[n].Health = plan.Draining
					}
				}
			}
		}
	}
	r.pace.hurry()
	return progressed, nil
}

// each calls write for a few items at a time and, one at a time, done for those that
// worked. After an error it starts no more, but lets those under way finish.
func each[T any](ctx context.Context, items []T, write func(T) error, done func(T)) (progressed bool, err error) {
	group, failed := errgroup.WithContext(context.WithoutCancel(ctx))
	group.SetLimit(parallelWrites)
	var mu sync.Mutex
	for _, item := range items {
		if failed.Err() != nil {
			break
		}
		group.Go(func() error {
			if err := write(item); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			done(item)
			progressed = true
			return nil
		})
	}
	err = group.Wait()
	return progressed, err
}

func flatten(byGroup map[string][]*plan.Instance) []*plan.Instance {
	return slices.Concat(slices.Collect(maps.Values(byGroup))...)
}
